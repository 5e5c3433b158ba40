// `sample` on a loop.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Task, Team } from 'praisonai';
import { ask, fixture, step } from '../support/fixture.mjs';
import { failure, tempFolder } from '../support/index.mjs';
import { storedFixture } from '../support/stored-runs.mjs';

const numbers = (length) => Array.from({ length }, (_, at) => at);
const csv = (length, textOf = (at) => `text ${at}`) =>
  ['id,text', ...numbers(length).map((at) => `${at},${textOf(at)}`)].join('\n');
const indexes = ({ tasks }) => tasks.map(({ index }) => index);
const linesOf = (path) => readFileSync(path, 'utf8').trim().split('\n').map(JSON.parse);
const echo = (options) => step('echo', ({ item, index }) => `${index} ${JSON.stringify(item)}`, options);
const run = (task, input) => new Team({ tasks: [task], verbose: false }).run(input);
const picked = async (sample, length) =>
  indexes(await run(echo({ loopOver: 'rows', sample }), { rows: numbers(length) }));

test('a sample is the same each time, in input order, spread out, and part of a larger one', async () => {
  const small = await picked(40, 4000);
  assert.deepEqual(await picked(40, 4000), small);
  assert.deepEqual(
    small,
    [...new Set(small)].toSorted((a, b) => a - b),
  );
  assert.equal(small.length, 40);
  assert.equal(new Set(small.map((index) => Math.floor(index / 1000))).size, 4);
  const large = await picked(100, 4000);
  assert.ok(small.every((index) => large.includes(index)));
  assert.deepEqual(await picked(10, 3), [0, 1, 2]);
});

test('every kind of source gives the same items, under their own indexes', async (t) => {
  const wanted = await picked(5, 1200);
  const name = (at) => `${String(at).padStart(4, '0')}.txt`;
  const files = Object.fromEntries(numbers(1200).map((at) => [name(at), '']));
  const folder = tempFolder(t, { ...files, 'rows.csv': csv(1200) });
  const sources = [
    [{ loopOver: 'rows' }, numbers(1200), (at) => at],
    [{ loopOver: 'rows' }, numbers(1200).values(), (at) => at],
    [
      { inputFile: join(folder, 'rows.csv'), header: true },
      [],
      (at) => ({ id: `${at}`, text: `text ${at}` }),
    ],
    [{ inputFiles: join(folder, '*.txt') }, [], (at) => ({ path: join(folder, name(at)), name: name(at) })],
  ];
  for (const [at, [source, rows, itemAt]] of sources.entries()) {
    const outputFile = join(folder, `out${at}.jsonl`);
    const report = await run(echo({ ...source, sample: 5, outputFile }), { rows });
    const outputs = wanted.map((index) => `${index} ${JSON.stringify(itemAt(index))}`);
    assert.deepEqual([indexes(report), report.outputs], [wanted, outputs]);
    const lines = linesOf(outputFile);
    assert.deepEqual(
      lines.map(({ output }) => output),
      outputs,
    );
    assert.deepEqual(
      lines.map(({ item, id, name }) => Number.parseInt(item ?? id ?? name)),
      wanted,
    );
  }
});

test('an iterable that fails before its end runs no sample of a part', async (t) => {
  const { team, server } = await fixture(t);
  function* rows() {
    yield* numbers(50);
    throw new Error('lost');
  }
  const report = await team([ask('sort', { loopOver: 'rows', sample: 5 })]).run({ rows: rows() });
  assert.deepEqual([report.status, server.requests.length], ['failed', 0]);
  assert.match(report.tasks[0].error.message, /failed at item 50: lost/);
});

test('the full run gives each sampled row its own answer again, among equal rows too', async (t) => {
  const sort = { name: 'sort', description: 'Sort {{text}}' };
  const reply = { name: 'reply', description: 'Reply to {{id}}' };
  let calls = 0;
  const works = {
    model: () => sort,
    team: (team) => ({ name: 'rows', team: team([sort, reply], { store: undefined }) }),
    handler: () => ({ name: 'count', handler: () => `call ${++calls}` }),
  };
  for (const [kind, workOf] of Object.entries(works)) {
    const { run, team, server } = await storedFixture(t, (prompt, request, at) => `answer ${at}`);
    const rows = kind === 'handler' ? csv(60).replace(/^\d+,text \d+/gm, '1,same') : csv(60, (at) => at % 3);
    const task = {
      ...workOf(team),
      inputFile: join(tempFolder(t, { 'rows.csv': rows }), 'rows.csv'),
      header: true,
    };
    const [small, large] = [await run([{ ...task, sample: 6 }]), await run([{ ...task, sample: 20 }])];
    const full = await run([task]);
    for (const { index, raw } of [...small.tasks, ...large.tasks])
      assert.deepEqual([full.tasks[index].raw, full.tasks[index].resumed], [raw, true], kind);
    assert.equal(server.requests.length + calls, kind === 'team' ? 120 : 60, kind);
  }
});

test('loops are paired by their items, and the second needs a sample within the first', async (t) => {
  const { team } = await fixture(t);
  const pairOf = (first, second) =>
    team([
      step('first', ({ item }) => `<${item}>`, { loopOver: 'rows', ...first }),
      step('second', ({ previousResult }) => previousResult, { loopOver: 'rows', ...second }),
    ]).run({ rows: numbers(100) });
  const wanted = (await picked(4, 100)).map((index) => `<${index}>`);
  for (const first of [{}, { sample: 4 }, { sample: 30 }])
    assert.deepEqual((await pairOf(first, { sample: 4 })).outputs.slice(-4), wanted);
  const refusal = async (...options) => (await pairOf(...options)).tasks.at(-1).error.message;
  assert.match(await refusal({ sample: 4 }, {}), /which has a sample of 4. Give it that sample too/);
  assert.match(await refusal({ sample: 4 }, { limit: 4 }), /which has a sample of 4/);
  assert.match(await refusal({ limit: 4 }, { sample: 4 }), /which has a limit of 4/);
});

test("a loop over a sample's output file knows which of its rows failed, and a reduce sees the rest", async (t) => {
  const wanted = await picked(4, 100);
  const { team, server } = await fixture(t, (prompt) =>
    prompt === `Sort text ${wanted[2]}` ? failure(400) : `did ${prompt}`,
  );
  const folder = tempFolder(t, { 'rows.csv': csv(100) });
  const [inputFile, outputFile] = [join(folder, 'rows.csv'), join(folder, 'out.csv')];
  const report = await team([
    { name: 'sort', description: 'Sort {{text}}', inputFile, outputFile, sample: 4, onError: 'continue' },
    { name: 'check', description: 'Check {{output}}', inputFile: outputFile, onError: 'continue' },
    { name: 'sum', description: 'Sum up', reduce: 'sort' },
  ]).run();
  assert.deepEqual(
    report.resultOf('check').items.map(({ error }) => error?.code),
    [undefined, undefined, 'DEPENDENCY_FAILED', undefined],
  );
  assert.deepEqual(
    server
      .prompts()
      .at(-1)
      .match(/(?<=text )\d+/g)
      .map(Number),
    wanted.toSpliced(2, 1),
  );
});

test('a budget stops a sample, which then resumes, and its file has a row for each of its items', async (t) => {
  const { run, server, folder } = await storedFixture(t);
  const outputFile = join(folder, 'out.jsonl');
  const tasks = [{ description: '{{item}}', loopOver: 'rows', sample: 8, outputFile, concurrency: 1 }];
  const [input, wanted] = [{ rows: numbers(500) }, await picked(8, 500)];
  for (const [requests, done] of [
    [3, 3],
    [0, 3],
    [9, 8],
  ]) {
    const { status } = await run(tasks, { input, budget: { requests }, runId: 'job' });
    assert.equal(status, done < 8 ? 'budget_exceeded' : 'completed');
    assert.deepEqual(
      linesOf(outputFile).map((line) => [line.item, line.status]),
      wanted.map((index, at) => [index, at < done ? 'completed' : 'skipped']),
    );
  }
  assert.equal(server.requests.length, 8);
});

test('a dry run counts the sample, and then what is left of the full run', async (t) => {
  const { team, server } = await storedFixture(t);
  const [task, input] = [
    { description: '{{item}}', loopOver: 'rows' },
    { rows: numbers(300).map((at) => at % 7) },
  ];
  const sampled = team([{ ...task, sample: 10 }]);
  const dry = await sampled.run(input, { dryRun: true });
  await sampled.run(input, { runId: 'job' });
  assert.deepEqual([dry.requests, dry.tasks[0].rows, server.requests.length], [10, 10, 10]);
  assert.equal((await sampled.run(input, { dryRun: true, runId: 'job' })).requests, 0);
  assert.equal((await team([task]).run(input, { dryRun: true, runId: 'job' })).requests, 290);
});

test('a sample is a whole number, and goes with neither limit nor reduce', () => {
  const make = (options) => () => new Task(ask('sort', options));
  assert.throws(make({ loopOver: 'rows', sample: 0.1 }), /sample must be a whole number, 1 or more/);
  assert.throws(make({ loopOver: 'rows', sample: 5, limit: 9 }), /set limit or sample, not both/);
  assert.throws(make({ reduce: 'rows', sample: 5 }), /sample cannot go beside reduce/);
});
