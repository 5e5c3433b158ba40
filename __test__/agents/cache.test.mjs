import assert from 'node:assert/strict';
import { test } from 'node:test';
import { countsOf, ask, explode, fixture, gate } from '../support/fixture.mjs';
import { answer, failure } from '../support/index.mjs';

const cached = (name, options) => ask(name, { description: 'quote', caching: true, ...options });

test('a repeated prompt is answered from the cache, at no cost', async (t) => {
  const { server, team } = await fixture(t);
  const onTaskComplete = t.mock.fn();
  const crew = team([cached('quote')], { hooks: { onTaskComplete } });
  const [first, second] = [await crew.run(), await crew.run()];
  assert.deepEqual([first.tasks[0].cached, second.tasks[0].cached], [false, true]);
  assert.deepEqual(second.outputs, ['answer 1']);
  assert.deepEqual(countsOf(second.usage), { inputTokens: 0, outputTokens: 0, totalTokens: 0, requests: 0 });
  assert.deepEqual([server.requests.length, onTaskComplete.mock.callCount()], [1, 2]);
});

test('a task without caching always asks', async (t) => {
  const { agent, team } = await fixture(t);
  const agents = [agent()];
  await team([cached('a')], { agents }).start();
  const crew = team(['quote'], { agents });
  assert.deepEqual([await crew.start(), await crew.start()], [['answer 2'], ['answer 3']]);
});

test('the cache belongs to the agent, whatever the team', async (t) => {
  const { agent, team } = await fixture(t);
  const [one, other] = [agent(), agent()];
  const quote = (member) => team([cached('quote')], { agents: [member] }).start();
  assert.deepEqual(
    [await quote(one), await quote(other), await quote(one)],
    [['answer 1'], ['answer 2'], ['answer 1']],
  );
});

test('an agent built from agentConfig keeps its cache from run to run', async (t) => {
  const { server, team } = await fixture(t);
  const crew = team([cached('quote', { agentConfig: { instructions: 'price', baseUrl: server.baseUrl } })]);
  assert.deepEqual([await crew.start(), await crew.start()], [['answer 1'], ['answer 1']]);
});

for (const [what, taskOptions, teamOptions] of [
  ['prompt', { expectedOutput: 'a number' }],
  ['image', { images: ['data:image/png;base64,AAAA'] }],
  ['schema', { outputPydantic: { type: 'object' } }],
  ['model', {}, { llm: 'other-model' }],
]) {
  test(`another ${what} is another cache entry`, async (t) => {
    const { server, agent, team } = await fixture(t, '{}');
    const agents = [agent()];
    await team([cached('quote')], { agents }).start();
    await team([cached('quote', taskOptions)], { agents, ...teamOptions }).start();
    assert.equal(server.requests.length, 2);
  });
}

test('a cached typed answer is parsed afresh for each run', async (t) => {
  const { team } = await fixture(t, ['not JSON', '{"prices":[1]}', '{}']);
  const crew = team([cached('quote', { outputPydantic: { type: 'object' } })]);
  (await crew.run()).tasks[0].parsed.prices.push(2);
  const [task] = (await crew.run()).tasks;
  assert.deepEqual([task.cached, task.parsed], [true, { prices: [1] }]);
});

for (const [what, reply] of [
  ['a failure', failure(400)],
  ['a blank answer', ''],
  ['an answer that was cut off', answer('half', { finishReason: 'length' })],
]) {
  test(`${what} is not cached`, async (t) => {
    const { team } = await fixture(t, [reply, 'whole']);
    const crew = team([cached('quote', { maxRetries: 1 })]);
    assert.equal((await crew.run()).status, 'failed');
    assert.deepEqual(await crew.start(), ['whole']);
  });
}

test('identical requests in flight share one call', async (t) => {
  const { server, team } = await fixture(t);
  const report = await team([cached('a'), cached('b'), cached('c')], { process: 'parallel' }).run();
  assert.deepEqual(report.outputs, ['answer 1', 'answer 1', 'answer 1']);
  assert.deepEqual([server.requests.length, report.usage.requests], [1, 1]);
});

test('a run that shares a call still gets its answer when the other run is cancelled', async (t) => {
  const { opened, open } = gate();
  const { server, team } = await fixture(t, () => opened);
  const crew = team([cached('quote')]);
  const controller = new AbortController();
  const leader = crew.run(undefined, { signal: controller.signal });
  await server.received(1);
  const follower = crew.start();
  controller.abort();
  await leader;
  open('fine');
  assert.deepEqual(await follower, ['fine']);
});

test('the cache is bounded, and drops what was used least recently', async (t) => {
  const { agent, team } = await fixture(t);
  const llm = { generateText: async () => ({ text: 'price' }) };
  const crew = team([cached('quote', { description: '{{id}}' })], {
    agents: [agent({ llm, baseUrl: undefined })],
  });
  const isCached = async (id) => (await crew.run({ id })).tasks[0].cached;
  await isCached('stale');
  await isCached('popular');
  for (let id = 0; id < 12_000; id++) {
    await isCached(id);
    if (id % 50 === 0) assert.equal(await isCached('popular'), true);
  }
  assert.equal(await isCached('stale'), false);
});

for (const [what, guardrails, code] of [
  ['blocks', () => false, 'OUTPUT_BLOCKED'],
  ['throws', explode, 'GUARDRAIL_FAILED'],
]) {
  test(`a task that shares a call gets the answer, though the other's guardrail ${what}`, async (t) => {
    const { server, team } = await fixture(t, 'price');
    const tasks = [cached('strict', { guardrails, maxRetries: 1 }), cached('lax')];
    const [strict, lax] = (await team(tasks, { process: 'parallel' }).run()).tasks;
    assert.deepEqual([strict.error.code, lax.raw, server.requests.length], [code, 'price', 1]);
  });
}

test("a run that shares a call is not held to the other run's budget", async (t) => {
  const { agent, team } = await fixture(t, ['not JSON', '{}']);
  const [agents, tasks] = [[agent()], [cached('quote', { outputPydantic: { type: 'object' } })]];
  const reports = await Promise.all([
    team(tasks, { agents, budget: { requests: 1 } }).run(),
    team(tasks, { agents }).run(),
  ]);
  assert.deepEqual(
    reports.map(({ status }) => status),
    ['budget_exceeded', 'completed'],
  );
});

test("a task that shares a call is not held to the other's maxRetries", async (t) => {
  const { team } = await fixture(t, [failure(503), 'price']);
  const report = await team([cached('once', { maxRetries: 1 }), cached('thrice')], {
    process: 'parallel',
  }).run();
  assert.deepEqual(report.outputs, ['', 'price']);
});

test("those who share a call share the provider's refusal", async (t) => {
  const { server, team } = await fixture(t, [failure(400)]);
  const report = await team([cached('a'), cached('b')], { process: 'parallel' }).run();
  assert.deepEqual([report.outputs, server.requests.length], [['', ''], 1]);
});
