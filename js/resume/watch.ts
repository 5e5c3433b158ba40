// A handler may read any variable or result, and the engine cannot see which. Watching it tells a
// later call whether the handler's record still holds, without tying it to what it never read.
import type { HandlerContext } from '../handler';
import { kindOf, setOwn } from '../json';
import type { TaskOutput } from '../report';
import type { RunVariables, Variables } from '../variables';
import { notice } from '../terminal';
import { decode, digest, encode, isData, type Encoded } from './codec';
import { digestVariable } from './imprint';

/** The list of `variables`' or `results`' keys, and a loop's `index` and `item`, have a null name. */
type Read = [source: Source, name: string | null, digest: string];
type Source = 'variables' | 'results' | 'index' | 'item';
type Write = [name: string, value?: Encoded];

export interface Memo {
  reads: Read[];
  /** What it changed through `variables`, with no value for one that it deleted. */
  writes: Write[];
  /** What it returned, with no value for one that it only passed on. */
  published?: Write[];
  /** Its item's fields, if it changed them. */
  item?: Encoded;
}

/** The memo of a handler whose changes cannot be made again without it. */
const NEVER_HOLDS = 'null';

export interface Readable {
  variables: Variables;
  results: Record<string, TaskOutput>;
  index: number;
  /** In a loop over a list. */
  item: unknown;
  /** On workers: the variables that each process has for itself, such as a client. */
  unshared: ReadonlySet<string> | undefined;
}

/** For each variable of a run: how many running handlers hold its value, and how many ever have. */
export type Traffic = Map<string, { holders: number; uses: number }>;

/** An object that a handler took from a variable or put in one, and so may change in place. */
interface Held {
  value: object;
  digest: string;
  /** Whether another handler has held it at the same time. */
  isShared(): boolean;
}

const ofResults = new WeakMap<TaskOutput, string>();

const UNSHARED = 'unshared';

/** For a result that every process of one call must know by the same digest. */
export function knowResultAs(result: TaskOutput, known: string): void {
  ofResults.set(result, known);
}

function currentDigest(state: Readable, source: Source, name: string | null): string {
  if (source === 'index') return String(state.index);
  if (source === 'item') return digest(state.item);
  if (name === null) return digest(Object.keys(state[source]).toSorted());
  if (!Object.hasOwn(state[source], name)) return '';
  if (source === 'variables')
    return state.unshared?.has(name) ? UNSHARED : digestVariable(state.variables, name);
  const result = state.results[name]!;
  // A loop that kept no results shows only its path, whatever the file now holds, so its reader always runs.
  if (result.counts && !ofResults.has(result)) ofResults.set(result, crypto.randomUUID());
  if (!ofResults.has(result)) {
    ofResults.set(
      result,
      digest([result.status, result.items?.map(({ status, raw }) => [status, raw]) ?? result.raw]),
    );
  }
  return ofResults.get(result)!;
}

const WATCH = Symbol('watch');
type Watched = HandlerContext & { [WATCH]: Watch };

export class Watch {
  // One getter for all rows. V8 puts each new one in its old generation, where it would pin the whole row.
  static readonly #INDEX = {
    enumerable: true,
    get(this: Watched): number {
      this[WATCH].#read('index', null);
      return this[WATCH].#state.index;
    },
  };

  readonly #state: Readable;
  readonly #step: string;
  readonly #traffic: Traffic;
  readonly #reads = new Map<string, Read>();
  readonly #held = new Map<string, Held>();
  /** Each variable that it assigned or deleted, as it left it. */
  readonly #written = new Map<string, [value?: unknown]>();

  constructor(state: Readable, context: HandlerContext, traffic: Traffic) {
    this.#state = state;
    this.#step = context.currentStep;
    this.#traffic = traffic;
    context.variables = this.#watched('variables', state.variables);
    context.results = this.#watched('results', state.results);
    if (state.index < 0) return;
    // The engine knows an item by its text, which tells neither two Maps apart nor 1 from '1'.
    if (state.item !== undefined) this.#read('item', null);
    (context as Watched)[WATCH] = this;
    Object.defineProperty(context, 'index', Watch.#INDEX);
  }

  /** What the handler read and set, or nothing if it did neither. */
  memo(returned: Variables | undefined): string | undefined {
    if (this.#reads.size + this.#written.size === 0 && !returned) return undefined;
    // First, since what it returned may be the watched object itself.
    const entries = returned && Object.entries(returned);
    const { variables, item } = this.#state;
    for (const [name, { value, digest: before, isShared }] of this.#held) {
      if (variables[name] !== value || digestVariable(variables, name) === before) continue;
      if (!isData(value) && !this.#written.has(name))
        return this.#neverHolds(`the instance in the variable "${name}"`);
      if (isShared()) return this.#neverHolds(`the variable "${name}" while another handler uses it`);
      this.#written.set(name, [value]);
    }
    const memo: Memo = {
      reads: [...this.#reads.values()],
      writes: Array.from(this.#written, ([name, left]) =>
        left.length > 0 ? [name, encode(name, left[0])] : [name],
      ),
      published: entries?.map(([name, value]) =>
        this.#passesOn(name, value) ? [name] : [name, encode(name, value)],
      ),
    };
    if (typeof item === 'object' && item !== null && digest(item) !== this.#reads.get('item')![2]) {
      if (!['Object', 'Array'].includes(kindOf(item)))
        return this.#neverHolds('an item that is not a plain object or an array');
      memo.item = encode('item', item);
    }
    return JSON.stringify(memo);
  }

  /** The handler has returned or thrown. */
  end(): void {
    for (const name of this.#held.keys()) this.#traffic.get(name)!.holders--;
    this.#held.clear();
  }

  /** `{ ...variables, more }` must not put a key or a client in the store. */
  #passesOn(name: string, value: unknown): boolean {
    const read = this.#reads.get(`variables.${name}`);
    return (
      Object.is(this.#state.variables[name], value) &&
      read?.[2] === currentDigest(this.#state, 'variables', name)
    );
  }

  #neverHolds(what: string): string {
    const text = `Task "${this.#step}" changes ${what}. That cannot be stored, so its handler will run again on a resume. Return the value instead.`;
    notice(text, text);
    return NEVER_HOLDS;
  }

  #read(source: Source, name: string | symbol | null): void {
    if (typeof name === 'symbol' || (source === 'variables' && name !== null && this.#written.has(name)))
      return;
    const id = name === null ? source : `${source}.${name}`;
    if (this.#reads.has(id)) return;
    const before = currentDigest(this.#state, source, name);
    this.#reads.set(id, [source, name, before]);
    if (source === 'variables' && name !== null && before !== '' && before !== UNSHARED)
      this.#hold(name, before);
  }

  #hold(name: string, before: string): void {
    const value = this.#state.variables[name];
    if (typeof value !== 'object' || value === null) return;
    const traffic = this.#traffic.get(name) ?? { holders: 0, uses: 0 };
    this.#traffic.set(name, traffic);
    let isShared = this.#held.get(name)?.isShared;
    if (!isShared) {
      const [others, use] = [traffic.holders++, ++traffic.uses];
      isShared = () => others > 0 || traffic.uses > use;
    }
    this.#held.set(name, { value, digest: before, isShared });
  }

  #watched<T extends object>(source: Source, target: T): T {
    const wrote = (name: string | symbol, done: boolean): boolean => {
      if (source !== 'variables' || typeof name !== 'string') return done;
      const isSet = Object.hasOwn(target, name);
      this.#written.set(name, isSet ? [Reflect.get(target, name)] : []);
      if (isSet) this.#hold(name, digestVariable(this.#state.variables, name));
      return done;
    };
    return new Proxy(target, {
      get: (_, name) => (this.#read(source, name), Reflect.get(target, name)),
      has: (_, name) => (this.#read(source, name), Reflect.has(target, name)),
      getOwnPropertyDescriptor: (_, name) => (
        this.#read(source, name),
        Reflect.getOwnPropertyDescriptor(target, name)
      ),
      ownKeys: () => (this.#read(source, null), Reflect.ownKeys(target)),
      set: (_, name, value) => wrote(name, Reflect.set(target, name, value)),
      defineProperty: (_, name, field) => wrote(name, Reflect.defineProperty(target, name, field)),
      deleteProperty: (_, name) => wrote(name, Reflect.deleteProperty(target, name)),
    });
  }
}

/** Sets what a stored handler set, if all that it read is still the same. */
export function restore(state: Readable, variables: RunVariables, visit: number, json: string): boolean {
  const memo: Memo | null = JSON.parse(json);
  if (!memo?.reads.every(([source, name, before]) => currentDigest(state, source, name) === before))
    return false;
  for (const [name, value] of memo.writes) {
    if (value === undefined) delete state.variables[name];
    else setOwn(state.variables, name, decode(value));
  }
  // Only a returned list has a publisher, and a loop's prompts depend on whether it has.
  const published: Variables = {};
  for (const [name, value] of memo.published ?? [])
    setOwn(published, name, value === undefined ? state.variables[name] : decode(value));
  variables.publish(published, visit);
  if (memo.item !== undefined) {
    const item = state.item as Variables;
    if (Array.isArray(item)) item.length = 0;
    for (const key of Object.keys(item)) delete item[key];
    for (const [key, value] of Object.entries(decode(memo.item) as Variables)) setOwn(item, key, value);
  }
  return true;
}
