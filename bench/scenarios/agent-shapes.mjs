import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { pooled } from '../contestants/pool.mjs';
import { checkAll } from '../harness/check.mjs';
import { withCleanups } from '../harness/cleanups.mjs';
import { timed, watched } from '../harness/meters.mjs';
import { median } from '../harness/stats.mjs';
import { answerFor, LOOKUPS, promptFor } from '../server/script.mjs';
import { awkwardTokens, plainTokens, prose, recordsFor, shapedEndpoint } from '../server/shapes.mjs';

const MB = 1_000_000;
const ROUNDS = 3;
const PNG_START = Buffer.from('89504e470d0a1a0a', 'hex');

export const title = 'one agent on long, large, typed and trickled calls';
export const adapter = 'agent-shapes';
/** `calls` is the size of a round. */
export const cases = [
  { label: 'turn 1,000 of a chat', job: 'chat', size: 1000, calls: 12 },
  { label: '10 MB image file', job: 'imageFile', size: 10 * MB, calls: 2 },
  { label: '10 MB image as a data URL', job: 'imageUrl', size: 10 * MB, calls: 2 },
  { label: '1 MB prompt', job: 'prompt', size: MB, calls: 20 },
  { label: '1 MB answer', job: 'answer', size: MB, calls: 20 },
  { label: 'JSON Schema, 2 records', job: 'typed', size: 2, calls: 400, atOnce: 64 },
  { label: 'Zod, 2 records', job: 'typed', zod: true, size: 2, calls: 400, atOnce: 64 },
  { label: 'JSON Schema, 1 MB', job: 'typed', size: 9000, calls: 8 },
  { label: 'Zod, 1 MB', job: 'typed', zod: true, size: 9000, calls: 8 },
  { label: 'new agent, JSON Schema', job: 'fresh', size: 2, calls: 400, atOnce: 64 },
  { label: 'new agent, Zod', job: 'fresh', zod: true, size: 2, calls: 400, atOnce: 64 },
  { label: '30 tokens, trickled', job: 'trickled', size: 30, calls: 64, atOnce: 64, streamed: true },
  { label: '200 awkward tokens', job: 'awkward', size: 200, calls: 64, atOnce: 64, streamed: true },
];
export const metrics = {
  cpuUs: { label: 'CPU µs', goal: ({ streamed }) => ({ ratio: streamed ? 1 / 3 : 1 }) },
  stallMs: { label: 'stall ms' },
};

const zodSchema = z.strictObject({
  ticket: z.string(),
  items: z.array(
    z.strictObject({
      sku: z.string(),
      quantity: z.number(),
      state: z.enum(['sent', 'lost']),
      note: z.string(),
    }),
  ),
});
const inForm = (schema, zod) => (zod ? { zodSchema: schema } : { jsonSchema: z.toJSONSchema(schema) });
const imageOf = (size) => Buffer.concat([PNG_START, randomBytes(size - PNG_START.length)]);

/** Comparing every record would cost more than the call does. */
const summary = ({ ticket, items }) => `${ticket} ${items.length} ${items.at(-1).sku}`;
const typedJob = (ask, size) => ({
  ask: async (id) => summary(await ask(promptFor(id))),
  expected: (id) => summary(recordsFor(id, size)),
});
const streamJob = (stream, tokensOf, size) => ({
  async ask(id) {
    let answer = '';
    await stream(promptFor(id), (text) => (answer += text ?? ''));
    return answer;
  },
  expected: (id) => tokensOf(id, size).join(''),
});

/** Each gives `ask(id)`, and `expected(id)` if that is not the usual answer. `at(shape)` is an endpoint. */
const JOBS = {
  async chat({ converse }, { at, size }) {
    const earlier = Array.from({ length: size }, (_, id) => [
      { role: 'user', content: promptFor(id) },
      { role: 'assistant', content: answerFor(id) },
    ]);
    const say = await converse(at('counted'), earlier.flat().slice(0, -1));
    return { ask: (id) => say(promptFor(id)), expected: (id) => answerFor(size + id + 1) };
  },
  imageFile({ see }, { at, size, after }) {
    const folder = mkdtempSync(join(tmpdir(), 'praisonai-bench-'));
    after(() => rmSync(folder, { recursive: true }));
    const path = join(folder, 'parcel.png');
    writeFileSync(path, imageOf(size));
    const ask = see(at('large'));
    return { ask: (id) => ask(promptFor(id), { path }) };
  },
  imageUrl({ see }, { at, size }) {
    const url = `data:image/png;base64,${imageOf(size).toString('base64')}`;
    const ask = see(at('large'));
    return { ask: (id) => ask(promptFor(id), { url }) };
  },
  prompt({ answer }, { at, size }) {
    const [ask, text] = [answer(at('large')), prose(size)];
    return { ask: (id) => ask(promptFor(id) + text) };
  },
  answer({ answer }, { at, size }) {
    const [ask, text] = [answer(at('long')), prose(size)];
    return { ask: (id) => ask(promptFor(id)), expected: (id) => `ticket-${id}${text}` };
  },
  typed: ({ typed }, { at, size, zod }) => typedJob(typed(at('records'), inForm(zodSchema, zod)), size),
  fresh({ perRequest }, { at, size, zod }) {
    const tools = LOOKUPS.map(({ name, description, from }) => ({
      name,
      description,
      ...inForm(z.strictObject({ [from]: z.string() }), zod),
      execute: async () => name,
    }));
    return typedJob(perRequest(at('records'), inForm(zodSchema, zod), tools), size);
  },
  trickled: async ({ stream }, { at, size }) => streamJob(await stream(at('trickled')), plainTokens, size),
  awkward: async ({ stream }, { at, size }) => streamJob(await stream(at('awkward')), awkwardTokens, size),
};

export function measure(contestant, { origin, job, calls, atOnce = 1, ...params }) {
  return withCleanups(async ({ after }) => {
    const at = (shape) => shapedEndpoint(origin, shape, params.size);
    const { ask, expected = answerFor } = await JOBS[job](contestant, { ...params, at, after });
    let nextId = 0;
    const round = async (meter) => {
      const ids = Array.from({ length: calls }, () => nextId++);
      const { result, ...figures } = await meter(() => pooled(ask)(ids, atOnce));
      checkAll(result, calls, (index) => expected(ids[index]));
      return figures;
    };
    await round(timed); // Warm-up.
    // The timer that finds stalls costs CPU, so it has a round of its own.
    const { stallMs } = await round(watched);
    const costs = [];
    while (costs.length < ROUNDS) costs.push((await round(timed)).cpuUs / calls);
    return { cpuUs: median(costs), stallMs };
  });
}
