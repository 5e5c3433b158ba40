// Sums of tokens, requests and dollars.
import type { Usage } from '../generated/wire';

/** What a model says of one reply. */
export type TokenCounts = Partial<Omit<Usage, 'totalTokens' | 'requests' | 'searches' | 'usd'>>;

export const NO_USAGE: Usage = Object.freeze({
  inputTokens: 0,
  outputTokens: 0,
  totalTokens: 0,
  requests: 0,
  cachedInputTokens: 0,
  cacheWriteTokens: 0,
  reasoningTokens: 0,
  usd: 0,
});

/** Rounded as the engine's sums are, so that the order of adding makes no difference. */
export function addUsd(a: number | null, b: number | null): number | null {
  return a === null || b === null ? null : Math.round((a + b) * 1e12) / 1e12;
}

export function addUsage(a: Usage, b: Usage): Usage {
  const searches = (a.searches ?? 0) + (b.searches ?? 0);
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    totalTokens: a.totalTokens + b.totalTokens,
    requests: a.requests + b.requests,
    cachedInputTokens: a.cachedInputTokens + b.cachedInputTokens,
    cacheWriteTokens: a.cacheWriteTokens + b.cacheWriteTokens,
    reasoningTokens: a.reasoningTokens + b.reasoningTokens,
    ...(searches > 0 && { searches }),
    usd: addUsd(a.usd, b.usd),
  };
}

/** Release 0.1.0 stored only the first four counts. */
export function withBill(usage: Partial<Usage>): Usage {
  return { ...NO_USAGE, usd: usage.totalTokens ? null : 0, ...usage };
}
