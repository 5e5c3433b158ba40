// The items that loops ran over, kept for the run's page.
import { types } from 'node:util';
import type { Savings } from '../generated/wire';
import { toWire } from '../shared/json';
import type { TaskOutput } from './report';

/** Gives JSON lists of `[index, item]`, as `src/team/looping/input_log.rs` writes them. */
export type Inputs = () => string[];

/** What the page shows that the report does not. */
export interface PageExtras {
  saved: Savings | undefined;
  /** By a loop's own entry. */
  inputs: Map<TaskOutput, Inputs> | undefined;
}

const ITEMS_PER_CHUNK = 1000;
const MOST_FIELDS = 100;
const LONGEST_FIELD = 8000;

export function inputsOfChunks(chunks: string[]): Inputs {
  return () => chunks;
}

/** An array's items are at hand, so they are written only if a page is. */
export function inputsOfArray(list: readonly unknown[], entries: TaskOutput[]): Inputs {
  return () =>
    Array.from({ length: Math.ceil(entries.length / ITEMS_PER_CHUNK) }, (_, at) =>
      toWire(
        entries
          .slice(at * ITEMS_PER_CHUNK, (at + 1) * ITEMS_PER_CHUNK)
          .map(({ index }) => [index, plainFields(list[index!])]),
      ),
    );
}

/** An item may be any of the program's objects. What it holds may be a client with a key, or a whole image. */
export function plainFields(item: unknown): unknown {
  const own = plainValue(item);
  if (own !== undefined || typeof item !== 'object' || ArrayBuffer.isView(item)) return own ?? null;
  const fields = Object.keys(item!)
    .slice(0, MOST_FIELDS)
    .map((key) => [key, plainField(Object.getOwnPropertyDescriptor(item, key)?.value)] as const);
  return Array.isArray(item) ? fields.map(([, value]) => value) : Object.fromEntries(fields);
}

function plainField(value: unknown): unknown {
  if (!Array.isArray(value)) return plainValue(value);
  const values = value.slice(0, MOST_FIELDS).map(plainValue);
  if (value.length > MOST_FIELDS) values.push('…');
  return values.includes(undefined) ? undefined : values;
}

function plainValue(value: unknown): unknown {
  if (typeof value === 'string')
    return value.length > LONGEST_FIELD ? `${value.slice(0, LONGEST_FIELD)}…` : value;
  if (typeof value === 'bigint') return String(value);
  const isPlain = value === null || typeof value === 'number' || typeof value === 'boolean';
  return isPlain || types.isDate(value) ? value : undefined;
}
