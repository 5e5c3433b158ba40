// The summary, the failures and the path.
import type { Row, Summary } from '../data';
import { button, byId, element, figure, fill, pill, sign } from './dom';
import { count, dollars, duration, label, preview } from './format';
import { isFailure, mostTelling, spanOf, sum, type Visit } from './visits';

const MOST_CAUSES = 4;
const MOST_STEPS = 40;

const ITEMS_NOT_KEPT =
  'A loop with keepResults: false lists only its first failures. With a runId, "praisonai report" lists every item.';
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
): void {
  const rows = visits.flatMap((visit) => visit.rows);
  byId('title').textContent = runId ?? 'Run report';
  document.title = `${runId ?? 'Run report'} · ${status}`;
  fill(byId('status'), [
    pill(status),
    updatedMs !== undefined && element('small', '', new Date(updatedMs).toLocaleString()),
  ]);
  const failed = sum(visits.map((visit) => visit.failed));
  const total = sum(visits.map(({ items }) => items || 1));
  const resumed = rows.filter((row) => row.resumed).length;
  const thisCall = resumed > 0 ? 'this call' : undefined;
  // A stored run also knows what its earlier results took.
  const tokensOf = updatedMs === undefined ? thisCall : undefined;
  fill(byId('figures'), [
    figure('Tasks and items', count(total), resumed > 0 ? `${count(resumed)} resumed` : undefined),
    figure('Failed', count(failed)),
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
  ]);
  const notices = [NOTICES[status], rows.some(({ counts }) => counts) && ITEMS_NOT_KEPT].filter(Boolean);
  Object.assign(byId('notice'), { textContent: notices.join(' '), hidden: notices.length === 0 });
}

export function showFailures(rows: Row[], select: (row: Row) => void, showAll: () => void): void {
  const causes = new Map<string, { first: Row; times: number }>();
  for (const row of rows.filter(isFailure)) {
    // Messages that differ only in their numbers and ids have one cause.
    const words = row.error?.message.replace(/[\w-]+/g, (word) => (/\d/.test(word) ? '' : word));
    const key = JSON.stringify([row.name, row.error?.code, words]);
    const cause = causes.get(key) ?? { first: row, times: 0 };
    causes.set(key, cause);
    cause.times++;
  }
  const shown = [...causes.values()].toSorted((a, b) => b.times - a.times).slice(0, MOST_CAUSES);
  byId('failures').hidden = causes.size === 0;
  fill(byId('causes'), [
    ...shown.map(({ first, times }) =>
      button(
        'cause',
        () => select(first),
        element('b', 'clip', label(first)),
        element('span', 'clip', preview(first)),
        times > 1 && element('small', '', `and ${count(times - 1)} like it`),
        element('code', '', first.error?.code),
      ),
    ),
    causes.size > MOST_CAUSES &&
      button('cause', showAll, `${count(causes.size - MOST_CAUSES)} more causes: list all failures`),
  ]);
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
    steps
      .at(-1)!
      .append(button('step', onClick, sign(visit.status), element('span', 'clip', visit.name), items));
  }
  const rest = visits.length - MOST_STEPS;
  fill(byId('path'), [...steps, rest > 0 && element('li', 'muted', `${count(rest)} more`)]);
}
