// Adds up the verdicts on one variant's rows.
import { hasResult } from '../report/report';
import { setOwn } from '../shared/json';
import { ALPHA, clopperPearson, mcNemar } from './statistics';
import type { Row } from './trial';
import type { Comparison, Miss, VariantResult, Verdict } from './types';

/** How often each path occurs, as nested objects. */
export function tally<Counts>(paths: string[][]): Counts {
  const counts: Record<string, unknown> = {};
  for (const path of paths) {
    let level = counts;
    for (const [depth, key] of path.entries()) {
      const isLast = depth === path.length - 1;
      if (!Object.hasOwn(level, key)) setOwn(level, key, isLast ? 0 : {});
      if (isLast) setOwn(level, key, (level[key] as number) + 1);
      else level = level[key] as typeof level;
    }
  }
  return counts as Counts;
}

/** `verdicts` are those of the variant at `column`, one for each of `rows`. */
export function scoreOf(
  rows: Row[],
  column: number,
  verdicts: Verdict[],
): Omit<VariantResult, 'usd' | 'projectedUsd'> {
  const misses = rows.flatMap(({ index, item, outputs }, at): Miss[] => {
    const [{ isRight, cells, reason }, output] = [verdicts[at]!, outputs[column]!];
    if (isRight) return [];
    const miss: Miss = { index, item, answer: hasResult(output) ? output.raw : '' };
    if (cells) miss.expected = Object.fromEntries(cells.map(({ field, expected }) => [field, expected]));
    return [
      { ...miss, ...(reason !== undefined && { reason }), ...(output.error && { error: output.error }) },
    ];
  });
  const correct = rows.length - misses.length;
  return {
    accuracy: correct / rows.length,
    interval: clopperPearson(correct, rows.length),
    correct,
    rows: rows.length,
    failed: rows.filter(({ outputs }) => !hasResult(outputs[column]!)).length,
    confusion: tally(
      verdicts.flatMap(({ cells = [] }) =>
        cells.map(({ field, expected, answer }) => [field, expected, answer]),
      ),
    ),
    misses,
  };
}

/** The more variants are compared, the likelier one differs by chance, so they share the 5%. */
export function compare(own: Verdict[], first: Verdict[], against: string, comparisons: number): Comparison {
  const wins = own.filter(({ isRight }, at) => isRight && !first[at]!.isRight).length;
  const losses = own.filter(({ isRight }, at) => !isRight && first[at]!.isRight).length;
  const p = mcNemar(wins, losses);
  return { against, wins, losses, p, significant: p < ALPHA / comparisons };
}
