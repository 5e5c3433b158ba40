// A handler may read its prompt or any variable or result, and the engine cannot see which. Watching it
// tells a later call whether the handler's record still holds, without tying it to what it never read.
import type { Message } from '../../generated/wire';
import type { HandlerContext } from '../task';
import { kindOf, type Variables } from '../../shared/json';
import type { Step } from '../step';
import { notice } from '../../shared/terminal';
import { digest, encode, isData } from './codec';
import { changeSince, historyOf } from './histories';
import { TEAM } from '../../agent/registry';
import { idOf, noteUse } from './used-agents';
import { digestVariable, listAsDigested, type EarlierList } from './snapshot';
import {
  currentDigest,
  UNSHARED,
  type ReadWriteSet,
  type Read,
  type Readable,
  type RowAdditions,
  type Source,
  type Write,
} from './read-write-set';
import type { Claim, Traffic } from './traffic';
import { targetOf, unwrapped, VariableView, type ViewOwner } from './view';
import { viewChoiceOf } from './view-choice';

/** The memo of a handler whose changes cannot be made again without it. */
const NEVER_HOLDS = 'null';

/** An object that a handler took from a variable or put in one, and so may change in place. */
interface Held {
  value: object;
  digest: string;
  claim: Claim;
}

export class AccessTracker {
  /** What the handler is given. */
  readonly context: HandlerContext;
  readonly #state: Readable;
  readonly #step: Step;
  readonly #traffic: Traffic;
  readonly #reads = new Map<string, Read>();
  readonly #held = new Map<string, Held>();
  /** Each variable that it assigned or deleted, as it left it. */
  readonly #written = new Map<string, [value?: unknown]>();
  /** Each list that it read, as it found it. */
  readonly #lists = new Map<string, EarlierList | undefined>();
  /** Each text that it read, as it found it. */
  readonly #texts = new Map<string, string>();
  readonly #views = new Map<string, VariableView>();
  /** The history of each agent that it used, as it found it. */
  #histories: Map<object, Message[]> | undefined;
  #viewOwner: ViewOwner | undefined;
  /** Why it must run again on a resume, or why it must fail. */
  #unstorable: string | undefined;
  #failure: { error: unknown } | undefined;

  /** With `isEdited`, a person's text stands in for both the prompt and the previous result. */
  constructor(
    state: Readable,
    step: Step,
    context: HandlerContext,
    traffic: Traffic,
    additions: RowAdditions | undefined,
    isEdited: boolean,
  ) {
    this.#state = state;
    this.#step = step;
    this.#traffic = traffic;
    context.variables = this.#watched('variables', state.variables);
    context.results = this.#watched('results', state.results);
    const read = (field: string | symbol): void => {
      if (field === 'input' || (field === 'index' && state.index !== null)) this.#read(field, null);
      else if (field === 'previousResult') this.#read(isEdited ? 'input' : field, null);
    };
    this.context = new Proxy(context, {
      get: (_, field) => (read(field), Reflect.get(context, field)),
      getOwnPropertyDescriptor: (_, field) => (read(field), Reflect.getOwnPropertyDescriptor(context, field)),
    });
    if (state.index === null) return;
    // The engine knows an item by its text, which tells neither two Maps apart nor 1 from '1'.
    if (state.item !== undefined) this.#read('item', null);
    const wantsView = viewChoiceOf(step.task.options.handler ?? step.task.options.execute!);
    this.#viewOwner = wantsView && {
      traffic,
      wantsView,
      additions,
      onWholeUse: (view) => this.#useWhole(view),
      onUnstorable: (what) => void (this.#unstorable ??= what),
    };
  }

  /** What the handler read and set, or nothing if it did neither. Views in `returned` are replaced by their objects. */
  memo(returned: Variables | undefined): string | undefined {
    if (this.#reads.size + this.#written.size + this.#views.size === 0 && !returned) return undefined;
    // First, since what it returned may be the watched object itself, or hold a view.
    const published = returned && Object.keys(returned).map((name) => this.#publish(returned, name));
    for (const [name, left] of this.#written) if (this.#views.size > 0) encode(name, left[0]);
    const views = [...this.#views.values()];
    for (const view of views) view.settle();
    if (this.#failure) throw this.#failure.error;
    const { variables, item } = this.#state;
    for (const [name, { value, digest: before, claim }] of this.#held) {
      const isReplaced = variables[name] !== value;
      // Its own assignment stands for any change before it. Another handler's does not.
      if (isReplaced && this.#written.has(name)) continue;
      if ((isReplaced ? digest(value) : digestVariable(variables, name)) === before) continue;
      if (!isData(value) && !this.#written.has(name))
        this.#unstorable ??= `the instance in the variable "${name}"`;
      if (isReplaced || claim.isShared())
        this.#unstorable ??= `the variable "${name}" while another handler uses it`;
      this.#written.set(name, [value]);
    }
    const changedItem =
      typeof item === 'object' && item !== null && digest(item) !== this.#reads.get('item')![2];
    if (changedItem && !['Object', 'Array'].includes(kindOf(item)))
      this.#unstorable ??= 'an item that is not a plain object or an array';
    const histories =
      this.#histories &&
      [...this.#histories].flatMap((found) => changeSince(...found, this.#state.sessionId));
    for (const change of histories ?? []) this.#state.histories().note(change, this.#state.visit);
    const reads = [...views.flatMap((view) => view.reads), ...this.#reads.values()];
    this.#viewOwner?.additions?.noteReads(reads);
    if (this.#unstorable) return this.#neverHolds(this.#unstorable);
    return JSON.stringify({
      reads,
      writes: [
        ...views.flatMap(({ edits }) => edits),
        ...Array.from(this.#written, ([name, left]): Write =>
          left.length > 0 ? this.#writeOf(name, left[0]) : [name],
        ),
      ],
      published: published?.map((write) => write()),
      item: changedItem ? encode('item', item) : undefined,
      histories,
    } satisfies ReadWriteSet);
  }

  usedAgent(agent: object, history: string | undefined): void {
    const id = idOf(agent);
    if (!id) return;
    noteUse(agent, this.#step);
    this.#reads.set(`agent.${id[1]}.${id[0]}`, ['agent', ...id]);
    if (id[0] === TEAM) return;
    if (history) this.#reads.set(`history.${history}`, ['history', null, history]);
    // An item's turns end with the item, and a worker's stay on that worker.
    if (this.#state.index !== null || this.#state.unshared || this.#histories?.has(agent)) return;
    (this.#histories ??= new Map()).set(agent, historyOf(agent, this.#state.sessionId));
  }

  /** The handler has returned or thrown. */
  end(): void {
    for (const { claim } of this.#held.values()) claim.release();
    for (const view of this.#views.values()) view.release();
    this.#held.clear();
    this.#viewOwner = undefined;
  }

  /** `{ ...variables, more }` must not put a key or a client in the store. */
  #publish(returned: Variables, name: string): () => Write {
    const { variables } = this.#state;
    const given = returned[name];
    const isSame = Object.is(variables[name], targetOf(given));
    const value = isSame ? targetOf(given) : unwrapped(given);
    if (value !== given) returned[name] = value;
    const passesOn =
      isSame &&
      (this.#views.get(name)?.isOpen ||
        this.#reads.get(`variables.${name}`)?.[2] === currentDigest(this.#state, 'variables', name));
    if (passesOn) return () => [name];
    const whole: Write = [name, encode(name, value)];
    // A splice is of the list as it was read, which an earlier write has replaced.
    return () =>
      this.#written.has(name) ? (isSame ? [name] : whole) : (this.#spliceOf(name, value) ?? whole);
  }

  #writeOf(name: string, value: unknown): Write {
    return this.#spliceOf(name, value) ?? [name, encode(name, value)];
  }

  /** A list or a text that each row adds to would otherwise be stored whole for each. */
  #spliceOf(name: string, value: unknown): Write | undefined {
    const text = this.#texts.get(name);
    if (text && typeof value === 'string' && value.startsWith(text))
      return [name, value.slice(text.length), [text.length, 0], 'splice'];
    const splice = this.#lists.get(name)?.spliceTo(value);
    return splice && [name, encode(name, splice.items), [splice.at, splice.removed], 'splice'];
  }

  #neverHolds(what: string): string {
    const text = `Task "${this.#step.name}" changes ${what}. That cannot be stored, so its handler will run again on a resume. Return the value instead.`;
    notice(text, text);
    return NEVER_HOLDS;
  }

  /** Returns a view if the handler is to have one in place of the variable. */
  #read(source: Source, name: string | symbol | null): object | undefined {
    if (typeof name === 'symbol' || (source === 'variables' && name !== null && this.#written.has(name)))
      return undefined;
    const id = name === null ? source : `${source}.${name}`;
    if (this.#reads.has(id)) return undefined;
    const view = source === 'variables' && name !== null ? this.#viewOf(name) : undefined;
    if (view) return view.proxy;
    const before = currentDigest(this.#state, source, name);
    this.#reads.set(id, [source, name, before]);
    if (source === 'variables' && name !== null && before !== '' && before !== UNSHARED) {
      this.#hold(name, before);
      this.#lists.set(name, listAsDigested(this.#state.variables, name));
      const value = this.#state.variables[name];
      if (typeof value === 'string') this.#texts.set(name, value);
    }
    return undefined;
  }

  #viewOf(name: string): VariableView | undefined {
    const { variables, unshared } = this.#state;
    if (!this.#viewOwner || unshared?.has(name) || !Object.hasOwn(variables, name)) return undefined;
    const [value, known] = [variables[name], this.#views.get(name)];
    if (known) return known.isOpen && known.root === value ? known : undefined;
    if (!this.#viewOwner.wantsView(name, value)) return undefined;
    this.#views.set(name, new VariableView(name, value, this.#viewOwner));
    return this.#views.get(name);
  }

  #useWhole(view: VariableView): void {
    const { name, root, edits } = view;
    try {
      view.settle();
    } catch (error) {
      // The handler must not be able to catch it.
      this.#failure ??= { error };
    }
    if (this.#state.variables[name] !== root)
      return void view.reads.push(['variables', name, digest(root), [], edits]);
    this.#read('variables', name);
    if (edits.length > 0) this.#reads.get(`variables.${name}`)?.push([], edits);
  }

  #hold(name: string, before: string): void {
    const value = this.#state.variables[name];
    if (typeof value !== 'object' || value === null) return;
    const known = this.#held.get(name);
    if (known?.value !== value) known?.claim.release();
    const claim = known?.value === value ? known.claim : this.#traffic.hold(value);
    this.#held.set(name, { value, digest: before, claim });
  }

  #watched<T extends object>(source: Source, target: T): T {
    const wrote = (name: string | symbol, done: boolean): boolean => {
      if (source !== 'variables' || typeof name !== 'string') return done;
      const isSet = Object.hasOwn(target, name);
      this.#written.set(name, isSet ? [Reflect.get(target, name)] : []);
      if (isSet) this.#hold(name, digestVariable(this.#state.variables, name));
      return done;
    };
    const set = (name: string | symbol, value: unknown): boolean =>
      // As in `variables.seen = variables.seen ?? []`, which changes nothing.
      (value !== targetOf(value) && targetOf(value) === Reflect.get(target, name)) ||
      wrote(name, Reflect.set(target, name, unwrapped(value)));
    return new Proxy(target, {
      get: (_, name) => this.#read(source, name) ?? Reflect.get(target, name),
      has: (_, name) => (this.#read(source, name), Reflect.has(target, name)),
      getOwnPropertyDescriptor: (_, name) => {
        const [value, field] = [this.#read(source, name), Reflect.getOwnPropertyDescriptor(target, name)];
        return value && field && 'value' in field ? { ...field, value } : field;
      },
      ownKeys: () => (this.#read(source, null), Reflect.ownKeys(target)),
      set: (_, name, value) => set(name, value),
      defineProperty: (_, name, field) => wrote(name, Reflect.defineProperty(target, name, field)),
      deleteProperty: (_, name) => wrote(name, Reflect.deleteProperty(target, name)),
    });
  }
}
