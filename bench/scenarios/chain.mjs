import { median, repeat } from '../harness/stats.mjs';

export const title = 'handlers in sequence, built once and run many times';
export const adapter = 'chain';
export const cases = [20, 200].flatMap((steps) =>
  ['sync', 'async'].map((kind) => ({ label: `${steps} ${kind}`, steps, kind })),
);
export const metrics = { stepUs: { label: 'µs per step', goal: { ratio: 1 / 25 } } };

const WARM_UP_MS = 1500;
const ROUND_MS = 250;
const ROUNDS = 5;

export async function measure({ buildChain }, { steps, kind }) {
  let calls = 0;
  const run = buildChain({
    names: Array.from({ length: steps }, (_, index) => `step${index}`),
    step: (previous = '0') => {
      calls++;
      return String(Number(previous) + 1);
    },
    asHandler: (handler) => (kind === 'async' ? async (context) => handler(context) : handler),
  });

  // Rounds have a fixed length, not a fixed count: the contestants are up to 1,000 times apart.
  async function round(durationMs) {
    const start = performance.now();
    let runs = 0;
    calls = 0;
    while (performance.now() - start < durationMs) {
      const result = await run();
      if (result !== String(steps)) throw new Error(`The chain gave ${result}, not ${steps}.`);
      runs++;
    }
    if (calls !== runs * steps) throw new Error(`${calls} handlers ran, not ${runs * steps}.`);
    return ((performance.now() - start) * 1000) / calls;
  }

  await round(WARM_UP_MS);
  return { stepUs: median(await repeat(ROUNDS, () => round(ROUND_MS))) };
}
