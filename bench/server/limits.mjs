// Rate limits, one for each path, and a record of what each let through.
import { json } from './http.mjs';
import { PROMPT_TOKENS, tokensFor } from './script.mjs';

/** Holds `seconds` of the rate when it is full, and starts with one. */
const bucket = (seconds) => (rate) => {
  let fullAt;
  return (now) => {
    fullAt = Math.max(fullAt ?? now + (seconds - 1) * 1000, now);
    const left = rate * (seconds - (fullAt - now) / 1000);
    if (left >= 1) fullAt += 1000 / rate;
    return { limit: rate * seconds, left, waitMs: ((1 - left) * 1000) / rate, resetMs: fullAt - now };
  };
};

/** Each takes one request if it can, and gives what was left, the wait for one and the wait for all, in ms. */
const KINDS = {
  bucket: bucket(1),
  minute: bucket(60),
  window(rate) {
    let [endsAt, used] = [0, 0];
    return (now) => {
      if (now >= endsAt) [endsAt, used] = [now - (now % 1000) + 1000, 0];
      return { limit: rate, left: rate - used++, waitMs: endsAt - now, resetMs: endsAt - now };
    };
  },
};

/** What a request takes of a limit. */
const COSTS = { requests: 1, tokens: PROMPT_TOKENS + tokensFor(0).length };

const message = 'Rate limit reached.';
const hint = {
  headers: () => [],
  refusal: (seconds) => [{ error: { message, code: 'rate_limit_exceeded' } }, `retry-after: ${seconds}`],
};

/** The headers of every reply, and the body and headers of a refusal. */
const STYLES = {
  hint,
  openai: {
    ...hint,
    headers: (unit, { limit, remaining, resetMs }) => [
      `x-ratelimit-limit-${unit}: ${limit}`,
      `x-ratelimit-remaining-${unit}: ${remaining}`,
      `x-ratelimit-reset-${unit}: ${Math.ceil(resetMs)}ms`,
    ],
  },
  anthropic: {
    headers: (unit, { limit, remaining, resetMs }) => [
      `anthropic-ratelimit-${unit}-limit: ${limit}`,
      `anthropic-ratelimit-${unit}-remaining: ${remaining}`,
      `anthropic-ratelimit-${unit}-reset: ${new Date(Date.now() + resetMs).toISOString().slice(0, 19)}Z`,
    ],
    refusal: (seconds) => [
      { type: 'error', error: { type: 'rate_limit_error', message } },
      `retry-after: ${seconds}`,
    ],
  },
  gemini: {
    ...hint,
    refusal(seconds) {
      const details = [{ '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: `${seconds}s` }];
      return [{ error: { code: 429, message, status: 'RESOURCE_EXHAUSTED', details } }];
    },
  },
};

const ROUTE = /^\/limited\/(\w+)\/(\w+)\/(requests|tokens)\/(\d+)\/\w+(?=\/)/;
const limits = new Map();

/** Puts `handle` behind a limit for paths that start with `/limited/<kind>/<style>/<unit>/<rate>/<name>`. */
export const limited = (handle) => (request, send) => {
  const [prefix, kind, style, unit, rate] = ROUTE.exec(request.path) ?? [];
  if (!prefix) return handle(request, send);
  if (!limits.has(prefix)) limits.set(prefix, { take: KINDS[kind](Number(rate)), accepted: [], refused: [] });
  const { take, accepted, refused } = limits.get(prefix);
  const path = request.path.slice(prefix.length);
  if (path === '/record') return send([json(JSON.stringify({ accepted, refused }))]);

  const now = performance.now();
  const { limit, left, waitMs, resetMs } = take(now);
  const remaining = Math.max(0, Math.floor((left < 1 ? left : left - 1) * COSTS[unit]));
  const headers = STYLES[style].headers(unit, { limit: limit * COSTS[unit], remaining, resetMs });
  const sendWithHeaders = ([first, ...rest]) =>
    send([first.replace('\r\n', ['', ...headers, ''].join('\r\n')), ...rest]);
  (left < 1 ? refused : accepted).push(now);
  if (left >= 1) return handle({ ...request, path }, sendWithHeaders);
  const [body, ...more] = STYLES[style].refusal(Math.ceil(waitMs / 1000));
  headers.push(...more);
  sendWithHeaders([json(JSON.stringify(body), '429 Too Many Requests')]);
};
