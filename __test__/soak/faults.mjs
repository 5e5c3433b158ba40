// The ways that a model server misbehaves. Each is `(exchange) => reply`, with an optional test of where it applies.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { anthropic, chat, eventsOf, gemini, responses, turnOf } from '../support/formats/index.mjs';
import { namedEvent } from '../support/formats/pieces.mjs';
import { DONE, chunk, json, raw, silence } from '../support/index.mjs';

const PAGE = '<html><head><title>Bad Gateway</title></head><body>The upstream is down.</body></html>';

const whole = ({ format, turn }) => format.whole(turn);
const events = ({ format, turn }) => eventsOf(format, turn).map((one) => one.replaceAll('\r', ''));
const opening = ({ format, turn }) => format.opening(turn).join('');
const closing = ({ format, turn }) => format.closing(turn);
const body = (exchange) => (exchange.streams ? events(exchange).join('') : JSON.stringify(whole(exchange)));
const withFiller = (filler) => (exchange) => raw(filler + events(exchange).join(filler));
const says = (exchange, more) => raw(body({ ...exchange, turn: { ...exchange.turn, ...more } }));

function someEvents({ format, turn, random }) {
  const all = format.opening(turn);
  return all.slice(0, 1 + random.below(all.length)).join('');
}

function someBytes(exchange) {
  const bytes = Buffer.from(body(exchange));
  return bytes.subarray(0, exchange.random.below(bytes.length));
}

/** Sends about 60 pieces, of which most end inside an event and some inside a letter. */
const trickle = (exchange) => async (response) => {
  const bytes = Buffer.from(body(exchange));
  for (let at = 0; at < bytes.length && !response.destroyed; await nextTurn()) {
    const size = 1 + exchange.random.below(exchange.random.pick([3, Math.ceil(bytes.length / 15)]));
    response.write(bytes.subarray(at, (at += size)));
  }
  response.end();
};

/** Each event is an HTTP chunk, and all arrive together. */
const burst = (exchange) => (response) => {
  for (const one of events(exchange)) response.write(one);
  response.end();
};

const reset = (bytes) => async (response) => {
  if (bytes) await raw(bytes, { finish: 'hold' })(response);
  response.socket?.resetAndDestroy();
};

/** A stream of calls, in which `alter` rewrites the two pieces of each. */
const callPieces =
  (alter, reason = 'tool_calls') =>
  ({ turn }) => {
    const pieces = turn.calls.flatMap(({ id, name, arguments: text }, index) =>
      [
        { index, id, type: 'function', function: { name, arguments: text.slice(0, 4) } },
        { index, function: { arguments: text.slice(4) } },
      ].map((piece) => ({ ...piece, ...alter(id) })),
    );
    return raw([...pieces.map((piece) => chunk({ tool_calls: [piece] })), chunk({}, reason), DONE]);
  };

const withArguments = (text) => (exchange) =>
  says(exchange, { calls: exchange.turn.calls.map((call) => ({ ...call, arguments: text })) });

const wrapped = (wrap) => (exchange) => says(exchange, { text: wrap(exchange.turn.text) });

const refusal =
  (status, code, headers, details) =>
  ({ tag }) =>
    json({ error: { message: `Refused [${tag}]`, type: code, code, details } }, status, headers);

const rateLimit = (headers, details) => (exchange) =>
  refusal(429, 'rate_limit_error', headers(), details)(exchange);

const inASecond = () => new Date(Date.now() + 1000);

const streams = (exchange) => exchange.streams;
const callsTools = ({ turn }) => turn.calls.length > 0;
const streamsChatCalls = (exchange) => streams(exchange) && callsTools(exchange) && exchange.format === chat;
const wantsJson = ({ kind }) => kind === 'json';
const speaks =
  (...formats) =>
  ({ format }) =>
    formats.includes(format);

/** After these, the first attempt must give the right answer. */
export const HARMLESS = {
  'no fault': [(exchange) => raw(body(exchange))],
  'reasoning apart from the answer': [(exchange) => says(exchange, { thought: 'Let me see.' })],
  'trickled bytes': [trickle],
  'a burst of chunks': [burst, streams],
  'CRLF line endings': [(exchange) => raw(body(exchange).replaceAll('\n', '\r\n')), streams],
  'CR line endings': [(exchange) => raw(body(exchange).replaceAll('\n', '\r')), streams],
  'comments as keep-alives': [withFiller(': working\n\n\n'), streams],
  'empty data as keep-alives': [withFiller('data:\n\ndata: {}\n\n'), streams],
  'pings as keep-alives': [withFiller(`${namedEvent({ type: 'ping' })}data: ping\n\n`), streams],
  'only the first end marker': [(exchange) => raw(opening(exchange) + closing(exchange)[0]), streams],
  'only the last end marker': [
    (exchange) => raw(opening(exchange) + (closing(exchange)[1] ?? DONE)),
    streams,
  ],
  'a socket left open after the end': [(exchange) => raw(body(exchange), { finish: 'hold' })],
  'a whole body for a stream': [(exchange) => json(whole(exchange)), streams],
  'calls with no index': [callPieces(() => ({ index: undefined })), streamsChatCalls],
  'calls with one index': [callPieces(() => ({ index: 0 })), streamsChatCalls],
  'calls with no id': [callPieces(() => ({ id: undefined })), streamsChatCalls],
  'calls with one id': [callPieces(() => ({ id: 'same' })), streamsChatCalls],
  'calls with no type': [callPieces(() => ({ type: undefined })), streamsChatCalls],
  'calls that repeat their id and type': [callPieces((id) => ({ id, type: 'function' })), streamsChatCalls],
  'calls that finish with stop': [callPieces(() => ({}), 'stop'), streamsChatCalls],
  'JSON after reasoning': [wrapped((text) => `<think>Or {"tag": "x"} \`\`\` {</think>${text}`), wantsJson],
  'JSON in prose': [wrapped((text) => `Fill in {tag} so: ${text}. Use \`}\` to close.`), wantsJson],
  'JSON in a fence': [wrapped((text) => `Here:\n\`\`\`json\n${text}\n\`\`\`\nand \`{\`.`), wantsJson],
};

/** These may cost an attempt, a wait or the whole call. */
export const HARMFUL = {
  'a cut at any byte': [(exchange) => raw(someBytes(exchange), { finish: 'cut' })],
  'a reset at any byte': [(exchange) => reset(someBytes(exchange))],
  'a reset before the headers': [() => reset()],
  'an end with no marker': [(exchange) => raw(someEvents(exchange)), streams],
  'an error event after some text': [
    (exchange) => raw(someEvents(exchange) + exchange.format.errorEvent),
    streams,
  ],
  'an error body with status 200': [({ format }) => json(format.overloaded)],
  'an HTML page with status 502': [() => raw(PAGE, { status: 502, type: 'text/html' })],
  'an HTML page with status 200': [() => raw(PAGE, { type: 'text/html' })],
  silence: [() => silence],
  'silence after some text': [(exchange) => raw(someEvents(exchange), { finish: 'hold' }), streams],
  'empty arguments': [withArguments(''), callsTools],
  // Anthropic's whole replies hold arguments as JSON, which cannot be broken.
  'broken arguments': [
    withArguments('{"tag":"x'),
    (exchange) => callsTools(exchange) && (streams(exchange) || exchange.format !== anthropic),
  ],
  'JSON that does not fit': [wrapped(() => '{"tag": 1}'), wantsJson],
  'a blank answer': [(exchange) => says(exchange, turnOf(''))],
  'the token limit': [(exchange) => says(exchange, { ending: 'limit' })],
  'a content filter': [(exchange) => says(exchange, { ending: 'filter' })],
  'a blocked prompt': [() => json({ promptFeedback: { blockReason: 'BLOCKLIST' } }), speaks(gemini)],
  'status 500': [refusal(500, 'server_error')],
  'status 529': [refusal(529, 'overloaded_error'), speaks(anthropic)],
  'spent credit': [refusal(429, 'insufficient_quota')],
  'a daily quota': [refusal(429, 'RequestsPerDay'), speaks(gemini)],
  '429 with no hint': [rateLimit(() => ({}))],
  '429 with retry-after in seconds': [rateLimit(() => ({ 'retry-after': '1' }))],
  '429 with retry-after as a date': [rateLimit(() => ({ 'retry-after': inASecond().toUTCString() }))],
  '429 with retry-after-ms': [rateLimit(() => ({ 'retry-after-ms': '40' })), speaks(chat, responses)],
  '429 with x-ratelimit': [
    rateLimit(() => ({
      'x-ratelimit-limit-requests': '100',
      'x-ratelimit-remaining-requests': '0',
      'x-ratelimit-reset-requests': '80ms',
    })),
    speaks(chat, responses),
  ],
  '429 with anthropic-ratelimit': [
    rateLimit(() => ({
      'anthropic-ratelimit-requests-limit': '4000',
      'anthropic-ratelimit-requests-remaining': '0',
      'anthropic-ratelimit-requests-reset': inASecond().toISOString(),
    })),
    speaks(anthropic),
  ],
  '429 with RetryInfo': [rateLimit(() => ({}), [{ retryDelay: '0.05s' }]), speaks(gemini)],
};

const atStage =
  (stage) =>
  ({ when }) =>
    when === stage;

/** What may befall a request to a batch API, as the metering server's `onStep` takes it. */
export const BATCH_STEPS = {
  'a batch request lost': ['drop', atStage('before')],
  'a batch request done, and its reply lost': ['drop', atStage('after')],
  'batch results cut halfway': ['drop', atStage('midway')],
  'a batch request refused with 503': [{ status: 503 }, atStage('before')],
  'a batch request done, and answered with 500': [{ status: 500 }, atStage('after')],
};

export const BATCH_ROWS = {
  'a row of a batch failed': [{ status: 500 }],
  'a row missing from a batch': [{ status: 500, lost: true }],
};
