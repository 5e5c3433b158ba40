// Where `groupBy` finds its values, and when a name that nothing has is refused.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { fixture, step } from '../support/fixture.mjs';
import { tempFolder } from '../support/index.mjs';

const sum = (groupBy) => ({ name: 'sum', reduce: 'rows', groupBy, description: 'Count.' });
const rows = (options) => ({ name: 'rows', description: 'Read.', ...options });
const groups = ({ tasks }) => tasks.filter(({ name }) => name === 'sum').map(({ group }) => group);

test('a field of a step with no schema must be in some row that reached the step', async (t) => {
  const { team } = await fixture(t);
  const steps = team([
    step('gate', ({ item }) => item, { routing: { go: 'sort', stop: 'exit' } }),
    step('sort', () => ({ kind: 'a' })),
  ]);
  const job = (path) => team([{ name: 'rows', loopOver: 'list', team: steps }, sum(path)]);
  const run = (path, list) => job(path).run({ list });
  await assert.rejects(job('sort.knid').start({ list: ['go', 'stop'] }), /groupBy names "sort.knid"/);
  assert.deepEqual(groups(await run('sort.kind', ['stop', 'go'])), ['a', null]);
  assert.deepEqual(groups(await run('sort.output', ['go'])), ['{"kind":"a"}']);
  assert.deepEqual(groups(await run('sort.kind', ['stop'])), [null]);
});

test('the items of a list or an iterable are read as they are, with getters and cycles', async (t) => {
  const { team } = await fixture(t);
  class Note {
    text = 'note';
    self = this;
    #shop;
    constructor(shop) {
      this.#shop = shop;
    }
    get shop() {
      return this.#shop;
    }
  }
  const notes = ['north', undefined, 'east'].map((shop) => new Note(shop));
  const loop = rows({ loopOver: 'list', description: '{{item.text}}' });
  for (const path of ['shop', 'item.shop'])
    for (const list of [notes, notes.values()])
      assert.deepEqual(groups(await team([loop, sum(path)]).run({ list })), ['east', 'north', null]);
});

test('files are grouped by their content, though no slot names it', async (t) => {
  const { team } = await fixture(t);
  const dir = tempFolder(t, { 'a.txt': 'one', 'b.txt': 'two', 'c.txt': 'one' });
  const report = await team([rows({ inputFiles: '{{dir}}/*.txt' }), sum('content')]).run({ dir });
  assert.deepEqual(groups(report), ['one', 'two']);
});

test('a name that no schema and no item has is refused before any call, and by a dry run', async (t) => {
  const { team, server } = await fixture(t);
  const dir = tempFolder(t, { 'in.csv': 'text,product\na,lamp\n' });
  const input = { dir, list: [{ product: 'lamp' }] };
  const sources = [{ inputFile: join(dir, 'in.csv') }, { inputFiles: '{{dir}}/*.csv' }, { loopOver: 'list' }];
  for (const source of sources) {
    const job = team([rows(source), sum('prodcut')]);
    const { ok, tasks } = await job.run(input, { dryRun: true });
    assert.deepEqual([ok, tasks[0].errors[0].code], [false, 'INVALID_OPTION']);
    await assert.rejects(job.start(input), /groupBy names "prodcut"/);
  }
  assert.equal(server.requests.length, 0);
});
