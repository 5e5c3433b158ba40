// The bill stays true, and nothing is paid for twice, when a job is polled, edited, cancelled or goes on.

import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { MODELS, assertBilledOnce, batchFixture, echo, itemsOf, rowsOf } from '../batches/fixture.mjs';
import { cascadeFixture } from '../cascade/fixture.mjs';
import { captureWarnings } from '../support/index.mjs';

const LEAVE = { wait: false };
const HELD = { batch: { hold: true } };
const CUT_OFF = { text: 'cut', ending: 'limit' };
const EDITED = { task: { description: 'Edited {{item}}' } };
const near = (one, other) => assert.ok(Math.abs(one - other) <= other * 0.01, `${one} is not near ${other}`);
const finishAll = (server) => Promise.all(server.batches.map((batch) => batch.finish()));

test('a single price is not that of a fallback', async (t) => {
  captureWarnings(t);
  const broke = { status: 429, code: 'insufficient_quota', message: 'You exceeded your current quota' };
  const script = ({ model }) => (model === MODELS.openai ? broke : 'answer');
  const prices = { input: 0.001, output: 0.001 };
  for (const [own, budget] of [[{ prices }], [{}, { prices }]]) {
    const { server, team } = await batchFixture(t, MODELS.openai, { script, rows: rowsOf(5) });
    const known = { ...server.options(MODELS.anthropic), llm: `anthropic/${MODELS.anthropic}` };
    near((await team({ agent: { ...own, fallback: [known] }, budget }).run()).usd, server.bill().usd);

    const agent = { ...own, fallback: [{ ...known, llm: 'anthropic/unheard-of' }] };
    const sent = server.requests.length;
    await assert.rejects(team({ agent, budget: { ...budget, usd: 1 } }).run(), /price for "unheard-of"/);
    assert.equal(server.requests.length, sent);
  }
});

test('a row that failed live is not sent again by the calls that poll, but by the one after', async (t) => {
  captureWarnings(t);
  const script = (request) => (request.last === 'row 0' ? CUT_OFF : echo(request));
  const { server, run } = await batchFixture(t, MODELS.openai, { script, ...HELD });
  for (let poll = 0; poll < 3; poll++) assert.equal((await run(LEAVE)).status, 'awaiting_batch');
  await finishAll(server);
  const last = await run(LEAVE);
  assert.equal(itemsOf(last)[0].error.code, 'TRUNCATED');
  assertBilledOnce(server, 40);
  near(last.totalUsd, server.bill().usd);
  assert.equal((await run(LEAVE)).usage.requests, 1);
});

test('nor is a live answer that failed its checks, in a loop or outside one', async (t) => {
  captureWarnings(t);
  const { server, run } = await batchFixture(t, MODELS.openai, HELD);
  const checked = { guardrails: [(text) => !/row 0|Alone/.test(text)], maxRetries: 0 };
  const tasks = [
    { name: 'alone', description: 'Alone', ...checked },
    { name: 'loop', description: '{{item}}', loopOver: 'rows', ...checked },
  ];
  const poll = () => run(LEAVE, { tasks, process: 'parallel' });
  assert.equal((await poll()).status, 'awaiting_batch');
  const { calls } = server.bill();
  await poll();
  assert.equal(server.bill().calls, calls);
});

test('a cancel under a runId that has no batches is refused, and makes no run', async (t) => {
  const { server, run, team } = await batchFixture(t, MODELS.openai, HELD);
  const cancel = (runId) => team().run(undefined, { runId, batch: { cancel: true } });
  await assert.rejects(cancel('job'), { code: 'INVALID_OPTION', message: /no such run/ });
  await run(LEAVE);
  await assert.rejects(cancel('jbo'), /no such run/);
  await assert.rejects(cancel('jbo'), /no such run/);
  await team().run(undefined, { runId: 'live' });
  await assert.rejects(cancel('live'), /never had one/);
  assert.equal(server.batches[0].state, 'running');
});

for (const [provider, model] of Object.entries(MODELS)) {
  test(`a batch of ${provider} that an edit made obsolete is told of, and counted once`, async (t) => {
    const warnings = captureWarnings(t);
    const { server, run } = await batchFixture(t, model, HELD);
    await run(LEAVE);
    await run(LEAVE, EDITED);
    assert.match(warnings.join(), /No row has asked for 1 of the run's batches \(39 requests/);
    await finishAll(server);
    near((await run(LEAVE, EDITED)).totalUsd, server.bill().usd);
    const undone = await run(LEAVE);
    assert.deepEqual([undone.status, undone.usd], ['completed', 0]);
    near(undone.totalUsd, server.bill().usd);
    assertBilledOnce(server, 80);
  });
}

test('a cancel counts what an obsolete batch had finished', async (t) => {
  captureWarnings(t);
  const { server, run } = await batchFixture(t, MODELS.openai, HELD);
  await run(LEAVE);
  await server.batches[0].answer(10);
  near((await run({ cancel: true }, EDITED)).totalUsd, server.bill().usd);
});

test('rows that a cancelled batch of Gemini does not give back make the cost unknown', async (t) => {
  const warnings = captureWarnings(t);
  const { server, run } = await batchFixture(t, MODELS.gemini, HELD);
  await run(LEAVE);
  await server.batches[0].answer(20);
  assert.equal((await run({ cancel: true })).totalUsd, null);
  assert.match(warnings.join(), /Up to 20 requests .* may be billed/);
  const last = await run(false);
  assert.deepEqual([last.status, last.totalUsd], ['completed', null]);
});

test('a budget stop says how to go on, and a new runId does not pay for the same rows', async (t) => {
  captureWarnings(t);
  const { server, run, team, folder } = await batchFixture(t, MODELS.openai);
  const [budget, task] = [{ requests: 30 }, { outputFile: join(folder, 'out.csv'), overwrite: true }];
  await assert.rejects(team({ budget, task }).start(), /same program again, still with no runId/);
  await assert.rejects(run(true, { task }), { code: 'INVALID_OPTION', message: /would pay for again/ });
  const withId = await team({ task }).run(undefined, { runId: 'job', dryRun: true });
  assert.match(withId.tasks[0].errors[0].message, /would pay for again/);

  const files = readdirSync(folder);
  const dry = await team({ task }).run(undefined, { dryRun: true });
  assert.deepEqual([dry.requests, dry.tasks[0].stored, readdirSync(folder)], [10, 30, files]);
  await team({ task }).start();
  assertBilledOnce(server, 40);
  await assert.rejects(team({ budget }).start(), /another run starts over/);
  await assert.rejects(team({ budget }).start(undefined, { runId: 'job' }), /same runId/);
});

test('a dry run does not count the rows that are in a batch', async (t) => {
  const { run, team } = await batchFixture(t, MODELS.openai, HELD);
  await run(LEAVE);
  const dry = (options) => team(options).run(undefined, { runId: 'job', dryRun: true });
  const { requests, usd, tasks } = await dry();
  assert.deepEqual([requests, usd.high, tasks[0].stored], [0, 0, 1]);
  assert.match(tasks[0].unknown.join(), /39 of its requests are in a batch/);
  assert.equal((await dry(EDITED)).requests, 40);
});

test('nor those that a cascade has answered', async (t) => {
  const { rows, team } = await cascadeFixture(t);
  assert.ok((await team().run(undefined, { runId: 'job' })).cascades.sort.saved > 0);
  const dry = await team().run(undefined, { runId: 'job', dryRun: true });
  assert.deepEqual([dry.requests, dry.tasks[0].stored], [0, rows.length]);
});

test("a dry run prices the agent's serviceTier", async (t) => {
  const { team } = await batchFixture(t, 'gpt-6-luna');
  const dry = (serviceTier) =>
    team({ agent: { llm: 'openai/gpt-6-luna', serviceTier } }).run(undefined, { dryRun: true });
  const [usual, priority, flex] = [await dry(), await dry('priority'), await dry('flex')];
  near(priority.usd.high, usual.usd.high * 2);
  near(flex.usd.high, usual.usd.high / 2);
  assert.deepEqual(priority.batchUsd, usual.batchUsd);
});
