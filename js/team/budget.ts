import type { BudgetSpec } from '../generated/wire';
import { pricesCheck, pricesSpec, type Prices } from '../model/prices';
import { amount, nested, type Check, type Checks } from '../shared/options';

/** What one call of `start()` or `run()` may spend. */
export interface Budget {
  /** Input and output together. */
  tokens?: number;
  requests?: number;
  /** Needs `prices` only for a model whose price is not known. */
  usd?: number;
  /** In place of the bundled prices: one price, or one for each model by name. */
  prices?: Prices;
}

const checks: Checks<Budget> = {
  tokens: amount,
  requests: amount,
  usd: amount,
  prices: pricesCheck,
};

export const budgetCheck: Check = nested(checks);

export function budgetSpec(budget: Budget | undefined): BudgetSpec | undefined {
  if (!budget) return undefined;
  const { tokens, requests, usd, prices } = budget;
  return { tokens, requests, usd, prices: pricesSpec(prices) };
}
