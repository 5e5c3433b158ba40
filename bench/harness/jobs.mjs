// Measures many short jobs in one process, each at a size and at ten times that size.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { collectGarbage, timed } from './meters.mjs';

export const sizesOf = ({ size }) => [size, size * 10];

/** CPU µs per run. It lasts `durationMs`, or one run if that is longer. */
async function cpuPerRun(run, check, durationMs) {
  collectGarbage();
  let runs = 0;
  const start = performance.now();
  const { cpuUs } = await timed(async () => {
    do {
      check(await run());
      runs++;
    } while (performance.now() - start < durationMs);
  });
  return cpuUs / runs;
}

/**
 * Gives the CPU µs per run of each job that the adapter has, under `<job> <size>`. All are warmed up
 * before any is measured. `adapter[job](input, newStore)` gives a function that makes one run.
 */
export async function measureJobs(adapter, jobs, { warmUpMs, measuredMs }) {
  const folder = mkdtempSync(join(tmpdir(), 'praisonai-bench-'));
  let stores = 0;
  const newStore = () => join(folder, `${++stores}.db`);
  const figures = {};
  try {
    const trials = [];
    for (const [name, job] of Object.entries(jobs)) {
      for (const size of adapter[name] ? sizesOf(job) : []) {
        const input = job.input?.(size) ?? size;
        const run = await adapter[name](input, newStore);
        const expected = job.expected?.(size, input) ?? String(size);
        const check = (result) => {
          if (result !== expected) throw new Error(`${name} gave ${String(result).slice(0, 80)} at ${size}.`);
        };
        await cpuPerRun(run, check, warmUpMs);
        trials.push([`${name} ${size}`, run, check]);
      }
    }
    for (const [key, run, check] of trials) figures[key] = await cpuPerRun(run, check, measuredMs);
    return figures;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export const listOf = (length, make) => Array.from({ length }, (_, index) => make(index));
export const namesOf = (length, prefix = 'step') => listOf(length, (index) => `${prefix}${index}`);
export const plusOne = (text = '0') => String(Number(text) + 1);
export const sumOf = (texts) => String(texts.reduce((sum, text) => sum + Number(text), 0));

/** Starts `count` runs at once, each with its own number, and counts those that gave three more. */
export async function atOnce(count, run) {
  const results = await Promise.all(listOf(count, (index) => run(String(index))));
  return String(results.filter((result, index) => result === String(index + 3)).length);
}
