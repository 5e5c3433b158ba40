// A handler may read any variable or result, and the engine cannot see which. Watching it tells a
// later call whether the handler's record still holds, without tying it to what it never read.
import type { HandlerContext } from '../handler';
import { setOwn } from '../json';
import type { TaskOutput } from '../report';
import type { RunVariables, Variables } from '../variables';
import { decode, digest, encode, type Encoded } from './codec';

/** The list of `variables`' or `results`' keys, and a loop's `index`, have a null name. */
type Read = [source: Source, name: string | null, digest: string];
type Source = 'variables' | 'results' | 'index';

interface Memo {
  reads: Read[];
  /** With no value for one that was deleted. */
  writes: [name: string, value?: Encoded][];
}

export interface Readable {
  variables: Variables;
  results: Record<string, TaskOutput>;
  index: number;
}

const ofResults = new WeakMap<TaskOutput, string>();

function currentDigest(state: Readable, source: Source, name: string | null): string {
  if (source === 'index') return String(state.index);
  if (name === null) return digest(Object.keys(state[source]).toSorted());
  if (!Object.hasOwn(state[source], name)) return '';
  if (source === 'variables') return digest(state.variables[name]);
  const result = state.results[name]!;
  if (!ofResults.has(result)) {
    ofResults.set(
      result,
      digest([result.status, result.items?.map(({ status, raw }) => [status, raw]) ?? result.raw]),
    );
  }
  return ofResults.get(result)!;
}

export class Watch {
  readonly #state: Readable;
  readonly #reads = new Map<string, Read>();
  readonly #written = new Set<string>();

  constructor(state: Readable, context: HandlerContext) {
    this.#state = state;
    context.variables = this.#watched('variables', state.variables);
    context.results = this.#watched('results', state.results);
    if (state.index < 0) return;
    Object.defineProperty(context, 'index', {
      get: () => {
        this.#read('index', null);
        return state.index;
      },
    });
  }

  /** What the handler read and set, or nothing if it did neither. */
  memo(published: Variables | undefined): string | undefined {
    if (this.#reads.size + this.#written.size === 0 && !published) return undefined;
    const { variables } = this.#state;
    const reads = [...this.#reads.values()];
    for (const [source, name, before] of reads) {
      // A change in place, such as a push, is a write too. A client's inner state is not.
      if (source !== 'variables' || name === null || !isData(variables[name])) continue;
      if (currentDigest(this.#state, source, name) !== before) this.#written.add(name);
    }
    const writes: Memo['writes'] = [...this.#written].map((name) =>
      Object.hasOwn(variables, name) ? [name, encode(name, variables[name])] : [name],
    );
    for (const [name, value] of Object.entries(published ?? {})) writes.push([name, encode(name, value)]);
    return JSON.stringify({ reads, writes } satisfies Memo);
  }

  #read(source: Source, name: string | symbol | null): void {
    if (typeof name === 'symbol' || (source === 'variables' && name !== null && this.#written.has(name)))
      return;
    const id = name === null ? source : `${source}.${name}`;
    if (!this.#reads.has(id)) this.#reads.set(id, [source, name, currentDigest(this.#state, source, name)]);
  }

  #watched<T extends object>(source: Source, target: T): T {
    const write = (name: string | symbol): void => {
      if (source === 'variables' && typeof name === 'string') this.#written.add(name);
    };
    return new Proxy(target, {
      get: (_, name) => (this.#read(source, name), Reflect.get(target, name)),
      has: (_, name) => (this.#read(source, name), Reflect.has(target, name)),
      getOwnPropertyDescriptor: (_, name) => (
        this.#read(source, name),
        Reflect.getOwnPropertyDescriptor(target, name)
      ),
      ownKeys: () => (this.#read(source, null), Reflect.ownKeys(target)),
      set: (_, name, value) => (write(name), Reflect.set(target, name, value)),
      deleteProperty: (_, name) => (write(name), Reflect.deleteProperty(target, name)),
    });
  }
}

function isData(value: unknown): boolean {
  return (
    typeof value === 'object' &&
    ['Object', 'Array', 'Map', 'Set', 'Date', 'Buffer'].includes(value?.constructor?.name ?? '')
  );
}

/** Sets what a stored handler set, if all that it read is still the same. */
export function restore(state: Readable, variables: RunVariables, visit: number, json: string): boolean {
  const { reads, writes }: Memo = JSON.parse(json);
  if (reads.some(([source, name, before]) => currentDigest(state, source, name) !== before)) return false;
  const values: Variables = {};
  for (const [name, ...value] of writes) {
    if (value.length === 0) delete state.variables[name];
    else setOwn(values, name, decode(value[0]!));
  }
  variables.publish(values, visit);
  return true;
}
