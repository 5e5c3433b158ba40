import { checkAll } from '../../harness/check.mjs';
import { withCleanups } from '../../harness/cleanups.mjs';
import { timed } from '../../harness/meters.mjs';
import { median } from '../../harness/stats.mjs';
import { withTickets } from '../../harness/tickets.mjs';

export const title = 'A CPU-heavy handler on one BullMQ worker and on two';
export const adapter = 'workers';
export const needsRedis = true;
export const cases = [{ rows: 2000 }];
export const metrics = {
  localMs: { label: 'no workers, ms' },
  oneMs: { label: 'one worker, ms' },
  twoMs: { label: 'two workers, ms' },
  share: { label: 'time on two over time on one', goal: { limit: 0.588 } },
};

export function measure({ teams, startWorkers }, { rows }) {
  return withTickets(rows, (path) =>
    withCleanups(async (t) => {
      const { result: expected, wallMs: localMs } = await timed(() => teams.heavy().start({ path }));
      const sites = [await startWorkers(t, 'heavy', 1), await startWorkers(t, 'heavy', 2)];
      const times = [[], []];
      for (let round = 0; round < 3; round++) {
        for (const [at, { run }] of sites.entries()) {
          const { result, wallMs } = await timed(() => run({ path }));
          checkAll(result.outputs, rows, (index) => expected[index]);
          times[at].push(wallMs);
        }
      }
      const [oneMs, twoMs] = times.map(median);
      return { localMs, oneMs, twoMs, share: twoMs / oneMs };
    }),
  );
}
