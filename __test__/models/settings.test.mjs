import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { Agent, Team } from 'praisonai';
import { recordedModel } from 'praisonai/testing';
import { captureWarnings, tempFolder } from '../support/index.mjs';
import { MODELS, meteringServer } from '../support/metering/index.mjs';

const agentOf = (options) => new Agent({ instructions: 'You help.', verbose: false, ...options });
const teamOf = (agent, task, options) =>
  new Team({ agents: [agent], tasks: [{ description: 'Help.', ...task }], verbose: false, ...options });
const pick = (body, like) => Object.fromEntries(Object.keys(like).map((name) => [name, body[name]]));
const sdk = (make) => (server) => ({ llm: make({ apiKey: 'test-key', baseURL: `${server.origin}/v1` }) });

const CALL = { calls: [{ id: 'a', name: 'find', arguments: '{}' }] };
const tools = [
  function other() {},
  function find() {
    return 'found';
  },
];
const ALL = { reasoning: 'low', topP: 0.5, seed: 7, stop: ['END'], serviceTier: 'flex' };
const OF_CHAT = { reasoning_effort: 'low', seed: 7, stop: ['END'], service_tier: 'flex' };
const OF_CLAUDE = {
  thinking: { type: 'adaptive' },
  output_config: { effort: 'low' },
  stop_sequences: ['END'],
};
const choiceOf = (body) => body.tool_choice ?? body.toolConfig?.functionCallingConfig;

const FORMATS = {
  'Chat Completions': {
    options: (server) => server.options('gpt-6-luna'),
    sent: { ...OF_CHAT, top_p: 0.5 },
    lacks: [],
    choices: ['none', 'required', { type: 'function', function: { name: 'find' } }],
  },
  Responses: {
    options: (server) => ({ ...server.options('gpt-6-luna'), api: 'responses' }),
    sent: {
      reasoning: { effort: 'low' },
      top_p: 0.5,
      service_tier: 'flex',
      seed: undefined,
      stop: undefined,
    },
    lacks: ['seed', 'stop'],
    choices: ['none', 'required', { type: 'function', name: 'find' }],
  },
  Anthropic: {
    options: (server) => server.options('claude-haiku-5-5'),
    sent: { ...OF_CLAUDE, top_p: undefined, seed: undefined, service_tier: undefined },
    lacks: ['topP', 'seed', 'serviceTier'],
    choices: [{ type: 'none' }, { type: 'any' }, { type: 'tool', name: 'find' }],
  },
  Gemini: {
    options: (server) => server.options('gemini-3.8-flash'),
    sent: {
      generationConfig: {
        thinkingConfig: { thinkingLevel: 'LOW' },
        topP: 0.5,
        seed: 7,
        stopSequences: ['END'],
      },
      serviceTier: 'flex',
    },
    lacks: [],
    choices: [{ mode: 'NONE' }, { mode: 'ANY' }, { mode: 'ANY', allowedFunctionNames: ['find'] }],
  },
  "the AI SDK's OpenAI": {
    options: sdk((options) => createOpenAI(options).chat('gpt-6-luna')),
    sent: OF_CHAT,
    lacks: ['topP'],
    choices: ['none', 'required', { type: 'function', function: { name: 'find' } }],
  },
  "the AI SDK's Anthropic": {
    options: sdk((options) => createAnthropic(options)('claude-haiku-5-5')),
    sent: OF_CLAUDE,
    lacks: ['topP', 'seed', 'serviceTier'],
  },
};

for (const [name, { options, sent, lacks, choices }] of Object.entries(FORMATS)) {
  describe(name, () => {
    test('each setting is sent or gets a notice', async (t) => {
      const [server, warnings] = [await meteringServer(t), captureWarnings(t)];
      await agentOf({ ...options(server), ...ALL }).chat('Hello');
      assert.deepEqual(pick(server.requests[0].body, sent), sent);
      assert.deepEqual(
        Object.keys(ALL).filter((setting) => warnings.join().includes(setting)),
        lacks,
      );
    });

    for (const [at, toolChoice] of ['none', 'required', { tool: 'find' }].entries()) {
      if (!choices) break;
      test(`toolChoice ${JSON.stringify(toolChoice)} holds until a tool is called`, async (t) => {
        const server = await meteringServer(t, { script: at === 0 ? 'ok' : [CALL, 'ok'] });
        assert.equal(await agentOf({ ...options(server), tools, toolChoice }).chat('Hello'), 'ok');
        const [first, second = 'auto'] = server.requests.map(({ body }) => choiceOf(body));
        assert.deepEqual([first, second], [choices[at], 'auto']);
      });
    }
  });
}

test('models that take no level get a budget', async (t) => {
  const models = {
    'claude-haiku-4-5': MODELS['claude-haiku-5-5'],
    'gemini-2.5-flash': MODELS['gemini-3.8-flash'],
  };
  const server = await meteringServer(t, { models });
  for (const llm of Object.keys(models))
    await agentOf({ ...server.options(llm), reasoning: 'medium', maxTokens: 5000 }).chat('Hello');
  const [claude, gemini] = server.requests.map(({ body }) => body);
  assert.deepEqual(claude.thinking, { type: 'enabled', budget_tokens: 4000 });
  assert.deepEqual(gemini.generationConfig, {
    maxOutputTokens: 5000,
    thinkingConfig: { thinkingBudget: 8192 },
  });
});

test("a task's settings win, for that task only, and a model object is given them", async () => {
  const seen = [];
  const generateText = ({ seed, topP, providerOptions }) => ({
    text: `${seen.push({ seed, topP, providerOptions })}`,
  });
  const agent = agentOf({
    llm: { generateText },
    seed: 1,
    topP: 0.5,
    providerOptions: { a: { b: 1, c: 1 } },
  });
  const tasks = [{ description: 'One', seed: 0, providerOptions: { a: { c: 2 } } }, 'Two'];
  await new Team({ agents: [agent], tasks, verbose: false }).start();
  assert.deepEqual(seen, [
    { seed: 0, topP: 0.5, providerOptions: { a: { b: 1, c: 2 } } },
    { seed: 1, topP: 0.5, providerOptions: { a: { b: 1, c: 1 } } },
  ]);
});

test('providerOptions are merged beside what the engine sends', async (t) => {
  const server = await meteringServer(t, { script: '{"a":1}' });
  const providerOptions = { text: { verbosity: 'low' }, include: ['x'], metadata: {}, user: null };
  const outputSchema = { type: 'object', properties: { a: { type: 'integer' } }, required: ['a'] };
  await agentOf({ ...FORMATS.Responses.options(server), providerOptions, outputSchema }).chat('Hello');
  const { text, include, metadata, user } = server.requests[0].body;
  assert.deepEqual(
    [text.verbosity, text.format.type, include, metadata, user],
    ['low', 'json_schema', ['reasoning.encrypted_content', 'x'], {}, null],
  );
});

test('bad settings are refused with their names', async () => {
  const bad = [
    [{ reasoning: 'hard' }, /reasoning must be/],
    [{ topP: 2 }, /topP must be/],
    [{ seed: 1.5 }, /seed must be/],
    [{ stop: [''] }, /stop must be/],
    [{ toolChoice: 'find' }, /toolChoice must be/],
    [{ providerOptions: { at: new Date() } }, /providerOptions must be/],
    [{ providerOptions: { stream: false } }, /providerOptions.stream cannot be set/],
    [{ providerOptions: { text: null } }, /providerOptions.text must be an object/],
    [{ providerOptions: { generation_config: { candidate_count: 2 } } }, /candidate_count cannot be set/],
  ];
  for (const [options, message] of bad) {
    assert.throws(() => agentOf(options), { code: 'INVALID_OPTION', message });
    await assert.rejects(async () => teamOf(agentOf(), options).start(), { code: 'INVALID_OPTION', message });
  }
  const llm = { generateText: () => assert.fail('It was called.') };
  for (const options of [{ toolChoice: 'required' }, { tools, toolChoice: { tool: 'lost' } }])
    await assert.rejects(agentOf({ llm, ...options }).chat('Hello'), {
      code: 'INVALID_OPTION',
      message: /toolChoice/,
    });
});

test('an AI SDK model takes providerOptions by provider, and no others', async (t) => {
  const server = await meteringServer(t);
  const chat = (providerOptions) =>
    agentOf({ ...FORMATS["the AI SDK's OpenAI"].options(server), providerOptions }).chat('Hello');
  await chat({ openai: { user: 'ada' } });
  await assert.rejects(chat({ user: 'ada' }), /providerOptions.user would be ignored/);
  assert.deepEqual(
    server.requests.map(({ body }) => body.user),
    ['ada'],
  );
});

test('a server that ignores toolChoice is noticed, and a forbidden tool does not run', async (t) => {
  const [server, warnings] = [await meteringServer(t, { script: ['ok', CALL] }), captureWarnings(t)];
  const ran = [];
  const find = () => ran.push('find');
  const chat = (toolChoice) =>
    agentOf({ ...server.options('gpt-4o-mini'), tools: [find], toolChoice }).chat('Hi');
  await chat('required');
  assert.match(warnings.join(), /without the tool that toolChoice demands/);
  await assert.rejects(chat('none'), { code: 'BAD_RESPONSE' });
  assert.deepEqual(ran, []);
});

test('a refused topP is left out from then on, with a notice', async (t) => {
  const refusal = {
    status: 400,
    message: "Unsupported parameter: 'top_p' is not supported with this model.",
  };
  const server = await meteringServer(t, { script: ({ body }) => (body.top_p ? refusal : 'ok') });
  const [agent, warnings] = [agentOf({ ...server.options('gpt-6-luna'), topP: 0.5 }), captureWarnings(t)];
  for (const message of ['one', 'two']) await agent.chat(message);
  assert.deepEqual([server.requests.length, warnings.length], [3, 1]);
});

test('a change of tier repeats no stored, cached or recorded answer, and one of seed does', async (t) => {
  const [server, folder] = [await meteringServer(t), tempFolder(t)];
  const { llm, ...llmConfig } = server.options('gpt-6-luna');
  const [plain, cached] = [false, true].map((cache) => agentOf({ llm, llmConfig, cache }));
  const recorded = () =>
    agentOf({ llm: recordedModel(join(folder, 'answers.json'), { mode: 'auto', llm, llmConfig }) });
  const store = `sqlite:${join(folder, 'runs.db')}`;
  for (const start of [
    (task) => teamOf(plain, task, { store }).start(undefined, { runId: 'one' }),
    (task) => teamOf(cached, task).start(),
    (task) => teamOf(recorded(), task).start(),
  ]) {
    const before = server.requests.length;
    for (const task of [{ serviceTier: 'flex' }, {}, { serviceTier: 'priority' }, { seed: 1 }])
      await start(task);
    const sent = server.requests.slice(before).map(({ body }) => body.service_tier ?? body.seed);
    assert.deepEqual(sent, ['flex', 1]);
  }
});

describe('flex with no capacity', () => {
  const FULL = { status: 429, code: 'resource_unavailable', message: 'Resource Unavailable' };

  for (const [llm, full] of [
    ['gpt-6-luna', FULL],
    ['gemini-3.8-flash', { status: 503, message: 'Overloaded' }],
  ]) {
    test(`${llm} is waited for with no attempt spent`, async (t) => {
      const server = await meteringServer(t, { script: [full, full, 'ok'] });
      const { tasks } = await teamOf(
        agentOf({ ...server.options(llm), serviceTier: 'flex', maxRetries: 1 }),
      ).run();
      assert.deepEqual([tasks[0].raw, tasks[0].attempts, server.requests.length], ['ok', 1, 3]);
    });
  }

  test('it holds no other request back, and can be cancelled', { timeout: 20_000 }, async (t) => {
    const server = await meteringServer(t, {
      script: [{ ...FULL, headers: { 'retry-after': '100' } }, 'ok'],
    });
    const [options, controller] = [
      { ...server.options('gpt-6-luna'), serviceTier: 'flex' },
      new AbortController(),
    ];
    const waiting = agentOf(options).chat('One', { signal: controller.signal });
    await server.received(1);
    for (const message of ['Two', 'Three']) assert.equal(await agentOf(options).chat(message), 'ok');
    controller.abort();
    await assert.rejects(waiting, { name: 'AbortError' });
  });

  test('maxWait ends the wait', async (t) => {
    const server = await meteringServer(t, { script: FULL });
    const agent = agentOf({
      ...server.options('gpt-6-luna'),
      serviceTier: 'flex',
      rateLimit: { maxWait: 100 },
    });
    await assert.rejects(agent.chat('Hello'), { code: 'RATE_LIMITED', message: /flex tier had no capacity/ });
    assert.equal(server.requests.length, 1);
  });
});
