import { leastCost, meteringServer, MODELS } from '../../__test__/support/metering/index.mjs';
import { checkAll } from '../harness/check.mjs';
import { withCleanups } from '../harness/cleanups.mjs';

const ANSWER_TOKENS = 10;
const PEER_ROWS = 200;
const PEER_CONCURRENCY = 16;

const OPENAI = { name: 'OpenAI', format: 'responses', model: 'gpt-6-luna' };
const ANTHROPIC = { name: 'Anthropic', format: 'anthropic', model: 'claude-haiku-5-5' };
const GEMINI = { name: 'Gemini', format: 'gemini', model: 'gemini-3.8-flash' };
// Gemini caches nothing under 4,096 tokens.
const GEMINI_LONG = { ...GEMINI, name: 'Gemini, 5,000 shared', shared: 5000 };

export const title = 'what 10,000 rows that share 3,000 tokens cost';
export const adapter = 'bill';
export const cases = [
  ...[OPENAI, ANTHROPIC, GEMINI, GEMINI_LONG].flatMap(({ name, ...provider }) => {
    const job = { rows: 10_000, shared: 3000, own: 50, ...provider };
    return [
      { label: `${name}, live`, ...job },
      { label: `${name}, batch`, ...job, batch: true },
    ];
  }),
  ...[OPENAI, ANTHROPIC, GEMINI].map(({ name, ...provider }) => ({
    label: `${name}, nothing shared`,
    ...provider,
    rows: 1000,
    shared: 10,
    own: 1500,
  })),
];
export const metrics = {
  overLeast: { label: 'over the least', goal: { limit: 1.05 } },
  markedOverLeast: { label: 'the same, peers with cache marks' },
  overList: { label: 'over the list price', goal: { limit: 1 } },
  reportError: { label: 'error of report.usd, %', goal: { limit: 1 } },
};

/** The server counts four bytes as a token. */
const sized = (start, tokens) => `${start.padEnd(tokens * 4 - 1, ' and so on')}.`;
const answerFor = (row) => sized(`Sorted ${row}`, ANSWER_TOKENS);
const rowOf = ({ last }) => /Ticket (\d+)/.exec(last)[1];

/** Runs `use` against a new server, with an `ask(askAll, from, count)` that checks the answers and their bill. */
function metered({ format, model, shared, own, batch }, use) {
  return withCleanups(async (t) => {
    const script = (request) => answerFor(rowOf(request));
    const server = await meteringServer(t, { script, keyOf: rowOf, record: false });
    const endpoint = {
      format,
      model,
      rootUrl: server.origin,
      baseUrl: `${server.origin}/${format === 'gemini' ? 'v1beta' : 'v1'}`,
      apiKey: 'bench',
      instructions: sized('Sort each ticket by this policy', shared),
    };
    async function ask(askAll, from, count) {
      const prompts = Array.from({ length: count }, (_, at) => sized(`Ticket ${from + at}`, own));
      checkAll(await askAll(prompts, PEER_CONCURRENCY), count, (at) => answerFor(from + at));
      const bill = server.bill();
      if (batch && bill.batchCalls === 0) throw new Error('No row went in a batch.');
      return bill;
    }
    return use(endpoint, ask, t);
  });
}

const ourBill = (connect, job) =>
  metered(job, async (endpoint, ask, t) => {
    let report;
    const run = connect(endpoint, job.batch, t);
    const bill = await ask(async (prompts) => (report = await run(prompts)).outputs, 0, job.rows);
    return { ...bill, reported: report.usd ?? 0 };
  });

/** The first rows pay for the cold cache, and the next show what each of the remaining rows would cost. */
const peerBill = (connect, job, marked) =>
  metered(job, async (endpoint, ask) => {
    const askAll = await connect(endpoint, marked);
    const first = await ask(askAll, 0, PEER_ROWS);
    const both = await ask(askAll, PEER_ROWS, PEER_ROWS);
    const scaled = (key) => first[key] + (both[key] - first[key]) * (job.rows / PEER_ROWS - 1);
    return { usd: scaled('usd'), listUsd: scaled('listUsd') };
  });

// Rounded, since sums of the same prices in another order differ in their last digits.
const ratio = (a, b) => Number((a / b).toFixed(6));

export async function measure({ team, live, batched }, job) {
  const { model, rows, shared, own, batch } = job;
  const calls = Array.from({ length: rows }, () => ({ input: shared + own, output: ANSWER_TOKENS }));
  const least = leastCost(MODELS[model], calls, { shared, tier: batch ? 'batch' : undefined });
  const figures = ({ usd, listUsd }, marked) => ({
    overLeast: ratio(usd, least),
    markedOverLeast: ratio(marked.usd, least),
    overList: ratio(usd, listUsd),
  });

  if (team) {
    const bill = await ourBill(team, job);
    return { ...figures(bill, bill), reportError: 100 * Math.abs(ratio(bill.reported, bill.usd) - 1) };
  }
  const connect = batch ? batched : live;
  if (!connect) return {};
  return figures(await peerBill(connect, job, false), await peerBill(connect, job, true));
}
