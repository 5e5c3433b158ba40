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

/** Starts with its first request. */
const fixedWindow = (seconds) => (rate) => {
  let [endsAt, used] = [undefined, 0];
  return (now) => {
    endsAt ??= now;
    while (now >= endsAt) [endsAt, used] = [endsAt + seconds * 1000, 0];
    const limit = rate * seconds;
    return { limit, left: limit - used++, waitMs: endsAt - now, resetMs: endsAt - now };
  };
};

/** Each takes one request if it can, and gives what was left, the wait for one and the wait for all, in ms. */
const KINDS = {
  bucket: bucket(1),
  window: fixedWindow(1),
  minuteBucket: bucket(60),
  minuteWindow: fixedWindow(60),
  /** A limit of a minute that is enforced by the second, which its headers do not show. */
  bySecond(rate) {
    const take = bucket(1)(rate);
    return (now) => ({ ...take(now), unseen: 59 * rate });
  },
};

/** What a request takes of a limit. */
const COSTS = { requests: 1, tokens: PROMPT_TOKENS + tokensFor(0).length };

const message = 'Rate limit reached.';
const retryAfter = (waitMs) => `retry-after: ${Math.ceil(waitMs / 1000)}`;
const openAiError = { error: { message, code: 'rate_limit_exceeded' } };

/** The headers of every reply for one limit, and the body and headers of a refusal. */
const STYLES = {
  hint: { headers: () => [], refusal: (waitMs) => [openAiError, retryAfter(waitMs)] },
  openai: {
    headers: (unit, { limit, remaining, resetMs }) => [
      `x-ratelimit-limit-${unit}: ${limit}`,
      `x-ratelimit-remaining-${unit}: ${remaining}`,
      `x-ratelimit-reset-${unit}: ${Math.ceil(resetMs)}ms`,
    ],
    refusal: (waitMs) => [openAiError, retryAfter(waitMs), `retry-after-ms: ${Math.ceil(waitMs)}`],
  },
  anthropic: {
    headers: (unit, { limit, remaining, resetMs }) => [
      `anthropic-ratelimit-${unit}-limit: ${limit}`,
      `anthropic-ratelimit-${unit}-remaining: ${unit === 'tokens' ? Math.round(remaining / 1e3) * 1e3 : remaining}`,
      `anthropic-ratelimit-${unit}-reset: ${new Date(Date.now() + resetMs).toISOString().slice(0, 19)}Z`,
    ],
    refusal: (waitMs) => [
      { type: 'error', error: { type: 'rate_limit_error', message } },
      retryAfter(waitMs),
    ],
  },
  gemini: {
    headers: () => [],
    refusal(waitMs, unit) {
      const quotaId =
        unit === 'tokens'
          ? 'GenerateContentInputTokensPerModelPerMinute'
          : 'GenerateRequestsPerMinutePerProjectPerModel';
      // Its message has the exact wait, and its `retryDelay` only the whole seconds of that.
      const details = [
        { '@type': 'type.googleapis.com/google.rpc.QuotaFailure', violations: [{ quotaId }] },
        { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: `${Math.floor(waitMs / 1000)}s` },
      ];
      const text = `You exceeded your current quota. Please retry in ${(waitMs / 1000).toFixed(6)}s.`;
      return [{ error: { code: 429, message: text, status: 'RESOURCE_EXHAUSTED', details } }];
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
  const { limit, left, waitMs, resetMs, unseen = 0 } = take(now);
  const remaining = Math.max(0, Math.floor((unseen + (left < 1 ? left : left - 1)) * COSTS[unit]));
  const headers = STYLES[style].headers(unit, { limit: (unseen + limit) * COSTS[unit], remaining, resetMs });
  const sendWithHeaders = ([first, ...rest]) =>
    send([first.replace('\r\n', ['', ...headers, ''].join('\r\n')), ...rest]);
  (left < 1 ? refused : accepted).push(now);
  if (left >= 1) return handle({ ...request, path }, sendWithHeaders);
  const [body, ...more] = STYLES[style].refusal(waitMs, unit);
  headers.push(...more);
  sendWithHeaders([json(JSON.stringify(body), '429 Too Many Requests')]);
};
