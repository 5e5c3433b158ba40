import { describe, optionError } from '../shared/errors';
import { isObject } from '../shared/json';
import {
  amount,
  check,
  checkOptions,
  count,
  limit,
  listOf,
  name,
  oneOf,
  record,
  text,
  type Checks,
} from '../shared/options';
import { idCheck } from './db/adapter';
import { Store, storeChecks, type Metadata, type StoreOptions } from './store';

export interface MemoryOptions extends StoreOptions {
  /** Whose entries these are. Memories on one file share entries only if this is the same. */
  userId?: string;
  /** Past this many entries, the oldest are dropped. Default: no limit. */
  maxEntries?: number;
  /** The most that `search()` and `buildContext()` give, at four bytes to a token. Default: no limit. */
  maxTokens?: number;
}

export interface MemoryEntry {
  id: string;
  content: string;
  role: string;
  /** When it was added, in milliseconds since 1970. */
  timestamp: number;
  metadata?: Metadata;
}

export interface MemoryMatch {
  entry: MemoryEntry;
  /** From 0 to 1. */
  score: number;
}

export interface MemoryContextOptions {
  /** Entries, or what `search()` gave. Default: all, oldest first. */
  entries?: readonly (MemoryEntry | MemoryMatch)[];
  /** Lines of `role: content` (the default), or of `- content`. */
  format?: 'dialogue' | 'bullet';
}

const DEFAULT_RESULTS = 5;
const BYTES_PER_TOKEN = 4;
/** The option by which `forSession()` says what its memory is a part of. */
const PART = Symbol('part');

const memoryChecks: Checks<MemoryOptions> = {
  ...storeChecks,
  userId: name,
  maxEntries: limit,
  maxTokens: limit,
};

const entryOrMatch = check('', (value) => {
  const entry = isObject(value) && (value.entry ?? value);
  return isObject(entry) && text.test(entry.content);
});
const contextChecks: Checks<MemoryContextOptions> = {
  entries: listOf('entries or search results', entryOrMatch),
  format: oneOf('dialogue', 'bullet'),
};

/** What was said or learned, to be found again by a question. Calls take effect in the order they are made. */
export class Memory {
  readonly #store: Store;
  readonly #collection: string;
  readonly #maxTokens: number | undefined;

  constructor(options: MemoryOptions = {}) {
    checkOptions('Memory', undefined, options, memoryChecks);
    const part = (options as { [PART]?: { of: Store; collection: string } })[PART];
    this.#collection = part?.collection ?? (options.userId ? `memory:${options.userId}` : 'memory');
    this.#store = new Store('Memory', part?.of ?? options, this.#collection, options.maxEntries);
    this.#maxTokens = options.maxTokens;
  }

  /** The memory that calls with this `sessionId` use. It has the same file and options, and entries of its own. */
  forSession(sessionId: string): Memory {
    this.#store.expect('sessionId', sessionId, idCheck);
    const part = { of: this.#store, collection: `session:${JSON.stringify([this.#collection, sessionId])}` };
    return new Memory({ maxTokens: this.#maxTokens, [PART]: part } as MemoryOptions);
  }

  /** Resolves to the new entry. The type lets a subclass resolve to nothing. */
  async add(content: string, role = 'user', metadata?: Metadata): Promise<MemoryEntry | void> {
    const entry = this.#entry({ content, role, metadata });
    await this.#store.add([entry], (whole) => whole);
    return entry;
  }

  /** The entries that best match `query`, best first. */
  async search(query: string, limit: number = DEFAULT_RESULTS): Promise<MemoryMatch[]> {
    const found = await this.#store.search({ text: query, limit, threshold: 0, whole: true });
    const matches = found.map(({ item, score }) => ({ entry: item as MemoryEntry, score }));
    return this.#fitting(matches, ({ entry }) => entry.content);
  }

  get(id: string): MemoryEntry | undefined {
    return this.#store.get(id) as MemoryEntry | undefined;
  }

  /** Oldest first. */
  getAll(): MemoryEntry[] {
    return this.#store.list() as MemoryEntry[];
  }

  /** The `last` entries, oldest first. */
  getRecent(last: number): MemoryEntry[] {
    this.#store.expect('the number of entries', last, count);
    return this.#store.list(last) as MemoryEntry[];
  }

  get size(): number {
    return this.#store.count();
  }

  /** Says whether there was such an entry. */
  delete(id: string): boolean {
    return this.#store.delete(id);
  }

  /** Removes this user's entries. */
  clear(): void {
    this.#store.replaceAll([]);
  }

  /** Entries as text for a prompt. */
  buildContext(options: MemoryContextOptions = {}): string {
    checkOptions('Memory.buildContext()', undefined, options, contextChecks);
    const line = (given: MemoryEntry | MemoryMatch): string => {
      const { role, content } = 'entry' in given ? given.entry : given;
      return options.format === 'bullet' ? `- ${content}` : `${role}: ${content}`;
    };
    const lines = options.entries
      ? this.#fitting(options.entries.map(line), String)
      : this.#fitting(this.getAll().map(line).toReversed(), String).toReversed();
    return lines.join('\n');
  }

  toJSON(): MemoryEntry[] {
    return this.getAll();
  }

  /** Replaces all entries with what `toJSON()` gave, or with the JSON text of that. */
  fromJSON(saved: readonly MemoryEntry[] | string): void {
    const entries: readonly MemoryEntry[] = typeof saved === 'string' ? parseSaved(saved) : saved;
    this.#store.expect('what fromJSON() is given', entries, listOf('entries', record));
    this.#store.replaceAll(entries.map((entry) => this.#entry(entry)));
  }

  /** Releases the file. The process can exit without this. */
  close(): void {
    this.#store.close();
  }

  #entry(given: Partial<MemoryEntry> & { content: string }): MemoryEntry {
    const { id = crypto.randomUUID(), content, role = 'user', timestamp = Date.now(), metadata } = given;
    this.#store.expect('role', role, text);
    this.#store.expect('timestamp', timestamp, amount);
    return { id, content, role, timestamp, ...(metadata !== undefined && metadata !== null && { metadata }) };
  }

  /** Takes items in order, passing over those that `maxTokens` has no more room for. */
  #fitting<T>(items: T[], textOf: (item: T) => string): T[] {
    let room = (this.#maxTokens ?? Infinity) * BYTES_PER_TOKEN;
    return items.filter((item) => {
      const bytes = Buffer.byteLength(textOf(item));
      if (bytes > room) return false;
      room -= bytes;
      return true;
    });
  }
}

function parseSaved(json: string): MemoryEntry[] {
  try {
    return JSON.parse(json);
  } catch (error) {
    throw optionError(`Memory: fromJSON() was given text that is not JSON: ${describe(error)}`);
  }
}

export function createMemory(options?: MemoryOptions): Memory {
  return new Memory(options);
}
