// Gathers a job's writes, and brings back how its call stands.
import type { RunStore, Standing, Write } from './run-store';

/** A worker that dies loses what it finished in this long. */
const GATHER_MS = 20;
const HEARTBEAT_MS = 200;

export class Outbox {
  readonly #store: RunStore;
  readonly #call: string;
  readonly #take: () => Write[];
  readonly #onStanding: (standing: Standing) => void;
  readonly #onFailure: (error: unknown) => void;
  readonly #heartbeat = setInterval(() => this.#unanswered === 0 && this.#send(), HEARTBEAT_MS);
  #gathering: NodeJS.Timeout | undefined;
  #unanswered = 0;

  /** `take` gives what has yet to be written. */
  constructor(
    store: RunStore,
    call: string,
    listener: { take(): Write[]; onStanding(standing: Standing): void; onFailure(error: unknown): void },
  ) {
    this.#store = store;
    this.#call = call;
    ({ take: this.#take, onStanding: this.#onStanding, onFailure: this.#onFailure } = listener);
  }

  soon(): void {
    this.#gathering ??= setTimeout(() => this.#send(), GATHER_MS);
  }

  async flush(...more: Write[]): Promise<void> {
    clearTimeout(this.#gathering);
    this.#gathering = undefined;
    this.#unanswered++;
    try {
      this.#onStanding(await this.#store.write(this.#call, ...this.#take(), ...more));
    } finally {
      this.#unanswered--;
    }
  }

  close(): void {
    clearTimeout(this.#gathering);
    clearInterval(this.#heartbeat);
  }

  #send(): void {
    this.flush().catch(this.#onFailure);
  }
}
