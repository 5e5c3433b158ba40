import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { Agent, Team } from 'praisonai';
import { captureWarnings, chunk, failure, json, modelServer, raw, tempFolder } from '../support/index.mjs';

const noCredit = failure(429, { code: 'insufficient_quota' });

async function pair(t, first, second = 'from backup', options = {}) {
  const [main, backup] = [await modelServer(t, first), await modelServer(t, second)];
  const fallback = [{ llm: 'backup', baseUrl: backup.baseUrl }];
  const settings = { instructions: 'Work', llm: 'main', baseUrl: main.baseUrl, verbose: false };
  const agent = new Agent({ ...settings, fallback, ...options });
  return { main, backup, fallback, settings, agent, warnings: captureWarnings(t) };
}

const loop = (agent, count, options, task) =>
  new Team({
    agents: [agent],
    tasks: [{ description: 'row {{item}}', loopOver: 'rows', ...task }],
    variables: { rows: Array.from({ length: count }, (_, at) => at) },
    concurrency: 1,
    verbose: false,
    ...options,
  });

for (const [why, reply, requests, options] of [
  ['is down', failure(503), 3],
  ['is out of credit', noCredit, 1],
  ['is limited for too long', failure(429, { headers: { 'retry-after': '100' } }), 1],
]) {
  test(`a fallback takes over from a model that ${why}`, async (t) => {
    const { main, agent, warnings } = await pair(t, [reply], undefined, options);
    const report = await loop(agent, 1).run();
    assert.deepEqual([report.tasks[0].raw, report.tasks[0].model], ['from backup', 'backup']);
    assert.equal(main.requests.length, requests);
    assert.match(warnings.join(), /A fallback takes over/);
  });
}

test('a bad request or a refused answer goes to no fallback', async (t) => {
  for (const [reply, code] of [
    [failure(400), 'BAD_REQUEST'],
    [failure(401), 'AUTHENTICATION'],
    ['no JSON', 'INVALID_OUTPUT'],
  ]) {
    const { backup, agent } = await pair(t, [reply], undefined, { outputSchema: { type: 'object' } });
    await assert.rejects(agent.chat('hi'), { code });
    assert.equal(backup.requests.length, 0);
  }
});

test('a model that is down is passed over, and is tried again later', async (t) => {
  let isDown = true;
  const { main, agent } = await pair(t, () => (isDown ? failure(503) : 'from main'));
  const team = loop(agent, 50);
  assert.ok((await team.run()).tasks.every(({ model }) => model === 'backup'));
  assert.ok(main.requests.length < 10);
  isDown = false;
  while ((await team.run()).tasks.some(({ model }) => model !== 'main')) await setTimeout(200);
});

test('when all fail, each has had its attempts and the error names them', async (t) => {
  const { main, backup, agent } = await pair(t, [noCredit], [failure(500)], { maxRetries: 2 });
  await assert.rejects(agent.chat('hi'), { code: 'SERVER_ERROR', message: /main at .*backup at / });
  assert.deepEqual([main.requests.length, backup.requests.length], [1, 2]);
});

test("a fallback has the agent's settings, but not its key or headers", async (t) => {
  const own = {
    apiKey: () => 'main-secret',
    headers: { 'x-team': 'secret' },
    temperature: 0.5,
    maxTokens: 9,
  };
  const { backup, fallback, settings } = await pair(t, [noCredit]);
  await new Agent({ ...settings, ...own, fallback: [{ ...fallback[0], maxTokens: 7 }] }).chat('hi');
  const [{ headers, body }] = backup.requests;
  assert.doesNotMatch(JSON.stringify(headers), /secret|authorization/);
  assert.deepEqual([body.model, body.temperature, body.max_tokens], ['backup', 0.5, 7]);
});

test("each model is sent only its own provider's form of a turn", async (t) => {
  captureWarnings(t);
  const message = (content, reason) =>
    json({ type: 'message', content, stop_reason: reason, usage: { input_tokens: 1, output_tokens: 1 } });
  const thinks = (signature) =>
    message(
      [
        { type: 'thinking', thinking: 'hm', signature },
        { type: 'tool_use', id: signature.at(-1), name: 'look', input: {} },
      ],
      'tool_use',
    );
  const main = await modelServer(t, [thinks('signed-a'), failure(503)]);
  const backup = await modelServer(t, [
    thinks('signed-b'),
    message([{ type: 'text', text: 'ok' }], 'end_turn'),
  ]);
  let looks = 0;
  const agent = new Agent({
    llm: 'anthropic/claude-a',
    baseUrl: main.origin,
    fallback: [{ llm: 'anthropic/claude-b', baseUrl: backup.origin }],
    tools: [{ name: 'look', description: 'Looks', execute: () => `seen ${++looks}` }],
    maxRetries: 1,
    verbose: false,
  });
  assert.equal(await agent.chat('hi'), 'ok');
  const signatures = ({ requests }) => requests.map(({ text }) => text.match(/signed-./g) ?? []);
  assert.deepEqual(signatures(main), [[], ['signed-a']]);
  assert.deepEqual(signatures(backup), [[], ['signed-b']]);
  assert.equal(looks, 2);
});

test('text that a program has read is not followed by the answer of a fallback', async (t) => {
  const { backup, agent } = await pair(t, [raw(chunk({ content: 'half' }), { finish: 'end' })]);
  const read = [];
  await assert.rejects(async () => {
    for await (const text of agent.stream('hi')) read.push(text);
  });
  assert.deepEqual([read, backup.requests.length], [['half'], 0]);
});

test("a task's fallback replaces its agent's, and may be a model object", async (t) => {
  const { backup, agent } = await pair(t, [noCredit]);
  const own = { modelId: 'mine', generateText: () => ({ text: 'from mine' }) };
  const report = await loop(agent, 1, {}, { fallback: [own] }).run();
  assert.deepEqual(
    [report.outputs, report.tasks[0].model, backup.requests.length],
    [['from mine'], 'mine', 0],
  );
});

test('each model is priced as itself', async (t) => {
  const { agent } = await pair(t, [noCredit]);
  const prices = { main: { input: 5e6, output: 5e6 }, backup: { input: 1e6, output: 1e6 } };
  const { usd, usage } = await loop(agent, 2, { budget: { prices } }).run();
  assert.ok(usd > 0);
  assert.equal(usd, usage.totalTokens);
});

test('a stored answer names its model, and is found with or without the option', async (t) => {
  const { backup, agent, settings } = await pair(t, [noCredit]);
  const store = `sqlite:${join(tempFolder(t), 'runs.db')}`;
  await loop(agent, 1, { store }).run('', { runId: 'a' });
  const [entry] = (await loop(new Agent(settings), 1, { store }).run('', { runId: 'a' })).tasks;
  assert.deepEqual([entry.resumed, entry.model, backup.requests.length], [true, 'backup', 1]);
});

test('a fallback that cannot work is refused before any call', async (t) => {
  const { main, settings } = await pair(t, 'fine');
  assert.throws(() => new Agent({ fallback: [{ apiKey: 'secret' }] }), /fallback must be an array.*not this/);
  assert.throws(() => new Agent({ fallback: [{ llm: 'a', timeout: 'x' }] }), /fallback\[0\]\.timeout/);
  assert.throws(() => new Agent({ fallback: [{ llm: 'a', baseUrl: 'x' }] }), /Fallback "a": baseUrl/);
  assert.throws(() => new Team({ tasks: [{ handler: () => '', fallback: ['a'] }] }), /fallback is for/);
  const agent = new Agent({ ...settings, fallback: ['azure/none'] });
  await assert.rejects(agent.chat('hi'), /Fallback "azure\/none": No URL/);
  assert.equal(main.requests.length, 0);
});
