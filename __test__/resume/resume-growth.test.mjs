import assert from 'node:assert/strict';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { contentsOf, praisonai } from '../support/command.mjs';
import { ask, step } from '../support/fixture.mjs';
import { runScript } from '../support/index.mjs';
import { resumed, storedFixture } from '../support/stored-runs.mjs';

const range = (length) => Array.from({ length }, (_, at) => at);
const storedBytes = (path) =>
  statSync(path).size + (statSync(`${path}-wal`, { throwIfNoEntry: false })?.size ?? 0);

for (const [shape, [wrap, handler]] of Object.entries({
  object: [Object.fromEntries, ({ variables, item }) => variables.table[item].price],
  Map: [(entries) => new Map(entries), ({ variables, item }) => variables.table.get(item).price],
  array: [(entries) => entries.map(([, row]) => row), ({ variables, item }) => variables.table[item].price],
  'nested object': [
    (entries) => ({ byId: Object.fromEntries(entries) }),
    ({ variables: { table }, item }) => table.byId[item].price,
  ],
})) {
  test(`a row that looks up a large ${shape} touches, and depends on, only its own entry`, async (t) => {
    const { run } = await storedFixture(t);
    const ROWS = 600;
    let touched = 0;
    const rowOf = (price) => ({
      get price() {
        touched++;
        return price;
      },
    });
    const tasks = [step('look', handler, { loopOver: 'rows' })];
    const options = (priceOf) => ({
      variables: { rows: range(ROWS), table: wrap(range(ROWS).map((id) => [id, rowOf(priceOf(id))])) },
    });
    await run(tasks, options(String));
    const again = await run(
      tasks,
      options((id) => (id === 7 ? 'new' : String(id))),
    );
    assert.deepEqual([again.outputs[7], resumed(again).filter((is) => !is).length], ['new', 1]);
    assert.ok(touched < ROWS * 10, `${touched} reads`);
  });
}

for (const [how, [seen, handler]] of Object.entries({
  push: [() => [], ({ variables, item }) => void variables.seen.push(item)],
  'push, once awaited': [() => [], async ({ variables, item }) => void variables.seen.push(await item)],
  'push, if it is new': [
    () => [],
    ({ variables: { seen }, item }) => void (seen.includes(item) || seen.push(item)),
  ],
  'a copy': [() => [], ({ variables, item }) => void (variables.seen = [...variables.seen, item])],
  'a returned copy': [
    () => [],
    ({ variables, item }) => ({ variables: { seen: [item, ...variables.seen] } }),
  ],
  'a Set': [() => new Set(), ({ variables, item }) => void variables.seen.add(item)],
  'a key': [() => ({}), ({ variables, item }) => void (variables.seen[item] = { item })],
})) {
  test(`rows that gather by ${how} store only what each adds, and are all replayed`, async (t) => {
    const { run, path, warnings } = await storedFixture(t);
    const rows = range(1200).map((at) => `order-${at}`);
    const tasks = [step('gather', handler, { loopOver: 'rows' })];
    const first = await run(tasks, { variables: { rows, seen: seen() } });
    assert.ok(storedBytes(path) < rows.length * 1000, `${storedBytes(path)} bytes`);
    const again = await run(tasks, { variables: { rows, seen: seen() } });
    assert.deepEqual([again.variables, resumed(again).includes(false)], [first.variables, false]);
    assert.deepEqual(warnings, []);
  });
}

test('rows that pushed to a list do not run again when an earlier row succeeds on resume', async (t) => {
  const { run } = await storedFixture(t);
  let isDown = true;
  const gather = ({ variables, item }) =>
    item === 'a' && isDown ? { success: false } : void variables.seen.push(item);
  const call = () =>
    run([step('gather', gather, { loopOver: 'rows' })], { variables: { rows: [...'abc'], seen: [] } });
  await call();
  isDown = false;
  const again = await call();
  assert.deepEqual([resumed(again), again.variables.seen.toSorted()], [[false, true, true], [...'abc']]);
});

const USES = [
  ({ table }, n) => table.byId[n]?.count,
  ({ table }, n) => (table.byId[n] ? table.byId[n].count++ : null),
  ({ table }, n) => void (table.byId[n] = { count: n }),
  ({ table }, n) => delete table.byId[n],
  ({ table }, n) => n in table.byId,
  ({ table }) => Object.keys(table.byId).length,
  ({ table }, n) => void (table.note = n),
  ({ table }, n) => void (table.list = table.list ?? [n]),
  ({ table: { list } }, n) => void list.push({ n }),
  ({ table: { list } }) => list.length,
  ({ table: { list } }) => list.at(-1).n++,
  ({ table: { list } }, n) => void (list[n] = { n }),
  ({ table: { list } }) => list.pop().n,
  ({ table: { list } }, n) => list.find((row) => row.n >= n)?.n,
  ({ map }, n) => void map.set(n, (map.get(n) ?? 0) + 1),
  ({ map }, n) => map.delete(n),
  ({ map }) => map.size,
  ({ map }) => [...map.keys()].at(-1),
  ({ set }, n) => set.add(n).has(n + 1),
  ({ set }, n) => set.delete(n),
  (variables) => void (variables.map = new Map(variables.map)),
];

test('seeded uses of large variables end the same with no store, stored, replayed and after an edit', async (t) => {
  const { run, team } = await storedFixture(t);
  let seed = 11;
  const pick = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
  const rows = range(250).map(() => range(1 + pick(4)).map(() => [pick(USES.length), pick(12)]));
  const use = ({ variables, item }) => item.map(([at, n]) => USES[at](variables, n));
  const tasks = [step('use', use, { loopOver: 'rows', concurrency: 1 })];
  const options = (first) => ({
    variables: {
      rows,
      table: {
        byId: Object.fromEntries(range(300).map((n) => [n, { count: n === 3 ? first : 0 }])),
        list: range(300).map((n) => ({ n })),
      },
      map: new Map(range(300).map((n) => [n, n === 5 ? first : 0])),
      set: new Set(range(300)),
    },
  });
  const ending = ({ status, outputs, variables }) => [status, outputs, structuredClone(variables)];
  const plain = async (first) => ending(await team(tasks, options(first)).run());
  assert.deepEqual(ending(await run(tasks, options(0))), await plain(0));
  const again = await run(tasks, options(0));
  assert.deepEqual([ending(again), resumed(again).includes(false)], [await plain(0), false]);
  assert.deepEqual(ending(await run(tasks, options(50))), await plain(50));
});

test('rows that change one entry at once count each change once', async (t) => {
  const { run } = await storedFixture(t);
  const count = async ({ variables }) => {
    const entry = variables.table[0];
    await undefined;
    entry.count++;
  };
  const call = () =>
    run([step('count', count, { loopOver: 'rows' })], {
      variables: { rows: range(5), table: range(300).map(() => ({ count: 0 })) },
    });
  await call();
  assert.equal((await call()).variables.table[0].count, 5);
});

test("a large variable can be cloned, and its entries are the program's own", async (t) => {
  const { run } = await storedFixture(t);
  const table = range(300).map((id) => ({ id }));
  const tasks = [
    step('clone', ({ variables }) => structuredClone(variables.table).length, { loopOver: 'rows' }),
    step('find', ({ variables }) => variables.table.indexOf(variables.table[9]), { loopOver: 'rows' }),
    step('same', ({ variables }) => variables.table[9] === table[9], { loopOver: 'rows' }),
  ];
  assert.deepEqual((await run(tasks, { variables: { rows: [1], table } })).outputs, ['300', '9', 'true']);
});

const prose = (name) =>
  range(1500)
    .map((at) => `${name} rule ${at} 😀`)
    .join(' ');

test('text that prompts share is stored and shown once, and each prompt is whole', async (t) => {
  const { run, server, path, folder } = await storedFixture(t, 'fine');
  const tasks = [
    ask('a', { description: `{{item}}: ${prose('first')} ({{item}}) {{more}}`, loopOver: 'rows' }),
  ];
  const options = { input: prose('request'), variables: { rows: range(100), more: prose('second') } };
  const report = await run(tasks, options);
  const rowOf = (prompt) => Number(prompt.match(/\((\d+)\)/)[1]);
  const sent = server.prompts().toSorted((one, other) => rowOf(one) - rowOf(other));
  const promptsOf = (rows) => rows.filter(({ isLoop }) => !isLoop).map(({ prompt }) => prompt);
  assert.deepEqual(promptsOf(JSON.parse(JSON.stringify(report.tasks))), sent);
  assert.ok(storedBytes(path) < sent[0].length * 6, `${storedBytes(path)} bytes`);

  await run(tasks, options);
  await praisonai(folder, 'report', 'job', '--store', path, '--out', 'page.html');
  for (const page of [report.toHTML(), readFileSync(join(folder, 'page.html'), 'utf8')]) {
    assert.deepEqual(promptsOf(contentsOf(page).rows), sent);
    assert.ok(page.length < sent[0].length * 2, `${page.length} characters`);
  }
  report.tasks[5].prompt = 'redacted';
  assert.equal(contentsOf(report.toHTML()).rows[5].prompt, 'redacted');
});

test('text that prompts share is on the heap once, also after each has been read', async (t) => {
  const { stdout, stderr } = await runScript(
    t,
    `import { Agent, Team } from 'praisonai';
    const rules = Array.from({ length: 4000 }, (_, at) => 'rule ' + at).join(' ');
    const heap = () => (gc(), process.memoryUsage().heapUsed);
    const before = heap();
    const { tasks } = await new Team({
      agents: [new Agent({ llm: { generateText: () => ({ text: 'fine' }) } })],
      tasks: [{ description: rules + ' {{item}}', loopOver: 'rows' }],
      verbose: false,
    }).run({ rows: Array.from({ length: 600 }, (_, at) => at) });
    const areWhole = tasks.every(({ prompt }, at) => prompt === rules + ' ' + at);
    console.log(areWhole, heap() - before < rules.length * tasks.length / 4);`,
    { flags: ['--expose-gc'] },
  );
  assert.equal(stdout, 'true true\n', stderr);
});

for (const [how, [seen, handler]] of Object.entries({
  'under another name': [
    () => [],
    async ({ variables, item }) => {
      const list = variables.seen;
      list.push(await item);
    },
  ],
  'renamed in the parameters': [
    () => [],
    async ({ variables: { seen: list }, item }) => void list.push(await item),
  ],
  'by key': [() => ({}), async ({ variables, item }) => void (variables.seen[item] = await item)],
})) {
  test(`rows that add to a small variable at once, ${how}, do not run again`, async (t) => {
    const { run } = await storedFixture(t);
    const tasks = [step('add', handler, { loopOver: 'rows' })];
    await run(tasks, { variables: { rows: range(20), seen: seen() } });
    const again = await run(tasks, { variables: { rows: range(20), seen: seen() } });
    assert.deepEqual([resumed(again).every(Boolean), Object.values(again.variables.seen)], [true, range(20)]);
  });
}

test('a text that each row adds to is stored in pieces', async (t) => {
  const { run, path } = await storedFixture(t);
  const line = 'é😀'.repeat(20);
  const tasks = [step('log', ({ variables }) => void (variables.log += line), { loopOver: 'rows' })];
  const options = () => ({ variables: { rows: range(400), log: '' } });
  await run(tasks, options());
  const again = await run(tasks, options());
  assert.deepEqual([resumed(again).every(Boolean), again.variables.log], [true, line.repeat(400)]);
  assert.ok(storedBytes(path) < 4e6, `${storedBytes(path)} bytes`);
});
