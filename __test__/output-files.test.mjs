import assert from 'node:assert/strict';
import { existsSync, linkSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { ask, explode, named, rejection, step } from './support/fixture.mjs';
import { fileFixture } from './support/output.mjs';

const INPUT = { 'in.csv': 'id,text\n1,a\n2,b\n' };

test("a task's result is written to its outputFile, with variables filled and folders made", async (t) => {
  const { team, at, read } = await fileFixture(t);
  await team([named('draft', { outputFile: at('{{year}}/{topic}.md') })]).start({ year: 2030, topic: 'tea' });
  assert.equal(read('2030/tea.md'), 'draft');
  assert.deepEqual(readdirSync(at('2030')), ['tea.md']);
});

test('a resumed task writes its file again without running', async (t) => {
  const { team, at, read } = await fileFixture(t);
  const handler = t.mock.fn(() => 'kept');
  const crew = team([step('draft', handler, { outputFile: at('out.md') })]);
  await crew.start('', { runId: 'r' });
  writeFileSync(at('out.md'), 'torn');
  await crew.start('', { runId: 'r' });
  assert.deepEqual([read('out.md'), handler.mock.callCount()], ['kept', 1]);
});

test('a task that fails leaves the old file, and one that runs twice replaces its own', async (t) => {
  const { team, at, read, folder } = await fileFixture(t, { 'old.md': 'old' });
  let visits = 0;
  const twice = step('twice', () => `visit ${++visits}`, { outputFile: at('new.md'), rerun: true });
  await team([twice, twice, step('bad', explode, { outputFile: at('old.md'), overwrite: true })]).start();
  assert.deepEqual([read('old.md'), read('new.md')], ['old', 'visit 2']);
  assert.deepEqual(readdirSync(folder).toSorted(), ['new.md', 'old.md']);
});

for (const [kind, looping] of [
  ['a task', () => ({})],
  ['a loop', (at) => ({ description: '{{text}}', inputFile: at('in.csv') })],
]) {
  test(`${kind} replaces only a file that its runId wrote, unless it has overwrite`, async (t) => {
    const { team, at, server } = await fileFixture(t, INPUT);
    const run = async (runId, overwrite) => {
      const task = ask('write', { ...looping(at), outputFile: at('out.csv'), overwrite });
      return (await team([task]).run('', { runId })).tasks[0].error?.message;
    };
    const refusal = `outputFile "${at('out.csv')}": It exists, and this run did not write it. Choose another path, or set overwrite: true.`;
    assert.equal(await run('first'), undefined);
    const calls = server.requests.length;
    assert.deepEqual([await run('second'), await run(), await run('first')], [refusal, refusal, undefined]);
    assert.equal(server.requests.length, calls);
    assert.deepEqual([await run('second', true), await run('first')], [undefined, refusal]);
  });

  test(`${kind} with a path that cannot be written fails before any call`, async (t) => {
    const { team, at, server } = await fileFixture(t, INPUT);
    for (const [path, code] of [
      ['in.csv/out.csv', 'WRITE_FAILED'],
      ['{{nothing}}.csv', 'BAD_VARIABLE'],
    ]) {
      const error = await rejection(team([ask('write', { ...looping(at), outputFile: at(path) })]).start());
      assert.equal(error.code, code);
    }
    assert.equal(server.requests.length, 0);
  });
}

test("no task's input file is overwritten, by any path or link", async (t) => {
  const { team, at, read, folder } = await fileFixture(t, INPUT);
  symlinkSync(at('in.csv'), at('soft.csv'));
  linkSync(at('in.csv'), at('hard.csv'));
  const reader = named('reader', { description: '{{text}}', inputFile: at('in.csv') });
  for (const name of ['in.csv', 'soft.csv', 'hard.csv', 'absent/../in.csv']) {
    const output = { outputFile: `${folder}/${name}`, overwrite: true };
    for (const tasks of [[{ ...reader, ...output }], [named('before', output), reader]]) {
      assert.match((await rejection(team(tasks).start())).message, /is a task's inputFile/);
    }
  }
  assert.equal(read('in.csv'), INPUT['in.csv']);
});

test('the run store is never overwritten, with a runId or without', async (t) => {
  const { team, at } = await fileFixture(t);
  for (const name of ['runs.db', 'runs.db-wal']) {
    for (const runId of ['r', undefined]) {
      const crew = team([named('write', { outputFile: at(name), overwrite: true })]);
      assert.match((await rejection(crew.start('', { runId }))).message, /is the team's run store/);
    }
  }
});

test('two tasks of a run do not write one file', async (t) => {
  const { team, at, read } = await fileFixture(t);
  const outputFile = at('out.md');
  const error = await rejection(team([named('a', { outputFile }), named('b', { outputFile })]).start());
  assert.match(error.message, /Another task of this run writes it/);
  assert.equal(read('out.md'), 'a');
});

test('output options that cannot work are refused at construction', async (t) => {
  const { team, at } = await fileFixture(t);
  for (const [options, message] of [
    [{ loopOver: 'list', outputFile: at('out.txt') }, /must end in \.csv or \.jsonl/],
    [{ loopOver: 'list', keepResults: false }, /needs an outputFile/],
    [{ outputFile: at('out.txt'), keepResults: false }, /needs loopOver or inputFile/],
    [{ loopOver: 'list', limit: 0 }, /limit must be a whole number, 1 or more/],
  ]) {
    assert.throws(() => team([named('task', options)]), message);
  }
  assert.equal(existsSync(at('out.txt')), false);
});
