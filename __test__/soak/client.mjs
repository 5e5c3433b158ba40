// Starts jobs at a steady rate, aborts some, and sends its parent what came of them and what the process held.
// It never calls process.exit(), and an unhandled rejection ends it with an error.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, PraisonError } from 'praisonai';
import { FORMATS } from '../support/formats/index.mjs';
import { FRESH, LASTING } from './jobs.mjs';
import { SAMPLES, coresUsed, sample } from './sample.mjs';
import { chance } from './script.mjs';

const MOST_AT_ONCE = 200;
const SETTLES_WITHIN_MS = 60_000;
/** Each batch that is lost on its way is searched for during 10 s or more, and a job may lose several. */
const BATCH_SETTLES_WITHIN_MS = 300_000;
const ABORTS_WITHIN_MS = 5000;
/** When cancelled, these still wait for their turn at a shared store, or for a dead worker's lock to lapse. */
const SLOW_TO_ABORT = ['runId', 'team for each row', 'batch', 'stored sessions', 'workers'];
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

const { origins, seed, seconds, rate, folder, connection } = JSON.parse(process.argv[2]);
const store = `sqlite:${join(folder, 'runs.db')}`;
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

  const allowTime = (ms = kind === 'batch' ? BATCH_SETTLES_WITHIN_MS : SETTLES_WITHIN_MS) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => assert.fail(`${tag} (${kind}) has not settled within ${ms} ms.`), ms);
  };
  const abort = () => {
    if (!SLOW_TO_ABORT.includes(kind)) allowTime(ABORTS_WITHIN_MS);
    controller.abort(new Error(`Aborted ${tag}`));
  };
  const aborter = random.oneIn(4) ? setTimeout(abort, random.below(random.pick([5, 30, 1000]))) : undefined;
  const job = {
    tag,
    random,
    store,
    folder,
    connection,
    batchOrigin: origins.batches[isRough ? 'rough' : 'calm'],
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
    excuse(thrown) {
      const error = thrown?.code === 'HANDLER_FAILED' ? thrown.cause : thrown;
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

const [samples, running, start] = [[], new Set(), performance.now()];
for (let number = 0; samples.length < SAMPLES; number++) {
  const job = runJob(number).then(() => running.delete(job));
  running.add(job);
  do await sleep(Math.max(1, start + (number * 1000) / rate - performance.now()));
  while (running.size >= MOST_AT_ONCE);
  if (performance.now() - start > ((samples.length + 1) * seconds * 1000) / SAMPLES) samples.push(sample());
}
await Promise.all(running);
process.send({ outcomes, samples, cores: coresUsed() });
