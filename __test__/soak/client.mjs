// Starts jobs at a steady rate, aborts some, and sends its parent what came of them and what the process held.
// It never calls process.exit(), and an unhandled rejection ends it with an error.

import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, PraisonError } from 'praisonai';
import { FORMATS } from '../support/formats/index.mjs';
import { FRESH, LASTING } from './jobs.mjs';
import { chance } from './script.mjs';

const JOBS_A_SECOND = 160;
const MOST_AT_ONCE = 200;
const SAMPLES = 40;
const SETTLES_WITHIN_MS = 60_000;
const ABORTS_WITHIN_MS = 5000;
/** What the harmful faults may end in. */
const FAILURES = [
  'BAD_RESPONSE',
  'CONNECTION',
  'CONTENT_FILTERED',
  'DEPENDENCY_FAILED',
  'EMPTY_ANSWER',
  'INVALID_OUTPUT',
  'NO_CREDIT',
  'SERVER_ERROR',
  'TIMEOUT',
  'TRUNCATED',
];

const { origins, seed, seconds, store } = JSON.parse(process.argv[2]);
const JOBS = { ...FRESH, ...LASTING };
const outcomes = Object.fromEntries(
  Object.keys(JOBS).map((kind) => [kind, { right: 0, failed: 0, aborted: 0 }]),
);
const kept = {};

async function runJob(number) {
  const random = chance(`${seed} ${number}`);
  const [kind, format] = [random.pick(Object.keys(JOBS)), random.below(FORMATS.length)];
  const origin = random.oneIn(4) ? origins.https : origins.http;
  const isRough = kind in FRESH && random.below(3) < 2;
  const tag = `${isRough ? 'rough' : 'calm'}${number}`;
  const [controller, expected] = [new AbortController(), new Set(isRough ? FAILURES : [])];
  let [outcome, watchdog] = ['right'];

  const allowTime = (ms = SETTLES_WITHIN_MS) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => assert.fail(`${tag} (${kind}) has not settled within ${ms} ms.`), ms);
  };
  const abort = () => {
    controller.abort(new Error(`Aborted ${tag}`));
    allowTime(ABORTS_WITHIN_MS);
  };
  const aborter = random.oneIn(4) ? setTimeout(abort, random.below(random.pick([5, 30, 1000]))) : undefined;
  const job = {
    tag,
    random,
    store,
    isRough,
    signal: controller.signal,
    agent: (options) =>
      new Agent({
        instructions: 'Answer.',
        verbose: false,
        stream: !random.oneIn(4),
        ...FORMATS[format].options(`${origin}/${format}`),
        // A 429 slows everyone who has the same key.
        ...(isRough ? { apiKey: `key-${number}`, timeout: 1500 } : { maxRetries: 1 }),
        ...options,
      }),
    lasting: (make) => (kept[`${kind} ${origin}/${format}`] ??= make()),
    expect: (code) => expected.add(code),
    allowTime() {
      clearTimeout(aborter);
      allowTime();
    },
    /** Throws an error that neither this job's abort nor a fault in its own requests explains. */
    excuse(error) {
      if (error === controller.signal.reason) return;
      if (!(error instanceof PraisonError && expected.has(error.code))) throw error;
      assert.equal(/Refused \[(\w+)/.exec(error.message)?.[1] ?? tag, tag);
      outcome = 'failed';
    },
  };

  allowTime();
  try {
    await JOBS[kind](job).catch(job.excuse);
  } catch (cause) {
    throw new Error(`${tag} (${kind}, ${FORMATS[format].name}, ${origin}) went wrong.`, { cause });
  }
  clearTimeout(aborter);
  clearTimeout(watchdog);
  outcomes[kind][controller.signal.aborted ? 'aborted' : outcome]++;
}

function sample() {
  globalThis.gc();
  const { rss, heapUsed } = process.memoryUsage();
  const [descriptors, threads] = ['fd', 'task'].map((name) => readdirSync(`/proc/self/${name}`).length);
  return { 'RSS, MB': rss / 1e6, 'heap, MB': heapUsed / 1e6, descriptors, threads };
}

const [samples, running, start] = [[], new Set(), performance.now()];
for (let number = 0; samples.length < SAMPLES; number++) {
  const job = runJob(number).then(() => running.delete(job));
  running.add(job);
  do await sleep(Math.max(1, start + (number * 1000) / JOBS_A_SECOND - performance.now()));
  while (running.size >= MOST_AT_ONCE);
  if (performance.now() - start > ((samples.length + 1) * seconds * 1000) / SAMPLES) samples.push(sample());
}
await Promise.all(running);
const { user, system } = process.cpuUsage();
process.send({ outcomes, samples, cores: (user + system) / 1000 / (performance.now() - start) });
