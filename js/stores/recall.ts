// The options for memory and knowledge, and the calls that the engine makes on the user's stores.
import type { Callbacks } from '../native/callbacks';
import type { Caller } from '../native/scope';
import { optionError } from '../shared/errors';
import type { Callback, NewMemory, Recall, RecallQuery } from '../generated/wire';
import { isObject, toText } from '../shared/json';
import { KnowledgeBase } from './knowledge';
import { documentsAt, isKnowledgePath } from './knowledge-files';
import { Memory } from './memory';
import {
  either,
  flag,
  listOf,
  name,
  nested,
  show,
  text,
  withMethods,
  type Check,
  type Checks,
} from '../shared/options';
import { notice } from '../shared/terminal';
import type { Searchable } from './store';

/** Anything that can stand in for `Memory`. */
export interface MemoryStore extends Searchable {
  add(content: string, role: string, metadata: Record<string, unknown>): unknown;
  /** A store that holds one session's entries and no others. A call with a `sessionId` needs it. */
  forSession?(sessionId: string): MemoryStore;
}

/** Text, a file or a folder if it starts with `./`, or anything that can be searched. */
export type Knowledge = string | readonly string[] | Searchable;

/** Makes a store for one task. */
export interface MemoryConfig {
  /** A SQLite file. Default: in the process. */
  storage?: { path?: string };
  /** Keeps this user's entries apart from others' in the same file. */
  user_id?: string;
}

export interface RecallOptions {
  /** Recalled into the prompt, and accepted answers are written back. `true` makes a new `Memory`. */
  memory?: MemoryStore | boolean;
  /** Fail when memory does, instead of warning. */
  failOnMemoryError?: boolean;
  /** What matches is put into the prompt. Text of up to 8 KB goes in whole. */
  knowledge?: Knowledge;
}

const WHOLE_KNOWLEDGE_BYTES = 8192;

export const searchableCheck: Check = withMethods('an object with search()', 'search');
export const memoryConfigCheck: Check = nested({ storage: nested({ path: name }), user_id: name });
export const recallChecks: Checks<RecallOptions> = {
  memory: either(withMethods('an object with search() and add()', 'search', 'add'), flag),
  failOnMemoryError: flag,
  knowledge: either(text, listOf('strings', text), searchableCheck),
};

/** The stores of an agent, a task or a team, made once. `memory: false` turns off any that it would inherit. */
export interface Stores {
  memory?: MemoryStore | false;
  failOnMemoryError?: boolean;
  facts: string[];
  bases: Searchable[];
}

export function storesOf(
  { memory, failOnMemoryError, knowledge }: RecallOptions,
  { base, config }: { base?: Searchable; config?: MemoryConfig } = {},
): Stores | undefined {
  if ((memory ?? failOnMemoryError ?? knowledge ?? base ?? config ?? null) === null) return undefined;
  if (memory === true || (config && (memory ?? null) === null)) {
    memory = new Memory({ path: config?.storage?.path, userId: config?.user_id });
  } else if (config) {
    notice('memory_config beside memory', 'config.memory_config has no effect beside memory.');
  }
  const stores: Stores = { memory, failOnMemoryError, facts: [], bases: base ? [base] : [] };
  if (searchableCheck.test(knowledge)) stores.bases.push(knowledge as Searchable);
  else if (knowledge) {
    const given = [knowledge as string | string[]].flat().filter(Boolean);
    const paths = given.filter(isKnowledgePath);
    if (paths.length > 0) stores.bases.push(documentsAt(paths, WHOLE_KNOWLEDGE_BYTES));
    const texts = given.filter((one) => !isKnowledgePath(one));
    if (Buffer.byteLength(texts.join('')) <= WHOLE_KNOWLEDGE_BYTES) stores.facts = texts;
    else stores.bases.push(indexOnFirstSearch(texts));
  }
  return stores;
}

function indexOnFirstSearch(texts: string[]): Searchable {
  const base = new KnowledgeBase();
  let indexed: Promise<unknown> | undefined;
  return {
    async search(query, limit) {
      await (indexed ??= base.addBatch(texts.map((content, at) => ({ id: String(at), content }))));
      return base.search(query, limit);
    },
  };
}

/** The first memory of `layers` is used, and the knowledge of all. With `writeOnly`, nothing is recalled. */
export function recallSpec(
  layers: (Stores | undefined)[],
  callbacks: Callbacks,
  writeOnly = false,
): Recall | undefined {
  if (!layers.some(Boolean)) return undefined;
  const stores = layers.filter((layer) => layer !== undefined);
  const first = <Key extends keyof Stores>(key: Key): Stores[Key] | undefined =>
    stores.map((layer) => layer[key]).find((value) => value !== undefined && value !== null);
  const memory = first('memory') || undefined;
  const searching = (store: Searchable): Callback<RecallQuery, string[]> =>
    callbacks.add(({ query, limit }) =>
      searchTexts(store, query, store instanceof KnowledgeBase ? store.maxResults : limit),
    );
  return {
    searchMemory:
      memory && !writeOnly
        ? callbacks.add(({ query, limit }: RecallQuery, { caller }) =>
            searchTexts(memoryFor(caller, memory), query, limit),
          )
        : undefined,
    addMemory:
      memory &&
      callbacks.add(async (entry: NewMemory, { caller }) => {
        await memoryFor(caller, memory).add(entry.content, entry.role, entry.metadata);
      }),
    failOnMemoryError: first('failOnMemoryError'),
    facts: stores.flatMap(({ facts }) => facts),
    searchKnowledge: [...new Set(stores.flatMap(({ bases }) => bases))].map(searching),
  };
}

/** Refuses a memory that would show one session the entries of another. `owner` names whose it is. */
export function checkSessionMemory(owner: string, memory: RecallOptions['memory']): void {
  if (!isObject(memory)) return;
  const { add, search, forSession } = Memory.prototype;
  // The inherited `forSession()` would pass over what a subclass does in these.
  const isBypassed = memory.forSession === forSession && (memory.add !== add || memory.search !== search);
  if (typeof memory.forSession !== 'function' || isBypassed)
    throw optionError(
      `${owner}: a call with a sessionId needs a memory that keeps sessions apart. Give yours a forSession(sessionId) method that returns one session's store.`,
    );
}

/** So that the tasks of one run share one store for the session. */
const opened = new WeakMap<Caller, Map<MemoryStore, MemoryStore>>();

function memoryFor(caller: Caller | undefined, memory: MemoryStore): MemoryStore {
  if (!caller?.sessionId) return memory;
  const parts = opened.get(caller) ?? new Map<MemoryStore, MemoryStore>();
  if (!parts.has(memory)) {
    checkSessionMemory('memory', memory);
    opened.set(caller, parts.set(memory, memory.forSession!(caller.sessionId)));
  }
  return parts.get(memory)!;
}

async function searchTexts(store: Searchable, query: string, limit: number): Promise<string[]> {
  const hits = (await store.search(query, limit)) ?? [];
  if (!Array.isArray(hits)) throw new TypeError(`search() must give an array, not ${show(hits)}.`);
  // A task that runs again often stores the same answer again.
  return [...new Set(hits.map(hitText))].filter(Boolean).slice(0, limit);
}

function hitText(hit: unknown): string {
  if (!isObject(hit)) return toText(hit);
  const inner = hit.entry ?? hit.document ?? hit.content ?? hit.text ?? hit.pageContent ?? hit.memory;
  return inner === undefined || inner === null ? toText(hit) : hitText(inner);
}
