import { collectGarbage, timed } from '../harness/meters.mjs';
import { withCheckedFiles } from '../harness/triage.mjs';
import { shapedEndpoint } from '../server/shapes.mjs';
import { REPLIES } from '../server/triage.mjs';

export const title = '100,000 CSV rows from file to file, each through a routed team of three steps';
export const adapter = 'row-teams';
export const cases = [
  { label: 'model', work: 'model', rows: 100_000 },
  { label: 'handlers', work: 'handlers', rows: 100_000 },
];
export const metrics = {
  cpuUs: { label: 'CPU µs per row', goal: { ratio: 0.1 } },
  wallUs: { label: 'wall µs per row' },
  rows: { label: 'rows' },
};

const WARM_UP_ROWS = 1000;

/** A peer's `mostRows` keeps its trial short. */
export async function measure({ build, mostRows }, { origin, work, rows: asked }) {
  const rows = Math.min(asked, mostRows?.[work] ?? asked);
  const run = await build(work === 'model' ? shapedEndpoint(origin, 'triage', 0) : undefined);
  const time = (size) =>
    withCheckedFiles(size, REPLIES[work], (input, output) => {
      collectGarbage();
      return timed(() => run(input, output));
    });
  await time(Math.min(rows, WARM_UP_ROWS));
  const { cpuUs, wallMs } = await time(rows);
  return { cpuUs: cpuUs / rows, wallUs: (wallMs * 1000) / rows, rows };
}
