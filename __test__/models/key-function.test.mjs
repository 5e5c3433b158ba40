import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { Agent, KnowledgeBase, Team } from 'praisonai';
import { recordedModel } from 'praisonai/testing';
import { failure, json, modelServer, recordingServer, tempFolder } from '../support/index.mjs';

const agentOf = ({ baseUrl }, apiKey) => new Agent({ instructions: 'Work', baseUrl, apiKey, verbose: false });

test('rows share one call of the function, and one more when the token has expired', async (t) => {
  let calls = 0;
  const apiKey = async () => (await setImmediate(), `secret-token-${++calls}`);
  const server = await modelServer(t, (_prompt, { headers }, index) =>
    headers.authorization === `Bearer secret-token-${index < 40 ? 1 : 2}` ? 'done' : failure(401),
  );
  const folder = tempFolder(t);
  const report = await new Team({
    agents: [agentOf(server, apiKey)],
    tasks: [{ description: '{{item}}', loopOver: 'rows' }],
    store: `sqlite:${join(folder, 'runs.db')}`,
    verbose: false,
  }).run({ rows: Array.from({ length: 100 }, (_, at) => at) }, { runId: 'a' });
  assert.deepEqual([report.status, calls], ['completed', 2]);
  assert.ok(report.tasks.every(({ attempts }) => attempts === 1));
  for (const name of readdirSync(folder))
    assert.ok(!readFileSync(join(folder, name)).includes('secret-token'));
});

test('a key that stays refused is an error that does not show it', async (t) => {
  const server = await modelServer(t, (_, { headers }) => failure(401, { message: headers.authorization }));
  let calls = 0;
  for (const apiKey of [() => 'secret-token', () => `secret-token-${++calls}`]) {
    await assert.rejects(agentOf(server, apiKey).chat('hi'), ({ code, message }) => {
      assert.doesNotMatch(message, /secret/);
      return code === 'AUTHENTICATION' && message.includes('[redacted]');
    });
  }
  assert.equal(server.requests.length, 3);
});

test('a function that gives no key is a clear error, and nothing is sent', async (t) => {
  const server = await modelServer(t);
  for (const [apiKey, message] of [
    [() => Promise.reject(new Error('vault is sealed')), /apiKey function failed: .*vault is sealed/],
    [() => ({ token: 'secret' }), /must give a string, and gave this object/],
    [() => ' ', /empty key/],
  ]) {
    await assert.rejects(agentOf(server, apiKey).chat('hi'), { code: 'MISSING_API_KEY', message });
  }
  assert.equal(server.requests.length, 0);
});

test('a cancelled call that waits for the function holds up no other', async (t) => {
  const [server, controller] = [await modelServer(t, 'done'), new AbortController()];
  const agent = agentOf(server, () =>
    controller.signal.aborted ? 'key' : new Promise(() => controller.abort()),
  );
  await assert.rejects(agent.chat('hi', { signal: controller.signal }), { name: 'AbortError' });
  assert.equal(await agent.chat('hi'), 'done');
});

test('embeddings and recordings take a function too', async (t) => {
  const apiKey = () => 'secret-token';
  const vectors = await recordingServer(t, json({ data: [{ embedding: [1, 0] }] }));
  await new KnowledgeBase({ embeddings: { model: 'embed', baseUrl: vectors.origin, apiKey } }).add({
    content: 'text',
  });
  assert.equal(vectors.requests[0].headers.authorization, 'Bearer secret-token');

  const { baseUrl } = await modelServer(t, (_, { headers }) => headers.authorization);
  const file = join(tempFolder(t), 'answers.json');
  const llm = recordedModel(file, { mode: 'record', llm: 'model', llmConfig: { baseUrl, apiKey } });
  assert.equal(await new Agent({ llm, verbose: false }).chat('hi'), 'Bearer secret-token');
  assert.doesNotMatch(readFileSync(file, 'utf8'), /secret-token/);
});
