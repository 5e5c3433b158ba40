import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Agent, AgentFlow, db, LLMGuardrail, Router, Team, tool } from 'praisonai';
import { gate, rejection } from '../support/fixture.mjs';
import {
  captureWarnings,
  modelServer,
  runNode,
  scriptFolder,
  silence,
  tempFolder,
} from '../support/index.mjs';
import { calls, collect, linesOf, resultsOf, toolNamesOf } from '../support/tool-calls.mjs';

/** Calls the first tool that is offered, passes what it is to judge, and numbers every other answer. */
function script(prompt, request, index) {
  const [name] = toolNamesOf(request);
  if (name && resultsOf(request).length === 0) return calls(name, { prompt: 'Inner.' });
  return prompt.startsWith('Judge') ? '{"reason":"Fine.","passed":true}' : `answer ${index + 1}`;
}

async function setUp(t, replies = script) {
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
  const team = (tasks, options) => new Team({ tasks: [tasks].flat(), store, verbose: false, ...options });
  const judge = () =>
    new LLMGuardrail({ name: 'judge', instructions: 'Be strict.', llm: 'test-model', llmConfig });
  return { server, agent, team, judge, sent: () => server.requests.length };
}

const rows = (count) => ({ rows: Array.from({ length: count }, (_, index) => `row ${index}`) });
const overRows = (handler) => ({ name: 'rows', loopOver: 'rows', handler });
const asTool = (execute) => tool({ name: 'ask', parameters: { type: 'object' }, execute });

/** Each makes a task in which `helper` is asked, and says how many requests that takes in all. */
const ways = {
  'start()': ({ helper }) => [1, { handler: () => helper.start('Hi.') }],
  'chat() after a timer': ({ helper }) => [1, { handler: () => nextTurn().then(() => helper.chat('Hi.')) }],
  'stream()': ({ helper }) => [1, { handler: () => collect(helper.stream('Hi.')) }],
  'execute()': ({ helper }) => [1, { handler: () => helper.execute({ description: 'Hi.' }) }],
  'a team': ({ helper, team }) => [1, { handler: () => team({ description: 'Hi.', agent: helper }).start() }],
  'a flow': ({ helper }) => [
    1,
    {
      handler: () =>
        new AgentFlow('flow')
          .agent(helper)
          .run('Hi.')
          .then(() => ''),
    },
  ],
  'a router': ({ helper }) => [
    1,
    { handler: () => new Router({ routes: [{ agent: helper, keywords: ['Hi'] }] }).route('Hi.') },
  ],
  'a tool': ({ helper, agent }) => [3, { agent: agent({ tools: [asTool(() => helper.start('Hi.'))] }) }],
  'an agent in tools': ({ helper, agent }) => [3, { agent: agent({ tools: [helper] }) }],
  'a team in tools': ({ helper, agent, team }) => [
    3,
    { agent: agent({ tools: [team({ description: 'Hi.', agent: helper })] }) },
  ],
  'a judge': ({ helper, judge }) => [2, { agent: helper, guardrails: judge() }],
};

for (const [name, way] of Object.entries(ways)) {
  const setUpWay = async (t, replies) => {
    const given = await setUp(t, replies);
    const [requests, task] = way({ ...given, helper: given.agent({ name: 'helper' }) });
    return { ...given, requests, task: { name: 'outer', description: 'Go.', ...task } };
  };

  test(`${name} counts in the usage and the events of its task`, async (t) => {
    const { team, task, requests, sent } = await setUpWay(t);
    const events = await collect(team(task).stream());
    const { report } = events.at(-1);
    assert.deepEqual(
      [report.status, sent(), report.usage.requests, report.tasks[0].usage.totalTokens],
      ['completed', requests, requests, requests * 10],
    );
    const spans = (type) =>
      events.filter((one) => one.type === type && one.task === 'outer').map((one) => one.span);
    assert.equal(new Set(spans('request')).size, requests);
    assert.deepEqual(spans('response'), spans('request'));
    assert.equal(events.filter(({ nested }) => nested).length, 2);
  });

  test(`${name} keeps to the budget, and a resumed run pays for nothing twice`, async (t) => {
    const { team, task, requests, sent } = await setUpWay(t);
    const run = (limit) => team(task, { budget: { requests: limit } }).run(undefined, { runId: 'run' });
    assert.deepEqual([(await run(0)).status, sent()], ['budget_exceeded', 0]);
    for (let paid = 1; paid <= requests; paid++)
      assert.deepEqual(
        [(await run(1)).status, sent()],
        [paid < requests ? 'budget_exceeded' : 'completed', paid],
      );
  });

  test(`${name} is cancelled with the run`, async (t) => {
    const inner = name === 'a judge' || name.includes('tool') ? 1 : 0;
    const { team, task, server } = await setUpWay(t, (...given) =>
      given[2] === inner ? silence : script(...given),
    );
    const stop = new AbortController();
    const running = team(task).run(undefined, { signal: stop.signal });
    await server.received(inner + 1);
    stop.abort();
    assert.equal((await running).status, 'cancelled');
    await server.requests[inner].closed;
  });
}

test('a handler that catches the refusal still leaves the run over budget, and is not stored', async (t) => {
  const { agent, team, sent } = await setUp(t);
  const helper = agent();
  const task = { ...overRows(({ item }) => helper.start(item).catch(() => 'fallback')), maxRetries: 3 };
  const first = await team(task, { budget: { requests: 5 } }).run(rows(23), { runId: 'run' });
  assert.deepEqual([first.status, first.usage.requests, sent()], ['budget_exceeded', 5, 5]);
  const second = await team(task).run(rows(23), { runId: 'run' });
  assert.deepEqual([second.status, second.outputs.includes('fallback'), sent()], ['completed', false, 23]);
});

test('completion hooks that the budget cut short run again on resume, and no call is paid for twice', async (t) => {
  const { agent, team, sent } = await setUp(t);
  const [helper, logged] = [agent(), []];
  const onTaskComplete = async (task, { raw }) =>
    logged.push([raw, await helper.start(`A ${raw}`), await helper.start(`B ${raw}`)]);
  const crew = team(
    { loopOver: 'list', handler: ({ item }) => item, concurrency: 1 },
    { hooks: { onTaskComplete }, budget: { requests: 3 } },
  );
  const statuses = [];
  for (const _ of [1, 2, 3, 4])
    statuses.push((await crew.run({ list: [...'abcd'] }, { runId: 'run' })).status);
  assert.deepEqual(statuses, ['budget_exceeded', 'budget_exceeded', 'completed', 'completed']);
  assert.deepEqual([logged.map(([raw]) => raw), sent()], [[...'abcd'], 8]);
});

for (const hook of ['onTaskStart', 'onTaskComplete']) {
  test(`a call in ${hook} counts, and keeps to the budget`, async (t) => {
    const { agent, team, sent } = await setUp(t);
    const helper = agent();
    const hooks = { [hook]: () => helper.start('Hi.') };
    const report = await team({ handler: () => 'done' }, { hooks }).run();
    assert.deepEqual([report.usage.requests, report.tasks[0].usage.requests], [1, 1]);
    const error = await rejection(
      team({ handler: () => 'done' }, { hooks, budget: { requests: 0 } }).start(),
    );
    assert.deepEqual([error.code, error.report.status, sent()], ['BUDGET_EXCEEDED', 'budget_exceeded', 1]);
  });
}

test('a nested team keeps its own budget and its own runId', async (t) => {
  const { agent, team, sent } = await setUp(t);
  const inner = team(
    { description: '{{item}}', loopOver: 'rows', agent: agent() },
    { budget: { requests: 2 } },
  );
  const handler = async () => (await inner.run(rows(3), { runId: 'inner' })).status;
  const outer = team({ handler }, { budget: { requests: 9 } });
  const reports = [await outer.run(), await outer.run()];
  assert.deepEqual(
    reports.map(({ status, outputs, usage }) => [status, outputs[0], usage.requests]),
    [
      ['completed', 'budget_exceeded', 2],
      ['completed', 'completed', 1],
    ],
  );
  assert.equal(sent(), 3);
});

test('two runs at once each count their own calls', async (t) => {
  const { agent, team } = await setUp(t);
  const helper = agent();
  const loop = team(overRows(({ item }) => nextTurn().then(() => helper.start(item))));
  const reports = await Promise.all([loop.run(rows(3)), loop.run(rows(5)), helper.start('Alone.')]);
  assert.deepEqual([reports[0].usage.requests, reports[1].usage.requests], [3, 5]);
});

test('a call that outlives its run goes on alone', async (t) => {
  const ended = gate();
  const { agent, team } = await setUp(t, () => ended.opened);
  const [helper, stop] = [agent(), new AbortController()];
  let late;
  const handler = () => void (late = helper.start('One.').then(() => helper.start('Two.')));
  await team({ handler }, { budget: { requests: 1 } }).run(undefined, { signal: stop.signal });
  stop.abort();
  ended.open('ok');
  assert.equal(await late, 'ok');
});

test('a handler that goes on after its run was cancelled sends nothing', async (t) => {
  const { agent, team, sent } = await setUp(t);
  const [helper, stop, ended, reason] = [agent(), new AbortController(), gate(), new Error('Stop.')];
  const inner = team({ description: 'Hi.', agent: helper });
  let late;
  const handler = () => {
    stop.abort(reason);
    const all = () => [helper.start('Hi.'), helper.execute({ description: 'Hi.' }), inner.start()];
    return (late = ended.opened.then(() => Promise.all(all().map((call) => rejection(call)))));
  };
  await team({ handler }).run(undefined, { signal: stop.signal });
  ended.open();
  assert.deepEqual([await late, sent()], [[reason, reason, reason], 0]);
});

test('an agent behind a model object is one request, which does not wait for itself', async (t) => {
  const { agent, team } = await setUp(t);
  const helper = agent();
  const llm = { modelId: 'wrapper', generateText: async () => ({ text: await helper.start('Hi.') }) };
  const task = { description: 'Go.', agent: new Agent({ llm, verbose: false }) };
  const report = await team(task, { budget: { tokens: 1e4 } }).run();
  assert.deepEqual([report.outputs, report.usage.requests], [['answer 1'], 1]);
});

test("chat() keeps each item's turns apart, after what the agent knew before", async (t) => {
  const { agent, team, server } = await setUp(t, () => 'ok');
  const helper = agent();
  await helper.chat('Before.');
  const task = overRows(({ item }) => helper.chat(item).then(() => helper.chat('More.')));
  await team(task, { concurrency: 1 }).run(rows(2));
  assert.deepEqual(
    linesOf(server.requests.at(-1)).filter((line) => line.startsWith('user')),
    ['user: Before.', 'user: row 1', 'user: More.'],
  );
  assert.equal(helper.getHistory().length, 2);
});

test("chat() adds to the agent's history outside a loop, in a session, and if the item built the agent", async (t) => {
  const { agent, team } = await setUp(t);
  const [plain, stored] = [agent(), agent({ db: db('memory:') })];
  const handler = async () => {
    const own = agent();
    await Promise.all([own.chat('Hi.'), stored.chat('Hi.')]);
    return own.getHistory().length;
  };
  const { outputs } = await team([{ handler: () => plain.chat('Hi.') }, overRows(handler)]).run(rows(1));
  assert.deepEqual([plain.getHistory().length, stored.getHistory().length, outputs[1]], [2, 2, '2']);
});

test("a new version of a task asks its handler's agents again", async (t) => {
  const { agent, team } = await setUp(t);
  const helper = agent();
  const run = (version) =>
    team({ name: 'ask', version, handler: () => helper.start('Hi.') }).start(undefined, { runId: 'run' });
  assert.deepEqual([await run(1), await run(1), await run(2)], [['answer 1'], ['answer 1'], ['answer 2']]);
});

test('a handler that failed after its calls does not pay for them again, even once it is mended', async (t) => {
  const { agent, team, sent } = await setUp(t);
  let used = 0;
  const [helper, user] = [agent(), agent({ name: 'user', tools: [asTool(() => ++used)] })];
  const inner = team({ description: 'Hi.', agent: helper });
  const answers = [];
  const ask = async () => {
    const same = [await helper.start('Same.'), await helper.start('Same.')];
    answers.push([same, await user.chat('Use it.'), await user.chat('More.'), await inner.start()]);
  };
  const run = (handler, options) =>
    team({ name: 'ask', handler }).run(undefined, { runId: 'run', ...options });
  assert.equal((await run(() => ask().then(() => Promise.reject(new Error('Bug.'))))).status, 'failed');
  const [paid, report] = [sent(), await run(ask)];
  assert.deepEqual([report.status, report.usage.requests, sent(), used], ['completed', 0, paid, 1]);
  assert.deepEqual(answers[1], answers[0]);
  assert.deepEqual(answers[0][0], ['answer 1', 'answer 2']);
  await run(ask, { redo: ['ask'] });
  assert.notDeepEqual(answers[2][0], answers[0][0]);
});

test('equal rows keep their own answers', async (t) => {
  const { agent, team } = await setUp(t);
  const helper = agent();
  let failing = 1;
  const handler = ({ item, index }) =>
    index === failing ? Promise.reject(new Error('No.')) : helper.start(item);
  const run = () => team(overRows(handler)).run({ rows: ['a', 'a'] }, { runId: 'run' });
  await run();
  failing = -1;
  assert.deepEqual((await run()).outputs, ['answer 1', 'answer 2']);
});

for (const name of ['writer', undefined]) {
  test(`a handler is replayed until ${name ? 'a named' : 'an unnamed'} agent that it used is edited`, async (t) => {
    const { server, sent } = await setUp(t);
    const cwd = scriptFolder(
      t,
      `import { Agent, Team } from 'praisonai';
      const llmConfig = { baseUrl: '${server.baseUrl}', apiKey: 'test' };
      const agent = (name, instructions) => new Agent({ name, instructions, llm: 'test-model', llmConfig, verbose: false });
      for (const given of process.argv.slice(2)) {
        const [instructions, unused] = given.split(' ');
        if (unused) agent(undefined, unused);
        const [steady, writer] = [agent('steady', 'Help.'), agent(${JSON.stringify(name)}, instructions)];
        let effects = 0;
        const handler = async ({ item }) => {
          effects++;
          await agent('built inside', item).start(item);
          return (await steady.start(item)) + (await writer.start(item));
        };
        const tasks = [{ name: 'rows', loopOver: 'rows', handler }];
        await new Team({ tasks, verbose: false }).run({ rows: ['a', 'b'] }, { runId: 'run' });
        console.log(effects);
      }`,
    );
    const effects = async (...runs) =>
      (await runNode(['main.mjs', ...runs], { cwd })).stdout.trim().split('\n').join();
    assert.deepEqual([await effects('Write.'), sent()], ['2', 6]);
    assert.deepEqual([await effects('Write. Other.'), sent()], ['0', 6]);
    assert.deepEqual([await effects('Rhyme.', 'Rhyme.', 'Sing.'), sent()], ['2,0,2', 10]);
  });
}

test('another agent of the same name is no edit to the one that a handler holds', async (t) => {
  const { agent, team } = await setUp(t);
  const ran = [];
  const build = (instructions) => {
    const writer = agent({ instructions });
    return () => (ran.push(instructions), writer.start('Hi.'));
  };
  const run = (handler) => team({ name: 'write', handler }).start(undefined, { runId: 'run' });
  const handler = build('Write.');
  await run(handler);
  const other = agent({ instructions: 'Other.' });
  await run(handler);
  await other.start();
  assert.deepEqual(ran, ['Write.']);
  await run(build('Rhyme.'));
  await run(build('Write.'));
  assert.deepEqual(ran, ['Write.', 'Rhyme.', 'Write.']);
});

for (const isRebuilt of [false, true]) {
  test(`a resumed run gives ${isRebuilt ? 'a rebuilt' : 'the same'} agent the history of an unbroken one`, async (t) => {
    const { agent, team, server, sent } = await setUp(t);
    let [helper, isBroken] = [agent(), true];
    const tasks = [
      () => helper.chat('Forget.'),
      () => helper.clearHistory().then(() => helper.chat('One.')),
      () => helper.chat('Two.'),
      () => helper.chat('Three.').then(() => (isBroken ? assert.fail() : helper.chat('Four.'))),
    ].map((handler) => ({ handler }));
    await team(tasks).run(undefined, { runId: 'run' });
    if (isRebuilt) helper = agent();
    const stranger = agent();
    isBroken = false;
    await team(tasks).start(undefined, { runId: 'run' });
    assert.deepEqual(
      server.requests
        .at(-1)
        .body.messages.slice(1)
        .map(({ content }) => content),
      ['One.', 'answer 2', 'Two.', 'answer 3', 'Three.', 'answer 4', 'Four.'],
    );
    assert.deepEqual([sent(), helper.getHistory().length, stranger.getHistory()], [5, 8, []]);
  });
}

test('an agent has its history after a run in which every handler was replayed', async (t) => {
  const { server, sent } = await setUp(t);
  const cwd = scriptFolder(
    t,
    `import { Agent, Team } from 'praisonai';
    const agent = new Agent({ llm: 'test-model', baseUrl: '${server.baseUrl}', apiKey: 'test', verbose: false });
    await new Team({ tasks: [{ handler: () => agent.chat('Hi.') }], verbose: false }).start('', { runId: 'run' });
    console.log(agent.getHistory().map(({ content }) => content).join());`,
  );
  for (const _ of [1, 2])
    assert.deepEqual([(await runNode(['main.mjs'], { cwd })).stdout, sent()], ['Hi.,answer 1\n', 1]);
});

for (const [name, talk] of Object.entries({
  'at once': (helper, item) =>
    Promise.all([helper.chat(item), helper.chat('B')]).then(() => helper.chat('C')),
  'in turn': (helper, item) =>
    helper
      .chat(item)
      .then(() => helper.chat('B'))
      .then(() => helper.chat('C')),
})) {
  test(`chats made ${name} are neither paid for nor put in a session twice`, async (t) => {
    const { agent, team, sent } = await setUp(t);
    const helper = agent({ db: db('memory:'), tools: [asTool(() => 'used')] });
    const task = overRows(({ item }) => talk(helper, item).then(() => assert.fail()));
    await team(task).run(rows(2), { runId: 'run' });
    const paid = sent();
    await team(task).run(rows(2), { runId: 'run' });
    assert.equal(sent(), paid);
    await helper.start('Read the session.');
    assert.equal(helper.getHistory().length, 12);
  });
}

const echoConversation = (_, { body }) =>
  body.messages.flatMap(({ role, content }) => (role === 'user' ? content : [])).join('+');

test('an answer is not replayed once an earlier handler says something else to its agent', async (t) => {
  const { agent, team, sent } = await setUp(t, echoConversation);
  const run = (text) => {
    const helper = agent();
    const tasks = [
      { handler: ({ variables }) => helper.chat(variables.text) },
      { handler: () => helper.chat('Sum') },
      overRows(({ item }) => helper.start(item)),
    ];
    return team(tasks).start({ text, ...rows(1) }, { runId: 'run' });
  };
  await run('X');
  for (const _ of [1, 2]) assert.deepEqual([await run('Y'), sent()], [['Y', 'Y+Sum', 'Y+Sum+row 0'], 6]);
});

test('equal rows of a nested team keep their own conversations', async (t) => {
  const { agent, team } = await setUp(t);
  const [helper, secondEnded, results] = [agent(), gate(), []];
  const inner = team(
    overRows(async ({ item, index }) => {
      const first = await helper.chat(item);
      if (index === 0 && results.length === 0) await secondEnded.opened;
      return first + (await helper.chat('More.').finally(secondEnded.open));
    }),
  );
  const handler = async () => assert.fail(String(results.push(await inner.start({ rows: ['a', 'a'] }))));
  for (const _ of [1, 2]) await team({ handler }).run(undefined, { runId: 'run' });
  assert.deepEqual(results[1], results[0]);
});
