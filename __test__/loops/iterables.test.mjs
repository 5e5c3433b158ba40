// A loop over a Set, a generator, a stream or a cursor.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { test } from 'node:test';
import { ask, fixture, gate, step } from '../support/fixture.mjs';
import { captureWarnings, failure, tempFolder } from '../support/index.mjs';
import { resumed, storedFixture } from '../support/stored-runs.mjs';

const each = (handler = ({ item }) => String(item), options) =>
  step('each', handler, { loopOver: 'rows', ...options });

function endless() {
  const seen = { pulled: 0, closed: false };
  async function* numbers() {
    try {
      for (;;) yield seen.pulled++;
    } finally {
      seen.closed = true;
    }
  }
  return { rows: numbers(), seen };
}

test('a Set is paired as an array is', async (t) => {
  const { team } = await fixture(t);
  const second = each(({ previousResult }) => `${previousResult}!`, { name: 'second' });
  assert.deepEqual(await team([each(), second]).start({ rows: new Set('ab') }), ['a', 'b', 'a!', 'b!']);
});

for (const [what, make] of Object.entries({
  generator: () =>
    (function* () {
      yield* 'ab';
    })(),
  'Node stream': () => Readable.from(['a', 'b']),
  'web stream': () => ReadableStream.from(['a', 'b']),
  cursor(left = ['a', 'b']) {
    return {
      async *[Symbol.asyncIterator]() {
        yield* left.splice(0);
      },
    };
  },
})) {
  test(`a ${what} is left alone by a dry run, and is refused once used`, async (t) => {
    const [crew, rows] = [(await fixture(t)).team([each()]), make()];
    assert.equal((await crew.run({ rows }, { dryRun: true })).tasks[0].rows, null);
    assert.deepEqual(await crew.start({ rows }), ['a', 'b']);
    assert.match((await crew.run({ rows })).tasks[0].error.message, /has been read already/);
  });
}

test('items are pulled only as there is room, and none past the limit', async (t) => {
  const [{ team }, { rows, seen }] = [await fixture(t), endless()];
  let done = 0;
  const handler = async () => String(seen.pulled - (await new Promise(setImmediate), done++));
  const ahead = await team([each(handler, { limit: 50, concurrency: 3 })]).start({ rows });
  assert.deepEqual([Math.max(...ahead) <= 3, seen], [true, { pulled: 50, closed: true }]);
});

test('it is closed on a stop, a budget, a streak and a cancellation', async (t) => {
  captureWarnings(t);
  const { team } = await fixture(t, (prompt) => (prompt.startsWith('bad') ? failure(400) : 'ok'));
  const controller = new AbortController();
  for (const [crew, status, options] of [
    [team([each(() => ({ output: 'x', stopWorkflow: true }))]), 'stopped'],
    [team([ask('{{item}}', { loopOver: 'rows' })], { budget: { requests: 3 } }), 'budget_exceeded'],
    [team([ask('bad {{item}}', { loopOver: 'rows' })]), 'failed'],
    [team([each(() => controller.abort())]), 'cancelled', { signal: controller.signal }],
  ]) {
    const { rows, seen } = endless();
    const report = await crew.run({ rows }, options);
    if (options) await new Promise(setImmediate);
    assert.deepEqual([report.status, seen.closed], [status, true]);
  }
});

test('a source that waits holds back no row, nor a stop', async (t) => {
  const [{ team }, rows, ended] = [
    await fixture(t, () => 'ok'),
    new PassThrough({ objectMode: true }),
    gate(),
  ];
  const steps = [ask('{{item}}', { callback: ended.open }), step('own', ({ item }) => item)];
  const running = team([{ name: 'rows', loopOver: 'rows', team: team(steps) }]).start({ rows });
  rows.write('a');
  await ended.opened;
  rows.end('b');
  assert.deepEqual(await running, ['a', 'b']);

  const stalled = new PassThrough({ objectMode: true });
  stalled.write('a');
  const stop = async () => (await new Promise(setImmediate), { output: 'x', stopWorkflow: true });
  await team([each(stop)]).run({ rows: stalled });
  assert.ok(stalled.destroyed);
});

test('an outage loses no row', async (t) => {
  captureWarnings(t);
  let calls = 0;
  const { team } = await fixture(t, (prompt) => (++calls > 1 && calls < 6 ? failure(503) : prompt));
  const task = ask('{{item}}', { loopOver: 'rows', concurrency: 1, maxRetries: 0 });
  assert.deepEqual(await team([task]).start({ rows: [...'abcdefg'].values() }), [...'abcdefg']);
});

test('a source that throws keeps its rows, which a new one resumes', async (t) => {
  captureWarnings(t);
  const { run, folder } = await storedFixture(t);
  const outputFile = join(folder, 'out.csv');
  async function* cursor(breaks) {
    yield* 'ab';
    if (breaks) throw new Error('Connection lost.');
    yield 'c';
  }
  const tasks = [ask('{{item}}', { loopOver: 'rows', outputFile })];
  const broken = await run(tasks, { input: { rows: cursor(true) } });
  assert.equal(broken.status, 'failed');
  assert.match(broken.tasks.at(-1).error.message, /after 2 items.*failed at item 2: .*Connection lost/);
  assert.match(readFileSync(outputFile, 'utf8'), /"b","","B","completed"/);
  assert.deepEqual(resumed(await run(tasks, { input: { rows: cursor() } })), [true, true, false]);
});

for (const [file, row] of [
  ['out.csv', '2,"{""status"":""new""}","x","completed"'],
  ['out.jsonl', '{"id":2,"status_2":"new","output":"x","status":"completed"'],
]) {
  test(`${file} keeps a field that the first item lacks`, async (t) => {
    const [{ team }, outputFile] = [await fixture(t), join(tempFolder(t), file)];
    const rows = [{ id: 1 }, { id: 2, status: 'new' }].values();
    await team([each(() => 'x', { outputFile, keepResults: false })]).start({ rows });
    assert.ok(readFileSync(outputFile, 'utf8').includes(row), readFileSync(outputFile, 'utf8'));
  });
}
