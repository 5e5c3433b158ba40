import { peakRssMib, watched } from '../harness/meters.mjs';
import { withCheckedFiles } from '../harness/triage.mjs';
import { REPLIES } from '../server/triage.mjs';

export const title = '1,000,000 CSV rows from file to file, each through a routed team of handlers';
export const adapter = 'row-team-ways';
export const cases = [
  { label: 'no runId', rows: 1_000_000 },
  { label: 'runId', rows: 1_000_000, runId: 'bench' },
];
export const metrics = {
  wallMs: { label: 'ms' },
  stallMs: { label: 'longest stall, ms' },
  rssMb: { label: 'peak RSS MB', goal: { limit: 150 } },
};

export function measure({ build }, { rows, runId }) {
  const run = build(undefined, { keepResults: false, runId });
  return withCheckedFiles(rows, REPLIES.handlers, async (input, output) => {
    const { wallMs, stallMs } = await watched(() => run(input, output));
    return { wallMs, stallMs, rssMb: (peakRssMib() * 2 ** 20) / 1e6 };
  });
}
