// Rows that run side by side add to a variable in the order in which they get there, and a resume replays them
// in another. A later task that reads the variable would then be paid for again. So when a loop that replayed
// anything ends, its additions are put in an order that every later call arrives at too.
import { ABSENT, entryOf, isKindOnly, isKeyed, type Stamp } from './parts';
import type { RowAdditions } from './read-write-set';

/** An entry that a row added. The `key` of a list's item is its index. */
interface Addition {
  key: unknown;
  /** Of a list's item. */
  value?: unknown;
  /** Of a key. */
  isNew?: boolean;
  row: number;
  /** Releases up to 0.1.0 stored none. */
  stamp: Stamp | undefined;
}

/** What the rows of one visit of a loop have added to variables. */
export class AdditionOrder {
  readonly #call = Math.random().toString(36).slice(2, 8);
  readonly #added = new Map<object, { name: string; additions: Addition[] }>();
  /** The variables of which some row read more than their kind. */
  readonly #read = new Set<unknown>();
  #stamps = 0;
  #hasReplayed = false;

  of(row: number): RowAdditions {
    return {
      stamp: () => [this.#call, this.#stamps++],
      noteReads: (reads) => {
        for (const [source, name, found] of reads)
          if (source === 'variables' && !isKindOnly(found)) this.#read.add(name);
      },
      notePush: (name, list, items, stamp) =>
        items.forEach((value, at) => this.#note(name, list, { key: list.length + at, value, row, stamp })),
      // Any row that sets a key may have been the first to, so each is noted.
      noteKey: (name, container, key, stamp) => {
        if (Array.isArray(container)) return;
        this.#note(name, container, { key, isNew: entryOf(container, key) === ABSENT, row, stamp });
      },
    };
  }

  #note(name: string, container: object, addition: Addition): void {
    this.#hasReplayed ||= addition.stamp?.[0] !== this.#call;
    if (!this.#added.has(container)) this.#added.set(container, { name, additions: [] });
    this.#added.get(container)!.additions.push(addition);
  }

  /** Additions that one call made go back to its order. Those of several calls go in the order of their rows. */
  restore(): void {
    if (!this.#hasReplayed) return;
    for (const [container, { name, additions }] of this.#added) {
      if (!Object.isExtensible(container)) continue;
      const isOfOneCall = additions.every(({ stamp }) => stamp?.[0] === additions[0]!.stamp?.[0]);
      const place = ({ row, stamp }: Addition): number => (isOfOneCall ? (stamp?.[1] ?? 0) : row);
      const sorted = additions.toSorted((a, b) => place(a) - place(b));
      if (!Array.isArray(container)) sortKeys(container, additions, sorted);
      // A row that read the list may have kept an index into it.
      else if (isOfOneCall || !this.#read.has(name)) sortItems(container, additions, sorted);
    }
  }
}

function sortItems(list: unknown[], additions: Addition[], sorted: Addition[]): void {
  if (!additions.every(({ key, value }) => Object.is(list[key as number], value))) return;
  additions.forEach(({ key }, at) => (list[key as number] = sorted[at]!.value));
}

/** The new keys change places among themselves. */
function sortKeys(container: object, additions: Addition[], sorted: Addition[]): void {
  const added = new Set(additions.filter(({ isNew }) => isNew).map(({ key }) => key));
  const keys = isKeyed(container) ? [...container.keys()] : Object.keys(container);
  const wanted = new Set(
    sorted.map(({ key }) => key).filter((key) => added.has(key) && entryOf(container, key) !== ABSENT),
  );
  const next = wanted.values();
  for (const key of keys) moveToEnd(container, wanted.has(key) ? next.next().value : key);
}

function moveToEnd(container: object, key: unknown): void {
  if (isKeyed(container)) {
    const value = entryOf(container, key);
    container.delete(key);
    return void ('set' in container ? container.set(key, value) : container.add(key));
  }
  const field = Object.getOwnPropertyDescriptor(container, key as string)!;
  if (Reflect.deleteProperty(container, key as string))
    Object.defineProperty(container, key as string, field);
}
