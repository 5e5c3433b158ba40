// A cascade under each condition. It needs hundreds of rows, so it is not a feature of the generated teams.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Agent, Team } from 'praisonai';
import { batchFixture } from '../batches/fixture.mjs';
import { idOf, itemsOf, Kind, sorted, ticketsOf, topicOf } from '../cascade/fixture.mjs';
import { captureWarnings, failure, modelServer, tempFolder } from '../support/index.mjs';
import { CONDITIONS } from './conditions.mjs';
import { dice, seeds } from './plan.mjs';

const MOST_CALLS = 100;
const SORT = {
  name: 'sort',
  description: 'Sort: {{item}}',
  outputSchema: Kind,
  cascade: { agreement: 0.9 },
  retryDelay: 0,
};

const FIRST_ROWS = 32;

/** Each gives its `rows`, and the `task` that loops over them. */
const SHAPES = {
  'a loop': { rows: ticketsOf(500), windows: 1, task: () => SORT },
  // Those of the first rows that reach the step say how many a window can hold. Only one does, and makes it about 400.
  "a step of a row's team, over several windows": {
    rows: ticketsOf(720).with(0, `refund #0${' '.repeat(1 << 19)}.`),
    windows: 2,
    task(agents) {
      const screen = {
        name: 'screen',
        handler: ({ item }) => (idOf(item) > 0 && idOf(item) < FIRST_ROWS ? 'drop' : 'keep'),
        routing: { keep: 'sort', drop: 'exit' },
      };
      return { name: 'each', team: new Team({ agents, tasks: [screen, SORT] }) };
    },
  },
};

/** Runs a shape call after call until nothing is in its way, and then once more. */
async function runToEnd(t, { rows, task }, condition) {
  const [calls, folder] = [[], tempFolder(t)];
  const { baseUrl } = await modelServer(t, (prompt, { headers }) => {
    const call = calls[headers['x-call']];
    const refusal = call.refuse?.(++call.requests);
    call.isRefused ||= Boolean(refusal);
    if (refusal) return refusal;
    if (call.paid.push(idOf(prompt)) === call.cancelAt) call.controller.abort();
    return sorted(prompt);
  });
  while (calls.length < MOST_CALLS) {
    const number = calls.length;
    const call = { requests: 0, paid: [], controller: new AbortController(), ...condition({ number }) };
    calls.push(call);
    const agents = [new Agent({ baseUrl, headers: { 'x-call': String(number) }, verbose: false })];
    const outputFile = join(folder, 'out.jsonl');
    const team = new Team({
      agents,
      tasks: [{ ...task(agents), loopOver: 'rows', outputFile }],
      store: `sqlite:${join(folder, 'runs.db')}`,
      concurrency: 4,
      verbose: false,
      ...call.options,
    });
    call.report = await team.run({ rows }, { runId: 'job', signal: call.controller.signal });
    const isDisturbed = call.isRefused || call.options || call.controller.signal.aborted;
    if (call.report.status !== 'completed' && isDisturbed) continue;
    assert.equal(call.report.status, 'completed');
    call.lines = readFileSync(outputFile, 'utf8').trim().split('\n').map(JSON.parse);
    if (calls.at(-2)?.lines) return calls;
  }
  assert.fail(`The run had not finished after ${MOST_CALLS} calls.`);
}

const answersOf = ({ report }) =>
  itemsOf(report).map((row) => row.steps?.find(({ name }) => name === 'sort') ?? row);
const decisionsOf = (call) => answersOf(call).map(({ raw, answeredBy }) => `${answeredBy} ${raw}`);

function checkPromise(call, texts) {
  const [{ rows, asked, saved, bound }] = Object.values(call.report.cascades);
  const answers = answersOf(call);
  const right = answers.filter(({ parsed }, at) => parsed?.topic === topicOf(texts[at]));
  assert.ok(right.length >= 0.9 * rows && bound >= 0.9 && saved > 0, `${right.length}, ${saved}, ${bound}`);
  assert.deepEqual([asked + saved, answers.filter(({ answeredBy }) => answeredBy).length], [rows, rows]);
  assert.deepEqual(
    call.lines.map((line) => line.answered_by ?? line['sort.answered_by'] ?? undefined),
    answers.map(({ answeredBy }) => answeredBy),
  );
}

for (const [name, shape] of Object.entries(SHAPES))
  test(`a cascade on ${name}`, async (t) => {
    captureWarnings(t);
    const [plain] = await runToEnd(t, shape, () => ({}));
    checkPromise(plain, shape.rows);
    // Each window has an audit of its own, of 50 rows on data as easy as this.
    assert.equal(Object.values(plain.report.cascades)[0].audited, 50 * shape.windows);
    const counts = { requests: plain.paid.length, effects: plain.paid.length };
    for (const seed of seeds(1))
      for (const title of ['a key that is revoked', 'an outage', 'a budget', 'a cancel'])
        await t.test(`seed ${seed} with ${title}`, async (t) => {
          const calls = await runToEnd(t, shape, CONDITIONS[title](dice([seed, name, title]), counts));
          const [finished, again] = calls.slice(-2);
          checkPromise(finished, shape.rows);
          assert.deepEqual([again.paid, decisionsOf(again)], [[], decisionsOf(finished)]);
          // Only a cancel loses answers: those that were in flight.
          const paid = calls.flatMap((call) => call.paid);
          const repeats = paid.length - new Set(paid).size;
          assert.ok(repeats <= (title === 'a cancel' ? 4 : 0), `${repeats} rows were paid for twice`);
          for (const { report, paid, options } of calls) {
            assert.ok(paid.length <= (options?.budget.requests ?? Infinity));
            if (report.status === 'cancelled') continue;
            const [{ rows, asked, saved, bound }] = Object.values(report.cascades);
            if (report.status === 'completed') assert.ok(asked + saved === rows);
            else if (itemsOf(report).some(({ status }) => status === 'skipped')) assert.equal(bound, null);
          }
          assert.deepEqual(decisionsOf(finished), decisionsOf(plain));
          assert.deepEqual(finished.report.cascades, plain.report.cascades);
        });
  });

test("a fallback's answers count as the model's, and a learnt answer names no model", async (t) => {
  captureWarnings(t);
  const rows = ticketsOf(500);
  let isDown = false;
  const script = (prompt, { body }) => (isDown && body.model === 'first' ? failure(503) : sorted(prompt));
  const { baseUrl } = await modelServer(t, script);
  const agent = () => new Agent({ llm: 'first', baseUrl, fallback: [{ llm: 'second', baseUrl }] });
  const run = () =>
    new Team({ agents: [agent()], tasks: [{ ...SORT, loopOver: 'rows' }], verbose: false }).run({ rows });
  const plain = await run();
  isDown = true;
  const report = await run();
  assert.deepEqual(
    [decisionsOf({ report }), report.cascades],
    [decisionsOf({ report: plain }), plain.cascades],
  );
  assert.deepEqual(
    new Set(itemsOf(report).map(({ answeredBy, model }) => `${answeredBy} ${model}`)),
    new Set(['model second', 'cascade undefined']),
  );
});

test('in batches and under a budget, a cascade pays for no row twice and ends as it does live', async (t) => {
  captureWarnings(t);
  const script = ({ last }) => sorted(last);
  const { server, team } = await batchFixture(t, 'gpt-4o-mini', { rows: ticketsOf(500), script });
  const run = () =>
    team({ task: SORT, budget: { requests: 45 } }).run(undefined, { runId: 'job', batch: { wait: false } });
  const statuses = new Set();
  let report;
  for (let call = 0; call < MOST_CALLS && report?.status !== 'completed'; call++) {
    report = await run();
    statuses.add(report.status);
    await Promise.all(server.batches.map((batch) => batch.finish()));
  }
  assert.deepEqual(statuses, new Set(['awaiting_batch', 'budget_exceeded', 'completed']));
  assert.deepEqual([...server.timesBilled().values()], Array(report.cascades.sort.asked).fill(1));
  assert.deepEqual(decisionsOf({ report }), decisionsOf({ report: await team({ task: SORT }).run() }));
});
