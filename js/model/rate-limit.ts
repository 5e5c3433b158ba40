import type { RateLimitSpec } from '../generated/wire';
import { amount, positive, type Checks } from '../shared/options';

export interface RateLimit {
  requestsPerMinute?: number;
  /** Input and output together. */
  tokensPerMinute?: number;
  /** Milliseconds to wait for a server that refuses every request for its rate limit. Default: 600,000, or 60,000 with a `fallback`. */
  maxWait?: number;
}

export const rateLimitChecks: Checks<RateLimit> = {
  requestsPerMinute: positive,
  tokensPerMinute: positive,
  maxWait: amount,
};

export function rateLimitSpec(limit: RateLimit | undefined): RateLimitSpec | undefined {
  return (
    limit && {
      requestsPerMinute: limit.requestsPerMinute,
      tokensPerMinute: limit.tokensPerMinute,
      maxWaitMs: limit.maxWait,
    }
  );
}
