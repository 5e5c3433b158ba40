// What `Memory` and `KnowledgeBase` share. `src/binding/store.rs` is the other half.
import { resolve } from 'node:path';
import { setImmediate } from 'node:timers';
import { addon } from '../native/addon';
import { EngineRun } from '../native/bridge';
import { Callbacks } from '../native/callbacks';
import { embedderSpec, embeddingChecks, type EmbeddingOptions } from '../model/embeddings';
import { describe, fromAddon, optionError } from '../shared/errors';
import type { Engine, StoreHandle } from '../generated/addon';
import type { Failure, StoredDocument, StoredMatch, StoreQuery, StoreSpec } from '../generated/wire';
import { toJson, toWire } from '../shared/json';
import { checkArgument, count, name, record, show, text, type Check, type Checks } from '../shared/options';

export interface StoreOptions extends EmbeddingOptions {
  /** A SQLite file, made if it is missing. Without one, everything is gone when the process ends. */
  path?: string;
}

export const storeChecks: Checks<StoreOptions> = { ...embeddingChecks, path: name };

/** Kept as JSON. */
export type Metadata = Record<string, unknown>;

/** A document or an entry as users see it. */
export type Item = Omit<StoredDocument, 'metadata'> & { metadata?: Metadata };

export class StoreRun<T> extends EngineRun<{ Ok: T } | { Err: Failure }> {
  async finish(owner: string, start: (engine: Engine, id: number) => void): Promise<T> {
    const end = await this.drive(start);
    if ('Ok' in end) return end.Ok;
    throw this.toError({ ...end.Err, message: `${owner}: ${end.Err.message}` });
  }

  protected onOwnRequest(): void {}
}

/** So many documents are checked and copied before the event loop gets a turn. */
const SLICE = 1000;

export class Store {
  /** Names the store in errors. */
  readonly #owner: string;
  readonly #handle: StoreHandle;
  readonly #callbacks: Callbacks;
  /** Hands the engine the next slice of a long list that is being added. */
  #sendSlice: (() => void) | undefined;

  /** Given another store in place of options, it shares that one's database and settings. */
  constructor(kind: string, options: StoreOptions | Store, collection: string, capacity?: number) {
    if (options instanceof Store) {
      this.#owner = options.#owner;
      this.#callbacks = options.#callbacks;
      this.#handle = options.#handle.sibling(collection);
      return;
    }
    this.#callbacks = new Callbacks();
    // An absolute path is never one of SQLite's URIs, and stays right if the working folder changes.
    const path = options.path && options.path !== ':memory:' ? resolve(options.path) : undefined;
    this.#owner = path ? `${kind} at ${path}` : kind;
    const embedder = embedderSpec(kind, options, this.#callbacks);
    const spec: StoreSpec = { path, collection, capacity, embedder };
    this.#handle = this.#now(() => new addon.StoreHandle(toWire(spec)));
  }

  /** Refuses an argument of the wrong type. */
  expect(what: string, value: unknown, rule: Check): void {
    checkArgument(this.#owner, what, value, rule);
  }

  /** Adds all that `complete` makes of `given`, or none. */
  add<Given, Made extends Item>(given: readonly Given[], complete: (one: Given) => Made): Promise<Made[]> {
    this.#finishSending();
    const [all, made, ids, list] = [[...given], [] as Made[], new Set<string>(), new addon.DocumentList()];
    return new Promise((resolve, reject) => {
      const sendSlice = (): void => {
        this.#sendSlice = undefined;
        try {
          const items = all.slice(made.length, made.length + SLICE).map(complete);
          list.extend(this.#encodeAll(items, ids));
          if (made.push(...items) === all.length)
            return resolve(
              this.#later((engine, id) => this.#handle.startAdd(engine, id, list)).then(() => made),
            );
          this.#sendSlice = sendSlice;
          setImmediate(() => this.#sendSlice?.());
        } catch (error) {
          reject(error);
        }
      };
      sendSlice();
    });
  }

  /** Calls take effect in the order in which they are made. */
  #finishSending(): void {
    while (this.#sendSlice) this.#sendSlice();
  }

  async addFile(path: string, item: Omit<Item, 'content'>): Promise<Item> {
    const document = this.#encode({ ...item, content: '' });
    return decode(await this.#later((engine, id) => this.#handle.startAddFile(engine, id, path, document)));
  }

  async search(query: StoreQuery): Promise<{ item: Item; score: number }[]> {
    this.expect('the query', query.text, text);
    this.expect('limit', query.limit, count);
    const matches = await this.#later<StoredMatch[]>((engine, id) =>
      this.#handle.startSearch(engine, id, toWire(query)),
    );
    return matches.map(({ document, score }) => ({ item: decode(document), score }));
  }

  get(id: string): Item | undefined {
    this.expect('id', id, text);
    const document: StoredDocument | null = JSON.parse(this.#now(() => this.#handle.get(id)));
    return document ? decode(document) : undefined;
  }

  list(last?: number): Item[] {
    return (JSON.parse(this.#now(() => this.#handle.list(last))) as StoredDocument[]).map(decode);
  }

  count(): number {
    return this.#now(() => this.#handle.count());
  }

  delete(id: string): boolean {
    this.expect('id', id, text);
    return this.#now(() => this.#handle.delete(id));
  }

  replaceAll(items: Item[]): void {
    const documents = this.#encodeAll(items);
    this.#now(() => this.#handle.replaceAll(documents));
  }

  close(): void {
    this.#now(() => this.#handle.close());
  }

  #encodeAll(items: Item[], ids = new Set<string>()): StoredDocument[] {
    for (const { id } of items) {
      // The later one would replace the earlier without a word.
      const stored = String(id).toWellFormed();
      if (ids.has(stored)) throw optionError(`${this.#owner}: the id ${show(id)} is given twice.`);
      ids.add(stored);
    }
    return items.map((item) => this.#encode(item));
  }

  #encode({ id, content, role, timestamp, metadata }: Item): StoredDocument {
    this.expect('id', id, name);
    this.expect('content', content, text);
    if (metadata === undefined || metadata === null) return { id, content, role, timestamp };
    this.expect('metadata', metadata, record);
    try {
      return { id, content, role, timestamp, metadata: toJson(metadata) };
    } catch (error) {
      throw optionError(`${this.#owner}: metadata cannot be written as JSON: ${describe(error)}`);
    }
  }

  #now<T>(call: () => T): T {
    this.#finishSending();
    try {
      return call();
    } catch (error) {
      throw fromAddon(error, this.#owner);
    }
  }

  #later<T>(start: (engine: Engine, id: number) => void): Promise<T> {
    this.#finishSending();
    // The user's embedder lives only as long as `#callbacks`, so that must outlast the run.
    return new StoreRun<T>(undefined).finish(this.#owner, start).finally(() => this.#callbacks);
  }
}

function decode({ metadata, ...fields }: StoredDocument): Item {
  return metadata === undefined ? fields : { ...fields, metadata: JSON.parse(metadata) };
}

/** Hits may be text, or objects that hold it as `content`, `entry.content` or `document.content`. */
export interface Searchable {
  search(query: string, limit: number): readonly unknown[] | PromiseLike<readonly unknown[]>;
}
