import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { Agent } from 'praisonai';
import { ask, named, rejection, step } from '../support/fixture.mjs';
import { fileFixture } from '../support/output.mjs';

const DRY = { dryRun: true };
const INPUT = { 'in.csv': 'id,text\n1,aaaa\n2,bbbb\n3,cccc\n4,dddd\n' };

test('a dry run counts rows, shows prompts and estimates the cost, with no key', async (t) => {
  const { team, at } = await fileFixture(t, INPUT);
  const agent = new Agent({ instructions: 'help', llm: 'anthropic/claude-x', maxTokens: 50 });
  const budget = { prices: { 'claude-x': { input: 1e6, output: 2e6 } } };
  const run = (limit) =>
    team([ask('rows', { description: 'Say {{text}}', inputFile: at('in.csv'), agent, limit })], {
      budget,
    }).run('', DRY);
  const report = await run();
  const usd = { low: 12, high: 412 };
  const figures = {
    requests: 4,
    stored: 0,
    duplicates: 0,
    inputTokens: 12,
    maxOutputTokens: 200,
    inputUsd: 12,
    maxOutputUsd: 400,
    usd,
    cachedUsd: usd,
    batchUsd: usd,
  };
  const samples = ['Say aaaa', 'Say bbbb', 'Say cccc'];
  assert.deepEqual(report, {
    status: 'dry_run',
    ok: true,
    ...figures,
    tasks: [{ name: 'rows', rows: 4, samples, ...figures, unknown: [], errors: [] }],
  });
  assert.equal((await run(2)).tasks[0].rows, 2);
});

test('a dry run calls no model, handler, hook or store, and writes nothing', async (t) => {
  const { team, at, folder, server } = await fileFixture(t, INPUT);
  const spy = t.mock.fn();
  const loop = {
    description: '{{text}}',
    inputFile: at('in.csv'),
    outputFile: at('new/out.csv'),
    needsApproval: true,
  };
  const tasks = [
    step('first', spy, { outputFile: at('out.md'), callback: spy }),
    ask('rows', { ...loop, guardrails: spy }),
  ];
  const crew = team(tasks, {
    hooks: { onTaskStart: spy, onTaskComplete: spy },
    memory: { search: spy, add: spy },
  });
  for (const runId of [undefined, 'r']) assert.equal((await crew.run('', { ...DRY, runId })).ok, true);
  assert.deepEqual([spy.mock.callCount(), server.requests.length, readdirSync(folder)], [0, 0, ['in.csv']]);
  assert.deepEqual(
    crew.tasks.map(({ status }) => status),
    ['pending', 'pending'],
  );
});

test('a dry run says what only a handler can tell', async (t) => {
  const { team, at } = await fileFixture(t, INPUT);
  const report = await team([
    named('load'),
    ask('each', { loopOver: 'list' }),
    ask('rows', { description: '{{text}} in {{tone}}', inputFile: at('in.csv') }),
  ]).run('', DRY);
  const [, each, rows] = report.tasks;
  assert.deepEqual(
    [report.ok, report.inputTokens, each.rows, each.requests, rows.rows],
    [true, null, null, null, 4],
  );
  assert.deepEqual(each.unknown, [
    'Its items are not known. "list" has no value yet, so an earlier handler must publish it.',
  ]);
  assert.deepEqual(rows.unknown, [
    '"tone" has no value yet, so an earlier handler must publish it.',
    'The length of its answers has no bound, since its agent has no maxTokens.',
  ]);
  assert.equal(rows.samples[0], 'aaaa in {{tone}}');
});

test('a dry run finds what would fail, past the limit too', async (t) => {
  const { team, at } = await fileFixture(t, {
    ...INPUT,
    'bad.jsonl': '{"a":1}\n{"a":2}\n{"a"\n',
    'old.md': '',
  });
  const report = await team([
    ask('broken', { description: '{{a}}', inputFile: at('bad.jsonl'), limit: 1 }),
    ask('column', { description: '{{nothing}}', inputFile: at('in.csv') }),
    ask('list', { loopOver: 'absent' }),
    ask('field', { description: '{{item.a}}', loopOver: 'list' }),
    ask('taken', { outputFile: at('old.md') }),
    ask('unkept', { loopOver: 'list', outputFile: at('out.csv'), keepResults: false }),
    ask('summary'),
  ]).run({ list: [{ a: 1 }, {}] }, DRY);
  assert.equal(report.ok, false);
  assert.deepEqual(
    report.tasks.map(({ errors }) => errors[0]?.code),
    ['BAD_FILE', 'BAD_FILE', 'BAD_VARIABLE', 'BAD_VARIABLE', 'WRITE_FAILED', undefined, 'RESULTS_NOT_KEPT'],
  );
});

test('a dry run counts each task of a routed team once, and says so', async (t) => {
  const { team } = await fileFixture(t);
  const report = await team([ask('pick', { routing: { a: ['a'], b: ['b'] } }), ask('a'), ask('b')]).run(
    '',
    DRY,
  );
  assert.equal(report.requests, 3);
  assert.match(report.tasks[2].unknown.at(-1), /^Routes decide whether it runs/);
});

test('dryRun in the wrong place is refused, and nothing is paid for', async (t) => {
  const { team, server } = await fileFixture(t);
  const crew = team([ask('task')]);
  assert.equal((await rejection(crew.start('', DRY))).message, 'start() cannot do a dryRun. Use run().');
  assert.throws(() => crew.stream('', DRY), /cannot do a dryRun/);
  assert.match((await rejection(crew.run(DRY))).message, /goes in the second argument/);
  assert.equal(await rejection(crew.run('', { ...DRY, signal: AbortSignal.abort('gone') })), 'gone');
  assert.equal(server.requests.length, 0);
});

test('dryRun is refused where it would not be honoured, before any call', async () => {
  const agent = new Agent({ llm: { generateText: () => assert.fail('a model was called') } });
  await assert.rejects(agent.chat('hi', DRY), { code: 'INVALID_OPTION', message: /team\.run\(\) only/ });
});

test('a dry run notes more requests than the budget allows', async (t) => {
  const { team, at } = await fileFixture(t, INPUT);
  const rows = ask('rows', { description: 'Say {{text}}', inputFile: at('in.csv') });
  const notes = async (requests) => {
    const { tasks } = await team([rows], { budget: { requests } }).run('', DRY);
    return tasks[0].unknown.filter((note) => note.includes('budget'));
  };
  assert.deepEqual(await notes(3), [
    'It brings the run to 4 requests, and budget.requests is 3, so the run may stop early.',
  ]);
  assert.deepEqual(await notes(4), []);
});
