// What the files of Windows and macOS ask for. Most of it can be shown on any system.

import assert from 'node:assert/strict';
import {
  closeSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { db } from 'praisonai';
import { chatInChild } from '../support/child-chat.mjs';
import { ask, fixture, step } from '../support/fixture.mjs';
import { modelServer, tempFolder } from '../support/index.mjs';
import { storedFixture } from '../support/stored-runs.mjs';

const onWindows = { skip: process.platform !== 'win32' };
const codes = ({ tasks }) => tasks.map(({ error }) => error?.code);

async function namesMatching(t, folder, glob) {
  const { team } = await fixture(t);
  const names = step('names', ({ item }) => item.name, { inputFiles: join('{{folder}}', glob) });
  return (await team([names]).run({ folder })).outputs;
}

test('a glob matches an accented name, whether either is composed or not', async (t) => {
  const names = ['résumé 1.txt'.normalize('NFD'), 'résumé 2.txt'];
  const folder = tempFolder(t, { [names[0]]: '', [names[1]]: '', 'resume.txt': '' });
  for (const form of ['NFC', 'NFD'])
    assert.deepEqual(await namesMatching(t, folder, 'résumé*'.normalize(form)), names);
});

test("a wildcard passes over a drive's own folders and a folder's icon", async (t) => {
  const folder = tempFolder(t, { 'a.txt': '', ...(onWindows.skip && { 'Icon\r': '' }) });
  for (const name of ['$RECYCLE.BIN', 'System Volume Information']) {
    mkdirSync(join(folder, name));
    writeFileSync(join(folder, name, 'deleted.txt'), '');
  }
  assert.deepEqual(await namesMatching(t, folder, '**'), ['a.txt']);
});

test('an image that is missing beside its rows is called missing, also behind a link', async (t) => {
  const { team } = await fixture(t);
  // On macOS, /tmp and /var are links.
  const link = join(tempFolder(t), 'link');
  const rows = `${JSON.stringify({ photo: join(link, 'gone.png') })}\n`;
  symlinkSync(tempFolder(t, { 'rows.jsonl': rows }), link, 'junction');
  const look = ask('look', { inputFile: join(link, 'rows.jsonl'), images: ['{{photo}}'] });
  assert.deepEqual(codes(await team([look]).run()), ['BAD_IMAGE']);
});

test('.env may be in UTF-16', async (t) => {
  const { baseUrl, requests } = await modelServer(t, 'fine');
  const files = { '.env': Buffer.from('\ufeffOPENAI_MODEL_NAME=tiny\r\n', 'utf16le') };
  assert.deepEqual(await chatInChild(t, { baseUrl }, { files }), { text: 'fine' });
  assert.equal(requests[0].body.model, 'tiny');
});

test('a run is locked while it goes on, and leaves no lock file', async (t) => {
  const { run, folder } = await storedFixture(t);
  const again = () => run([step('inner', () => 'ran')]).catch(({ code }) => code);
  assert.equal((await run([step('outer', again)])).tasks[0].raw, 'RUN_LOCKED');
  assert.deepEqual(
    readdirSync(folder).filter((name) => name.endsWith('.lock')),
    [],
  );
});

test(
  'an output file that another program holds is refused before the model is paid',
  onWindows,
  async (t) => {
    const { team, server } = await fixture(t);
    const outputFile = join(tempFolder(t, { 'out.txt': 'earlier' }), 'out.txt');
    const write = () => team([ask('write', { outputFile, overwrite: true })]).run();
    const UV_FS_O_EXLOCK = 0x1000_0000;
    const held = openSync(outputFile, UV_FS_O_EXLOCK);
    const refused = await write().finally(() => closeSync(held));
    assert.match(refused.tasks[0].error.message, /open in another program/);
    assert.equal(server.requests.length, 0);
    assert.equal((await write()).tasks[0].raw, readFileSync(outputFile, 'utf8'));
  },
);

test('a colon makes no drive and no hidden stream of an output file', onWindows, async (t) => {
  const { team, server } = await fixture(t);
  const folder = tempFolder(t);
  const write = async (outputFile) => codes(await team([ask('write', { outputFile })]).run({ name: 'C:a' }));
  assert.deepEqual(await write(join(folder, 'Report: 1.txt')), ['WRITE_FAILED']);
  assert.deepEqual(await write('{{name}}.txt'), ['BAD_VARIABLE']);
  assert.deepEqual([server.requests.length, readdirSync(folder)], [0, []]);
});

test('a sqlite: URL may have a slash before its drive', onWindows, (t) => {
  const path = join(tempFolder(t), 'chats.db');
  assert.equal(db(`sqlite:///${path}`).location, `sqlite:${path}`);
});
