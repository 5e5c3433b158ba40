// The user's own prices, in place of the bundled ones.
import { isRecord } from '../shared/json';
import { amount, check, type Check } from '../shared/options';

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
  /** US dollars for a thousand of the provider's web searches. Its list price unless set. */
  search?: number;
  /** For a reply that came in a batch. */
  batch?: Omit<Price, 'batch' | 'search'>;
}

/** One price, or one for each model by name. */
export type Prices = Price | Record<string, Price>;

function isPrice(value: unknown): value is Price {
  if (!isRecord(value)) return false;
  const {
    input,
    output,
    cachedInput = 0,
    cacheWrite = 0,
    cacheWrite1h = 0,
    search = 0,
    batch,
    ...rest
  } = value;
  return (
    [input, output, cachedInput, cacheWrite, cacheWrite1h, search].every((rate) => amount.test(rate)) &&
    (batch === undefined || (isPrice(batch) && batch.search === undefined)) &&
    Object.keys(rest).length === 0
  );
}

export const pricesCheck: Check = check(
  '{ input, output, cachedInput?, cacheWrite?, cacheWrite1h?, search?, batch? } in dollars per million tokens, or those by model name',
  (value) => {
    return (
      isPrice(value) ||
      (isRecord(value) && Object.keys(value).length > 0 && Object.values(value).every(isPrice))
    );
  },
);

export function pricesSpec(prices: Prices | undefined): Record<string, Price> {
  return isPrice(prices) ? { '*': prices } : (prices ?? {});
}
