import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { db, Memory, Task, Team, tool } from 'praisonai';
import { ask, fixture, gate, rejection, step } from '../support/fixture.mjs';
import { failure, tempFolder } from '../support/index.mjs';
import { calls, collect, linesOf, resultsOf, stalls, toolNamesOf } from '../support/tool-calls.mjs';

const ann = { sessionId: 'ann' };
const bob = { sessionId: 'bob' };
const said = (agent, options) => agent.getHistory(options).map(({ content }) => content);
const none = { type: 'object', properties: {} };
const toolOf = (name, execute) => tool({ name, parameters: none, execute: (_, call) => execute(call) });
const whoami = toolOf('whoami', ({ sessionId, context }) => `${sessionId}/${context?.role}`);
/** Calls the first tool that is offered, and answers with its result. */
const usesTool = (prompt, request) => {
  const [name] = toolNamesOf(request);
  if (request.body.messages.at(-1).role === 'tool') return resultsOf(request).at(-1);
  return name ? calls(name, { prompt: 'go' }) : 'plain';
};

test('each session has its own history, apart from the agent’s', async (t) => {
  const { agent, server } = await fixture(t);
  const one = agent();
  await one.chat('own');
  await one.chat('a1', ann);
  await one.chat('b1', bob);
  await one.start('a2', ann);
  assert.deepEqual(linesOf(server.requests[2]), ['system: help', 'user: b1']);
  assert.deepEqual(linesOf(server.requests[3]).slice(1), ['user: a1', 'assistant: answer 2', 'user: a2']);
  await one.clearHistory(ann);
  assert.deepEqual(
    [said(one), said(one, ann), said(one, bob)],
    [['own', 'answer 1'], [], ['b1', 'answer 3']],
  );
});

test('a bad sessionId is refused, and so is an id in place of the options', async (t) => {
  const one = (await fixture(t)).agent();
  for (const sessionId of ['', 7]) await assert.rejects(one.chat('x', { sessionId }), /sessionId must be/);
  assert.throws(() => one.clearHistory('ann'), { code: 'INVALID_OPTION' });
});

test('turns of one session are ordered, past a failure and a cancel, and no other session waits', async (t) => {
  const first = gate();
  const { agent, server } = await fixture(t, async (prompt) => {
    if (prompt === 'a1') await first.opened;
    return prompt === 'bad' ? failure(400) : `re ${prompt}`;
  });
  const [one, stop] = [agent(), new AbortController()];
  const turns = [one.chat('a1', ann), rejection(one.chat('bad', ann))];
  const cancelled = rejection(one.chat('never', { ...ann, signal: stop.signal }));
  stop.abort(new Error('left'));
  assert.equal((await cancelled).message, 'left');
  turns.push(collect(one.stream('a2', ann)), one.chat('a3', ann));
  assert.equal(await one.chat('b1', bob), 're b1');
  first.open();
  await Promise.all(turns);
  assert.deepEqual(said(one, ann), ['a1', 're a1', 'a2', 're a2', 'a3', 're a3']);
  assert.equal(server.requests.at(-1).body.messages.length, 6);
});

test('a tool may ask its own agent in its own session', async (t) => {
  const { agent } = await fixture(t, (prompt) => (prompt === 'outer' ? calls('again') : `re ${prompt}`));
  const one = agent({ tools: [toolOf('again', ({ sessionId }) => one.start('inner', { sessionId }))] });
  assert.equal(await one.chat('outer', ann), 're re inner');
});

test('clearing waits for a turn under way, which does not come back', async (t) => {
  const one = (await fixture(t)).agent({ db: db() });
  await Promise.all([one.chat('a1', ann), one.clearHistory(ann)]);
  assert.deepEqual(await one.loadHistory(ann), []);
});

test('with a db, each session is stored apart, and outlives maxSessions and the agent', async (t) => {
  const { agent, server } = await fixture(t);
  const chats = db();
  const one = agent({ db: chats, maxSessions: 1 });
  await one.chat('a1', ann);
  await collect(one.stream('b1', bob));
  await one.chat('a2', ann);
  assert.deepEqual(linesOf(server.requests[2]).slice(1), ['user: a1', 'assistant: answer 1', 'user: a2']);
  assert.deepEqual(
    (await agent({ db: chats }).loadHistory(bob)).map(({ content }) => content),
    ['b1', 'answer 2'],
  );
  await one.clearHistory(bob);
  assert.deepEqual([(await chats.getMessages('ann')).length, await chats.getMessages('bob')], [4, []]);
});

test('a session that was dropped fails until it is cleared, and calls with no history drop none', async (t) => {
  const { agent, server } = await fixture(t);
  const one = agent({ maxSessions: 2 });
  for (const options of [ann, bob, ann]) await one.chat('x', options);
  await Promise.all(['p', 'q', 'r'].map((sessionId) => one.start('x', { sessionId })));
  assert.equal(said(one, bob).length, 2);
  await one.chat('x', { sessionId: 'cy' });
  await assert.rejects(one.chat('x', bob), { code: 'SESSION_EXPIRED', message: /maxSessions/ });
  assert.throws(() => one.getHistory(bob), { code: 'SESSION_EXPIRED' });
  assert.deepEqual([server.requests.length, said(one, ann).length], [7, 4]);
  await one.clearHistory(bob);
  await one.chat('anew', bob);
  assert.deepEqual(said(one, bob), ['anew', 'answer 8']);
});

test('a stream that is left saves nothing and frees its session; one with no sessionId never saves', async (t) => {
  const { agent } = await fixture(t, [stalls('Half'), 'whole']);
  const one = agent({ db: db() });
  for await (const _ of one.stream('a1', ann)) break;
  await collect(one.stream('a2', ann));
  await collect(one.stream('own'));
  assert.deepEqual([said(one, ann), said(one)], [['a2', 'whole'], []]);
});

test('a stream’s events are its text, tool calls, results and the usage with that of inner agents', async (t) => {
  const { agent } = await fixture(t, [calls('inner', {}, 'Wait.'), 'found', 'Done.']);
  const one = agent({ tools: [toolOf('inner', () => agent().start('look'))] });
  const events = await collect(one.stream('go', { events: true }));
  const { id } = events[1];
  assert.deepEqual(events.slice(0, -1), [
    { type: 'text', text: 'Wait.' },
    { type: 'toolCall', id, tool: 'inner', arguments: '{}' },
    { type: 'toolResult', id, tool: 'inner', text: 'found', failed: false },
    { type: 'text', text: 'Done.' },
  ]);
  assert.deepEqual([events.at(-1).usage.requests, events.at(-1).usage.totalTokens], [3, 30]);
});

const routes = {
  'its own tool':
    ({ agent }) =>
    (options) =>
      agent({ tools: [whoami] }).chat('go', options),
  'a handoff':
    ({ agent }) =>
    (options) =>
      agent({ handoffs: [agent({ name: 'b', tools: [whoami] })] }).chat('go', options),
  'an agent in tools':
    ({ agent }) =>
    (options) =>
      agent({ tools: [agent({ name: 'b', tools: [whoami] })] }).chat('go', options),
  'a team in tools':
    ({ agent, team }) =>
    (options) =>
      agent({ tools: [team([ask('t', { tools: [whoami] })])] }).chat('go', options),
  'execute()':
    ({ agent }) =>
    (options) =>
      agent({ tools: [whoami] }).execute(ask('t'), options),
  'a row’s team':
    ({ team }) =>
    async (options) => {
      const rows = team([{ name: 'rows', loopOver: 'list', team: team([ask('t', { tools: [whoami] })]) }]);
      return (await rows.start({ list: [1] }, options))[0];
    },
  'an agent in a handler':
    ({ agent, team }) =>
    async (options) => {
      const inner = agent({ tools: [whoami] });
      return (await collect(team([step('s', () => inner.chat('go'))]).stream('go', options))).at(-1).report
        .outputs[0];
    },
};

for (const [name, route] of Object.entries(routes)) {
  test(`the session and the context reach a tool through ${name}, and no request`, async (t) => {
    const made = await fixture(t, usesTool);
    const as = (sessionId, role) => route(made)({ sessionId, context: { role, token: 'hush', big: 1n } });
    assert.deepEqual(await Promise.all([as('ann', 'admin'), as('bob', 'guest')]), ['ann/admin', 'bob/guest']);
    assert.ok(made.server.requests.every(({ text }) => !text.includes('hush')));
  });
}

test('a call for another session does not get the context of the run that makes it', async (t) => {
  const { agent, team } = await fixture(t, usesTool);
  const inner = agent({ tools: [whoami] });
  const tasks = [
    step('own', ({ sessionId, context }) => sessionId + context.role),
    step('s', () => inner.chat('go', bob)),
  ];
  assert.deepEqual(await team(tasks).start('', { ...ann, context: { role: '!' } }), [
    'ann!',
    'bob/undefined',
  ]);
});

test('an agent that a tool calls keeps a history for each session, also after the turn has ended', async (t) => {
  const { agent } = await fixture(t, usesTool);
  const [inner, later, pending] = [agent(), gate(), []];
  const note = ({ sessionId }) => void pending.push(later.opened.then(() => inner.chat(sessionId)));
  const one = agent({ tools: [toolOf('note', note)] });
  for (const options of [ann, bob]) await one.chat('go', options);
  later.open();
  await Promise.all(pending);
  assert.deepEqual(
    [said(inner), said(inner, ann), said(inner, bob)],
    [[], ['ann', 'plain'], ['bob', 'plain']],
  );
});

test('a loop’s items may each name a session', async (t) => {
  const { agent, team } = await fixture(t, (prompt) => `re ${prompt}`);
  const one = agent();
  const reply = step('s', ({ item }) => one.chat(item, { sessionId: item[0] }), { loopOver: 'list' });
  await team([reply]).start({ list: ['a1', 'b1', 'a2'] });
  assert.deepEqual(said(one, { sessionId: 'a' }), ['a1', 're a1', 'a2', 're a2']);
});

test('memory is kept apart: an agent’s, a handoff target’s and a team’s, in a file too', async (t) => {
  const { agent, team, server } = await fixture(t, (prompt, request) => {
    return toolNamesOf(request)[0] ? calls(toolNamesOf(request)[0]) : prompt.split('\n')[0];
  });
  const path = join(tempFolder(t), 'memory.db');
  const memory = new Memory({ path });
  const [own, front] = [agent({ memory }), agent({ handoffs: [agent({ name: 'b', memory: true })] })];
  const crew = team([ask('t', { description: '{{input}}' })], { memory: true });
  for (const start of [own.start.bind(own), front.start.bind(front), crew.start.bind(crew)]) {
    await start('my locker code is 4711', ann);
    const recalls = async (options) => (
      await start('locker code?', options),
      /4711/.test(server.prompts().at(-1))
    );
    assert.deepEqual(
      [await recalls(bob), await recalls(undefined), await recalls(ann)],
      [false, false, true],
    );
  }
  memory.forSession('bob').clear();
  memory.close();
  const again = new Memory({ path });
  assert.deepEqual([again.size, again.forSession('ann').size, again.forSession('bob').size], [2, 4, 0]);
  again.close();
});

test('a session’s memory is found again after hundreds of others', async () => {
  const memory = new Memory({ maxEntries: 1 });
  for (let at = 0; at < 300; at++) await memory.forSession(`s${at}`).add(`code ${at}`);
  const found = await memory.forSession('s0').search('code');
  assert.deepEqual(
    found.map(({ entry }) => entry.content),
    ['code 0'],
  );
});

test('your own memory is asked for each session’s store, and refused before any request if it has none', async (t) => {
  const { agent, team, server } = await fixture(t);
  const store = (entries = []) => ({ entries, add: (text) => entries.push(text), search: () => entries });
  class Logged extends Memory {
    add() {}
  }
  for (const memory of [store(), new Logged()]) {
    await assert.rejects(agent({ memory }).chat('x', ann), /forSession/);
    await assert.rejects(agent({ handoffs: [agent({ memory })] }).chat('x', ann), /forSession/);
    await assert.rejects(team([ask('t')], { memory }).start('x', ann), /forSession/);
  }
  assert.equal(server.requests.length, 0);
  const parts = { ann: store(), bob: store() };
  const one = agent({ memory: { ...store(), forSession: (id) => parts[id] } });
  await one.chat('a1', ann);
  await one.chat('b1', bob);
  assert.deepEqual([parts.ann.entries, server.prompts()[1]], [['a1', 'answer 1'], 'b1']);
});

test('the cache is kept by session, and what tools did with a context is not served to another call', async (t) => {
  const { agent, server } = await fixture(t, usesTool);
  const one = agent({ cache: true, tools: [whoami] });
  const answers = await Promise.all([ann, bob, ann].map((options) => one.start('go', options)));
  assert.deepEqual(
    [answers, server.requests.length],
    [['ann/undefined', 'bob/undefined', 'ann/undefined'], 4],
  );
  const context = {};
  for (const options of [ann, {}])
    for (context.role of ['admin', 'guest'])
      assert.match(await one.start('go', { ...options, context }), new RegExp(`/${context.role}$`));
});

test('a stored run belongs to its session, and resumes there without paying', async (t) => {
  const { team, server } = await fixture(t, usesTool);
  const crew = team([ask('t', { tools: [whoami] })], { store: `sqlite:${join(tempFolder(t), 'runs.db')}` });
  const own = { runId: 'r', ...ann, context: { role: 'admin' } };
  await crew.start('go', own);
  await assert.rejects(crew.start('go', { runId: 'r', ...bob }), /another sessionId/);
  await assert.rejects(crew.run('go', { runId: 'r', ...bob, dryRun: true }), /another sessionId/);
  await assert.rejects(crew.start('go', { runId: 'r' }), /this call has none/);
  await assert.rejects(crew.start('go', { runId: 'other', context: {} }), /context needs a sessionId/);
  assert.deepEqual([await crew.start('go', own), server.requests.length], [['ann/admin'], 2]);
  await crew.start('go', { runId: 'plain' });
  await assert.rejects(crew.start('go', { runId: 'plain', ...ann }), /begun with no sessionId/);
});

test('on a resume, a handler’s stored answer for one user is not given to another', async (t) => {
  const { agent, team, server } = await fixture(t, usesTool);
  const one = agent({ tools: [whoami] });
  const store = `sqlite:${join(tempFolder(t), 'runs.db')}`;
  let [options, answer] = [];
  const handler = async () => {
    answer = await one.start('go', options);
    throw new Error('again');
  };
  const crew = team([step('s', handler, { maxRetries: 1 })], { store });
  const answers = [];
  for (options of [ann, bob, ann, { context: { role: 'admin' } }, { context: { role: 'guest' } }]) {
    await crew.run('', { runId: 'r' });
    answers.push(answer.replace(one.getSessionId(), ''));
  }
  assert.deepEqual(answers, ['ann/undefined', 'bob/undefined', 'ann/undefined', '/admin', '/guest']);
  assert.equal(server.requests.length, 8);
});

test('a resumed run puts back what its handlers said in its session', async (t) => {
  const { agent, server } = await fixture(t, ['one', failure(400), 'two']);
  const store = `sqlite:${join(tempFolder(t), 'runs.db')}`;
  const one = agent({ name: 'resumed' });
  const tasks = [step('a', () => one.chat('first')), step('b', () => one.chat('second'), { maxRetries: 1 })];
  const crew = new Team({ tasks, store, verbose: false });
  await crew.run('', { runId: 'r', ...ann });
  await one.clearHistory(ann);
  await crew.run('', { runId: 'r', ...ann });
  assert.deepEqual(linesOf(server.requests[2]).slice(1), ['user: first', 'assistant: one', 'user: second']);
  assert.deepEqual(said(one), []);
});

test('execute() takes a dependency’s result again only if it was made for this user, or for none', async (t) => {
  const { agent } = await fixture(t);
  const users = [ann, ann, bob, { context: 'cy' }, { context: 'cy' }, { context: 'di' }, undefined, ann];
  let runs = 0;
  const handler = ({ sessionId, context }) => `${sessionId ?? context ?? 'all'} ${++runs}`;
  const account = new Task({ name: 'account', handler });
  const reply = new Task(step('reply', ({ previousResult }) => previousResult, { context: [account] }));
  const replies = [];
  for (const user of users) replies.push(await agent().execute(reply, user));
  assert.deepEqual(replies, ['ann 1', 'ann 1', 'bob 2', 'cy 3', 'cy 3', 'di 4', 'all 5', 'all 5']);
});
