import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { submit } from 'praisonai/bullmq';
import { captureWarnings, modelServer, tempFolder } from '../support/index.mjs';
import { redisServer, workerProcess } from '../support/workers.mjs';

const TEAMS = new URL('nested-teams.mjs', import.meta.url).href;

async function setUp(t, name, files) {
  captureWarnings(t);
  const [{ connection }, model, cwd] = [await redisServer(t), await modelServer(t), tempFolder(t, files)];
  const start = (more) => {
    const options = { connection, cwd, env: { OPENAI_BASE_URL: model.baseUrl, ...more } };
    return Promise.all([0, 1].map(() => workerProcess(t, TEAMS, [name], options)));
  };
  async function run(rows) {
    const { status, usage } = await submit(name, { rows: [...rows] }, { connection, runId: 'run' });
    return [status, usage.requests, model.requests.length];
  }
  return { cwd, start, workers: await start(), run };
}

test("a handler's calls keep to the budget on workers, and none is paid for twice", async (t) => {
  const { run } = await setUp(t, 'limited');
  assert.deepEqual(await run('abcd'), ['budget_exceeded', 5, 5]);
  assert.deepEqual(await run('abcd'), ['completed', 3, 8]);
});

test('on workers, a failed handler gets its answers back, and a finished one runs again after an edit', async (t) => {
  const { run, cwd, workers, start } = await setUp(t, 'plain', { broken: '' });
  assert.deepEqual(await run('ab'), ['failed', 4, 4]);
  rmSync(join(cwd, 'broken'));
  assert.deepEqual(await run('ab'), ['completed', 0, 4]);
  await Promise.all(workers.map((worker) => worker.close()));
  await start({ INSTRUCTIONS: 'Rhyme.' });
  assert.deepEqual(await run('ab'), ['completed', 4, 8]);
});

test("a completion hook's call counts on workers", async (t) => {
  assert.deepEqual(await (await setUp(t, 'hooked')).run('a'), ['completed', 3, 3]);
});

test('on workers, completion hooks that the budget cut short run again, and once', async (t) => {
  const { run } = await setUp(t, 'hookLimited');
  assert.deepEqual(await run('a'), ['budget_exceeded', 2, 2]);
  assert.deepEqual(await run('a'), ['completed', 1, 3]);
  assert.deepEqual(await run('a'), ['completed', 0, 3]);
});
