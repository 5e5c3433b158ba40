import { withCleanups } from '../../harness/cleanups.mjs';

export const title = '100,000 rows through a model on two workers, with a worker and the server killed';
export const adapter = 'workers';
export const needsRedis = true;
export const cases = [{ rows: 100_000 }];
// The trial fails unless every row is in the report and in the output file once, in order.
export const metrics = {
  repeated: { label: 'calls repeated', goal: { limit: 1000 } },
  peakMib: { label: "server's peak MiB" },
};

export async function measure({ crashOnWorkers }, { rows }) {
  const { repeated, peakBytes } = await withCleanups((t) => crashOnWorkers(t, rows));
  return { repeated, peakMib: peakBytes / 2 ** 20 };
}
