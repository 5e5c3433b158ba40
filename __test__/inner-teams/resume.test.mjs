import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ask, fixture, gate, step } from '../support/fixture.mjs';
import { failure } from '../support/index.mjs';
import { decideAll, resumed, storedFixture } from '../support/stored-runs.mjs';
import { TICKETS, ticketAnswer, ticketSteps } from './tickets.mjs';

async function tickets(t, script = ticketAnswer) {
  const base = await storedFixture(t, script);
  const { team: inner } = await fixture(t);
  const [inputFile, outputFile] = [join(base.folder, 'in.csv'), join(base.folder, 'done.csv')];
  writeFileSync(inputFile, TICKETS);
  const teamOf = (steps, options) => inner(steps, { agents: [base.agent()], ...options });
  let counted = 0;
  /** Resolves to the report, and the first word of each prompt that it sent. */
  async function job(steps, { task, ...options } = {}) {
    const report = await base.run(
      [{ name: 'tickets', inputFile, outputFile, team: teamOf(steps), ...task }],
      options,
    );
    const sent = base.server.prompts().slice(counted, (counted = base.server.requests.length));
    return [report, sent.map((prompt) => prompt.split(/\W/)[0]).toSorted()];
  }
  return { ...base, job, teamOf, inputFile, file: () => readFileSync(outputFile, 'utf8') };
}

test('a failed row resumes at the step that failed, and a finished run costs nothing', async (t) => {
  let isDown = true;
  const { job } = await tickets(t, (prompt) =>
    isDown && prompt.startsWith('Extract') ? failure(400) : ticketAnswer(prompt),
  );
  const [onTaskStart, onTaskComplete] = [t.mock.fn(), t.mock.fn()];
  await job(ticketSteps(), { onTaskStart, onTaskComplete });
  isDown = false;
  const [report, sent] = await job(ticketSteps(), { onTaskStart, onTaskComplete });
  assert.deepEqual([report.status, sent, resumed(report)], ['completed', ['Extract'], [false, true, true]]);
  assert.deepEqual(
    report.tasks[0].steps.map((one) => one.resumed),
    [true, false],
  );
  assert.deepEqual((await job(ticketSteps(), { onTaskStart, onTaskComplete }))[1], []);
  assert.deepEqual([onTaskStart.mock.callCount(), onTaskComplete.mock.callCount()], [4, 3]);
});

test('an edit costs only the requests that it changes', async (t) => {
  const { job, inputFile } = await tickets(t);
  await job(ticketSteps());
  const sortAnew = { sort: { description: 'Sort, with care: {{text}}' } };
  assert.deepEqual((await job(ticketSteps(sortAnew)))[1], ['Sort', 'Sort', 'Sort']);
  assert.deepEqual((await job(ticketSteps(), { task: { name: 'renamed', outputFile: undefined } }))[1], []);
  writeFileSync(
    inputFile,
    'id,text,note\n9,angry noise,\n3,spam pills,x\n2,angry delay,y\n1,refund shoes,z\n',
  );
  assert.deepEqual((await job(ticketSteps()))[1], ['Answer', 'Sort']);
});

test('redo takes a step, or a task with all its steps', async (t) => {
  const { job } = await tickets(t);
  await job(ticketSteps());
  assert.deepEqual((await job(ticketSteps(), { redo: ['tickets.reply'] }))[1], ['Answer']);
  assert.equal((await job(ticketSteps(), { redo: ['tickets'] }))[1].length, 5);
  assert.deepEqual((await job(ticketSteps()))[1], []);
});

test('equal rows keep their own answers, in whatever order they reached a step', async (t) => {
  const overtaken = gate();
  const { run, teamOf, server } = await tickets(
    t,
    (prompt, request, at) => (overtaken.open(), `answer ${at}`),
  );
  const steps = [
    step('wait', async ({ index }) => void (index === 0 && (await overtaken.opened))),
    ask('write {{item}}'),
  ];
  const call = () => run([{ loopOver: 'list', team: teamOf(steps) }], { input: { list: ['same', 'same'] } });
  assert.deepEqual((await call()).outputs, ['answer 1', 'answer 0']);
  assert.deepEqual([(await call()).outputs, server.requests.length], [['answer 1', 'answer 0'], 2]);
});

test("a step's handler is replayed with the variables that it set, until what it read changes", async (t) => {
  const { run, teamOf } = await tickets(t, (prompt) => prompt.split('\n')[0]);
  const keys = [];
  const price = ({ item, variables, idempotencyKey }) => (
    keys.push(idempotencyKey),
    { variables: { cost: variables.prices[item].eur } }
  );
  const inner = teamOf([step('price', price), ask('{{item}} costs {{cost}}')]);
  const table = Object.fromEntries(Array.from({ length: 3000 }, (_, at) => [`key ${at}`, { eur: at }]));
  const call = ({ a, b }) =>
    run([{ loopOver: 'list', team: inner }], {
      input: { list: ['a', 'b'], prices: { ...table, a: { eur: a }, b: { eur: b } } },
    });
  await call({ a: 1, b: 2 });
  assert.deepEqual(
    [(await call({ a: 1, b: 2 })).outputs, new Set(keys).size, keys.length],
    [['a costs 1', 'b costs 2'], 2, 2],
  );
  assert.deepEqual((await call({ a: 1, b: 5 })).outputs, ['a costs 1', 'b costs 5']);
});

test('a row pauses for approval at its own step, while the others finish', async (t) => {
  const { job, file } = await tickets(t);
  const steps = ticketSteps({ reply: { needsApproval: 'result' } });
  const [paused] = await job(steps);
  assert.deepEqual(
    paused.approvals.map(({ task, index, text }) => [task, index, text]),
    [['tickets.reply', 1, 'Sorry about the delay.']],
  );
  assert.deepEqual(
    [paused.status, paused.tasks.slice(0, 3).map(({ status }) => status)],
    ['paused', ['completed', 'skipped', 'completed']],
  );
  const [report, sent] = await job(steps, { approvals: decideAll(paused, { edit: 'We are sorry.' }) });
  assert.deepEqual([report.status, sent], ['completed', []]);
  assert.match(file(), /"We are sorry\.","completed"/);
});

test('a budget counts the steps, and calls under one lead to the file of an unbroken run', async (t) => {
  const [whole, { job, file, server }] = [await tickets(t), await tickets(t)];
  await whole.job(ticketSteps());
  const statuses = [];
  for (let call = 0; call < 3; call++)
    statuses.push((await job(ticketSteps(), { budget: { requests: 2 } }))[0].status);
  assert.deepEqual(
    [statuses, server.requests.length],
    [['budget_exceeded', 'budget_exceeded', 'completed'], 5],
  );
  assert.equal(file(), whole.file());
});

test('rows that a stopped loop did not reach keep what an earlier call gave them', async (t) => {
  const { job, inputFile, file } = await tickets(t);
  await job(ticketSteps());
  writeFileSync(inputFile, TICKETS.replace('\n', '\n8,angry noise\n9,angry smell\n') + '10,spam more\n');
  const [report, sent] = await job(ticketSteps(), {
    budget: { requests: 1 },
    task: { concurrency: 1, outputFile: `${inputFile}.csv` },
  });
  assert.deepEqual([report.status, sent], ['budget_exceeded', ['Sort']]);
  const rows = readFileSync(`${inputFile}.csv`, 'utf8').split('\r\n');
  assert.deepEqual(rows.slice(3, 6), file().split('\r\n').slice(1, 4));
  assert.deepEqual(
    [1, 2, 6].map((at) => rows[at].includes('"skipped"')),
    [true, true, true],
  );
});

test('removing a row costs nothing, though a later step quotes only what the rows have in common', async (t) => {
  const { run, teamOf, server } = await tickets(t, (prompt) => prompt);
  const inner = teamOf([ask('Sum up {{item.text}}'), ask('Translate into {{item.lang}}')]);
  const list = ['a', 'b', 'c'].map((text) => ({ text, lang: 'French' }));
  for (const rows of [list, list.slice(1)])
    await run([{ loopOver: 'rows', team: inner }], { input: { rows } });
  assert.equal(server.requests.length, 6);
});
