// Model objects as `llm`: the AI SDK's, through its real providers, and the user's own.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAI as createOpenAIv2 } from 'ai-sdk-openai-v2';
import { Agent, tool } from 'praisonai';
import { countsOf, gate, rejection } from '../support/fixture.mjs';
import {
  CITY,
  anthropic,
  chat,
  eventsOf,
  formatFixture,
  responses,
  turnOf,
  weatherIn,
} from '../support/formats/index.mjs';
import { json, raw } from '../support/index.mjs';

// Room for the first pause after a 429 with no hint, but not for the second.
const ONE_PAUSE = { maxWait: 1450 };

const NUMBER = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
const at = (origin) => ({ apiKey: 'key', baseURL: `${origin}/v1` });
const quiet = (llm, options) => new Agent({ instructions: 'help', llm, verbose: false, ...options });

for (const [name, wire, modelAt] of [
  ['v2, Chat Completions', chat, (origin) => createOpenAIv2(at(origin)).chat('gpt-4o')],
  ['v3, Chat Completions', chat, (origin) => createOpenAI(at(origin)).chat('gpt-4o')],
  ['v3, Responses', responses, (origin) => createOpenAI(at(origin)).responses('gpt-5.4')],
  ['v3, Anthropic', anthropic, (origin) => createAnthropic(at(origin))('claude-sonnet-4-6')],
]) {
  const format = { ...wire, options: (origin) => ({ llm: modelAt(origin) }) };
  const events = eventsOf(format, 'Hello there');
  const firstWord = events.slice(0, events.findIndex((one) => one.includes('Hello')) + 1);

  describe(`an AI SDK model (${name})`, () => {
    for (const stream of [true, false]) {
      test(`does a ${stream ? 'streamed' : 'whole'} task with tools, images and a schema`, async (t) => {
        const calls = [weatherIn('Oslo'), weatherIn('Rome')];
        const { run, weather, bodies } = await formatFixture(t, format, [
          { thought: 'Hm.', calls },
          '{"n":1}',
        ]);
        const images = ['data:image/png;base64,AAAA', 'https://images.example/street.jpg'];
        const { tasks, usage } = await run(
          { description: 'count', images, outputPydantic: NUMBER },
          { stream, tools: [weather] },
        );
        assert.ifError(tasks[0].error);
        assert.deepEqual(
          [tasks[0].parsed, countsOf(usage)],
          [{ n: 1 }, { inputTokens: 40, outputTokens: 18, totalTokens: 58, requests: 2 }],
        );
        const [first, second] = bodies();
        assert.equal(first.stream ?? false, stream);
        for (const part of ['AAAA', images[1], '"required":["n"]'])
          assert.ok(JSON.stringify(first).includes(part), part);
        assert.doesNotMatch(JSON.stringify(first), /"strict":true/);
        assert.deepEqual(format.resultsOf(second), [
          ['call_Oslo', 'Sunny in Oslo'],
          ['call_Rome', 'Sunny in Rome'],
        ]);
        // Its Responses provider sends a reference to each stored item in place of the item.
        if (wire !== chat)
          assert.match(JSON.stringify(second), wire === anthropic ? /"signature":"sealed"/ : /"rs_1"/);
      });
    }

    test('gives its text as it is written, and leaving the loop hangs up', async (t) => {
      const { agent, server } = await formatFixture(t, format, [raw(firstWord, { finish: 'hold' })]);
      const pieces = agent().stream('hi')[Symbol.asyncIterator]();
      assert.equal((await pieces.next()).value, 'Hello ');
      await pieces.return();
      await server.requests[0].closed;
    });

    test('hangs up when it times out', async (t) => {
      const { agent, server } = await formatFixture(t, format, [raw(firstWord, { finish: 'hold' })]);
      await assert.rejects(agent({ timeout: 500, maxRetries: 1 }).chat('hi'), { code: 'TIMEOUT' });
      await server.requests[0]?.closed;
    });

    const failure = (status, code, headers) =>
      json({ type: 'error', error: { type: code, code, message: 'No.' } }, status, headers);
    for (const [what, reply, code, requests] of [
      ['a 503', json(format.overloaded, 503), 'SERVER_ERROR', 2],
      ['an error event', raw([...firstWord, format.errorEvent]), 'SERVER_ERROR', 2],
      ['a stream that ends early', raw(firstWord), 'SERVER_ERROR', 2],
      ['a 429', failure(429, 'rate_limit_error'), 'RATE_LIMITED', 2],
      ['a wait of an hour', failure(429, 'rate_limit_error', { 'retry-after': '3600' }), 'RATE_LIMITED', 1],
      ['spent credit', failure(429, 'insufficient_quota'), 'NO_CREDIT', 1],
      ['a 400', failure(400, 'invalid_request_error'), 'BAD_REQUEST', 1],
      ['a 401', failure(401, 'authentication_error'), 'AUTHENTICATION', 1],
      ['the token limit', turnOf({ text: 'So', ending: 'limit' }), 'TRUNCATED', 1],
    ]) {
      test(`fails with ${code} at ${what}, ${requests > 1 ? 'after a retry' : 'at once'}`, async (t) => {
        const { agent, bodies } = await formatFixture(t, format, [reply]);
        const error = await rejection(agent({ maxRetries: 2, rateLimit: ONE_PAUSE }).chat('hi'));
        assert.deepEqual([error.code, bodies().length], [code, requests], error.message);
      });
    }
  });
}

describe('AI SDK models', () => {
  const streaming = (parts, seen = []) => ({
    specificationVersion: 'v4',
    provider: 'test',
    modelId: 'scripted',
    doGenerate: assert.fail,
    doStream: async (options) => (seen.push(options), { stream: ReadableStream.from(parts) }),
  });
  const delta = (text) => ({ type: 'text-delta', id: '0', delta: text });
  const FINISH = { type: 'finish', finishReason: { unified: 'stop', raw: 'stop' } };

  test('a model of specification v4 gets tagged file data', async () => {
    const seen = [];
    const link = 'https://images.example/street';
    const agent = quiet(streaming([delta('A street'), FINISH], seen));
    await agent.execute({ description: 'look', images: ['data:image/png;base64,AAAA', link] });
    assert.deepEqual(JSON.parse(JSON.stringify(seen[0].prompt[1].content.slice(1))), [
      { type: 'file', mediaType: 'image/png', data: { type: 'data', data: 'AAAA' } },
      { type: 'file', mediaType: 'image/*', data: { type: 'url', url: link } },
    ]);
  });

  test('a character that is split between two deltas stays whole', async () => {
    const { opened, open } = gate();
    async function* parts() {
      yield delta('a\ud83d');
      await opened;
      yield* [delta('\udc0b'), FINISH];
    }
    const pieces = [];
    for await (const text of quiet(streaming(parts())).stream('hi')) open(pieces.push(text));
    assert.deepEqual(pieces, ['a', '🐋']);
  });

  test('a setting that the model does not support gets a notice', async (t) => {
    const format = { ...responses, options: (origin) => ({ llm: createOpenAI(at(origin)).responses('o3') }) };
    const { agent, warnings } = await formatFixture(t, format, ['fine']);
    await agent({ temperature: 0.5 }).chat('hi');
    assert.match(warnings.join(), /o3 does not support temperature/);
  });

  test('a missing key is MISSING_API_KEY, with the error of the SDK as its cause', async (t) => {
    const format = {
      ...chat,
      options: (origin) => ({ llm: createOpenAI({ baseURL: origin }).chat('gpt-4o') }),
    };
    const error = await rejection((await formatFixture(t, format, ['fine'])).agent().chat('hi'));
    assert.deepEqual([error.code, error.cause.name], ['MISSING_API_KEY', 'AI_LoadAPIKeyError']);
  });

  test('its Anthropic provider sends the same API version and key header as we do', async (t) => {
    const { agent, server } = await formatFixture(t, anthropic, ['fine']);
    await agent({ apiKey: 'key' }).chat('hi');
    await quiet(createAnthropic(at(server.origin))('claude-sonnet-4-6')).chat('hi');
    const sent = server.requests.map(({ headers }) => [headers['anthropic-version'], headers['x-api-key']]);
    assert.deepEqual(sent, [
      ['2023-06-01', 'key'],
      ['2023-06-01', 'key'],
    ]);
  });

  test('a model of specification v1 is refused', () => {
    assert.throws(() => quiet({ ...streaming([]), specificationVersion: 'v1' }), /specification v2 or later/);
  });
});

describe("the user's own model", () => {
  test('is given the tools, and the results of its calls', async (t) => {
    const toolCalls = [
      { name: 'weather', arguments: { city: 'Oslo' } },
      { id: 'b', name: 'weather' },
    ];
    const replies = [{ toolCalls }, { text: 'done' }];
    const generateText = t.mock.fn(() => replies.shift());
    const weather = { name: 'weather', description: 'Weather', parameters: CITY };
    const tools = [tool({ ...weather, execute: ({ city = 'town' }) => `Sunny in ${city}` })];
    assert.equal(await quiet({ generateText }, { tools }).chat('hi'), 'done');
    const [request] = generateText.mock.calls[1].arguments;
    const { id } = request.messages[2].toolCalls[0];
    assert.match(id, /^\w{9}$/);
    assert.deepEqual(request.tools, [weather]);
    assert.deepEqual(request.messages.slice(2), [
      {
        role: 'assistant',
        content: '',
        toolCalls: [
          { id, name: 'weather', arguments: '{"city":"Oslo"}' },
          { id: 'b', name: 'weather', arguments: '{}' },
        ],
      },
      { role: 'tool', content: 'Sunny in Oslo', toolCallId: id, name: 'weather', isError: false },
      { role: 'tool', content: 'Sunny in town', toolCallId: 'b', name: 'weather', isError: false },
    ]);
  });

  for (const [fields, code, calls] of [
    [{}, 'SERVER_ERROR', 2],
    [{ status: 503 }, 'SERVER_ERROR', 2],
    [{ status: 429 }, 'RATE_LIMITED', 2],
    [{ status: 400, retryable: true }, 'SERVER_ERROR', 2],
    [{ retryable: false }, 'BAD_REQUEST', 1],
    [{ status: 503, retryable: false }, 'BAD_REQUEST', 1],
    [{ status: 400 }, 'BAD_REQUEST', 1],
    [{ status: 401 }, 'AUTHENTICATION', 1],
  ]) {
    test(`an error with ${JSON.stringify(fields)} is ${code}, and ${calls > 1 ? 'retried' : 'final'}`, async (t) => {
      const thrown = Object.assign(new Error('No.'), fields);
      const generateText = t.mock.fn(() => Promise.reject(thrown));
      const error = await rejection(
        quiet({ generateText }, { maxRetries: 2, rateLimit: ONE_PAUSE }).chat('hi'),
      );
      assert.deepEqual(
        [error.code, error.status, generateText.mock.callCount()],
        [code, fields.status, calls],
      );
      assert.equal(error.cause, thrown);
    });
  }
});
