// A loopback server for each wire format. `provider-sdks.test.mjs` checks them against the official SDKs.
//
// A format writes a turn as a `whole` body, or as the `opening` and `closing` events of a stream. Each
// reports 20 tokens in and 9 out, in its own breakdown. `callsOf` and `resultsOf` read a request's body.

import { Agent, Team, tool } from 'praisonai';
import { captureWarnings, json, raw, recordingServer } from '../index.mjs';
import { anthropic } from './anthropic.mjs';
import { chat } from './chat.mjs';
import { gemini } from './gemini.mjs';
import { responses } from './responses.mjs';

export { anthropic, chat, gemini, responses };
export const FORMATS = [chat, responses, anthropic, gemini];

/** What a model says: a text, or `{ text, thought, calls, ending }`, where an ending is `limit` or `filter`. */
export const turnOf = (said) => ({
  text: '',
  calls: [],
  ...(typeof said === 'string' ? { text: said } : said),
});

export const eventsOf = (format, said) => [...format.opening(turnOf(said)), ...format.closing(turnOf(said))];

/** A call of `weather`. */
export const weatherIn = (city, id = `call_${city}`) => ({
  id,
  name: 'weather',
  arguments: JSON.stringify({ city }),
});

export const CITY = { type: 'object', properties: { city: { type: 'string' } } };

/** `script` lists the replies, of which the last repeats: what the model says, or a function such as `raw()` makes. */
export async function formatFixture(t, format, script) {
  const server = await recordingServer(t, (response, request, index) => {
    const reply = script[index] ?? script.at(-1);
    if (typeof reply === 'function') return reply(response, request);
    const streams = request.body.stream || request.url.includes('alt=sse');
    return (streams ? raw(eventsOf(format, reply).join('')) : json(format.whole(turnOf(reply))))(response);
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
    run: (task, options) => new Team({ agents: [agent(options)], tasks: [task], verbose: false }).run(),
  };
}
