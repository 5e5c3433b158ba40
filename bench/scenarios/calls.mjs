import { timeFanOut } from '../harness/fan-out.mjs';
import { peakRssMib } from '../harness/meters.mjs';
import { endpoint } from '../server/script.mjs';

export const title = '5,000 model calls, 64 at a time, whole answers';
export const adapter = 'fan-out';
export const cases = [{ count: 5000, concurrency: 64 }];
export const metrics = {
  cpuUs: { label: 'CPU µs per call', goal: { ratio: 0.1 } },
  rssMib: { label: 'peak RSS MiB', goal: { ratio: 0.5 } },
  wallMs: { label: 'wall ms' },
};

export async function measure({ connect }, { origin, count, concurrency }) {
  const askAll = connect(endpoint({ origin }));
  await timeFanOut(askAll, count / 5, concurrency); // Warm-up.
  const { cpuUs, wallMs } = await timeFanOut(askAll, count, concurrency);
  return { cpuUs: cpuUs / count, rssMib: peakRssMib(), wallMs };
}
