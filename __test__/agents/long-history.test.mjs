import assert from 'node:assert/strict';
import { test } from 'node:test';
import { db, tool } from 'praisonai';
import { fixture } from '../support/fixture.mjs';
import { answer, failure } from '../support/index.mjs';
import { calls, collect, toolNamesOf } from '../support/tool-calls.mjs';

const tooLong = failure(400, { code: 'context_length_exceeded', message: 'maximum context length exceeded' });
const tokensOf = ({ body }) =>
  Math.ceil(body.messages.map(({ content }) => content ?? '').join('').length / 4);
const isSummary = ({ body }) => body.messages[0].content.startsWith('You write notes');
const usageOf = (request, out = 3) => ({ prompt_tokens: tokensOf(request), completion_tokens: out });
/** About 100 tokens. */
const message = (label) => `${label} ${'word '.repeat(80)}`;
const firstOf = ({ body }) => body.messages[1].content.split(' ')[0];

/** A model that refuses more than `window` tokens. */
async function narrow(t, window, reply = () => undefined) {
  const refused = [];
  const made = await fixture(t, (prompt, request) => {
    if (tokensOf(request) > window) return (refused.push(request), tooLong);
    return reply(prompt, request) ?? answer('ok', { usage: usageOf(request) });
  });
  return { ...made, refused, answered: () => made.server.requests.filter((one) => !refused.includes(one)) };
}

async function talk(agent, turns, options, label = 't') {
  for (let at = 0; at < turns; at++) await agent.chat(message(label + at), options);
}

test('a history that outgrows the window is refused once, trimmed in steps, and kept whole', async (t) => {
  const { agent, refused, answered, warnings } = await narrow(t, 2000);
  const one = agent({ maxRetries: 1 });
  await talk(one, 60);
  assert.deepEqual([refused.length, one.getHistory().length, warnings.length], [1, 120, 1]);
  const late = answered().slice(25);
  assert.ok(late.every((request) => tokensOf(request) > 1000));
  assert.ok(new Set(late.map(firstOf)).size <= late.length / 3);
  await talk(one, 30, { sessionId: 'bob' });
  assert.equal(refused.length, 1);
});

test('maxHistoryTokens bounds it from the start, by the server’s count', async (t) => {
  const counted = (request) => tokensOf(request) * 2;
  const { agent, server } = await fixture(t, (_, request) =>
    answer('ok', { usage: { prompt_tokens: counted(request), completion_tokens: 1 } }),
  );
  await talk(agent({ maxHistoryTokens: 1500 }), 20);
  const most = Math.max(...server.requests.map(counted));
  assert.ok(most > 1300 && most < 1500 + 210, `${most}`);
});

test('a tool runs once when its result overflows, and no call is parted from its result', async (t) => {
  const { agent, answered, refused } = await narrow(t, 1150, (prompt) =>
    prompt.startsWith('t') ? calls('look') : undefined,
  );
  let runs = 0;
  const look = tool({
    name: 'look',
    parameters: { type: 'object' },
    execute: () => message(`r${++runs}`).repeat(2),
  });
  await talk(agent({ tools: [look] }), 10);
  assert.deepEqual([runs, refused[0].body.messages.at(-1).role], [10, 'tool']);
  for (const { body } of answered())
    assert.match(body.messages.map(({ role }) => role[0]).join(''), /^s(uata)*u(at)?$/);
});

for (const summarizeHistory of [false, true]) {
  test(`a message that is too long by itself fails, and costs no history (summaries: ${summarizeHistory})`, async (t) => {
    const { agent, answered } = await narrow(t, 1000);
    const one = agent({ summarizeHistory });
    await talk(one, 6);
    await assert.rejects(one.chat('word '.repeat(2000)), {
      code: 'CONTEXT_TOO_LONG',
      message: /no earlier turns/,
    });
    await one.chat('short');
    assert.deepEqual([answered().length, firstOf(answered().at(-1))], [7, 't0']);
  });
}

test('a stored history is trimmed for a stream and for a handoff, and stays whole', async (t) => {
  const { agent, answered } = await narrow(
    t,
    1000,
    (_, request) => toolNamesOf(request)[0] && calls(toolNamesOf(request)[0]),
  );
  const chats = db();
  const turn = (at) => [
    { role: 'user', content: message(`t${at}`) },
    { role: 'assistant', content: 'ok' },
  ];
  await chats.saveMessages('ann', Array.from({ length: 40 }, (_, at) => turn(at)).flat());
  const one = agent({ db: chats, handoffs: [agent({ name: 'other' })] });
  assert.deepEqual(await collect(one.stream('now', { sessionId: 'ann' })), ['ok']);
  assert.ok(answered().every(({ text }) => text.includes('t39 ')));
  assert.equal((await chats.getMessages('ann')).length, 82);
});

test('an answer that the window cuts off is asked for again with less history', async (t) => {
  const { agent, server } = await narrow(t, 2000, (_, request) =>
    tokensOf(request) > 1500
      ? answer('o', { finishReason: 'length', usage: usageOf(request, 20) })
      : undefined,
  );
  await talk(agent(), 30);
  assert.equal(server.requests.length, 31);
});

test('summaries stand for the older turns, for one session only, and count as usage', async (t) => {
  const names = (text) => [...new Set(text.match(/(ann|bob)\d+/g))].join(' ');
  const { agent, answered } = await narrow(t, 2000, (prompt, request) =>
    isSummary(request) ? names(prompt) : undefined,
  );
  const one = agent({ summarizeHistory: true, db: db(), historyLimit: 50 });
  await Promise.all(['ann', 'bob'].map((sessionId) => talk(one, 40, { sessionId }, sessionId)));
  assert.ok(answered().every(({ text }) => !(/ann\d/.test(text) && /bob\d/.test(text))));
  assert.equal(names(answered().findLast(({ text }) => text.includes('ann39')).text).split(' ').length, 40);
  assert.ok(answered().filter(isSummary).length < 20);
  assert.equal(one.getUsage().totalTokens > 0 && one.getUsage().requests >= answered().length, true);
  await one.clearHistory({ sessionId: 'ann' });
  await talk(one, 2, { sessionId: 'ann' });
  assert.doesNotMatch(answered().at(-1).text, /ann\d/);
});

test('a summary is paid for once when the turn fails, and a budget refuses it', async (t) => {
  let isDown = false;
  const { agent, answered } = await narrow(t, 5000, (_, request) =>
    isDown && !isSummary(request) ? failure(400) : undefined,
  );
  const one = agent({ summarizeHistory: true, maxHistoryTokens: 450 });
  await talk(one, 5);
  isDown = true;
  await assert.rejects(one.chat('next'), { code: 'BAD_REQUEST' });
  isDown = false;
  await one.chat('next');
  assert.equal(answered().filter(isSummary).length, 1);

  const chats = db();
  await chats.saveMessages('s', [
    { role: 'user', content: message('x').repeat(9) },
    { role: 'assistant', content: 'ok' },
  ]);
  const poor = agent({
    summarizeHistory: true,
    maxHistoryTokens: 450,
    db: chats,
    maxCostUsd: 0,
    prices: { 'gpt-4o-mini': { input: 1, output: 1 } },
  });
  await assert.rejects(poor.chat('next', { sessionId: 's' }), {
    code: 'BUDGET_EXCEEDED',
    message: /summarised/,
  });
});
