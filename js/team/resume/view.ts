// A row's handler often uses one entry of a large variable, or adds one. Through a view, only that entry
// is digested and stored. A use that needs all of the variable ends the view.
import { kindOf } from '../../shared/json';
import { digest, encode, isData, type Encoded } from './codec';
import type { Read, RowAdditions } from './read-write-set';
import {
  ABSENT,
  digestOfEntry,
  digestOfKind,
  digestOfSize,
  entryOf,
  isKeyed,
  type Edit,
  type Stamp,
} from './parts';
import type { Claim, Traffic } from './traffic';
import type { ViewChoice } from './view-choice';

/** Past this many, one digest of the whole variable is shorter to store. */
const MOST_READS = 256;

export interface ViewOwner {
  traffic: Traffic;
  wantsView: ViewChoice;
  additions: RowAdditions | undefined;
  /** The handler is about to use all of the variable. */
  onWholeUse(view: VariableView): void;
  /** Notes a change that cannot be stored. */
  onUnstorable(what: string): void;
}

/** A container that the handler has a view of. */
interface Viewed {
  container: object;
  path: unknown[];
  /** The container itself, after those that it is in. */
  containers: object[];
  proxy: object;
  /** The keys that the handler has read or changed. */
  known: Set<unknown>;
  isChanged: boolean;
  appended: number;
}

/** An object that the handler took out of a container or put in one, and so may change in place. */
interface Held {
  viewed: Viewed;
  key: unknown;
  value: object;
  before: string;
  claim: Claim;
}

const viewsOfProxies = new WeakMap<object, [view: VariableView, container: object]>();

/** The object that `value` is a view of, or else `value`. */
export function targetOf(value: unknown): unknown {
  return viewsOfProxies.get(value as object)?.[1] ?? value;
}

/** As `targetOf`, for a value that is put where changes to it would pass its view by. */
export function unwrapped(value: unknown): unknown {
  viewsOfProxies.get(value as object)?.[0].useWhole();
  return targetOf(value);
}

const isKey = (key: unknown): boolean => !['object', 'function', 'symbol'].includes(typeof key);
const isIndex = (key: unknown): boolean => typeof key === 'string' && /^\d+$/.test(key);

export class VariableView {
  readonly name: string;
  readonly root: object;
  readonly proxy: object;
  readonly reads: Read[] = [];
  /** Complete once the view has ended. */
  readonly edits: Edit[] = [];
  isOpen = true;
  readonly #owner: ViewOwner;
  readonly #viewed = new Map<object, Viewed>();
  readonly #held: Held[] = [];
  readonly #changes: [value: unknown, path: unknown[], how: Edit[3], stamp?: Stamp][] = [];
  readonly #releases: (() => void)[] = [];

  constructor(name: string, root: object, owner: ViewOwner) {
    this.name = name;
    this.root = root;
    this.#owner = owner;
    this.proxy = this.#open(root, [], []);
  }

  useWhole(): void {
    if (this.isOpen) this.#owner.onWholeUse(this);
  }

  /** Ends the view, and lists the handler's changes in `edits`. */
  settle(): void {
    if (!this.isOpen) return;
    this.release();
    for (const { viewed, key, value, before, claim } of this.#held) {
      if (entryOf(viewed.container, key) !== value || digest(value) === before) continue;
      if (!isData(value)) this.#owner.onUnstorable(`an instance in the variable "${this.name}"`);
      else if (claim.isShared())
        this.#owner.onUnstorable(`the variable "${this.name}" while another handler uses it`);
      else this.#changes.push([value, [...viewed.path, key], 'set']);
    }
    for (const [value, path, how, stamp] of this.#changes) {
      const edit: Edit = [this.name, encode(this.name, value), this.#encoded(path), how];
      if (stamp) edit[4] = stamp;
      this.edits.push(edit);
    }
  }

  release(): void {
    this.isOpen = false;
    for (const release of this.#releases.splice(0)) release();
  }

  #encoded(path: unknown[]): Encoded[] {
    return path.map((key) => encode(this.name, key));
  }

  #note(path: unknown[], found: string): void {
    this.reads.push(['variables', this.name, found, this.#encoded(path)]);
  }

  #open(container: object, path: unknown[], outer: object[]): object {
    const viewed: Viewed = {
      container,
      path,
      containers: [...outer, container],
      proxy: container,
      known: new Set(),
      isChanged: false,
      appended: 0,
    };
    viewed.proxy = new Proxy(container, this.#traps(viewed));
    this.#viewed.set(container, viewed);
    viewsOfProxies.set(viewed.proxy, [this, container]);
    this.#releases.push(this.#owner.traffic.pass(container));
    this.#note(path, digestOfKind(container));
    return viewed.proxy;
  }

  /** Says whether the use of this entry can be noted by itself. If not, the view has ended. */
  #follows({ container, appended }: Viewed, key: unknown): boolean {
    const fits = Array.isArray(container) ? isIndex(key) && appended === 0 : isKey(key);
    if (!fits || this.reads.length > MOST_READS) this.useWhole();
    return this.isOpen;
  }

  /** Notes that the handler reads an entry, and returns the view of its value if it has one. */
  #read(viewed: Viewed, key: unknown): object | undefined {
    if (!this.#follows(viewed, key)) return undefined;
    const { container, path, containers, known } = viewed;
    const value = entryOf(container, key);
    const inner = this.#viewed.get(value as object);
    const isSame = inner?.containers.at(-2) === container && inner.path.at(-1) === key;
    if (inner && isSame) return inner.proxy;
    if (known.has(key)) return undefined;
    known.add(key);
    if (!this.#owner.wantsView(key, value)) {
      this.#note([...path, key], this.#hold(viewed, key, value));
      return undefined;
    }
    // A proxy must give a frozen field as it is, and a container has only one path.
    const isFixed = !isKeyed(container) && !Object.getOwnPropertyDescriptor(container, String(key))!.writable;
    if (!inner && !isFixed) return this.#open(value, [...path, key], containers);
    return void this.useWhole();
  }

  /** Returns the value's digest. */
  #hold(viewed: Viewed, key: unknown, value: unknown): string {
    const before = digestOfEntry(value);
    if (typeof value !== 'object' || value === null) return before;
    const claim = this.#held.find((held) => held.value === value)?.claim ?? this.#claim(viewed, value);
    this.#held.push({ viewed, key, value, before, claim });
    return before;
  }

  #claim({ containers }: Viewed, value: object): Claim {
    const claim = this.#owner.traffic.hold(value, containers);
    this.#releases.push(claim.release);
    return claim;
  }

  /** Sets an entry, or with `ABSENT` deletes it. `change` does so, and is given the value to put in. */
  #write<Done>(viewed: Viewed, key: unknown, given: unknown, change: (value: unknown) => Done): Done {
    const { container, path } = viewed;
    const before = entryOf(container, key);
    // As in `groups[name] = groups[name] ?? []`.
    if (given !== before && targetOf(given) === before) return change(before);
    const value = unwrapped(given);
    if (this.#viewed.has(before as object) || (Array.isArray(container) && before === ABSENT))
      this.useWhole();
    const isFollowed = this.#follows(viewed, key);
    const additions = isFollowed && value !== ABSENT ? this.#owner.additions : undefined;
    const stamp = additions?.stamp();
    additions?.noteKey(this.name, container, key, stamp);
    const done = change(value);
    if (!isFollowed || !Object.is(entryOf(container, key), value)) return done;
    viewed.known.add(key);
    viewed.isChanged = true;
    this.#changes.push(
      value === ABSENT ? [null, [...path, key], 'delete'] : [value, [...path, key], 'set', stamp],
    );
    if (value !== ABSENT) this.#hold(viewed, key, value);
    return done;
  }

  #size(viewed: Viewed, size: number): number {
    if (viewed.isChanged) this.useWhole();
    if (this.isOpen && !viewed.known.has(ABSENT))
      this.#note(viewed.path, digestOfSize(size - viewed.appended));
    viewed.known.add(ABSENT);
    return size;
  }

  #push(viewed: Viewed, given: unknown[]): number {
    const items = given.map(unwrapped);
    const additions = this.isOpen ? this.#owner.additions : undefined;
    const stamp = additions?.stamp();
    additions?.notePush(this.name, viewed.container as unknown[], items, stamp);
    const length = (viewed.container as unknown[]).push(...items);
    viewed.appended += items.length;
    if (this.isOpen) this.#changes.push([items, viewed.path, 'append', stamp]);
    return length;
  }

  /** What a Map, a Set or an array gives under `name`, for the uses that need only a part of it. */
  #member(viewed: Viewed, name: string | symbol): unknown {
    const { container, proxy } = viewed;
    const [map, set] = [container as Map<unknown, unknown>, container as Set<unknown>];
    switch (`${kindOf(container)}.${String(name)}`) {
      case 'Array.length':
        return this.#size(viewed, (container as unknown[]).length);
      case 'Array.push':
        return (...items: unknown[]) => this.#push(viewed, items);
      case 'Array.at':
        return Array.prototype.at;
      case 'Map.size':
      case 'Set.size':
        return this.#size(viewed, map.size);
      case 'Map.get':
        return (key: unknown) => this.#read(viewed, key) ?? map.get(key);
      case 'Map.has':
      case 'Set.has':
        return (key: unknown) => (this.#read(viewed, key), map.has(key));
      case 'Map.set':
        return (key: unknown, value: unknown) => (
          this.#write(viewed, key, value, (plain) => map.set(key, plain)),
          proxy
        );
      case 'Set.add':
        return (key: unknown) => (this.#write(viewed, key, true, () => set.add(key)), proxy);
      case 'Map.delete':
      case 'Set.delete':
        return (key: unknown) => (
          this.#read(viewed, key),
          this.#write(viewed, key, ABSENT, () => map.delete(key))
        );
      default:
        return undefined;
    }
  }

  #traps(viewed: Viewed): ProxyHandler<object> {
    const { container } = viewed;
    const [isList, hasEntries] = [Array.isArray(container), isKeyed(container)];
    const isField = (key: string | symbol): boolean => (isList ? isIndex(key) : !hasEntries);
    const read = (key: string | symbol): object | undefined => {
      // Data has no symbols, and every `await` asks for `then`.
      if (isField(key)) return typeof key === 'symbol' ? undefined : this.#read(viewed, key);
      if (key !== 'then' && key !== 'constructor') this.useWhole();
      return undefined;
    };
    const write = (key: string | symbol, value: unknown, change: (value: unknown) => boolean): boolean => {
      if (hasEntries) this.useWhole();
      return this.#write(viewed, key, value, change);
    };
    return {
      get: (_, key) => {
        const value = (isField(key) ? undefined : this.#member(viewed, key)) ?? read(key);
        if (value !== undefined) return value;
        const plain: unknown = Reflect.get(container, key);
        const isMethod = typeof plain === 'function' && !isField(key) && key !== 'constructor';
        return isMethod && !Object.hasOwn(container, key) ? plain.bind(container) : plain;
      },
      has: (_, key) => (read(key), Reflect.has(container, key)),
      getOwnPropertyDescriptor: (_, key) => {
        const [value, field] = [read(key), Reflect.getOwnPropertyDescriptor(container, key)];
        return value ? { ...field, value } : field;
      },
      set: (_, key, value) => write(key, value, (plain) => Reflect.set(container, key, plain)),
      deleteProperty: (_, key) => write(key, ABSENT, () => Reflect.deleteProperty(container, key)),
      ownKeys: () => (this.useWhole(), Reflect.ownKeys(container)),
      defineProperty: (_, key, field) => (this.useWhole(), Reflect.defineProperty(container, key, field)),
    };
  }
}
