// Long results, large variables and long journals take shortcuts, which must not show.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { Memory } from 'praisonai';
import { ask, fixture, shows, statuses, step } from '../support/fixture.mjs';
import { promptOf, tempFolder } from '../support/index.mjs';
import { resumed, storedFixture } from '../support/stored-runs.mjs';

const LONG = 'Some wörds 😀. '.repeat(500);
const long = (options) => step('long', () => LONG, options);
const after = (description) => `${description}\n\nResult of "long":\n${LONG}`;

test('a long result reaches handlers, hooks and the report, however it is returned', async (t) => {
  const { team } = await fixture(t);
  const ways = [() => LONG, async () => LONG, () => ({ output: LONG, variables: { n: 1 } })];
  for (const handler of ways) {
    let hooked;
    const tasks = [
      step('long', handler, { callback: ({ raw }) => (hooked = raw) }),
      step('next', ({ input, previousResult, results }) => [input, previousResult, results.long.raw]),
    ];
    assert.deepEqual(await team(tasks).start(), [LONG, JSON.stringify([after('next'), LONG, LONG])]);
    assert.equal(hooked, LONG);
  }
  assert.deepEqual(await team([step('lone', () => `${LONG}\ud800`)]).start(), [`${LONG}\ufffd`]);
});

test('a long result reaches models, slots, guardrails and the items of a loop', async (t) => {
  const { team, server } = await fixture(t);
  let screened;
  const dependsOn = ['long'];
  const outputs = await team(
    [
      long(),
      ask('model', { dependsOn }),
      ask('rows', { dependsOn, description: '{{item}}', loopOver: 'items' }),
      shows('slot', { dependsOn, description: '<{{previous}}>' }),
      shows('guarded', { dependsOn, guardrails: { input: (text) => Boolean((screened = text)) } }),
      shows('each', { dependsOn, description: '{{item}}', loopOver: 'items' }),
    ],
    { process: 'parallel' },
  ).start({ items: ['row'] });
  // What a loop's rows share goes first, for the provider to cache.
  const cacheable = `Result of "long":\n${LONG}\n\nTask:\nrow`;
  assert.deepEqual(server.requests.map(promptOf).toSorted(), [cacheable, after('model')]);
  assert.deepEqual(outputs.slice(3), [`<${LONG}>`, after('guarded'), after('row')]);
  assert.equal(screened, after('guarded'));
});

test("a long result reaches its own task's file, condition, guardrail and memory", async (t) => {
  const { team } = await fixture(t);
  const outputFile = join(tempFolder(t), 'long.txt');
  await team([long({ outputFile })]).start();
  assert.equal(await readFile(outputFile, 'utf8'), LONG);

  const branching = long({ when: '{{previous_output}} contains wörds', thenTask: 'yes', elseTask: 'no' });
  const report = await team([branching, shows('yes'), shows('no')]).run();
  assert.deepEqual(statuses(report), ['long: completed', 'yes: completed']);

  const cut = (text) => ({ status: 'passed', modifiedContent: text.slice(0, 4) });
  assert.deepEqual(await team([long({ guardrails: cut })]).start(), ['Some']);

  const memory = new Memory();
  await team([long({ memory })]).start();
  assert.equal((await memory.search('wörds'))[0].entry.content, LONG);
});

test("the limit on a handler's input counts a long result's bytes", async (t) => {
  const { team } = await fixture(t);
  const reading = (text) => team([step('a', () => text), step('b', ({ input }) => input.length)]).run();
  assert.equal((await reading('e'.repeat(9 << 20))).outputs[1], String((9 << 20) + 18));
  assert.match((await reading('é'.repeat(9 << 20))).tasks[1].error.message, /would be 18\.0 MB/);
});

test('a task that is cancelled as it returns a long result has none', async (t) => {
  const { team } = await fixture(t);
  const stop = new AbortController();
  const { tasks } = await team([step('late', () => (stop.abort(), LONG))]).run(undefined, {
    signal: stop.signal,
  });
  assert.deepEqual([tasks[0].status, tasks[0].raw], ['cancelled', '']);
});

test('rows are resumed after the same long result, and run again after another', async (t) => {
  const { run } = await storedFixture(t);
  const rowsAfter = async (text) => {
    const tasks = [
      step('long', () => text, { version: text.at(-1) }),
      step('rows', ({ item, input }) => item + input.length, { loopOver: 'items' }),
      ask('model', { dependsOn: ['long'] }),
    ];
    return resumed(await run(tasks, { input: { items: ['a', 'b'] } })).slice(1);
  };
  assert.deepEqual(await rowsAfter(`${LONG}1`), [false, false, false]);
  assert.deepEqual(await rowsAfter(`${LONG}1`), [true, true, true]);
  assert.deepEqual(await rowsAfter(`${LONG}2`), [false, false, false]);
});

test('a long request is in its place in the input, and rows run again after another', async (t) => {
  const { run, team } = await storedFixture(t);
  const [, input] = await team([long(), shows('é')]).start(`${LONG}\ud800`);
  assert.equal(input, after(`é\n\nRequest:\n${LONG}\ufffd`));

  const tasks = [shows('{{item}}', { loopOver: 'items' })];
  const given = (request) => run(tasks, { input: request, variables: { items: ['a'] } });
  for (const [request, isResumed] of [
    [`${LONG}1`, false],
    [`${LONG}1`, true],
    [`${LONG}2`, false],
  ]) {
    const report = await given(request);
    assert.deepEqual([report.outputs, resumed(report)], [[`a\n\nRequest:\n${request}`], [isResumed]]);
  }
});

test('a long journal gives each row its own record, in any order', async (t) => {
  const { run } = await storedFixture(t);
  const answer = (item) => String(item).repeat(item % 500 === 0 ? 100_000 : 1);
  const tasks = [step('rows', ({ item }) => answer(item), { loopOver: 'items' })];
  const inOrder = Array.from({ length: 3001 }, (_, at) => at);
  await Promise.all(['job', 'other'].map((runId) => run(tasks, { runId, input: { items: inOrder } })));
  for (const items of [inOrder, inOrder.toReversed(), inOrder.map((at) => (at * 1009) % 3001)]) {
    const report = await run(tasks, { input: { items } });
    assert.deepEqual(report.outputs, items.map(answer));
    assert.ok(resumed(report).every(Boolean));
  }
});

const CHANGES = {
  field: ({ rows }) => (rows[0].n = -0),
  'new field': ({ rows }) => (rows[0].m = undefined),
  'renamed field': ({ rows: [row] }) => ((row.m = row.n), delete row.n),
  prototype: ({ rows }) => Object.setPrototypeOf(rows[0], null),
  element: ({ rows }) => rows.push(1),
  length: ({ rows }) => rows.length++,
  'named element': ({ rows }) => (rows.name = 1),
  'map value': ({ map }) => map.get('key').push(1),
  'map key': ({ map }) => map.set('other', 1),
  set: ({ set }) => set.add(2),
  date: ({ date }) => date.setTime(1),
  'inside a frozen object': ({ frozen }) => frozen.inner.push(1),
};

for (const [what, change] of Object.entries(CHANGES)) {
  test(`a change to a variable that earlier rows have read is replayed: ${what}`, async (t) => {
    const { run } = await storedFixture(t);
    const table = () => ({
      rows: [{ n: 0 }],
      map: new Map([['key', []]]),
      set: new Set([1]),
      date: new Date(0),
      frozen: Object.freeze({ inner: [] }),
    });
    const handler = ({ item, variables }) =>
      void (variables.table && item === 'c' && change(variables.table));
    const tasks = [step('rows', handler, { loopOver: 'items', concurrency: 1 })];
    const call = () => run(tasks, { input: { items: [...'abcd'], table: table() } });
    const [first, second] = [await call(), await call()];
    assert.deepEqual(resumed(second), [true, true, true, true]);
    assert.deepEqual(second.variables.table, first.variables.table);
    assert.notDeepEqual(second.variables.table, table());
  });
}

test('a handler can assign its input and previous result, however long they are', async (t) => {
  const { team } = await fixture(t);
  const assigns = step('assigns', (context) => {
    context.input = context.input.slice(0, 7);
    context.previousResult = 'mine';
    return [context.input, context.previousResult].join();
  });
  for (const before of [long(), long({ loopOver: 'list' })]) {
    const outputs = await team([before, assigns], { variables: { list: [1] } }).start(LONG);
    assert.equal(outputs.at(-1), 'assigns,mine');
  }
});

test('the keys of stored results are fixed, since a change would repeat every stored run', async (t) => {
  const { run } = await storedFixture(t);
  // Made from text, which no formatter touches.
  const shown = step('key', new Function('context', 'return context.idempotencyKey'));
  const source = (text) => step('source', new Function(`return ${JSON.stringify(text)}`));
  const keys = [];
  for (const text of ['short', LONG]) keys.push((await run([source(text), shown])).outputs[1]);
  assert.deepEqual(keys, ['f9b600f82630eb8d09e9701a740d325a', 'f9b600f82630eb8d09e9701a740d325a']);
});

test('a handler that freezes its context can read a long input', async (t) => {
  const { team } = await fixture(t);
  const outputs = await team([long(), step('frozen', (context) => Object.freeze(context).input)]).start();
  assert.equal(outputs[1], after('frozen'));
});
