import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Team } from 'praisonai';
import { contentsOf, praisonai } from '../support/command.mjs';
import { runScript, tempFolder } from '../support/index.mjs';

test("a report stays plain data, and a streamed one and an error's have the page too", async () => {
  const team = new Team({ tasks: [{ name: 'each', loopOver: 'missing', handler: () => '' }] });
  const reports = [await team.run(), await team.start().catch((error) => error.report)];
  for await (const event of team.stream()) if (event.type === 'report') reports.push(event.report);
  assert.equal(Object.keys(reports[0]).includes('toHTML'), false);
  assert.deepEqual(
    reports.map((report) => contentsOf(report.toHTML()).rows[0].error.code),
    ['BAD_VARIABLE', 'BAD_VARIABLE', 'BAD_VARIABLE'],
  );
});

test("the page's code is loaded on first use", async (t) => {
  const { stdout } = await runScript(
    t,
    `import { createRequire } from 'node:module';
    import { Team } from 'praisonai';
    const isLoaded = () => Object.keys(createRequire(import.meta.url).cache).some((path) => path.endsWith('page.js'));
    const report = await new Team({ tasks: [{ handler: () => '' }] }).run();
    const before = isLoaded();
    report.toHTML();
    console.log(JSON.stringify([before, isLoaded()]));`,
  );
  assert.equal(stdout, '[false,true]\n');
});

/** The items on both pages of a loop, after each of two calls. */
async function inputsOf(t, loop, variables = () => undefined) {
  const cwd = tempFolder(t);
  const tasks = [{ name: 'each', handler: () => 'done', ...loop }];
  const team = new Team({ tasks, store: `sqlite:${join(cwd, 'runs.db')}`, verbose: false });
  const seen = [];
  for (let call = 0; call < 2; call++) {
    const report = await team.run(variables(), { runId: 'r' });
    await praisonai(cwd, 'report', 'r', '--store', 'runs.db');
    for (const html of [report.toHTML(), readFileSync(join(cwd, 'r.html'), 'utf8')])
      seen.push(contentsOf(html).rows.flatMap(({ input }) => input ?? []));
  }
  for (const other of seen.slice(1)) assert.deepEqual(other, seen[0]);
  return seen[0];
}

test("the page has a list's plain fields, and not the objects that its items hold", async (t) => {
  const list = [
    {
      id: 7n,
      at: new Date(0),
      tags: ['a', 1],
      none: null,
      client: { key: 'secret' },
      bytes: Buffer.alloc(9),
    },
    'text',
    '{"a":1}',
    [1, 'b'],
    2.5,
  ];
  for (const given of [() => list, () => list.values()])
    assert.deepEqual(await inputsOf(t, { loopOver: 'list' }, () => ({ list: given() })), [
      { id: '7', at: '1970-01-01T00:00:00.000Z', tags: '["a",1]', none: '' },
      { item: 'text' },
      { item: '{"a":1}' },
      { column_1: '1', column_2: 'b' },
      { item: '2.5' },
    ]);
});

test("the page has a file's rows, with long ids exact and huge cells cut short", async (t) => {
  const inputFile = join(tempFolder(t), 'rows.jsonl');
  const many = Array.from({ length: 3000 }, (_, id) => ({ id: String(id), text: 'x'.repeat(50) }));
  const lines = [...many, { id: 'huge', text: 'é'.repeat(9000) }].map((row) => JSON.stringify(row));
  writeFileSync(inputFile, [...lines, '{"id":9007199254740993,"more":{"a":[1]}}'].join('\n'));
  assert.deepEqual(await inputsOf(t, { inputFile }), [
    ...many,
    { id: 'huge', text: `${'é'.repeat(1000)}…` },
    { id: '9007199254740993', more: '{"a":[1]}' },
  ]);
});

test('a sampled row and a row of a cancelled loop have their own inputs', async (t) => {
  const inputFile = join(tempFolder(t), 'rows.csv');
  const list = Array.from({ length: 50 }, (_, id) => ({ id: String(id), text: `row ${id}` }));
  writeFileSync(inputFile, ['id,text', ...list.map(({ id, text }) => `${id},${text}`)].join('\n'));
  const sample = await inputsOf(t, { inputFile, sample: 5 });
  assert.equal(sample.length, 5);
  for (const given of [() => list, () => list.values()])
    assert.deepEqual(await inputsOf(t, { loopOver: 'list', sample: 5 }, () => ({ list: given() })), sample);

  const cancel = new AbortController();
  const handler = ({ index }) => (index === 3 ? new Promise(() => cancel.abort()) : 'done');
  const team = new Team({ tasks: [{ name: 'each', inputFile, concurrency: 1, handler }] });
  const { rows } = contentsOf((await team.run(undefined, { signal: cancel.signal })).toHTML());
  assert.deepEqual(
    rows.flatMap(({ input }) => input ?? []),
    list.slice(0, 3),
  );
});
