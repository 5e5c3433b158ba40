// A loopback server for each wire format. `provider-sdks.test.mjs` checks them against the official SDKs.
//
// A format writes a turn as a `whole` body, or as the `opening` and `closing` events of a stream. Each
// reports 20 tokens in and 9 out, in its own breakdown. `callsOf` and `resultsOf` read a request's body.

import { Agent, Team, tool } from 'praisonai';
import { captureWarnings, json, raw, recordingServer } from '../index.mjs';
import { anthropic } from './anthropic.mjs';
import { chat } from './chat.mjs';
import { gemini } from './gemini.mjs';
import { partFault } from './part-rules.mjs';
import { responses } from './responses.mjs';

export { anthropic, chat, gemini, responses };
export const FORMATS = [chat, responses, anthropic, gemini];

/** What a model says: a text, or `{ text, thought, commentary, calls, ending }`. An ending is `limit` or `filter`. */
export const turnOf = (said) => ({
  text: '',
  calls: [],
  ...(typeof said === 'string' ? { text: said } : said),
});

export const eventsOf = (format, said) => [...format.opening(turnOf(said)), ...format.closing(turnOf(said))];

/** A reply, whole or streamed as the request asks, whose bytes `edit` has changed. */
export const edited = (format, said, edit) => (response, request) => {
  const streams = request.body.stream || request.url.includes('alt=sse');
  if (streams) return raw(edit(eventsOf(format, said).join('')))(response);
  return raw(edit(JSON.stringify(format.whole(turnOf(said)))), { type: 'application/json' })(response);
};

/** A call of `weather`. */
export const weatherIn = (city, id = `call_${city}`) => ({
  id,
  name: 'weather',
  arguments: JSON.stringify({ city }),
});

export const CITY = { type: 'object', properties: { city: { type: 'string' } } };

/**
 * `script` lists the replies, of which the last repeats, or makes each from the request's body. A reply is what
 * the model says, or a function such as `raw()` makes. A malformed part of a user's message gets a 400.
 */
export async function formatFixture(t, format, script) {
  const server = await recordingServer(t, (response, request, index) => {
    const message = partFault(request);
    if (message) return json({ error: { type: 'invalid_request_error', message } }, 400)(response);
    const reply = Array.isArray(script) ? (script[index] ?? script.at(-1)) : script(request.body, request);
    return (typeof reply === 'function' ? reply : edited(format, reply, String))(response, request);
  });
  const agent = (options) =>
    new Agent({ instructions: 'help', verbose: false, ...format.options(server.origin), ...options });
  /** The arguments of each call that `weather` has run. */
  const ran = [];
  const weather = tool({
    name: 'weather',
    description: 'The weather in a city',
    parameters: CITY,
    execute: (args) => (ran.push(args), `Sunny in ${args.city}`),
  });
  return {
    server,
    agent,
    weather,
    ran,
    warnings: captureWarnings(t),
    bodies: () => server.requests.map(({ body }) => body),
    /** The report of a run of one task. */
    run: (task, options, teamOptions, runOptions) =>
      new Team({ agents: [agent(options)], tasks: [task], verbose: false, ...teamOptions }).run(
        undefined,
        runOptions,
      ),
  };
}
