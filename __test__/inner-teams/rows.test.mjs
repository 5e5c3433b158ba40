import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Agent, Task, Team } from 'praisonai';
import { ask, explode, fixture, gate, named, rejection, shows, step } from '../support/fixture.mjs';
import { failure, tempFolder } from '../support/index.mjs';
import { TICKETS, ticketAnswer, ticketSteps } from './tickets.mjs';

async function tickets(t, script = ticketAnswer, output = 'done.csv') {
  const base = await fixture(t, script);
  const folder = tempFolder(t, { 'in.csv': TICKETS });
  const [inputFile, outputFile] = [join(folder, 'in.csv'), join(folder, output)];
  const job = (steps, options) =>
    base.team([{ name: 'tickets', inputFile, outputFile, team: base.team(steps), ...options }]);
  const lines = () =>
    readFileSync(outputFile, 'utf8')
      .replaceAll(/[\ufeff"]/g, '')
      .trim()
      .split(/\r?\n/);
  return { ...base, job, lines, inputFile, outputFile };
}

const each = (team, options) => ({ name: 'each', loopOver: 'list', team, ...options });
const firstLines = (server) => server.prompts().map((prompt) => prompt.split('\n')[0]);

test('each row takes its own route, and the file has a column for each step or field', async (t) => {
  const { job, lines, server } = await tickets(t);
  const report = await job(ticketSteps()).run();
  assert.deepEqual(lines(), [
    'id,text,sort.kind,sort.topic,order.id,order.sum,reply,status,error',
    '1,refund shoes,refund,shoes,shoes,9.5,,completed,',
    '2,angry delay,angry,delay,,,Sorry about the delay.,completed,',
    '3,spam pills,spam,pills,,,,completed,',
  ]);
  assert.ok(firstLines(server).includes('Answer this delay complaint: angry delay'));
  const [, angry] = report.tasks;
  assert.deepEqual(angry.parsed, {
    sort: { kind: 'angry', topic: 'delay' },
    reply: 'Sorry about the delay.',
  });
  assert.deepEqual(
    angry.steps.map(({ name, index, usage }) => [name, index, usage.requests]),
    [
      ['sort', 1, 1],
      ['reply', 1, 1],
    ],
  );
  assert.deepEqual(
    [angry.raw, angry.usage.requests, report.usage.requests],
    ['Sorry about the delay.', 2, 5],
  );
  assert.equal(report.outputs.length, 3);
});

test('JSON Lines has the same columns, with null where a step was not reached', async (t) => {
  const { job, outputFile } = await tickets(t, ticketAnswer, 'done.jsonl');
  await job(ticketSteps(), { keepResults: false }).start();
  assert.deepEqual(JSON.parse(readFileSync(outputFile, 'utf8').split('\n')[0]), {
    id: '1',
    text: 'refund shoes',
    'sort.kind': 'refund',
    'sort.topic': 'shoes',
    'order.id': 'shoes',
    'order.sum': 9.5,
    reply: null,
    status: 'completed',
    error: null,
  });
});

test('a failed row fails alone, keeps its columns, and names the step', async (t) => {
  const { job, lines } = await tickets(t, (prompt) =>
    prompt.startsWith('Extract') ? failure(400) : ticketAnswer(prompt),
  );
  const error = await rejection(job(ticketSteps()).start());
  assert.match(lines()[1], /^1,refund shoes,refund,shoes,,,,failed,BAD_REQUEST: Step order: /);
  assert.match(lines()[2], /completed,$/);
  const [row] = error.report.tasks;
  assert.deepEqual([row.status, row.raw, Object.keys(row.parsed)], ['failed', '', ['sort']]);
});

test('a row does not wait for a slower one before its next step', async (t) => {
  const fast = gate();
  const { team } = await fixture(t);
  const inner = team([
    step('first', async ({ item }) => (item === 'slow' && (await fast.opened), item)),
    step('second', ({ item, previousResult }) => (item === 'fast' && fast.open(), `${previousResult}!`)),
  ]);
  assert.deepEqual(await team([each(inner)]).start({ list: ['slow', 'fast'] }), ['slow!', 'fast!']);
});

test('after a failure, a row pays for no later step, unless one is planned for it', async (t) => {
  const { team, server } = await fixture(t);
  const run = (first, second) =>
    team([each(team([step('load', explode, first), ask('write', second)]))]).run({ list: ['a'] });
  const [failed] = (await run()).tasks;
  assert.deepEqual([failed.error.code, failed.error.cause.message], ['HANDLER_FAILED', 'exploded']);
  assert.equal(server.requests.length, 0);
  for (const planned of [[{ onError: 'continue' }], [{}, { dependsOn: ['load'], skipOnFailure: true }]]) {
    const { status, tasks } = await run(...planned);
    assert.deepEqual([status, tasks[0].status], ['completed', 'degraded']);
    assert.match(tasks[0].faults[0], /^Step "load": exploded/);
  }
});

test("a row sees the outer run's variables and results, and nothing of other rows", async (t) => {
  const { team } = await fixture(t);
  const note = ({ variables, item }) => {
    variables.notes.push(item);
    const before = [variables.mine, variables.tone];
    return { output: before, variables: { mine: item, tone: 'changed' } };
  };
  const look = ({ variables: { notes, mine }, results, index, currentStep }) =>
    JSON.stringify([notes, mine, Object.keys(results), results.note.raw, index, currentStep]);
  const inner = team([step('note', note), step('look', look)], { variables: { notes: [] } });
  const outer = team([
    named('policy'),
    named('other', { loopOver: 'list' }),
    each(inner, { concurrency: 1 }),
  ]);
  const report = await outer.run({ list: ['a', 'b'], tone: 'calm' });
  assert.deepEqual(JSON.parse(report.outputs.at(-1)), [
    ['b'],
    'b',
    ['policy', 'note'],
    '[null,"calm"]',
    1,
    'look',
  ]);
  assert.deepEqual(report.variables, { list: ['a', 'b'], tone: 'calm' });
});

test('no row sees what another added within a variable', async (t) => {
  const { team } = await fixture(t);
  const add = step('add', ({ variables, item }) => (variables.state.notes.push(item), variables.state.notes));
  const variables = { state: { notes: [] } };
  assert.deepEqual(await team([each(team([add], { variables }))]).start({ list: ['a', 'b'] }), [
    '["a"]',
    '["b"]',
  ]);
  assert.equal((await team([each(team([add]))], { variables }).run({ list: ['a'] })).status, 'failed');
  assert.deepEqual(variables.state.notes, []);
});

test('rows whose step is a loop wait out an outage too', async (t) => {
  const { team, server } = await fixture(t, (prompt, request, at) =>
    at >= 2 && at < 10 ? failure(503) : 'fine',
  );
  const inner = team([ask('tag {{tag}}', { loopOver: 'item', loopVar: 'tag', maxRetries: 1 })]);
  const report = await team([each(inner, { concurrency: 1 })]).run({
    list: Array.from({ length: 6 }, () => ['x', 'y']),
  });
  assert.deepEqual([report.status, server.requests.length], ['completed', 12 + 8]);
});

test("a row cannot add to the outer run's list", async (t) => {
  const { team } = await fixture(t);
  const inner = team([step('add', ({ variables, item }) => variables.seen.push(item))]);
  const report = await team([each(inner)]).run({ list: ['a'], seen: [] });
  assert.deepEqual([report.status, report.variables.seen], ['failed', []]);
});

test("a handler's chat() in one row is not sent with another's", async (t) => {
  const { team, agent, server } = await fixture(t);
  const helper = agent();
  await team([each(team([step('say', ({ item }) => helper.chat(item))]), { concurrency: 1 })]).start({
    list: ['a', 'b'],
  });
  assert.deepEqual(
    server.requests.map(({ body }) => body.messages.length),
    [2, 2],
  );
});

test('stopWorkflow ends its row and no other', async (t) => {
  const { team } = await fixture(t);
  const inner = team([
    step('check', ({ item }) => ({ output: 'checked', stopWorkflow: item === 'a' })),
    named('send'),
  ]);
  const report = await team([each(inner), named('after')]).run({ list: ['a', 'b'] });
  assert.deepEqual([report.status, report.outputs], ['completed', ['checked', 'send', 'after']]);
});

test('each row goes round its own cycle, and a condition reads its columns', async (t) => {
  const { team } = await fixture(t);
  const inputFile = join(tempFolder(t, { 'in.csv': 'name,rounds\na,1\nb,3\n' }), 'in.csv');
  const count = ({ variables: { round = 0 } }) => ({ output: round + 1, variables: { round: round + 1 } });
  const inner = team([
    step('count', count, { rerun: true, when: '{{round}} < {{rounds}}', thenTask: 'count' }),
  ]);
  const { tasks } = await team([{ inputFile, team: inner }]).run();
  assert.deepEqual(
    tasks.map(({ raw, steps }) => [raw, steps.length]),
    [
      ['1', 1],
      ['3', 3],
    ],
  );
});

test('a team that runs once is shown the result before it, and its description as the request', async (t) => {
  const { team } = await fixture(t);
  const inner = team([shows('first'), shows('second')]);
  const tasks = [
    named('before'),
    { name: 'sub', description: 'Study {{topic}}', team: inner },
    shows('after', { description: '{{sub.first}}', dependsOn: [] }),
  ];
  const report = await team(tasks).run({ topic: 'tides' });
  const first = 'first\n\nRequest:\nStudy tides\n\nResult of "before":\nbefore';
  assert.deepEqual(report.tasks[1].parsed, {
    first,
    second: `second\n\nRequest:\nStudy tides\n\nResult of "first":\n${first}`,
  });
  assert.ok(report.outputs[2].startsWith(first));
});

test('a step can be a loop over part of its row, or another team', async (t) => {
  const { team } = await fixture(t, (prompt) => prompt.split('\n')[0]);
  const deepest = team([ask('tag', { description: '{{tag}} of {{item.id}}' })]);
  const inner = team([{ name: 'tags', loopOver: 'item.tags', loopVar: 'tag', team: deepest }]);
  const { tasks } = await team([each(inner)]).run({
    list: [
      { id: 1, tags: ['x', 'y'] },
      { id: 2, tags: [] },
    ],
  });
  assert.deepEqual(
    tasks.map(({ parsed }) => parsed),
    [{ tags: [{ tag: 'x of 1' }, { tag: 'y of 1' }] }, { tags: [] }],
  );
});

test("a later loop over the same rows is given each row's own results", async (t) => {
  const { team, inputFile } = await tickets(t);
  const tasks = [
    { name: 'tickets', inputFile, team: team(ticketSteps()) },
    {
      name: 'log',
      inputFile,
      team: team([
        step('line', ({ input, previousResult }) => `${input.split('\n')[0]} ${previousResult.length}`, {
          description: '{{id}}: {{tickets.sort.topic}}/{{tickets.order.sum}}',
        }),
      ]),
    },
  ];
  assert.deepEqual((await team(tasks).start()).slice(3), ['1: shoes/9.5 24', '2: delay/ 22', '3: pills/ 31']);
});

test('a slot that no column fills is refused before any call', async (t) => {
  const { job, server } = await tickets(t);
  const misspelt = ticketSteps({ reply: { description: 'Answer {{txet}}' } });
  await assert.rejects(job(misspelt).start(), { code: 'BAD_FILE', message: /txet/ });
  assert.equal(server.requests.length, 0);
});

test('a slot that a handler was to fill fails its row, and is not sent as written', async (t) => {
  const { team, server } = await fixture(t);
  const { tasks } = await team([
    each(team([named('load'), ask('Greet {{customer}}', { name: 'greet' })])),
  ]).run({ list: ['a'] });
  assert.match(tasks[0].error.message, /^Step "greet": \{\{customer\}\} is not a variable/);
  assert.equal(server.requests.length, 0);
});

test("an inner team has the outer one's model and knowledge, and hooks fire for rows and steps", async (t) => {
  const { team, server } = await fixture(t);
  const seen = [];
  const hooks = (whose) => ({
    onTaskComplete: (task, { index }) => seen.push(`${whose} ${task.name} ${index}`),
  });
  await team([each(team([ask('write')], hooks('inner')))], {
    llm: 'other-model',
    knowledge: 'Be brief.',
    ...hooks('outer'),
  }).start({ list: ['a'] });
  assert.equal(server.requests[0].body.model, 'other-model');
  assert.match(server.prompts()[0], /Be brief/);
  assert.deepEqual(seen, ['inner write 0', 'outer each 0']);
});

test('events name the step and the row that it runs for', async (t) => {
  const { job } = await tickets(t);
  const seen = [];
  for await (const { type, task, index, within } of job(ticketSteps()).stream())
    if (index === 1 && type !== 'token') seen.push([type, task, within?.index].join(' ').trim());
  const call = (name, ...more) =>
    ['taskStart', 'request', 'response', 'taskEnd', ...more].map((type) => `${type} tickets.${name} 1`);
  assert.deepEqual(seen, [
    'taskStart tickets',
    ...call('sort', 'route'),
    ...call('reply'),
    'taskEnd tickets',
  ]);
});

test('cancelling stops every row, and the report has those that finished', async (t) => {
  const controller = new AbortController();
  const { team } = await fixture(t);
  const wait = ({ item, signal }) =>
    item === 'a' || new Promise((resolve) => signal.addEventListener('abort', resolve));
  const sent = t.mock.fn(() => 'sent');
  const crew = team([
    each(team([step('wait', wait), step('send', sent)]), { callback: () => controller.abort() }),
  ]);
  const report = await crew.run({ list: ['a', 'b'] }, { signal: controller.signal });
  assert.deepEqual([report.status, report.tasks[0].raw, sent.mock.callCount()], ['cancelled', 'sent', 1]);
});

test('rows wait out an outage at the step that met it, and repeat nothing', async (t) => {
  let refusals = 0;
  const { team, server } = await fixture(t, (prompt) =>
    prompt.startsWith('second') && !prompt.includes('0') && ++refusals <= 4 ? failure(503) : 'fine',
  );
  const sent = t.mock.fn(() => 'sent');
  const inner = team([ask('first'), step('send', sent), ask('second {{item}}', { maxRetries: 1 })]);
  const report = await team([each(inner, { concurrency: 1 })]).run({ list: [0, 1, 2, 3, 4, 5, 6] });
  assert.deepEqual([report.status, report.outputs], ['completed', Array(7).fill('fine')]);
  assert.deepEqual(
    [sent.mock.callCount(), firstLines(server).filter((line) => line === 'first').length],
    [7, 7],
  );
  assert.equal(
    report.tasks.reduce((sum, { usage }) => sum + usage.requests, 0),
    server.requests.length,
  );
});

test('a server error in one row is no outage, and its step is reported', async (t) => {
  const { team } = await fixture(t, (prompt) => (prompt.startsWith('second 1') ? failure(500) : 'fine'));
  const inner = team([ask('first'), ask('second {{item}}', { name: 'second', maxRetries: 1 })]);
  const { tasks } = await team([each(inner, { concurrency: 1 })]).run({ list: [0, 1, 2] });
  assert.deepEqual(
    tasks.map(({ status }) => status),
    ['completed', 'failed', 'completed'],
  );
  assert.deepEqual(
    tasks[1].steps.map(({ status }) => status),
    ['completed', 'failed'],
  );
  assert.match(tasks[1].error.message, /^Step "second": /);
});

test('a loop stops when row after row fails alike in a later step', async (t) => {
  const { team, server } = await fixture(t, (prompt) =>
    prompt.startsWith('second') ? failure(400) : 'fine',
  );
  const list = Array.from({ length: 500 }, (_, at) => at);
  await assert.rejects(
    team([each(team([ask('first'), ask('second')]))]).start({ list }),
    /items in a row failed alike/,
  );
  assert.ok(server.requests.length <= 2 * (32 + 16));
});

test('a dry run counts each step for each row, and the diagram has the team within its task', async (t) => {
  const { job, server } = await tickets(t);
  const { ok, tasks, requests } = await job(ticketSteps()).run(undefined, { dryRun: true });
  assert.deepEqual(
    tasks.map(({ name, rows, requests: own }) => [name, rows, own]),
    [
      ['tickets', 3, 0],
      ['tickets.sort', null, 3],
      ['tickets.order', null, 3],
      ['tickets.reply', null, 3],
    ],
  );
  assert.deepEqual([ok, requests, server.requests.length], [true, 9, 0]);
  assert.equal(tasks[3].samples[0], 'Answer this [sort.topic] complaint: refund shoes');
  assert.match(
    job(ticketSteps()).toMermaid(),
    /subgraph t0 \["tickets<br>each row of a file"\]\n[^]*t0_t0 -->\|"angry"\| t0_t2\n[^]*end/,
  );
});

test('options that a team could not honour are refused when it is built', () => {
  const inner = (options, more) => new Team({ tasks: [named('step', options)], ...more });
  const cases = [
    [{ team: {} }, /team must be a Team/],
    [{ team: inner(), agent: new Agent({ instructions: 'x' }) }, /agent cannot go beside team/],
    [{ team: inner(), needsApproval: true }, /needsApproval cannot go beside team/],
    [{ team: inner({}, { budget: { requests: 1 } }) }, /its team has a budget/],
    [{ team: inner({ outputFile: 'a.txt' }), loopOver: 'list' }, /every row would write its outputFile/],
  ];
  for (const [options, message] of cases)
    assert.throws(() => new Team({ tasks: [new Task(options)] }), message);
});

test('a row that fails in a cycle keeps its last draft, and one that goes on does not', async (t) => {
  const { job, lines } = await tickets(t);
  const cycle = (handler, options) => [
    step('write', handler, { rerun: true, nextTasks: 'check', ...options }),
    step('check', () => 'revise', { rerun: true, routing: { revise: 'write', ok: 'exit' } }),
  ];
  const once = ({ results }) => (results.write ? explode() : 'draft');
  const run = async (steps, options) =>
    (
      await job(cycle(once), {
        limit: 1,
        overwrite: true,
        team: new Team({ tasks: steps, ...options }),
      }).run()
    ).tasks[0];

  for (const row of [
    () =>
      run(
        cycle(() => 'draft'),
        { maxSteps: 2 },
      ),
    () => run(cycle(once)),
  ]) {
    const { status, parsed } = await row();
    assert.deepEqual([status, parsed], ['failed', { write: 'draft', check: 'revise' }]);
    assert.match(lines()[1], /,draft,revise,failed,/);
  }
  const { status, parsed } = await run(cycle(once, { onError: 'continue' }));
  assert.deepEqual([status, parsed.write], ['degraded', undefined]);
  assert.doesNotMatch(lines()[1], /draft/);
});

test('a bare field of a listed item gets the same advice with a handler in the team as without', async (t) => {
  const { team } = await fixture(t);
  for (const first of [[], [step('first', () => 'done')]])
    await assert.rejects(
      team([each(team([...first, 'Say {{text}}']))]).start({ list: [{ text: 'hi' }] }),
      /\{\{text}} is not a variable. For a field, write \{\{item.text}}/,
    );
});
