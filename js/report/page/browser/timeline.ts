// A lane for each visit. A loop, or a stretch of many visits, is drawn as how busy it was over time.
import type { Row } from '../data';
import { button, byId, element, fill } from './dom';
import { count, duration, nameOf, visitName } from './format';
import { isFailure, mostTelling, spanOf, type Visit } from './visits';

const MOST_LANES = 60;
const SLICES = 120;
const TICKS = [0, 0.25, 0.5, 0.75, 1];

export function showTimeline(visits: Visit[], select: (row: Row) => void): void {
  const totalMs = visits.reduce((most, { endMs }) => Math.max(most, endMs), 0.001);
  const perLane = Math.ceil(visits.length / MOST_LANES);
  const lanes: HTMLElement[] = [];
  for (let at = 0; at < visits.length; at += perLane)
    lanes.push(lane(visits.slice(at, at + perLane), totalMs, select));
  fill(byId('lanes'), lanes);
  fill(
    byId('axis'),
    TICKS.map((share) => element('span', '', duration(share * totalMs))),
  );
}

function lane(visits: Visit[], totalMs: number, select: (row: Row) => void): HTMLElement {
  const rows = visits.flatMap((visit) => visit.rows);
  const { startMs, endMs } = spanOf(rows);
  const first = visits[0]!;
  const name = nameOf(
    'span',
    visits.length > 1 ? { name: `${visitName(first)} … ${visitName(visits.at(-1)!)}` } : first,
  );
  if (visits.length === 1 && first.items > 0) name.append(element('small', '', ` × ${count(first.items)}`));
  const hasEveryItem = rows.every(({ counts }) => !counts);
  const bar =
    rows.length > 1 && hasEveryItem
      ? activity(rows, startMs, endMs, totalMs)
      : element('span', `bar ${first.status}`);
  bar.style.left = `${(100 * startMs) / totalMs}%`;
  bar.style.width = `${(100 * (endMs - startMs)) / totalMs}%`;
  return button(
    'lane',
    () => select(mostTelling(rows)),
    name,
    element('span', 'track', bar),
    element('small', 'number', duration(endMs - startMs)),
  );
}

/** Each column's height is how many rows were under way in its slice, with the failed ones in red. */
function activity(rows: Row[], startMs: number, endMs: number, totalMs: number): HTMLElement {
  const length = Math.max(1, Math.round((SLICES * (endMs - startMs)) / totalMs));
  const slices = Array.from({ length }, () => ({ busy: 0, failed: 0 }));
  const sliceAt = (ms: number): number =>
    Math.min(length - 1, Math.floor((length * (ms - startMs)) / (endMs - startMs || 1)));
  for (const row of rows) {
    const last = sliceAt(row.startMs + row.durationMs);
    for (let at = sliceAt(row.startMs); at <= last; at++) slices[at]!.busy++;
    if (isFailure(row)) slices[last]!.failed++;
  }
  const most = Math.max(...slices.map(({ busy }) => busy));
  const columns = slices.map(({ busy, failed }) => {
    const column = element('i', '');
    column.style.height = `${(100 * busy) / most}%`;
    if (failed > 0) column.style.setProperty('--failed-share', `max(3px, ${(100 * failed) / busy}%)`);
    column.title = `${count(busy)} under way, ${count(failed)} failed`;
    return column;
  });
  return Object.assign(element('span', 'activity', ...columns), { ariaHidden: 'true' });
}
