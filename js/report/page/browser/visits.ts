// Gathers a loop's rows back into one visit.
import type { Row, Summary } from '../data';

export interface Visit {
  name: string;
  /** As a row's. */
  visit?: number;
  status: string;
  /** The items of a loop, and its own row if that tells more than they do. Never empty. */
  rows: Row[];
  items: number;
  counts: Row['counts'];
  /** Of its items. */
  failed: number;
  startMs: number;
  endMs: number;
}

export function visitsOf(rows: Row[], { status }: Summary): Visit[] {
  return numbered(rows).map((group) => visitOf(group, status === 'running' || status === 'interrupted'));
}

/** The rows of each visit. Those of a task that has several are given its number, and so are steps. */
function numbered(rows: Row[]): Row[][] {
  const groups: Row[][] = [];
  rows.forEach((row, at) => {
    const before = rows[at - 1];
    const goesOn =
      before?.name === row.name &&
      before.index !== undefined &&
      (row.isLoop || (row.index ?? -1) > before.index);
    if (goesOn) groups.at(-1)!.push(row);
    else groups.push([row]);
  });
  const byName = Map.groupBy(groups, ([first]) => first!.name);
  for (const visits of byName.values())
    if (visits.length > 1) visits.forEach((group, at) => group.forEach((row) => (row.visit = at + 1)));
  for (const { steps } of rows) if (steps && steps.length > 1) numbered(steps);
  return groups;
}

function visitOf(group: Row[], mayBeUnfinished: boolean): Visit {
  const items = group.filter(({ index }) => index !== undefined);
  const own = group.length > items.length ? group.at(-1) : undefined;
  const addsNothing = items.length > 0 && !own?.error && !own?.counts && own?.status !== 'cancelled';
  const rows = addsNothing ? items : group;
  return {
    name: group[0]!.name,
    visit: group[0]!.visit,
    status: own?.status ?? (mayBeUnfinished ? 'unfinished' : statusOfItems(items)),
    rows,
    items: own?.counts ? sum(Object.values(own.counts)) : items.length,
    counts: own?.counts,
    failed: own?.counts?.failed ?? items.filter((item) => isFailure(item) && !item.isPart).length,
    ...spanOf(group),
  };
}

function statusOfItems(items: Row[]): string {
  if (items.every(({ status }) => status === 'failed')) return 'failed';
  return items.every(({ status }) => status === 'completed') ? 'completed' : 'degraded';
}

export function spanOf(rows: Row[]): { startMs: number; endMs: number } {
  return {
    startMs: rows.reduce((least, row) => Math.min(least, row.startMs), Infinity),
    endMs: rows.reduce((most, row) => Math.max(most, row.startMs + row.durationMs), 0),
  };
}

export function isFailure({ status }: Row): boolean {
  return status === 'failed';
}

/** The row that best explains these. */
export function mostTelling(rows: Row[]): Row {
  return rows.find(isFailure) ?? rows[0]!;
}

export function sum(numbers: number[]): number {
  return numbers.reduce((total, one) => total + one, 0);
}
