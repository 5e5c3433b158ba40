// Each provider's official SDK holds the same two-turn conversation as an agent does, with the same test
// server. It must read the server's replies, and the two must send the same requests.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import Anthropic from '@anthropic-ai/sdk';
import { jsonSchemaOutputFormat } from '@anthropic-ai/sdk/helpers/json-schema';
import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { ChatCompletionStream } from 'openai/lib/ChatCompletionStream';
import {
  CITY,
  anthropic,
  chat,
  formatFixture,
  gemini,
  responses,
  turnOf,
  weatherIn,
} from '../support/formats/index.mjs';
import { json, raw } from '../support/index.mjs';
import { countsOf } from '../support/fixture.mjs';

const apiKey = 'test-key';
const PROMPT = 'Where is this?';
const [DATA_URL, LINK] = ['data:image/png;base64,AAAA', 'https://images.example/street.jpg'];
const WEATHER = { name: 'weather', description: 'The weather in a city' };
const SCHEMA = {
  type: 'object',
  properties: { sunny: { type: 'boolean' } },
  required: ['sunny'],
  additionalProperties: false,
};
const ANSWER = '{"sunny": true}';
const SCRIPT = [
  { thought: 'Two cities.', text: 'Looking.', calls: [weatherIn('Oslo'), weatherIn('Rome')] },
  ANSWER,
];
const forecast = ({ city }) => `Sunny in ${city}`;

/** Drops what an SDK's helpers add to a reply for their caller. */
const withoutParsed = (value) =>
  JSON.parse(JSON.stringify(value, (key, inner) => (key.startsWith('parsed') ? undefined : inner)));

/** Each resolves to the last answer's text, and its tokens in and out. */
const conversations = {
  async [chat.name](origin, stream) {
    const { completions } = new OpenAI({ apiKey, baseURL: `${origin}/v1`, maxRetries: 0 }).chat;
    const images = [DATA_URL, LINK].map((url) => ({ type: 'image_url', image_url: { url, detail: 'low' } }));
    const messages = [
      { role: 'system', content: 'help' },
      { role: 'user', content: [{ type: 'text', text: PROMPT }, ...images] },
    ];
    const body = {
      model: 'gpt-4o',
      messages,
      temperature: 0.5,
      max_tokens: 500,
      tools: [{ type: 'function', function: { ...WEATHER, parameters: CITY } }],
      response_format: {
        type: 'json_schema',
        json_schema: { name: 'response', schema: SCHEMA, strict: true },
      },
    };
    const send = async () => {
      if (!stream) return completions.create(body);
      const chunks = await completions.create({ ...body, stream, stream_options: { include_usage: true } });
      return ChatCompletionStream.fromReadableStream(chunks.toReadableStream()).finalChatCompletion();
    };
    const { role, content, tool_calls } = (await send()).choices[0].message;
    // OpenAI has no such field, so its SDK does not put the pieces together.
    messages.push({ role, content, tool_calls, reasoning: SCRIPT[0].thought });
    for (const call of tool_calls) {
      messages.push({
        role: 'tool',
        tool_call_id: call.id,
        content: forecast(JSON.parse(call.function.arguments)),
      });
    }
    const { choices, usage } = await send();
    return [choices[0].message.content, usage.prompt_tokens, usage.completion_tokens];
  },

  async [responses.name](origin, stream) {
    const client = new OpenAI({ apiKey, baseURL: `${origin}/v1`, maxRetries: 0 });
    const images = [DATA_URL, LINK].map((image_url) => ({ type: 'input_image', image_url, detail: 'low' }));
    const input = [
      { type: 'message', role: 'user', content: [{ type: 'input_text', text: PROMPT }, ...images] },
    ];
    const body = {
      model: 'gpt-5.4',
      instructions: 'help',
      input,
      temperature: 0.5,
      max_output_tokens: 500,
      tools: [{ type: 'function', ...WEATHER, parameters: CITY, strict: false }],
      text: { format: { type: 'json_schema', name: 'response', schema: SCHEMA, strict: true } },
      store: false,
      include: ['reasoning.encrypted_content'],
    };
    const send = () =>
      stream ? client.responses.stream(body).finalResponse() : client.responses.create(body);
    const output = withoutParsed((await send()).output);
    input.push(...output);
    for (const call of output.filter(({ type }) => type === 'function_call')) {
      input.push({
        type: 'function_call_output',
        call_id: call.call_id,
        output: forecast(JSON.parse(call.arguments)),
      });
    }
    const last = await send();
    return [last.output[0].content[0].text, last.usage.input_tokens, last.usage.output_tokens];
  },

  async [anthropic.name](origin, stream) {
    const client = new Anthropic({ apiKey, baseURL: origin, maxRetries: 0 });
    const content = [
      { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } },
      { type: 'image', source: { type: 'url', url: LINK } },
      { type: 'text', text: PROMPT },
    ];
    const messages = [{ role: 'user', content }];
    const { type, schema } = jsonSchemaOutputFormat(SCHEMA);
    const body = {
      model: 'claude-sonnet-4-6',
      system: 'help',
      messages,
      temperature: 0.5,
      max_tokens: 500,
      tools: [{ ...WEATHER, input_schema: CITY }],
      output_config: { format: { type, schema } },
    };
    const send = () => (stream ? client.messages.stream(body).finalMessage() : client.messages.create(body));
    const blocks = withoutParsed((await send()).content);
    const results = blocks
      .filter((block) => block.type === 'tool_use')
      .map((call) => ({ type: 'tool_result', tool_use_id: call.id, content: forecast(call.input) }));
    messages.push({ role: 'assistant', content: blocks }, { role: 'user', content: results });
    const { usage, ...last } = await send();
    const input = usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;
    return [last.content[0].text, input, usage.output_tokens];
  },

  async [gemini.name](origin, stream) {
    // The SDK's default is `v1`. An agent speaks `v1beta`, where new features come first.
    const { models } = new GoogleGenAI({ apiKey, apiVersion: 'v1beta', httpOptions: { baseUrl: origin } });
    const parts = [
      { inlineData: { mimeType: 'image/png', data: 'AAAA' } },
      { fileData: { fileUri: LINK, mimeType: 'image/jpeg' } },
      { text: PROMPT },
    ];
    const contents = [{ role: 'user', parts }];
    const config = {
      systemInstruction: 'help',
      temperature: 0.5,
      maxOutputTokens: 500,
      tools: [{ functionDeclarations: [{ ...WEATHER, parametersJsonSchema: CITY }] }],
      responseMimeType: 'application/json',
      responseJsonSchema: SCHEMA,
      mediaResolution: 'MEDIA_RESOLUTION_LOW',
    };
    const send = async () => {
      const body = { model: 'gemini-3-flash', contents, config };
      if (!stream) return [await models.generateContent(body)];
      const chunks = [];
      for await (const chunk of await models.generateContentStream(body)) chunks.push(chunk);
      return chunks;
    };
    const first = await send();
    const said = first
      .flatMap((chunk) => chunk.candidates[0].content.parts)
      .filter((part) => part.text !== '');
    const results = first
      .flatMap((chunk) => chunk.functionCalls ?? [])
      .map(({ id, name, args }) => ({
        functionResponse: { id, name, response: { output: forecast(args) } },
      }));
    contents.push({ role: 'model', parts: said }, { role: 'user', parts: results });
    const last = await send();
    const usage = last.at(-1).usageMetadata;
    const output = usage.candidatesTokenCount + usage.thoughtsTokenCount;
    return [last.map((chunk) => chunk.text).join(''), usage.promptTokenCount, output];
  },
};

function essence({ url, headers, body }) {
  // Anthropic's SDK has moved to an API version with no temperature, and sends its key as a bearer token.
  // `provider-objects.test.mjs` checks these two headers against a client of the version that we speak.
  const key =
    'anthropic-version' in headers && (headers['x-api-key'] ?? headers.authorization.replace('Bearer ', ''));
  const keys = key ? [key] : [headers.authorization, headers['x-goog-api-key']];
  return { url, body, keys, type: headers['content-type'] };
}

for (const format of [chat, responses, anthropic, gemini]) {
  for (const stream of [true, false]) {
    const form = stream ? 'streamed' : 'whole';

    test(`${format.name}: ${form} requests with images, tools, reasoning and a schema match the SDK's`, async (t) => {
      const theirs = await formatFixture(t, format, SCRIPT);
      assert.deepEqual(await conversations[format.name](theirs.server.origin, stream), [ANSWER, 20, 9]);

      const ours = await formatFixture(t, format, SCRIPT);
      const report = await ours.run(
        { description: PROMPT, images: [DATA_URL, LINK], outputPydantic: SCHEMA },
        { apiKey, stream, temperature: 0.5, maxTokens: 500, vision: 'low', tools: [ours.weather] },
      );
      assert.ifError(report.tasks[0].error);
      assert.deepEqual(report.tasks[0].parsed, { sunny: true });
      assert.deepEqual(countsOf(report.usage), {
        inputTokens: 40,
        outputTokens: 18,
        totalTokens: 58,
        requests: 2,
      });
      assert.deepEqual(ours.server.requests.map(essence), theirs.server.requests.map(essence));
    });
  }

  test(`${format.name}: the SDK takes the test server's error body for an error`, async (t) => {
    const { server } = await formatFixture(t, format, [json(format.overloaded, 503)]);
    await assert.rejects(conversations[format.name](server.origin, false), {
      status: 503,
      message: /Overloaded/,
    });
  });
}

// Google's SDK looks for an error only in a chunk that is bare JSON.
for (const format of [chat, responses, anthropic]) {
  test(`${format.name}: the SDK takes the test server's error event for an error`, async (t) => {
    const { server } = await formatFixture(t, format, [
      raw([...format.opening(turnOf('Half')), format.errorEvent]),
    ]);
    await assert.rejects(conversations[format.name](server.origin, true), { message: /Overloaded/ });
  });
}
