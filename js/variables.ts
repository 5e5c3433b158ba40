// Run variables stay here, so that they keep their identity. The engine asks for them by path.
import { describe } from './errors';
import { setOwn, toText } from './json';

/** Run variables, by name. */
export type Variables = Record<string, unknown>;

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
  return value instanceof Date ? value.toISOString() : toText(value);
}

/** The text of each path that has a value. */
export function lookUp(variables: Variables, paths: string[]): Record<string, string> {
  const found: Record<string, string> = {};
  for (const path of paths) {
    try {
      const value = valueAt(variables, path);
      if (value !== undefined) setOwn(found, path, slotText(value));
    } catch (cause) {
      throw new Error(`{{${path}}} cannot be written as text: ${describe(cause)}`, { cause });
    }
  }
  return found;
}
