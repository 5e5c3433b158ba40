// Loops over the same items as one table: a line for each item, with its own columns and those of each task.
import type { Row } from '../data';
import { cellOf, parseKeepingDigits, type Fields } from '../fields';
import { causeOf, failedIn, isKnockOn } from './failures';
import { isFailure, type Visit } from './visits';

/** With more, the keys are data, and the answer is one column. */
const MOST_FIELDS = 60;
const MOST_INPUTS = 200;
/** A long cycle makes a table with each visit. */
const TABLES_COMPARED = 8;
/** The worst comes first. */
const STATUSES = ['failed', 'cancelled', 'skipped', 'unfinished', 'degraded', 'completed'];

export interface Column {
  name: string;
  kind: 'status' | 'input' | 'answer' | 'cause' | 'error';
  /** One for each line. */
  cells: string[];
}

export interface Line {
  /** Its place among the cells. */
  at: number;
  index: number;
  /** What each loop did with it. */
  rows: Row[];
}

export interface Table {
  lines: Line[];
  columns: Column[];
}

/** Gathers the loops that ran over the same items. A loop that is visited again begins a new table. */
export function loopsByTable(visits: Visit[]): Visit[][] {
  const tables: Visit[][] = [];
  for (const visit of visits.filter((one) => !one.counts && itemsOf(one).length > 0)) {
    const table = tables.slice(-TABLES_COMPARED).findLast(([first]) => isPaired(first!, visit));
    if (table && table.every(({ name }) => name !== visit.name)) table.push(visit);
    else tables.push([visit]);
  }
  return tables;
}

export function itemsOf({ rows }: Visit): Row[] {
  return rows.filter(({ index, isPart }) => index !== undefined && !isPart);
}

function isPaired(earlier: Visit, later: Visit): boolean {
  const inputs = new Map(itemsOf(earlier).map(({ index, input }) => [index, input]));
  const shared = itemsOf(later).filter(({ index, input }) => input && inputs.get(index));
  // A run from an earlier release has no inputs.
  if (shared.length === 0) return later.rows.some((row) => failedIn(row) === earlier.name);
  return (
    shared.some(({ input }) => Object.keys(input!).length > 0) &&
    shared.every(({ index, input }) => {
      const other = inputs.get(index);
      return input === other || JSON.stringify(input) === JSON.stringify(other);
    })
  );
}

export function tableOf(loops: Visit[]): Table {
  const byIndex = new Map<number, Row[]>();
  for (const row of loops.flatMap(itemsOf))
    if (!byIndex.get(row.index!)?.push(row)) byIndex.set(row.index!, [row]);
  const lines = [...byIndex].toSorted(([a], [b]) => a - b).map(([index, rows], at) => ({ at, index, rows }));
  const column = (name: string, kind: Column['kind'], cell: (line: Line) => string): Column => ({
    name,
    kind,
    cells: lines.map(cell),
  });
  const inputs = lines.map(({ rows }) => rows.find(({ input }) => input)?.input as Fields | undefined);
  const answers = loops.flatMap(({ name }) =>
    answerColumns(
      name,
      lines.map(({ rows }) => rows.filter((row) => row.name === name)),
    ),
  );
  const failures = lines.map(
    ({ rows }) => rows.find((row) => isFailure(row) && !isKnockOn(row)) ?? rows.find(isFailure),
  );
  const status = column('status', 'status', ({ rows }) => statusOf(rows, loops));
  const causes = column('cause', 'cause', ({ at }) => (failures[at] ? causeOf(failures[at]) : ''));
  const errors = column(
    'error',
    'error',
    ({ at, rows }) => (failures[at] ?? rows.find(({ error }) => error))?.error?.message ?? '',
  );
  const own = columnsOf(inputs, '', 'input', MOST_INPUTS);
  return { lines, columns: named([...own, ...answers, status, ...[causes, errors].filter(isFilled)]) };
}

function statusOf(rows: Row[], loops: Visit[]): string {
  const statuses: string[] = rows.map(({ status }) => status);
  // A loop that has yet to reach it, or broke off before it. One with a `limit` was not meant to.
  for (const { name, status } of rows.length < loops.length ? loops : [])
    if (status !== 'completed' && status !== 'degraded' && !rows.some((row) => row.name === name))
      statuses.push(status === 'unfinished' ? status : 'skipped');
  return STATUSES.find((status) => statuses.includes(status))!;
}

/** `byLine` has what one task or step did for each line: nothing, a visit, or those of a cycle or a loop. */
function answerColumns(name: string, byLine: Row[][], isStep = false): Column[] {
  if (isStep && byLine.some((rows) => rows.some(({ index }) => index !== undefined)))
    return [{ name, kind: 'answer', cells: byLine.map(answersOfLoop) }];
  const last = byLine.map((rows) => rows.findLast(hasResult) ?? rows.at(-1));
  const steps = new Set<string>();
  for (const row of last) for (const step of row?.steps ?? []) steps.add(step.name);
  if (steps.size > 0)
    return [...steps].flatMap((step) =>
      answerColumns(
        isStep ? `${name}.${step}` : step,
        last.map((row) => row?.steps?.filter((one) => one.name === step) ?? []),
        true,
      ),
    );
  const texts = last.map((row) => (row && hasResult(row) ? row.answer : ''));
  const objects = texts.map(objectIn);
  const fields = columnsOf(objects, `${name}.`, 'answer', MOST_FIELDS + 1);
  const isSplit = fields.length > 0 && fields.length <= MOST_FIELDS;
  const rest: Column = {
    name,
    kind: 'answer',
    cells: texts.map((text, at) => (isSplit && objects[at] ? '' : text)),
  };
  const by: Column = {
    name: `${name}.answered_by`,
    kind: 'answer',
    cells: last.map((row) => row?.answeredBy ?? ''),
  };
  return [...(isSplit ? [...fields, ...[rest].filter(isFilled)] : [rest]), ...[by].filter(isFilled)];
}

/** Of its last visit, as a JSON list. */
function answersOfLoop(rows: Row[]): string {
  const items = rows.slice(rows.slice(0, -1).findLastIndex(({ isLoop }) => isLoop) + 1);
  const answers = items.filter(({ isLoop, isPart }) => !isLoop && !isPart);
  if (answers.length === 0) return '';
  return JSON.stringify(answers.map((row) => (hasResult(row) ? (objectIn(row.answer) ?? row.answer) : null)));
}

function objectIn(text: string): Record<string, unknown> | undefined {
  try {
    return text.startsWith('{') ? (parseKeepingDigits(text) as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}

function columnsOf(
  objects: (object | undefined)[],
  prefix: string,
  kind: Column['kind'],
  most: number,
): Column[] {
  const columns = new Map<string, Column>();
  objects.forEach((object = {}, at) => {
    for (const [key, value] of Object.entries(object)) {
      if (!columns.has(key) && columns.size < most)
        columns.set(key, { name: prefix + key, kind, cells: objects.map(() => '') });
      const column = columns.get(key);
      if (column) column.cells[at] = cellOf(value);
    }
  });
  return [...columns.values()];
}

/** As in an output file, a name that is taken gets a number. */
function named(columns: Column[]): Column[] {
  const taken = new Set(['index']);
  return columns.map((column) => {
    let name = column.name;
    for (let number = 2; taken.has(name.toLowerCase()); number++) name = `${column.name}_${number}`;
    taken.add(name.toLowerCase());
    return { ...column, name };
  });
}

function hasResult({ status }: Row): boolean {
  return status === 'completed' || status === 'degraded';
}

function isFilled({ cells }: Column): boolean {
  return cells.some(Boolean);
}
