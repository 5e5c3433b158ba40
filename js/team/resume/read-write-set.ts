// What a handler read and set, as its record holds it, and how a later call checks and repeats that.
import { setOwn, type Variables } from '../../shared/json';
import type { TaskOutput } from '../../report/report';
import { decode, digest, encodeLoosely, hash, type Encoded } from './codec';
import { digestVariable } from './snapshot';
import { applyEdit, partIs, type AdditionWatcher, type Edit, type Stamp } from './parts';
import type { Histories, HistoryChange } from './histories';
import type { Traffic } from './traffic';

export type Source = 'variables' | 'results' | 'index' | 'item' | 'input' | 'previousResult';

/**
 * Only a variable, a result or an agent has a name, and with none their list of keys is meant. With a `path`, the
 * digest is that of one part of a variable. With `after`, it was taken after those edits.
 */
export type Read = [
  source: Source | 'agent' | 'history',
  name: string | null,
  digest: string,
  path?: Encoded[],
  after?: Edit[],
];

/** A list or a text that the handler read, with `removed` items from `at` on replaced by those of `items`. */
export type Splice = [name: string, items: Encoded, range: [at: number, removed: number], how: 'splice'];

export type Write = [name: string, value?: Encoded] | Edit | Splice;

export interface ReadWriteSet {
  reads: Read[];
  /** What it changed through `variables`, with no value for one that it deleted. */
  writes: Write[];
  /** What it returned, with no value for one that it only passed on. */
  published?: Write[];
  /** Its item's fields, if it changed them. */
  item?: Encoded;
  histories?: HistoryChange[];
}

/** What one row tells its loop's `AdditionOrder`. */
export interface RowAdditions extends AdditionWatcher {
  /** For a change that its handler makes now. */
  stamp(): Stamp;
  noteReads(reads: Read[]): void;
}

export interface Readable {
  variables: Variables;
  results: Record<string, TaskOutput>;
  visit: number;
  index: number | null;
  /** In a loop over a list. */
  item: unknown;
  /** The engine's digest of the prompt. */
  input: string;
  previous(): Pick<TaskOutput, 'raw' | 'counts'> | undefined;
  /** On workers: the variables that each process has for itself, such as a client. */
  unshared: ReadonlySet<string> | undefined;
  isUnedited(agent: string, definition: string): boolean;
  histories(): Histories;
  /** The run's. */
  sessionId: string | undefined;
}

const ofResults = new WeakMap<TaskOutput, string>();
const ofTexts = new WeakMap<object, string>();

export const UNSHARED = 'unshared';

/** For a result that every process of one call must know by the same digest. */
export function knowResultAs(result: TaskOutput, known: string): void {
  ofResults.set(result, known);
}

export function currentDigest(state: Readable, source: Source, name: string | null): string {
  if (source === 'index') return String(state.index);
  if (source === 'item') return digest(state.item);
  if (source === 'input') return state.input;
  if (source === 'previousResult') return digestOfPrevious(state);
  if (name === null) return digest(Object.keys(state[source]).toSorted());
  if (!Object.hasOwn(state[source], name)) return '';
  if (source === 'results') return digestOfResult(state.results[name]!);
  return state.unshared?.has(name) ? UNSHARED : digestVariable(state.variables, name);
}

function digestOfPrevious(state: Readable): string {
  const previous = state.previous();
  if (!previous) return '';
  // A loop that kept no results shows only its path, and the prompt's digest covers its file.
  if (previous.counts) return state.input;
  if (!ofTexts.has(previous)) ofTexts.set(previous, hash(previous.raw));
  return ofTexts.get(previous)!;
}

function digestOfResult(result: TaskOutput): string {
  // A loop that kept no results shows only its path, whatever the file now holds, so its reader always runs.
  if (result.counts && !ofResults.has(result)) ofResults.set(result, crypto.randomUUID());
  if (!ofResults.has(result)) {
    ofResults.set(result, digest(contentOf(result)));
  }
  return ofResults.get(result)!;
}

/** The text of a team is only that of its last step, but `parsed` shows them all. */
function contentOf({ status, raw, items, steps }: TaskOutput): unknown {
  return [status, steps?.map((step) => [step.name, contentOf(step)]) ?? items?.map(contentOf) ?? raw];
}

function stillHolds(state: Readable, [source, name, before, path, after]: Read): boolean {
  if (source === 'agent') return state.isUnedited(name!, before);
  if (source === 'history') return state.histories().states.has(before);
  if (!path) return currentDigest(state, source, name) === before;
  if (!after) return partIs(state.variables[name!], path, before);
  // The reads before this one have found every container that the edits go through.
  const copy = decode(encodeLoosely(state.variables[name!]));
  for (const edit of after) applyEdit(copy, edit);
  return digest(copy) === before;
}

const isEdit = (write: Write): write is Edit => write.length > 2 && write[3] !== 'splice';

function valueOf(variables: Variables, write: Write): unknown {
  const value = decode(write[1]!);
  if (write.length !== 4 || write[3] !== 'splice') return value;
  const [[at, removed], list] = [write[2], variables[write[0]] as unknown[]];
  return list.slice(0, at).concat(value, list.slice(at + removed));
}

/** Sets what a stored handler set, if all that it read is still the same. */
export function restore(
  state: Readable,
  json: string,
  traffic: Traffic,
  additions: RowAdditions | undefined,
  publish: (returned: Variables) => void,
): boolean {
  const memo: ReadWriteSet | null = JSON.parse(json);
  if (!memo?.reads.every((read) => stillHolds(state, read))) return false;
  additions?.noteReads(memo.reads);
  for (const write of memo.writes) {
    const [name, value] = write;
    if (isEdit(write))
      for (const container of applyEdit(state.variables[name], write, additions)) traffic.pass(container)();
    else if (value === undefined) delete state.variables[name];
    else setOwn(state.variables, name, valueOf(state.variables, write));
  }
  // Only a returned list has a publisher, and a loop's prompts depend on whether it has.
  const published: Variables = {};
  for (const write of memo.published ?? []) {
    const [name, value] = write;
    setOwn(published, name, value === undefined ? state.variables[name] : valueOf(state.variables, write));
  }
  publish(published);
  for (const change of memo.histories ?? []) state.histories().replay(change, state.visit);
  if (memo.item !== undefined) {
    const item = state.item as Variables;
    if (Array.isArray(item)) item.length = 0;
    for (const key of Object.keys(item)) delete item[key];
    for (const [key, value] of Object.entries(decode(memo.item) as Variables)) setOwn(item, key, value);
  }
  return true;
}
