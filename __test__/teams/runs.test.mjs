import assert from 'node:assert/strict';
import { getEventListeners, once } from 'node:events';
import { test } from 'node:test';
import { PraisonError, TeamError } from 'praisonai';
import { ask, explode, fixture, gate, rejection, statuses, step } from '../support/fixture.mjs';
import { chunk, failure, raw, silence } from '../support/index.mjs';

const usageOf = (requests) => ({
  inputTokens: 7 * requests,
  outputTokens: 3 * requests,
  totalTokens: 10 * requests,
  requests,
  cachedInputTokens: 0,
  cacheWriteTokens: 0,
  reasoningTokens: 0,
  usd: requests ? null : 0,
});

test('the report holds the status, outputs, variables, usage and an entry for each task', async (t) => {
  const { team } = await fixture(t);
  const report = await team([
    step('load', () => ({ output: 'rows', variables: { n: 2 } })),
    ask('sum'),
    ask('check'),
  ]).run();
  assert.equal(report.status, 'completed');
  assert.deepEqual(report.outputs, ['rows', 'answer 1', 'answer 2']);
  assert.deepEqual({ ...report.variables }, { n: 2 });
  assert.deepEqual(report.usage, usageOf(2));
  assert.deepEqual(report.tasks[0].usage, usageOf(0));

  const { name, status, raw, parsed, error, agent, attempts, cached, usage, durationMs } = report.tasks[1];
  assert.deepEqual(
    { name, status, raw, parsed, error, agent, attempts, cached, usage },
    {
      name: 'sum',
      status: 'completed',
      raw: 'answer 1',
      parsed: undefined,
      error: undefined,
      agent: 'helper',
      attempts: 1,
      cached: false,
      usage: usageOf(1),
    },
  );
  assert.ok(Number.isFinite(durationMs) && durationMs >= 0);
});

test('a report survives being written as JSON', async (t) => {
  const { team } = await fixture(t);
  const copy = JSON.parse(JSON.stringify(await team([ask('good'), step('bad', explode)]).run()));
  assert.deepEqual(statuses(copy), ['good: completed', 'bad: failed']);
  assert.deepEqual([copy.outputs, copy.usage], [['answer 1', ''], usageOf(1)]);
  assert.equal(copy.tasks[1].error.code, 'HANDLER_FAILED');
});

test('usage counts the attempts that were rejected too', async (t) => {
  const { team } = await fixture(t, ['', 'fine']);
  const report = await team(['one']).run();
  assert.deepEqual([report.usage, report.tasks[0].usage], [usageOf(2), usageOf(2)]);
});

test('a model failure lets unrelated tasks run, and then start() rejects with a TeamError', async (t) => {
  const script = { first: failure(400, { message: 'too odd' }), second: failure(404) };
  const { team } = await fixture(t, (prompt) => script[prompt] ?? 'fine');
  const error = await rejection(team([ask('first'), ask('second'), ask('third')]).start());
  assert.ok(error instanceof TeamError);
  assert.equal(error.code, 'BAD_REQUEST');
  assert.match(error.message, /first.*too odd/);
  assert.ok(error.cause instanceof PraisonError);
  assert.equal(error.cause.status, 400);
  assert.deepEqual([error.report.status, error.report.outputs], ['failed', ['', '', 'fine']]);
});

test("the TeamError's cause is the error in the failed task's entry", async (t) => {
  const { team } = await fixture(t, [failure(400)]);
  const error = await rejection(team([ask('one')]).start());
  assert.equal(error.cause, error.report.tasks[0].error);
});

test('the TeamError names the model failure, not a handler failure before it', async (t) => {
  const { team } = await fixture(t, [failure(400)]);
  const error = await rejection(team([step('handler', explode), ask('model')]).start());
  assert.equal(error.code, 'BAD_REQUEST');
});

test('run() resolves to the report after a model failure', async (t) => {
  const { team } = await fixture(t, [failure(400)]);
  const report = await team([ask('one')]).run();
  assert.deepEqual([report.status, ...statuses(report)], ['failed', 'one: failed']);
});

test('a model failure that a skipOnFailure dependant absorbs does not reject', async (t) => {
  const { team } = await fixture(t, [failure(400)]);
  const fallback = step('fallback', () => 'plan b', { dependsOn: ['model'], skipOnFailure: true });
  assert.deepEqual(await team([ask('model'), fallback]).start(), ['', 'plan b']);
});

test('a failure is still reported when a later task stops the run', async (t) => {
  const { team } = await fixture(t, [failure(400)]);
  const error = await rejection(team([ask('model'), step('halt', () => ({ stopWorkflow: true }))]).start());
  assert.equal(error.report.status, 'failed');
});

test('each call is a fresh run', async (t) => {
  const { server, team } = await fixture(t);
  const crew = team(['on {{topic}}', step('publish', () => ({ variables: { topic: 'whales' } }))]);
  await crew.run({ extra: 1 });
  const report = await crew.run();
  assert.deepEqual(server.prompts(), ['on {{topic}}', 'on {{topic}}']);
  assert.deepEqual([{ ...report.variables }, report.usage], [{ topic: 'whales' }, usageOf(1)]);
});

test('concurrent runs of one team share no results, variables or usage', async (t) => {
  const { server, team } = await fixture(t, (prompt) => server.received(3).then(() => prompt.toUpperCase()));
  const crew = team([
    step('publish', ({ variables }) => ({ variables: { [variables.id]: true } })),
    ask('shout', { description: '{{id}}' }),
    step('echo', ({ previousResult, results }) => previousResult + results.shout.raw),
  ]);
  const ids = ['a', 'b', 'c'];
  const reports = await Promise.all(ids.map((id) => crew.run({ id })));
  for (const [i, id] of ids.entries()) {
    assert.equal(reports[i].outputs[2], id.toUpperCase().repeat(2));
    assert.deepEqual({ ...reports[i].variables }, { id, [id]: true });
    assert.deepEqual(reports[i].usage, usageOf(1));
  }
});

test('a signal that is already aborted starts nothing', async (t) => {
  const { team } = await fixture(t);
  const handler = t.mock.fn();
  const signal = AbortSignal.abort(new Error('too late'));
  assert.equal(await rejection(team([step('one', handler)]).start(undefined, { signal })), signal.reason);
  assert.equal(handler.mock.callCount(), 0);
});

for (const [when, reply] of [
  ['before its answer', silence],
  ['in mid-stream', raw(chunk({ content: 'half' }), { finish: 'hold' })],
]) {
  test(`cancelling drops a request ${when}, and start() rejects with the reason`, async (t) => {
    const { server, team } = await fixture(t, [reply]);
    const controller = new AbortController();
    const rejected = rejection(team(['one', 'two']).start(undefined, { signal: controller.signal }));
    await server.received(1);
    controller.abort('enough');
    assert.equal(await rejected, 'enough');
    await server.requests[0].closed;
    assert.equal(server.requests.length, 1);
  });
}

test('a cancelled run() resolves to a report of what finished', async (t) => {
  const { server, team } = await fixture(t, ['done', silence]);
  const controller = new AbortController();
  const crew = team([ask('finished'), ask('in flight'), ask('never')]);
  const running = crew.run(undefined, { signal: controller.signal });
  await server.received(2);
  controller.abort();
  const report = await running;
  assert.equal(report.status, 'cancelled');
  assert.deepEqual(statuses(report), ['finished: completed', 'in flight: cancelled']);
  assert.equal(report.outputs[0], 'done');
  assert.equal(crew.tasks[2].status, 'pending');
});

test("cancelling aborts a handler's signal, and does not wait for a handler that ignores it", async (t) => {
  const { team } = await fixture(t);
  const controller = new AbortController();
  const { opened, open } = gate();
  const stubborn = step('stubborn', ({ signal }) => new Promise(() => open(signal)));
  const rejected = rejection(team([stubborn]).start(undefined, { signal: controller.signal }));
  const signal = await opened;
  const aborted = once(signal, 'abort');
  controller.abort('enough');
  await aborted;
  assert.deepEqual([await rejected, signal.reason], ['enough', 'enough']);
});

test('a handler can cancel its own run, and the next one never starts', async (t) => {
  const { team } = await fixture(t);
  const controller = new AbortController();
  const next = t.mock.fn();
  const crew = team([step('quit', () => controller.abort('quit')), step('next', next)]);
  assert.equal(await rejection(crew.start(undefined, { signal: controller.signal })), 'quit');
  assert.equal(next.mock.callCount(), 0);
});

test('cancelling one run leaves another run of the team alone', async (t) => {
  const { opened, open } = gate();
  const { server, team } = await fixture(t, () => opened);
  const controller = new AbortController();
  const crew = team(['one']);
  const [doomed, spared] = [crew.run(undefined, { signal: controller.signal }), crew.start()];
  await server.received(2);
  controller.abort();
  assert.equal((await doomed).status, 'cancelled');
  open('fine');
  assert.deepEqual(await spared, ['fine']);
});

test('a finished run leaves no listener on its signal', async (t) => {
  const { team } = await fixture(t);
  const { signal } = new AbortController();
  await team(['one']).start(undefined, { signal });
  assert.deepEqual(getEventListeners(signal, 'abort'), []);
});
