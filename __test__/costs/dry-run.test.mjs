import assert from 'node:assert/strict';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { Agent, Team } from 'praisonai';
import { meteringServer } from '../support/metering/index.mjs';

const range = (length) => Array.from({ length }, (_, at) => `row ${at}`);
const each = (name, description, more) => ({ name, description, loopOver: 'list', ...more });

async function fixture(t, settings = {}, script = ({ last }) => `on ${last.slice(-40)}`) {
  const server = await meteringServer(t, { script });
  const folder = mkdtempSync(join(tmpdir(), 'dry-'));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  const agent = new Agent({ instructions: 'Judge.', ...server.options('claude-sonnet-5-5'), ...settings });
  const team = (tasks, more) => new Team({ agents: [agent], tasks, verbose: false, ...more });
  const run = (tasks, input, options, more) =>
    team(tasks, { store: `sqlite:${join(folder, 'runs.db')}`, ...more }).run(input, {
      runId: 'r',
      ...options,
    });
  const dry = (tasks, input, options) => run(tasks, input, { ...options, dryRun: true });
  const files = () => readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]);
  /** A dry run leaves no trace, and foretells the requests of the real run that follows it. */
  const foretell = async (tasks, input, options) => {
    const [before, sent] = [files(), server.requests.length];
    const estimate = await dry(tasks, input, options);
    assert.deepEqual([files(), server.requests.length], [before, sent]);
    assert.deepEqual(
      estimate.tasks.flatMap(({ errors }) => errors),
      [],
    );
    const report = await run(tasks, input, options);
    assert.deepEqual([report.status, estimate.requests], ['completed', report.usage.requests]);
    return estimate;
  };
  return { server, folder, team, run, dry, foretell };
}

test('with a runId it prices what is left of a run, an edit, new rows and a redo', async (t) => {
  const { run, foretell } = await fixture(t);
  const tasks = (second) => [
    each('a', 'First {{item}}'),
    each('b', second),
    { name: 'c', description: 'Sum' },
  ];
  const [input, same] = [{ list: range(300) }, tasks('Second {{item}}')];
  await run(same, input, {}, { budget: { requests: 320 } });
  const rest = await foretell(same, input);
  assert.deepEqual(
    rest.tasks.map(({ stored }) => stored),
    [300, 20, 0],
  );
  assert.match(rest.tasks[1].samples[0], /on First row \d+/);
  const done = await foretell(same, input);
  assert.deepEqual([done.stored, done.usd, done.tasks[2].unknown], [601, { low: 0, high: 0 }, []]);
  assert.equal((await foretell(tasks('Edited {{item}}'), input)).requests, 301);
  assert.equal((await foretell(same, { list: range(302) })).requests, 5);
  assert.equal((await foretell(same, input, { redo: ['c'] })).requests, 1);
});

test("a stored handler's variables and result make later prompts real, and no handler is called", async (t) => {
  const { run, dry, foretell } = await fixture(t);
  let calls = 0;
  const tasks = (description) => [
    { name: 'load', handler: () => ({ output: `${++calls} loaded`, variables: { list: range(4) } }) },
    { name: 'shout', loopOver: 'list', handler: ({ item }) => item.toUpperCase() },
    each('ask', description),
    { name: 'count', handler: ({ results }) => `${results.ask.items.length} answers` },
    { name: 'end', description: 'Close' },
  ];
  assert.deepEqual((await dry(tasks('Ask {{item}}'))).usd.high, null);
  await run(tasks('Ask {{item}}'));
  assert.equal((await foretell(tasks('Ask {{item}}'))).stored, 11);
  const edited = await dry(tasks('Ask anew {{item}}'));
  assert.deepEqual([edited.tasks[2].requests, calls], [4, 1]);
  assert.match(edited.tasks[2].samples[0], /ROW 0/);
});

test('the steps of a team for each row are found, and so is what follows them', async (t) => {
  const { team, foretell } = await fixture(t);
  const tasks = (second) => [
    {
      name: 'rows',
      loopOver: 'list',
      team: team([
        { name: 'a', description: 'First {{item}}' },
        { name: 'b', description: second },
      ]),
    },
    each('after', 'Check {{rows.a}}'),
  ];
  const input = { list: ['x', 'y', 'x'] };
  const first = await foretell(tasks('Second'), input);
  assert.deepEqual(
    first.tasks.map(({ duplicates }) => duplicates),
    [0, 1, 0, 0],
  );
  assert.equal(first.tasks[2].batchUsd.high, first.tasks[2].usd.high / 2);
  assert.equal((await foretell(tasks('Second'), input)).requests, 0);
  assert.equal((await foretell(tasks('Edited'), input)).tasks[2].requests, 3);
});

test('it follows the routes that stored answers pick', async (t) => {
  const { run, dry, foretell } = await fixture(t, {}, 'left');
  const tasks = (left) => [
    { name: 'pick', description: 'Pick', routing: { left: ['left'], right: ['right'] } },
    { name: 'left', description: left },
    { name: 'right', description: 'Right' },
  ];
  const { tasks: before } = await dry(tasks('Left'));
  assert.deepEqual(
    before.map(({ usd }) => [usd.low > 0, usd.high > 0]),
    [
      [true, true],
      [false, true],
      [false, true],
    ],
  );
  await run(tasks('Left'));
  assert.equal((await foretell(tasks('Left'))).requests, 0);
  const { usd } = await dry(tasks('Edited'));
  assert.ok(usd.low > 0);
});

test('attachments, and a file that a finished task wrote, are looked up too', async (t) => {
  const { folder, run, foretell } = await fixture(t);
  const [note, out] = ['note.txt', 'out.csv'].map((name) => join(folder, name));
  writeFileSync(note, 'one');
  const tasks = [
    each('a', 'First {{item}}', { outputFile: out }),
    { name: 'b', description: 'Next {{item}}', inputFile: out, attachments: [note] },
  ];
  await run(tasks, { list: range(3) });
  assert.equal((await foretell(tasks, { list: range(3) })).requests, 0);
  writeFileSync(note, 'two');
  assert.equal((await foretell(tasks, { list: range(3) })).requests, 3);
});

test('the bill falls within the range, which has the longest answers in later prompts', async (t) => {
  const { server, foretell } = await fixture(t, { maxTokens: 50 }, 'word'.repeat(45));
  const tasks = [each('a', 'First {{item}}'), each('b', 'Second'), { name: 'c', description: 'Sum' }];
  const { usd } = await foretell(tasks, { list: range(20) });
  const bill = server.bill().usd;
  assert.ok(usd.low < bill && bill < usd.high && usd.high < bill * 1.2, JSON.stringify([usd, bill]));
});

test('it gives the price in batches and with the shared start cached, and counts duplicates', async (t) => {
  const { server, dry, foretell } = await fixture(
    t,
    { instructions: 'Fair'.repeat(3000), maxTokens: 1 },
    'ok',
  );
  const input = { list: [...range(100), ...range(10)] };
  const { usd, cachedUsd, batchUsd, duplicates, requests } = await dry([each('a', 'Judge {{item}}')], input);
  assert.deepEqual([requests, duplicates, batchUsd.low], [110, 10, usd.low / 2]);
  const cached = await foretell([each('a', 'Judge {{item}}', { caching: true })], input);
  assert.ok(cachedUsd.high < usd.low / 10);
  assert.ok(Math.abs(cached.cachedUsd.high / server.least({ shared: 3000 }) - 1) < 0.05);
});

test('a store that cannot be read is an error, and no estimate', async (t) => {
  const { folder, dry } = await fixture(t);
  writeFileSync(join(folder, 'runs.db'), 'not a database, but some text of some length');
  await assert.rejects(dry(['one']), { code: 'STORE_FAILED' });
});

test('a loop over a field of a stored answer has its items', async (t) => {
  const { run, foretell } = await fixture(t, {}, '{"parts":["a","b"]}');
  const parts = { type: 'array', items: { type: 'string' } };
  const outputSchema = { type: 'object', properties: { parts }, required: ['parts'] };
  const tasks = (description) => [
    { name: 'plan', description: 'Plan', outputSchema },
    { name: 'write', description, loopOver: 'plan.parts' },
  ];
  await run(tasks('Write {{item}}'));
  assert.equal((await foretell(tasks('Write {{item}}'))).requests, 0);
  assert.equal((await foretell(tasks('Draft {{item}}'))).requests, 2);
});

test('the range covers the calls of a reduce', async (t) => {
  const { server, run, dry } = await fixture(t, { maxTokens: 50 }, 'word'.repeat(45));
  const sum = { name: 'sum', description: 'Sum up', reduce: 'a', maxInputTokens: 500 };
  const [tasks, input] = [[each('a', 'First {{item}}'), sum], { list: range(100) }];
  const { usd } = await dry(tasks, input);
  assert.equal((await run(tasks, input)).status, 'completed');
  const bill = server.bill().usd;
  assert.ok(usd.low < bill && bill < usd.high && usd.high < bill * 1.3, JSON.stringify([usd, bill]));
});

test('an output file that another runId wrote is an error, and one of its own is not', async (t) => {
  const { folder, run, dry } = await fixture(t);
  const [tasks, input] = [[each('a', '{{item}}', { outputFile: join(folder, 'out.csv') })], { list: ['x'] }];
  await run(tasks, input);
  assert.equal((await dry(tasks, input)).ok, true);
  const other = await dry(tasks, input, { runId: 'other' });
  assert.match(other.tasks[0].errors[0].message, /this run did not write it/);
});
