// Replies that call tools, and readers of the tool parts of a Chat Completions request.

import { answer, chunk, DONE } from './chat.mjs';
import { raw } from './server.mjs';

let lastId = 0;

/** One call. `input` is an object, or the exact text of the arguments. */
export function toolCall(name, input = {}) {
  const text = typeof input === 'string' ? input : JSON.stringify(input);
  return { id: `call_${++lastId}`, type: 'function', function: { name, arguments: text } };
}

/** A reply that makes these `toolCall()`s in one turn, after saying `text`. */
export function callsAll(toolCalls, text = null) {
  const message = { tool_calls: toolCalls.map((one, index) => ({ index, ...one })) };
  return answer(text, { finishReason: 'tool_calls', message });
}

/** A reply that calls one tool. */
export const calls = (name, input, text) => callsAll([toolCall(name, input)], text);

/** A streamed reply that says `text` and then waits for `rest`, if that ever comes. */
export function stalls(text, rest = new Promise(() => {})) {
  return async (response) => {
    await raw(chunk({ content: text }), { finish: 'hold' })(response);
    response.end(chunk({ content: await rest }, 'stop') + DONE);
  };
}

/** The definitions that a request offers. */
export const toolsOf = ({ body }) => (body.tools ?? []).map((tool) => tool.function);

export const toolNamesOf = (request) => toolsOf(request).map(({ name }) => name);

/** The texts of a request's tool results. */
export const resultsOf = ({ body }) =>
  body.messages.filter(({ role }) => role === 'tool').map(({ content }) => content);

/** A request's messages, as `role: content`. */
export const linesOf = ({ body }) => body.messages.map(({ role, content }) => `${role}: ${content}`);

/** The pieces of a stream. */
export async function collect(stream) {
  const pieces = [];
  for await (const piece of stream) pieces.push(piece);
  return pieces;
}
