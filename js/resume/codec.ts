// Writes variables as JSON that reads back as the same values, or refuses them.
import type { createHash as CreateHash } from 'node:crypto';
import { setOwn } from '../json';

/** A string, a finite number, a boolean or null stands for itself. Everything else is `[kind, contents]`. */
export type Encoded = string | number | boolean | null | [kind: string, contents?: unknown];

const DEEPEST = 500;

/** Decides what becomes of a value that has no faithful form. */
type Fallback = (what: string, value: unknown) => Encoded;

function encodeWith(fallback: Fallback, value: unknown, parents: unknown[]): Encoded {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return value;
  if (typeof value === 'number')
    return Object.is(value, -0)
      ? ['number', '-0']
      : Number.isFinite(value)
        ? value
        : ['number', String(value)];
  if (typeof value === 'bigint') return ['bigint', String(value)];
  if (value === undefined) return ['undefined'];
  if (typeof value !== 'object') return fallback(`a ${typeof value}`, value);
  if (parents.includes(value)) return fallback('a reference to itself', undefined);
  if (parents.length > DEEPEST) return fallback(`more than ${DEEPEST} levels`, undefined);

  const inner = (part: unknown): Encoded => encodeWith(fallback, part, parents);
  const fields = (): unknown => Object.entries(value).map(([key, part]) => [key, inner(part)]);
  parents.push(value);
  try {
    // By name, since a test runner's realm has its own Object and Array.
    const kind: string = Object.getPrototypeOf(value)?.constructor?.name ?? 'Object';
    switch (kind) {
      case 'Object':
        return [kind, fields()];
      case 'Array':
      case 'Set':
      case 'Map':
        return [kind, Array.from(value as Iterable<unknown>, inner)];
      case 'Date':
        return [kind, inner((value as Date).getTime())];
      case 'Buffer':
      case 'Uint8Array':
        return [kind, Buffer.from(value as Uint8Array).toString('base64')];
      default:
        return fallback(`an instance of ${kind || 'a class'}`, value);
    }
  } finally {
    parents.pop();
  }
}

export function encode(name: string, value: unknown): Encoded {
  const refuse = (what: string): never => {
    throw new TypeError(
      `The variable "${name}" cannot be stored for a later resume, since it holds ${what}. Use plain data, Date, Map, Set, BigInt or Buffer.`,
    );
  };
  return encodeWith(refuse, value, []);
}

export function decode(encoded: Encoded): unknown {
  if (!Array.isArray(encoded)) return encoded;
  const [kind, contents] = encoded;
  const parts = (): unknown[] => (contents as Encoded[]).map(decode);
  switch (kind) {
    case 'number':
      return Number(contents);
    case 'bigint':
      return BigInt(contents as string);
    case 'Array':
      return parts();
    case 'Set':
      return new Set(parts());
    case 'Map':
      return new Map(parts() as [unknown, unknown][]);
    case 'Date':
      return new Date(decode(contents as Encoded) as number);
    case 'Buffer':
      return Buffer.from(contents as string, 'base64');
    case 'Uint8Array':
      return new Uint8Array(Buffer.from(contents as string, 'base64'));
    case 'Object': {
      const object: Record<string, unknown> = {};
      for (const [key, part] of contents as [string, Encoded][]) setOwn(object, key, decode(part));
      return object;
    }
    default:
      return undefined;
  }
}

/** A function is known by its source, and an instance by its class and by what it shows of itself as JSON or text. */
const describeOpaque: Fallback = (what, value) => {
  const shows =
    value instanceof RegExp || typeof value === 'function'
      ? String(value)
      : (value as { toJSON?(): unknown })?.toJSON?.();
  return [what, shows === undefined ? primitiveFields(value) : encodeWith((inner) => [inner], shows, [])];
};

/** Enough to tell two settings objects apart, without walking into a client's sockets. */
function primitiveFields(value: unknown): unknown {
  if (ArrayBuffer.isView(value)) return hash(value as Uint8Array);
  const isData = (field: unknown): boolean => ['string', 'number', 'boolean'].includes(typeof field);
  return Object.entries(value ?? {}).filter(([key, field]) => !key.startsWith('_') && isData(field));
}

let createHash: typeof CreateHash | undefined;

export function hash(data: string | Uint8Array): string {
  // Loaded late, since it is slow to load and only runs with a runId need it.
  createHash ??= require('node:crypto').createHash as typeof CreateHash;
  return createHash('sha256').update(data).digest('base64').slice(0, 22);
}

const ofFrozen = new WeakMap<object, string>();

/** Equal for equal values. A frozen object is taken not to change, and is read once. */
export function digest(value: unknown): string {
  const frozen = typeof value === 'object' && value !== null && Object.isFrozen(value);
  let known = frozen ? ofFrozen.get(value) : undefined;
  if (known === undefined) {
    const json = JSON.stringify(encodeWith(describeOpaque, value, []));
    // A string may be a secret, which must not reach the store.
    known =
      typeof value === 'number' || typeof value === 'boolean' || value === undefined ? json : hash(json);
    if (frozen) ofFrozen.set(value, known);
  }
  return known;
}
