import { optionError } from '../../shared/errors';
import {
  amount,
  checkArgument,
  checkOptions,
  count,
  limit,
  name,
  oneOf,
  show,
  type Checks,
} from '../../shared/options';

export interface ContextBudgeterOptions {
  /** Default: 8000. */
  totalBudget?: number;
  /** Kept back for the answer. Default: 0. */
  responseReserve?: number;
  /** Who gets less when too much is asked for: the lowest priority, all alike, or with `'fixed'` the latest. Default: `'priority'`. */
  strategy?: 'priority' | 'proportional' | 'fixed';
}

export interface Allocation {
  readonly id: string;
  readonly name: string;
  readonly priority: number;
  readonly requested: number;
  /** Its share. A later allocation can shrink it, but never below `used`. */
  tokens: number;
  used: number;
}

const checks: Checks<ContextBudgeterOptions> = {
  totalBudget: limit,
  responseReserve: count,
  strategy: oneOf('priority', 'proportional', 'fixed'),
};

const sum = (all: Allocation[], key: 'requested' | 'tokens' | 'used'): number =>
  all.reduce((total, one) => total + one[key], 0);

/** Shares out a number of tokens among the parts of a prompt. */
export class ContextBudgeter {
  readonly #allocations: Allocation[] = [];
  readonly #total: number;
  readonly #reserved: number;
  readonly #strategy: ContextBudgeterOptions['strategy'];

  constructor(options: ContextBudgeterOptions = {}) {
    checkOptions('ContextBudgeter', undefined, options, checks);
    this.#total = options.totalBudget ?? 8000;
    this.#reserved = options.responseReserve ?? 0;
    this.#strategy = options.strategy ?? 'priority';
    if (this.#reserved > this.#total)
      throw optionError('ContextBudgeter: responseReserve is more than totalBudget.');
  }

  allocate(source: string, tokens: number, priority = 0): Allocation {
    checkArgument('ContextBudgeter', 'the name', source, name);
    checkArgument('ContextBudgeter', 'tokens', tokens, count);
    checkArgument('ContextBudgeter', 'priority', priority, amount);
    const added = { id: crypto.randomUUID(), name: source, priority, requested: tokens, tokens: 0, used: 0 };
    this.#allocations.push(added);
    this.#shareOut();
    return added;
  }

  /** Takes tokens from an allocation. If it has too few it takes none, and gives `false`. */
  use(id: string, tokens: number): boolean {
    checkArgument('ContextBudgeter', 'tokens', tokens, count);
    const allocation = this.#allocations.find((one) => one.id === id);
    if (!allocation) throw optionError(`ContextBudgeter: no allocation has the id ${show(id)}.`);
    if (allocation.used + tokens > allocation.tokens) return false;
    allocation.used += tokens;
    return true;
  }

  /** What is neither reserved nor allocated. */
  getAvailable(): number {
    return this.#total - this.#reserved - sum(this.#allocations, 'tokens');
  }

  getStats(): Record<'total' | 'reserved' | 'allocated' | 'used' | 'available', number> {
    const [allocated, used] = [sum(this.#allocations, 'tokens'), sum(this.#allocations, 'used')];
    return { total: this.#total, reserved: this.#reserved, allocated, used, available: this.getAvailable() };
  }

  #shareOut(): void {
    const all = this.#allocations;
    let free = this.#total - this.#reserved - sum(all, 'used');
    const [room, wanted] = [free, sum(all, 'requested') - sum(all, 'used')];
    const isScaled = this.#strategy === 'proportional' && wanted > room;
    for (const one of this.#strategy === 'priority' ? all.toSorted((a, b) => b.priority - a.priority) : all) {
      const lacking = one.requested - one.used;
      const more = Math.min(free, isScaled ? Math.floor((lacking * room) / wanted) : lacking);
      one.tokens = one.used + more;
      free -= more;
    }
  }
}

export function createContextBudgeter(options?: ContextBudgeterOptions): ContextBudgeter {
  return new ContextBudgeter(options);
}
