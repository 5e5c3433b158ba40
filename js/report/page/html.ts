// Writes the page: its script, its styles and a run's rows, in one file.
import { gzipSync } from 'node:zlib';
import type { PageExtras } from '../inputs';
import type { RunReport, TaskOutput } from '../report';
import { PromptWriter } from '../shared-prompt';
import { PAGE_START, type Row, type Summary } from './data';
import { readInputs, type Fields } from './fields';

/** What the build makes of `browser/`. */
declare const BROWSER: { script: string; style: string; body: string };

const POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'";
/** Characters of JSON in one block. A single block could outgrow the longest string. */
const BLOCK_SIZE = 4_000_000;

/** A loop's prompts are much alike, so they compress well, and base64 cannot be taken for markup. */
function block(json: string): string {
  return `<script type="application/gzip">${gzipSync(json, { level: 3 }).toString('base64')}</script>\n`;
}

export function* pageParts(summary: Summary, rows: Iterable<Row>): Generator<string> {
  yield `${PAGE_START}<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Run report</title>
<style>${BROWSER.style}</style>
${BROWSER.body}`;
  yield block(JSON.stringify(summary));
  let pending = '';
  // Paired loops have the same items.
  const lastInputs = new Map<number, string>();
  for (const row of rows) {
    const input = row.input && JSON.stringify(row.input);
    const isSame = input !== undefined && lastInputs.get(row.index!) === input;
    if (input) lastInputs.set(row.index!, input);
    pending += `${pending && ','}${JSON.stringify(isSame ? { ...row, input: 'same' } : row)}`;
    if (pending.length < BLOCK_SIZE) continue;
    yield block(`[${pending}]`);
    pending = '';
  }
  yield block(`[${pending}]`);
  yield `<script>${BROWSER.script}</script>\n</html>\n`;
}

export function reportPage(
  { status, usage, usd, totalUsd, tasks, cascades }: RunReport,
  runId: string | undefined,
  { saved, inputs }: PageExtras,
): string {
  const prompts = new PromptWriter();
  const inputOf = new Map<TaskOutput, Fields | undefined>();
  for (const [loop, chunks] of inputs ?? []) {
    const byIndex = readInputs(chunks());
    for (const item of loop.items ?? []) inputOf.set(item, byIndex.get(item.index!));
  }
  const rows = tasks
    .flatMap((task) => [...(task.failures ?? []), task])
    .map((task) => rowOf(task, prompts, inputOf.get(task)));
  return [
    ...pageParts(
      {
        runId,
        status,
        usage,
        usd: usd === totalUsd ? undefined : (usd ?? undefined),
        totalUsd: totalUsd ?? undefined,
        saved,
        cascades,
      },
      rows,
    ),
  ].join('');
}

function rowOf(task: TaskOutput, prompts: PromptWriter, input?: Fields): Row {
  return {
    name: task.name,
    index: task.index,
    isLoop: (task.items ?? task.counts) && true,
    input: task.group === undefined || task.index === undefined ? input : { group: task.group ?? '' },
    counts: task.counts,
    status: task.status,
    answer: task.items ? '' : task.raw,
    ...prompts.pack(task),
    steps: task.steps?.flatMap((step) => rowsOfStep(step, prompts)),
    agent: task.agent,
    error: task.error && { code: task.error.code, message: task.error.message, status: task.error.status },
    answeredBy: task.answeredBy,
    plan: task.plan,
    critiques: task.critiques,
    sources: task.sources,
    attempts: task.attempts,
    faults: task.faults,
    cached: task.cached,
    resumed: task.resumed,
    usage: task.usage,
    startMs: Math.round(task.startMs * 1000) / 1000,
    durationMs: Math.round(task.durationMs * 1000) / 1000,
  };
}

/** A step that is no loop has its row's index, which would only be repeated. */
function rowsOfStep(step: TaskOutput, prompts: PromptWriter): Row[] {
  const items = step.items?.map((item) => rowOf(item, prompts)) ?? [];
  return [...items, { ...rowOf(step, prompts), index: undefined }];
}
