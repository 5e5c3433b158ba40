import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { Task } from 'praisonai';
import { z } from 'zod';
import { ask, explode, fixture, named, step } from '../support/fixture.mjs';
import { resumed, storedFixture } from '../support/stored-runs.mjs';

const Count = z.object({ n: z.number() });

test('a report finds a task by itself, by its plain object or by its name, and stays plain data', async (t) => {
  const { team } = await fixture(t, () => '{"n":1}');
  const [task, plain] = [
    new Task(ask('one', { outputSchema: Count })),
    { description: 'two', outputSchema: Count },
  ];
  const report = await team([task, plain]).run();
  assert.equal(report.resultOf(task), report.tasks[0]);
  assert.equal(report.resultOf('one'), report.tasks[0]);
  assert.equal(report.resultOf(plain), report.tasks[1]);
  assert.deepEqual(Reflect.ownKeys({ ...report }), [
    'status',
    'outputs',
    'tasks',
    'variables',
    'usage',
    'usd',
    'totalUsd',
    'usdByTask',
  ]);
  for (const other of [new Task(ask('one')), 'three', undefined])
    assert.throws(() => report.resultOf(other), { code: 'INVALID_OPTION' });
});

test('a task that failed or was not reached has no result, in a report or a handler', async (t) => {
  const { team } = await fixture(t);
  const reader = step('reader', ({ resultOf }) => resultOf('broken'), { nextTasks: 'exit' });
  const report = await team([step('broken', explode), reader, named('last')]).run();
  assert.throws(() => report.resultOf('broken'), {
    code: 'DEPENDENCY_FAILED',
    message: /"broken".*exploded/,
  });
  assert.throws(() => report.resultOf(reader), { message: /"broken" has no result/ });
  assert.throws(() => report.resultOf('last'), {
    code: 'DEPENDENCY_FAILED',
    message: /"last" has no result/,
  });
});

test('a loop gives its own entry, with a gap for a failed item, when empty, and with no results kept', async (t) => {
  const { team, folder } = await storedFixture(t);
  const count = ({ item }) => (item === 2 ? explode() : { n: item });
  const loop = step('loop', count, { loopOver: 'list', outputSchema: Count });
  const { parsed, items } = (await team([loop]).run({ list: [1, 2] })).resultOf(loop);
  assert.deepEqual([parsed, items[1].status], [[{ n: 1 }, undefined], 'failed']);
  assert.deepEqual((await team([loop]).run({ list: [] })).resultOf(loop).parsed, []);
  const unkept = { ...loop, keepResults: false, outputFile: join(folder, 'out.csv') };
  const entry = (await team([unkept]).run({ list: [1] })).resultOf(unkept);
  assert.deepEqual([entry.parsed, entry.items, entry.counts.completed], [undefined, undefined, 1]);
});

test('in a cycle it is the latest visit', async (t) => {
  const { team } = await fixture(t);
  let n = 0;
  const count = step('count', () => ({ n: ++n }), { outputSchema: Count, rerun: true });
  const judge = step('judge', ({ resultOf }) => (resultOf(count).parsed.n < 3 ? 'again' : 'done'), {
    routing: { again: 'count', done: 'exit' },
    rerun: true,
  });
  assert.deepEqual((await team([count, judge]).run()).resultOf(count).parsed, { n: 3 });
});

test("in a row it is that row's step or an outer task, and never a namesake", async (t) => {
  const { team } = await fixture(t);
  const [base, namesake] = [step('base', () => ({ n: 10 }), { outputSchema: Count }), named('own')];
  const own = step('own', async ({ item }) => ({ n: item }), { outputSchema: Count });
  const add = step('add', ({ resultOf }) => {
    assert.throws(() => resultOf(namesake), { code: 'INVALID_OPTION' });
    return resultOf(own).parsed.n + resultOf(base).parsed.n;
  });
  const rows = { name: 'rows', loopOver: 'list', team: team([own, add]) };
  const report = await team([base, namesake, rows]).run({ list: [1, 2] });
  assert.deepEqual(report.resultOf(rows).parsed, [
    { own: { n: 1 }, add: '11' },
    { own: { n: 2 }, add: '12' },
  ]);
  assert.throws(() => report.resultOf(own), { code: 'INVALID_OPTION' });
});

test('a team has no result if a step that its type requires failed', async (t) => {
  const { team } = await fixture(t);
  const job = { name: 'job', team: team([step('broken', explode), named('last')]) };
  const report = await team([job]).run();
  assert.throws(() => report.resultOf(job), { code: 'DEPENDENCY_FAILED' });
});

test("a step that is typed as text is not given out with its agent's parsed value", async (t) => {
  const { team, agent } = await fixture(t, () => '{"n":1}');
  const job = { name: 'job', team: team([ask('step', { agent: agent({ outputSchema: Count }) })]) };
  const report = await team([job]).run();
  assert.throws(() => report.resultOf(job), { message: /"job.step" takes its schema from its agent/ });
  assert.deepEqual(report.resultOf('job').parsed, { step: { n: 1 } });
});

test('a stored handler runs again when a result that it read has changed, even in an early step', async (t) => {
  const { run, team } = await storedFixture(t);
  const tasks = (text) => {
    const steps = [step('first', () => text, { version: text }), named('last')];
    const job = { name: 'job', team: team(steps, { store: undefined }) };
    return [job, step('reader', ({ resultOf }) => resultOf(job).parsed.first)];
  };
  await run(tasks('a'));
  assert.deepEqual(resumed(await run(tasks('a'))), [true, true]);
  assert.equal((await run(tasks('b'))).resultOf('reader').raw, 'b');
});
