import { checkArgument, name } from '../../shared/options';
import { EvalResults } from './eval-results';
import { accuracyEval, performanceEval, reliabilityEval } from './evals';
import type {
  AccuracyOptions,
  EvalResult,
  PerformanceOptions,
  PerformanceResult,
  ReliabilityOptions,
} from './evals';
import { oneLine } from '../../shared/terminal';

/** Runs named checks and sums them up. */
export class EvalSuite {
  readonly #results = new EvalResults();
  /** A timing neither passes nor fails, so it is in no total. */
  readonly #timings: [string, PerformanceResult][] = [];

  async runAccuracy(test: string, options: AccuracyOptions): Promise<EvalResult> {
    return this.#keep(test, await accuracyEval(options));
  }

  async runReliability(test: string, options: ReliabilityOptions): Promise<EvalResult> {
    return this.#keep(test, await reliabilityEval(options));
  }

  async runPerformance(test: string, options: PerformanceOptions): Promise<PerformanceResult> {
    checkArgument('EvalSuite', "a test's name", test, name);
    const result = await performanceEval(options);
    this.#timings.push([test, result]);
    return result;
  }

  getSummary(): Record<'total' | 'passed' | 'failed' | 'avgScore', number> {
    const { totalTests, passedTests, failedTests, avgScore } = this.#results.aggregate();
    return { total: totalTests, passed: passedTests, failed: failedTests, avgScore };
  }

  printSummary(): void {
    const timings = this.#timings.map(
      ([test, { avgTime, p95Time }]) =>
        `${oneLine(test)}: ${avgTime.toFixed(1)} ms on average, ${p95Time.toFixed(1)} ms at p95`,
    );
    console.log([this.#results.formatTable(), this.#results.formatSummary(), ...timings].join('\n'));
  }

  #keep(test: string, result: EvalResult): EvalResult {
    this.#results.add({ name: test, passed: result.passed, score: result.score, duration: result.duration });
    return result;
  }
}
