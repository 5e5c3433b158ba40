import type { BudgetSpec } from '../generated/wire';
import { isRecord } from '../shared/json';
import { amount, check, nested, type Check, type Checks } from '../shared/options';

/** US dollars for a million tokens. */
export interface Price {
  input: number;
  output: number;
  /** Input that is read from the provider's cache. As `input` unless set. */
  cachedInput?: number;
  /** Input that is written to it. As `input` unless set. */
  cacheWrite?: number;
  /** Input that is written to it for an hour. As `cacheWrite` unless set. */
  cacheWrite1h?: number;
  /** For a reply that came in a batch. */
  batch?: Omit<Price, 'batch'>;
}

/** What one call of `start()` or `run()` may spend. */
export interface Budget {
  /** Input and output together. */
  tokens?: number;
  requests?: number;
  /** Needs `prices` only for a model whose price is not known. */
  usd?: number;
  /** In place of the bundled prices: one price, or one for each model by name. */
  prices?: Price | Record<string, Price>;
}

function isPrice(value: unknown): value is Price {
  if (!isRecord(value)) return false;
  const { input, output, cachedInput = 0, cacheWrite = 0, cacheWrite1h = 0, batch, ...rest } = value;
  return (
    [input, output, cachedInput, cacheWrite, cacheWrite1h].every((rate) => amount.test(rate)) &&
    (batch === undefined || isPrice(batch)) &&
    Object.keys(rest).length === 0
  );
}

const checks: Checks<Budget> = {
  tokens: amount,
  requests: amount,
  usd: amount,
  prices: check(
    '{ input, output, cachedInput?, cacheWrite?, cacheWrite1h?, batch? } in dollars per million tokens, or those by model name',
    (value) => {
      return (
        isPrice(value) ||
        (isRecord(value) && Object.keys(value).length > 0 && Object.values(value).every(isPrice))
      );
    },
  ),
};

export const budgetCheck: Check = nested(checks);

export function budgetSpec(budget: Budget | undefined): BudgetSpec | undefined {
  if (!budget) return undefined;
  const { tokens, requests, usd, prices } = budget;
  return { tokens, requests, usd, prices: isPrice(prices) ? { '*': prices } : (prices ?? {}) };
}
