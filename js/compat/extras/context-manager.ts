import { checkOptions, fraction, limit, positive, type Checks } from '../../shared/options';
import {
  completeItem,
  DEFAULT_RATIO,
  fitting,
  joined,
  tokensOf,
  type ContextItem,
  type NewContextItem,
} from './context-item';

export interface ContextManagerOptions {
  /** The most that `build()` gives. Default: 4000. */
  maxTokens?: number;
  /** Characters in a token. Default: 4. */
  tokenRatio?: number;
  /** `build()` leaves out items below this. Default: 0. */
  minPriority?: number;
}

const checks: Checks<ContextManagerOptions> = {
  maxTokens: limit,
  tokenRatio: positive,
  minPriority: fraction,
};

/** Pieces of text, of which it joins the most important that fit. */
export class ContextManager {
  readonly #items = new Map<string, ContextItem>();
  readonly #options: ContextManagerOptions;
  readonly #ratio: number;

  constructor(options: ContextManagerOptions = {}) {
    checkOptions('ContextManager', undefined, options, checks);
    this.#options = { ...options };
    this.#ratio = options.tokenRatio ?? DEFAULT_RATIO;
  }

  /** Adds an item, in place of any with its id. */
  add(given: NewContextItem): ContextItem {
    const item = completeItem('ContextManager', given);
    this.#items.set(item.id, item);
    return item;
  }

  getItems(): ContextItem[] {
    return [...this.#items.values()];
  }

  /** An estimate for all the items, whether or not they fit. */
  getTokenCount(): number {
    return tokensOf(this.getItems(), this.#ratio);
  }

  /** Whole items, in the order in which they were added. */
  build(): string {
    const { maxTokens, minPriority } = this.#options;
    const wanted = this.getItems().filter(({ priority }) => priority >= (minPriority ?? 0));
    return joined(fitting(wanted, (maxTokens ?? 4000) * this.#ratio, 'priority'));
  }

  clear(): void {
    this.#items.clear();
  }
}

export function createContextManager(options?: ContextManagerOptions): ContextManager {
  return new ContextManager(options);
}
