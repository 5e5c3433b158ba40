import type { TaskOutput } from '../report';
import { count, rate, roughDuration } from './format';

const SAMPLE_MS = 1000;
const MOST_SAMPLES = 30;

/** Counts a loop's items as they end. */
export class LoopMeter {
  /** An iterable has none. */
  readonly #total: number | null;
  #done = 0;
  #failed = 0;
  #resumed = 0;
  #tokens = 0;
  /** How many items had been worked on by when, oldest first. The rate is taken from the oldest. */
  readonly #samples: { at: number; worked: number }[] = [];

  constructor(total: number | null) {
    this.#total = total;
  }

  get fraction(): number | undefined {
    if (this.#total === null) return undefined;
    return this.#total === 0 ? 1 : this.#done / this.#total;
  }

  add({ status, resumed, usage, durationMs }: TaskOutput): void {
    this.#tokens += usage.totalTokens;
    if (status === 'cancelled') return;
    this.#done++;
    if (status === 'failed') this.#failed++;
    if (resumed) return void this.#resumed++;
    const now = performance.now();
    const latest = this.#samples.at(-1);
    // The clock starts with the first item that took work, and so after a resume's replay.
    if (!latest) this.#samples.push({ at: now - durationMs, worked: 0 });
    else if (now - latest.at >= SAMPLE_MS)
      this.#samples.push({ at: now, worked: this.#done - this.#resumed });
    if (this.#samples.length > MOST_SAMPLES) this.#samples.shift();
  }

  /** The figures, those that matter most first. */
  figures(running: boolean): string[] {
    const figures = [count(this.#done) + (this.#total === null ? ' done' : `/${count(this.#total)}`)];
    if (this.#failed > 0) figures.push(`${count(this.#failed)} failed`);
    const [oldest] = this.#samples;
    if (running && oldest) {
      const perMs = (this.#done - this.#resumed - oldest.worked) / Math.max(1, performance.now() - oldest.at);
      if (this.#total !== null) figures.push(`${roughDuration((this.#total - this.#done) / perMs)} left`);
      figures.push(rate(perMs * 1000));
    }
    if (this.#tokens > 0) figures.push(`${count(this.#tokens)} tokens`);
    if (this.#resumed > 0) figures.push(`${count(this.#resumed)} resumed`);
    return figures;
  }
}
