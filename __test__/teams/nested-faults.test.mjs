import assert from 'node:assert/strict';
import { AsyncResource } from 'node:async_hooks';
import { join } from 'node:path';
import { test } from 'node:test';
import { Agent, Team } from 'praisonai';
import {
  captureWarnings,
  modelServer,
  runNode,
  scriptFolder,
  silence,
  tempFolder,
} from '../support/index.mjs';
import { collect } from '../support/tool-calls.mjs';

async function setUp(t, replies) {
  captureWarnings(t);
  const server = await modelServer(t, replies);
  const store = `sqlite:${join(tempFolder(t), 'runs.db')}`;
  const llmConfig = { baseUrl: server.baseUrl, apiKey: 'test' };
  const agent = (options) =>
    new Agent({
      name: t.name,
      instructions: 'Help.',
      llm: 'test-model',
      llmConfig,
      verbose: false,
      ...options,
    });
  const team = (task, options) => new Team({ tasks: [task], store, verbose: false, ...options });
  return { server, agent, team, sent: () => server.requests.length };
}

const rows = (count) => ({ rows: Array.from({ length: count }, (_, index) => `row ${index}`) });
const overRows = (handler) => ({ name: 'rows', loopOver: 'rows', concurrency: 1, handler });
const refusal = (status) => (response) =>
  response.writeHead(status, { 'retry-after-ms': '1' }).end('{"error":{"message":"No."}}');
const outputSchema = { type: 'object', properties: { kind: { type: 'string' } }, required: ['kind'] };

for (const [code, reply, streak] of [
  ['AUTHENTICATION', refusal(401), 2],
  ['INVALID_OUTPUT', 'Prose.', 32],
  ['SERVER_ERROR', refusal(503), 32],
]) {
  for (const callee of ['an agent', 'a team']) {
    test(`a handler's loop stops after ${streak} rows in which ${callee} fails with ${code}`, async (t) => {
      const { agent, team } = await setUp(t, () => reply);
      const helper = agent({ outputSchema, maxRetries: 1 });
      const inner = callee === 'a team' ? team({ description: 'Hi.', agent: helper, maxRetries: 1 }) : helper;
      let calls = 0;
      const { status, tasks } = await team(overRows(({ item }) => (calls++, inner.start(item)))).run(
        rows(100),
      );
      assert.deepEqual([status, tasks.at(-1).error.code, calls], ['failed', code, streak]);
      const { error } = tasks[0];
      assert.deepEqual([error.code, error.cause.code], ['HANDLER_FAILED', code]);
    });
  }
}

test("a handler's own errors stop no loop, and a success ends a streak", async (t) => {
  const { agent, team, sent } = await setUp(t, () => refusal(401));
  const helper = agent();
  await team(overRows(({ item }) => helper.start(item).catch(() => assert.fail('Mine.')))).run(rows(40));
  assert.equal(sent(), 40);
  await team(overRows(({ item, index }) => (index % 2 ? helper.start(item) : 'Fine.'))).run(rows(40));
  assert.equal(sent(), 60);
});

test('a handler is replayed until a team that it called is edited', async (t) => {
  const { server, sent } = await setUp(t);
  const cwd = scriptFolder(
    t,
    `import { Agent, Team } from 'praisonai';
    const llmConfig = { baseUrl: '${server.baseUrl}', apiKey: 'test' };
    const [description, llm, redacts] = process.argv.slice(2);
    const guardrails = redacts && (() => ({ status: 'passed', modifiedContent: 'redacted' }));
    const agents = [new Agent({ instructions: 'Help.', llmConfig, verbose: false })];
    const inner = new Team({ llm, agents, tasks: [{ description, guardrails }], verbose: false });
    let [effects, outputs] = [0];
    for (const _ of [1, 2, 3]) {
      const handler = async () => (effects++, (await inner.start())[0]);
      outputs = await new Team({ tasks: [{ handler }], verbose: false }).start(undefined, { runId: 'run' });
    }
    console.log(effects, outputs[0]);`,
  );
  const run = async (...given) => [(await runNode(['main.mjs', ...given], { cwd })).stdout.trim(), sent()];
  assert.deepEqual(await run('Write.', 'small'), ['1 answer 1', 1]);
  assert.deepEqual(await run('Write.', 'small'), ['0 answer 1', 1]);
  assert.deepEqual(await run('Rhyme.', 'small'), ['1 answer 2', 2]);
  assert.deepEqual(await run('Rhyme.', 'large'), ['1 answer 3', 3]);
  assert.deepEqual(await run('Rhyme.', 'large', 'yes'), ['1 redacted', 3]);
});

test('a call that the budget refuses has no request or response event', async (t) => {
  const { agent, team } = await setUp(t);
  const helper = agent();
  for (const task of [
    { handler: ({ item }) => helper.start(item) },
    { agent: helper, description: '{{item}}' },
  ]) {
    const events = await collect(
      team({ loopOver: 'rows', ...task }, { budget: { requests: 2 } }).stream(rows(10)),
    );
    const count = (wanted) => events.filter(({ type }) => type === wanted).length;
    assert.deepEqual(
      [count('request'), count('response'), events.at(-1).report.status],
      [2, 2, 'budget_exceeded'],
    );
  }
});

test('a stored answer that the task of its handler rejects is asked for again by a retry', async (t) => {
  const { agent, team, sent } = await setUp(t, ['Bad.', 'Good.']);
  const helper = agent();
  const task = { handler: () => helper.start('Hi.'), guardrails: (text) => text !== 'Bad.' };
  const run = async (more) => [
    (await team({ ...task, ...more }).run(undefined, { runId: 'run' })).status,
    sent(),
  ];
  assert.deepEqual(
    [await run(), await run()],
    [
      ['failed', 1],
      ['failed', 1],
    ],
  );
  assert.deepEqual(await run({ maxRetries: 2 }), ['completed', 2]);
});

test("a bound function stays with its row in another row's context", async (t) => {
  const { agent, team, server } = await setUp(t);
  const [helper, queue] = [agent(), []];
  const drain = async () => {
    for (const job of queue) await job();
  };
  const add = (job) => new Promise((resolve) => queue.push(() => job().then(resolve)) === 3 && drain());
  const handler = ({ item }) => add(AsyncResource.bind(() => helper.chat(item)));
  await team({ ...overRows(handler), concurrency: 3 }).run(rows(3));
  assert.deepEqual(
    server.requests.map(({ body }) => body.messages.length),
    [2, 2, 2],
  );
});

test('completion hooks whose call was cancelled run again on resume, once', async (t) => {
  const { agent, team, server, sent } = await setUp(t, ['First.', silence, 'Second.']);
  const [helper, logged, stop] = [agent(), [], new AbortController()];
  const onTaskComplete = async () => logged.push([await helper.start('A'), await helper.start('B')]);
  const crew = team(
    overRows(({ item }) => item),
    { hooks: { onTaskComplete } },
  );
  const running = crew.run(rows(1), { runId: 'run', signal: stop.signal });
  await server.received(2);
  stop.abort();
  assert.equal((await running).status, 'cancelled');
  for (const _ of [1, 2]) await crew.run(rows(1), { runId: 'run' });
  assert.deepEqual([logged, sent()], [[['First.', 'Second.']], 3]);
});

test("getHistory() and clearHistory() cover an item's own turns", async (t) => {
  const { agent, team } = await setUp(t);
  const helper = agent();
  const history = () => helper.getHistory().map(({ content }) => content);
  await helper.chat('Before');
  const handler = async ({ item, index }) => {
    await helper.chat(item);
    if (index === 2) await helper.clearHistory();
    return history().join();
  };
  assert.deepEqual(await team(overRows(handler)).start(rows(3)), [
    'Before,answer 1,row 0,answer 2',
    'Before,answer 1,row 1,answer 3',
    '',
  ]);
});
