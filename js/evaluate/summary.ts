// An evaluation in a table and a few sentences, for the terminal and the page.
import { count, shorten, widthOf } from '../report/observe/format';
import { oneLine } from '../shared/terminal';
import type { Comparison, EvaluationData, VariantResult } from './types';

const MOST_LABELS_NAMED = 5;

export const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;

function dollars(usd: number | null): string {
  if (usd === null) return 'unknown';
  return `$${usd.toLocaleString('en-US', usd >= 0.1 || usd === 0 ? { minimumFractionDigits: 2, maximumFractionDigits: 2 } : { maximumSignificantDigits: 2 })}`;
}

function verdictOf({ wins, losses, p, significant }: Comparison): string {
  const word = significant ? (wins > losses ? 'better' : 'worse') : 'unclear';
  return `${word} (+${wins} -${losses}, p ${p < 0.001 ? '< 0.001' : `= ${p.toFixed(3)}`})`;
}

export function headline({ task, variants, available }: EvaluationData): string {
  return `${task}: ${count(Object.values(variants)[0]!.rows)} of ${count(available)} rows scored`;
}

/** The first line holds the headings. */
export function table({ variants }: EvaluationData): string[][] {
  const entries = Object.entries(variants);
  const lines = entries.map(([name, { accuracy, interval, failed, usd, projectedUsd, comparison }]) => [
    name,
    percent(accuracy),
    interval.map(percent).join(' to '),
    count(failed),
    dollars(usd),
    dollars(projectedUsd),
    comparison ? verdictOf(comparison) : '',
  ]);
  const headings = [
    'variant',
    'accuracy',
    '95% interval',
    'failed',
    'cost',
    'all rows',
    `against ${entries[0]![0]}`,
  ];
  return [headings, ...lines].map((line) => (entries.length > 1 ? line : line.slice(0, -1)));
}

function byField({ confusion }: VariantResult): string[] {
  return Object.entries(confusion).map(([field, byLabel]) => {
    const cells = Object.entries(byLabel).flatMap(([label, answers]) =>
      Object.entries(answers).map(([answer, rows]) => ({ rows, right: answer === label ? rows : 0 })),
    );
    const sum = (key: 'rows' | 'right'): number => cells.reduce((total, cell) => total + cell[key], 0);
    return `${field} ${percent(sum('right') / sum('rows'))}`;
  });
}

export function notes({ variants, unlabelled, notReached, unmatchedLabels }: EvaluationData): string[] {
  const rows = (indexes: number[]): string =>
    `${count(indexes.length)} row${indexes.length === 1 ? '' : 's'}`;
  const lines = Object.entries(variants)
    .filter(([, result]) => Object.keys(result.confusion).length > 1)
    .map(([name, result]) => `${name} by field: ${byField(result).join(', ')}.`);
  if (unlabelled.length > 0)
    lines.push(`Left out: ${rows(unlabelled)} with nothing to compare the answer with.`);
  if (notReached.length > 0)
    lines.push(`Left out: ${rows(notReached)} whose route does not lead to this step.`);
  for (const [field, counts] of Object.entries(unmatchedLabels)) {
    const labels = Object.entries(counts).toSorted(([, one], [, other]) => other - one);
    const named = labels
      .slice(0, MOST_LABELS_NAMED)
      .map(([label, times]) => `"${shorten(label, 40)}" (${times})`);
    const more = labels.length > named.length ? ` and ${labels.length - named.length} more` : '';
    lines.push(
      `No variant ever answered these labels of ${field}, which count as wrong: ${named.join(', ')}${more}.`,
    );
  }
  return lines;
}

export function summaryText(data: EvaluationData): string {
  const cells = table(data).map((line) => line.map(oneLine));
  const widths = cells[0]!.map((_, at) => Math.max(...cells.map((line) => widthOf(line[at]!))));
  const lines = cells.map((line) =>
    line
      .map((cell, at) => cell + ' '.repeat(widths[at]! - widthOf(cell)))
      .join('  ')
      .trimEnd(),
  );
  return `${[oneLine(headline(data)), ...lines, ...notes(data).map(oneLine)].join('\n')}\n`;
}
