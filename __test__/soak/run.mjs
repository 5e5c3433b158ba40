// Mixed concurrent work against a server that misbehaves. Linux only, since it reads /proc.
// npm run soak -- [--seconds 600] [--seed 1]

import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';
import { certify } from '../support/certificate.mjs';
import { tempFolder } from '../support/index.mjs';

/**
 * By how much the last quarter's lowest sample may pass the second's. The room is for the jobs in flight, whose
 * number follows the machine's load: each may hold sockets, and one with a runId a thread.
 */
const MOST_GROWTH = { 'RSS, MB': 16, 'heap, MB': 2, descriptors: 64, threads: 16 };
const EXITS_WITHIN_MS = 5000;

const { values } = parseArgs({
  options: { seconds: { type: 'string', default: '600' }, seed: { type: 'string', default: '1' } },
});
const [seconds, seed] = [Number(values.seconds), values.seed];
assert.ok(seconds > 0, '--seconds must be a positive number.');

process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143));
const untilExit = { after: (cleanUp) => process.prependListener('exit', cleanUp) };

function start(file, settings, options) {
  const child = fork(new URL(file, import.meta.url), [JSON.stringify(settings)], options);
  untilExit.after(() => child.kill('SIGKILL'));
  return child;
}

const { tls, trust } = certify(untilExit);
const store = `sqlite:${join(tempFolder(untilExit), 'runs.db')}`;
const server = start('server.mjs', { seed, key: `${tls.key}`, cert: `${tls.cert}` });
server.on('exit', () => assert.fail('The server has ended.'));
const [origins] = await once(server, 'message');
const client = start(
  'client.mjs',
  { origins, seed, seconds, store },
  {
    env: { ...process.env, ...trust },
    // V8 would otherwise grow its young generation at a time of its own choosing, which looks like a leak.
    execArgv: ['--expose-gc', '--min-semi-space-size=4', '--max-semi-space-size=4'],
    stdio: ['ignore', 'inherit', 'pipe', 'ipc'],
  },
);
// Failed tasks are warned of, and there are thousands.
createInterface(client.stderr).on('line', (line) => line.startsWith('[praisonai]') || console.error(line));

let result;
client.on('message', (message) => {
  result = message;
  setTimeout(() => assert.fail('The client has not exited by itself.'), EXITS_WITHIN_MS).unref();
});
assert.deepEqual(await once(client, 'close'), [0, null], `The client failed, with seed ${seed}.`);
server.send('count');
const [injected] = await once(server, 'message');

const { outcomes, samples, cores } = result;
function lowest(measure, quarter) {
  const part = samples.slice(((quarter - 1) * samples.length) / 4, (quarter * samples.length) / 4);
  return Number(Math.min(...part.map((one) => one[measure])).toFixed(1));
}
const byQuarter = (measure) => Object.fromEntries([1, 2, 3, 4].map((at) => [`Q${at}`, lowest(measure, at)]));
const sum = (numbers) => numbers.reduce((total, number) => total + number);
const [counts, jobs] = [Object.values(injected), sum(Object.values(outcomes).flatMap(Object.values))];
console.table(outcomes);
console.table(Object.fromEntries(Object.keys(MOST_GROWTH).map((measure) => [measure, byQuarter(measure)])));
console.log(`${jobs} jobs made ${sum(counts)} requests, on ${cores.toFixed(2)} cores.`);
console.log(`Each of ${counts.length} behaviours was injected at least ${Math.min(...counts)} times.`);

for (const [fault, count] of Object.entries(injected)) assert.ok(count > 0, `Never injected: ${fault}.`);
for (const [kind, { right }] of Object.entries(outcomes)) assert.ok(right > 0, `Never right: ${kind}.`);
for (const [measure, most] of Object.entries(MOST_GROWTH)) {
  assert.ok(lowest(measure, 4) - lowest(measure, 2) <= most, `${measure}: grew by more than ${most}.`);
}
console.log('The soak passed.');
process.exit();
