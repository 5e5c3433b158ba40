// What an evaluation runs, what it leaves alone, and how it ends.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Agent, evaluate, Memory, Task, Team } from 'praisonai';
import { ask, rejection } from '../support/fixture.mjs';
import { failure, modelServer } from '../support/index.mjs';
import { BY_LABEL, sorter, ticketFixture, tickets, Topic } from './tickets.mjs';

const TWO = { ...BY_LABEL, sample: 5, variants: { current: {}, cheap: { llm: 'weak' } } };
const sorted = (prompts) => prompts.filter((prompt) => prompt.startsWith('Sort')).toSorted();
const firstWords = (server) => {
  const counts = {};
  for (const [word] of server.prompts().map((prompt) => prompt.match(/\w+/)))
    counts[word] = (counts[word] ?? 0) + 1;
  return counts;
};

test('each variant gets the prompt of a real run, and what it needs runs once', async (t) => {
  const shapes = {
    sequence: (sort, clean) => [[ask('guide'), clean, sort, ask('later')], {}, { guide: 1, Clean: 5 }],
    neighbours: (sort) => [
      [ask('guide'), ask('beside', { async: true }), { ...sort, async: true }],
      {},
      { guide: 1 },
    ],
    batch: (sort) => [[ask('one', { async: true }), ask('two', { async: true }), sort], {}, { two: 1 }],
    parallel: (sort) => [
      [ask('guide'), ask('apart'), { ...sort, dependsOn: ['guide'] }],
      { process: 'parallel' },
      { guide: 1 },
    ],
    otherSource: (sort) => [
      [
        { name: 'load', handler: () => ({ variables: { list: [1, 2] } }) },
        ask('other', { loopOver: 'list' }),
        sort,
      ],
      {},
      {},
    ],
    wholeResults: (sort, clean) => [[clean, ask('guide'), sort], {}, { Clean: 20, guide: 1 }],
    routes: (sort) => [
      [
        ask('guide', { nextTasks: ['apart', 'sort'] }),
        ask('apart', { nextTasks: 'exit' }),
        { ...sort, nextTasks: 'later' },
        ask('later'),
      ],
      {},
      { guide: 1 },
    ],
    start: (sort) => [[sort, ask('later')], { process: 'workflow' }, {}],
  };
  for (const [name, shape] of Object.entries(shapes)) {
    const { team, sort, server, inputFile } = await ticketFixture(t, { rows: tickets(20) });
    const [tasks, options, needed] = shape(sort, { name: 'clean', description: 'Clean {{text}}', inputFile });
    await evaluate(team(tasks, options), TWO);
    assert.deepEqual(firstWords(server), { ...needed, Sort: 10 }, name);
    const evaluated = sorted(server.prompts());
    await team(tasks, options).start();
    const real = server
      .prompts()
      .slice(evaluated.length + Object.values(needed).reduce((sum, n) => sum + n, 0));
    assert.ok(evaluated.every((prompt) => real.includes(prompt)) && new Set(evaluated).size === 5, name);
  }
});

test('a step is scored on the rows that reach it, and a row that fails before it is wrong', async (t) => {
  const script = (prompt, request) => {
    if (!prompt.startsWith('Screen')) return sorter(prompt, request);
    const id = Number(prompt.match(/\d+/));
    return id === 1 ? failure(400) : id % 4 ? 'real' : 'spam';
  };
  const { team, inputFile, server } = await ticketFixture(t, { rows: tickets(12), script });
  const routing = { billing: 'pay', delivery: 'exit', other: 'exit' };
  const sort = new Task({ name: 'sort', description: 'Sort: {{text}}', outputSchema: Topic, routing });
  const screen = { name: 'screen', description: 'Screen {{text}}', routing: { real: sort, spam: 'bin' } };
  const steps = team([screen, ask('bin', { nextTasks: 'exit' }), sort, ask('pay')], { store: undefined });
  const own = team([{ name: 'tickets', inputFile, team: steps }]);
  for (const task of ['tickets.sort', 'sort', sort]) {
    const { variants, notReached } = await evaluate(own, { ...TWO, task, sample: 12 });
    const { current, cheap } = variants;
    assert.deepEqual([notReached, current.rows, current.correct, cheap.correct], [[0, 4, 8], 9, 8, 3]);
    assert.deepEqual([current.failed, current.misses[0].index], [1, 1]);
  }
  assert.deepEqual(firstWords(server), { Screen: 36, Sort: 48 });
  assert.equal(sort.status, 'pending');
});

test("one variant's failure does not reach another", async (t) => {
  const script = (prompt, request) => (request.body.model === 'weak' ? 'no JSON' : sorter(prompt, request));
  const { team, sort, inputFile } = await ticketFixture(t, { script });
  const step = { ...sort, inputFile: undefined, onError: 'stop', maxRetries: 1 };
  const variants = { cheap: { llm: 'weak' }, current: {} };
  for (const task of [
    { ...step, inputFile },
    { name: 'rows', inputFile, team: team([step], { store: undefined }) },
  ]) {
    const { cheap, current } = (await evaluate(team([task]), { ...TWO, variants })).variants;
    assert.deepEqual([cheap.accuracy, cheap.failed, current.accuracy], [0, 5, 1]);
  }
});

test("it writes none of the team's files or memory, and fires no hooks", async (t) => {
  const { team, sort, server, folder, inputFile } = await ticketFixture(t);
  const [cleaned, done, memory, fired] = [
    join(folder, 'clean.csv'),
    join(folder, 'done.csv'),
    new Memory(),
    [],
  ];
  const hook = () => fired.push('hook');
  const tasks = [
    {
      name: 'clean',
      description: 'Clean {{item}}',
      inputFile,
      outputFile: cleaned,
      keepResults: false,
      callback: hook,
    },
    {
      ...sort,
      description: 'Sort {{output}}',
      inputFile: cleaned,
      outputFile: done,
      limit: 2,
      callback: hook,
    },
  ];
  const result = await evaluate(team(tasks, { memory, onTaskStart: hook }), TWO);
  assert.deepEqual(
    [existsSync(cleaned), existsSync(done), fired, await memory.search('ticket')],
    [false, false, [], []],
  );
  assert.deepEqual([firstWords(server), result.available], [{ Clean: 5, Sort: 10 }, 90]);
  assert.ok(!server.prompts().join().includes('label'));
  assert.equal(result.variants.current.accuracy, 1);
  for (const { index, item } of result.variants.cheap.misses) assert.equal(item.id, `${index}`);
  assert.ok(result.variants.cheap.misses.length > 0);
});

test('a cascade is left out, so the model answers every row', async (t) => {
  const rows = tickets(1500).map(({ id, label }) => ({ text: `ticket ${id % 3}`, label }));
  const { team, sort, server } = await ticketFixture(t, { rows });
  await evaluate(team([{ ...sort, cascade: { agreement: 0.8 } }]), { ...BY_LABEL, sample: 1000 });
  assert.equal(server.requests.length, 1000);
});

test("an agent's memory is searched and not added to", async (t) => {
  const { team, agent, sort, server } = await ticketFixture(t);
  const added = [];
  const remembering = (note) => agent({ memory: { search: () => [note], add: (text) => added.push(text) } });
  const variants = { ...TWO.variants, other: { agent: remembering('its own note') } };
  await evaluate(team([{ ...sort, agent: remembering('the first note') }]), { ...TWO, variants });
  const shown = (note) => server.prompts().filter((prompt) => prompt.includes(note)).length;
  assert.deepEqual([shown('the first note'), shown('its own note'), added], [10, 5, []]);
});

test("an earlier handler can publish the rows, and find a result by the user's own task", async (t) => {
  const { team, sort } = await ticketFixture(t);
  const size = new Task({ name: 'size', handler: () => '30' });
  const load = {
    name: 'load',
    handler: ({ resultOf }) => ({ variables: { rows: tickets(Number(resultOf(size).raw)) } }),
  };
  const listed = {
    ...sort,
    description: '{{item.text}}',
    inputFile: undefined,
    loopOver: 'rows',
    dependsOn: [load],
  };
  const result = await evaluate(team([size, load, listed]), { ...TWO, task: listed });
  assert.deepEqual([result.available, result.variants.current.accuracy], [30, 1]);
});

test("an iterable's rows keep their indexes", async (t) => {
  const { team, sort } = await ticketFixture(t);
  const own = team([{ ...sort, description: '{{item.text}}', inputFile: undefined, loopOver: 'rows' }]);
  const { variants, available } = await evaluate(own, { ...TWO, input: { rows: tickets(500).values() } });
  assert.deepEqual(variants, (await evaluate(own, { ...TWO, input: { rows: tickets(500) } })).variants);
  assert.equal(available, 500);
});

test('with a runId nothing is paid for twice, also by the full run of any variant, and costs stay known', async (t) => {
  for (const isStep of [false, true]) {
    const { team, agent, sort, server, inputFile } = await ticketFixture(t, { rows: tickets(20) });
    const teamOf = (own) =>
      team([
        isStep
          ? { name: 'rows', inputFile, team: team([{ ...own, inputFile: undefined }], { store: undefined }) }
          : own,
      ]);
    const options = { ...TWO, runId: 'job', budget: { prices: { input: 1000, output: 1000 } } };
    const error = await rejection(
      evaluate(teamOf(sort), { ...options, budget: { ...options.budget, requests: 4 } }),
    );
    assert.deepEqual(
      [error.name, error.code, error.report.status],
      ['TeamError', 'BUDGET_EXCEEDED', 'budget_exceeded'],
    );
    const [first, again] = [await evaluate(teamOf(sort), options), await evaluate(teamOf(sort), options)];
    assert.deepEqual([server.requests.length, again.usd, again.variants], [10, 0, first.variants]);
    assert.ok(Math.abs(again.variants.cheap.projectedUsd - 0.2) < 1e-9);
    await teamOf({ ...sort, agent: agent({ llm: 'weak' }) }).start(undefined, { runId: 'job' });
    await teamOf(sort).start(undefined, { runId: 'job' });
    assert.equal(server.requests.length, 40);
  }
});

test('variants that send equal requests each have their own answers, also after a resume', async (t) => {
  const { team, sort, server } = await ticketFixture(t);
  const options = { ...TWO, runId: 'job' };
  await evaluate(team([sort]), { ...options, variants: { current: {} } });
  await evaluate(team([sort]), { ...options, variants: { short: { maxTokens: 9 }, current: {}, again: {} } });
  assert.deepEqual(
    [server.requests.length, server.requests.filter(({ body }) => /:9\b/.test(JSON.stringify(body))).length],
    [15, 5],
  );
});

test('a cancel, a stop, a refused key or a dead server gives no score', async (t) => {
  const stop = new AbortController();
  let reply;
  const { team, sort, inputFile } = await ticketFixture(t, { script: (...asked) => reply(...asked) });
  const own = { ...sort, maxRetries: 1, outageTimeout: 0 };
  const asStep = {
    name: 'rows',
    inputFile,
    outageTimeout: 0,
    team: team([{ ...sort, maxRetries: 1, inputFile: undefined }], { store: undefined }),
  };
  for (const task of [own, asStep])
    for (const [status, code] of [
      [401, 'AUTHENTICATION'],
      [500, 'SERVER_ERROR'],
    ]) {
      reply = (prompt, request) =>
        request.body.model === 'weak' ? failure(status) : sorter(prompt, request);
      await assert.rejects(evaluate(team([task]), TWO), { name: 'TeamError', code });
    }
  const stopper = { handler: () => ({ stopWorkflow: true }) };
  await assert.rejects(evaluate(team([stopper, own]), TWO), /did not finish: Its run ended as stopped/);
  reply = () => failure(400);
  await assert.rejects(evaluate(team([ask('guide'), own]), TWO), /did not finish/);
  reply = (...asked) => (stop.abort(new Error('enough')), sorter(...asked));
  await assert.rejects(evaluate(team([own]), { ...TWO, signal: stop.signal }), /^Error: enough/);
});

test('a task that needs approval waits for it', async (t) => {
  const { team, sort, server } = await ticketFixture(t);
  const [own, options] = [team([{ ...sort, needsApproval: true }]), { ...BY_LABEL, sample: 3, runId: 'job' }];
  const { code, report } = await rejection(evaluate(own, options));
  assert.deepEqual([code, server.requests.length], ['AWAITING_APPROVAL', 0]);
  const approvals = Object.fromEntries(report.approvals.map(({ id }) => [id, true]));
  assert.equal((await evaluate(own, { ...options, approvals })).variants.current.correct, 3);
});

test("a variant on another server is not sent the agent's key", async (t) => {
  const [{ sort, server }, other] = [await ticketFixture(t), await modelServer(t, sorter)];
  const agents = [new Agent({ baseUrl: server.baseUrl, apiKey: 'first-key' })];
  const variants = { cheap: { llm: 'weak' }, elsewhere: { baseUrl: other.baseUrl } };
  await evaluate(new Team({ agents, tasks: [sort], verbose: false }), { ...TWO, variants });
  const keys = ({ requests }) => requests.map(({ headers }) => headers.authorization === 'Bearer first-key');
  assert.deepEqual([keys(server), keys(other)], [Array(5).fill(true), Array(5).fill(false)]);
});

test('the page shows what rows and answers hold as text', async (t) => {
  const { team } = await ticketFixture(t);
  const markup = '</dd><script>alert(1)</script>';
  const own = team([{ name: markup, loopOver: 'rows', handler: () => `a${markup}` }]);
  const input = { rows: [{ text: markup, label: markup }, { label: '__proto__' }] };
  const result = await evaluate(own, {
    task: markup,
    expected: '{{label}}',
    input,
    variants: { [markup]: {} },
  });
  const page = result.toHTML();
  assert.ok(!/<script|https?:/.test(page) && page.includes('&#60;script&#62;alert(1)'));
  assert.deepEqual(Object.keys(result.variants[markup].confusion.output), [markup, '__proto__']);
  assert.deepEqual(structuredClone(result), result);
});
