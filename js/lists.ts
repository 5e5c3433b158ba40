// The lists that a run loops over. Items stay here, so that handlers get the very objects.
import type { ListedItem, OpenedList } from './generated/wire';
import { show } from './options';
import { slotText, valueAt, type Variables } from './variables';
import { describe } from './errors';

interface List {
  id: number;
  items: readonly unknown[];
  /** What the task needs of each item. `''` is the whole item. */
  paths: string[];
}

export class Lists {
  readonly #byVisit = new Map<number, List>();
  /** The latest list of each variable. */
  readonly #byVariable = new Map<string, List>();

  open(
    visit: number,
    variables: Variables,
    variable: string,
    paths: string[],
  ): Omit<OpenedList, 'publisher'> {
    const value = valueAt(variables, variable);
    if (!Array.isArray(value)) {
      const found =
        value === undefined ? 'which is not a run variable' : `which is ${show(value)}, not an array`;
      throw new TypeError(`loopOver names "${variable}", ${found}.`);
    }
    const absent = paths.find((path) => path && value.every((item) => valueAt(item, path) === undefined));
    if (absent && value.length > 0)
      throw new TypeError(`No item of "${variable}" has the field "${absent}".`);

    const last = this.#byVariable.get(variable);
    const same =
      last?.items.length === value.length && last.items.every((item, at) => Object.is(item, value[at]));
    // A copy, so that a handler that changes the list does not shift the items under the loop.
    const list = { ...(same ? last : { id: visit, items: [...value] }), paths };
    this.#byVisit.set(visit, list);
    this.#byVariable.set(variable, list);
    return { id: list.id, length: value.length };
  }

  item(visit: number, index: number): unknown {
    return this.#byVisit.get(visit)?.items[index];
  }

  batch(visit: number, from: number, mostItems: number, mostBytes: number): ListedItem[] {
    const { items, paths } = this.#byVisit.get(visit)!;
    const batch: ListedItem[] = [];
    let bytes = 0;
    for (const item of items.slice(from, from + mostItems)) {
      try {
        const texts = paths.map((path) => textOf(item, path));
        for (const text of texts) bytes += text.length;
        batch.push(texts);
      } catch (error) {
        batch.push(`The item cannot go into the prompt: ${describe(error)}`);
      }
      if (bytes >= mostBytes) break;
    }
    return batch;
  }
}

function textOf(item: unknown, path: string): string {
  const value = path ? valueAt(item, path) : item;
  if (value === undefined) throw new TypeError(path ? `it has no field "${path}".` : 'it is undefined.');
  return slotText(value);
}
