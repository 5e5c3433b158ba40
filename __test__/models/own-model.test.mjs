import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, PraisonError, Team } from 'praisonai';
import { countsOf, ask, gate, rejection } from '../support/fixture.mjs';

const agentOn = (generateText, options) =>
  new Agent({ instructions: 'help', llm: { generateText }, verbose: false, ...options });
const teamOn = (generateText, task) =>
  new Team({ agents: [agentOn(generateText)], tasks: [task], verbose: false });

test("the user's own model gets the messages and settings, and needs no key", async (t) => {
  const generateText = t.mock.fn(async () => ({ text: 'mine' }));
  assert.equal(await agentOn(generateText, { temperature: 0.5, maxTokens: 9 }).chat('hi'), 'mine');
  const [{ messages, temperature, maxTokens, schema, signal }] = generateText.mock.calls[0].arguments;
  assert.deepEqual(messages, [
    { role: 'system', content: 'help' },
    { role: 'user', content: 'hi' },
  ]);
  assert.deepEqual([temperature, maxTokens, schema], [0.5, 9, undefined]);
  assert.ok(signal instanceof AbortSignal);
});

test('generateText is called as a method of its object', async () => {
  class Parrot {
    #word = 'hello';
    async generateText() {
      return { text: this.#word };
    }
  }
  assert.equal(
    await new Agent({ instructions: 'help', llm: new Parrot(), verbose: false }).chat('hi'),
    'hello',
  );
});

test('its usage is counted', async () => {
  const report = await teamOn(
    async () => ({ text: 'mine', usage: { inputTokens: 4, outputTokens: 2 } }),
    'one',
  ).run();
  assert.deepEqual(countsOf(report.usage), { inputTokens: 4, outputTokens: 2, totalTokens: 6, requests: 1 });
});

test('it is given the schema, and its answers are checked and asked for again', async (t) => {
  const outputPydantic = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
  const texts = ['', '{}', 'So: {"n":1}'];
  const generateText = t.mock.fn(async () => ({ text: texts.shift() }));
  const { tasks } = await teamOn(generateText, ask('count', { outputPydantic })).run();
  assert.deepEqual([tasks[0].parsed, tasks[0].attempts], [{ n: 1 }, 3]);
  assert.deepEqual(generateText.mock.calls[0].arguments[0].schema, outputPydantic);
});

test('its error is kept as the cause, and makes start() reject', async () => {
  const own = new Error('model down');
  const error = await rejection(teamOn(() => Promise.reject(own), ask('one', { maxRetries: 1 })).start());
  assert.match(error.message, /model down/);
  assert.equal(error.cause.cause, own);
});

test('a reply of the wrong shape is an error that names the right one', async () => {
  const error = await rejection(agentOn(async () => ({ content: 'mine' }), { maxRetries: 1 }).chat('hi'));
  assert.ok(error instanceof PraisonError);
  assert.match(error.message, /\btext\b/);
});

test('cancelling aborts its signal', async () => {
  const controller = new AbortController();
  const { opened, open } = gate();
  const agent = agentOn(({ signal }) => new Promise(() => open(signal)));
  const rejected = rejection(agent.chat('hi', { signal: controller.signal }));
  const signal = await opened;
  controller.abort('enough');
  assert.deepEqual([await rejected, signal.aborted], ['enough', true]);
});

test("it can be a team's llm", async () => {
  const llm = { generateText: async () => ({ text: 'shared' }) };
  const team = new Team({
    agents: [new Agent({ instructions: 'help' })],
    tasks: ['one'],
    llm,
    verbose: false,
  });
  assert.deepEqual(await team.start(), ['shared']);
});

for (const finishReason of ['length', 'max_tokens']) {
  test(`a finishReason of ${finishReason} fails the call`, async () => {
    await assert.rejects(agentOn(() => ({ text: 'cut', finishReason })).chat('hi'), { code: 'TRUNCATED' });
  });
}

test('timeout fails the call and aborts its signal', async () => {
  let aborted;
  const generateText = ({ signal }) => {
    aborted = once(signal, 'abort');
    return sleep(10_000, { text: 'late' }, { signal });
  };
  await assert.rejects(agentOn(generateText, { timeout: 20, maxRetries: 1 }).chat('hi'), { code: 'TIMEOUT' });
  const [{ target }] = await aborted;
  assert.equal(target.reason.name, 'TimeoutError');
});
