// Reads a generator, a stream or a cursor for a loop, one item at a time.
import { types } from 'node:util';
import { describe } from '../shared/errors';
import { warn } from '../shared/terminal';

type AnyIterator = Iterator<unknown> | AsyncIterator<unknown>;

/** With what Node's streams, the web's and cursors have besides. */
export interface ItemSource {
  [Symbol.iterator]?(): AnyIterator;
  [Symbol.asyncIterator]?(): AnyIterator;
  next?: unknown;
  pipe?: unknown;
  getReader?: unknown;
  readableEnded?: boolean;
  destroy?(): unknown;
}

/** Each iterable and iterator that a loop of any run has begun, and whether it gave an item. */
const begun = new WeakMap<object, boolean>();

/** Text and bytes are iterable too, but nobody means a call for each letter. */
export function isIterable(value: unknown): value is ItemSource {
  if (typeof value !== 'object' || value === null) return false;
  const source: ItemSource = value;
  if (typeof (source[Symbol.asyncIterator] ?? source[Symbol.iterator]) !== 'function') return false;
  return !ArrayBuffer.isView(value) && !types.isStringObject(value);
}

export class IterableReader {
  readonly source: ItemSource;
  /** Those under way, by index. */
  readonly items: Map<number, unknown> = new Map();
  readonly #variable: string;
  #iterator: AnyIterator | undefined;
  #count = 0;
  #state: 'idle' | 'waiting' | 'ended' = 'idle';

  /** Takes nothing from `source`, so a dry run may make one. */
  constructor(source: ItemSource, variable: string) {
    this.source = source;
    this.#variable = variable;
    this.#checkUnused();
  }

  /** The next item's index, or `undefined` at the end. */
  async pull(): Promise<number | undefined> {
    const iterator = (this.#iterator ??= this.#begin());
    let next: IteratorResult<unknown>;
    this.#state = 'waiting';
    try {
      next = await iterator.next();
    } catch (cause) {
      this.#state = 'idle';
      const why = `The iterable "${this.#variable}" failed at item ${this.#count}: ${describe(cause)}`;
      throw new Error(why, { cause });
    }
    this.#state = next.done ? 'ended' : 'idle';
    // It may hand out a new iterator each time, over something that can be read once.
    if (next.done && this.#count === 0 && begun.get(this.source)) throw this.#usedUp();
    if (next.done) return undefined;
    if (this.#count === 0) begun.set(this.source, true);
    this.items.set(this.#count, next.value);
    return this.#count++;
  }

  /** Never rejects, since the rows are done. A generator that is busy closes only later, and is not waited for. */
  close(): Promise<void> | undefined {
    const state = this.#state;
    if (state === 'ended' || (!this.#iterator && begun.has(this.source))) return undefined;
    const close = async (): Promise<void> => {
      const closed = (this.#iterator ?? this.#begin()).return?.();
      // A stream's iterator does this only between two items.
      if (this.source.pipe) this.source.destroy?.();
      await closed;
    };
    const closed = close().catch((error: unknown) =>
      warn(`The iterable "${this.#variable}" could not be closed: ${describe(error)}`),
    );
    return state === 'waiting' ? undefined : closed;
  }

  #begin(): AnyIterator {
    const { source } = this;
    this.#checkUnused();
    const iterator = (source[Symbol.asyncIterator] ?? source[Symbol.iterator])!.call(source);
    if (begun.has(iterator)) throw this.#usedUp();
    begun.set(iterator, true).set(source, begun.get(source) ?? false);
    return iterator;
  }

  #checkUnused(): void {
    const { source } = this;
    const isReadOnce = source.next ?? source.pipe ?? source.getReader;
    if ((isReadOnce && begun.has(source)) || (source.pipe && source.readableEnded)) throw this.#usedUp();
  }

  #usedUp(): Error {
    return new TypeError(
      `loopOver names "${this.#variable}", an iterable that has been read already. Give each loop and each run a new one.`,
    );
  }
}
