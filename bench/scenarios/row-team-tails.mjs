import { listOf } from '../harness/jobs.mjs';
import { timed } from '../harness/meters.mjs';
import { withCheckedFiles } from '../harness/triage.mjs';
import { shapedEndpoint } from '../server/shapes.mjs';
import { latencyOf, REPLIES, stepsOf } from '../server/triage.mjs';

export const title = '6,000 rows through a routed team, 64 at a time, with heavy-tailed latency';
export const adapter = 'row-team-ways';
export const cases = [{ rows: 6000, concurrency: 64, medianMs: 50 }];
export const metrics = {
  boundMs: { label: 'lower bound for any order, ms' },
  idealMs: { label: 'ideal in file order, ms' },
  teamMs: { label: 'a team for each row, ms' },
  loopsMs: { label: 'three separate loops, ms' },
  teamOverIdeal: { label: 'team / ideal', goal: { limit: 1.1 } },
  loopsOverIdeal: { label: 'loops / ideal' },
};

const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);

/** When the last row ends, if each begins the moment that a place is free and takes only its latencies. */
function inOrder(rowsMs, concurrency) {
  const freeAt = listOf(concurrency, () => 0);
  for (const ms of rowsMs) freeAt[freeAt.indexOf(Math.min(...freeAt))] += ms;
  return Math.max(...freeAt);
}

export async function measure({ build, buildLoops }, { origin, rows, concurrency, medianMs }) {
  const time = async (builder) => {
    const run = builder(shapedEndpoint(origin, 'triage', medianMs), { concurrency });
    const figures = await withCheckedFiles(rows, REPLIES.model, (...files) => timed(() => run(...files)));
    return figures.wallMs;
  };
  const rowsMs = listOf(rows, (id) => sum(stepsOf(id).map((step) => latencyOf(id, step, medianMs))));
  const idealMs = inOrder(rowsMs, concurrency);
  const [teamMs, loopsMs] = [await time(build), await time(buildLoops)];
  return {
    boundMs: Math.max(sum(rowsMs) / concurrency, ...rowsMs),
    idealMs,
    teamMs,
    loopsMs,
    teamOverIdeal: teamMs / idealMs,
    loopsOverIdeal: loopsMs / idealMs,
  };
}
