import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { submit } from 'praisonai/bullmq';
import { TICKETS, ticketAnswer } from '../inner-teams/tickets.mjs';
import { count } from '../reduce/counting.mjs';
import { captureWarnings, failure, modelServer, tempFolder } from '../support/index.mjs';
import { meteringServer } from '../support/metering/index.mjs';
import { decideAll } from '../support/stored-runs.mjs';
import { redisServer, workerProcess } from '../support/workers.mjs';
import { sum, teams } from './inner-teams.mjs';

const TEAMS = new URL('inner-teams.mjs', import.meta.url).href;

async function setUp(t, name, script = ticketAnswer, rows = TICKETS) {
  captureWarnings(t);
  const [{ connection }, model] = [await redisServer(t), await modelServer(t, script)];
  const cwd = tempFolder(t, { 'in.csv': rows });
  const start = (more) => {
    const options = { connection, cwd, env: { OPENAI_BASE_URL: model.baseUrl, ...more } };
    return Promise.all([0, 1].map(() => workerProcess(t, TEAMS, [name], options)));
  };
  const run = (input, options) => submit(name, input, { connection, runId: 'run', ...options });
  const read = (file) => readFileSync(join(cwd, file), 'utf8').replaceAll(/[\ufeff"]/g, '');
  return { model, start, workers: await start(), run, read };
}

test('on workers, a failed row keeps its columns and resumes at its step, and an edit costs only its own', async (t) => {
  let isDown = true;
  const script = (prompt) => (isDown && prompt.startsWith('Extract') ? failure(400) : ticketAnswer(prompt));
  const { run, read, model, workers, start } = await setUp(t, 'tickets', script);
  const { tasks, usage } = await run();
  assert.match(read('done.csv'), /\n1,refund shoes,refund,shoes,,,,failed,BAD_REQUEST: Step order: /);
  assert.deepEqual(tasks[1].parsed, {
    sort: { kind: 'angry', topic: 'delay' },
    reply: 'Sorry about the delay.',
  });
  assert.deepEqual([tasks[1].steps.map(({ name }) => name), usage.requests], [['sort', 'reply'], 5]);

  isDown = false;
  const report = await run();
  assert.deepEqual(
    [report.status, report.tasks.map(({ resumed }) => resumed)],
    ['completed', [false, true, true]],
  );
  assert.match(read('done.csv'), /\n1,refund shoes,refund,shoes,shoes,9.5,,completed,/);
  assert.equal(model.requests.length, 6);

  await Promise.all(workers.map((worker) => worker.close()));
  await start({ REPLY: 'Soothe: {{text}}' });
  await run();
  assert.deepEqual(
    model
      .prompts()
      .slice(6)
      .map((prompt) => prompt.split('\n')[0]),
    ['Soothe: angry delay'],
  );
});

test("on workers, a row's steps see the outer run, and its handlers are replayed", async (t) => {
  const { run, read } = await setUp(t, 'priced', (prompt) => prompt.split('\n')[0]);
  const input = { list: [{ name: 'a' }, { name: 'b' }], prices: { a: 1, b: 2 }, unit: 'EUR' };
  for (const _ of [1, 2]) {
    const { tasks } = await run(input);
    assert.deepEqual(tasks.at(-1).parsed, { price: 'B {"tone":"calm"}', task_2: 'b costs 2 EUR, calm' });
  }
  assert.equal(read('priced').length, 2);
});

test('on workers, the steps keep to the budget, and none is paid for twice', async (t) => {
  const { run, model } = await setUp(t, 'limited');
  assert.deepEqual([(await run()).status, model.requests.length], ['budget_exceeded', 3]);
  assert.deepEqual([(await run()).status, model.requests.length], ['completed', 5]);
});

test('on workers, a row pauses for approval at its step', async (t) => {
  const { run, read, model } = await setUp(t, 'approved');
  const paused = await run();
  assert.deepEqual(
    paused.approvals.map(({ task, index }) => [task, index]),
    [['tickets.reply', 1]],
  );
  const report = await run(undefined, { approvals: decideAll(paused, { edit: 'We are sorry.' }) });
  assert.deepEqual([report.status, model.requests.length], ['completed', 5]);
  assert.match(read('done.csv'), /We are sorry\.,completed/);
});

test('on workers, rows wait out an outage and repeat no step', async (t) => {
  const rows = `id,text\n${Array.from({ length: 40 }, (_, id) => `${id},angry ${id}\n`).join('')}`;
  let refusals = 0;
  const script = (prompt, request, at) =>
    at >= 30 && ++refusals <= 60 ? failure(503) : ticketAnswer(prompt);
  const { run, model } = await setUp(t, 'tickets', script, rows);
  assert.deepEqual([(await run()).status, model.requests.length], ['completed', 80 + 60]);
});

test('on workers, resultOf() works in a handler and on the report, for an empty loop too', async (t) => {
  const { run } = await setUp(t, 'typed');
  const input = { list: [1, 2], empty: [] };
  const report = await run(input);
  assert.deepEqual([report.resultOf('none').parsed, report.resultOf({ name: 'twice' }).parsed], [[], [2, 4]]);
  assert.deepEqual(report.resultOf('twice').items, report.tasks.slice(0, 2));
  assert.throws(() => report.resultOf(sum), { code: 'INVALID_OPTION', message: /has no name/ });
  assert.equal((await run(input, { team: teams.typed() })).resultOf(sum).parsed, 6);
});

test('on workers, a reduce gives a result for each group, and its hooks see only those', async (t) => {
  const rows = Array.from({ length: 120 }, (_, id) => `note ${id} of the day,${id % 3 ? 'east' : 'north'}\n`);
  const { run, read, model } = await setUp(t, 'counted', count, `text,shop\n${rows.join('')}`);
  const { tasks, outputs } = await run();
  assert.deepEqual(outputs.slice(120), ['80', '40', 'east:\n80\n\nnorth:\n40']);
  assert.deepEqual(read('counted').trim().split('\n').toSorted(), ['east 80', 'north 40']);
  assert.deepEqual(
    [tasks[120].group, tasks[120].usage.requests + tasks[121].usage.requests],
    ['east', model.requests.length],
  );
  assert.ok(model.requests.length > 4);
});

test("a worker writes the shared start of a loop's rows, and of their steps, to the cache once", async (t) => {
  const [{ connection }, server] = [await redisServer(t), await meteringServer(t)];
  const cwd = tempFolder(t, {
    'in.csv': `id,text\n${[1, 2, 3, 4].map((id) => `${id},row${id}\n`).join('')}`,
  });
  await workerProcess(t, TEAMS, ['shared'], {
    connection,
    cwd,
    env: { OPENAI_BASE_URL: `${server.origin}/v1` },
  });
  await submit('shared', undefined, { connection, runId: 'run' });
  const seen = server.requests.map(({ usage, body }) => [usage.written > 0, usage.read > 0, body.seed]);
  const ofLoop = (seed) => [0, 1, 2, 3].map((row) => [row === 0, row > 0, seed]);
  assert.deepEqual(seen, [...ofLoop(7), ...ofLoop(undefined)]);
});
