// Search, filter and order, over the list and the selected row.
import type { Row } from '../data';
import { showDetail } from './detail';
import { byId } from './dom';
import { count, label } from './format';
import { List } from './list';
import { isFailure } from './visits';

const FILTERS: Record<string, (row: Row) => boolean> = {
  All: () => true,
  Failed: isFailure,
  Retried: isRetried,
  Degraded: ({ status }) => status === 'degraded',
  'Not run': ({ status }) => status === 'skipped' || status === 'cancelled',
};

const ORDERS: Record<string, (a: Row, b: Row) => number> = {
  'Failures first': (a, b) => Number(isFailure(b)) - Number(isFailure(a)),
  'In order': () => 0,
  Slowest: (a, b) => b.durationMs - a.durationMs,
  'Most tokens': (a, b) => b.usage.totalTokens - a.usage.totalTokens,
};

export class Explorer {
  readonly #rows: Row[];
  readonly #search = byId<HTMLInputElement>('search');
  readonly #filter = byId<HTMLSelectElement>('filter');
  readonly #order = byId<HTMLSelectElement>('order');
  readonly #list = new List(byId('list'), (row) => showDetail(row, this.#pattern()));

  constructor(rows: Row[]) {
    this.#rows = rows;
    this.#filter.append(...Object.keys(FILTERS).map((name) => new Option(name)));
    this.#order.append(...Object.keys(ORDERS).map((name) => new Option(name)));
    for (const control of [this.#search, this.#filter, this.#order])
      control.addEventListener('input', () => this.#update());
    this.#search.addEventListener('keydown', ({ key }) => {
      if (key === 'Enter') byId('list').focus();
    });
    document.addEventListener('keydown', (event) => {
      if (event.key !== '/' || event.target === this.#search) return;
      event.preventDefault();
      this.#search.select();
    });
    this.#update();
  }

  select(row: Row): void {
    if (this.#list.select(row)) return;
    this.showOnly('All');
    this.#list.select(row);
  }

  showOnly(filter: 'All' | 'Failed'): void {
    this.#search.value = '';
    this.#filter.value = filter;
    this.#update();
  }

  #pattern(): RegExp | undefined {
    const literal = this.#search.value.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&');
    return literal ? new RegExp(`(${literal})`, 'i') : undefined;
  }

  #update(): void {
    const [pattern, passes] = [this.#pattern(), FILTERS[this.#filter.value]!];
    const rows = this.#rows.filter((row) => passes(row) && (!pattern || mentions(row, pattern)));
    const isAll = rows.length === this.#rows.length;
    byId('count').textContent = `${isAll ? '' : `${count(rows.length)} of `}${count(this.#rows.length)}`;
    this.#list.show(rows.toSorted(ORDERS[this.#order.value]));
  }
}

function mentions(row: Row, pattern: RegExp): boolean {
  const texts = [
    label(row),
    row.agent,
    row.prompt,
    row.answer,
    row.error?.code,
    row.error?.message,
    ...row.faults,
  ];
  return (
    texts.some((text) => text !== undefined && pattern.test(text)) ||
    Boolean(row.steps?.some((step) => mentions(step, pattern)))
  );
}

function isRetried({ attempts, steps }: Row): boolean {
  return attempts > 1 || Boolean(steps?.some(isRetried));
}
