import { describe } from '../../shared/errors';
import { check, checkArgument, checkOptions, name } from '../../shared/options';
import { percentile } from './figures';

/** All 0 for a metric that has no values. The percentiles are of the latest 10,000. */
export type MetricStats = Record<
  'count' | 'sum' | 'avg' | 'min' | 'max' | 'p50' | 'p95' | 'p99' | 'errors',
  number
> & { lastError?: string };

const VALUES_KEPT = 10_000;
const finite = check('a number', Number.isFinite);

class Metric {
  readonly #latest: number[] = [];
  readonly #totals = { count: 0, sum: 0, min: 0, max: 0 };
  readonly faults: Pick<MetricStats, 'errors' | 'lastError'> = { errors: 0 };

  add(value: number): void {
    const totals = this.#totals;
    totals.min = totals.count === 0 ? value : Math.min(totals.min, value);
    totals.max = totals.count === 0 ? value : Math.max(totals.max, value);
    totals.sum += value;
    this.#latest[totals.count++ % VALUES_KEPT] = value;
  }

  stats(): MetricStats {
    const sorted = this.#latest.toSorted((a, b) => a - b);
    const [p50, p95, p99] = [percentile(sorted, 50), percentile(sorted, 95), percentile(sorted, 99)];
    return {
      ...this.#totals,
      avg: this.#totals.sum / (this.#totals.count || 1),
      p50,
      p95,
      p99,
      ...this.faults,
    };
  }
}

const label = (value: string): string => `"${value.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`;

/** Sums up the values and timings that you give it. */
export class PerformanceMonitor {
  /** A label in what it exports. */
  readonly id: string;
  readonly #metrics = new Map<string, Metric>();

  constructor(options: { id?: string } = {}) {
    checkOptions('PerformanceMonitor', undefined, options, { id: name });
    this.id = options.id ?? 'default';
  }

  record(metric: string, value: number): void {
    checkArgument('PerformanceMonitor', 'a value', value, finite);
    this.#metric(metric).add(value);
  }

  recordError(metric: string, error: unknown): void {
    const { faults } = this.#metric(metric);
    faults.errors++;
    faults.lastError = describe(error);
  }

  /** `stop()` gives the milliseconds since, and records them the first time that it is called. */
  startTimer(metric: string): { stop(): number } {
    const [timed, started] = [this.#metric(metric), performance.now()];
    let taken: number | undefined;
    return {
      stop() {
        if (taken === undefined) timed.add((taken = performance.now() - started));
        return taken;
      },
    };
  }

  getStats(metric: string): MetricStats {
    return (this.#metrics.get(metric) ?? new Metric()).stats();
  }

  export(): { id: string; metrics: Record<string, MetricStats> } {
    return {
      id: this.id,
      metrics: Object.fromEntries([...this.#metrics].map(([key, one]) => [key, one.stats()])),
    };
  }

  /** In Prometheus's text format. A metric's name is a label, so it may be any text. */
  exportPrometheus(): string {
    const values = ['# TYPE praisonai_metric summary'];
    const faults = ['# TYPE praisonai_errors_total counter'];
    for (const [key, { p50, p95, p99, sum, count, errors }] of Object.entries(this.export().metrics)) {
      const labels = `monitor=${label(this.id)},name=${label(key)}`;
      for (const [quantile, value] of [
        [0.5, p50],
        [0.95, p95],
        [0.99, p99],
      ])
        values.push(`praisonai_metric{${labels},quantile="${quantile}"} ${count > 0 ? value : NaN}`);
      values.push(`praisonai_metric_sum{${labels}} ${sum}`, `praisonai_metric_count{${labels}} ${count}`);
      faults.push(`praisonai_errors_total{${labels}} ${errors}`);
    }
    return [...values, ...faults, ''].join('\n');
  }

  #metric(key: string): Metric {
    checkArgument('PerformanceMonitor', "a metric's name", key, name);
    if (!this.#metrics.has(key)) this.#metrics.set(key, new Metric());
    return this.#metrics.get(key)!;
  }
}

export function createPerformanceMonitor(options?: { id?: string }): PerformanceMonitor {
  return new PerformanceMonitor(options);
}
