// One part of a variable, named by its path: how it is digested, and how a stored change to it is made again.
import { kindOf, setOwn, type Variables } from '../../shared/json';
import { decode, digest, type Encoded } from './codec';

const CONTAINERS = new Set(['Object', 'Dictionary', 'Array', 'Map', 'Set']);

/** What a read notes of a container, in place of its contents. No digest has a colon. */
const KIND = 'kind:';
const SIZE = 'size:';

/** Which call made a change, and its place among those of its loop in that call. */
export type Stamp = [call: string, place: number];

/** A change within a variable. The path of `append` leads to an array, and that of the others to an entry. */
export type Edit = [
  name: string,
  value: Encoded,
  path: Encoded[],
  how: 'set' | 'delete' | 'append',
  stamp?: Stamp,
];

export function isContainer(value: unknown): value is object {
  return typeof value === 'object' && value !== null && CONTAINERS.has(kindOf(value));
}

export function isKeyed(container: object): container is Map<unknown, unknown> | Set<unknown> {
  return ['Map', 'Set'].includes(kindOf(container));
}

export const ABSENT: unique symbol = Symbol('absent');

/** A Set's entry is `true`. */
export function entryOf(container: unknown, key: unknown): unknown {
  if (!isContainer(container)) return ABSENT;
  if (!isKeyed(container))
    return Object.hasOwn(container, key as string) ? (container as Variables)[key as string] : ABSENT;
  if (!container.has(key)) return ABSENT;
  return 'get' in container ? container.get(key) : true;
}

export const digestOfEntry = (entry: unknown): string => (entry === ABSENT ? '' : digest(entry));
export const digestOfKind = (container: object): string => KIND + kindOf(container);
export const isKindOnly = (found: string): boolean => found.startsWith(KIND);
export const digestOfSize = (size: number): string => SIZE + size;

/** Whether the part of `root` at `path` is what a handler found there. */
export function partIs(root: unknown, path: Encoded[], before: string): boolean {
  const part = path.map(decode).reduce(entryOf, root);
  if (isKindOnly(before)) return isContainer(part) && digestOfKind(part) === before;
  if (!before.startsWith(SIZE)) return digestOfEntry(part) === before;
  return isContainer(part) && digestOfSize(isKeyed(part) ? part.size : (part as unknown[]).length) === before;
}

/** Is told just before a handler, or the replay of one, adds to a container. */
export interface AdditionWatcher {
  notePush(name: string, list: unknown[], items: unknown[], stamp: Stamp | undefined): void;
  noteKey(name: string, container: object, key: unknown, stamp: Stamp | undefined): void;
}

/** Returns the containers on the way to the change. */
export function applyEdit(
  root: unknown,
  [name, value, path, how, stamp]: Edit,
  watcher?: AdditionWatcher,
): object[] {
  const keys = path.map(decode);
  const key = how === 'append' ? undefined : keys.pop();
  const containers = [root as object];
  for (const step of keys) containers.push(entryOf(containers.at(-1), step) as object);
  const container = containers.at(-1)!;
  if (how === 'set') watcher?.noteKey(name, container, key, stamp);
  if (how === 'append') {
    const items = decode(value) as unknown[];
    watcher?.notePush(name, container as unknown[], items, stamp);
    for (const item of items) (container as unknown[]).push(item);
  } else if (!isKeyed(container)) {
    if (how === 'set') setOwn(container as Variables, key as string, decode(value));
    else delete (container as Variables)[key as string];
  } else if (how === 'delete') container.delete(key);
  else if ('set' in container) container.set(key, decode(value));
  else container.add(key);
  return containers;
}
