import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { KnowledgeBase, Memory } from 'praisonai';
import { rejection } from '../support/fixture.mjs';
import { failure, json, recordingServer, runScript, setEnv, tempFolder } from '../support/index.mjs';

const KEY = 'sk-test-0123456789';
const TOPICS = [/revenue|financ/i, /hired|staff/i, /weather/i];
const DOCUMENTS = [
  { id: 'money', content: 'Quarterly revenue was $5.2 million' },
  { id: 'people', content: 'We hired 15 engineers' },
];

const vectorOf = (text) => TOPICS.map((topic) => (topic.test(text) ? 3 : 0));
const ids = (matches) => matches.map(({ document }) => document.id);

/** Records what it is asked in `calls`. */
function provider() {
  return {
    calls: [],
    async embed(text) {
      this.calls.push(text);
      return vectorOf(text);
    },
    async embedBatch(texts) {
      this.calls.push(texts);
      return texts.map(vectorOf);
    },
  };
}

/** Gives the vectors last first, so that only their `index` orders them. */
function embeddings(response, { body }) {
  const data = body.input.map((text, index) => ({ object: 'embedding', index, embedding: vectorOf(text) }));
  return json({ object: 'list', data: data.toReversed() })(response);
}

test('an embeddingProvider finds a passage that shares no word with the question', async () => {
  const embeddingProvider = provider();
  const kb = new KnowledgeBase({ embeddingProvider });
  await kb.addBatch(DOCUMENTS);
  assert.deepEqual(await kb.search('How are we doing financially?'), [{ document: DOCUMENTS[0], score: 1 }]);
  assert.deepEqual(embeddingProvider.calls, [
    DOCUMENTS.map(({ content }) => content),
    'How are we doing financially?',
  ]);
});

test('words still count beside vectors, and similarityThreshold cuts the weak matches', async () => {
  for (const [similarityThreshold, expected] of [
    [0, ['money', 'people']],
    [0.7, ['money']],
  ]) {
    const kb = new KnowledgeBase({ embeddingProvider: provider(), similarityThreshold });
    await kb.addBatch(DOCUMENTS);
    assert.deepEqual(ids(await kb.search('finances of engineering')), expected);
  }
});

test('embed() alone will do, and entries from fromJSON are embedded at the next search', async () => {
  const memory = new Memory({ embeddingProvider: { embed: (text) => Float32Array.from(vectorOf(text)) } });
  memory.fromJSON(DOCUMENTS);
  assert.deepEqual(
    (await memory.search('staff')).map(({ entry }) => entry.id),
    ['people'],
  );
});

test('each passage is embedded once, across concurrent calls and reopenings', async (t) => {
  const [path, embeddingProvider] = [join(tempFolder(t), 'kb.db'), provider()];
  const texts = Array.from({ length: 150 }, (_, n) => `weather report ${n}`);
  const first = new KnowledgeBase({ path, embeddingProvider });
  await Promise.all(texts.map((content) => first.add({ content })));
  first.close();
  const second = new KnowledgeBase({ path, embeddingProvider });
  await second.search('rain');
  second.close();
  assert.deepEqual(embeddingProvider.calls.flat(), [...texts, 'rain']);
});

test('a document deleted while it is being embedded stays deleted', async () => {
  const kb = new KnowledgeBase({
    embeddingProvider: { embed: (text) => (kb.delete('money'), vectorOf(text)) },
  });
  await kb.add(DOCUMENTS[0]);
  assert.deepEqual([kb.size, await kb.search('revenue')], [0, []]);
});

test('when the provider throws, the call rejects with the cause and the next one catches up', async () => {
  let outage = new Error('offline');
  const kb = new KnowledgeBase({
    embeddingProvider: { embed: (text) => (outage ? Promise.reject(outage) : vectorOf(text)) },
  });
  const error = await rejection(kb.add(DOCUMENTS[0]));
  assert.equal(
    error.message,
    'KnowledgeBase: The text is stored, but not yet embedded: embeddingProvider: offline',
  );
  assert.deepEqual([error.code, error.cause === outage], ['STORE_FAILED', true]);
  outage = undefined;
  assert.deepEqual(ids(await kb.search('finances')), ['money']);
});

test('vectors that cannot be compared are refused', async () => {
  const add = (embeddingProvider) => new KnowledgeBase({ embeddingProvider }).addBatch(DOCUMENTS);
  await assert.rejects(add({ embed: () => [1, NaN] }), /must be an array of numbers, not \[ 1, NaN \]/);
  await assert.rejects(add({ embed() {} }), /must be an array of numbers, not undefined/);
  await assert.rejects(
    add({ embed: vectorOf, embedBatch: () => [[1]] }),
    /2 embeddings were asked for, but 1 came/,
  );
  await assert.rejects(
    add({ embed: (text) => [...text].map(() => 1) }),
    /has 21 dimensions, but the others have 34/,
  );
});

test('embeddings names a model, reached by the same variables as an agent', async (t) => {
  const server = await recordingServer(t, embeddings);
  setEnv(t, { OPENAI_BASE_URL: `${server.origin}/v1`, OPENAI_API_KEY: KEY });
  const kb = new KnowledgeBase({ embeddings: 'openai/text-embedding-3-small' });
  await kb.addBatch(DOCUMENTS);
  assert.deepEqual(ids(await kb.search('staff')), ['people']);
  const { url, headers, body } = server.requests[1];
  assert.deepEqual(
    [url, headers.authorization, body],
    ['/v1/embeddings', `Bearer ${KEY}`, { model: 'text-embedding-3-small', input: ['staff'] }],
  );
});

test('a file opened with another model is embedded again', async (t) => {
  const [path, server] = [join(tempFolder(t), 'kb.db'), await recordingServer(t, embeddings)];
  for (const model of ['old', 'new']) {
    const kb = new KnowledgeBase({ path, embeddings: { model, baseUrl: server.origin } });
    await (model === 'old' ? kb.add(DOCUMENTS[0]) : kb.search('staff'));
    kb.close();
  }
  assert.deepEqual(
    server.requests.map(({ body }) => [body.model, ...body.input]),
    [
      ['old', DOCUMENTS[0].content],
      ['new', DOCUMENTS[0].content],
      ['new', 'staff'],
    ],
  );
});

test('a server error is retried, and a refused key is neither retried nor quoted', async (t) => {
  const replies = [failure(503), embeddings, failure(401, { message: `Bad key ${KEY}` })];
  const server = await recordingServer(t, (response, request, index) => replies[index](response, request));
  const kb = new KnowledgeBase({ embeddings: { model: 'small', baseUrl: server.origin, apiKey: KEY } });
  await kb.add(DOCUMENTS[0]);
  const error = await rejection(kb.search('staff'));
  assert.deepEqual([error.code, server.requests.length], ['AUTHENTICATION', 3]);
  assert.doesNotMatch(inspect([error, kb], { depth: null }), new RegExp(KEY));
});

/** A server that gives `refuse(input)` if there is one, and the texts that it has embedded. */
async function picky(t, refuse) {
  const embedded = [];
  const server = await recordingServer(t, (response, request, index) => {
    const refusal = refuse(request.body.input, index);
    if (!refusal) embedded.push(...request.body.input);
    return (refusal || embeddings)(response, request);
  });
  const kb = new KnowledgeBase({ embeddings: { model: 'small', baseUrl: server.origin } });
  return { kb, embedded, requests: server.requests };
}

const passages = (count, words) =>
  Array.from({ length: count }, (_, n) => ({ content: `${n}${' weather'.repeat(words)}` }));

test('a batch is bounded by its size', async (t) => {
  const tooMany = failure(400, { message: 'Too many tokens overall, split into more batches.' });
  const { kb, embedded, requests } = await picky(t, (input) => input.join('').length > 32_768 && tooMany);
  await kb.addBatch(passages(64, 100));
  assert.deepEqual([embedded.length, requests.length], [64, 2]);
});

test('a batch that is refused is halved, and later ones start at that size', async (t) => {
  const { kb, embedded, requests } = await picky(t, (input) => input.length > 10 && failure(413));
  await kb.addBatch(passages(80, 1));
  assert.deepEqual([new Set(embedded).size, embedded.length, requests.length], [80, 80, 3 + 10]);
});

test('what was embedded before a failure is not paid for again', async (t) => {
  const { kb, embedded } = await picky(t, (_, index) => index === 1 && failure(401));
  await assert.rejects(kb.addBatch(passages(64, 100)), { code: 'AUTHENTICATION' });
  await kb.search('staff');
  assert.deepEqual([new Set(embedded).size, embedded.length], [65, 65]);
});

test('a rate limit is waited out, and an empty balance is not', async (t) => {
  const limited = failure(429, { headers: { 'retry-after-ms': '1' } });
  const spent = failure(429, { code: 'insufficient_quota' });
  const { kb, requests } = await picky(t, (_, index) => (index < 4 ? limited : index > 4 && spent));
  await kb.add(DOCUMENTS[0]);
  await assert.rejects(kb.search('staff'), { code: 'NO_CREDIT' });
  assert.equal(requests.length, 6);
});

test("a URL from .env is not sent the shell's key", async (t) => {
  const server = await recordingServer(t, embeddings);
  const source = `import { KnowledgeBase } from 'praisonai';
    await new KnowledgeBase({ embeddings: 'openai/small' }).add({ content: 'weather' });`;
  const files = { '.env': `OPENAI_BASE_URL=${server.origin}/v1` };
  const { code } = await runScript(t, source, { files, env: { OPENAI_API_KEY: KEY } });
  assert.deepEqual([code, server.requests.map(({ headers }) => headers.authorization)], [0, [undefined]]);
});

test('mistakes in the options are refused at construction', () => {
  assert.throws(() => new KnowledgeBase({ embeddings: 'a', embeddingProvider: provider() }), /not both/);
  assert.throws(() => new KnowledgeBase({ embeddingProvider: vectorOf }), /must be an object with embed\(\)/);
  assert.throws(
    () => new Memory({ embeddings: { model: 'a', baseUrl: 'nowhere' } }),
    /baseUrl must be an http/,
  );
});

test('the best matches are the exact ones, also among embeddings that are nearly the same', async () => {
  const vectorOf = (id) =>
    Array.from({ length: 96 }, (_, at) => Math.sin(at) + Math.sin(at * (id + 1.5)) * (id % 2 ? 0.02 : 2));
  const dot = (a, b) => a.reduce((sum, number, at) => sum + number * b[at], 0);
  const wanted = Array.from({ length: 96 }, (_, at) => Math.sin(at) + Math.cos(at * at));
  const cosine = (id) =>
    dot(vectorOf(id), wanted) / Math.sqrt(dot(vectorOf(id), vectorOf(id)) * dot(wanted, wanted));
  const embed = (text) => (text === 'wanted' ? wanted : vectorOf(Number(text)));
  const kb = new KnowledgeBase({ embeddingProvider: { embed } });
  const ranked = Array.from({ length: 400 }, (_, id) => id).toSorted((a, b) => cosine(b) - cosine(a));
  await kb.addBatch(ranked.toReversed().map((id) => ({ id: `${id}`, content: `${id}` })));
  const best = async () => (await kb.search('wanted', 8)).map(({ document }) => Number(document.id));
  assert.deepEqual(await best(), ranked.slice(0, 8));
  kb.delete(`${ranked[0]}`);
  assert.deepEqual(await best(), ranked.slice(1, 9));
});
