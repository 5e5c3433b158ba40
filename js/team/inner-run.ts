// A task whose work is a team has a run of that team for each work item, with variables and results of its own.
import type { WorkId } from '../generated/wire';
import { Entries, giveSteps } from '../report/entries';
import { hasResult, type Entry, type TaskOutput } from '../report/report';
import { InFlight } from '../shared/in-flight';
import { setOwn } from '../shared/json';
import { Lists } from './lists';
import { hasRows, type Step } from './step';
import { innerVariables, type RunVariables } from './variables';

/** The size of the block in which an inner run numbers its visits, as in `src/core/ids.rs`. */
const BLOCK = 2 ** 24;

/** What a later handler sees of a result. */
export type Shown = Pick<TaskOutput, 'raw' | 'items' | 'counts'>;

/** What the handlers of one run of a team can see. */
export interface RunState {
  readonly variables: RunVariables;
  readonly results: Record<string, TaskOutput>;
  /** `item` is null for the visit itself. */
  shown(visit: number, item: number | null): Shown | undefined;
  listItem(visit: number, index: number): unknown;
}

/** Makes an entry the task's result for later handlers. After a failure, an earlier visit's result would be stale. */
export function updateResults(results: Record<string, TaskOutput>, entry: Entry): void {
  if (entry.status === 'failed') delete results[entry.name];
  else if (hasResult(entry)) setOwn(results, entry.name, entry);
}

/** What all the inner runs of one visit start from. */
interface Start {
  newVariables(): RunVariables;
  /** For a team with no handler, whose variables never change. */
  variables?: RunVariables;
}

export class InnerRun implements RunState {
  readonly outer: RunState;
  /** The work item that it is for. */
  readonly workId: WorkId;
  /** Of the nearest item that it runs for. */
  readonly index: number | null;
  /** The number of its first visit. */
  readonly first: number;
  readonly #step: Step;
  readonly #start: Start;
  readonly #entries = new Entries();
  #variables: RunVariables | undefined;
  #results: Record<string, TaskOutput> | undefined;
  #lists: Lists | undefined;

  constructor(outer: RunState, workId: WorkId, step: Step, start: Start, first: number) {
    this.outer = outer;
    this.workId = workId;
    this.index = workId.item ?? (outer instanceof InnerRun ? outer.index : null);
    this.#step = step;
    this.#start = start;
    this.first = first;
  }

  get variables(): RunVariables {
    const make = this.#start.newVariables;
    return (this.#variables ??= this.#step.team!.hasHandlers ? make() : (this.#start.variables ??= make()));
  }

  /** They begin as the outer team's, less its loops, which hold other rows. */
  get results(): Record<string, TaskOutput> {
    if (this.#results) return this.#results;
    const [{ results }, own] = [this.outer, (this.#results = {})];
    for (const name of Object.keys(results))
      if (!this.#step.team!.hiddenResults.has(name)) setOwn(own, name, results[name]);
    return own;
  }

  get lists(): Lists {
    return (this.#lists ??= new Lists());
  }

  /** That item, if it is from a list. */
  get item(): unknown {
    const { visit, item } = this.workId;
    if (item !== null) return this.outer.listItem(visit, item);
    return this.outer instanceof InnerRun ? this.outer.item : undefined;
  }

  get outermost(): WorkId {
    return this.outer instanceof InnerRun ? this.outer.outermost : this.workId;
  }

  isPartOf(run: InnerRun): boolean {
    return this === run || (this.outer instanceof InnerRun && this.outer.isPartOf(run));
  }

  shown(visit: number, item: number | null): Shown | undefined {
    if (visit >= this.first) return this.#entries.get(visit - this.first, item);
    return this.outer.shown(visit, item === null ? null : (this.workId.item ?? item));
  }

  listItem(visit: number, index: number): unknown {
    return this.#lists?.item(visit, index);
  }

  add(visit: number, item: number | null, step: Step, entry: Entry): void {
    this.#entries.add(visit - this.first, item, entry, step);
    if (item !== null) return;
    if (!hasRows(step) && this.index !== null) entry.index = this.index;
    if (this.#step.team!.hasHandlers) updateResults(this.results, entry);
  }

  /** A run that was cancelled has no `order`. */
  steps(order: number[] | undefined): Entry[] {
    return this.#entries.visits(order?.map((visit) => visit - this.first));
  }
}

/** The inner runs of one visit, by item. */
interface Visit {
  readonly runs: InFlight<InnerRun>;
  open: number;
}

/** Those that are under way within one run. */
export class InnerRuns {
  readonly #byBlock = new InFlight<InnerRun>();
  /** By the visit and the item that each is for. */
  readonly #byWork = new InFlight<Visit>();
  readonly #starts = new WeakMap<RunState, Map<number, Start>>();

  /** `undefined` for a visit of the outermost run. */
  of(visit: number): InnerRun | undefined {
    return this.#byBlock.get(Math.floor(visit / BLOCK));
  }

  for({ visit, item }: WorkId): InnerRun | undefined {
    return this.#byWork.get(visit)?.runs.get(item ?? 0);
  }

  open(outer: RunState, workId: WorkId, step: Step, first: number): void {
    const starts = this.#starts.get(outer) ?? new Map<number, Start>();
    const start = starts.get(workId.visit) ?? {
      newVariables: innerVariables(step.team!.variables ?? {}, outer.variables.values),
    };
    this.#starts.set(outer, starts.set(workId.visit, start));
    const run = new InnerRun(outer, workId, step, start, first);
    const visit = this.#byWork.get(workId.visit) ?? { runs: new InFlight(), open: 0 };
    this.#byBlock.set(first / BLOCK, run);
    this.#byWork.set(workId.visit, visit);
    visit.runs.set(workId.item ?? 0, run);
    visit.open++;
  }

  /** Gives the work item's entry its steps, if its team began. */
  close(workId: WorkId, entry: Entry, order: number[] | undefined): void {
    const run = this.for(workId);
    if (!run) return;
    giveSteps(entry, run.steps(order));
    this.#forget(run);
  }

  drop(workId: WorkId): void {
    const dropped = this.for(workId);
    for (const run of this.#byBlock.values()) if (dropped && run.isPartOf(dropped)) this.#forget(run);
  }

  #forget({ workId, first }: InnerRun): void {
    const visit = this.#byWork.get(workId.visit)!;
    this.#byBlock.delete(first / BLOCK);
    visit.runs.delete(workId.item ?? 0);
    if (--visit.open === 0) this.#byWork.delete(workId.visit);
  }
}
