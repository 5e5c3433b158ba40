// A scriptable Chat Completions server, and the pieces of that wire format.

import { json, raw, recordingServer } from './server.mjs';

const USAGE = { prompt_tokens: 7, completion_tokens: 3, total_tokens: 10 };
const ENVELOPE = { id: 'chatcmpl-test', created: 1, model: 'test-model' };

export const DONE = 'data: [DONE]\n\n';

/** One server-sent event with a JSON payload. */
export const event = (payload) => `data: ${JSON.stringify(payload)}\n\n`;

/** One streamed chunk, as an event. */
export function chunk(delta, finishReason = null) {
  const choices = [{ index: 0, delta, finish_reason: finishReason }];
  return event({ ...ENVELOPE, object: 'chat.completion.chunk', choices });
}

/** The body of a whole answer. */
export function completion(text, { finishReason = 'stop', usage = USAGE, message } = {}) {
  const choice = { index: 0, message: { role: 'assistant', content: text, ...message } };
  return {
    ...ENVELOPE,
    object: 'chat.completion',
    choices: [{ ...choice, finish_reason: finishReason }],
    usage,
  };
}

/** A reply that is whole or streamed, as the request asks. `message` adds fields beside `content`. */
export function answer(text, { finishReason = 'stop', usage = USAGE, message } = {}) {
  return (response, request) => {
    if (!request.body.stream) return json(completion(text, { finishReason, usage, message }))(response);
    const events = [
      chunk({ role: 'assistant', content: '', ...message }),
      ...(text?.match(/\S+\s*|\s+/g) ?? []).map((content) => chunk({ content })),
      chunk({}, finishReason),
    ];
    if (request.body.stream_options?.include_usage) events.push(event({ ...ENVELOPE, choices: [], usage }));
    return raw(events.join('') + DONE)(response);
  };
}

/** An HTTP error in the provider's shape. */
export function failure(status, { message = `failure ${status}`, code = null, headers } = {}) {
  return json({ error: { message, type: code ?? 'error', param: null, code } }, status, headers);
}

/** The text of a request's last message. */
export function promptOf({ body }) {
  const { content } = body.messages.at(-1);
  return typeof content === 'string' ? content : content.map((part) => part.text ?? '').join('');
}

/**
 * Starts a model server for one test. A reply is a text, or a function `(response, request)` such as
 * `answer()`, `failure()` and `raw()` make. The script is a list of replies, of which the last repeats, one
 * text, or a function `(prompt, request, index)` that returns or resolves to a reply. With no script the
 * answers are `answer 1`, `answer 2` and so on.
 */
export async function modelServer(t, script = (prompt, request, index) => `answer ${index + 1}`, tls) {
  const pick =
    typeof script === 'function'
      ? (request, index) => script(promptOf(request), request, index)
      : (request, index) => [script].flat()[index] ?? [script].flat().at(-1);
  const server = await recordingServer(
    t,
    async (response, request, index) => {
      const reply = await pick(request, index);
      await (typeof reply === 'string' ? answer(reply) : reply)(response, request);
    },
    tls,
  );
  return {
    ...server,
    baseUrl: `${server.origin}/v1`,
    /** The last message of each request so far. */
    prompts: () => server.requests.map(promptOf),
  };
}
