// A table's lines as a file, by the rules of the engine's own CSV files (`src/io/rows/formulas.rs`).
import type { Column, Line } from './table';

const NUMBER = /^[+-]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?$/i;
/** The full-width signs start a formula in East Asian editions of Excel. */
const FORMULA = /^'*[\s\p{Cc}]*([=+\-@＝＋－＠][^]*)/u;

export function isNumber(text: string): boolean {
  return NUMBER.test(text);
}

function cell(text: string): string {
  if (text === '' || isNumber(text)) return text;
  const formula = FORMULA.exec(text)?.[1];
  return `"${formula && !isNumber(formula) ? "'" : ''}${text.replaceAll('"', '""')}"`;
}

export function download(name: string, columns: Column[], lines: Line[]): void {
  const record = (cells: string[]): string => `${cells.map(cell).join(',')}\r\n`;
  const head = record(['index', ...columns.map((column) => column.name)]);
  const body = lines.map(({ at, index }) =>
    record([String(index), ...columns.map(({ cells }) => cells[at]!)]),
  );
  const href = URL.createObjectURL(new Blob(['\ufeff', head, ...body], { type: 'text/csv' }));
  Object.assign(document.createElement('a'), { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
