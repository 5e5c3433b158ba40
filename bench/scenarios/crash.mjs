import { withCleanups } from '../harness/cleanups.mjs';

export const title = '20,000 rows through a model, killed with SIGKILL 20 times and resumed';
export const adapter = 'crash';
export const cases = [{ rows: 20_000, kills: 20 }];
// 16 calls are in flight at a time. The trial fails unless the file is that of an unbroken run.
export const metrics = {
  repeatedPerKill: { label: 'calls repeated per kill' },
  oldestMs: { label: 'oldest repeated call, ms before its kill' },
};

export async function measure({ killAndResume }, { rows, kills }) {
  const ages = await withCleanups((t) => killAndResume(t, rows, kills));
  return {
    repeatedPerKill: ages.length / kills,
    oldestMs: ages.reduce((oldest, age) => Math.max(oldest, age), 0),
  };
}
