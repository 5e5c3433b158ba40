// The list of every task and item, with its search, filters and orders.
import type { Row } from '../data';
import { showRow } from './detail';
import { byId, element, ownText, sign } from './dom';
import { isKnockOn } from './failures';
import { count, duration, label, nameOf, partOf, preview } from './format';
import { List } from './list';
import { excerpt, Search } from './search';
import type { State } from './state';
import { isFailure } from './visits';

const FILTERS: Record<string, (row: Row) => boolean> = {
  All: () => true,
  Failed: (row) => isFailure(row) && !isKnockOn(row),
  Retried: isRetried,
  Degraded: ({ status }) => status === 'degraded',
  'Not run': (row) => row.status === 'skipped' || row.status === 'cancelled' || isKnockOn(row),
};

const rank = (row: Row): number => (!isFailure(row) ? 2 : row.error?.code === 'DEPENDENCY_FAILED' ? 1 : 0);

const ORDERS: Record<string, (a: Row, b: Row) => number> = {
  'Failures first': (a, b) => rank(a) - rank(b),
  'In order': () => 0,
  Slowest: (a, b) => b.durationMs - a.durationMs,
  'Most tokens': (a, b) => b.usage.totalTokens - a.usage.totalTokens,
};

export class Explorer {
  readonly #rows: Row[];
  readonly #state: State;
  readonly #list: List<Row>;
  #query: string | undefined;
  #search: Search | undefined;
  #listed: Row[] = [];

  constructor(rows: Row[], state: State) {
    this.#rows = rows;
    this.#state = state;
    this.#list = new List(byId('list'), {
      draw: (row, at) => this.#option(row, at),
      onSelect: (row, opens) => state.change({ row: String(rows.indexOf(row)) }, !opens),
    });
    for (const [id, choices] of Object.entries({ filter: FILTERS, order: ORDERS })) {
      const control = byId<HTMLSelectElement>(id);
      control.append(...Object.keys(choices).map((name) => new Option(name)));
      control.addEventListener('input', () => state.change({ [id]: control.value, row: null }));
    }
  }

  draw(): void {
    const state = this.#state;
    if (this.#query !== state.query) {
      this.#query = state.query;
      const search = (this.#search = Search.for(state.get('q')));
      const passes = this.#choose('filter', FILTERS);
      this.#listed = this.#rows
        .filter((row) => passes(row) && (!search || mention(row, search) !== undefined))
        .toSorted(this.#choose('order', ORDERS));
    }
    const selected = this.#rows[Number(state.get('row'))] ?? this.#listed[0];
    byId('count').textContent = partOf(this.#listed.length, this.#rows.length);
    this.#list.show(this.#listed, selected);
    showRow(selected, this.#search);
  }

  #choose<Choice>(id: string, choices: Record<string, Choice>): Choice {
    const names = Object.keys(choices);
    const name = names.find((one) => one === this.#state.get(id)) ?? names[0]!;
    byId<HTMLSelectElement>(id).value = name;
    return choices[name]!;
  }

  #option(row: Row, at: number): HTMLElement {
    const text = (this.#search && mention(row, this.#search)) ?? preview(row);
    const option = element(
      'div',
      'row',
      sign(row.status),
      nameOf('b', row),
      ownText('span', 'clip muted', ...excerpt(text, this.#search)),
      element('small', 'number', row.attempts > 1 && `${row.attempts} tries`),
      element('small', 'number', row.usage.totalTokens > 0 && `${count(row.usage.totalTokens)} tok`),
      element('small', 'number', duration(row.durationMs)),
    );
    return Object.assign(option, {
      role: 'option',
      ariaPosInSet: String(at + 1),
      ariaSetSize: String(this.#listed.length),
    });
  }
}

/** The first of a row's texts that matches. */
function mention(row: Row, search: Search): string | undefined {
  const { answer, error, prompt, faults, agent, steps = [] } = row;
  const texts = [answer, error?.message, prompt, ...faults, error?.code, agent, label(row)];
  for (const { description, result } of row.plan ?? []) texts.push(description, result ?? '');
  for (const { answer, critique } of row.critiques ?? []) texts.push(answer, critique);
  let found = texts.find((text) => search.isIn(text));
  for (const step of steps) found ??= mention(step, search);
  return found;
}

function isRetried({ attempts, steps }: Row): boolean {
  return attempts > 1 || Boolean(steps?.some(isRetried));
}
