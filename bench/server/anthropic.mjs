import { namedEvent } from './http.mjs';
import { CALL_TOKENS, MODELS, PROMPT_TOKENS } from './script.mjs';

const usage = (tokens) => ({
  input_tokens: PROMPT_TOKENS,
  cache_creation_input_tokens: 0,
  cache_read_input_tokens: 0,
  output_tokens: tokens,
});

const message = (content, stop, tokens) => ({
  id: 'msg_bench',
  type: 'message',
  role: 'assistant',
  model: MODELS.anthropic,
  content,
  stop_reason: stop,
  stop_sequence: null,
  usage: { ...usage(tokens), service_tier: 'standard' },
});

export const anthropic = {
  serves: (path) => path === '/v1/messages',
  isStreamed: ({ body }) => /"stream":\s*true/.test(body),
  toolResultMark: '"tool_use_id"',
  answer: (tokens) => message([{ type: 'text', text: tokens.join('') }], 'end_turn', tokens.length),
  toolCall: (id, name, input) => ({
    ...message([{ type: 'tool_use', id: `toolu_${id}`, name, input }], 'tool_use', CALL_TOKENS),
    id: `msg_${id}`,
  }),
  events: (tokens) => [
    namedEvent('message_start', { message: message([], null, 1) }),
    namedEvent('content_block_start', { index: 0, content_block: { type: 'text', text: '' } }),
    namedEvent('ping'),
    ...tokens.map((text) =>
      namedEvent('content_block_delta', { index: 0, delta: { type: 'text_delta', text } }),
    ),
    namedEvent('content_block_stop', { index: 0 }),
    namedEvent('message_delta', {
      delta: { stop_reason: 'end_turn', stop_sequence: null },
      usage: usage(tokens.length),
    }),
    namedEvent('message_stop'),
  ],
};
