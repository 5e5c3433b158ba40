import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { ask, gate, step } from '../support/fixture.mjs';
import { resumed, storedFixture } from '../support/stored-runs.mjs';

const LEAVES = [
  () => undefined,
  () => null,
  () => true,
  () => -0,
  () => NaN,
  () => -Infinity,
  (pick) => pick(1e6) / 7,
  (pick) => 2n ** BigInt(pick(99)),
  (pick) => String.fromCharCode(0, pick(0x10000), 0xd800 + pick(0x800)),
  (pick) => new Date(pick(2e9) * 999),
  (pick) => Buffer.from([pick(256), 0]),
  (pick) => Uint8Array.of(pick(256)),
  () => ['Date', 0],
  () => 'a-b'.match(/(?<first>a)-/),
  () => Object.assign([], { 2: 'after holes' }),
];
const KEYS = ['a', '', '0', '__proto__', 'constructor', 'toJSON'];

function randomValue(pick, depth) {
  if (depth === 0 || pick(4) === 0) return LEAVES[pick(LEAVES.length)](pick);
  const parts = Array.from({ length: pick(4) }, () => randomValue(pick, depth - 1));
  const fields = () => Object.fromEntries(parts.map((part) => [KEYS[pick(KEYS.length)], part]));
  return [
    () => parts,
    () => new Set(parts),
    () => new Map(parts.map((part) => [randomValue(pick, 0), part])),
    fields,
    () => Object.setPrototypeOf(fields(), null),
  ][pick(5)]();
}

test('500 seeded random values come back from the store as they went in', async (t) => {
  const { run } = await storedFixture(t);
  let seed = 7;
  const pick = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
  const variables = Object.fromEntries(
    Array.from({ length: 500 }, (_, at) => [`v${at}`, randomValue(pick, 4)]),
  );
  const tasks = [step('make', () => ({ variables }))];
  await run(tasks);
  const again = await run(tasks);
  assert.deepEqual(resumed(again), [true]);
  assert.deepEqual(again.variables, variables);
});

const cycle = {};
cycle.self = cycle;
for (const [what, value] of Object.entries({
  'a function': { deep: [() => {}] },
  'a symbol': Symbol('a'),
  'a symbol as a key': { [Symbol('a')]: 1 },
  'an instance of URL': new URL('file:///a'),
  'an instance of a class': Object.create({ inherited: 1 }),
  'a reference to itself': cycle,
})) {
  test(`a variable that holds ${what} is an error that names it`, async (t) => {
    const { run } = await storedFixture(t);
    for (const handler of [
      () => ({ variables: { odd: value } }),
      ({ variables }) => void (variables.odd = value),
    ]) {
      const { status, tasks } = await run([step('make', handler)]);
      assert.equal(status, 'failed');
      assert.match(
        tasks[0].error.message,
        new RegExp(`variable "odd" cannot be stored, since it holds ${what}\\.`),
      );
    }
  });
}

test('assignments, deletions and changes in place are all restored', async (t) => {
  const { run } = await storedFixture(t);
  const change = ({ variables }) => {
    variables.added = 1;
    Object.defineProperty(variables, 'defined', { value: 2, enumerable: true, configurable: true });
    delete variables.gone;
    variables.list.push('b');
    variables.counts.constructor = 3;
  };
  const options = { variables: { gone: 0, list: ['a'], counts: {} } };
  await run([step('change', change)], options);
  const again = await run([step('change', change)], options);
  assert.deepEqual(resumed(again), [true]);
  assert.deepEqual(again.variables, { list: ['a', 'b'], counts: { constructor: 3 }, added: 1, defined: 2 });
});

test("a change to a loop's item is restored", async (t) => {
  const { run } = await storedFixture(t);
  const tasks = [step('score', ({ item }) => void (item.score = item.id * 2), { loopOver: 'rows' })];
  await run(tasks, { variables: { rows: [{ id: 1 }] } });
  const again = await run(tasks, { variables: { rows: [{ id: 1 }] } });
  assert.deepEqual([resumed(again), again.variables.rows], [[true], [{ id: 1, score: 2 }]]);
});

for (const [how, handler] of Object.entries({
  returned: () => ({ output: 'listed', variables: { words: ['a', 'b'] } }),
  assigned: ({ variables }) => ((variables.words = ['a', 'b']), 'listed'),
})) {
  test(`a loop over a list that a handler ${how} is not paid for again`, async (t) => {
    const { run, server } = await storedFixture(t);
    const tasks = [step('list', handler), ask('{{item}}', { loopOver: 'words' })];
    await run(tasks);
    assert.deepEqual((await run(tasks)).outputs, ['listed', 'A', 'B']);
    assert.equal(server.requests.length, 2);
  });
}

test('a handler runs again when a variable that it read changes, and not for another', async (t) => {
  const { run } = await storedFixture(t);
  const tasks = [step('tax', ({ variables }) => variables.rate ?? 'none')];
  const outcome = async (variables) => {
    const [{ raw, resumed }] = (await run(tasks, { variables })).tasks;
    return [raw, resumed];
  };
  assert.deepEqual(await outcome({}), ['none', false]);
  assert.deepEqual(await outcome({ rate: 1 }), ['1', false]);
  assert.deepEqual(await outcome({ rate: 1, other: 1 }), ['1', true]);
  assert.deepEqual(await outcome({ rate: 2 }), ['2', false]);
});

test('a handler runs again when a result or an index that it read changes', async (t) => {
  const { run } = await storedFixture(t);
  const quote = step('quote', ({ results }) => results.first.raw);
  const chain = (description) => run([ask('first', { description }), step('gap', () => ''), quote]);
  await chain('old');
  assert.deepEqual((await chain('new')).outputs, ['NEW', '', 'NEW']);

  const number = [step('number', ({ item, index }) => item + index, { loopOver: 'list' })];
  await run(number, { variables: { list: ['a', 'b'] } });
  const again = await run(number, { variables: { list: ['a', 'c', 'b'] } });
  assert.deepEqual(
    [again.outputs, resumed(again)],
    [
      ['a0', 'c1', 'b2'],
      [true, false, false],
    ],
  );
});

test('a change within a frozen object or an instance is seen', async (t) => {
  const { run } = await storedFixture(t);
  class Settings {
    rates = { tax: 1 };
  }
  const tasks = [step('tax', ({ variables }) => variables.settings.rates.tax)];
  const frozen = Object.freeze(Object.assign(Object.create(null), { rates: { tax: 1 } }));
  for (const settings of [frozen, new Settings()]) {
    const variables = { settings };
    await run(tasks, { variables });
    settings.rates.tax = 2;
    assert.deepEqual((await run(tasks, { variables })).outputs, ['2']);
  }
});

test('items with the same text are told apart', async (t) => {
  const { run } = await storedFixture(t);
  const tasks = [step('kind', ({ item }) => typeof item, { loopOver: 'list' })];
  await run(tasks, { variables: { list: [1] } });
  assert.deepEqual((await run(tasks, { variables: { list: ['1'] } })).outputs, ['string']);
});

test('handlers that make one list and push to it at once leave each entry once, with a notice', async (t) => {
  const { run, warnings } = await storedFixture(t);
  const allPushed = gate();
  const collect = async ({ variables, item }) => {
    (variables.seen ??= []).push(item);
    if (item === 'c') allPushed.open();
    await allPushed.opened;
  };
  const tasks = [step('made', collect, { loopOver: 'list' })];
  const options = { variables: { list: ['a', 'b', 'c'] } };
  await run(tasks, options);
  assert.deepEqual((await run(tasks, options)).variables.seen.toSorted(), ['a', 'b', 'c']);
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /changes the variable "seen" while another handler uses it/);
});

test('a change in place is not lost when another handler has replaced the variable since', async (t) => {
  const { run } = await storedFixture(t);
  const [added, copied] = [gate(), gate()];
  const add = async ({ variables }) => {
    variables.list.push('added');
    added.open();
    await copied.opened;
  };
  const copy = async ({ variables }) => {
    await added.opened;
    variables.list = variables.list.concat('copied');
    copied.open();
  };
  const call = (tasks) => run(tasks, { variables: { list: [] }, process: 'parallel' });
  await call([step('add', add), step('copy', copy)]);
  assert.deepEqual((await call([step('add', add)])).variables.list, ['added']);
});

for (const [how, add] of Object.entries({
  'a sum': (variables, item) => (variables.total = (variables.total ?? 0) + item),
  'a list that the first of them makes': (variables, item) => (variables.seen ??= []).push(item),
})) {
  test(`rows that ended out of order and added to ${how} are all replayed`, async (t) => {
    const { run } = await storedFixture(t);
    const rows = Array.from({ length: 40 }, (_, at) => at + 1);
    const gather = async ({ variables, item }) => {
      for (let turn = 0; turn < 7 - (item % 7); turn++) await setImmediate();
      add(variables, item);
    };
    const call = () => run([step('gather', gather, { loopOver: 'rows' })], { variables: { rows } });
    const [first, again] = [await call(), await call()];
    assert.deepEqual([resumed(again).includes(false), again.variables.total], [false, first.variables.total]);
    assert.deepEqual(new Set(again.variables.seen), new Set(first.variables.seen));
  });
}

/** Each row waits for the one after it, so they add in reverse. Those in `failing` throw instead. */
function addingInReverse(failing = []) {
  const gates = Object.fromEntries(['a', 'b', 'c'].map((row) => [row, gate()]));
  const gather = async ({ variables, item }) => {
    if (item === 'd' && failing.includes(item)) throw new Error('Not yet.');
    if (item < 'c') await gates[{ a: 'b', b: 'c' }[item]].opened;
    variables.list.push(item);
    variables.byId[item] = 1;
    variables.byId.any = 1;
    variables.map.set(item, 1);
    variables.set.add(item);
    gates[item]?.open();
  };
  const show = ({ variables: { list, byId, map, set } }) =>
    [list, Object.keys(byId), [...map.keys()], [...set]].map((keys) => keys.join('')).join(' ');
  return [step('gather', gather, { loopOver: 'rows', onError: 'continue' }), step('show', show)];
}

const containers = (rows) => ({
  variables: { rows, list: ['_'], byId: { _: 1 }, map: new Map([['_', 1]]), set: new Set('_') },
});

test('a resume leaves what rows added in the order it had, so a task that read it is not run again', async (t) => {
  const { run } = await storedFixture(t);
  const call = async () => (await run(addingInReverse(), containers([...'abc']))).tasks.at(-1);
  const [first, again] = [await call(), await call()];
  assert.deepEqual([first.raw, again.raw, again.resumed], ['_cba _canyba _cba _cba', first.raw, true]);
});

test('what the rows of several calls added is in the order of the rows, in every later call too', async (t) => {
  const { run } = await storedFixture(t);
  const call = async (failing) => (await run(addingInReverse(failing), containers([...'adbc']))).tasks.at(-1);
  await call(['d']);
  const [mended, again] = [await call(), await call()];
  assert.deepEqual([mended.raw, again.raw, again.resumed], ['_adbc _aanydbc _adbc _adbc', mended.raw, true]);
});

test('rows that add to a sum all run again when it starts from another value', async (t) => {
  const { run } = await storedFixture(t);
  const tasks = [step('add', ({ variables, item }) => void (variables.total += item), { loopOver: 'rows' })];
  await run(tasks, { variables: { rows: [1, 2, 3], total: 0 } });
  assert.equal((await run(tasks, { variables: { rows: [1, 2, 3], total: 100 } })).variables.total, 106);
});

test('a handler that changes an instance runs again, with a notice', async (t) => {
  const { run, warnings } = await storedFixture(t);
  class Cart {
    lines = [];
  }
  const tasks = [step('add', ({ variables }) => variables.cart.lines.push('tea'))];
  await run(tasks, { variables: { cart: new Cart() } });
  assert.deepEqual((await run(tasks, { variables: { cart: new Cart() } })).variables.cart.lines, ['tea']);
  assert.match(warnings[0], /changes the instance in the variable "cart"/);
});

test('no key, header or variable that was only read or passed on reaches the store', async (t) => {
  const { run, agent, path } = await storedFixture(t);
  const agents = [agent({ apiKey: 'secret-key', headers: { 'x-token': 'secret-header' } })];
  const variables = { token: 'secret-token', pin: 987_654_321, client: new URL('file:///secret-url') };
  const tasks = [
    step('spread', ({ variables }) => ({ variables: { ...variables, more: 'stored-value' } })),
    ask('a'),
  ];
  await run(tasks, { agents, variables });
  const again = await run(tasks, { agents, variables });
  assert.deepEqual([resumed(again), again.variables], [[true, true], { ...variables, more: 'stored-value' }]);
  // The log first, since it may be folded into the file at any moment.
  const stored = (await readFile(`${path}-wal`, 'latin1').catch(() => '')) + (await readFile(path, 'latin1'));
  assert.ok(stored.includes('stored-value'));
  assert.doesNotMatch(stored, /secret-|987654321/);
});
