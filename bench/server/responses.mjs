import { namedEvent } from './http.mjs';
import { CALL_TOKENS, MODELS, PROMPT_TOKENS } from './script.mjs';

const MESSAGE_ID = 'msg_bench';

const response = (status, output, usage) => ({
  id: 'resp_bench',
  object: 'response',
  created_at: 1_700_000_000,
  status,
  error: null,
  incomplete_details: null,
  instructions: null,
  max_output_tokens: null,
  model: MODELS.responses,
  output,
  parallel_tool_calls: true,
  previous_response_id: null,
  reasoning: { effort: null, summary: null },
  service_tier: 'default',
  temperature: 1,
  text: { format: { type: 'text' } },
  tool_choice: 'auto',
  tools: [],
  top_p: 1,
  truncation: 'disabled',
  usage,
  metadata: {},
});

const completed = (item, tokens) =>
  response('completed', [item], {
    input_tokens: PROMPT_TOKENS,
    input_tokens_details: { cached_tokens: 0 },
    output_tokens: tokens,
    output_tokens_details: { reasoning_tokens: 0 },
    total_tokens: PROMPT_TOKENS + tokens,
  });

const part = (text) => ({ type: 'output_text', annotations: [], logprobs: [], text });
const message = (status, content) => ({
  id: MESSAGE_ID,
  type: 'message',
  status,
  content,
  role: 'assistant',
});

export const responses = {
  serves: (path) => path === '/v1/responses',
  isStreamed: ({ body }) => /"stream":\s*true/.test(body),
  toolResultMark: '"function_call_output"',
  answer: (tokens) => completed(message('completed', [part(tokens.join(''))]), tokens.length),
  toolCall(id, name, input) {
    const call = { call_id: `call_${id}`, name, arguments: JSON.stringify(input) };
    const item = { id: `fc_${id}`, type: 'function_call', status: 'completed', ...call };
    return { ...completed(item, CALL_TOKENS), id: `resp_${id}` };
  },
  events(tokens) {
    const text = tokens.join('');
    const item = message('completed', [part(text)]);
    const started = response('in_progress', [], null);
    const place = { item_id: MESSAGE_ID, output_index: 0, content_index: 0 };
    return [
      ['created', { response: started }],
      ['in_progress', { response: started }],
      ['output_item.added', { output_index: 0, item: message('in_progress', []) }],
      ['content_part.added', { ...place, part: part('') }],
      ...tokens.map((delta) => [
        'output_text.delta',
        { ...place, delta, logprobs: [], obfuscation: 'q7Zk2Lm9Xc4' },
      ]),
      ['output_text.done', { ...place, text, logprobs: [] }],
      ['content_part.done', { ...place, part: part(text) }],
      ['output_item.done', { output_index: 0, item }],
      ['completed', { response: completed(item, tokens.length) }],
    ].map(([type, fields], index) => namedEvent(`response.${type}`, { sequence_number: index, ...fields }));
  },
};
