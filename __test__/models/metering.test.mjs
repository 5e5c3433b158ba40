// The metering server, as the official SDKs see it.

import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import OpenAI, { toFile } from 'openai';
import { tempFolder } from '../support/index.mjs';
import { meteringServer } from '../support/metering/index.mjs';

const MINUTE = 60_000;
/** A text of `count` tokens. */
const tokens = (count, word = 'rule') => word.repeat(count);
const POLICY = tokens(2000);
const near = (usd, millionths) =>
  assert.ok(Math.abs(usd * 1e6 - millionths) < 1e-6, `${usd * 1e6} is not ${millionths}`);
const lines = (text) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const jsonl = (values) => values.map((value) => JSON.stringify(value)).join('\n');
async function all(items) {
  const found = [];
  for await (const item of await items) found.push(item);
  return found;
}

async function start(t, options) {
  const server = await meteringServer(t, { latencyMs: 0, ...options });
  const client = { apiKey: 'key', maxRetries: 0 };
  return {
    server,
    openai: new OpenAI({ ...client, baseURL: `${server.origin}/v1` }),
    claude: new Anthropic({ ...client, baseURL: server.origin }).messages,
    google: new GoogleGenAI({
      apiKey: 'key',
      httpOptions: { baseUrl: server.origin, retryOptions: { attempts: 1 } },
    }),
  };
}

const chatBody = (row, more, mark) => ({
  model: 'gpt-6-luna',
  messages: [
    { role: 'system', content: [{ type: 'text', text: POLICY, prompt_cache_breakpoint: mark }] },
    { role: 'user', content: row },
  ],
  ...more,
});
const claudeBody = (row, ttl) => ({
  model: 'claude-sonnet-5-5',
  max_tokens: 100,
  system: [{ type: 'text', text: POLICY, cache_control: { type: 'ephemeral', ttl } }],
  messages: [{ role: 'user', content: row }],
});
const EXPLICIT = [{ prompt_cache_options: { mode: 'explicit' } }, { mode: 'explicit' }];

test('from 5.6, OpenAI writes every row unless a breakpoint is set', async (t) => {
  const { server, openai } = await start(t);
  const details = async (...args) =>
    (await openai.chat.completions.create(chatBody(...args))).usage.prompt_tokens_details;
  assert.deepEqual(await details('row1'), { cached_tokens: 0, cache_write_tokens: 2001 });
  assert.deepEqual(await details('row2'), { cached_tokens: 0, cache_write_tokens: 2001 });
  assert.deepEqual(await details('row3', EXPLICIT[0]), { cached_tokens: 0, cache_write_tokens: 0 });
  assert.deepEqual(await details('row4', ...EXPLICIT), { cached_tokens: 0, cache_write_tokens: 2000 });
  const body = {
    ...chatBody('row5', ...EXPLICIT),
    stream_options: { include_usage: true },
    service_tier: 'flex',
  };
  const streamed = await openai.chat.completions.stream(body).finalChatCompletion();
  assert.deepEqual(
    [streamed.usage.prompt_tokens_details.cached_tokens, streamed.service_tier],
    [2000, 'flex'],
  );
  near(server.bill().usd, 4002 * 0.125 + 200.1 + 250.1 + 4 * 0.5 + (20 + 0.1 + 0.5) / 2);
  near(server.bill().listUsd, 5 * 200.6);
  near(server.least({ shared: 2000 }), 250 + 4 * 20 + 5 * 0.6);
  server.advance(31 * MINUTE);
  assert.equal((await details('row5', ...EXPLICIT)).cached_tokens, 0);
  assert.deepEqual([...server.timesBilled().values()], [1, 1, 1, 1, 2]);
});

test('Responses warms the cache, and counts reasoning', async (t) => {
  const { openai } = await start(t, { script: { text: 'fine', thought: 'hm', reasoningTokens: 7 } });
  const shared = { type: 'input_text', text: POLICY, prompt_cache_breakpoint: { mode: 'explicit' } };
  const body = (text, more) => ({
    model: 'gpt-6-luna',
    input: [{ role: 'user', content: [shared, { type: 'input_text', text }] }],
    prompt_cache_options: { mode: 'explicit', ...more },
  });
  const warm = await openai.responses.create(body('', { prewarm: true, ttl: '12h' }));
  assert.deepEqual(
    [warm.output, warm.usage.input_tokens_details.cache_write_tokens_details.ttl_12h_tokens],
    [[], 2000],
  );
  const { usage } = await openai.responses.stream(body('row1')).finalResponse();
  assert.deepEqual(
    [
      usage.input_tokens_details.cached_tokens,
      usage.output_tokens,
      usage.output_tokens_details.reasoning_tokens,
    ],
    [2000, 8, 7],
  );
});

test('earlier OpenAI models and Gemini cache a long enough prefix by themselves', async (t) => {
  const { server, openai, google } = await start(t);
  const model = 'gpt-4o-mini';
  for (const row of ['row1', 'row2']) await openai.chat.completions.create(chatBody(row, { model }));
  await assert.rejects(openai.chat.completions.create(chatBody('row', { model, ...EXPLICIT[0] })), {
    status: 400,
  });
  await assert.rejects(openai.chat.completions.create(chatBody('row', { model, service_tier: 'flex' })), {
    status: 400,
  });
  near(server.bill().usd, (4002 - 1920) * 0.15 + 1920 * 0.075 + 1.2);
  near(server.least({ shared: 2000 }), server.bill().usd * 1e6);

  const ask = (shared, row) => ({
    model: 'gemini-3.8-flash',
    contents: shared + row,
    config: { serviceTier: 'flex' },
  });
  for (const [shared, cached] of [
    [tokens(4000), undefined],
    [tokens(5000, 'term'), 4992],
  ]) {
    await google.models.generateContent(ask(shared, 'row1'));
    const { usageMetadata } = (await all(google.models.generateContentStream(ask(shared, 'row2')))).at(-1);
    assert.equal(usageMetadata.cachedContentTokenCount, cached);
  }
  near(server.requests.at(-1).usd, (9 * 1.5 + 4992 * 0.15 + 7.5) / 2);
});

test('Anthropic calls that overlap all write, and an entry lives from its last use', async (t) => {
  const { server, claude } = await start(t, { script: () => server.received(3).then(() => 'ok') });
  await Promise.all(['row1', 'row2', 'row3'].map((row) => claude.create(claudeBody(row))));
  near(server.bill().usd, 3 * (2000 * 2.5 + 2 + 10));
  for (const [minutes, read] of [
    [4, 2000],
    [4, 2000],
    [6, 0],
  ]) {
    server.advance(minutes * MINUTE);
    const { usage } = await claude.stream(claudeBody('row4', read ? '5m' : '1h')).finalMessage();
    assert.deepEqual(
      [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation.ephemeral_1h_input_tokens],
      [1, read, 2000 - read],
    );
  }
  const body = claudeBody('row5');
  await assert.rejects(claude.create({ ...body, system: Array(5).fill(body.system[0]) }), /At most 4/);
  const tools = [{ name: 'look', input_schema: { type: 'object' } }];
  assert.equal((await claude.create({ ...body, tools })).usage.cache_read_input_tokens, 0);
});

const ROWS = ['row1', 'row2', 'row3', 'row4'];
const FAILURES = { row2: { status: 400 }, row3: { status: 500, unsent: true } };
const script = ({ last }) => FAILURES[last] ?? last;

test("OpenAI's batches", async (t) => {
  const { server, openai } = await start(t, {
    script,
    batch: { hold: true, queueTokens: 9000, pageSize: 2 },
  });
  const url = '/v1/chat/completions';
  async function create(ids, more) {
    const text = jsonl(
      ids.map((id) => ({
        custom_id: id,
        method: 'POST',
        url,
        body: { ...chatBody(id, ...EXPLICIT), ...more },
      })),
    );
    const file = await openai.files.create({
      file: await toFile(Buffer.from(text), 'rows.jsonl'),
      purpose: 'batch',
    });
    const { id } = await openai.batches.create({
      input_file_id: file.id,
      endpoint: url,
      completion_window: '24h',
      metadata: { run: 'a' },
    });
    return openai.batches.retrieve(id);
  }
  const read = async (file) => lines(await (await openai.files.content(file)).text());
  const first = await create(ROWS);
  assert.deepEqual([first.status, first.metadata], ['in_progress', { run: 'a' }]);
  const refused = [await create(['row5']), await create(['a', 'a']), await create(['a'], { stream: true })];
  assert.deepEqual(
    refused.map(({ errors }) => errors.data[0].code),
    ['token_limit_exceeded', 'duplicate_custom_id', 'invalid_request'],
  );

  await server.batches[0].answer(3);
  server.advance(24 * 60 * MINUTE);
  const ended = await openai.batches.retrieve(first.id);
  assert.deepEqual([ended.status, ended.request_counts], ['expired', { total: 4, completed: 1, failed: 3 }]);
  assert.equal((await read(ended.output_file_id))[0].response.body.choices[0].message.content, 'row1');
  const failed = (await read(ended.error_file_id)).map((line) => [
    line.custom_id,
    line.error?.code ?? line.response.status_code,
  ]);
  assert.deepEqual(Object.fromEntries(failed), { row2: 400, row3: 'server_error', row4: 'batch_expired' });
  near(server.bill().usd, 250.6 / 2);

  assert.equal((await openai.batches.cancel((await create(['row5'])).id)).status, 'cancelling');
  assert.deepEqual(
    (await all(openai.batches.list())).map(({ status }) => status),
    ['cancelled', 'failed', 'failed', 'failed', 'expired'],
  );
});

test("Anthropic's batches, and connections that drop", async (t) => {
  const { server, claude } = await start(t, {
    batch: { hold: true, queueRows: 5, cacheHitRate: 0.5, pageSize: 1 },
  });
  const create = (ids) =>
    claude.batches.create({ requests: ids.map((id) => ({ custom_id: id, params: claudeBody(id) })) });
  const dropAt = (place) => (server.batch.onStep = ({ step, when }) => `${step} ${when}` === place && 'drop');
  const { id } = await create(ROWS);
  await assert.rejects(create(['a b']), { status: 400 });
  await assert.rejects(create(['a', 'b']), { status: 429 });
  await server.batches[0].finish();
  const results = await all(claude.batches.results(id));
  assert.notDeepEqual(
    results.map((line) => line.custom_id),
    ROWS,
  );
  assert.deepEqual(results.map((line) => line.custom_id).toSorted(), ROWS);
  assert.equal(results[0].result.message.usage.service_tier, 'batch');
  near(server.bill().usd, (4000 * 2.5 + 4000 * 0.1 + 4 * 12) / 2);

  dropAt('download midway');
  await assert.rejects(all(claude.batches.results(id)));
  dropAt('create after');
  await assert.rejects(create(['a', 'b']), Anthropic.APIConnectionError);
  const [unanswered, older] = await all(claude.batches.list());
  assert.deepEqual([unanswered.request_counts.processing, older.id], [2, id]);
  await (await server.created(2)).answer(1);
  await claude.batches.cancel(unanswered.id);
  const types = (await all(claude.batches.results(unanswered.id))).map(({ result }) => result.type);
  assert.deepEqual(types.toSorted(), ['canceled', 'succeeded']);
});

test("Gemini's batches, inline and from a file", async (t) => {
  const { server, google } = await start(t, { script, batch: { hold: true, queueJobs: 2, pageSize: 2 } });
  const contents = (text) => [{ role: 'user', parts: [{ text }] }];
  const create = (src) =>
    google.batches.create({ model: 'gemini-3.8-flash', src, config: { displayName: 'a' } });
  const inline = ROWS.map((key) => ({ contents: contents(key), metadata: { key } }));
  const file = new Blob([jsonl(ROWS.map((key) => ({ key, request: { contents: contents(key) } })))]);
  const uploaded = await google.files.upload({ file, config: { mimeType: 'application/jsonl' } });
  const jobs = [await create(inline), await create(uploaded.name)];
  await assert.rejects(create(inline), { status: 429 });
  for (const batch of server.batches) await batch.finish();

  const [first, second] = await Promise.all(jobs.map(({ name }) => google.batches.get({ name })));
  const downloadPath = join(await tempFolder(t), 'results.jsonl');
  await google.files.download({ file: second.dest.fileName, downloadPath });
  for (const results of [first.dest.inlinedResponses, lines(await readFile(downloadPath, 'utf8'))]) {
    const told = results.map((one) => [
      one.key ?? one.metadata.key,
      one.error?.code ?? one.response.candidates[0].content.parts[0].text,
    ]);
    assert.deepEqual(Object.fromEntries(told), { row1: 'row1', row2: 3, row3: 13, row4: 'row4' });
  }
  near(server.bill().usd, (4 * 9) / 2);

  await google.batches.cancel({ name: (await create(inline)).name });
  await create(inline);
  await server.batches.at(-1).answer(1);
  await server.batches.at(-1).expire();
  const listed = await all(google.batches.list());
  assert.deepEqual(
    listed.map(({ state, dest }) => `${state} ${Boolean(dest)}`),
    [
      'JOB_STATE_EXPIRED false',
      'JOB_STATE_CANCELLED false',
      'JOB_STATE_SUCCEEDED true',
      'JOB_STATE_SUCCEEDED true',
    ],
  );
});
