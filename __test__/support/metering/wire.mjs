// Writes answers and errors in each format, with the metered usage in place of the formats' fixed one.

import { anthropic } from '../formats/anthropic.mjs';
import { chat } from '../formats/chat.mjs';
import { gemini } from '../formats/gemini.mjs';
import { responses } from '../formats/responses.mjs';

const FORMATS = { chat, responses, anthropic, gemini };
const openaiTier = (tier) => (tier === 'standard' || tier === 'batch' ? 'default' : tier);

/** The fields of an answer that tell what it cost. */
const FIELDS = {
  chat: ({ model, tier, usage: { input, read, written, output, reasoning } }) => ({
    model,
    service_tier: openaiTier(tier),
    usage: {
      prompt_tokens: input,
      completion_tokens: output,
      total_tokens: input + output,
      prompt_tokens_details: { cached_tokens: read, cache_write_tokens: written },
      completion_tokens_details: { reasoning_tokens: reasoning },
    },
  }),
  responses: ({ model, tier, usage: { input, read, written, longWritten, output, reasoning } }) => ({
    model,
    service_tier: openaiTier(tier),
    usage: {
      input_tokens: input,
      input_tokens_details: {
        cached_tokens: read,
        cache_write_tokens: written,
        cache_write_tokens_details: { ttl_30m_tokens: written - longWritten, ttl_12h_tokens: longWritten },
      },
      output_tokens: output,
      output_tokens_details: { reasoning_tokens: reasoning },
      total_tokens: input + output,
    },
  }),
  anthropic: ({ model, tier, usage: { input, read, written, longWritten, output, reasoning } }) => ({
    model,
    usage: {
      input_tokens: input - read - written,
      cache_read_input_tokens: read,
      cache_creation_input_tokens: written,
      cache_creation: {
        ephemeral_5m_input_tokens: written - longWritten,
        ephemeral_1h_input_tokens: longWritten,
      },
      output_tokens: output,
      output_tokens_details: { thinking_tokens: reasoning },
      service_tier: tier,
    },
  }),
  gemini: ({ model, tier, usage: { input, read, output, reasoning } }) => ({
    modelVersion: model,
    usageMetadata: {
      promptTokenCount: input,
      cachedContentTokenCount: read || undefined,
      candidatesTokenCount: output - reasoning,
      thoughtsTokenCount: reasoning || undefined,
      totalTokenCount: input + output,
      serviceTier: tier === 'batch' ? undefined : tier,
    },
  }),
};

/** One event of a stream with the `fields` put in. Null leaves the event out. */
const PATCHES = {
  chat(event, fields, { body }) {
    if (!event.usage) return { ...event, ...fields, usage: undefined };
    return body.stream_options?.include_usage ? { ...event, ...fields } : null;
  },
  responses(event, fields) {
    const { response } = event;
    return response
      ? { ...event, response: { ...response, ...fields, usage: response.usage ? fields.usage : null } }
      : event;
  },
  anthropic(event, { model, usage }) {
    const { output_tokens, output_tokens_details, ...input } = usage;
    if (event.usage) return { ...event, usage: { output_tokens, output_tokens_details } };
    if (!event.message) return event;
    return { ...event, message: { ...event.message, model, usage: { ...input, output_tokens: 1 } } };
  },
  gemini(event, fields) {
    if (event.candidates[0].finishReason) return { ...event, ...fields };
    return {
      ...event,
      ...fields,
      usageMetadata: { promptTokenCount: fields.usageMetadata.promptTokenCount },
    };
  },
};

export const wholeAnswer = (request, turn) => ({
  ...FORMATS[request.format].whole(turn),
  ...FIELDS[request.format](request),
  // For what a turn cannot say, such as a provider's searches.
  ...turn.body,
});

export function streamedAnswer(request, turn) {
  const format = FORMATS[request.format];
  const fields = FIELDS[request.format](request);
  const events = [...format.opening(turn), ...format.closing(turn)].join('');
  return events.replace(/data: (\{[^\r\n]*)(\s+)/g, (_, data, end) => {
    const event = PATCHES[request.format](JSON.parse(data), fields, request);
    return event ? `data: ${JSON.stringify(event)}${end}` : '';
  });
}

/** By HTTP status: Anthropic's type, Google's status and its number. */
const KINDS = {
  400: ['invalid_request_error', 'INVALID_ARGUMENT', 3],
  401: ['authentication_error', 'UNAUTHENTICATED', 16],
  402: ['billing_error', 'FAILED_PRECONDITION', 9],
  403: ['permission_error', 'PERMISSION_DENIED', 7],
  404: ['not_found_error', 'NOT_FOUND', 5],
  413: ['request_too_large', 'INVALID_ARGUMENT', 3],
  429: ['rate_limit_error', 'RESOURCE_EXHAUSTED', 8],
  500: ['api_error', 'INTERNAL', 13],
  503: ['overloaded_error', 'UNAVAILABLE', 14],
  529: ['overloaded_error', 'UNAVAILABLE', 14],
};
const kindOf = (status) => KINDS[status] ?? KINDS[status < 500 ? 400 : 500];

export const rpcCode = (status) => kindOf(status)[2];

/** The body of an error from `provider`. */
export function errorBody(provider, { status, code, message = `failure ${status}` }) {
  const [type, name] = kindOf(status);
  if (provider === 'anthropic')
    return { type: 'error', error: { type: code ?? type, message }, request_id: null };
  if (provider === 'gemini') return { error: { code: status, message, status: code ?? name } };
  const usual = status < 500 ? 'invalid_request_error' : 'server_error';
  return { error: { message, type: code ?? usual, param: null, code: code ?? null } };
}
