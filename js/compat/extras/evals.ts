// Checks of one answer, one function's speed and one list of tool calls. None of them asks a model.
import {
  callable,
  checkArgument,
  checkOptions,
  count,
  fraction,
  limit,
  listOf,
  name,
  text,
  type Checks,
} from '../../shared/options';
import { mean, percentile } from './figures';

export interface EvalResult {
  passed: boolean;
  /** From 0 to 1. */
  score: number;
  /** Milliseconds that the check took. */
  duration: number;
  details: { missing: string[]; extra?: string[] };
}

export interface AccuracyOptions {
  /** The question. It is given back in the result. */
  input?: string;
  expectedOutput: string;
  actualOutput: string;
  /** The lowest score that passes. Default: 0.8. */
  threshold?: number;
}

export interface PerformanceOptions {
  func: () => unknown;
  /** Default: 10. */
  iterations?: number;
  /** Calls before those that are timed. Default: 0. */
  warmupRuns?: number;
}

/** In milliseconds. */
export type PerformanceResult = Record<'avgTime' | 'minTime' | 'maxTime' | 'p95Time' | 'duration', number> & {
  times: number[];
};

export interface ReliabilityOptions {
  expectedToolCalls: readonly string[];
  actualToolCalls: readonly string[];
}

const accuracyChecks: Checks<AccuracyOptions> = {
  input: text,
  expectedOutput: name,
  actualOutput: text,
  threshold: fraction,
};
const performanceChecks: Checks<PerformanceOptions> = {
  func: callable,
  iterations: limit,
  warmupRuns: count,
};
const toolNames = listOf("tools' names", name);

/** Numbers with their sign and decimals, characters of scripts that have no spaces, and other words. */
const WORD =
  /(?:(?<![\p{L}\p{N}])-)?\d+(?:[.,]\d+)*|[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}]|(?:(?![\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}])[\p{L}\p{M}])+/gu;

const wordsOf = (whole: string): Set<string> => new Set(whole.normalize('NFKC').toLowerCase().match(WORD));

/** Scores an answer by the share of the expected words that it holds. For meaning, use `evaluate()` with a judge. */
export async function accuracyEval(
  options: AccuracyOptions,
): Promise<EvalResult & Pick<AccuracyOptions, 'input'>> {
  const started = performance.now();
  checkOptions('accuracyEval()', undefined, options, accuracyChecks);
  const { input, expectedOutput, actualOutput, threshold } = options;
  checkArgument('accuracyEval()', 'expectedOutput', expectedOutput, name);
  checkArgument('accuracyEval()', 'actualOutput', actualOutput, text);
  const [words, found] = [[...wordsOf(expectedOutput)], wordsOf(actualOutput)];
  // An expected answer such as "✓" has no words.
  const wanted = words.length > 0 ? words : [expectedOutput];
  const missing = wanted.filter(
    (word) => !(words.length > 0 ? found.has(word) : actualOutput.includes(word)),
  );
  const score = (wanted.length - missing.length) / wanted.length;
  return {
    input,
    passed: score >= (threshold ?? 0.8),
    score,
    details: { missing },
    duration: performance.now() - started,
  };
}

/** Times calls of a function, one after another. It rejects with what a call throws. */
export async function performanceEval(options: PerformanceOptions): Promise<PerformanceResult> {
  checkOptions('performanceEval()', undefined, options, performanceChecks);
  checkArgument('performanceEval()', 'func', options.func, callable);
  const [started, warmupRuns] = [performance.now(), options.warmupRuns ?? 0];
  const times = [];
  for (let call = -warmupRuns; call < (options.iterations ?? 10); call++) {
    const before = performance.now();
    await options.func();
    if (call >= 0) times.push(performance.now() - before);
  }
  const sorted = times.toSorted((a, b) => a - b);
  return {
    avgTime: mean(times),
    minTime: sorted[0]!,
    maxTime: sorted.at(-1)!,
    p95Time: percentile(sorted, 95),
    times,
    duration: performance.now() - started,
  };
}

/** Passes if every expected call was made, in any order. A tool that is listed twice must be called twice. */
export async function reliabilityEval(options: ReliabilityOptions): Promise<EvalResult> {
  const started = performance.now();
  const checks: Checks<ReliabilityOptions> = { expectedToolCalls: toolNames, actualToolCalls: toolNames };
  checkOptions('reliabilityEval()', undefined, options, checks);
  const { expectedToolCalls: expected, actualToolCalls: actual } = options;
  checkArgument('reliabilityEval()', 'expectedToolCalls', expected, toolNames);
  checkArgument('reliabilityEval()', 'actualToolCalls', actual, toolNames);
  const [missing, extra]: [string[], string[]] = [[...expected], []];
  for (const tool of actual) {
    if (missing.includes(tool)) missing.splice(missing.indexOf(tool), 1);
    else extra.push(tool);
  }
  const score = expected.length > 0 ? 1 - missing.length / expected.length : 1;
  return {
    passed: missing.length === 0,
    score,
    details: { missing, extra },
    duration: performance.now() - started,
  };
}
