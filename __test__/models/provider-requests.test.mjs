// Where each provider's requests go, which key goes with them, and the form that schemas take.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Agent, KnowledgeBase, tool } from 'praisonai';
import { z } from 'zod';
import {
  CITY,
  FORMATS,
  anthropic,
  chat,
  formatFixture,
  gemini,
  responses,
} from '../support/formats/index.mjs';
import { completion, event, json, raw, recordingServer, setEnv } from '../support/index.mjs';
import { countsOf } from '../support/fixture.mjs';

const NUMBER = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
const keysOf = ({ headers }) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => /authorization|api-key/.test(name)));

/** The request that an agent with `options` makes. */
async function requestOf(t, format, options, text = 'fine') {
  const { server, agent } = await formatFixture(t, format, [text]);
  await agent(typeof options === 'function' ? options(server.origin) : options).chat('hi');
  return server.requests[0];
}

describe('providers by name', () => {
  const bearer = { authorization: 'Bearer own-key' };
  for (const [llm, urlVariable, keyVariable, path, keys = bearer, format = chat] of [
    [
      'anthropic/m',
      'ANTHROPIC_BASE_URL',
      'ANTHROPIC_API_KEY',
      '/v1/messages',
      { 'x-api-key': 'own-key' },
      anthropic,
    ],
    [
      'google/m',
      'GOOGLE_GEMINI_BASE_URL',
      'GEMINI_API_KEY',
      '/v1beta/models/m:streamGenerateContent?alt=sse',
      { 'x-goog-api-key': 'own-key' },
      gemini,
    ],
    ['ollama/m', 'OLLAMA_BASE_URL', 'OLLAMA_API_KEY', '/v1/chat/completions'],
    ['lmstudio/m', 'LMSTUDIO_BASE_URL', 'LMSTUDIO_API_KEY', '/v1/chat/completions'],
    ['groq/m', 'GROQ_BASE_URL', 'GROQ_API_KEY', '/openai/v1/chat/completions'],
    ['openrouter/m', 'OPENROUTER_BASE_URL', 'OPENROUTER_API_KEY', '/chat/completions'],
    ['deepseek/m', 'DEEPSEEK_BASE_URL', 'DEEPSEEK_API_KEY', '/chat/completions'],
    ['mistral/m', 'MISTRAL_BASE_URL', 'MISTRAL_API_KEY', '/chat/completions'],
    ['xai/m', 'XAI_BASE_URL', 'XAI_API_KEY', '/chat/completions'],
    ['together/m', 'TOGETHER_BASE_URL', 'TOGETHER_API_KEY', '/chat/completions'],
    [
      'azure/m',
      'AZURE_OPENAI_ENDPOINT',
      'AZURE_OPENAI_API_KEY',
      '/openai/v1/chat/completions',
      { 'api-key': 'own-key' },
    ],
  ]) {
    test(`${llm} goes to ${urlVariable} with ${keyVariable} and no other key`, async (t) => {
      const request = await requestOf(t, format, (origin) => {
        setEnv(t, { [urlVariable]: origin, [keyVariable]: 'own-key', OPENAI_API_KEY: 'sk-openai' });
        return { llm, baseUrl: undefined };
      });
      assert.deepEqual(
        [request.url, keysOf(request), request.body.model],
        [path, keys, format === gemini ? undefined : 'm'],
      );
    });
  }

  test('only the first slash splits a name', async (t) => {
    assert.equal(
      (await requestOf(t, chat, { llm: 'openrouter/anthropic/claude-x' })).body.model,
      'anthropic/claude-x',
    );
  });

  for (const llm of ['ollama/llama3.2', 'lmstudio/qwen', 'llama3.2', 'gpt-oss:20b']) {
    test(`${llm} on a local server needs no key, and is not sent OpenAI's`, async (t) => {
      setEnv(t, { OPENAI_API_KEY: 'sk-openai' });
      assert.deepEqual(keysOf(await requestOf(t, chat, { llm })), {});
    });
  }

  test("a local gateway gets OpenAI's key when the model's name or OPENAI_BASE_URL says so", async (t) => {
    setEnv(t, { OPENAI_API_KEY: 'own-key' });
    assert.deepEqual(keysOf(await requestOf(t, chat, { llm: 'openai/llama3.2' })), bearer);
    const named = (origin) => (setEnv(t, { OPENAI_BASE_URL: origin }), { llm: 'llama3.2' });
    assert.deepEqual(keysOf(await requestOf(t, chat, named)), bearer);
  });

  for (const [llm, code, message] of [
    ['groq/m', 'MISSING_API_KEY', /GROQ_API_KEY/],
    ['claude-x', 'MISSING_API_KEY', /ANTHROPIC_API_KEY/],
    ['azure/m', 'INVALID_OPTION', /AZURE_OPENAI_ENDPOINT/],
  ]) {
    test(`${llm} with nothing set fails before any request, naming the variable`, async () => {
      await assert.rejects(new Agent({ llm, verbose: false }).chat('hi'), { code, message });
    });
  }

  for (const [llm, fields] of [
    ['groq/m', ['max_tokens']],
    ['mistral/m', ['max_tokens']],
    ['ollama/m', ['max_tokens', 'stream_options']],
    ['xai/m', ['max_completion_tokens', 'stream_options']],
    ['azure/m', ['max_completion_tokens', 'stream_options']],
    ['gpt-6-sol', ['max_completion_tokens', 'stream_options']],
  ]) {
    test(`${llm} is sent ${fields.join(' and ')}`, async (t) => {
      const { body } = await requestOf(t, chat, { llm, maxTokens: 9, apiKey: 'key' });
      assert.deepEqual(
        Object.keys(body).filter((key) => /tokens|options/.test(key)),
        fields,
      );
    });
  }

  for (const [what, counts] of [
    ["Groq's usage under x_groq", { x_groq: { usage: { prompt_tokens: 20, completion_tokens: 9 } } }],
    [
      "xAI's reasoning, which only its total holds",
      { usage: { prompt_tokens: 20, completion_tokens: 5, total_tokens: 29 } },
    ],
  ]) {
    test(`${what} is counted`, async (t) => {
      const { run } = await formatFixture(t, chat, [
        raw(event({ ...completion('fine', { usage: null }), ...counts })),
      ]);
      assert.deepEqual(countsOf((await run('hi')).usage), {
        inputTokens: 20,
        outputTokens: 9,
        totalTokens: 29,
        requests: 1,
      });
    });
  }

  test('DeepSeek is sent reasoning_content on each earlier answer when there are tools', async (t) => {
    const { agent, weather, bodies } = await formatFixture(t, chat, ['fine']);
    const chatter = agent({ llm: 'deepseek/m', tools: [weather] });
    await chatter.chat('hi');
    await chatter.chat('again');
    assert.deepEqual(bodies()[1].messages[2], { role: 'assistant', content: 'fine', reasoning_content: '' });
  });
});

describe('paths', () => {
  for (const [format, options, base, path] of [
    [anthropic, { llm: 'claude-x' }, '/v1/', '/v1/messages'],
    [anthropic, { llm: 'claude-x' }, '/anthropic', '/anthropic/v1/messages'],
    [chat, { llm: 'claude-x', api: 'chat' }, '', '/v1/chat/completions'],
    [gemini, { llm: 'gemini-x', stream: false }, '/v1beta/openai', '/v1beta/models/gemini-x:generateContent'],
    [
      gemini,
      { llm: 'google/models/x' },
      '/gateway?team=a',
      '/gateway/v1beta/models/x:streamGenerateContent?team=a&alt=sse',
    ],
    [chat, { llm: 'gemini-x', api: 'chat' }, '', '/v1beta/openai/chat/completions'],
    [chat, { llm: 'gpt-5.4' }, '/v1', '/v1/chat/completions'],
    [
      responses,
      { llm: 'azure/m', llmConfig: { api: 'responses' }, api: undefined },
      '',
      '/openai/v1/responses',
    ],
    [
      chat,
      { llm: 'azure/m' },
      '/openai/deployments/m?api-version=1',
      '/openai/deployments/m/chat/completions?api-version=1',
    ],
  ]) {
    test(`${JSON.stringify(options)} at "${base}" posts to ${path}`, async (t) => {
      const { url } = await requestOf(t, format, (origin) => ({
        ...options,
        apiKey: 'key',
        baseUrl: origin + base,
      }));
      assert.equal(url, path);
    });
  }

  for (const [model, path] of [
    ['gemini-embedding-001', '/v1beta/openai/embeddings'],
    ['ollama/nomic-embed-text', '/v1/embeddings'],
  ]) {
    test(`embeddings of ${model} come from ${path}, with a bearer token`, async (t) => {
      const server = await recordingServer(t, json({ data: [{ index: 0, embedding: [1, 0] }] }));
      const base = new KnowledgeBase({ embeddings: { model, baseUrl: server.origin, apiKey: 'key' } });
      await base.add({ id: 'a', content: 'Whales sing.' });
      assert.deepEqual(
        [server.requests[0].url, keysOf(server.requests[0])],
        [path, { authorization: 'Bearer key' }],
      );
    });
  }

  test('an unknown api is refused', () => {
    assert.throws(() => new Agent({ api: 'messages' }), /api must be one of 'chat', 'responses'/);
  });
});

describe('settings', () => {
  for (const format of FORMATS) {
    test(`${format.name}: no sampling setting is sent unless it is set`, async (t) => {
      assert.doesNotMatch(JSON.stringify((await requestOf(t, format)).body), /temperature|top_?p|top_?k/i);
    });
  }

  test("Anthropic's required limit is one that the model allows", async (t) => {
    const limits = [];
    for (const llm of ['claude-opus-5', 'claude-opus-4-1', 'claude-3-haiku-20240307', 'anthropic/other']) {
      limits.push((await requestOf(t, anthropic, { llm })).body.max_tokens);
    }
    assert.deepEqual(limits, [64_000, 32_000, 4096, 8192]);
  });

  test('Anthropic has no image detail, and a warning says so', async (t) => {
    const { agent, warnings } = await formatFixture(t, anthropic, ['fine']);
    await agent({ vision: 'low' }).chat('hi');
    assert.match(warnings.join(), /image detail has no effect on claude-sonnet-4-6/);
  });

  for (const format of [anthropic, gemini]) {
    test(`${format.name}: a data URL that is not base64 fails before any request`, async (t) => {
      const { run, bodies } = await formatFixture(t, format, ['fine']);
      const { tasks } = await run({ description: 'look', images: ['data:image/svg+xml,<svg/>'] });
      assert.deepEqual([tasks[0].error.code, bodies()], ['BAD_IMAGE', []]);
    });
  }
});

describe('schemas', () => {
  const inPrompt = (schema) =>
    `help\n\nYour final answer is one JSON value that fits this JSON Schema, and nothing else:\n${JSON.stringify(schema)}`;
  const tools = [tool({ name: 'weather', description: 'Weather', parameters: CITY, execute: () => '' })];
  const RICH = {
    type: 'object',
    properties: {
      n: { type: 'integer', minimum: 1, description: 'A count' },
      code: { type: 'string', pattern: '^a' },
      kind: { oneOf: [{ const: 'a' }, { $ref: '#/definitions/other' }] },
      pattern: { type: 'array', items: { type: 'string', format: 'date' }, minItems: 2 },
    },
    required: ['n'],
    definitions: { other: { type: 'null' } },
  };

  test('Anthropic gets closed objects, with the bounds that it refuses in descriptions', async (t) => {
    const { body } = await requestOf(t, anthropic, { outputSchema: RICH }, '{"n":1}');
    assert.deepEqual(body.output_config.format.schema, {
      type: 'object',
      properties: {
        n: { type: 'integer', description: 'A count\n\nMust also fit: {"minimum":1}' },
        code: { type: 'string', description: 'Must also fit: {"pattern":"^a"}' },
        kind: { anyOf: [{ const: 'a' }, { $ref: '#/$defs/other' }] },
        pattern: {
          type: 'array',
          items: { type: 'string', format: 'date' },
          description: 'Must also fit: {"minItems":2}',
        },
      },
      required: ['n'],
      additionalProperties: false,
      $defs: { other: { type: 'null' } },
    });
  });

  test('Gemini gets only the keywords that it lists', async (t) => {
    const { body } = await requestOf(t, gemini, { outputSchema: RICH }, '{"n":1}');
    assert.deepEqual(body.generationConfig.responseJsonSchema, {
      type: 'object',
      properties: {
        ...RICH.properties,
        code: { type: 'string', description: 'Must also fit: {"pattern":"^a"}' },
        kind: { anyOf: [{ enum: ['a'] }, { $ref: '#/$defs/other' }] },
      },
      required: ['n'],
      $defs: { other: { type: 'null' } },
    });
  });

  for (const format of [anthropic, gemini]) {
    test(`${format.name}: an answer is checked against the schema as it was written`, async (t) => {
      const { run } = await formatFixture(t, format, ['{"n":0}', '{"n":1,"code":"b"}', '{"n":1}']);
      const { tasks } = await run({ description: 'count', outputPydantic: RICH });
      assert.deepEqual([tasks[0].parsed, tasks[0].attempts], [{ n: 1 }, 3]);
    });
  }

  const holding = (inner, more) => ({ type: 'object', properties: { inner }, ...more });
  for (const [what, outputSchema] of [
    ['refers to its root', holding({ $ref: '#' })],
    [
      'has a recursive definition',
      holding({ $ref: '#/$defs/a' }, { $defs: { a: holding({ $ref: '#/$defs/a' }) } }),
    ],
    ['has an object with any keys', holding({ type: 'object' })],
    ['has a map', holding({ type: 'object', additionalProperties: { type: 'number' } })],
    ['has a value of any type', holding({})],
  ]) {
    test(`Anthropic is told in the prompt of a schema that ${what}`, async (t) => {
      const { body } = await requestOf(t, anthropic, { outputSchema }, '{}');
      assert.deepEqual([body.output_config, body.system], [undefined, inPrompt(outputSchema)]);
    });
  }

  for (const format of [responses, anthropic]) {
    test(`${format.name}: after an answer in prose the schema is in the prompt too`, async (t) => {
      const { agent, bodies } = await formatFixture(t, format, ['One.', '{"n":1}']);
      await agent({ outputSchema: NUMBER }).chat('hi');
      assert.deepEqual(
        bodies().map((body) => body.system ?? body.instructions),
        ['help', inPrompt(NUMBER)],
      );
    });
  }

  test('Gemini 2 is told of a schema in the prompt when there are tools', async (t) => {
    const { body } = await requestOf(
      t,
      gemini,
      { llm: 'gemini-2.5-flash', outputSchema: NUMBER, tools },
      '{"n":1}',
    );
    assert.deepEqual(
      [body.generationConfig, body.systemInstruction.parts],
      [{}, [{ text: inPrompt(NUMBER) }]],
    );
  });

  for (const [what, options, format] of [
    ['DeepSeek is asked for JSON', { llm: 'deepseek/m' }, { type: 'json_object' }],
    ['Groq is asked for JSON', { llm: 'groq/m' }, { type: 'json_object' }],
    ['Ollama is left free to call tools', { llm: 'ollama/m', tools }, undefined],
  ]) {
    test(`${what}, and is told of the schema in the prompt`, async (t) => {
      const { body } = await requestOf(t, chat, { outputSchema: NUMBER, ...options }, '{"n":1}');
      assert.deepEqual([body.response_format, body.messages[0].content], [format, inPrompt(NUMBER)]);
    });
  }

  const parametersSent = async (t, parameters) => {
    const only = tool({ name: 'act', description: 'Acts', parameters, execute: () => '' });
    return (await requestOf(t, chat, { tools: [only] })).body.tools[0].function.parameters;
  };

  test("a tool's parameters lose $schema, and each array gets items", async (t) => {
    assert.equal('$schema' in (await parametersSent(t, z.object({ a: z.string() }))), false);
    assert.deepEqual(
      await parametersSent(t, holding({ type: 'array' })),
      holding({ type: 'array', items: {} }),
    );
  });

  test("alternatives at the root of a tool's parameters become one object", async (t) => {
    const anyOf = [
      { properties: { kind: { const: 'a' }, n: { type: 'number' } } },
      { properties: { kind: { const: 'b' } } },
    ];
    assert.deepEqual(await parametersSent(t, { type: 'object', anyOf }), {
      type: 'object',
      properties: { kind: {}, n: { type: 'number' } },
      description: `Must also fit: ${JSON.stringify({ anyOf })}`,
    });
  });
});
