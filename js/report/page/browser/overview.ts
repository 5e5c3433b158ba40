// The summary and the path.
import type { Row, Summary } from '../data';
import { button, byId, element, figure, fill, pill, sign } from './dom';
import { countFailures } from './failures';
import { count, dollars, duration, nameOf, plural } from './format';
import { itemsOf } from './table';
import { mostTelling, spanOf, sum, type Visit } from './visits';

const MOST_STEPS = 40;

const ITEMS_NOT_KEPT =
  'A loop with keepResults: false lists only its first failures. With a runId, "praisonai report" lists every item.';
const INPUTS_NOT_KEPT = 'The input columns of some rows were not kept.';
const NOTICES: Partial<Record<Summary['status'], string>> = {
  running: 'This run was still going when the page was written. It shows what had ended by then.',
  interrupted: 'The process ended before this run did. Start it with the same runId to do what is left.',
  paused: 'This run waits for approval.',
  awaiting_batch: 'This run waits for a batch.',
  budget_exceeded: 'This run stopped at its budget.',
};

export function showSummary(
  { runId, status, usage, usd, totalUsd, updatedMs }: Summary,
  visits: Visit[],
  { tables, sizes, saved }: { tables: Visit[][]; sizes: number[]; saved: string | undefined },
): void {
  const rows = visits.flatMap((visit) => visit.rows);
  byId('title').textContent = runId ?? 'Run report';
  document.title = `${runId ?? 'Run report'} · ${status}`;
  fill(byId('status'), [
    pill(status),
    updatedMs !== undefined && element('small', '', new Date(updatedMs).toLocaleString()),
  ]);
  const failed = countFailures(visits, tables);
  const lines = sum(sizes) + sum(visits.map(({ counts, items }) => (counts ? items : 0)));
  const kinds = [
    failed.rows > 0 && plural(failed.rows, 'row'),
    failed.tasks > 0 && plural(failed.tasks, 'task'),
  ];
  const resumed = rows.filter((row) => row.resumed).length;
  const thisCall = resumed > 0 ? 'this call' : undefined;
  // A stored run also knows what its earlier results took.
  const tokensOf = updatedMs === undefined ? thisCall : undefined;
  fill(byId('figures'), [
    lines > 0 ? figure('Rows', count(lines)) : figure('Tasks', count(visits.length)),
    figure(
      'Failed',
      count(failed.rows + failed.tasks),
      lines > 0 && failed.tasks > 0 ? kinds.filter(Boolean).join(' · ') : undefined,
    ),
    resumed > 0 && figure('Resumed', count(resumed), 'results'),
    figure('Time', duration(spanOf(rows).endMs), thisCall),
    figure('Requests', count(usage.requests), tokensOf),
    figure(
      'Tokens',
      count(usage.totalTokens),
      `${count(usage.inputTokens)} in · ${count(usage.outputTokens)} out`,
    ),
    !!usd && figure('Cost', dollars(usd), 'this call'),
    !!totalUsd &&
      figure('Cost', dollars(totalUsd), usd !== undefined || resumed > 0 ? 'all calls' : undefined),
    saved !== undefined && figure('Saved', saved, tokensOf),
  ]);
  const lacksInputs = tables.some((loops) => loops.flatMap(itemsOf).some(({ input }) => !input));
  const notices = [
    NOTICES[status],
    rows.some(({ counts }) => counts) && ITEMS_NOT_KEPT,
    lacksInputs && INPUTS_NOT_KEPT,
  ].filter(Boolean);
  Object.assign(byId('notice'), { textContent: notices.join(' '), hidden: notices.length === 0 });
}

/** `visits` are in the order in which they began. Those that overlap share a step. */
export function showPath(visits: Visit[], select: (row: Row) => void): void {
  const steps: HTMLElement[] = [];
  let endMs = -Infinity;
  for (const visit of visits.slice(0, MOST_STEPS)) {
    // Times are rounded to microseconds.
    if (visit.startMs + 0.002 >= endMs) steps.push(element('li', ''));
    else steps.at(-1)!.append(element('span', 'muted', '+'));
    endMs = Math.max(endMs, visit.endMs);
    const items = visit.items > 0 && element('small', '', `× ${count(visit.items)}`);
    const onClick = (): void => select(mostTelling(visit.rows));
    steps.at(-1)!.append(button('step', onClick, sign(visit.status), nameOf('span', visit), items));
  }
  const rest = visits.length - MOST_STEPS;
  fill(byId('path'), [...steps, rest > 0 && element('li', 'muted', `${count(rest)} more`)]);
}
