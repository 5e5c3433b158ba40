import { timeFanOut } from '../harness/fan-out.mjs';
import { peakRssMib } from '../harness/meters.mjs';
import { shapedEndpoint } from '../server/shapes.mjs';

export const title =
  "10,000 rows with default settings, at a server that takes 2 ms for each of an answer's tokens";
export const adapter = 'fan-out';
export const cases = [{ count: 10_000, concurrency: 500 }];
export const metrics = {
  cpuUs: { label: 'CPU µs per call', goal: { ratio: 1 / 15 } },
  rssMib: { label: 'peak RSS MiB', goal: { ratio: 0.5 } },
  wallMs: { label: 'wall ms' },
};

/** The peers ask for whole answers, which is their default. */
export async function measure({ connect, defaultLoop = connect }, { origin, count, concurrency }) {
  const askAll = defaultLoop(shapedEndpoint(origin, 'paced', 200));
  await timeFanOut(askAll, count / 10, concurrency); // Warm-up.
  const { cpuUs, wallMs } = await timeFanOut(askAll, count, concurrency);
  return { cpuUs: cpuUs / count, rssMib: peakRssMib(), wallMs };
}
