import { CALL_TOKENS, MODELS, PROMPT_TOKENS } from './script.mjs';

const usage = (tokens) => ({
  prompt_tokens: PROMPT_TOKENS,
  completion_tokens: tokens,
  total_tokens: PROMPT_TOKENS + tokens,
});

const envelope = (object, fields) => ({
  id: 'chatcmpl-bench',
  object,
  created: 1_700_000_000,
  model: MODELS.chat,
  ...fields,
});

const completion = (message, finish, tokens) =>
  envelope('chat.completion', {
    choices: [{ index: 0, message: { role: 'assistant', ...message }, finish_reason: finish }],
    usage: usage(tokens),
  });

function event(choices, used = null) {
  const fields = { service_tier: 'default', system_fingerprint: 'fp_bench', choices, usage: used };
  return `data: ${JSON.stringify(envelope('chat.completion.chunk', { ...fields, obfuscation: 'q7Zk2' }))}\n\n`;
}
const delta = (change, finish = null) =>
  event([{ index: 0, delta: change, logprobs: null, finish_reason: finish }]);

export const chatCompletions = {
  serves: (path) => path === '/v1/chat/completions',
  isStreamed: ({ body }) => /"stream":\s*true/.test(body),
  toolResultMark: '"tool_call_id"',
  answer: (tokens) => completion({ content: tokens.join('') }, 'stop', tokens.length),
  toolCall(id, name, input) {
    const call = { id: `call_${id}`, type: 'function', function: { name, arguments: JSON.stringify(input) } };
    return {
      ...completion({ content: null, tool_calls: [call] }, 'tool_calls', CALL_TOKENS),
      id: `chatcmpl-${id}`,
    };
  },
  events: (tokens) => [
    delta({ role: 'assistant', content: '', refusal: null }),
    ...tokens.map((content) => delta({ content })),
    delta({}, 'stop'),
    event([], usage(tokens.length)),
    'data: [DONE]\n\n',
  ],
};
