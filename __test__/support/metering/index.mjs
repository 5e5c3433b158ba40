// One loopback server that plays OpenAI, Anthropic and Gemini, live and in batches, and bills by their published
// rules. It shares no code with the package. `models/metering.test.mjs` checks it against the official SDKs.
//
//   const server = await meteringServer(t, { script: ({ last }) => `Seen: ${last}` });
//   const agent = new Agent({ instructions, ...server.options('claude-haiku-5-5') });
//
// Models: gpt-6-luna (breakpoints), gpt-4o-mini (automatic cache), claude-haiku-5-5, claude-sonnet-5-5 and
// gemini-3.8-flash (automatic, from 4,096 tokens). A token is four bytes of a block's text, rounded up, and a
// picture or file is 1,000. Not played: rate limits, API keys, searches and Gemini's `cachedContents`.
//
// Options
//   script     A reply, a list of replies of which the last repeats, or `async (request) => reply`. Default 'ok'.
//              A reply is a text; a turn `{ text, thought, calls, ending, reasoningTokens, tier }`, as in
//              `formats/`; a free failure `{ status, message, code, headers }`; or, live only, a free
//              `(response, request) => {}` such as `raw()` makes. In a batch, `{ status, code, unsent: true }` is
//              OpenAI's row with an `error` and no response, and `{ lost: true }` leaves the row out of the results.
//   latencyMs  A number or `(request) => number`, before a live answer begins. Default 10. What a call writes to
//              the cache can be read only from then on. To be sure that calls overlap, await `received` in the script.
//   keyOf      `(request) => key`: what counts as the same prompt. Default: its whole text.
//   models     More models, such as `{ 'my-model': MODELS['gpt-4o-mini'] }`. Any other name is a 404.
//   record     False keeps no `requests` or `steps`.
//   batch      The settings below. They stay open to change as `server.batch`.
//     hold            True leaves each batch running until the test ends it. Otherwise it completes after `takesMs` (0).
//     cacheHitRate    The share of rows that can read the cache (1). The others write as if it were empty.
//     maxRows, maxBytes, pageSize   Lower limits for one batch, and for one page of a list.
//     queueTokens     A full queue: OpenAI's batch turns `failed` after its creation, and Gemini answers 429.
//     queueRows, queueJobs          The same for Anthropic and for Gemini: 429.
//     cancelKeepsRows True has a cancelled Gemini job return its finished rows, which its docs leave open.
//     onStep          `async ({ step, when, provider, batch }) => action`. A step is upload, create, poll, list,
//                     cancel, download, file or delete. `when` is 'before' it takes effect, 'after' that but before
//                     the answer, or 'midway' through a download (also of Gemini's inline results). The action
//                     'drop' cuts the connection there, and a failure `{ status }` is sent in place of the answer.
//
// The server
//   origin, options(model)   Its address, and an agent's `llm`, `baseUrl` and `apiKey` for it.
//   bill()          `{ usd, listUsd, calls, batchCalls, input, read, written, longWritten, output, reasoning }`.
//                   `input` includes `read` and `written`, `written` includes `longWritten` (1 h or 12 h), and
//                   `output` includes `reasoning`. `listUsd` prices each distinct prompt once, with no discount.
//   least({ shared, tier })  The least that the distinct prompts could cost if `shared` tokens of each are the same.
//                   `tier` is 'batch', 'flex' or 'priority'. `leastCost` does it for calls that were never sent.
//   timesBilled()   A Map from each prompt's key to how often it was billed. A call that only warms is left out.
//   requests        Each model request, live or of a batch: `{ index, format, model, body, prompt, last }`, where
//                   `last` is the last message's text; live, `url` and `headers`; in a batch, `batch` and the row's
//                   `id`; once billed, `usage`, `tier` and `usd`. A format is chat, responses, anthropic or gemini.
//   steps           Each request to a batch API: `{ step, provider, url, headers }`.
//   batches         Each batch: `{ id, provider, state, rows }`, with async `answer(count)`, which answers and bills
//                   that many more rows, `finish()` and `expire()`. A state is running, completed, expired, cancelled
//                   or failed. Results come shuffled. An expired Gemini job returns none.
//   received(count), created(count)   Resolve once that many model requests have come, or to the count-th batch.
//   advance(ms)     Moves the clock by which cache entries lapse and batches expire.

import { EventEmitter, once } from 'node:events';
import http from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { listen } from '../server.mjs';
import { anthropicRoutes } from './anthropic-batches.mjs';
import { accountOf, batchStore, refusal } from './batches.mjs';
import { geminiRoutes } from './gemini-batches.mjs';
import { meter, providerOf } from './meter.mjs';
import { openaiRoutes } from './openai-batches.mjs';
import { errorBody, streamedAnswer, wholeAnswer } from './wire.mjs';

export { MODELS, costOf, leastCost, tokensIn } from './prices.mjs';

const LIVE = Object.entries({
  chat: /^POST .*\/chat\/completions$/,
  responses: /^POST .*\/responses$/,
  anthropic: /^POST .*\/messages$/,
  gemini: /^POST .*\/models\/([^/]+):(generateContent|streamGenerateContent)$/,
});

function send(response, body, status = 200, headers) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}
const fail = (response, provider, failure) =>
  send(response, errorBody(provider, failure), failure.status, failure.headers);

function parsed(bytes) {
  try {
    return JSON.parse(bytes);
  } catch {
    throw refusal(400, 'The body is not JSON.');
  }
}

/** Starts the server. `t` is a test, or anything with an `after(close)`. */
export async function meteringServer(t, options = {}) {
  const { latencyMs = 10, record = true, batch: settings = {} } = options;
  let ahead = 0;
  const now = () => Date.now() + ahead;
  const news = new EventEmitter().setMaxListeners(0);
  const { answer, seen, ...ledger } = meter(options, now);
  const announced = (request, conditions) => {
    queueMicrotask(() => news.emit('news'));
    return answer(request, conditions);
  };
  const store = batchStore({ answer: announced }, settings, now);
  const steps = [];
  const routes = Object.entries({
    anthropic: anthropicRoutes,
    gemini: geminiRoutes,
    openai: openaiRoutes,
  }).flatMap(([provider, routesOf]) =>
    routesOf(store).map(([step, pattern, handle]) => ({ provider, step, pattern, handle })),
  );

  async function live([format, pattern], { line, url, headers, json }, response) {
    const body = json();
    const [, model = body.model, method] = pattern.exec(line);
    const request = { format, model, url, headers, body };
    const wait = () => {
      const ms = typeof latencyMs === 'function' ? latencyMs(request) : latencyMs;
      return ms > 0 && sleep(ms);
    };
    const { turn, failure, raw } = await announced(request, { wait });
    if (raw) return raw(response, request);
    if (failure) return fail(response, providerOf(format), failure);
    if (!body.stream && method !== 'streamGenerateContent') return send(response, wholeAnswer(request, turn));
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(streamedAnswer(request, turn));
  }

  async function batchStep({ provider, step, pattern, handle }, call, response) {
    if (record) steps.push({ step, provider, url: call.url, headers: call.headers });
    const named = pattern.exec(call.line).groups;
    let batch = named?.batch && store.find(provider, named.batch);
    async function stopped(when) {
      const action = await settings.onStep?.({
        step: when === 'midway' ? 'download' : step,
        when,
        provider,
        batch,
      });
      if (action !== 'drop' && !action?.status) return false;
      if (action === 'drop' || when === 'midway') response.destroy();
      else fail(response, provider, action);
      return true;
    }

    if (await stopped('before')) return;
    const reply = await handle({ ...call, ...named, batch });
    batch ??= reply.batch;
    if (step === 'create') batch.account = accountOf(call);
    news.emit('news');
    if (await stopped('after')) return;
    if (reply.body) return send(response, reply.body, 200, reply.headers);
    const bytes = Buffer.from(reply.results);
    const half = bytes.length >> 1;
    response.writeHead(200, {
      'content-type': 'application/octet-stream',
      'content-length': bytes.length,
      ...reply.headers,
    });
    await new Promise((resolve) => response.once('close', resolve).write(bytes.subarray(0, half), resolve));
    if (!(await stopped('midway'))) response.end(bytes.subarray(half));
  }

  async function respond({ method, url, headers }, bytes, response) {
    const { pathname, searchParams: query } = new URL(url, origin);
    // Gemini's SDK defaults to /v1, where only its key tells its files and batches from OpenAI's.
    const line = `${method} ${headers['x-goog-api-key'] ? pathname.replace('/v1/', '/v1beta/') : pathname}`;
    const call = { line, url, headers, query, bytes, origin, json: () => parsed(bytes) };
    const format = LIVE.find(([, pattern]) => pattern.test(line));
    const route = format ? undefined : routes.find(({ pattern }) => pattern.test(line));
    try {
      if (!format && !route) throw refusal(404, `Nothing is at ${line}.`);
      await (format ? live(format, call, response) : batchStep(route, call, response));
    } catch (error) {
      // Anything but a refusal is a fault of the test's script or hook, and fails the test.
      if (!error.status) throw error;
      fail(response, route?.provider ?? providerOf(format?.[0]), error);
    }
  }

  const server = http.createServer({ keepAliveTimeout: 60_000 }, (incoming, response) => {
    const pieces = [];
    incoming.on('data', (piece) => pieces.push(piece));
    incoming.on('end', () => respond(incoming, Buffer.concat(pieces), response));
  });
  const origin = `http://127.0.0.1:${await listen(t, server)}`;
  const until = async (met) => {
    while (!met()) await once(news, 'news');
    return met();
  };

  return {
    ...ledger,
    origin,
    steps,
    batch: settings,
    batches: store.all,
    options: (llm) => ({
      // A loopback server has a provider's prices only for a name that says whose model it is.
      llm: `${{ claude: 'anthropic', gemini: 'google' }[llm.split('-')[0]] ?? 'openai'}/${llm}`,
      apiKey: 'test-key',
      baseUrl: /^(claude|gemini)/.test(llm) ? origin : `${origin}/v1`,
    }),
    received: (count) => until(() => seen() >= count),
    created: (count) => until(() => store.all[count - 1]),
    advance: (ms) => void (ahead += ms),
  };
}
