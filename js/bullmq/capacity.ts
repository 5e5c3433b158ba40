// A worker takes more jobs only while its thread has time to spare, so heavy handlers spread over all workers.
import { performance } from 'node:perf_hooks';
import type { Worker } from 'bullmq';

const SAMPLE_MS = 10;
const IDLE_BELOW = 0.6;
const BUSY_ABOVE = 0.9;

export class Capacity {
  readonly #worker: Worker;
  readonly #most: number;
  #active = 0;
  #sampler: NodeJS.Timeout | undefined;
  #last = performance.eventLoopUtilization();

  constructor(worker: Worker, most: number) {
    this.#worker = worker;
    this.#most = most;
  }

  async during(job: () => Promise<void>): Promise<void> {
    this.#active++;
    if (!this.#sampler) {
      this.#last = performance.eventLoopUtilization();
      this.#sampler = setInterval(() => this.#adjust(), SAMPLE_MS).unref();
    }
    try {
      await job();
    } finally {
      this.#active--;
    }
  }

  #adjust(): void {
    const worker = this.#worker;
    const now = performance.eventLoopUtilization();
    const { utilization } = performance.eventLoopUtilization(now, this.#last);
    this.#last = now;
    if (this.#active === 0) {
      clearInterval(this.#sampler);
      this.#sampler = undefined;
      worker.concurrency = 1;
    } else if (utilization > BUSY_ABOVE) {
      worker.concurrency = Math.ceil(worker.concurrency / 2);
    } else if (
      utilization < IDLE_BELOW &&
      this.#active >= worker.concurrency &&
      this.#active < this.#most &&
      !worker.closing
    ) {
      worker.concurrency = Math.min(this.#most, this.#active * 2);
      // BullMQ looks at its concurrency again only when a job ends, or when it is resumed.
      void worker.pause(true);
      void worker.resume();
    }
  }
}
