import { setTimeout as sleep } from 'node:timers/promises';
import { pooled } from '../contestants/pool.mjs';
import { CONTESTANTS, enters, OURS } from '../harness/contestants.mjs';
import { answerFor, endpoint, promptFor } from '../server/script.mjs';

const PEERS = CONTESTANTS.filter((contestant) => contestant !== OURS && enters(contestant, 'fan-out'));
const RATE = 100;
const CONCURRENCY = 256;
// The peers use up their rows in seconds, and more rows would only cost CPU that the others need.
const ROWS = { ours: 60 * RATE, peer: 6 * RATE };
const rateLimit = { requestsPerMinute: 60 * RATE };

export const title = `rows at a limit of ${RATE} requests a second, ${CONCURRENCY} at a time`;
export const adapter = 'fan-out';
export const sideBySide = true;
export const cases = [
  { label: 'bucket, headers', kind: 'bucket', tells: 'headers', peersStartAt: 8 },
  { label: 'bucket, hint', kind: 'bucket', tells: 'hint', only: OURS },
  { label: 'window, headers', kind: 'window', tells: 'headers', only: OURS },
  { label: 'window, hint', kind: 'window', tells: 'hint', peersStartAt: 33 },
  { label: 'bucket, rateLimit', kind: 'bucket', tells: 'hint', only: OURS, rateLimit },
  { label: 'window, rateLimit', kind: 'window', tells: 'hint', only: OURS, rateLimit },
];
export const metrics = {
  failed: { label: 'rows failed, %', goal: { limit: 0 } },
  unused: { label: 'rate unused, %', goal: { limit: 10 } },
  unusedEarly: { label: 'rate unused in 10 s, %' },
  refused: { label: '429s, %', goal: (params) => ({ limit: params.rateLimit ? 0 : 5 }) },
};

export async function measure({ connect, loop }, params) {
  const { origin, kind, tells, contestant, peersStartAt } = params;
  const isOurs = contestant === OURS;
  // Loading a peer takes seconds of CPU, and so does its run: they start apart.
  await sleep(1000 * (isOurs ? 6 : peersStartAt + 5 * PEERS.indexOf(contestant)));
  const limitUrl = `${origin}/limited/${kind}/${tells}/${RATE}/${process.pid}`;
  const settings = endpoint({ origin: limitUrl, latencyMs: 200 });
  const prompts = Array.from({ length: isOurs ? ROWS.ours : ROWS.peer }, (_, index) => promptFor(index));
  const askAll = isOurs
    ? loop({ ...settings, rateLimit: params.rateLimit })
    : failingSingly(connect(settings));
  const answers = await askAll(prompts, CONCURRENCY);

  const { accepted, refused } = await (await fetch(`${limitUrl}/record`)).json();
  const first = accepted[0];
  const seconds = (Math.max(accepted.at(-1), refused.at(-1) ?? 0) - first) / 1000;
  const unused = (span) =>
    Math.max(0, 100 - (100 * accepted.filter((at) => at - first <= span * 1000).length) / (RATE * span));
  return {
    failed: (100 * prompts.filter((_, index) => answers[index] !== answerFor(index)).length) / prompts.length,
    unused: unused(seconds),
    unusedEarly: unused(Math.min(seconds, 10)),
    refused: (100 * refused.length) / (accepted.length + refused.length),
  };
}

function failingSingly(askAll) {
  return pooled(async (prompt) => (await askAll([prompt], 1).catch(() => []))[0]);
}
