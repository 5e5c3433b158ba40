// The lists that a run loops over. Items stay here, so that handlers get the very objects.
import { types } from 'node:util';
import type { ListedItem, HostRequest, OpenedList, PulledItem } from '../generated/wire';
import { replyTo, type CheckedReply } from '../native/protocol';
import { parseExactly, toJson } from '../shared/json';
import { markParsed } from '../outside-data';
import { show } from '../shared/options';
import { slotText, valueAt, type RunVariables } from './variables';
import { describe } from '../shared/errors';
import { isIterable, IterableReader } from './iterables';

interface List {
  id: number;
  items: readonly unknown[];
  /** What the task needs of each item. `''` is the whole item. */
  paths: string[];
  /** Those of them that an item may lack. */
  optional: string[];
  /** For an iterable, in place of `items`. */
  reader?: IterableReader;
}

export class Lists {
  readonly #byVisit = new Map<number, List>();
  /** The latest list of each variable. */
  readonly #byVariable = new Map<string, List>();
  readonly #parsed = new Map<string, unknown>();
  readonly #shown: (item: unknown) => unknown;

  /** `shown` gives what tasks may see of an item, if that is not all of it. */
  constructor(shown = (item: unknown): unknown => item) {
    this.#shown = shown;
  }

  /** The answer to a request about a list. */
  answer(request: HostRequest, variables: RunVariables): CheckedReply {
    if (request.type === 'items')
      return replyTo(
        request,
        this.#batch(request, (item, list) => textsOf(this.#shown(item), list)),
      );
    if (request.type === 'jsonItems')
      return replyTo(
        request,
        this.#batch(request, (item, _list, index) => jsonOf(item, index)),
      );
    if (request.type === 'pull') return replyTo(request, this.#pull(request));
    if (request.type !== 'openList') return undefined;
    const { variable, otherwise } = request;
    const own = valueAt(variables.values, variable);
    const given = own === undefined ? otherwise : null;
    const list = this.#open(request, given ? this.#parse(given.json) : own);
    return replyTo(request, {
      ...list,
      publisher: given?.publisher ?? variables.publisherOf(variable) ?? null,
    });
  }

  /** Two loops over one result get the same items, and so are paired. */
  #parse(json: string): unknown {
    if (!this.#parsed.has(json)) this.#parsed.set(json, json.startsWith('[') ? parseExactly(json) : json);
    markParsed(this.#parsed.get(json), json);
    return this.#parsed.get(json);
  }

  #open(
    { visit, variable, paths, optional }: HostRequest & { type: 'openList' },
    given: unknown,
  ): Omit<OpenedList, 'publisher'> {
    const value = types.isSet(given) || types.isMap(given) ? [...given] : given;
    const last = this.#byVariable.get(variable);
    const keep = (list: List): number => {
      this.#byVisit.set(visit, list);
      this.#byVariable.set(variable, list);
      return list.id;
    };
    if (!Array.isArray(value) && isIterable(value)) {
      const id = last?.reader?.source === value ? last.id : visit;
      return {
        id: keep({ id, items: [], paths, optional, reader: new IterableReader(value, variable) }),
        length: null,
        absent: [],
      };
    }
    if (!Array.isArray(value)) {
      const found =
        value === undefined
          ? 'which is not a run variable'
          : `which is ${show(value)}, not an array or another kind of list`;
      throw new TypeError(`loopOver names "${variable}", ${found}.`);
    }
    const absent = paths.filter(
      (path) => path && value.length > 0 && value.every((item) => valueAt(item, path) === undefined),
    );
    const needed = absent.find((path) => !optional.includes(path));
    if (needed) throw new TypeError(`No item of "${variable}" has the field "${needed}".`);

    // A Map makes its entries anew each time.
    const isSame = (item: unknown, at: number): boolean =>
      types.isMap(given) && Array.isArray(item)
        ? item.length === 2 && item.every((part, side) => Object.is(part, value[at][side]))
        : Object.is(item, value[at]);
    const same = last?.items.length === value.length && !last.reader && last.items.every(isSame);
    // A copy, so that a handler that changes the list does not shift the items under the loop.
    const list = { ...(same ? last : { id: visit, items: [...value] }), paths, optional };
    return { id: keep(list), length: value.length, absent };
  }

  item(visit: number, index: number): unknown {
    return this.#shown(this.wholeItem(visit, index));
  }

  wholeItem(visit: number, index: number): unknown {
    const list = this.#byVisit.get(visit);
    return list?.reader ? list.reader.items.get(index) : list?.items[index];
  }

  /** `undefined` for an iterable. */
  arrayOf(visit: number): readonly unknown[] | undefined {
    const list = this.#byVisit.get(visit);
    return list?.reader ? undefined : list?.items;
  }

  readerOf(visit: number): IterableReader | undefined {
    return this.#byVisit.get(visit)?.reader;
  }

  async #pull({ visit, json, unwanted }: HostRequest & { type: 'pull' }): Promise<PulledItem | null> {
    const list = this.#byVisit.get(visit)!;
    const { reader } = list;
    if (unwanted !== null) reader!.items.delete(unwanted);
    const index = await reader!.pull();
    if (index === undefined) return null;
    const item = reader!.items.get(index);
    return { item: textsOf(this.#shown(item), list), json: json ? jsonOf(item, index) : null };
  }

  #batch<Listed extends ListedItem>(
    { visit, from, items: mostItems, bytes: mostBytes }: HostRequest & { type: 'items' | 'jsonItems' },
    write: (item: unknown, list: List, index: number) => Listed,
  ): Listed[] {
    const list = this.#byVisit.get(visit)!;
    const batch: Listed[] = [];
    let bytes = 0;
    for (const item of list.items.slice(from, from + mostItems)) {
      const listed = write(item, list, from + batch.length);
      if (typeof listed === 'string') bytes += listed.length;
      else for (const text of listed) bytes += text?.length ?? 0;
      batch.push(listed);
      if (bytes >= mostBytes) break;
    }
    return batch;
  }
}

function jsonOf(item: unknown, index: number): string {
  try {
    return toJson(item);
  } catch (cause) {
    throw new TypeError(`Item ${index} cannot go into outputFile: ${describe(cause)}`, { cause });
  }
}

function textsOf(item: unknown, { paths, optional }: List): ListedItem {
  try {
    return paths.map((path) => textOf(item, path, optional.includes(path)));
  } catch (error) {
    return `The item cannot go into the prompt: ${describe(error)}`;
  }
}

function textOf(item: unknown, path: string, isOptional: boolean): string | null {
  const value = path ? valueAt(item, path) : item;
  if (value === undefined && isOptional) return null;
  if (value === undefined) throw new TypeError(path ? `it has no field "${path}".` : 'it is undefined.');
  return slotText(value);
}
