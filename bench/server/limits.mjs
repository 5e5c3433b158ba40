// Rate limits, one for each path, and a record of what each let through.
import { json } from './http.mjs';

/** Each takes one request if it can, and gives what is left, the wait for one and the wait for all, in ms. */
const KINDS = {
  bucket(rate) {
    let fullAt = 0;
    return (now) => {
      fullAt = Math.max(fullAt, now);
      const left = rate * (1 - (fullAt - now) / 1000);
      if (left >= 1) fullAt += 1000 / rate;
      return { left, waitMs: ((1 - left) * 1000) / rate, resetMs: fullAt - now };
    };
  },
  window(rate) {
    let [endsAt, used] = [0, 0];
    return (now) => {
      if (now >= endsAt) [endsAt, used] = [now - (now % 1000) + 1000, 0];
      return { left: rate - used++, waitMs: endsAt - now, resetMs: endsAt - now };
    };
  },
};

const ROUTE = /^\/limited\/(bucket|window)\/(headers|hint)\/(\d+)\/\w+(?=\/)/;
const REFUSAL = JSON.stringify({ error: { message: 'Rate limit reached.', code: 'rate_limit_exceeded' } });
const limits = new Map();

/** Puts `handle` behind a limit for paths that start with `/limited/<kind>/<tells>/<rate>/<name>`. */
export const limited = (handle) => (request, send) => {
  const [prefix, kind, tells, rate] = ROUTE.exec(request.path) ?? [];
  if (!prefix) return handle(request, send);
  if (!limits.has(prefix)) limits.set(prefix, { take: KINDS[kind](Number(rate)), accepted: [], refused: [] });
  const { take, accepted, refused } = limits.get(prefix);
  const path = request.path.slice(prefix.length);
  if (path === '/record') return send([json(JSON.stringify({ accepted, refused }))]);

  const now = performance.now();
  const { left, waitMs, resetMs } = take(now);
  const headers = left < 1 ? [`retry-after: ${Math.ceil(waitMs / 1000)}`] : [];
  if (tells === 'headers') {
    headers.push(
      `x-ratelimit-limit-requests: ${rate}`,
      `x-ratelimit-remaining-requests: ${Math.max(0, Math.floor(left - 1))}`,
      `x-ratelimit-reset-requests: ${Math.ceil(resetMs)}ms`,
    );
  }
  const sendWithHeaders = ([first, ...rest]) =>
    send([first.replace('\r\n', ['', ...headers, ''].join('\r\n')), ...rest]);
  (left < 1 ? refused : accepted).push(now);
  if (left < 1) sendWithHeaders([json(REFUSAL, '429 Too Many Requests')]);
  else handle({ ...request, path }, sendWithHeaders);
};
