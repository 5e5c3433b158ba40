import { types } from 'node:util';

// Rust refuses the escapes that JSON.stringify writes for lone surrogates.
const ESCAPED_BACKSLASH_OR_SURROGATE = /\\(?:\\|ud[89a-f]..)/g;

/** JSON for the engine, of data that this package built. */
export function toWire(value: unknown, replacer?: (key: string, value: unknown) => unknown): string {
  const json = JSON.stringify(value, replacer) ?? 'null';
  if (!json.includes('\\ud')) return json;
  return json.replace(ESCAPED_BACKSLASH_OR_SURROGATE, (escape) => (escape.length === 2 ? escape : '\ufffd'));
}

/** JSON of a user's value, keeping what JSON.stringify would drop or refuse. */
export function toJson(value: unknown): string {
  return toWire(value, keepContents);
}

/** Values whose contents have yet to arrive, and which JSON would show as `{}`. */
const UNREAD = new Set<unknown>(['Promise', 'Response', 'ReadableStream', 'Generator', 'AsyncGenerator']);

function keepContents(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return value.toString();
  if (typeof value !== 'object' || value === null) return value;
  // Not `instanceof`: under Jest, what Node itself makes has the classes of another realm.
  const tag = (value as { [Symbol.toStringTag]?: string })[Symbol.toStringTag];
  if (tag === 'Map') return Object.fromEntries(value as Map<string, unknown>);
  if (tag === 'Set') return [...(value as Set<unknown>)];
  if (isError(value)) return { ...value, name: value.name, message: value.message };
  if (UNREAD.has(tag)) {
    throw new TypeError(`${String(value)} has no JSON form. Await it or read it first.`);
  }
  return value;
}

/** Fewer digits in a row always fit a number. */
const LONG_DIGITS = /\d{16}|\.\d{15}/;
const QUOTE_ESCAPE_OR_NUMBER = /"|\\.|(-?)(\d+)(?:\.(\d+))?(?:e([+-]?\d+))?/gi;

/** Each integer in valid JSON that is beyond 2^53 and written out in full, with where it stands. */
export function* longIntegers(json: string): Generator<{ value: bigint; start: number; end: number }> {
  if (!LONG_DIGITS.test(json)) return;
  let inString = false;
  for (const match of json.matchAll(QUOTE_ESCAPE_OR_NUMBER)) {
    const [text, sign, whole, fraction = '', exponent = 0] = match;
    if (text === '"') inString = !inString;
    if (inString || !whole || Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER) continue;
    const [digits, length] = [whole + fraction, whole.length + Number(exponent)];
    if (length > digits.length || /[1-9]/.test(digits.slice(length))) continue;
    yield {
      value: BigInt(sign + digits.slice(0, length)),
      start: match.index,
      end: match.index + text.length,
    };
  }
}

/** Whether the number nearest to `value` is written with the same digits, as 9100000000000000000 is. */
export function survivesAsNumber(value: bigint): boolean {
  const significant = (text: string): string => text.replace(/e.*|\D/g, '').replace(/0+$/, '');
  return significant(Number(value).toExponential()) === significant(String(value));
}

/** As `JSON.parse`, but an integer that would come out as another number is a `bigint`. */
export function parseExactly(json: string): unknown {
  if (!LONG_DIGITS.test(json)) return JSON.parse(json);
  const long = [...longIntegers(json)].filter(({ value }) => !survivesAsNumber(value));
  if (long.length === 0) return JSON.parse(json);
  // A reviver is shown a number's text only from Node.js 21 on, so each is put in a string that no model can guess.
  const mark = crypto.randomUUID();
  const pieces = long.map(
    ({ value, start }, at) => `${json.slice(long[at - 1]?.end, start)}"${mark}${value}"`,
  );
  return JSON.parse(pieces.join('') + json.slice(long.at(-1)!.end), (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/** Readies parsed JSON for another library's `JSON.stringify`, which refuses a `bigint`. */
export function withRawIntegers(value: unknown): unknown {
  if (typeof value === 'bigint') {
    const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };
    if (rawJSON) return rawJSON(String(value));
    throw new RangeError(
      `${value} is beyond 2^53, and only Node.js 22 or later can send it on exactly. Give it as a string, if that is allowed.`,
    );
  }
  if (Array.isArray(value)) return value.map(withRawIntegers);
  if (!isObject(value) || kindOf(value) !== 'Object') return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, withRawIntegers(field)]));
}

/** A string as it is, nothing as `''`, and anything else as JSON. */
export function toText(value: unknown): string {
  if (typeof value === 'string') return value;
  if (value === undefined || value === null) return '';
  return typeof value === 'object' ? toJson(value) : String(value);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** An object whose data is in its keys, unlike a `Map` or `Headers`. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return isObject(value) && !(Symbol.iterator in value);
}

/** The name of a value's class. Names are compared, since a test runner's realm has its own Object and Array. */
export function kindOf(value: object): string {
  const prototype: object | null = Object.getPrototypeOf(value);
  if (prototype === null) return 'Dictionary';
  return (Object.hasOwn(prototype, 'constructor') && prototype.constructor?.name) || 'a class';
}

/** Also one from another realm, as Node's own are under Jest. */
export function isError(value: unknown): value is Error {
  return value instanceof Error || (isObject(value) && 'stack' in value && types.isNativeError(value));
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

/** Assigns under a key that a user or a model chose, which may be `__proto__`. */
export function setOwn<T>(target: Record<string, T>, key: string, value: T): void {
  if (key !== '__proto__') target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

/** Run variables, by name. */
export type Variables = Record<string, unknown>;

/** `base` with the fields of `more`. Where both have an object, those are merged too. */
export function merged(base: object, more: object): Record<string, unknown> {
  const all = new Map(Object.entries(base));
  for (const [name, value] of Object.entries(more)) {
    const known: unknown = all.get(name);
    all.set(name, isRecord(known) && isRecord(value) ? merged(known, value) : value);
  }
  return Object.fromEntries(all);
}
