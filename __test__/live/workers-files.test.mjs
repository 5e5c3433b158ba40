import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cancel } from 'praisonai/bullmq';
import { failure, silence } from '../support/index.mjs';
import { pdfOf } from '../support/formats/pdf.mjs';
import { until } from '../support/workers.mjs';
import { range, site } from './worker-site.mjs';

const items = range(300);

async function fileSite(t, name, script) {
  const base = await site(t, [name], { script });
  const read = (file) => readFileSync(join(base.cwd, file), 'utf8');
  const done = (file) =>
    read(file)
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter(({ status }) => status === 'completed')
      .map(({ item }) => item);
  const outputs = () => readdirSync(base.cwd).filter((file) => file !== 'notes');
  return { ...base, read, done, outputs };
}

test('an expired key leaves the file and writes the stored rows beside it, and an edit is kept', async (t) => {
  let reply = (item) => (Number(item) < 20 ? failure(400) : 'ok');
  const { submit, read, done, outputs, cwd } = await fileSite(t, 'asksToFile', (item) => reply(item));
  await submit({ items }, { runId: 'r' });
  const before = read('out.jsonl');
  reply = () => failure(401, { code: 'invalid_api_key' });
  const { tasks } = await submit({ items }, { runId: 'r' });
  assert.match(tasks.at(-1).error.message, /Its rows are in "out\.partial\.jsonl"/);
  assert.deepEqual([read('out.jsonl'), done('out.partial.jsonl')], [before, items.slice(20)]);

  reply = () => 'ok';
  writeFileSync(join(cwd, 'out.jsonl'), 'mine');
  await submit({ items }, { runId: 'r' });
  assert.deepEqual([done('out.jsonl'), read('out.edited.jsonl')], [items, 'mine']);
  assert.deepEqual(outputs(), ['out.edited.jsonl', 'out.jsonl']);
});

test("after a stop, a handler's stored rows are written only if what it read still holds", async (t) => {
  const { submit, done } = await fileSite(t, 'handlesToFile');
  await submit({ items, label: 'a' }, { runId: 'r' });
  await submit({ items, label: 'a', stops: true }, { runId: 'r' });
  assert.deepEqual(done('out.partial.jsonl').slice(-200), items.slice(-200));
  await submit({ items, label: 'b', stops: true }, { runId: 'r' });
  assert.deepEqual(done('out.partial.jsonl'), []);
});

test('a row that hangs holds back only its own chunk, and a cancelled run writes the others', async (t) => {
  let reply = (item) => (item === '0' ? silence : 'ok');
  const { submit, connection, model, done, outputs } = await fileSite(t, 'asksToFile', (item) => reply(item));
  const run = submit({ items }, { runId: 'r' });
  await until(() => model.prompts().includes('299'));
  await cancel('r', { connection });
  const { status, tasks } = await run;
  const finished = tasks.filter((entry) => entry.status === 'completed').map(({ index }) => index);
  assert.deepEqual([status, done('out.jsonl'), finished.length > 250], ['cancelled', finished, true]);

  reply = () => 'ok';
  await submit({ items }, { runId: 'r' });
  assert.deepEqual([done('out.jsonl'), outputs()], [items, ['out.jsonl']]);
});

test('an input file that is sorted during the run fails the loop, with no row of the new order', async (t) => {
  const lines = range(5000).map((id) => String(id).padStart(100, '0'));
  const { submit, notes, cwd } = await site(t, ['slowFile'], { files: { 'rows.txt': lines.join('\n') } });
  const run = submit();
  await until(() => notes().length > 0);
  writeFileSync(join(cwd, 'rows.txt'), lines.toReversed().join('\n'));
  const { tasks } = await run;
  const outputs = tasks.slice(0, -1).map(({ raw }) => raw);
  assert.deepEqual([tasks.at(-1).error.code, outputs], ['BAD_FILE', lines.slice(0, outputs.length)]);
});

test('attachments travel with their jobs, and only an edited one is sent again', async (t) => {
  const files = { 'a.pdf': pdfOf(1), 'b.txt': 'one' };
  const { submit, model, cwd } = await site(t, ['attached'], { files, script: () => 'ok' });
  await submit({ items: Object.keys(files) }, { runId: 'r' });
  writeFileSync(join(cwd, 'b.txt'), 'two');
  await submit({ items: Object.keys(files) }, { runId: 'r' });
  const sent = model.requests.map(({ body }) => body.messages.at(-1).content);
  assert.deepEqual(sent.map((content) => content[1].file?.file_data ?? content).toSorted(), [
    'Read.\n\nFile "b.txt":\none',
    'Read.\n\nFile "b.txt":\ntwo',
    `data:application/pdf;base64,${files['a.pdf'].toString('base64')}`,
  ]);
});
