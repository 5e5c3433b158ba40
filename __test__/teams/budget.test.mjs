import assert from 'node:assert/strict';
import { test } from 'node:test';
import { TeamError, tool } from 'praisonai';
import { ask, gate, named, rejection, statuses, step } from '../support/fixture.mjs';
import { answer, chunk, closedPort, failure, raw } from '../support/index.mjs';
import { storedFixture } from '../support/stored-runs.mjs';
import { calls } from '../support/tool-calls.mjs';

const list = Array.from({ length: 100 }, (_, index) => `row ${index}`);
const rows = [ask('{{item}}', { loopOver: 'list' })];
const uses = (input, output, total = input + output) =>
  answer('ok', { usage: { prompt_tokens: input, completion_tokens: output, total_tokens: total } });

for (const [unit, budget] of Object.entries({
  requests: { requests: 25 },
  tokens: { tokens: 2550 },
  usd: { usd: 0.0046, prices: { input: 1, output: 3 } },
})) {
  test(`64 calls at a time stop at a budget of ${unit}, having used it up`, async (t) => {
    const { team, server } = await storedFixture(t, [uses(60, 40)]);
    const report = await team(rows, { budget, concurrency: 64, variables: { list } }).run();
    assert.deepEqual([report.status, server.requests.length], ['budget_exceeded', 25]);
    assert.equal(report.usage.totalTokens, 2500);
    assert.equal(report.usd?.toFixed(6), unit === 'usd' ? '0.004500' : undefined);
  });
}

test('far from the limit, calls still run side by side', async (t) => {
  const full = gate();
  const { team } = await storedFixture(t, (prompt, request, index) => {
    if (index === 16) full.open('ok');
    return index === 0 ? 'ok' : full.opened;
  });
  assert.equal(
    (await team(rows, { budget: { tokens: 1e6 }, variables: { list } }).run()).status,
    'completed',
  );
});

test('each call of a run has the whole budget, and pays for no row twice', async (t) => {
  const { run, server } = await storedFixture(t);
  const options = { budget: { requests: 40 }, variables: { list } };
  const reports = [await run(rows, options), await run(rows, options), await run(rows, options)];
  assert.deepEqual(
    reports.map(({ status }) => status),
    ['budget_exceeded', 'budget_exceeded', 'completed'],
  );
  assert.deepEqual(
    reports[2].outputs,
    list.map((row) => row.toUpperCase()),
  );
  assert.equal(server.requests.length, 100);
});

test('work that is put off is skipped, nothing that waits for it starts, and start() rejects', async (t) => {
  const { team } = await storedFixture(t);
  const tasks = [
    ask('a'),
    ask('b', { onError: 'continue' }),
    named('c', { dependsOn: ['b'], skipOnFailure: true }),
  ];
  const error = await rejection(team(tasks, { budget: { requests: 1 } }).start());
  assert.ok(error instanceof TeamError);
  assert.deepEqual([error.code, error.report.status], ['BUDGET_EXCEEDED', 'budget_exceeded']);
  assert.deepEqual(statuses(error.report), ['a: completed', 'b: skipped']);
  assert.match(error.message, /budget\.requests \(1\) leaves no room for another call, with 1 spent/);
});

test('handlers that wait for no model call still finish', async (t) => {
  const { team } = await storedFixture(t);
  const slow = step('slow', () => new Promise((resolve) => setTimeout(resolve, 1, 'done')), {
    loopOver: 'list',
  });
  const options = { budget: { requests: 0 }, process: 'parallel', concurrency: 2, variables: { list } };
  const { status, outputs } = await team([slow, ask('a')], options).run();
  assert.deepEqual([status, outputs], ['budget_exceeded', list.map(() => 'done')]);
});

test('a call that never reached a server costs no tokens', async (t) => {
  const { team, agent } = await storedFixture(t);
  const agents = [agent({ baseUrl: `http://127.0.0.1:${await closedPort(t)}/v1` })];
  const budget = { prices: { input: 1, output: 1 } };
  const { status, usd } = await team([ask('a', { maxRetries: 1 })], { agents, budget }).run();
  assert.deepEqual([status, usd], ['failed', 0]);
});

test('a run that uses exactly its budget completes', async (t) => {
  const { team } = await storedFixture(t);
  assert.equal(
    (await team([ask('a'), ask('b'), named('c')], { budget: { requests: 2 } }).run()).status,
    'completed',
  );
});

test('retries and tool turns count, and a tool loop goes on where it stopped', async (t) => {
  const { run, server } = await storedFixture(t, [failure(500), calls('pay'), 'Paid.']);
  let payments = 0;
  const tasks = [ask('a', { tools: [tool({ name: 'pay', execute: () => ++payments })] })];
  assert.equal((await run(tasks, { budget: { requests: 2 } })).status, 'budget_exceeded');
  assert.deepEqual((await run(tasks, { budget: { requests: 2 } })).outputs, ['Paid.']);
  assert.deepEqual([payments, server.requests.length], [1, 3]);
});

test('tokens that a server counts only in its total are charged', async (t) => {
  const { team, server } = await storedFixture(t, [uses(10, 10, 500)]);
  await team(rows, { budget: { tokens: 1200 }, variables: { list } }).run();
  assert.equal(server.requests.length, 2);
});

test('a server that reports no usage is charged by length', async (t) => {
  const { team, server } = await storedFixture(t, [answer('word'.repeat(1000), { usage: null })]);
  await team(rows, { budget: { tokens: 3500 }, variables: { list } }).run();
  assert.equal(server.requests.length, 3);
});

test('an answer that breaks off is charged like the ones before it', async (t) => {
  const { team, server } = await storedFixture(t, [
    uses(60, 40),
    raw(chunk({ content: 'a' }), { finish: 'cut' }),
  ]);
  const { status } = await team([ask('a'), ask('b', { maxRetries: 3 })], { budget: { tokens: 250 } }).run();
  assert.deepEqual([status, server.requests.length], ['budget_exceeded', 2]);
});

test('a budget below maxTokens says that it is too small, and sends nothing', async (t) => {
  const { team, agent, server } = await storedFixture(t);
  const small = team([ask('a')], { agents: [agent({ maxTokens: 500 })], budget: { tokens: 400 } });
  await assert.rejects(small.start(), { message: /budget\.tokens \(400\) is too small for a single call/ });
  assert.equal(server.requests.length, 0);
});

test('each model has its own price, and one with none is not called', async (t) => {
  const { team, agent, server } = await storedFixture(t, [uses(1000, 1000)]);
  const budget = {
    usd: 1,
    prices: { small: { input: 1, output: 2 }, 'openai/large': { input: 10, output: 20 } },
  };
  const tasks = ['small', 'large', 'unknown'].map((llm) => ask(llm, { agent: agent({ llm }) }));
  const report = await team(tasks, { budget }).run();
  assert.deepEqual([report.status, report.usd.toFixed(6), server.requests.length], ['failed', '0.033000', 2]);
  assert.match(report.tasks[2].error.message, /needs a price for "unknown"/);
});

test('a malformed budget is refused at construction', async (t) => {
  const { team } = await storedFixture(t);
  for (const budget of [
    5,
    { tokens: -1 },
    { tokens: NaN },
    { requests: '9' },
    { prices: { input: 1, output: 1, cached: 0.1 } },
    { prices: { input: 1 } },
  ])
    assert.throws(() => team([ask('a')], { budget }), { code: 'INVALID_OPTION', message: /budget/ });
});

test('an answer that a guardrail refused is not paid for again when its correction does not fit', async (t) => {
  const { run, server } = await storedFixture(t, ['rude', 'kind']);
  const call = () =>
    run([ask('reply', { guardrails: (text) => text !== 'rude' })], { budget: { requests: 1 } });
  assert.equal((await call()).status, 'budget_exceeded');
  assert.deepEqual((await call()).outputs, ['kind']);
  assert.deepEqual(server.requests[1].body.messages.at(-2), { role: 'assistant', content: 'rude' });
});
