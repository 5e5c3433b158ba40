// A loop over the files that a glob matches.

import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { ask, step } from '../support/fixture.mjs';
import { pdfOf } from '../support/formats/pdf.mjs';
import { captureWarnings } from '../support/index.mjs';
import { resumed, storedFixture } from '../support/stored-runs.mjs';

const PNG = Buffer.from('89504e470d0a1a0a0000000d4948445200000001000000010806000000', 'hex');

async function setUp(t, files) {
  captureWarnings(t);
  const base = await storedFixture(t, (prompt) => prompt);
  const write = (name, content) => {
    mkdirSync(dirname(join(base.folder, name)), { recursive: true });
    writeFileSync(join(base.folder, name), content);
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  const run = (tasks, input) => base.run(tasks, { input: { dir: base.folder, ...input } });
  return { ...base, write, run };
}
const names = (inputFiles) => step('each', ({ item }) => item.name, { inputFiles });

test('files come once each, in order, without hidden files, lock files or folders', async (t) => {
  const listed = ['b.md', 'A.MD', 'sub/c.md', 'd.txt', '.e.md', '~$f.md', '.git/g.md', 'h.md/i.csv'];
  const { run, folder } = await setUp(t, Object.fromEntries(listed.map((name) => [name, 'x'])));
  if (process.platform !== 'win32') symlinkSync(folder, join(folder, 'sub/loop'));
  const report = await run([names(['{{dir}}/**/*.{md,txt}', '{{dir}}/b.md'])]);
  assert.deepEqual(report.outputs, ['A.MD', 'b.md', 'd.txt', 'c.md']);
  assert.deepEqual((await run([names('{{dir}}/.*.md')])).outputs, ['.e.md']);
});

test('a variable is never glob syntax', async (t) => {
  const { run } = await setUp(t, { '[ab]/[x]1.txt': '', '[ab]/x2.txt': '', 'a/[x]3.txt': '' });
  const report = await run([names('{{dir}}/{{sub}}/{{start}}*')], { sub: '[ab]', start: '[x]' });
  assert.deepEqual(report.outputs, ['[x]1.txt']);
});

for (const [glob, message] of [
  ['{{dir}}/*.pdf', /No file matches ".*\*\.pdf" in ".*praisonai-test/],
  ['{{dir}}/none/*', /There is no folder ".*none/],
  ['{{dir}}/sub', /It is a folder\. Write ".*sub\/\*"/],
  ['{{dir}}/[a', /is no glob/],
  ['{{other}}/*', /\{\{other\}\}, which is not a run variable/],
]) {
  test(`${glob} fails the loop`, async (t) => {
    const { run } = await setUp(t, { 'sub/a.txt': '' });
    assert.match((await run([names(glob)])).tasks[0].error.message, message);
  });
}

test('a glob that is too large to compile fails the loop, and says so', async (t) => {
  const { run } = await setUp(t, { 'a.txt': '' });
  const choices = Array.from({ length: 40_000 }, (_, at) => `*a${at}*`);
  const { error } = (await run([names(`{{dir}}/{${choices}}`)])).tasks[0];
  assert.equal(error.code, 'BAD_FILE');
  assert.match(error.message, /too long or too deeply nested/);
});

test('text that mentions %PDF is text, and a PDF is one wherever its header stands', async (t) => {
  const files = {
    'in/a': 'id,error\n1,Expected %PDF-1.7\n%PDF-,2',
    'in/b': `Saved mail\n${pdfOf(1)}`,
    'in/c': pdfOf(1),
  };
  const { run } = await setUp(t, files);
  const { tasks } = await run([ask('{{content}}', { name: 'n', inputFiles: '{{dir}}/in/*' })]);
  assert.equal(tasks[0].raw, files['in/a']);
  for (const { error } of tasks.slice(1)) assert.match(error.message, /It is a \.pdf file, not text/);
  const rows = await run([ask('{{error}}', { name: 'n', inputFile: '{{dir}}/in/a', separator: ',' })]);
  assert.deepEqual(
    rows.tasks.map(({ raw }) => raw),
    ['Expected %PDF-1.7', '2'],
  );
});

test('content is decoded, and a file that has none fails alone', async (t) => {
  const wide = Buffer.from('\ufeffé\r\n{{name}}', 'utf16le');
  const { run } = await setUp(t, { 'in/a': wide, 'in/b': PNG, 'in/c': Buffer.alloc(2 ** 24 + 1, 'x') });
  const { tasks } = await run([ask('{{name}}: {{content}}', { name: 'n', inputFiles: '{{dir}}/in/*' })]);
  assert.equal(tasks[0].raw, 'a: é\n{{name}}');
  assert.match(tasks[1].error.message, /in\/b": It is a \.png file, not text/);
  assert.match(tasks[2].error.message, /larger than the limit of 16 MiB/);
});

test("a resume passes over the run's own files, and redoes only an edited file", async (t) => {
  const { run, write, folder, team } = await setUp(t, { 'a.txt': 'one', 'b.txt': 'two' });
  const inputFiles = '{{dir}}/*';
  const inner = team([ask('Open {{path}}', { name: 'open' }), step('own', ({ item }) => item.name)], {
    store: undefined,
  });
  const tasks = [
    ask('See {{item.name}}', { name: 'see', inputFiles, outputFile: join(folder, 'out.csv') }),
    step('pair', ({ previousResult }) => previousResult, { inputFiles }),
    { name: 'team', inputFiles, team: inner },
  ];
  const first = await run(tasks);
  assert.deepEqual(first.outputs, ['See a.txt', 'See b.txt', 'See a.txt', 'See b.txt', 'a.txt', 'b.txt']);
  assert.match(readFileSync(join(folder, 'out.csv'), 'utf8'), /^\ufeff"path","name","output"/);
  write('b.txt', 'TWO');
  write('out.partial.csv', '');
  const second = await run(tasks);
  assert.deepEqual(resumed(second), [true, false, true, false, true, false]);
  assert.equal(second.usage.requests, 2);
});

test('two loops over one glob fail if its files differ', async (t) => {
  const { run, write } = await setUp(t, { 'b.txt': '' });
  const adds = step('adds', () => write('a.txt', '') ?? 'x', { inputFiles: '{{dir}}/*.txt' });
  assert.match((await run([adds, names('{{dir}}/*.txt')])).tasks[1].error.message, /cannot be paired/);
});

test('a path outside the working folder can be attached, and a dry run counts the files', async (t) => {
  const { run, team, folder } = await setUp(t, { 'a.png': PNG });
  const look = ask('Look', { inputFiles: '{{dir}}/*.png', images: ['{{path}}'] });
  assert.equal((await run([look])).status, 'completed');
  const dry = await team([look, ask('{{content}}', { inputFiles: look.inputFiles })]).run(
    { dir: folder },
    { dryRun: true },
  );
  assert.deepEqual([dry.tasks[0].rows, dry.tasks[0].errors], [1, []]);
  assert.match(dry.tasks[1].errors[0].message, /1 of 1 items would fail.*not text/);
});

test('a resumed glob passes over an output whose name a later handler gives, and its other versions', async (t) => {
  const { run, write, server } = await setUp(t, { 'a.txt': 'one' });
  const tasks = [
    { name: 'each', description: '{{content}}', inputFiles: '{{dir}}/*.txt' },
    step('name', ({ variables }) => ({
      output: 'named',
      variables: { out: join(variables.dir, 'sum.txt') },
    })),
    { name: 'sum', description: 'Sum up.', outputFile: '{{out}}' },
  ];
  const first = await run(tasks);
  write('sum.edited.txt', 'mine');
  const second = await run(tasks);
  assert.deepEqual([second.status, second.outputs, server.requests.length], ['completed', first.outputs, 2]);
});
