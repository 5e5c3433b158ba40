import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createHierarchicalSession, db, HierarchicalSession, Session, SessionManager, tool } from 'praisonai';
import { fixture } from '../support/fixture.mjs';
import { failure } from '../support/index.mjs';
import { linesOf } from '../support/tool-calls.mjs';
import { useTools } from '../support/tool-user.mjs';

const contents = (messages) => messages.map(({ content }) => content);
const user = (content) => ({ role: 'user', content });

test('agents that share a session see its messages, and add to them', async (t) => {
  const { agent, server } = await fixture(t);
  const session = new Session();
  session.addMessage({ role: 'system', content: 'Say sir.' });
  await agent({ session }).chat('one');
  const second = agent({ session });
  await second.chat('two', { session });
  assert.deepEqual(linesOf(server.requests[1]), [
    'system: help\n\nSay sir.',
    'user: one',
    'assistant: answer 1',
    'user: two',
  ]);
  assert.equal(session.messages.length, 5);
  await second.clearHistory();
  assert.deepEqual(session.messages, []);
});

test("an agent's session serves no other user, and is not sent twice", async (t) => {
  const { agent, server } = await fixture(t);
  const session = new Session({ id: 'ann' });
  session.addMessage(user('one'));
  await assert.rejects(agent({ session }).chat('hi', { sessionId: 'bob' }), /cannot serve the session 'bob'/);
  await assert.rejects(agent({ session }).chat(session.getMessagesForLLM()), /only what is new/);
  await assert.rejects(agent().chat(session.getMessagesForLLM(), { session }), /not both/);
  await assert.rejects(agent().chat('hi', { session, sessionId: 'bob' }), /sessionId of another/);
  await assert.rejects(agent().chat('hi', { session: 'ann' }), /must be a Session/);
  await assert.rejects(agent().start('hi', { session }), /takes no session/);
  assert.throws(() => agent({ session, db: db() }), /give db or session, not both/);
  assert.deepEqual(server.requests, []);
});

test("one agent keeps users apart when it is given each one's session, or its messages", async (t) => {
  const ways = [
    (helper, session, text) => helper.chat(text, { session }),
    async (helper, session, text) => {
      session.addMessage(user(text));
      session.addMessage({ role: 'assistant', content: await helper.chat([...session.getMessagesForLLM()]) });
    },
  ];
  for (const say of ways) {
    const { agent, server } = await fixture(t);
    const [helper, sessions] = [agent(), new SessionManager()];
    await helper.chat('own');
    for (const id of ['ann', 'bob', 'ann']) await say(helper, sessions.getOrCreate(id), `from ${id}`);
    assert.deepEqual(linesOf(server.requests[2]).slice(1), ['user: from bob']);
    assert.deepEqual(linesOf(server.requests[3]).slice(1), [
      'user: from ann',
      'assistant: answer 2',
      'user: from ann',
    ]);
    assert.deepEqual(contents(helper.getHistory()), ['own', 'answer 1']);
  }
});

test("tools get a session's metadata, and a turn that fails is not kept", async (t) => {
  const session = new Session({ metadata: { tier: 'gold' } });
  const tools = [tool({ name: 'tier', execute: (_, { context }) => context.tier })];
  assert.equal(
    await (await fixture(t, useTools(['tier', {}]))).agent({ tools }).chat('hi', { session }),
    'gold',
  );
  await assert.rejects((await fixture(t, [failure(400)])).agent().chat('more', { session }), /failure 400/);
  assert.deepEqual(contents(session.messages), ['hi', 'gold']);
});

test("limits drop the oldest turns, but not the system's messages or the latest question", () => {
  const session = new Session({ maxMessages: 4 });
  session.addMessage({ role: 'system', content: 'rule' });
  for (const at of [1, 2, 3, 4, 5])
    session.addMessage({ role: at % 2 ? 'user' : 'assistant', content: `say${at}` });
  assert.deepEqual(contents(session.messages), ['rule', 'say2', 'say3', 'say4', 'say5']);
  assert.deepEqual(contents(session.getMessagesForLLM({ maxTokens: 4 })), ['rule', 'say3', 'say4', 'say5']);
  for (const maxTokens of [3, 1])
    assert.deepEqual(contents(session.getMessagesForLLM({ maxTokens })), ['rule', 'say5']);
  assert.throws(() => session.addMessage({ role: 'tool', content: '' }), /role must be one of/);
});

test('a manager holds sessions by id, and a session its runs', (t) => {
  const sessions = new SessionManager();
  const session = sessions.create('ann');
  assert.throws(() => sessions.create({ id: 'ann' }), /already/);
  assert.throws(() => sessions.getOrCreate(undefined), /an id must be/);
  assert.deepEqual(
    [sessions.list(), sessions.delete('ann'), sessions.get('ann')],
    [[session], true, undefined],
  );

  let now = 0;
  t.mock.method(performance, 'now', () => now);
  const [good, bad] = [session.createRun(), session.createRun()];
  now = 2;
  good.start();
  now = 7;
  good.complete({ cups: 2 });
  bad.fail(new Error('spilt'));
  assert.deepEqual([good.duration, good.metadata, bad.error], [5, { cups: 2 }, 'spilt']);
  assert.deepEqual(
    session.runs.map(({ status }) => status),
    ['completed', 'failed'],
  );
});

test('values pass down to forks and to their models, and not up', async (t) => {
  const { agent, server } = await fixture(t);
  const root = createHierarchicalSession({ id: 'root' });
  const leaf = root.fork({ id: 'a' }).fork({ id: 'a1' });
  const apart = root.fork({ id: 'b', isolateContext: true });
  root.setContext('drink', 'tea');
  leaf.setContext('cups', { big: 2 });
  assert.deepEqual(
    [leaf.getContext('drink'), apart.getContext('drink'), root.getContext('cups')],
    ['tea', undefined, undefined],
  );
  await agent({ session: leaf }).chat('hi');
  assert.match(linesOf(server.requests[0])[0], /drink: tea\ncups: \{\s*"big": ?2\s*\}/);
  assert.equal(root.getTree(), 'root\n├── a\n│   └── a1\n└── b');
});

test('forks go their own ways, and a merge adds what is new once', async (t) => {
  const { agent, server } = await fixture(t);
  const root = new HierarchicalSession({ agent: agent() });
  await root.chat('drink?');
  const [tea, milk] = [root.fork(), root.fork()];
  await tea.chat('tea');
  await milk.chat('milk');
  assert.deepEqual(linesOf(server.requests[2]).slice(1), [
    'user: drink?',
    'assistant: answer 1',
    'user: milk',
  ]);
  tea.setContext('hot', true);
  root.merge(tea);
  root.merge(tea);
  assert.deepEqual(contents(root.messages), ['drink?', 'answer 1', 'tea', 'answer 2']);
  assert.equal(root.getContext('hot'), true);
});
