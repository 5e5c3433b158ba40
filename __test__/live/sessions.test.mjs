// Against real servers, which these tests empty. Run them through .ci/with-databases.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { after, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { Redis } from 'ioredis';
import pg from 'pg';
import { chatInProcess, contents, conversation, open, testDatabase, turn } from '../support/databases.mjs';
import { rejection } from '../support/fixture.mjs';
import { modelServer } from '../support/index.mjs';

const { TEST_POSTGRES_URL, TEST_REDIS_URL, TEST_REDIS_TLS_URL, TEST_DATABASE_CERTIFICATE } = process.env;
if (!TEST_POSTGRES_URL) throw new Error('Run these tests through .ci/with-databases.');

const changed = (url, parts) => Object.assign(new URL(url), parts).href;

async function checkWrongPassword(t, url, reason) {
  const error = await rejection(open(t, changed(url, { password: 'hunter2' })).getMessages('s'));
  assert.equal(error.code, 'STORE_FAILED');
  assert.match(error.message, reason);
  assert.doesNotMatch(inspect(error, { depth: 9, showHidden: true }), /hunter2/);
}

/** `urls` are other spellings of one database, over TLS. */
async function checkTls(t, urls) {
  await assert.rejects(open(t, urls[0]).getMessages('s'), /self.signed certificate/);
  const server = await modelServer(t);
  for (const url of urls)
    await chatInProcess(t, server, url, 'hi', { NODE_EXTRA_CA_CERTS: TEST_DATABASE_CERTIFICATE });
  assert.deepEqual(conversation(server.requests[1]), ['hi', 'answer 1', 'hi']);
}

async function checkReconnecting(t, url, dropConnections) {
  const database = open(t, url);
  await database.saveMessages('s', turn('a', 'b'));
  await dropConnections();
  await sleep(200);
  assert.deepEqual(contents(await database.getMessages('s')), ['a', 'b']);
}

describe('PostgreSQL', () => {
  async function sql(url, text) {
    const client = new pg.Client(url);
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  }

  const newName = () => `test_${randomUUID().slice(0, 8)}`;

  async function newUrl() {
    const name = newName();
    await sql(TEST_POSTGRES_URL, `CREATE DATABASE ${name}`);
    return changed(TEST_POSTGRES_URL, { pathname: name });
  }

  testDatabase(newUrl);

  test('a newer format is refused untouched, and a later call tries again', async (t) => {
    const url = await newUrl();
    await sql(
      url,
      "CREATE TABLE praisonai_formats (kind text, version int); INSERT INTO praisonai_formats VALUES ('sessions', 2)",
    );
    const database = open(t, url);
    await assert.rejects(database.saveMessages('s', turn('a', 'b')), /has format 2 for sessions.*Upgrade/);
    assert.deepEqual(await sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"), [
      { tablename: 'praisonai_formats' },
    ]);
    await sql(url, 'DROP TABLE praisonai_formats');
    assert.deepEqual(await database.getMessages('s'), []);
  });

  test('a role that may not create tables uses those that exist', async (t) => {
    const [url, username] = [await newUrl(), newName()];
    await open(t, url).getMessages('s');
    await sql(
      url,
      `CREATE ROLE ${username} LOGIN PASSWORD 'p@ss/word';
       GRANT SELECT, INSERT, DELETE ON ALL TABLES IN SCHEMA public TO ${username}`,
    );
    const database = open(t, changed(url, { username, password: 'p@ss/word' }));
    await database.saveMessages('s', turn('a', 'b'));
    assert.deepEqual(contents(await database.getMessages('s')), ['a', 'b']);
  });

  test('a wrong password is an error that does not show it', (t) =>
    checkWrongPassword(t, TEST_POSTGRES_URL, /password authentication failed/));

  test('TLS works under both schemes, and checks the certificate', async (t) => {
    const url = changed(await newUrl(), { hostname: 'localhost', search: 'sslmode=verify-full' });
    await checkTls(t, [url, url.replace('postgres:', 'postgresql:')]);
  });

  test('a connection that the server ends is replaced', async (t) => {
    const url = await newUrl();
    const others = 'datname = current_database() AND pid <> pg_backend_pid()';
    await checkReconnecting(t, url, () =>
      sql(url, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE ${others}`),
    );
  });
});

describe('Redis', () => {
  const redis = new Redis(TEST_REDIS_URL);
  after(() => redis.disconnect());

  const newUrl = () => redis.flushall().then(() => TEST_REDIS_URL);

  testDatabase(newUrl);

  test('a newer format is refused untouched, and a later call tries again', async (t) => {
    const database = open(t, await newUrl());
    await redis.set('praisonai:format:sessions', '2');
    await assert.rejects(database.saveMessages('s', turn('a', 'b')), /has format 2 for sessions.*Upgrade/);
    assert.deepEqual([await redis.dbsize(), await redis.get('praisonai:format:sessions')], [1, '2']);
    await redis.flushall();
    assert.deepEqual(await database.getMessages('s'), []);
  });

  test('the path picks the database, and one that the server lacks is refused', async (t) => {
    const url = await newUrl();
    await open(t, `${url}/3`).saveMessages('s', turn('a', 'b'));
    await assert.rejects(open(t, `${url}/99`).saveMessages('s', turn('a', 'b')), /DB index is out of range/);
    assert.equal(await redis.dbsize(), 0);
    assert.deepEqual(contents(await open(t, `${url.replace('redis', 'valkey')}/3`).getMessages('s')), [
      'a',
      'b',
    ]);
  });

  test('a damaged session is an error that spares the calls beside it', async (t) => {
    const database = open(t, await newUrl());
    await redis.rpush('praisonai:session:list', 'not JSON');
    await redis.set('praisonai:session:text', 'not a list');
    await Promise.all([
      assert.rejects(database.getMessages('list'), { code: 'STORE_FAILED', message: /not a message/ }),
      assert.rejects(database.getMessages('text'), { code: 'STORE_FAILED', message: /WRONGTYPE/ }),
      database.saveMessages('s', turn('a', 'b'.repeat(1e7))),
    ]);
  });

  test('a wrong password is an error that does not show it', (t) =>
    checkWrongPassword(t, TEST_REDIS_URL, /WRONGPASS/));

  test('TLS works under both schemes, and checks the certificate', async (t) => {
    await newUrl();
    await checkTls(t, [TEST_REDIS_TLS_URL, TEST_REDIS_TLS_URL.replace('rediss:', 'valkeys:')]);
  });

  test('a connection that the server ends is replaced', async (t) =>
    checkReconnecting(t, await newUrl(), () => redis.client('KILL', 'TYPE', 'normal')));
});
