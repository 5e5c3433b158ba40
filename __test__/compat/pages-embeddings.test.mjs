import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  Agent,
  cosineSimilarity,
  createEmbeddingProvider,
  embed,
  embedMany,
  euclideanDistance,
  KnowledgeBase,
} from 'praisonai';
import { failure, json, recordingServer, silence } from '../support/index.mjs';

/** A text's vector is its length, and whether it is about tea. */
function vectors(response, { body }) {
  const data = body.input.map((text, index) => ({
    index,
    embedding: [text.length, /tea/.test(text) ? 500 : 0],
  }));
  return json({ data: data.toReversed(), usage: { total_tokens: data.length } })(response);
}

async function embedder(t, respond = vectors) {
  const server = await recordingServer(t, respond);
  return { ...server, baseUrl: `${server.origin}/v1` };
}

test("embed() gives the model's own vector and its count of tokens", async (t) => {
  const { baseUrl, requests } = await embedder(t);
  assert.deepEqual(await embed('tea', { baseUrl }), { embedding: [3, 500], usage: { tokens: 1 } });
  assert.deepEqual([requests[0].url, requests[0].body.model], ['/v1/embeddings', 'text-embedding-3-small']);
});

test('embedMany() keeps the order over several requests, and asks nothing for no texts', async (t) => {
  const { baseUrl, requests } = await embedder(t);
  assert.deepEqual((await embedMany([], { baseUrl })).embeddings, []);
  const texts = Array.from({ length: 2050 }, (_, at) => 'x'.repeat(1 + (at % 7)));
  const { embeddings, usage } = await embedMany(texts, { baseUrl });
  assert.deepEqual(
    embeddings,
    texts.map(({ length }) => [length, 0]),
  );
  assert.deepEqual([requests.length, usage], [2, { tokens: 2050 }]);
});

test('an agent embeds on its own server, with its own key', async (t) => {
  const { baseUrl, requests } = await embedder(t);
  const agent = new Agent({ baseUrl, apiKey: 'own' });
  assert.deepEqual(await agent.embed('jam'), [3, 0]);
  assert.deepEqual(await agent.embed(['a', 'bb'], { model: 'tiny' }), [
    [1, 0],
    [2, 0],
  ]);
  assert.deepEqual([requests[1].headers.authorization, requests[1].body.model], ['Bearer own', 'tiny']);

  const other = await embedder(t);
  await agent.embed('jam', { baseUrl: other.baseUrl });
  assert.notEqual(other.requests[0].headers.authorization, 'Bearer own');
});

test("an agent of another provider does not send its texts to OpenAI's server unasked", async (t) => {
  const { baseUrl, requests } = await embedder(t);
  process.env.OPENAI_BASE_URL = baseUrl;
  t.after(() => delete process.env.OPENAI_BASE_URL);
  await assert.rejects(new Agent({ llm: 'ollama/llama3' }).embed('jam'), /needs a model/);
  assert.deepEqual(requests, []);
});

test('a refusal, a short reply, a cancel and a blank text all reject', async (t) => {
  const ask = async (respond) => embed('tea', { baseUrl: (await embedder(t, respond)).baseUrl });
  await assert.rejects(ask(failure(401)), { code: 'AUTHENTICATION' });
  await assert.rejects(ask(json({ data: [] })), /1 embeddings were asked for, but 0 came/);
  const [{ baseUrl, received }, control] = [await embedder(t, silence), new AbortController()];
  const waiting = embed('tea', { baseUrl, signal: control.signal });
  await received(1);
  control.abort(new Error('enough'));
  await assert.rejects(waiting, /enough/);
  await assert.rejects(embedMany(['tea', ''], { baseUrl }), /non-empty strings/);
});

test('a provider serves a knowledge base', async (t) => {
  const { baseUrl } = await embedder(t);
  const base = new KnowledgeBase({ embeddingProvider: createEmbeddingProvider({ baseUrl }) });
  await base.add({ id: 'food', content: 'toast and jam' });
  await base.add({ id: 'drink', content: 'a teapot' });
  assert.equal((await base.search('teacup'))[0].document.id, 'drink');
});

test('vectors are compared only if they are of one length', () => {
  assert.deepEqual([cosineSimilarity([1, 0], [-2, 0]), cosineSimilarity([0, 0], [1, 1])], [-1, 0]);
  assert.equal(euclideanDistance([0, 0], [3, 4]), 5);
  assert.throws(() => cosineSimilarity([1], [1, 2]), /1 and 2 dimensions/);
});
