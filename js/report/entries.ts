// Collects how each visit and item ended, and lists them for the report.
import { setImmediate } from 'node:timers/promises';
import type { Usage, WorkId } from '../generated/wire';
import { Entry, hasResult, type ItemCounts, type RunReport, type TaskOutput } from './report';
import { Partials } from './partials';
import { setOwn } from '../shared/json';
import { addUsage, NO_USAGE } from '../shared/usage';
import { defineOnRead } from '../shared/lazy';

/** How much of a report is put together before the event loop gets a turn. */
const ENTRIES_PER_TURN = 10_000;

const FAILURES_KEPT = 10;

/** All that is left of the items of a loop that keeps no results. */
interface Summary {
  counts: ItemCounts;
  failures: Entry[];
  /** When the first began. */
  startMs: number;
  usage: Usage;
}

export class Entries {
  #summaries: Map<number, Summary> | undefined;
  #partials: Map<number, Partials> | undefined;
  readonly #byVisit: Entry[] = [];
  #itemsByVisit: Map<number, Entry[]> | undefined;
  /** The visits of loops with a `sample`, whose indexes have gaps by design. */
  #sampled: Set<number> | undefined;

  /** `item` is null for the visit itself. */
  get(visit: number, item: number | null): Entry | undefined {
    return item === null ? this.#byVisit[visit] : this.#itemsOf(visit)[item];
  }

  /** The entries of these visits, or else of all that have ended. */
  visits(order: number[] | undefined): Entry[] {
    return (order?.map((visit) => this.#byVisit[visit]) ?? this.#byVisit).filter(
      (entry) => entry !== undefined,
    );
  }

  at({ visit, item }: WorkId): Entry | undefined {
    const failures = this.#summaries?.get(visit)?.failures;
    return failures?.find(({ index }) => index === item) ?? this.get(visit, item);
  }

  add(
    visit: number,
    item: number | null,
    entry: Entry,
    task: { loops: boolean; keepsResults: boolean; isSampled?: boolean; reduces?: 'whole' | 'groups' },
  ): void {
    if (item === null) {
      this.#byVisit[visit] = entry;
      if (task.isSampled) (this.#sampled ??= new Set()).add(visit);
      if (task.reduces) this.#closeReduce(visit, entry, task.reduces === 'groups');
      else if (task.loops) this.#closeLoop(visit, entry, task.keepsResults);
    } else if (entry.partial) this.#partialsOf(visit).add(Object.assign(entry, { index: item }));
    else if (task.keepsResults) this.#itemsOf(visit)[(entry.index = item)] = entry;
    else this.#count(visit, item, entry);
  }

  /** For an item that is not kept. */
  spend(visit: number, usage: Usage): void {
    const summary = this.#summaryOf(visit);
    summary.usage = addUsage(summary.usage, usage);
  }

  /** Counts an item in place of adding it. The first failures are kept. */
  #count(visit: number, item: number, entry: Entry): void {
    const summary = this.#summaryOf(visit);
    entry.index = item;
    summary.counts[entry.status]++;
    if (entry.usage.requests > 0) this.spend(visit, entry.usage);
    summary.startMs = Math.min(summary.startMs, entry.startMs);
    if (entry.status !== 'failed') return;
    // The failure that `start()` rejects with is the first of its code.
    summary.failures = [...summary.failures, entry]
      .toSorted((one, other) => one.index! - other.index!)
      .filter(
        ({ error }, at, all) =>
          at < FAILURES_KEPT || at === all.findIndex((first) => first.error?.code === error?.code),
      );
  }

  /** Gives a loop's own entry its items, and their joined text and values when someone asks. */
  #closeLoop(visit: number, entry: Entry, keptResults: boolean): void {
    if (!keptResults) {
      const summary = this.#summaryOf(visit);
      const startMs = Math.min(summary.startMs, entry.startMs);
      const usage = addUsage(entry.usage, summary.usage);
      return void Object.assign(entry, summary, { usage, startMs, durationMs: entry.startMs - startMs });
    }
    const byIndex: (Entry | undefined)[] = this.#itemsOf(visit);
    // Items that were cancelled or never began leave holes.
    const items = (byIndex.includes(undefined) ? byIndex.filter(Boolean) : byIndex) as Entry[];
    giveItems(entry, items);
  }

  /** As `#closeLoop`. Without groups, the entry becomes that of its one last call. */
  #closeReduce(visit: number, entry: Entry, isGrouped: boolean): void {
    const [items, partials] = [this.#itemsOf(visit), this.#partialsOf(visit)];
    items.forEach((item, at) => (items[at] = partials.addedTo(item)));
    const [last] = items;
    if (isGrouped) this.#closeLoop(visit, entry, true);
    else if (last) {
      const { status, error } = entry;
      Object.defineProperties(entry, Object.getOwnPropertyDescriptors(last));
      delete Object.assign(entry, { status, error }).index;
      if (!hasResult(entry)) Object.assign(entry, { raw: '', parsed: undefined });
    }
    partials.addRestTo(entry);
  }

  async list(order: number[]): Promise<Pick<RunReport, 'tasks' | 'outputs'>> {
    const tasks: TaskOutput[] = [];
    const outputs: string[] = [];
    const turnIsDue = (entry: TaskOutput, asOutput: boolean): boolean => {
      if (asOutput && (hasResult(entry) || entry.status === 'failed')) outputs.push(entry.raw);
      return tasks.push(entry) % ENTRIES_PER_TURN === 0;
    };
    if (order.length > ENTRIES_PER_TURN) await setImmediate();
    for (const visit of order) {
      const entry = this.#byVisit[visit]!;
      // A loop that broke off has gaps, so its items would not line up with its input.
      const itemsStandIn =
        entry.items !== undefined && !entry.error && (hasResult(entry) || entry.status === 'failed');
      const isSample = this.#sampled?.has(visit) ?? false;
      if (entry.items)
        for (const [at, item] of entry.items.entries()) {
          // Workers can leave a gap when a run stops, past which the outputs would not line up with the input.
          if (turnIsDue(item, itemsStandIn && (isSample || item.index === at))) await setImmediate();
        }
      if (!itemsStandIn && turnIsDue(entry, true)) await setImmediate();
    }
    return { tasks, outputs };
  }

  #partialsOf(visit: number): Partials {
    let partials = (this.#partials ??= new Map()).get(visit);
    if (!partials) this.#partials.set(visit, (partials = new Partials()));
    return partials;
  }

  #summaryOf(visit: number): Summary {
    let summary = (this.#summaries ??= new Map()).get(visit);
    if (!summary) {
      summary = {
        counts: { completed: 0, degraded: 0, failed: 0, skipped: 0, cancelled: 0 },
        failures: [],
        startMs: Infinity,
        usage: NO_USAGE,
      };
      this.#summaries.set(visit, summary);
    }
    return summary;
  }

  #itemsOf(visit: number): Entry[] {
    let items = (this.#itemsByVisit ??= new Map()).get(visit);
    if (!items) this.#itemsByVisit.set(visit, (items = []));
    return items;
  }
}

export function giveItems(entry: Entry, items: TaskOutput[]): void {
  entry.items = items;
  if (!hasResult(entry)) return;
  defineOnRead(entry, 'raw', () =>
    items
      .filter(hasResult)
      .map(({ raw, group }) => (group === undefined ? raw : `${group ?? '(none)'}:\n${raw}`))
      .join('\n\n'),
  );
  defineOnRead(entry, 'parsed', () => items.map(({ parsed }) => parsed));
}

/**
 * For a task whose work is a team. One that failed keeps the last result of each step. In any other, a result
 * from before a step's failure would pass as its latest.
 */
export function giveSteps(entry: Entry, steps: TaskOutput[]): void {
  const parsed: Record<string, unknown> = {};
  for (const step of steps) {
    if (hasResult(step)) setOwn(parsed, step.name, valueOf(step));
    else if (step.status === 'failed' && hasResult(entry)) delete parsed[step.name];
  }
  entry.parsed = parsed;
  entry.steps = steps;
}

function valueOf(entry: TaskOutput): unknown {
  if (entry.items) return entry.items.map((item) => (hasResult(item) ? valueOf(item) : undefined));
  return entry.parsed === undefined ? entry.raw : entry.parsed;
}
