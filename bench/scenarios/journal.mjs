import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { timed } from '../harness/meters.mjs';
import { median, repeat } from '../harness/stats.mjs';

export const title = 'handlers in sequence, each step stored in SQLite';
export const adapter = 'journal';
export const cases = [20, 200].map((steps) => ({ label: `${steps} steps`, steps }));
// Growth is the bytes per step in the larger store over those in the smaller: 1 if linear, 4 if quadratic.
export const metrics = {
  cpuUs: { label: 'CPU µs per step', goal: { ratio: 1 } },
  wallUs: { label: 'wall µs per step' },
  smallBytes: { label: 'bytes per step, 1,000 stored' },
  largeBytes: { label: 'bytes per step, 4,000 stored' },
  growth: { label: 'growth per step', goal: { limit: 1.1 } },
};

const WARM_UP_MS = 1500;
const ROUND_MS = 400;
const ROUNDS = 5;

export async function measure({ buildJournaledChain }, { steps }) {
  const names = Array.from({ length: steps }, (_, index) => `step${index}`);
  let calls = 0;
  let runs = 0;
  const step = (previous = '0') => {
    calls++;
    return String(Number(previous) + 1);
  };

  /** Gives `use` a function that makes one new run in a new store. Resolves to its result and the store's size. */
  async function withStore(use) {
    const folder = mkdtempSync(join(tmpdir(), 'praisonai-bench-'));
    try {
      const chain = buildJournaledChain({ names, step, path: join(folder, 'runs.db') });
      const run = async (runId, handlers) => {
        const before = calls;
        const result = await chain[handlers > 0 ? 'run' : 'resume'](runId);
        if (result !== String(steps)) throw new Error(`The chain gave ${result}, not ${steps}.`);
        if (calls - before !== handlers) throw new Error(`${calls - before} handlers ran, not ${handlers}.`);
      };
      const result = await use(() => run(`run${++runs}`, steps));
      // Shows that the steps were stored.
      await run(`run${runs}`, 0);
      await chain.close?.();
      // Until the store is closed, its write-ahead log would be counted too.
      while (readdirSync(folder).length > 1) await sleep(20);
      const bytes = readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
      return { result, bytes };
    } finally {
      rmSync(folder, { recursive: true });
    }
  }

  async function round(run, durationMs) {
    const [start, before] = [performance.now(), calls];
    const { cpuUs, wallMs } = await timed(async () => {
      while (performance.now() - start < durationMs) await run();
    });
    return { cpuUs: cpuUs / (calls - before), wallUs: (wallMs * 1000) / (calls - before) };
  }

  const { result: rounds } = await withStore(async (run) => {
    await round(run, WARM_UP_MS);
    return repeat(ROUNDS, () => round(run, ROUND_MS));
  });
  const bytesPerStep = async (stored) =>
    (await withStore((run) => repeat(stored / steps, run))).bytes / stored;
  const [smallBytes, largeBytes] = [await bytesPerStep(1000), await bytesPerStep(4000)];
  const typical = (key) => median(rounds.map((figures) => figures[key]));
  return {
    cpuUs: typical('cpuUs'),
    wallUs: typical('wallUs'),
    smallBytes,
    largeBytes,
    growth: largeBytes / smallBytes,
  };
}
