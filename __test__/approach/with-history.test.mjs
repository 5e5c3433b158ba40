import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tool } from 'praisonai';
import { MODELS, answersOf, batchFixture, rowsOf } from '../batches/fixture.mjs';
import { fixture } from '../support/fixture.mjs';
import { answer, failure, modelServer } from '../support/index.mjs';
import { calls, collect } from '../support/tool-calls.mjs';
import { YES, no, planOf } from './fixture.mjs';

const tooLong = failure(400, { code: 'context_length_exceeded', message: 'maximum context length exceeded' });
const tokensOf = ({ body }) => JSON.stringify(body.messages).length / 4;
/** About 100 tokens. */
const message = (label) => `${label} ${'word '.repeat(80)}`;

function staged(prompt) {
  if (prompt.includes('Write a plan')) return planOf('One.', 'Two.');
  return prompt.includes('strict critic') ? no('Again.') : 'ok';
}

test('every stage keeps its question when the history outgrows the window', async (t) => {
  const { agent, server } = await fixture(t, (prompt, request) =>
    tokensOf(request) > 1000 ? tooLong : staged(prompt),
  );
  const one = agent({ planning: true, reflection: 'minimal', maxRetries: 1 });
  for (let at = 0; at < 12; at++) {
    const before = server.requests.length;
    assert.equal(await one.chat(message(`q${at}`), { sessionId: 'ann' }), 'ok');
    assert.ok(server.requests.slice(before).every(({ text }) => text.includes(`q${at} `)));
  }
  assert.equal(one.getHistory({ sessionId: 'ann' }).length, 24);
});

for (const summarizeHistory of [false, true]) {
  test(`a critic's small window does not shorten what the agent is sent (summaries: ${summarizeHistory})`, async (t) => {
    const critic = await modelServer(t, (_, request) => (tokensOf(request) > 600 ? tooLong : YES));
    const { agent, server, warnings } = await fixture(t, 'ok');
    const one = agent({ summarizeHistory, reflection: { llm: { llm: 'small', baseUrl: critic.baseUrl } } });
    for (let at = 0; at < 12; at++) await one.chat(message(`q${at}`));
    assert.deepEqual([server.requests.at(-1).body.messages.length, warnings], [24, []]);
    assert.ok(critic.prompts().every((prompt) => prompt.includes('strict critic')));
  });
}

test("after a step's handoff, a request that is too long does not lose the task", async (t) => {
  const { agent, team, server } = await fixture(t, (prompt, { text }) => {
    if (prompt.includes('step 1') && text.includes('transfer_to_other')) return calls('transfer_to_other');
    return prompt.includes('steps are over') && text.includes('The task') ? tooLong : staged(prompt);
  });
  const first = agent({ planning: true, handoffs: [agent({ name: 'other' })] });
  const [{ error }] = (await team([{ description: message('The task'), agent: first }]).run()).tasks;
  assert.equal(error?.code, 'CONTEXT_TOO_LONG');
  assert.ok(server.requests.every(({ text }) => text.includes('The task')));
});

test('a summary is asked for within maxTokens', async (t) => {
  const { agent } = await fixture(t, (prompt) => {
    const words = Number(prompt.match(/at most (\d+) words/)?.[1] ?? 1);
    return answer('ok', { finishReason: words > 60 ? 'length' : 'stop' });
  });
  const one = agent({ summarizeHistory: true, maxHistoryTokens: 1000, maxTokens: 80 });
  for (let at = 0; at < 12; at++) await one.chat(message(`q${at}`));
  assert.equal(one.getHistory().length, 24);
});

test('a critic that lacks its key fails the call before the draft is paid for', async (t) => {
  const { agent, server } = await fixture(t, 'ok');
  await assert.rejects(agent({ reflection: { llm: 'anthropic/claude-haiku-5-5' } }).chat('Hi.'), /API_KEY/);
  assert.equal(server.requests.length, 0);
});

test("a stream's events have every stage's calls and usage, and only the final text", async (t) => {
  const { agent } = await fixture(t, (prompt) =>
    prompt.includes('step 2') ? calls('look') : staged(prompt),
  );
  const seen = [];
  const note = (_, { sessionId, context }) => (seen.push([sessionId, context]), true);
  const look = tool({ name: 'look', parameters: { type: 'object' }, execute: note });
  const stopWhen = (...given) => !note(...given);
  const one = agent({
    tools: [look],
    planning: true,
    reflection: { rounds: 1, stopWhen },
    autonomy: { approve: note },
  });
  const events = await collect(one.stream('Go.', { sessionId: 'ann', context: 7, events: true }));
  assert.deepEqual(
    events.map(({ type }) => type),
    ['toolCall', 'toolResult', 'text', 'usage'],
  );
  assert.deepEqual([events[2].text, events[3].usage.requests], ['ok', 7]);
  assert.deepEqual(
    seen,
    Array.from({ length: 3 }, () => ['ann', 7]),
  );
});

test("in a batch, a summary is not taken for the turn's answer", async (t) => {
  const script = ({ last }) => (/Write notes/.test(last) ? 'notes' : 'answer');
  const { agent, team, server } = await batchFixture(t, MODELS.openai, {
    rows: rowsOf(3),
    script,
    batch: { hold: true },
  });
  const one = agent({ name: 'one', summarizeHistory: true, maxHistoryTokens: 350 });
  for (const sessionId of rowsOf(3))
    for (const label of 'abcd') await one.chat(message(label), { sessionId });
  const handler = ({ item }) => one.chat('Go on.', { sessionId: item });
  const loop = team({ task: { handler } });
  let report;
  for (let calls = 0; calls < 6 && report?.status !== 'completed'; calls++) {
    await Promise.all(server.batches.map((batch) => batch.finish()));
    report = await loop.run(undefined, { runId: 'job', batch: { wait: false } });
  }
  assert.deepEqual(answersOf(report), Array(3).fill('answer'));
});
