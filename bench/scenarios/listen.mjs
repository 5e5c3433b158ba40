import { checkAll } from '../harness/check.mjs';
import { timed } from '../harness/meters.mjs';
import { median, repeat } from '../harness/stats.mjs';
import { cpuPerCall, LONG } from '../harness/steady-load.mjs';
import { endpoint } from '../server/script.mjs';

export const title = 'what following a run costs';
export const adapter = 'listen';
export const cases = ['nobody', 'stream', 'verbose', 'tracing'].map((listener) => ({
  label: listener,
  listener,
  steps: 200,
  items: 10_000,
  roundMs: 250,
  ...LONG,
}));
export const metrics = {
  // With any listener, a step should cost less than half of a bare step in the best peer.
  stepUs: { label: 'µs per handler step', goal: { limit: 15 } },
  itemUs: { label: 'µs per handler item', goal: { limit: 15 } },
  cpuUs: { label: 'CPU µs per streamed call' },
};

const ROUNDS = 5;

/** The µs for each of a run's `count` outputs, which count up from 1. */
async function perOutput(run, count, roundMs) {
  const round = async () => {
    let [runs, spentMs] = [0, 0];
    for (; spentMs < roundMs; runs++) {
      const { result, wallMs } = await timed(run);
      checkAll(result, count, (index) => String(index + 1));
      spentMs += wallMs;
    }
    return (spentMs * 1000) / (runs * count);
  };
  await repeat(ROUNDS, round);
  return median(await repeat(ROUNDS, round));
}

export async function measure({ listen }, { origin, listener, steps, items, roundMs, ...durations }) {
  const { chain, loop, connect, checkHeard } = await listen(listener);
  const figures = {
    stepUs: await perOutput(chain(steps), steps, roundMs),
    itemUs: await perOutput(loop(items), items, roundMs),
    cpuUs: await cpuPerCall(connect(endpoint({ origin, mode: 'streamed' })), durations),
  };
  checkHeard();
  return figures;
}
