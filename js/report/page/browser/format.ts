import type { Row } from '../data';
import { element, ownText } from './dom';

const LONGEST_PREVIEW = 400;

type Named = Pick<Row, 'name' | 'index' | 'visit'>;

const whole = new Intl.NumberFormat('en');
const rough = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

export function count(value: number): string {
  return whole.format(value);
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

export function partOf(part: number, all: number): string {
  return part === all ? count(all) : `${count(part)} of ${count(all)}`;
}

/** Never rounds a part to none or to all. */
export function percent(share: number): string {
  if (share > 0 && share < 0.01) return '<1%';
  return share > 0.99 && share < 1 ? '>99%' : `${Math.round(share * 100)}%`;
}

export function duration(ms: number): string {
  if (ms < 999.5) return `${rough.format(ms)} ms`;
  if (ms < 60_000) return `${rough.format(ms / 1000)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

export function dollars(usd: number): string {
  if (usd < 0) return `−${dollars(-usd)}`;
  return `$${usd < 1 ? rough.format(usd) : usd.toFixed(2)}`;
}

function numbers({ index, visit }: Named): string {
  return `${visit ? ` #${visit}` : ''}${index === undefined ? '' : `[${index}]`}`;
}

export function label(row: Named): string {
  return row.name + numbers(row);
}

export function visitName({ name, visit }: Named): string {
  return label({ name, visit });
}

/** A long name is cut short, and its numbers are not. */
export function nameOf(tag: string, row: Named): HTMLElement {
  const made = element(
    tag,
    'name',
    ownText('span', 'clip', row.name),
    element('span', 'numbers', numbers(row)),
  );
  return Object.assign(made, { title: label(row) });
}

/** A model's errors all begin with its name and URL, which would fill a line. */
export function withoutAddress(message: string): string {
  return message.replace(/\S+ at https?:\S+: /, '');
}

/** One line about a row. */
export function preview({ error, answer }: Row): string {
  return (error ? withoutAddress(error.message) : answer).slice(0, LONGEST_PREVIEW);
}
