import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { Agent, Guardrail, Team } from 'praisonai';
import { tempFolder } from '../support/index.mjs';
import { MODELS as PRICED, meteringServer, tokensIn } from '../support/metering/index.mjs';

const prose = (tokens, word = 'rule') => `${word.padEnd(7, '.')} `.repeat(tokens / 2).trim();
const POLICY = prose(5120);
const rowsOf = (count) => Array.from({ length: count }, (_, at) => `ticket ${at}: ${prose(40, 'text')}`);

const CLAUDE = 'claude-haiku-5-5';
const sdk = (make) => (server) => ({ llm: make({ apiKey: 'test-key', baseURL: `${server.origin}/v1` }) });
const WITH_BREAKPOINTS = {
  'Chat Completions': (server) => server.options('gpt-6-luna'),
  Responses: (server) => ({ ...server.options('gpt-6-luna'), api: 'responses' }),
  Anthropic: (server) => server.options(CLAUDE),
  "the AI SDK's OpenAI": sdk((options) => createOpenAI(options)('gpt-6-luna')),
  "the AI SDK's Anthropic": sdk((options) => createAnthropic(options)(CLAUDE)),
};
const MODELS = {
  ...WITH_BREAKPOINTS,
  'an earlier OpenAI model': (server) => server.options('gpt-4o-mini'),
  Gemini: (server) => server.options('gemini-3.8-flash'),
};

const agentOf = (options) => new Agent({ instructions: 'You sort tickets.', verbose: false, ...options });
function teamOf(agent, task, rows, options) {
  const tasks = [{ name: 'sort', description: 'Sort {{item}}', loopOver: 'rows', ...task }];
  return new Team({ agents: [agentOf(agent)], tasks, variables: { rows }, verbose: false, ...options });
}
async function run(...given) {
  const report = await teamOf(...given).run();
  assert.equal(report.status, 'completed');
  return report;
}
function assertLeast(server, shared = tokensIn(POLICY)) {
  const [{ usd }, least] = [server.bill(), server.least({ shared })];
  assert.ok(usd <= least * 1.05, `${usd} against ${least}`);
}
const textsOf = ({ body }) => [body.messages[0].content].flat().map((part) => part.text ?? part);

for (const [name, optionsOf] of Object.entries(MODELS)) {
  describe(`${name}: within 5% of the least`, () => {
    const places = {
      instructions: [{ instructions: POLICY }, { description: '{{item}}' }],
      description: [{}, { description: `${POLICY}\nSort {{item}}, please.` }],
      'expected output': [{}, { expectedOutput: POLICY }],
    };
    for (const [place, [agent, task]] of Object.entries(places)) {
      test(`with the policy in the ${place}`, async (t) => {
        const server = await meteringServer(t);
        await run({ ...optionsOf(server), ...agent }, task, rowsOf(40));
        assertLeast(server);
      });
    }
  });
}

for (const [name, optionsOf] of Object.entries(WITH_BREAKPOINTS)) {
  describe(name, () => {
    test('one row, one task, one message and rows that share nothing write nothing', async (t) => {
      const server = await meteringServer(t);
      const long = { ...optionsOf(server), instructions: POLICY };
      await run(long, {}, rowsOf(1));
      await run(long, { loopOver: undefined, description: 'Sort it.' });
      await agentOf(long).chat('Hello');
      await run(optionsOf(server), {}, [prose(2000, 'one'), prose(2000, 'two')]);
      assert.deepEqual([server.bill().calls, server.bill().written], [5, 0]);
    });

    test('each round of tools reads what the one before wrote', async (t) => {
      const calls = (id) => ({ calls: [{ id, name: 'find', arguments: '{}' }] });
      const server = await meteringServer(t, { script: [calls('a'), calls('b'), 'Done'] });
      const find = () => prose(600, 'found');
      await agentOf({ ...optionsOf(server), instructions: POLICY, tools: [find] }).chat('Find it.');
      const [first, second, third] = server.requests.map(({ usage }) => usage);
      assert.deepEqual([second.read, third.read], [first.input, second.input]);
    });

    test('a chat writes from its second message on', async (t) => {
      const server = await meteringServer(t);
      const agent = agentOf({ ...optionsOf(server), instructions: POLICY });
      for (const message of ['one', 'two', 'three', 'four']) await agent.chat(message);
      const usages = server.requests.map(({ usage }) => usage);
      assert.deepEqual(
        usages.map(({ read }) => read),
        [0, 0, usages[1].input, usages[2].input],
      );
    });
  });
}

test('the shared sections go first, and the report shows what was sent', async (t) => {
  const server = await meteringServer(t, { script: [POLICY, 'ok'] });
  const tasks = [
    { name: 'policy', description: 'Write the policy.' },
    { name: 'sort', description: 'Sort "{{item}}" now.', expectedOutput: 'A word', loopOver: 'rows' },
  ];
  const agents = [agentOf(server.options(CLAUDE))];
  const report = await new Team({ agents, tasks, variables: { rows: ['a', 'b'] }, verbose: false }).run();
  const shared = `Expected output:\nA word\n\nResult of "policy":\n${POLICY}\n\nTask:\nSort `;
  assert.deepEqual(textsOf(server.requests[1]), [shared, '"a" now.']);
  assert.equal(report.tasks[1].prompt, `${shared}"a" now.`);
});

test('a short prompt, and any for a model object, keeps its order', async (t) => {
  const server = await meteringServer(t);
  await run(server.options(CLAUDE), { expectedOutput: 'A word' }, ['a', 'b']);
  assert.ok(server.requests.some(({ last }) => last === 'Sort a\n\nExpected output:\nA word'));
  const llm = { generateText: ({ messages }) => ({ text: messages.at(-1).content }) };
  const report = await run({ llm }, { expectedOutput: POLICY }, ['a', 'b']);
  assert.equal(report.tasks[0].raw, `Sort a\n\nExpected output:\n${POLICY}`);
});

test("each step of a row's team writes once, and not the row's own results", async (t) => {
  const server = await meteringServer(t, { script: ({ index }) => `answer ${index}` });
  const steps = ['sort', 'reply'].map((name) => ({ name, description: `${name} {{item}}` }));
  const team = new Team({ agents: [agentOf(server.options(CLAUDE))], tasks: steps, verbose: false });
  const tasks = [{ name: 'rows', description: `${POLICY}\nFor {{item}}`, loopOver: 'rows', team }];
  await new Team({ tasks, variables: { rows: rowsOf(20) }, verbose: false }).run();
  assert.equal(server.bill().calls, 40);
  assertLeast(server);
});

test('a file that every row has is shared, and one of its own is not', async (t) => {
  const image = (text) => `data:image/png;base64,${btoa(`\x89PNG\r\n\x1a\n${text}`)}`;
  for (const [images, files] of [
    [[image('all')], 1000],
    [['{{item.image}}'], 0],
  ]) {
    const server = await meteringServer(t);
    const rows = ['a', 'b', 'c'].map((name) => ({ name, image: image(name) }));
    await run(server.options(CLAUDE), { description: `${POLICY} {{item.name}}`, images }, rows);
    const { written, read } = server.bill();
    assert.deepEqual([Math.round((written - tokensIn(POLICY)) / 100) * 100, read], [files, 2 * written]);
  }
});

test('guardrails that change the text do not misplace the breakpoint', async (t) => {
  const description = `Mail boss@example.com. ${POLICY} Sort {{item}}`;
  let calls = 0;
  for (const [change, writes] of [
    [(text) => text.replaceAll('ticket', 'a much longer word'), 1],
    [(text) => text.replace('boss@example.com', '[address]').replace('ticket', 'é'), 1],
    [(text) => `${calls++} ${text}`, 0],
  ]) {
    const server = await meteringServer(t);
    const input = new Guardrail({
      name: 'change',
      check: (text) => ({ status: 'passed', modifiedContent: change(text) }),
    });
    await run({ ...server.options(CLAUDE), guardrails: { input } }, { description }, rowsOf(10));
    const usages = server.requests.map(({ usage }) => usage);
    assert.equal(usages.filter(({ written }) => written).length, writes);
    assert.ok(usages.filter(({ read }) => read).length >= 8 * writes);
  }
});

test('a first call that fails hands the duty on', async (t) => {
  const server = await meteringServer(t, { script: [{ status: 400, message: 'No.' }, 'ok'] });
  await teamOf({ ...server.options(CLAUDE), instructions: POLICY }, {}, rowsOf(10)).run();
  assert.equal(server.bill().calls, 9);
  assert.equal(server.requests.filter(({ usage }) => usage?.written).length, 1);
});

test('so does one that is cancelled', async (t) => {
  const server = await meteringServer(t, { script: [() => {}, 'ok'] });
  const [agent, controller] = [{ ...server.options(CLAUDE), instructions: POLICY }, new AbortController()];
  const first = teamOf(agent, {}, rowsOf(5)).run(undefined, { signal: controller.signal });
  await server.received(1);
  const second = run(agent, {}, rowsOf(5));
  controller.abort();
  await Promise.all([first.catch(() => {}), second]);
  assert.equal(server.requests.filter(({ usage }) => usage?.written).length, 1);
});

test('a server that refuses breakpoints gets none from then on', async (t) => {
  const server = await meteringServer(t, {
    models: { 'gpt-6-other': PRICED['gpt-6-luna'] },
    script: ({ body }) =>
      body.prompt_cache_options
        ? { status: 400, message: "Unknown parameter: 'prompt_cache_options'." }
        : 'ok',
  });
  await run({ ...server.options('gpt-6-other'), instructions: POLICY }, {}, rowsOf(10));
  assert.equal(server.requests.length, 11);
});

test('tools that are never called soon cost no write', async (t) => {
  const server = await meteringServer(t);
  const rows = ['a', 'b', 'c', 'd'].map((word) => prose(2000, word));
  await run({ ...server.options(CLAUDE), tools: [function find() {}] }, { concurrency: 1 }, rows);
  assert.equal(server.requests.filter(({ usage }) => usage.written).length, 1);
});

test('a row and a task with the same prompt share a cached answer', async (t) => {
  const server = await meteringServer(t);
  const agents = [agentOf({ ...server.options(CLAUDE), cache: true })];
  const runTask = (task) =>
    new Team({
      agents,
      tasks: [{ ...task, expectedOutput: POLICY }],
      variables: { rows: ['a', 'b'] },
      verbose: false,
    }).run();
  await runTask({ description: 'Sort {{item}}', loopOver: 'rows' });
  await runTask({ description: 'Sort a' });
  assert.equal(server.bill().calls, 2);
});

test('an answer that was stored with no layout is found with one', async (t) => {
  const server = await meteringServer(t);
  const store = `sqlite:${join(tempFolder(t), 'runs.db')}`;
  const options = { runId: 'one' };
  const shared = { expectedOutput: POLICY };
  await teamOf(server.options(CLAUDE), { ...shared, description: 'Sort a', loopOver: undefined }, [], {
    store,
  }).run(undefined, options);
  await teamOf(server.options(CLAUDE), shared, ['a', 'b'], { store }).run(undefined, options);
  assert.equal(server.bill().calls, 2);
});

test("Anthropic's cache reads do not count against tokensPerMinute", { timeout: 60_000 }, async (t) => {
  const server = await meteringServer(t);
  // Counted whole, these rows would take 100 s.
  const agent = { ...server.options(CLAUDE), instructions: POLICY, rateLimit: { tokensPerMinute: 600_000 } };
  await run(agent, {}, rowsOf(200));
  assert.equal(server.bill().calls, 200);
});

test('fixed knowledge is shared, and what is searched for is not', async (t) => {
  const server = await meteringServer(t);
  const knowledgeBase = { search: (query) => [`About ${query}`] };
  const agent = { ...server.options(CLAUDE), instructions: POLICY, knowledgeBase };
  await run(agent, { knowledge: ['Be fair.'] }, ['a', 'b']);
  assert.deepEqual(textsOf(server.requests[0]), [
    'Knowledge:\nBe fair.\n\nTask:\nSort ',
    'a\n\nKnowledge:\nAbout Sort a',
  ]);
});
