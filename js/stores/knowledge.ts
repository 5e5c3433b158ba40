import { resolve } from 'node:path';
import { isObject } from '../shared/json';
import {
  check,
  checkOptions,
  count,
  fraction,
  limit,
  listOf,
  name,
  record,
  text,
  type Checks,
} from '../shared/options';
import { Store, storeChecks, type Metadata, type StoreOptions } from './store';

export interface KnowledgeBaseOptions extends StoreOptions {
  /** How many results a search gives when it names no limit, and how many go into a prompt. Default: 5. */
  maxResults?: number;
  /** The lowest score that is still a match, from 0 to 1. Default: 0. */
  similarityThreshold?: number;
}

export interface KnowledgeDocument {
  id: string;
  /** Text, never a path. */
  content: string;
  metadata?: Metadata;
}

/** A document to add. Without an `id` it is given a new one. */
export type NewKnowledgeDocument = Omit<KnowledgeDocument, 'id'> & { id?: string };

export interface KnowledgeMatch {
  /** Its `content` is the passage that matched, which for a short document is all of it. */
  document: KnowledgeDocument;
  /** From 0 to 1. */
  score: number;
}

const DEFAULT_RESULTS = 5;

const knowledgeChecks: Checks<KnowledgeBaseOptions> = {
  ...storeChecks,
  maxResults: limit,
  similarityThreshold: fraction,
};
const fileChecks = { id: name, metadata: record };
const documentChecks: Checks<KnowledgeDocument> = { ...fileChecks, content: text };
const documentShape = check('an object such as { id, content }', isObject);

/** Documents whose passages can be found by a question. Calls take effect in the order they are made. */
export class KnowledgeBase {
  readonly maxResults: number;
  readonly #store: Store;
  readonly #threshold: number;

  constructor(options: KnowledgeBaseOptions = {}) {
    checkOptions('KnowledgeBase', undefined, options, knowledgeChecks);
    this.#store = new Store('KnowledgeBase', options, 'knowledge');
    this.maxResults = options.maxResults ?? DEFAULT_RESULTS;
    this.#threshold = options.similarityThreshold ?? 0;
  }

  /** Adds a document, in place of any with its id. */
  async add(document: NewKnowledgeDocument): Promise<KnowledgeDocument> {
    const [added] = await this.#store.add([document], (one) => this.#complete(one));
    return added!;
  }

  /** Adds all of `documents`, or none. */
  async addBatch(documents: readonly NewKnowledgeDocument[]): Promise<KnowledgeDocument[]> {
    this.#store.expect('what addBatch() is given', documents, listOf('documents', documentShape));
    return this.#store.add(documents, (document) => this.#complete(document));
  }

  /** Adds a text or Markdown file. Its absolute path is the default `id` and `metadata.source`. */
  async addFile(
    path: string,
    options: { id?: string; metadata?: Metadata } = {},
  ): Promise<KnowledgeDocument> {
    this.#store.expect('the path', path, name);
    checkOptions('KnowledgeBase.addFile()', undefined, options, fileChecks);
    const source = resolve(path);
    return this.#store.addFile(source, {
      id: options.id ?? source,
      metadata: { source, ...options.metadata },
    });
  }

  /** The passages that best match `query`, best first. */
  async search(query: string, limit?: number | { topK?: number }): Promise<KnowledgeMatch[]> {
    if (isObject(limit)) checkOptions('KnowledgeBase.search()', undefined, limit, { topK: count });
    const most = ((isObject(limit) ? limit.topK : limit) ?? this.maxResults) as number;
    const found = await this.#store.search({
      text: query,
      limit: most,
      threshold: this.#threshold,
      whole: false,
    });
    return found.map(({ item, score }) => ({ document: item, score }));
  }

  /** The whole document. */
  get(id: string): KnowledgeDocument | undefined {
    return this.#store.get(id);
  }

  /** Every document, oldest first. */
  list(): KnowledgeDocument[] {
    return this.#store.list();
  }

  /** How many documents there are. */
  get size(): number {
    return this.#store.count();
  }

  /** Says whether there was such a document. */
  delete(id: string): boolean {
    return this.#store.delete(id);
  }

  clear(): void {
    this.#store.replaceAll([]);
  }

  /** Releases the file. The process can exit without this. */
  close(): void {
    this.#store.close();
  }

  #complete(document: NewKnowledgeDocument): KnowledgeDocument {
    this.#store.expect('a document', document, documentShape);
    checkOptions('KnowledgeBase document', document.id, document, documentChecks);
    const { id, content, metadata } = document;
    return { id: id ?? crypto.randomUUID(), content, ...(metadata && { metadata }) };
  }
}

export function createKnowledgeBase(options?: KnowledgeBaseOptions): KnowledgeBase {
  return new KnowledgeBase(options);
}
