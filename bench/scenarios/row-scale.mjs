import { checkAll } from '../harness/check.mjs';
import { withTickets } from '../harness/tickets.mjs';
import { collectGarbage, peakRssMib, watched } from '../harness/meters.mjs';
import { median, repeat } from '../harness/stats.mjs';

export const title = '100,000 and 1,000,000 CSV rows through a handler';
export const adapter = 'rows';
export const cases = [{ small: 100_000, large: 1_000_000 }];
// Growth is the time per row at the large size over that at the small: 1 if linear, 10 if quadratic.
export const metrics = {
  smallMs: { label: '100,000 rows, ms' },
  largeMs: { label: '1,000,000 rows, ms' },
  growth: { label: 'growth per row', goal: { limit: 2 } },
  stallMs: { label: 'longest stall, ms' },
  rssMib: { label: 'peak RSS MiB' },
};

export async function measure({ handleRows }, { small, large }) {
  const rounds = (size, count) =>
    withTickets(size, (path) =>
      repeat(count, async () => {
        collectGarbage();
        const { result, ...figures } = await watched(() => handleRows(path, (row) => row.customer));
        checkAll(result, size, (index) => `Customer ${index}`);
        return figures;
      }),
    );

  // Cold code would slow the small size, and so hide growth.
  await rounds(small, 1);
  const sizes = [await rounds(small, 3), await rounds(large, 3)];
  const [smallMs, largeMs] = sizes.map((runs) => median(runs.map(({ wallMs }) => wallMs)));
  return {
    smallMs,
    largeMs,
    growth: largeMs / large / (smallMs / small),
    stallMs: Math.max(...sizes.flat().map(({ stallMs }) => stallMs)),
    rssMib: peakRssMib(),
  };
}
