// The schemas and files of the `row-team` scenarios. No cell has a comma or a quote, so the peers need no CSV library.
import { execFileSync } from 'node:child_process';
import { createReadStream, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import { KINDS, orderOf, REPLIES, sortOf, textOf } from '../server/triage.mjs';

export const Kind = z.object({ kind: z.enum(KINDS), topic: z.string() });
export const Order = z.object({ number: z.string(), sum: z.number() });

/** The default of `praisonai`, which the peers are given. */
export const CONCURRENCY = 16;

/** A peer's steps when there is no model. They check what `praisonai` checks. */
export const HANDLERS = {
  sort: ({ id }) => Kind.parse(sortOf(id)),
  order: ({ id }) => Order.parse(orderOf(id)),
  reply: ({ id, sort }) => REPLIES.handlers(id, sort.topic),
};

const HEADER = 'id,text,sort.kind,sort.topic,order.number,order.sum,reply,status,error';

const lineOf = ({ id, text, sort, order, reply }) =>
  [id, text, sort.kind, sort.topic, order?.number, order?.sum, reply, 'completed', ''].join();

export function readTickets(path) {
  const lines = readFileSync(path, 'utf8').split('\n').slice(1);
  return lines.map((line) => line.split(',')).map(([id, text]) => ({ id, text }));
}

export function writeResults(path, results) {
  writeFileSync(path, `${HEADER}\n${results.map(lineOf).join('\n')}\n`);
}

/** In another process, so that making the file does not grow this one's heap. */
function writeTickets(path, rows) {
  const lines = `Array.from({ length: ${rows} }, (_, id) => id + ',' + (${textOf})(id)).join('\\n')`;
  execFileSync(process.execPath, ['-e', `fs.writeFileSync(process.argv[1], 'id,text\\n' + ${lines})`, path]);
}

function expectedLine(id, replyOf) {
  const sort = sortOf(id);
  const order = sort.kind === 'refund' ? orderOf(id) : undefined;
  const reply = sort.kind === 'angry' ? replyOf(id, sort.topic) : undefined;
  return lineOf({ id, text: textOf(id), sort, order, reply });
}

async function checkResults(path, rows, replyOf) {
  let id = -1;
  for await (const line of createInterface({ input: createReadStream(path), crlfDelay: Infinity })) {
    const expected = id < 0 ? HEADER : expectedLine(id, replyOf);
    if (line.replace(/[\ufeff"]/g, '') !== expected) throw new Error(`Row ${id} is wrong: ${line}`);
    id++;
  }
  if (id !== rows) throw new Error(`Got ${id} rows, not ${rows}.`);
}

/** Resolves to what `use(inputFile, outputFile)` gives, once every row that it wrote has been checked. */
export async function withCheckedFiles(rows, replyOf, use) {
  const folder = mkdtempSync(join(tmpdir(), 'praisonai-bench-'));
  try {
    const [input, output] = [join(folder, 'in.csv'), join(folder, 'out.csv')];
    writeTickets(input, rows);
    const figures = await use(input, output);
    await checkResults(output, rows, replyOf);
    return figures;
  } finally {
    rmSync(folder, { recursive: true });
  }
}
