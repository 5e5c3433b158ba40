import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { attach } from 'praisonai/bullmq';
import { silence, tempFolder } from '../support/index.mjs';
import { crashOnWorkers } from '../support/worker-crash.mjs';
import { until } from '../support/workers.mjs';
import { range, site } from './worker-site.mjs';

test('100,000 rows come through a killed worker and a killed server, each once in the results', async (t) => {
  const { repeated, peakBytes } = await crashOnWorkers(t, 100_000);
  t.diagnostic(
    `${repeated} calls repeated, and ${(peakBytes / 2 ** 20).toFixed(1)} MiB at the server's peak`,
  );
  assert.ok(repeated < 5000);
});

test('a worker that is closed hands its runs and rows over, repeats none, and exits', async (t) => {
  const { submit, workers, addWorker, notes } = await site(t, ['noted'], { workers: 1 });
  const run = submit({ items: range(1500), waitMs: 20 });
  await until(() => notes().length > 100);
  await addWorker();
  assert.equal(await workers[0].close(), 0);
  assert.deepEqual(
    (await run).outputs,
    range(1500).map((item) => `done ${item}`),
  );
  assert.equal(notes().length, 1500);
  assert.equal(workers[0].stderr(), '');
});

test('a handler that is run again after its worker died has the same idempotency key', async (t) => {
  const { submit, workers, notes } = await site(t, ['noted'], { lockDuration: 1000 });
  const run = submit({ items: ['only'], waitMs: 500 });
  await until(() => notes().length > 0);
  await workers.find(({ pid }) => pid === notes()[0][0]).kill();
  assert.deepEqual((await run).outputs, ['done only']);
  const [first, second] = notes();
  assert.deepEqual([notes().length, second[2]], [2, first[2]]);
});

test('a dead worker’s calls count against the budget', async (t) => {
  const script = (prompt, request, index) => (index < 16 ? silence : prompt);
  const { submit, workers, addWorker, model } = await site(t, ['requests'], {
    workers: 1,
    lockDuration: 1000,
    script,
  });
  const run = submit({ items: range(100) });
  await model.received(16);
  await workers[0].kill();
  await addWorker();
  assert.equal((await run).status, 'budget_exceeded');
  assert.equal(model.requests.length, 25);
});

test('a handler that ends every process fails its task in the end', async (t) => {
  const { submit, addWorker } = await site(t, ['fatal'], { workers: 0, lockDuration: 1000 });
  const run = submit();
  const outlivesAWorker = () => addWorker().then(({ exited }) => exited.then(() => true));
  while (await Promise.race([run.then(() => false), outlivesAWorker()]));
  const { status, tasks } = await run;
  assert.deepEqual([status, tasks[0].error.code], ['failed', 'WORKER_LOST']);
});

test('a client gives up on a server that stays away, and the run goes on when it is back', async (t) => {
  const server = await site(t, ['noted'], { lockDuration: 1000 });
  const run = server.submit({ items: range(300), waitMs: 50 }, { runId: 'away', outageTimeout: 2500 });
  await until(() => server.notes().length > 50);
  await server.kill();
  await assert.rejects(run, { code: 'CONNECTION', message: /attach to "away"/ });
  await server.start();
  const { outputs } = await attach('away', { connection: server.connection });
  assert.deepEqual(
    outputs,
    range(300).map((item) => `done ${item}`),
  );
});

test('a full server is an error, and the run can be taken up again', async (t) => {
  const { submit, redis, notes } = await site(t, ['noted'], { lockDuration: 1000 });
  const input = { items: range(400), waitMs: 20 };
  const run = submit(input, { runId: 'full' });
  await until(() => notes().length > 50);
  await redis.config('SET', 'maxmemory', '1');
  await assert.rejects(run, { code: 'STORE_FAILED', message: /OOM/ });
  await redis.config('SET', 'maxmemory', '0');
  // The first may only join the call that was failing.
  await submit(input, { runId: 'full' }).catch(() => {});
  assert.deepEqual(
    (await submit(input, { runId: 'full' })).outputs,
    range(400).map((item) => `done ${item}`),
  );
});

test('a new leader does not write finished results to memory again', async (t) => {
  const { submit, workers, addWorker, notes } = await site(t, ['remembers'], { workers: 1 });
  const run = submit();
  await until(() => notes().length >= 2);
  await Promise.all([workers[0].close(), addWorker()]);
  await run;
  assert.deepEqual(
    notes().map(([, text]) => text),
    ['0', '1', '2', '3'],
  );
});

test('a run waits while the only worker that has its file restarts', async (t) => {
  const { submit, addWorker, notes } = await site(t, ['slowFile'], { workers: 1 });
  const rows = range(600).map((id) => `row ${id}`);
  const cwd = tempFolder(t, { 'rows.txt': rows.join('\n') });
  const holder = await addWorker({ cwd });
  const run = submit();
  await until(() => notes().length > 50);
  await holder.close();
  await sleep(500);
  await addWorker({ cwd });
  assert.deepEqual((await run).outputs, rows);
});

test('a worker that was frozen, and lost its jobs, draws no more on the budget', async (t) => {
  const script = (prompt) => sleep(100, prompt);
  const { submit, workers, addWorker, model } = await site(t, ['large'], {
    workers: 1,
    lockDuration: 1000,
    script,
  });
  const run = submit({ items: range(3000) });
  await model.received(20);
  process.kill(workers[0].pid, 'SIGSTOP');
  await addWorker();
  await model.received(150);
  process.kill(workers[0].pid, 'SIGCONT');
  assert.equal((await run).status, 'budget_exceeded');
  assert.ok(model.requests.length <= 300 && model.requests.length >= 284, String(model.requests.length));
});

test('a worker that is closing exits though the server dies', async (t) => {
  const server = await site(t, ['noted'], { workers: 1 });
  const run = server.submit({ items: range(100), waitMs: 500 }, { outageTimeout: 2000 });
  await until(() => server.notes().length > 0);
  const closed = server.workers[0].close();
  await sleep(100);
  await server.kill();
  await assert.rejects(run, { code: 'CONNECTION' });
  assert.equal(await closed, 0);
});
