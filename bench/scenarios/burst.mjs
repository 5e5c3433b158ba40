import { timeFanOut } from '../harness/fan-out.mjs';
import { median, repeat } from '../harness/stats.mjs';
import { endpoint } from '../server/script.mjs';

export const title = '1,000 model calls at once, 200 ms of latency';
export const adapter = 'fan-out';
export const cases = [{ count: 1000, latencyMs: 200 }];
export const metrics = {
  firstMs: { label: 'first burst, ms' },
  warmMs: { label: 'warm burst, ms' },
  overIdeal: { label: 'warm / ideal', goal: { limit: 1.15 } },
};

export async function measure({ connect }, { origin, count, latencyMs }) {
  const askAll = connect(endpoint({ origin, latencyMs }));
  const burst = async () => (await timeFanOut(askAll, count, count)).wallMs;
  // The first burst also pays for the client's set-up, cold code and 1,000 new connections.
  const firstMs = await burst();
  const warmMs = median(await repeat(7, burst));
  return { firstMs, warmMs, overIdeal: warmMs / latencyMs };
}
