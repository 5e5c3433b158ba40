// Only one machine needs a loop's file, so a leader that lacks it passes the run on.
import type { Job } from 'bullmq';
import type { RunStore } from './run-store';
import type { Served } from './serve';

/** How long a run whose leader died waits for a worker that has its file. */
const PATIENCE_MS = 5 * 60_000;

export class Succession {
  readonly #served: Served;
  readonly #hasLostLeader: boolean;

  constructor(served: Served, job: Job) {
    this.#served = served;
    this.#hasLostLeader = job.stalledCounter > 0;
  }

  /** Says whether this worker has been found to lack a file, and another may still have it. */
  async mustPass(store: RunStore): Promise<boolean> {
    const [lacks, cancel] = await store.read('live', [lacking(this.#served.id), 'cancel']);
    return Boolean(lacks) && !cancel && this.#isWorthWaiting(store, Number(lacks));
  }

  /** Notes that this worker lacks a file, and says whether to pass the run on. */
  async lacksFile(store: RunStore, call: string): Promise<boolean> {
    const field = lacking(this.#served.id);
    const since = Number((await store.read('live', [field]))[0] ?? Date.now());
    await store.write(call, ['HSET', 'live', [field, since]]);
    return this.#isWorthWaiting(store, since);
  }

  async #isWorthWaiting(store: RunStore, since: number): Promise<boolean> {
    const workers = await store.server.workers(this.#served.definition);
    const lacks = await store.read(
      'live',
      workers.map((name) => lacking(name.split(':').at(-1)!)),
    );
    return (this.#hasLostLeader || lacks.includes(null)) && Date.now() - since < PATIENCE_MS;
  }
}

function lacking(worker: string): string {
  return `lacks:${worker}`;
}
