import { setTimeout as sleep } from 'node:timers/promises';
import { pooled } from '../contestants/pool.mjs';
import { CONTESTANTS, enters, OURS } from '../harness/contestants.mjs';
import { answerFor, endpoint, promptFor } from '../server/script.mjs';

const PEERS = CONTESTANTS.filter((contestant) => contestant !== OURS && enters(contestant, 'fan-out'));
const RATE = 100;
const CONCURRENCY = 256;
// A peer uses up its rows in seconds, and more rows would only cost CPU that the others need.
// The grid has more than a minute's rows, so that a limit by the minute is met.
const SECONDS = { ours: 60, grid: 64, peer: 6 };
const rateLimit = { requestsPerMinute: 60 * RATE };

const PROVIDERS = [
  { style: 'openai', kinds: ['minuteBucket', 'bySecond'], format: 'chat', prefix: '' },
  { style: 'anthropic', kinds: ['minuteBucket', 'bySecond'], format: 'anthropic', prefix: 'anthropic/' },
  { style: 'gemini', kinds: ['minuteWindow'], format: 'gemini', prefix: 'google/' },
];
const CORNERS = [5, 500].flatMap((rate) => [200, 5000].map((latencyMs) => ({ rate, latencyMs })));
// In this order, each of a provider's two kinds meets both units and both protocols.
const WAYS = [
  { unit: 'requests', http2: false },
  { unit: 'requests', http2: true },
  { unit: 'tokens', http2: true },
  { unit: 'tokens', http2: false },
];
// With more cells at once, two cores send late, and that is what would be measured.
const WAVES = 5;

const GRID = PROVIDERS.flatMap(({ kinds, ...provider }) =>
  CORNERS.flatMap((corner) =>
    WAYS.map((way, index) => ({ ...provider, ...corner, ...way, kind: kinds[index % kinds.length] })),
  ),
).map((cell, index, { length }) => {
  const { style, kind, rate, latencyMs, unit, http2 } = cell;
  const label = `${style}, ${kind}, ${rate}/s, ${latencyMs} ms, ${unit}, HTTP/${http2 ? 2 : 1.1}`;
  return { label, ...cell, only: OURS, wave: 1 + (index % WAVES), startsAt: (3 * index) / length };
});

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
].filter(({ label }) => new RegExp(process.env.CASES ?? '').test(label));
export const metrics = {
  failed: { label: 'rows failed, %', goal: { limit: 0 } },
  unused: { label: 'rate unused, %', goal: { limit: 10 } },
  refused: { label: '429s, %', goal: (params) => ({ limit: params.rateLimit ? 0 : 5 }) },
};

export async function measure({ connect, loop }, params) {
  const { origin, kind, style, format, contestant, peersStartAt, startsAt = 6, wave } = params;
  const { rate = RATE, latencyMs = 200, unit = 'requests', prefix = '' } = params;
  const isOurs = contestant === OURS;
  // Loading a peer takes seconds of CPU, and so does its run: they start apart.
  await sleep(1000 * (isOurs ? startsAt : peersStartAt + 5 * PEERS.indexOf(contestant)));
  const limitUrl = `${origin}/limited/${kind}/${style}/${unit}/${rate}/${process.pid}`;
  const settings = endpoint({ origin: limitUrl, format, latencyMs });
  const length = rate * (wave ? SECONDS.grid : SECONDS[isOurs ? 'ours' : 'peer']);
  const prompts = Array.from({ length }, (_, index) => promptFor(index));
  const askAll = isOurs
    ? loop({ ...settings, model: prefix + settings.model, rateLimit: params.rateLimit })
    : failingSingly(connect(settings));
  const answers = await askAll(prompts, wave ? undefined : CONCURRENCY);

  const { accepted, refused } = await (await fetch(`${limitUrl}/record`)).json();
  const first = accepted[0];
  const seconds = Math.min(SECONDS.ours, (Math.max(accepted.at(-1), refused.at(-1) ?? 0) - first) / 1000);
  const used = accepted.filter((at) => at - first <= seconds * 1000).length / (rate * seconds);
  return {
    failed: (100 * prompts.filter((_, index) => answers[index] !== answerFor(index)).length) / prompts.length,
    unused: Math.max(0, 100 - 100 * used),
    refused: (100 * refused.length) / (accepted.length + refused.length),
  };
}

function failingSingly(askAll) {
  return pooled(async (prompt) => (await askAll([prompt], 1).catch(() => []))[0]);
}
