import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { submit } from 'praisonai/bullmq';
import { gate } from '../support/fixture.mjs';
import { captureWarnings, modelServer, tempFolder } from '../support/index.mjs';
import { redisServer, workerProcess } from '../support/workers.mjs';

test('workers loop over files and notice an edit, and refuse a generator and a cascade', async (t) => {
  captureWarnings(t);
  const [{ connection }, model] = [await redisServer(t), await modelServer(t, (prompt) => prompt)];
  const cwd = tempFolder(t, { 'a.txt': 'one', 'b.txt': 'two' });
  const options = { connection, cwd, env: { OPENAI_BASE_URL: model.baseUrl } };
  await workerProcess(
    t,
    new URL('inner-teams.mjs', import.meta.url).href,
    ['files', 'generated', 'cascaded'],
    options,
  );
  const run = (name) => submit(name, {}, { connection, runId: name });

  assert.deepEqual((await run('files')).outputs, ['a.txt: one', 'b.txt: two']);
  writeFileSync(join(cwd, 'b.txt'), 'three');
  assert.deepEqual([(await run('files')).outputs[1], model.requests.length], ['b.txt: three', 3]);
  assert.match((await run('generated')).tasks[0].error.message, /On workers, loopOver needs an array/);
  await assert.rejects(run('cascaded'), /cannot run on workers/);
});

test('workers run the sample that one process would, and pair it', async (t) => {
  const [{ connection }, model] = [await redisServer(t), await modelServer(t, (prompt) => prompt)];
  const options = { connection, cwd: tempFolder(t), env: { OPENAI_BASE_URL: model.baseUrl } };
  await workerProcess(t, new URL('inner-teams.mjs', import.meta.url).href, ['sampled'], options);
  const rows = Array.from({ length: 1000 }, (_, at) => at);
  const { tasks, outputs } = await submit('sampled', { rows }, { connection, runId: 'run' });

  const wanted = [366, 410, 821];
  assert.deepEqual([tasks.map(({ index }) => index), model.requests.length], [[...wanted, ...wanted], 6]);
  assert.deepEqual(
    outputs.slice(3),
    wanted.map((row) => `Check ${row}\n\nResult of "task_1":\nSort ${row}`),
  );
});

test("a step gets the leader's attachments on any worker, and never another machine's rows", async (t) => {
  captureWarnings(t);
  // No row goes on until each has begun, so one worker cannot do them all.
  const ROWS = 8;
  const allBegun = gate();
  let begun = 0;
  const model = await modelServer(t, async (prompt) => {
    if (++begun === ROWS) allBegun.open();
    await allBegun.opened;
    return prompt.match(/file of \w+|fresh|stale/)[0];
  });
  const { connection } = await redisServer(t);
  for (const machine of ['one', 'two']) {
    const cwd = tempFolder(t);
    const write = (name, text) => writeFileSync(join(cwd, name), text);
    mkdirSync(join(cwd, 'in'));
    for (let row = 0; row < ROWS; row++) {
      write(`in/${row}.txt`, `file of ${machine}`);
      write(`${row}.txt.out`, 'stale');
    }
    write('in/policy.md', `file of ${machine}`);
    write('in/lines.csv', `text,id\nfile of ${machine},1\n`);
    const options = { connection, cwd, env: { OPENAI_BASE_URL: model.baseUrl } };
    await workerProcess(t, new URL('inner-teams.mjs', import.meta.url).href, ['attached'], options);
  }
  const { tasks } = await submit('attached', {}, { connection, runId: 'run' });
  const leaders = tasks[0].parsed.own;
  for (const { parsed } of tasks)
    assert.deepEqual(
      [parsed.own, ...Object.values(parsed.nested), parsed.written],
      [leaders, leaders, 'fresh'],
    );
  const lines = tasks.map(({ parsed, steps }) => parsed.lines?.[0] ?? steps.at(-1).error.code);
  assert.deepEqual(new Set(lines), new Set([leaders, 'BAD_FILE']));
});
