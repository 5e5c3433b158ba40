// What a run has cost over all its calls, which each worker adds to as its replies come.
import { VERSION, type RunStore, type Write } from './run-store';

/** Redis adds whole numbers exactly. */
const PICODOLLARS = 1e12;

/** What one process has spent, and has yet to write. */
export class Spending {
  #picodollars = 0;
  #isUnknown = false;

  add(usd: number | null): void {
    if (usd === null) this.#isUnknown = true;
    else this.#picodollars += Math.round(usd * PICODOLLARS);
  }

  take(): Write[] {
    const writes: Write[] = [
      ['HINCRBY', 'state', this.#picodollars > 0 ? ['picodollars', this.#picodollars] : []],
      ['HSET', 'state', this.#isUnknown ? ['unpriced', 1] : []],
    ];
    [this.#picodollars, this.#isUnknown] = [0, false];
    return writes;
  }
}

export async function totalUsd(store: RunStore): Promise<number | null> {
  const [picodollars, unpriced, version] = await store.read('state', ['picodollars', 'unpriced', 'version']);
  // Version 1 kept no count.
  return unpriced || Number(version) < VERSION ? null : Number(picodollars ?? 0) / PICODOLLARS;
}
