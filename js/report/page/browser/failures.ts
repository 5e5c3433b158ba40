// Why things failed. A row counts once, however many later tasks it was then missing from.
import type { Row } from '../data';
import { button, byId, element, fill, ownText } from './dom';
import { count, nameOf, plural, preview } from './format';
import { isFailure, sum, type Visit } from './visits';

const MOST_CAUSES = 4;

/** The earlier loop in which this item had failed already. The words are those of `src/team/missing.rs`. */
export function failedIn({ error, index }: Row): string | undefined {
  if (error?.code !== 'DEPENDENCY_FAILED' || index === undefined) return undefined;
  return /^This item failed in "([^]*)"\.$/.exec(error.message)?.[1];
}

export function isKnockOn(row: Row): boolean {
  return failedIn(row) !== undefined;
}

/** The step that a team's failure came from, or else the row itself, with the names that lead there. */
function origin(row: Row): [name: string, row: Row] {
  const failed = row.steps?.filter((step) => isFailure(step) && step.error) ?? [];
  const step = failed.find(({ error }) => row.error?.message.endsWith(error!.message));
  if (!step) return [row.name, row];
  const [name, root] = origin(step);
  return [`${row.name}.${name}`, root];
}

function codeOf({ error }: Row): string {
  return [error?.code, error?.status].filter(Boolean).join(' ');
}

/** Failures with one task, code and HTTP status have one cause. */
export function causeOf(row: Row): string {
  return `${codeOf(row)} in ${origin(row)[0]}`;
}

/** `tables` has the loops that share their rows. */
export function countFailures(visits: Visit[], tables: Visit[][]): { rows: number; tasks: number } {
  const inTables = tables.map((loops) => {
    const failed = loops.flatMap(({ rows }) => rows.filter((row) => isFailure(row) && !isKnockOn(row)));
    return new Set(failed.flatMap(({ index }) => index ?? [])).size;
  });
  const unkept = visits.map(({ rows, counts }, at) => {
    if (!counts) return 0;
    const earlier = rows.map(failedIn).find(Boolean);
    const partner = visits.slice(0, at).findLast(({ name }) => name === earlier);
    return Math.max(0, counts.failed - (partner?.failed ?? 0));
  });
  const tasks = visits.filter(({ rows, failed }) => failed === 0 && rows.some(isFailure)).length;
  return { rows: sum(inTables) + sum(unkept), tasks };
}

export function showFailures(rows: Row[], select: (row: Row) => void): void {
  const causes = new Map<string, { first: Row; times: number }>();
  for (const row of rows.filter(isFailure)) {
    const key = causeOf(row);
    const cause = causes.get(key) ?? { first: row, times: 0 };
    causes.set(key, cause);
    cause.times++;
  }
  const follows = ({ first }: { first: Row }): number => Number(first.error?.code === 'DEPENDENCY_FAILED');
  const ranked = [...causes.values()].toSorted((a, b) => follows(a) - follows(b) || b.times - a.times);
  const lines = ranked.map(({ first, times }) => {
    const [name, root] = origin(first);
    const earlier = failedIn(first);
    const text = earlier
      ? `Not run, since ${times > 1 ? 'they' : 'it'} had failed in "${earlier}".`
      : preview(root);
    return button(
      follows({ first }) ? 'cause knock-on' : 'cause',
      () => select(first),
      element('span', 'times number', first.index === undefined ? `${count(times)} ×` : plural(times, 'row')),
      nameOf('b', { name }),
      ownText('span', 'message', text),
      element('code', '', codeOf(first)),
    );
  });
  const rest = lines.length - MOST_CAUSES;
  const more = button('more', () => fill(byId('causes'), lines), `Show ${plural(rest, 'more cause')}`);
  byId('failures').hidden = lines.length === 0;
  fill(byId('causes'), rest > 1 ? [...lines.slice(0, MOST_CAUSES), more] : lines);
}
