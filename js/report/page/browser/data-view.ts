// A table with its charts, filters, search and download.
import { chartsOf, drawChart, EMPTY, type Chart } from './charts';
import { download, isNumber } from './csv';
import { showLine } from './detail';
import { button, byId, element, fill, ownText, sign } from './dom';
import { partOf, withoutAddress } from './format';
import { List } from './list';
import { excerpt, Search } from './search';
import type { State } from './state';
import { tableOf, type Column, type Line, type Table } from './table';
import type { Visit } from './visits';

/** Begins the key of a column's filter in the URL. */
export const WHERE = 'is.';
/** How many cells say how wide a column is. */
const MEASURED = 200;

interface Prepared extends Table {
  name: string;
  charts: Chart[];
  /** Those with a place in the grid. The status is a sign beside the index. */
  shown: Column[];
  status: Column;
  numeric: Set<Column>;
}

export class DataView {
  readonly #state: State;
  readonly #list: List<Line>;
  readonly #prepared = new Map<Visit[], Prepared>();
  #table!: Prepared;
  #query: string | undefined;
  #search: Search | undefined;
  #listed: Line[] = [];

  constructor(state: State, runId: string | undefined) {
    this.#state = state;
    this.#list = new List(byId('table'), {
      draw: (line, at) => this.#line(line, at),
      onSelect: ({ index }, opens) => state.change({ row: String(index) }, !opens),
    });
    byId('download').addEventListener('click', () =>
      download(`${runId ?? 'run'}-${this.#table.name}`, this.#table.columns, this.#listed),
    );
  }

  tableOf(loops: Visit[]): Prepared {
    if (!this.#prepared.has(loops)) this.#prepared.set(loops, prepare(loops));
    return this.#prepared.get(loops)!;
  }

  draw(loops: Visit[]): void {
    const isNew = this.#query !== this.#state.query;
    [this.#table, this.#query] = [this.tableOf(loops), this.#state.query];
    if (isNew) this.#filter();
    const selected = this.#table.lines.find(({ index }) => String(index) === this.#state.get('row'));
    document.body.classList.toggle('wide', !selected);
    this.#list.show(this.#listed, selected);
    if (selected) showLine(selected, this.#search);
    if (isNew) this.#scrollToMatch();
  }

  #filter(): void {
    const [{ lines, columns, charts }, state] = [this.#table, this.#state];
    const search = (this.#search = Search.for(state.get('q')));
    const found = search
      ? lines.filter(({ at }) => columns.some(({ cells }) => search.isIn(cells[at])))
      : lines;
    const wanted = state.under(WHERE);
    const filtered = columns.filter(({ name }) => wanted.has(name));
    const passing = (tested: Column[]): Line[] =>
      tested.reduce((rest, { name, cells }) => {
        const values = new Set(wanted.get(name));
        return rest.filter(({ at }) => values.has(cells[at]!));
      }, found);
    const toggle = ({ name }: Column, value: string): void => {
      const values = wanted.get(name) ?? [];
      const next = values.includes(value) ? values.filter((one) => one !== value) : [...values, value];
      state.change({ [WHERE + name]: next, row: null });
    };
    const listed = passing(filtered);
    this.#listed = this.#sorted(listed);
    keepingPlace(byId('charts'), () =>
      charts.map((chart) => {
        const { column } = chart;
        const others = filtered.includes(column) ? passing(filtered.filter((one) => one !== column)) : listed;
        return drawChart(chart, others, wanted.get(column.name) ?? [], (value) => toggle(column, value));
      }),
    );
    const chip = (column: Column, value: string): HTMLElement =>
      button(
        'chip',
        () => toggle(column, value),
        ownText('small', 'clip', column.name),
        ownText('span', 'clip', value || EMPTY),
      );
    fill(
      byId('chips'),
      filtered.flatMap((column) => wanted.get(column.name)!.map((value) => chip(column, value))),
    );
    byId('row-count').textContent = partOf(listed.length, lines.length);
    byId('table').ariaRowCount = String(listed.length + 1);
    byId('table').classList.toggle('none', listed.length === 0);
    keepingPlace(byId('head'), () => this.#head());
  }

  /** An empty cell comes last either way. */
  #sorted(lines: Line[]): Line[] {
    const column = this.#table.columns.find(({ name }) => name === this.#state.get('sort'));
    if (!column) return lines.slice();
    const [{ cells }, direction] = [column, this.#state.get('down') ? -1 : 1];
    const compare = this.#table.numeric.has(column)
      ? (a: string, b: string): number => Number(a) - Number(b)
      : new Intl.Collator(undefined, { numeric: true }).compare;
    const values = [...new Set(lines.map(({ at }) => cells[at]!))];
    values.sort((a, b) => Number(!a) - Number(!b) || direction * compare(a, b));
    const byValue = new Map(values.map((value) => [value, [] as Line[]]));
    for (const line of lines) byValue.get(cells[line.at]!)!.push(line);
    return [...byValue.values()].flat();
  }

  #head(): HTMLElement[] {
    const [{ shown, lines, numeric }, state] = [this.#table, this.#state];
    const widths = shown.map((column) => {
      const width = widthOf(column);
      return width > 24 ? `minmax(min(${Math.min(width, 30)}ch, 62vw), ${width}fr)` : `${width}ch`;
    });
    const first = `calc(${String(lines.at(-1)!.index).length}ch + 50px)`;
    byId('table').style.setProperty('--columns', [first, ...widths].join(' '));
    const heads = shown.map((column) => {
      const [isSorted, isDown] = [state.get('sort') === column.name, !!state.get('down')];
      // Up, then down, then as in the input.
      const next = { sort: isSorted && isDown ? null : column.name, down: isSorted && !isDown ? '1' : null };
      const className = `${column.kind} ${numeric.has(column) ? 'number' : ''}`;
      const head = button(className, () => state.change(next), ownText('span', 'clip', column.name));
      return Object.assign(head, {
        title: column.name,
        ariaSort: isSorted ? (isDown ? 'descending' : 'ascending') : null,
      });
    });
    return [element('span', 'index', '#'), ...heads].map((head) =>
      Object.assign(head, { role: 'columnheader' }),
    );
  }

  #line({ at, index }: Line, place: number): HTMLElement {
    const { shown, status, numeric } = this.#table;
    const cells = shown.map((column) => {
      const whole = column.cells[at]!;
      const text = column.kind === 'error' && !this.#search?.isIn(whole) ? withoutAddress(whole) : whole;
      return ownText(
        'span',
        `clip ${column.kind}-cell ${numeric.has(column) ? 'number' : ''}`,
        ...excerpt(text, this.#search),
      );
    });
    cells.unshift(element('span', 'index', sign(status.cells[at]!), String(index)));
    const line = element('div', 'line', ...cells.map((cell) => Object.assign(cell, { role: 'gridcell' })));
    return Object.assign(line, { role: 'row', ariaRowIndex: String(place + 2) });
  }

  /** The first match may be in a column that is off to the side. */
  #scrollToMatch(): void {
    const box = byId('table');
    const cell = box.querySelector('mark')?.parentElement;
    if (!cell) return;
    const fixed = box.querySelector<HTMLElement>('.index')!.offsetWidth;
    const [{ left, right }, view] = [cell.getBoundingClientRect(), box.getBoundingClientRect()];
    if (left < view.left + fixed || right > view.right) box.scrollLeft += left - view.left - fixed;
  }
}

function prepare(loops: Visit[]): Prepared {
  const table = tableOf(loops);
  const { columns } = table;
  return {
    ...table,
    name: loops[0]!.name,
    charts: chartsOf(columns),
    shown: columns.filter(({ kind }) => kind !== 'status' && kind !== 'cause'),
    status: columns.find(({ kind }) => kind === 'status')!,
    numeric: new Set(columns.filter(({ cells }) => cells.every((cell) => !cell || isNumber(cell)))),
  };
}

/** In characters, with its padding. */
function widthOf({ name, cells }: Column): number {
  let [longest, seen] = [name.length, 0];
  for (const cell of cells) {
    longest = Math.max(longest, cell.length);
    if (cell && ++seen === MEASURED) break;
  }
  return Math.min(longest + 4, 36);
}

/** Fills `box` anew. What was scrolled stays so, and the same button has the focus. */
function keepingPlace(box: HTMLElement, children: () => HTMLElement[]): void {
  const keyOf = (one: HTMLElement): string => JSON.stringify([one.closest('section')?.ariaLabel, one.title]);
  const focused = box.contains(document.activeElement) && keyOf(document.activeElement as HTMLElement);
  const scrolled = [...box.querySelectorAll('.values')].map(({ scrollTop }) => scrollTop);
  fill(box, children());
  box.querySelectorAll('.values').forEach((values, at) => (values.scrollTop = scrolled[at] ?? 0));
  [...box.querySelectorAll('button')].find((one) => keyOf(one) === focused)?.focus({ preventScroll: true });
}
