// How the values of each categorical column are spread. A bar is also its filter.
import { button, element, ownText } from './dom';
import { count, percent, plural } from './format';
import type { Column, Line } from './table';

const MOST_VALUES = 200;
const LONGEST_VALUE = 60;
/** So few short answers are categories, even if none comes twice. */
const FEW = 8;
const SHORT = 20;

export interface Chart {
  column: Column;
  /** Each value with its count in the whole table, the commonest first. */
  totals: [string, number][];
}

export const EMPTY = '(empty)';

/** Answers come first, since they are what the run found out. */
export function chartsOf(columns: Column[]): Chart[] {
  const ordered = ['answer', 'status', 'input'].flatMap((kind) => columns.filter((one) => one.kind === kind));
  return ordered.flatMap((column) => chartOf(column) ?? []);
}

function chartOf(column: Column): Chart | undefined {
  const counts = new Map<string, number>();
  for (const cell of column.cells) {
    counts.set(cell, (counts.get(cell) ?? 0) + 1);
    if (cell.length > LONGEST_VALUE || counts.size > MOST_VALUES) return undefined;
  }
  const values = [...counts.keys()].filter(Boolean);
  const repeats = values.length <= (column.cells.length - (counts.get('') ?? 0)) / 2;
  const areLabels =
    column.kind !== 'input' && values.length <= FEW && values.every(({ length }) => length <= SHORT);
  if (values.length === 0 || !(repeats || areLabels) || (counts.size === 1 && column.kind !== 'answer'))
    return undefined;
  return { column, totals: [...counts].toSorted(([a, m], [b, n]) => Number(!a) - Number(!b) || n - m) };
}

/** `lines` are those that pass every filter but this column's own, so that its other values stay in sight. */
export function drawChart(
  { column, totals }: Chart,
  lines: Line[],
  chosen: string[],
  toggle: (value: string) => void,
): HTMLElement {
  const counts = new Map<string, number>();
  for (const { at } of lines) counts.set(column.cells[at]!, (counts.get(column.cells[at]!) ?? 0) + 1);
  const most = Math.max(1, ...counts.values());
  const shown = totals.filter(([value]) => counts.has(value) || chosen.includes(value));
  const bars = shown.map(([value]) => {
    const times = counts.get(value) ?? 0;
    const bar = button(
      `value ${column.kind === 'status' ? value : value ? '' : 'empty'}`,
      () => toggle(value),
      ownText('span', 'clip', value || EMPTY),
      element('span', 'number', count(times)),
      element('small', 'number', percent(times / (lines.length || 1))),
    );
    bar.style.setProperty('--share', `${(100 * times) / most}%`);
    return Object.assign(bar, { ariaPressed: String(chosen.includes(value)), title: value });
  });
  const title = element(
    'h2',
    '',
    ownText('span', 'clip', column.name),
    element('small', '', plural(shown.filter(([value]) => value).length, 'value')),
  );
  const chart = element('section', 'card chart', title, element('div', 'values', ...bars));
  return Object.assign(chart, { ariaLabel: column.name });
}
