// Checks option objects against a table, so that no option is silently ignored.
import { inspect } from 'node:util';
import { optionError } from './errors';
import { isObject, isRecord } from './json';
import { notice } from './terminal';

export interface Check {
  /** Completes "must be …". */
  expected: string;
  test(value: unknown): boolean;
  /** The table for an option that is itself an object of options. */
  fields?: Record<string, Check>;
  /** Accepted for parity, with a notice. */
  unhonoured?: boolean;
}

/** One check for each option of `T`. */
export type Checks<T> = Record<keyof T, Check>;

export function check(expected: string, test: (value: unknown) => boolean): Check {
  return { expected, test };
}

export const text: Check = check('a string', (value) => typeof value === 'string');
export const name: Check = check('a non-empty string', (value) => typeof value === 'string' && value !== '');
export const flag: Check = check('true or false', (value) => typeof value === 'boolean');
export const callable: Check = check('a function', (value) => typeof value === 'function');
export const record: Check = check('an object', isRecord);
export const amount: Check = check(
  'a number, 0 or more',
  (value) => Number.isFinite(value) && Number(value) >= 0,
);
export const positive: Check = check('a number above 0', (value) => amount.test(value) && value !== 0);
export const fraction: Check = check(
  'a number from 0 to 1',
  (value) => amount.test(value) && Number(value) <= 1,
);
export const count: Check = check('a whole number, 0 or more', (value) => value === Number(value) >>> 0);
export const limit: Check = check('a whole number, 1 or more', (value) => count.test(value) && value !== 0);
export const unhonoured: Check = { expected: '', test: () => true, unhonoured: true };

export const concurrencyCheck: Check = check(
  limit.expected,
  (value) => value === Infinity || limit.test(value),
);

/** JSON has no `Infinity`. */
export function wireLimit(value: number | undefined): number | undefined {
  return value === Infinity ? 2 ** 32 - 1 : value;
}

export function oneOf(...choices: string[]): Check {
  const expected = `one of ${choices.map((choice) => `'${choice}'`).join(', ')}`;
  return check(expected, (value) => choices.includes(value as string));
}

export function listOf(expected: string, item: Check): Check {
  // `findIndex` sees the holes that `every` passes over.
  return check(
    `an array of ${expected}`,
    (value) => Array.isArray(value) && value.findIndex((v) => !item.test(v)) < 0,
  );
}

export function either(...checks: Check[]): Check {
  const expected = checks.map((one) => one.expected).join(' or ');
  const fields = checks.find((one) => one.fields)?.fields;
  return { expected, fields, test: (value) => checks.some((one) => one.test(value)) };
}

export function withMethods(expected: string, ...methods: string[]): Check {
  return check(expected, (value) => isObject(value) && methods.every((key) => callable.test(value[key])));
}

export function nested(fields: Record<string, Check>): Check {
  return { ...record, fields };
}

/** Options whose value is never quoted back. */
const SECRET =
  /apiKey|headers|providerOptions|llm|fallback$|embedding|agentConfig|^(db|url|args|env|connection)$/;

/**
 * Refuses a value of the wrong type, and gives a notice for an unknown option.
 * `null` and `undefined` mean "not set". `kind` and `label` name the owner in messages.
 */
export function checkOptions(
  kind: string,
  label: unknown,
  options: unknown,
  checks: Record<string, Check>,
  prefix = '',
): void {
  if (!isObject(options))
    throw optionError(
      `${kind} takes an object of options, not ${typeof options === 'string' ? 'a string' : show(options)}.`,
    );
  const owner = (): string => (typeof label === 'string' ? `${kind} "${label}"` : kind);
  for (const key in options) {
    const value = options[key];
    if (value === undefined || value === null) continue;
    const rule = Object.hasOwn(checks, key) ? checks[key] : undefined;
    const path = prefix + key;
    // Going ahead with a notice would spend the money that it was meant to save.
    if (!rule && key === 'dryRun' && value)
      throw optionError(`${owner()}: dryRun is an option of team.run() only.`);
    if (!rule) {
      const meant = nearest(key, Object.keys(checks));
      const hint = meant ? ` Did you mean "${prefix}${meant}"?` : '';
      notice(`${kind}.${path}`, `${owner()}: unknown option "${path}" has no effect.${hint}`);
    } else if (rule.unhonoured) {
      notice(`${kind}.${path}`, `${kind} option "${path}" is accepted but not yet honoured.`);
    } else if (!rule.test(value)) {
      const shown = SECRET.test(path) ? `this ${typeof value}` : show(value);
      throw optionError(`${owner()}: ${path} must be ${rule.expected}, not ${shown}.`);
    } else if (rule.fields && isObject(value)) {
      checkOptions(kind, label, value, rule.fields, `${path}.`);
    }
  }
}

/** Refuses an argument of the wrong type. `owner` and `what` name it in the message. */
export function checkArgument(owner: string, what: string, value: unknown, rule: Check): void {
  if (!rule.test(value)) throw optionError(`${owner}: ${what} must be ${rule.expected}, not ${show(value)}.`);
}

/** A copy that later changes to `options` do not reach. A class's methods come along, and keep their `this`. */
export function snapshot<T extends object>(options: T, checks: Checks<T>): T {
  const copy = { ...options };
  if (Object.getPrototypeOf(options) === Object.prototype) return copy;
  for (const key of Object.keys(checks) as (keyof T)[]) {
    const value = options[key];
    copy[key] = typeof value === 'function' && checks[key] === callable ? value.bind(options) : value;
  }
  return copy;
}

/** Shallow, since a misplaced object may hold a key. */
export function show(value: unknown): string {
  const depth = Array.isArray(value) ? 0 : -1;
  return inspect(value, { depth, maxArrayLength: 5, maxStringLength: 40, breakLength: Infinity });
}

/** The known name that `word` may be a slip for: at most one letter in three differs. */
function nearest(word: string, known: string[]): string | undefined {
  const distances = known.map((other) => distance(word.toLowerCase(), other.toLowerCase()));
  const least = Math.min(...distances);
  return least <= word.length / 3 ? known[distances.indexOf(least)] : undefined;
}

/** The fewest letters to add, drop, change or swap with a neighbour. */
function distance(from: string, to: string): number {
  const rows = [Array.from({ length: to.length + 1 }, (_, at) => at)];
  for (let down = 0; down < from.length; down++) {
    const above = rows[down]!;
    const row = [down + 1];
    for (let at = 0; at < to.length; at++) {
      const isSwap = down > 0 && at > 0 && from[down] === to[at - 1] && from[down - 1] === to[at];
      const swapped = isSwap ? rows[down - 1]![at - 1]! + 1 : Infinity;
      const changed = above[at]! + Number(from[down] !== to[at]);
      row.push(Math.min(row[at]! + 1, above[at + 1]! + 1, changed, swapped));
    }
    rows.push(row);
  }
  return rows[from.length]![to.length]!;
}
