import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { runInNewContext } from 'node:vm';
import { Agent, Team } from 'praisonai';
import { recordedModel, scriptedModel } from 'praisonai/testing';
import { failure, modelServer, tempFolder } from '../support/index.mjs';
import { calls } from '../support/tool-calls.mjs';

const KEY = 'sk-recording-test-key';
const agentOn = (llm, options) => new Agent({ llm, verbose: false, ...options });
const teamOn = (llm, tasks, options) =>
  new Team({ agents: [agentOn(llm)], tasks, verbose: false, ...options });
const weather = (city) => `sunny in ${city}`;

async function recorderOf(t, script) {
  const server = await modelServer(t, script);
  const file = join(tempFolder(t), 'new', 'answers.json');
  const live = (mode) =>
    recordedModel(file, { mode, llm: 'real', llmConfig: { baseUrl: server.baseUrl, apiKey: KEY } });
  return { server, file, live };
}

test('import and require give the same kit', () => {
  assert.equal(createRequire(import.meta.url)('praisonai/testing').scriptedModel, scriptedModel);
});

test('a script answers in order, through tool calls, and keeps the requests', async () => {
  const model = scriptedModel([
    { toolCalls: [{ name: 'weather', arguments: { city: 'Oslo' } }] },
    ({ messages }) => messages.at(-1).content,
  ]);
  assert.equal(await agentOn(model, { tools: [weather] }).chat('Oslo?'), 'sunny in Oslo');
  assert.deepEqual(
    model.calls.map(({ messages }) => messages.length),
    [1, 3],
  );
  model.verify();
});

test('rules answer by the prompt, whatever the order', async () => {
  const model = scriptedModel([
    { when: /^b/, reply: 'B', times: 2 },
    { when: 'a', reply: 'A', times: Infinity },
  ]);
  assert.deepEqual(await teamOn(model, ['a', 'b', 'a', 'b'], { process: 'parallel' }).start(), [
    'A',
    'B',
    'A',
    'B',
  ]);
  model.verify();
});

test('an unexpected call fails at once, and verify() names it and the unused steps', async () => {
  const model = scriptedModel([{ when: 'refund', reply: 'ok' }]);
  const { tasks } = await teamOn(model, ['hello']).run();
  assert.deepEqual([tasks[0].status, tasks[0].attempts], ['failed', 1]);
  assert.throws(() => model.verify(), {
    message:
      'The model was not called as scripted.\nUnexpected call 1: "hello"\nUnused: step 1 (for refund), called 0 of 1 times',
  });
});

test("a scripted error is handled like a server's", async () => {
  for (const error of [new Error('no'), runInNewContext("new Error('from another realm')")]) {
    const model = scriptedModel([Object.assign(error, { status: 401 })]);
    await assert.rejects(agentOn(model).chat('hi'), { code: 'AUTHENTICATION' });
  }
});

test('a step that is no reply is refused', () => {
  for (const step of [{ title: 'x' }, null, 7, { when: 'a' }])
    assert.throws(() => scriptedModel([step]), /Step 1/);
});

test('a recording replays tools, typed output and usage with no server and no key in it', async (t) => {
  const { server, file, live } = await recorderOf(t, [calls('weather', { city: 'Oslo' }), `["${KEY}"]`]);
  const tasks = [{ description: 'Oslo?', tools: [weather], outputPydantic: { type: 'array' } }];
  const recorded = await teamOn(live('record'), tasks).run();
  assert.deepEqual(recorded.tasks[0].parsed, [KEY]);
  assert.equal(server.requests[0].headers.authorization, `Bearer ${KEY}`);
  assert.deepEqual(server.requests[1].body.messages.at(-1).content, 'sunny in Oslo');
  assert.doesNotMatch(readFileSync(file, 'utf8'), /sk-recording|127\.0\.0\.1/);

  const model = recordedModel(file);
  const replayed = await teamOn(model, tasks).run();
  assert.deepEqual([replayed.tasks[0].parsed, replayed.usage], [['[redacted]'], recorded.usage]);
  assert.deepEqual([model.recordedFrom, server.requests.length], ['real', 2]);
});

test('a changed prompt fails a replay, and auto records only that', async (t) => {
  const { server, file, live } = await recorderOf(t, ['one', 'two']);
  await agentOn(live('auto')).start('first');
  await assert.rejects(
    agentOn(recordedModel(file)).start('second'),
    /No answer is recorded in .* for "second"/,
  );
  const agent = agentOn(live('auto'));
  assert.deepEqual(
    [await agent.start('first'), await agent.start('second'), server.requests.length],
    ['one', 'two', 2],
  );
  assert.equal(await agentOn(recordedModel(file)).start('second'), 'two');
});

test('equal requests replay their answers in order', async (t) => {
  const { file, live } = await recorderOf(t, ['heads', 'tails']);
  const toss = async (agent) => [await agent.start('toss'), await agent.start('toss')];
  await toss(agentOn(live('record')));
  assert.deepEqual(await toss(agentOn(recordedModel(file))), ['heads', 'tails']);
});

test('a recording holds the settings that ask something of the model, and finds them in any order', async (t) => {
  const { file, live } = await recorderOf(t, ['one']);
  const settings = { temperature: 0, maxTokens: 9, vision: 'low' };
  await agentOn(live('record'), { ...settings, timeout: 60_000 }).start('hi');
  const recording = JSON.parse(readFileSync(file, 'utf8'));
  const [answer] = recording.answers;
  const messages = [{ role: 'user', content: 'hi' }];
  assert.deepEqual(answer.request, { messages, temperature: 0, maxTokens: 9, imageDetail: 'low' });

  answer.request = Object.fromEntries(Object.entries(answer.request).toReversed());
  writeFileSync(file, JSON.stringify(recording));
  const replay = (options) => agentOn(recordedModel(file), options).start('hi');
  assert.equal(await replay(settings), 'one');
  await assert.rejects(replay({ ...settings, temperature: 1 }), /No answer is recorded/);
});

test("a server's failure while recording keeps its code, and is not recorded", async (t) => {
  const { file, live } = await recorderOf(t, [failure(500), 'fine', failure(401)]);
  const agent = agentOn(live('record'));
  assert.equal(await agent.start('a'), 'fine');
  await assert.rejects(agent.start('b'), { code: 'AUTHENTICATION' });
  assert.equal(JSON.parse(readFileSync(file, 'utf8')).answers.length, 1);
});

test('a missing, foreign or newer file is refused and left as it is', (t) => {
  const file = join(tempFolder(t), 'answers.json');
  assert.throws(() => recordedModel(file), /There is no recording/);
  for (const [text, message] of [
    ['{"name":"package"}', /is not a recording/],
    ['{"format":"praisonai-recording","version":2}', /has format 2/],
    ['oops', /cannot be read/],
  ]) {
    writeFileSync(file, text);
    assert.throws(() => recordedModel(file, { mode: 'record' }), message);
    assert.equal(readFileSync(file, 'utf8'), text);
  }
});

test('a key that is set later is masked, and a header that is no credential is not', async (t) => {
  const { server, file } = await recorderOf(t, ['fine']);
  const headers = { 'X-Title': 'Customer Feedback', 'X-Api-Key': 'header-secret' };
  const model = recordedModel(file, {
    mode: 'record',
    llm: 'real',
    llmConfig: { baseUrl: server.baseUrl, apiKey: KEY, headers },
  });
  process.env.LATE_API_KEY = 'late-secret';
  t.after(() => delete process.env.LATE_API_KEY);
  await agentOn(model).chat('Feedback late-secret header-secret');
  const [{ request }] = JSON.parse(readFileSync(file, 'utf8')).answers;
  assert.equal(request.messages.at(-1).content, 'Feedback [redacted] [redacted]');
});

for (const mode of ['auto', 'record']) {
  test(`two models in ${mode} mode keep each other's answers, and another llm is refused`, async (t) => {
    const { file, live } = await recorderOf(t, ['one', 'two']);
    const [first, second] = [live(mode), live(mode)];
    await agentOn(first).chat('a');
    await agentOn(second).chat('b');
    const replay = (prompt) => agentOn(recordedModel(file)).chat(prompt);
    assert.deepEqual([await replay('a'), await replay('b')], ['one', 'two']);
    assert.throws(() => recordedModel(file, { mode: 'auto', llm: 'other' }), /from real, not other/);
  });
}

test('a mistake in a script is refused, or fails the call and verify()', async () => {
  assert.throws(() => scriptedModel([{ text: 'a', times: 3 }]), /has "times"/);
  assert.throws(() => scriptedModel([{ when: 'a', reply: 'b', time: 2 }]), /has "time"/);
  assert.throws(() => scriptedModel([{ when: 5, reply: 'b' }]), /as "when"/);
  for (const [step, message] of [
    [{ when: async () => false, reply: 'wrong' }, /not a promise/],
    [() => assert.fail('not as expected'), /threw on call 1: not as expected/],
  ]) {
    const model = scriptedModel([step, 'second']);
    await assert.rejects(agentOn(model).chat('a'), message);
    assert.throws(() => model.verify(), message);
  }
});
