// Puts the views together, and draws the one that the URL names.
import type { Row, Summary } from '../data';
import { showCosts } from './costs';
import { DataView, WHERE } from './data-view';
import { button, byId, element, fill } from './dom';
import { Explorer } from './explorer';
import { causeOf, showFailures } from './failures';
import { count, nameOf, visitName } from './format';
import { showPath, showSummary } from './overview';
import { State } from './state';
import { itemsOf, loopsByTable } from './table';
import { showTimeline } from './timeline';
import { visitsOf, type Visit } from './visits';

/** The view of the whole run. A table's is its number. */
const RUN = 'run';

export function showRun(summary: Summary, all: Row[]): void {
  const visits = visitsOf(all, summary);
  const rows = visits.flatMap((visit) => visit.rows);
  const tables = loopsByTable(visits);
  const sizes = tables.map((loops) => new Set(loops.flatMap(itemsOf).map(({ index }) => index)).size);
  const state = new State(draw);
  const [explorer, data] = [new Explorer(rows, state), new DataView(state, summary.runId)];
  const largest = sizes.lastIndexOf(sizes.reduce((a, b) => Math.max(a, b), 0));
  const tableShown = (): Visit[] | undefined => tables[Number(state.get('view') ?? largest + 1) - 1];

  const tabs = tables.map((loops, at) =>
    button(
      '',
      () => state.go({ view: String(at + 1) }),
      nameOf('span', loops.length > 1 ? { name: loops.map(visitName).join(', ') } : loops[0]!),
      element('small', '', count(sizes[at]!)),
    ),
  );
  const runTab = button('', () => state.go({ view: RUN }), 'Run');
  fill(byId('tabs'), [runTab, ...tabs]);
  byId('tabs').hidden = tables.length === 0;

  function draw(): void {
    const loops = tableShown();
    const current = loops ? tabs[tables.indexOf(loops)] : runTab;
    for (const tab of [runTab, ...tabs]) tab.ariaCurrent = tab === current ? 'page' : null;
    [byId('data').hidden, byId('run').hidden] = [!loops, !!loops];
    for (const id of ['search', 'row-search']) {
      const input = byId<HTMLInputElement>(id);
      if (input.value !== (state.get('q') ?? '')) input.value = state.get('q') ?? '';
    }
    document.body.classList.toggle('open', state.get('row') !== undefined);
    document.body.classList.toggle('tabular', !!loops);
    document.body.classList.remove('wide');
    if (loops) data.draw(loops);
    else explorer.draw();
  }

  const select = (row: Row): void => state.go({ view: RUN, row: String(rows.indexOf(row)) });
  function selectCause(row: Row): void {
    const loops = tables.find((table) => table.some((loop) => itemsOf(loop).includes(row)));
    if (!loops) return select(row);
    const { lines, columns } = data.tableOf(loops);
    const [cause, status] = ['cause', 'status'].map((kind) => columns.find((one) => one.kind === kind)!);
    const { at } = lines.find(({ index }) => index === row.index)!;
    // A line has only its first cause, so any other leads to all that failed.
    const column = cause!.cells[at] === causeOf(row) ? cause! : status!;
    state.go({ view: String(tables.indexOf(loops) + 1), [WHERE + column.name]: column.cells[at]! });
    byId('table').parentElement!.scrollIntoView({ block: 'nearest' });
  }

  const byStart = visits.toSorted((a, b) => a.startMs - b.startMs);
  showFailures(rows, selectCause);
  showPath(byStart, select);
  showTimeline(byStart, select);
  showSummary(summary, visits, { tables, sizes, saved: showCosts(summary, visits) });
  listen(state, () => (tableShown() ? ['row-search', 'table'] : ['search', 'list']));
  draw();
}

/** `shown` gives the ids of the search box and the list that are in view. */
function listen(state: State, shown: () => [search: string, list: string]): void {
  const close = (): void => {
    state.change({ row: null });
    byId(shown()[1]).focus({ preventScroll: true });
  };
  byId('close').addEventListener('click', close);
  for (const input of document.querySelectorAll('input'))
    input.addEventListener('input', () => state.change({ q: input.value || null, row: null }, true));
  document.addEventListener('keydown', (event) => {
    const [search, list] = shown();
    const isTyping = event.target === byId(search);
    if (event.key === 'Enter' && isTyping) byId(list).focus();
    if (event.key === 'Escape' && !isTyping && state.get('row')) close();
    if (event.key !== '/' || isTyping) return;
    event.preventDefault();
    byId<HTMLInputElement>(search).select();
  });
}
