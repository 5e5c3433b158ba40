// What the partial calls of a `reduce` took. The report has that on the result that they led to.
import { addUsage } from '../shared/usage';
import { Entry, type TaskOutput } from './report';

type Cost = Pick<TaskOutput, 'usage' | 'resumed' | 'startMs' | 'durationMs'>;

export class Partials {
  readonly #byGroup = new Map<TaskOutput['group'], Cost>();

  add(partial: Entry): void {
    const { group, usage, resumed, startMs, durationMs } = partial;
    const known = this.#byGroup.get(group);
    this.#byGroup.set(group, known ? sum(known, partial) : { usage, resumed, startMs, durationMs });
  }

  /** A copy, since listeners have been given the entry of the last call, as of each partial one. */
  addedTo(last: Entry): Entry {
    const cost = this.#byGroup.get(last.group);
    if (!cost) return last;
    this.#byGroup.delete(last.group);
    const copy: Entry = Object.create(Entry.prototype, Object.getOwnPropertyDescriptors(last));
    return Object.assign(copy, sum(cost, last));
  }

  /** For the groups whose last call was never reached. */
  addRestTo(whole: Entry): void {
    for (const cost of this.#byGroup.values()) Object.assign(whole, sum(cost, whole));
  }
}

function sum(one: Cost, other: Cost): Cost {
  const usage = addUsage(one.usage, other.usage);
  const startMs = Math.min(one.startMs, other.startMs);
  const endMs = Math.max(one.startMs + one.durationMs, other.startMs + other.durationMs);
  return { usage, resumed: one.resumed && other.resumed, startMs, durationMs: endMs - startMs };
}
