import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { submit } from 'praisonai/bullmq';
import { captureWarnings, modelServer, tempFolder } from '../support/index.mjs';
import { redisServer, workerProcess } from '../support/workers.mjs';

test('workers loop over files and notice an edit, and refuse a generator', async (t) => {
  captureWarnings(t);
  const [{ connection }, model] = [await redisServer(t), await modelServer(t, (prompt) => prompt)];
  const cwd = tempFolder(t, { 'a.txt': 'one', 'b.txt': 'two' });
  const options = { connection, cwd, env: { OPENAI_BASE_URL: model.baseUrl } };
  await workerProcess(t, new URL('inner-teams.mjs', import.meta.url).href, ['files', 'generated'], options);
  const run = (name) => submit(name, {}, { connection, runId: name });

  assert.deepEqual((await run('files')).outputs, ['a.txt: one', 'b.txt: two']);
  writeFileSync(join(cwd, 'b.txt'), 'three');
  assert.deepEqual([(await run('files')).outputs[1], model.requests.length], ['b.txt: three', 3]);
  assert.match((await run('generated')).tasks[0].error.message, /On workers, loopOver needs an array/);
});
