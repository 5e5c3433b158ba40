import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { inspect } from 'node:util';
import { Agent, db, Memory } from 'praisonai';
import { contents, open, testDatabase, turn } from '../support/databases.mjs';
import { rejection } from '../support/fixture.mjs';
import { packageRoot, runNode, runScript, tempFolder } from '../support/index.mjs';

/** A TCP server that accepts connections and says nothing. */
async function silentServer(t) {
  const server = createServer((socket) => socket.resume().on('error', () => {})).listen(0, '127.0.0.1');
  t.after(() => server.close());
  await once(server, 'listening');
  return { server, place: `127.0.0.1:${server.address().port}` };
}

describe('SQLite', () => {
  testDatabase((t) => `sqlite:${join(tempFolder(t), 'new folder', 'chats.db')}`);

  test('calls that are waiting are served while the event loop is busy', async (t) => {
    const url = `sqlite:${join(tempFolder(t), 'chats.db')}`;
    const database = db(url);
    await database.getMessages('one');
    const writes = Array.from({ length: 200 }, () =>
      database.saveMessages('one', [{ role: 'user', content: 'Hi' }]),
    );
    await new Promise(setImmediate);
    const watch = `import { db } from 'praisonai';
      const other = db(process.argv[1]);
      while ((await other.getMessages('one')).length < 200);`;
    // This holds the thread until another process has seen every write.
    execFileSync(process.execPath, ['--input-type=module', '-e', watch, url], {
      cwd: packageRoot,
      timeout: 20_000,
    });
    await Promise.all(writes);
    await database.close();
  });

  test('each spelling of memory is a database of its own', async () => {
    for (const database of [db(), ...['memory:', ':memory:', 'sqlite::memory:'].map((url) => db(url))]) {
      await database.saveMessages('s', turn('a', 'b'));
      assert.deepEqual(
        [database.location, ...contents(await database.getMessages('s'))],
        ['memory:', 'a', 'b'],
      );
    }
  });

  test('a path may follow two slashes', () => {
    for (const url of ['sqlite:a.db', 'sqlite:./a.db', 'sqlite://a.db', `SQLite://${process.cwd()}/a.db`]) {
      assert.equal(db(url).location, `sqlite:${join(process.cwd(), 'a.db')}`);
    }
  });

  test('one file holds sessions and memory', async (t) => {
    const path = join(tempFolder(t), 'all.db');
    const memory = new Memory({ path });
    await memory.add('tea', 'user');
    const database = open(t, `sqlite:${path}`);
    await database.saveMessages('s', turn('a', 'b'));
    assert.deepEqual([memory.size, contents(await database.getMessages('s'))], [1, ['a', 'b']]);
    memory.close();
  });

  test('a newer file, or one that is no database, is refused untouched', async (t) => {
    const folder = tempFolder(t, { 'notes.db': 'These are my notes.' });
    const first = db(`sqlite:${folder}/first.db`);
    await first.saveMessages('s', turn('a', 'b'));
    await first.close();
    // The row of `formats`. SQLite writes the number 1 as the type 9 with no bytes, so the 2 takes a byte more.
    const newer = readFileSync(`${folder}/first.db`);
    const row = newer.indexOf('\x03\x1d\x09sessions', 0, 'latin1');
    newer.write('\x0c\x01\x03\x1d\x01sessions\x02', row - 3, 'latin1');
    const page = row - (row % 4096);
    for (const pointer of [page + 5, page + 8]) newer.writeUInt16BE(row - 3 - page, pointer);
    const files = { newer, notes: Buffer.from('These are my notes.') };
    const reasons = { newer: /has format 2 for sessions.*Upgrade/, notes: /not a SQLite database/ };
    for (const [name, message] of Object.entries(reasons)) {
      const path = join(tempFolder(t, files), name);
      await assert.rejects(open(t, `sqlite:${path}`).deleteMessages('s'), { code: 'STORE_FAILED', message });
      assert.deepEqual(readFileSync(path), files[name]);
    }
  });
});

test('a URL that cannot be used is refused, and not quoted', () => {
  const refusals = [
    [undefined, /takes a URL as a string, not this undefined/],
    [{ url: 'redis://:hunter2@127.0.0.1' }, /not this object/],
    ['./chats.db', /must be memory:, or begin with sqlite:/],
    ['mysql://me:hunter2@127.0.0.1/app', /must be memory:, or begin with sqlite:/],
    ['sqlite:', /followed by a path/],
    ['sqlite:a.db?mode=ro', /no query/],
    ['neon://me:hunter2@127.0.0.1/app', /hosted API.*postgres:\/\/ URL/],
    ['upstash://me:hunter2@127.0.0.1', /hosted API.*rediss:\/\/ URL/],
    ['postgres://me:12/hunter2@127.0.0.1/app', /Percent-encode/],
    ['postgres://me:hunter2#@127.0.0.1/app', /Percent-encode/],
    ['postgres://me:hunter2', /must look like/],
    ['redis://:hunter2@127.0.0.1/app', /number of a database/],
  ];
  for (const [url, message] of refusals) {
    assert.throws(() => db(url), { code: 'INVALID_OPTION', message });
    assert.throws(
      () => db(url),
      (error) => !inspect(error).includes('hunter2'),
    );
  }
});

test('bad arguments are refused by name', async () => {
  const database = db();
  for (const id of [7, '', 'a\0', '\ud800', 'x'.repeat(501)]) {
    await assert.rejects(database.getMessages(id), { code: 'INVALID_OPTION', message: /sessionId must be/ });
  }
  await assert.rejects(database.getMessages('s', -1), /limit must be a whole number/);
  await assert.rejects(database.saveMessages('s', [{ role: 'system', content: '' }]), /messages must be/);
});

test('logging a database or its agent shows no password', () => {
  const database = db('postgresql://me:hunter2@127.0.0.1:5432/app?password=hunter2');
  assert.equal(inspect(database), "Database { location: 'postgresql://127.0.0.1:5432/app' }");
  assert.doesNotMatch(inspect(new Agent({ db: database }), { depth: 9, showHidden: true }), /hunter2/);
});

describe('a server that is out of reach', { concurrency: true }, () => {
  for (const scheme of ['postgres', 'redis']) {
    test(`${scheme}: a closed port is an error that names it`, async (t) => {
      const { server, place } = await silentServer(t);
      await once(server.close(), 'close');
      const error = await rejection(open(t, `${scheme}://me:hunter2@${place}`).getMessages('s'));
      assert.equal(error.code, 'STORE_FAILED');
      assert.equal(error.message, `Database at ${scheme}://${place}: connect ECONNREFUSED ${place}`);
      assert.doesNotMatch(inspect(error, { depth: 9, showHidden: true }), /hunter2/);
    });

    test(`${scheme}: silence is an error, and the process then exits`, async (t) => {
      const { place } = await silentServer(t);
      const { code, stdout, stderr } = await runScript(
        t,
        `import { db } from 'praisonai';
         await db('${scheme}://${place}').getMessages('s').catch((error) => console.log(error.code, error.message));`,
      );
      assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
      assert.match(stdout, /^STORE_FAILED Database at .*(timeout|timed out)/);
    });
  }
});

test('importing the package, or naming a server, loads no peer', async (t) => {
  const { stdout } = await runScript(
    t,
    `import { createRequire } from 'node:module';
     import { db } from 'praisonai';
     db('postgres://127.0.0.1/app'), db('redis://127.0.0.1');
     console.log(Object.keys(createRequire(import.meta.url).cache).filter((path) => !path.includes('dist')));`,
  );
  assert.equal(stdout, '[]\n');
});

test('a missing peer is an error that says what to install', async (t) => {
  const cwd = tempFolder(t, {
    'main.cjs': `const { db, mcp } = require('./dist');
      const calls = [db('postgres://127.0.0.1/app').getMessages('s'), db('redis://127.0.0.1').getMessages('s'), mcp('node')];
      Promise.allSettled(calls).then((all) => all.forEach(({ reason }) => console.log(reason.code, reason.message.split(': ')[1])));`,
  });
  cpSync(join(packageRoot, 'dist'), join(cwd, 'dist'), { recursive: true });
  const { stdout } = await runNode(['main.cjs'], { cwd, env: { NODE_PATH: '' } });
  const names = ['pg', 'ioredis', '@modelcontextprotocol/client'];
  assert.equal(stdout, names.map((name) => `MISSING_PACKAGE npm install ${name}\n`).join(''));
});
