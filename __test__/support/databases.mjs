// What must hold for every kind of database that outlasts a process.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { db } from 'praisonai';
import { fixture } from './fixture.mjs';
import { modelServer, runScript } from './index.mjs';

/** A database that is closed when the test ends. */
export function open(t, url) {
  const database = db(url);
  t.after(() => database.close());
  return database;
}

export const turn = (prompt, answer) => [
  { role: 'user', content: prompt },
  { role: 'assistant', content: answer },
];

export const contents = (messages) => messages.map(({ content }) => content);

/** What a request held after the system message. */
export const conversation = ({ body }) => contents(body.messages.slice(1));

/** Has one turn in a process of its own, which closes nothing and must end by itself. */
export async function chatInProcess(t, { baseUrl }, url, prompt, env) {
  const source = `
    import { Agent, db } from 'praisonai';
    const [url, baseUrl, prompt] = ${JSON.stringify([url, baseUrl, prompt])};
    await new Agent({ instructions: 'help', baseUrl, db: db(url), sessionId: 'user-1' }).chat(prompt);`;
  const { code, stderr } = await runScript(t, source, { env, timeout: 9000 });
  assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
}

/** `newUrl(t)` resolves to the URL of an empty database. */
export function testDatabase(newUrl) {
  test('a conversation survives a restart, and each process exits by itself', async (t) => {
    const [url, server] = [await newUrl(t), await modelServer(t)];
    await chatInProcess(t, server, url, 'I am Ada.');
    await chatInProcess(t, server, url, 'Who am I?');
    assert.deepEqual(conversation(server.requests[1]), ['I am Ada.', 'answer 1', 'Who am I?']);
  });

  test('agents on separate connections share a session, and see no other', async (t) => {
    const [url, { agent, server }] = [await newUrl(t), await fixture(t)];
    const [one, two, other] = ['a', 'a', 'A'].map((sessionId) => agent({ db: open(t, url), sessionId }));
    await one.chat('first');
    await other.chat('elsewhere');
    await two.chat('second');
    await one.chat('third');
    assert.deepEqual(conversation(server.requests[1]), ['elsewhere']);
    assert.deepEqual(conversation(server.requests[3]), ['first', 'answer 1', 'second', 'answer 3', 'third']);
  });

  test('getMessages gives the newest messages, oldest first', async (t) => {
    const database = open(t, await newUrl(t));
    await database.saveMessages('s', turn('a', 'b'));
    await database.saveMessages('s', []);
    await database.saveMessages('s', turn('c', 'd'));
    const read = async (limit) => contents(await database.getMessages('s', limit)).join('');
    const limits = [undefined, Infinity, 2 ** 32 - 1, 3, 1, 0];
    assert.deepEqual(await Promise.all(limits.map(read)), ['abcd', 'abcd', 'abcd', 'bcd', 'd', '']);
    assert.deepEqual(await database.getMessages('unknown'), []);
  });

  test('ids and text come back as they went in', async (t) => {
    const database = open(t, await newUrl(t));
    const ids = ['7', '007', '7.0', '7 ', "it's; --", '*', '{a,b}', '__proto__', '😀'.repeat(500)];
    const texts = [
      '007',
      'null',
      'NULL',
      '',
      '{"a":1}',
      'a\0b',
      '\\u0000 "\\',
      '日本語\r\n',
      'x'.repeat(1e6),
    ];
    const messageOf = (at) => ({ role: 'user', content: texts[at], runId: '01', createdAt: 5 });
    for (const [at, id] of ids.entries()) await database.saveMessages(id, [messageOf(at)]);
    for (const [at, id] of ids.entries()) assert.deepEqual(await database.getMessages(id), [messageOf(at)]);
  });

  test('turns written at once by many first users stay whole', async (t) => {
    const url = await newUrl(t);
    const writers = Array.from({ length: 5 }, () => open(t, url));
    await Promise.all(
      Array.from({ length: 100 }, (_, at) => writers[at % 5].saveMessages('s', turn(`q${at}`, `a${at}`))),
    );
    const stored = contents(await writers[0].getMessages('s'));
    const prompts = stored.filter((_, at) => at % 2 === 0);
    assert.equal(new Set(prompts).size, 100);
    assert.deepEqual(
      stored,
      prompts.flatMap((prompt) => [prompt, prompt.replace('q', 'a')]),
    );
  });

  test('deleteMessages removes one session', async (t) => {
    const database = open(t, await newUrl(t));
    for (const id of ['*', 'kept']) await database.saveMessages(id, turn('a', 'b'));
    await database.deleteMessages('*');
    assert.deepEqual(await database.getMessages('*'), []);
    assert.deepEqual(contents(await database.getMessages('kept')), ['a', 'b']);
  });

  test('close lets a write end, and refuses later calls', async (t) => {
    const url = await newUrl(t);
    const database = db(url);
    await Promise.all([database.saveMessages('s', turn('a', 'b')), database.close()]);
    await assert.rejects(database.getMessages('s'), { code: 'STORE_FAILED', message: /is closed/ });
    assert.deepEqual(contents(await open(t, url).getMessages('s')), ['a', 'b']);
  });
}
