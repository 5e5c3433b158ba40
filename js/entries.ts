// Collects how each visit and item ended, and lists them for the report.
import { setImmediate } from 'node:timers/promises';
import type { Place } from './generated/wire';
import { Entry, hasResult, type RunReport, type TaskOutput } from './report';

/** How much of a report is put together before the event loop gets a turn. */
const ENTRIES_PER_TURN = 10_000;

export class Entries {
  readonly #byVisit: Entry[] = [];
  #itemsByVisit: Map<number, Entry[]> | undefined;

  /** `item` is -1 for the visit itself. */
  get(visit: number, item: number): Entry | undefined {
    return item < 0 ? this.#byVisit[visit] : this.#itemsOf(visit)[item];
  }

  at({ visit, item }: Place): Entry | undefined {
    return this.get(visit, item ?? -1);
  }

  add(visit: number, item: number, entry: Entry): void {
    if (item < 0) this.#byVisit[visit] = entry;
    else this.#itemsOf(visit)[(entry.index = item)] = entry;
  }

  /** Gives a loop's own entry its items, and their joined text and values when someone asks. */
  closeLoop(visit: number, entry: Entry): void {
    const byIndex: (Entry | undefined)[] = this.#itemsOf(visit);
    // Items that were cancelled or never began leave holes.
    const items = (byIndex.includes(undefined) ? byIndex.filter(Boolean) : byIndex) as Entry[];
    entry.items = items;
    if (!hasResult(entry)) return;
    defineLazy(entry, 'raw', () =>
      items
        .filter(hasResult)
        .map(({ raw }) => raw)
        .join('\n\n'),
    );
    defineLazy(entry, 'parsed', () => items.map(({ parsed }) => parsed));
  }

  async list(order: number[]): Promise<Pick<RunReport, 'tasks' | 'outputs'>> {
    const tasks: TaskOutput[] = [];
    const outputs: string[] = [];
    const turnIsDue = (entry: TaskOutput, asOutput: boolean): boolean => {
      if (asOutput && (hasResult(entry) || entry.status === 'failed')) outputs.push(entry.raw);
      return tasks.push(entry) % ENTRIES_PER_TURN === 0;
    };
    for (const visit of order) {
      const entry = this.#byVisit[visit]!;
      // A loop that broke off has gaps, so its items would not line up with its input.
      const itemsStandIn =
        entry.items !== undefined && !entry.error && (hasResult(entry) || entry.status === 'failed');
      if (entry.items)
        for (const item of entry.items) if (turnIsDue(item, itemsStandIn)) await setImmediate();
      if (!itemsStandIn && turnIsDue(entry, true)) await setImmediate();
    }
    return { tasks, outputs };
  }

  #itemsOf(visit: number): Entry[] {
    let items = (this.#itemsByVisit ??= new Map()).get(visit);
    if (!items) this.#itemsByVisit.set(visit, (items = []));
    return items;
  }
}

function defineLazy(entry: Entry, key: 'raw' | 'parsed', make: () => unknown): void {
  let value: unknown;
  Object.defineProperty(entry, key, { get: () => (value ??= make()) });
}
