// Mixed concurrent work against a server that misbehaves. Linux only, since it reads /proc.
// npm run soak -- [--seconds 600] [--seed 1] [--rate 100]

import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { certify } from '../support/certificate.mjs';
import { tempFolder } from '../support/index.mjs';
import { redisServer } from '../support/workers.mjs';
import { KEEP_FOR_MS } from './workers.mjs';

/**
 * By how much the last quarter's lowest sample may pass the second's. The room is for the jobs in flight, whose
 * number follows the machine's load: each may hold sockets, and one with a runId a thread.
 */
const MOST_GROWTH = { 'RSS, MB': 16, 'heap, MB': 2, descriptors: 64, threads: 16 };
/** In a shorter soak, rare faults may not come up, and memory is still growing to its working size. */
const LONG_SECONDS = 300;
const EXITS_WITHIN_MS = 5000;
const WORKER_LIVES_MS = 5000;

const { values } = parseArgs({
  options: {
    seconds: { type: 'string', default: '600' },
    seed: { type: 'string', default: '1' },
    rate: { type: 'string', default: '100' },
  },
});
const [seconds, rate, seed] = [Number(values.seconds), Number(values.rate), values.seed];
assert.ok(seconds > 0 && rate > 0, '--seconds and --rate must be positive numbers.');

process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143));
const untilExit = { after: (cleanUp) => process.setMaxListeners(0).prependListener('exit', cleanUp) };

function start(file, settings, options) {
  const child = fork(new URL(file, import.meta.url), [JSON.stringify(settings)], options);
  untilExit.after(() => child.kill('SIGKILL'));
  return child;
}

const { tls, trust } = certify(untilExit);

/** For a process that uses the package. */
function startUser(file, settings) {
  const child = start(file, settings, {
    env: { ...process.env, ...trust },
    // V8 would otherwise grow its young generation at a time of its own choosing, which looks like a leak.
    execArgv: ['--expose-gc', '--min-semi-space-size=4', '--max-semi-space-size=4'],
    stdio: ['ignore', 'inherit', 'pipe', 'ipc'],
  });
  // Failed tasks are warned of, and there are thousands.
  createInterface(child.stderr).on('line', (line) => line.startsWith('[praisonai]') || console.error(line));
  return child;
}

/** Resolves to its last message, after which it must exit by itself. */
async function resultOf(child, name) {
  let [result, timer] = [];
  child.on('message', (message) => {
    result = message;
    timer = setTimeout(() => assert.fail(`The ${name} has not exited by itself.`), EXITS_WITHIN_MS);
  });
  assert.deepEqual(await once(child, 'close'), [0, null], `The ${name} failed, with seed ${seed}.`);
  clearTimeout(timer);
  return result;
}

const server = start('server.mjs', { seed, key: `${tls.key}`, cert: `${tls.cert}` });
server.on('exit', () => assert.fail('The server has ended.'));
const [[origins], { connection, redis }] = await Promise.all([
  once(server, 'message'),
  redisServer(untilExit),
]);
const settings = { origins, seed, seconds, rate, connection, folder: tempFolder(untilExit) };

async function startWorker() {
  const child = startUser('worker.mjs', settings);
  const ended = once(child, 'exit').then(([code]) => assert.ok(!code, `A worker failed, with seed ${seed}.`));
  await once(child, 'message');
  return { child, ended };
}

function closeWorker({ child }) {
  child.send('close');
  return resultOf(child, 'worker');
}

const replaced = { killed: 0, closed: 0 };

/** Beside the worker that lasts, another is killed or closed every few seconds, in turn. */
async function replaceWorkers(client) {
  while (client.exitCode === null) {
    const worker = await startWorker();
    await sleep(WORKER_LIVES_MS);
    const way = replaced.killed > replaced.closed ? 'closed' : 'killed';
    if (way === 'closed') await closeWorker(worker);
    else worker.child.kill('SIGKILL');
    await worker.ended;
    replaced[way]++;
  }
}

const lastingWorker = await startWorker();
const clientProcess = startUser('client.mjs', settings);
const replacing = replaceWorkers(clientProcess);
const client = await resultOf(clientProcess, 'client');
await Promise.all([replacing, sleep(2 * KEEP_FOR_MS)]);
const worker = await closeWorker(lastingWorker);
server.send('count');
const [injected] = await once(server, 'message');

function lowest(samples, measure, quarter) {
  const part = samples.slice(((quarter - 1) * samples.length) / 4, (quarter * samples.length) / 4);
  return Number(Math.min(...part.map((one) => one[measure])).toFixed(1));
}
const held = Object.entries({ client, worker }).flatMap(([name, { samples }]) =>
  Object.entries(MOST_GROWTH).map(([measure, most]) => ({
    name: `${name}'s ${measure}`,
    most,
    quarters: Object.fromEntries([1, 2, 3, 4].map((at) => [`Q${at}`, lowest(samples, measure, at)])),
  })),
);
const { outcomes, cores } = client;
const sum = (numbers) => numbers.reduce((total, number) => total + number);
const [counts, jobs] = [Object.values(injected), sum(Object.values(outcomes).flatMap(Object.values))];
console.table(outcomes);
console.table(Object.fromEntries(held.map(({ name, quarters }) => [name, quarters])));
console.log(`${jobs} jobs ran, and the client used ${cores.toFixed(2)} cores.`);
console.log(
  `${counts.length} behaviours were injected ${sum(counts)} times, each at least ${Math.min(...counts)} times.`,
);
console.log(`${replaced.killed} workers were killed, and ${replaced.closed} closed.`);

for (const [kind, { right }] of Object.entries(outcomes)) assert.ok(right > 0, `Never right: ${kind}.`);
if (seconds >= LONG_SECONDS) {
  for (const [fault, count] of Object.entries(injected)) assert.ok(count > 0, `Never injected: ${fault}.`);
  for (const { name, most, quarters } of held)
    assert.ok(quarters.Q4 - quarters.Q2 <= most, `The ${name}: grew by more than ${most}.`);
}
assert.deepEqual(await redis.keys('praisonai:run:*'), [], 'Runs have stayed in Redis.');
console.log('The soak passed.');
process.exit();
