import { setTimeout as sleep } from 'node:timers/promises';
import { pooled } from '../contestants/pool.mjs';
import { CONTESTANTS, enters, OURS } from '../harness/contestants.mjs';
import { answerFor, endpoint, promptFor } from '../server/script.mjs';

const PEERS = CONTESTANTS.filter((contestant) => contestant !== OURS && enters(contestant, 'fan-out'));
const RATE = 100;
const CONCURRENCY = 256;
// A peer uses up its rows in seconds, and more rows would only cost CPU that the others need.
const SECONDS = { ours: 60, peer: 6 };
const rateLimit = { requestsPerMinute: 60 * RATE };

const PROVIDERS = [
  { style: 'openai', kind: 'bucket', format: 'chat', prefix: '' },
  { style: 'anthropic', kind: 'minute', format: 'anthropic', prefix: 'anthropic/' },
  { style: 'gemini', kind: 'bucket', format: 'gemini', prefix: 'google/' },
];
const CORNERS = [5, 500].flatMap((rate) => [200, 5000].map((latencyMs) => ({ rate, latencyMs })));

// Two cores cannot serve every combination at once. Each provider meets each pair of unit and protocol
// once, and each corner has both units and both protocols.
const GRID = CORNERS.flatMap((corner, row) =>
  PROVIDERS.map((provider, column) => {
    const pair = (row + column) % 4;
    const [unit, http2] = [pair % 2 ? 'tokens' : 'requests', pair >= 2];
    const label = `${corner.rate}/s, ${corner.latencyMs} ms, ${provider.style}, ${unit}, HTTP/${http2 ? 2 : 1.1}`;
    return { label, ...corner, ...provider, unit, http2, only: OURS, later: true };
  }),
);

export const title = `rows at a limit of ${RATE} requests a second, ${CONCURRENCY} at a time, then with nothing set`;
export const adapter = 'fan-out';
export const sideBySide = true;
export const cases = [
  { label: 'bucket, headers', kind: 'bucket', style: 'openai', peersStartAt: 8 },
  { label: 'bucket, hint', kind: 'bucket', style: 'hint', only: OURS },
  { label: 'window, headers', kind: 'window', style: 'openai', only: OURS },
  { label: 'window, hint', kind: 'window', style: 'hint', peersStartAt: 33 },
  { label: 'bucket, rateLimit', kind: 'bucket', style: 'hint', only: OURS, rateLimit },
  { label: 'window, rateLimit', kind: 'window', style: 'hint', only: OURS, rateLimit },
  ...GRID,
];
export const metrics = {
  failed: { label: 'rows failed, %', goal: { limit: 0 } },
  unused: { label: 'rate unused, %', goal: { limit: 10 } },
  unusedEarly: { label: 'rate unused in 10 s, %' },
  refused: { label: '429s, %', goal: (params) => ({ limit: params.rateLimit ? 0 : 5 }) },
};

export async function measure({ connect, loop }, params) {
  const { origin, kind, style, format, contestant, peersStartAt, later } = params;
  const { rate = RATE, latencyMs = 200, unit = 'requests', prefix = '' } = params;
  const isOurs = contestant === OURS;
  // Loading a peer takes seconds of CPU, and so does its run: they start apart.
  await sleep(1000 * (isOurs ? 6 : peersStartAt + 5 * PEERS.indexOf(contestant)));
  const limitUrl = `${origin}/limited/${kind}/${style}/${unit}/${rate}/${process.pid}`;
  const settings = endpoint({ origin: limitUrl, format, latencyMs });
  const prompts = Array.from({ length: rate * SECONDS[isOurs ? 'ours' : 'peer'] }, (_, index) =>
    promptFor(index),
  );
  const askAll = isOurs
    ? loop({ ...settings, model: prefix + settings.model, rateLimit: params.rateLimit })
    : failingSingly(connect(settings));
  const answers = await askAll(prompts, later ? undefined : CONCURRENCY);

  const { accepted, refused } = await (await fetch(`${limitUrl}/record`)).json();
  const first = accepted[0];
  const seconds = (Math.max(accepted.at(-1), refused.at(-1) ?? 0) - first) / 1000;
  const unused = (span) =>
    Math.max(0, 100 - (100 * accepted.filter((at) => at - first <= span * 1000).length) / (rate * span));
  return {
    failed: (100 * prompts.filter((_, index) => answers[index] !== answerFor(index)).length) / prompts.length,
    unused: unused(Math.min(seconds, SECONDS.ours)),
    unusedEarly: unused(Math.min(seconds, 10)),
    refused: (100 * refused.length) / (accepted.length + refused.length),
  };
}

function failingSingly(askAll) {
  return pooled(async (prompt) => (await askAll([prompt], 1).catch(() => []))[0]);
}
