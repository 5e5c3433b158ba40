// Run variables stay here, so that they keep their identity. The engine asks for them by path.
import { types } from 'node:util';
import { describe } from '../shared/errors';
import type { RunInput } from '../generated/wire';
import { isIterable } from './iterables';
import { isObject, kindOf, setOwn, toJson, toText, type Variables } from '../shared/json';

/** The value at `a.b.c`. A key that itself holds dots wins over a path. */
export function valueAt(root: unknown, path: string): unknown {
  if (!path.includes('.') || field(root, path) !== undefined) return field(root, path);
  return path.split('.').reduce(field, root);
}

/** Getters count, but not what every object inherits, such as `constructor`. */
function field(owner: unknown, key: string): unknown {
  if (owner === undefined || owner === null) return undefined;
  if (key in Object.prototype && !Object.hasOwn(owner, key)) return undefined;
  const value = (owner as Variables)[key];
  return typeof value === 'function' ? undefined : value;
}

/** A value as it goes into a prompt. */
export function slotText(value: unknown): string {
  if (value === null) return 'null';
  return typeof value === 'object' && types.isDate(value) ? value.toISOString() : toText(value);
}

/** So that a handler that adds to a list or an object does not change the next run. What they hold keeps its identity. */
function ownCopy(value: unknown): unknown {
  if (typeof value !== 'object' || Object.isFrozen(value)) return value;
  if (Array.isArray(value)) return value.slice();
  // A copy of an iterator would hide that it has been read.
  return isObject(value) && kindOf(value) === 'Object' && !isIterable(value)
    ? { ...(value as object) }
    : value;
}

/**
 * The variables of a run, as fields for each of its inner runs. Assigning to one changes it for that inner run
 * alone. A list or an object is a frozen copy, since all rows share it and none may change what another sees.
 */
function readOnlyFields(variables: Variables): PropertyDescriptorMap {
  const field = (name: string): PropertyDescriptor => {
    let held: { value: unknown } | undefined;
    return {
      get: () => (held ??= { value: frozenCopy(variables[name]) }).value,
      set(this: Variables, value: unknown) {
        Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true });
      },
      enumerable: true,
      configurable: true,
    };
  };
  return Object.fromEntries(Object.keys(variables).map((name) => [name, field(name)]));
}

/** Copies its plain objects and lists at every depth. `copies` has each of them afterwards. */
function deepCopy(value: unknown, copies: Map<unknown, Variables>): unknown {
  if (!Array.isArray(value) && !(isObject(value) && kindOf(value) === 'Object')) return value;
  if (copies.has(value)) return copies.get(value);
  const copy = (Array.isArray(value) ? value.slice() : { ...value }) as Variables;
  copies.set(value, copy);
  for (const key of Object.keys(copy)) setOwn(copy, key, deepCopy(copy[key], copies));
  return copy;
}

function frozenCopy(value: unknown): unknown {
  const copies = new Map<unknown, Variables>();
  const copy = deepCopy(value, copies);
  for (const part of copies.values()) Object.freeze(part);
  return copy;
}

/** Past this many values, a variable of an inner team is a table, which rows share frozen and do not copy. */
const MOST_COPIED = 1000;

/** Makes the variables that each run of an inner team starts with. */
export function innerVariables(own: Variables, outer: Variables): () => RunVariables {
  const [fields, copied] = [readOnlyFields(outer), [] as string[]];
  for (const name of Object.keys(own)) {
    const copies = new Map<unknown, Variables>();
    deepCopy(own[name], copies);
    const size = [...copies.values()].reduce((sum, part) => sum + Object.keys(part).length, 0);
    if (size > MOST_COPIED) Object.assign(fields, readOnlyFields({ [name]: own[name] }));
    else copied.push(name);
  }
  return () => {
    const variables = new RunVariables(undefined);
    Object.defineProperties(variables.values, fields);
    for (const name of copied) setOwn(variables.values, name, deepCopy(own[name], new Map()));
    return variables;
  };
}

/** One run's variables. */
export class RunVariables {
  readonly values: Variables;
  /** The visit that last published each variable. */
  #publishers: Map<string, number> | undefined;

  constructor(initial: Variables | undefined) {
    this.values = {};
    for (const key in initial) setOwn(this.values, key, ownCopy(initial[key]));
  }

  publish(variables: Variables, visit?: number): void {
    for (const key of Object.keys(variables)) {
      setOwn(this.values, key, variables[key]);
      if (visit !== undefined) (this.#publishers ??= new Map()).set(key, visit);
    }
  }

  /** Text is the run's request, and an object adds variables. */
  takeInput(input: string | Variables): RunInput {
    if (typeof input === 'string') return { request: input, keys: [] };
    this.publish(input);
    return { request: '', keys: Object.keys(input) };
  }

  publisherOf(path: string): number | undefined {
    return this.#publishers?.get(path) ?? this.#publishers?.get(path.split('.')[0]!);
  }

  /** Each path that has a value, as prompt text or as JSON. `fields` come before variables. */
  lookUp(paths: string[], json: boolean, fields?: unknown): Record<string, string> {
    const found: Record<string, string> = {};
    for (const path of paths) {
      try {
        const field = valueAt(fields, path);
        const value = field === undefined ? valueAt(this.values, path) : field;
        if (value !== undefined) setOwn(found, path, json ? toJson(value) : slotText(value));
      } catch (cause) {
        throw new Error(`{{${path}}} cannot be written as text: ${describe(cause)}`, { cause });
      }
    }
    return found;
  }
}
