import { namedEvent, slices, words } from './pieces.mjs';

const usage = {
  input_tokens: 3,
  cache_creation_input_tokens: 1,
  cache_read_input_tokens: 16,
  output_tokens: 9,
};
const ENVELOPE = {
  id: 'msg_1',
  type: 'message',
  role: 'assistant',
  model: 'test-model',
  stop_sequence: null,
};
const OVERLOADED = { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } };
const reasonOf = ({ calls, ending }) =>
  ({ limit: 'max_tokens', filter: 'refusal' })[ending] ?? (calls.length > 0 ? 'tool_use' : 'end_turn');

/** Each block as it starts in a stream, with its deltas and a maker of the rest of it. */
function blocksOf({ thought, text, calls }) {
  const thinking = thought && [
    [
      { type: 'thinking', thinking: '', signature: '' },
      [
        ...words(thought).map((word) => ({ type: 'thinking_delta', thinking: word })),
        { type: 'signature_delta', signature: 'sealed' },
      ],
      () => ({ thinking: thought, signature: 'sealed' }),
    ],
    [{ type: 'redacted_thinking', data: 'hidden' }, [], () => ({})],
  ];
  return [
    ...(thinking || []),
    text && [
      { type: 'text', text: '' },
      words(text).map((word) => ({ type: 'text_delta', text: word })),
      () => ({ text }),
    ],
    ...calls.map(({ id, name, arguments: json }) => [
      { type: 'tool_use', id, name, input: {} },
      slices(json).map((partial_json) => ({ type: 'input_json_delta', partial_json })),
      () => ({ input: JSON.parse(json || '{}') }),
    ]),
  ].filter(Boolean);
}

const blocksIn = (body, kind) =>
  body.messages.flatMap(({ content }) => content).filter(({ type }) => type === kind);

export const anthropic = {
  name: 'Anthropic',
  options: (origin) => ({ llm: 'claude-sonnet-4-6', baseUrl: origin }),
  whole: (turn) => ({
    ...ENVELOPE,
    content: blocksOf(turn).map(([start, , rest]) => ({ ...start, ...rest() })),
    stop_reason: reasonOf(turn),
    usage,
  }),
  opening: (turn) =>
    [
      {
        type: 'message_start',
        message: { ...ENVELOPE, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
      },
      { type: 'ping' },
      ...blocksOf(turn).flatMap(([content_block, deltas], index) => [
        { type: 'content_block_start', index, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ]),
    ].map(namedEvent),
  closing: (turn) =>
    [
      {
        type: 'message_delta',
        delta: { stop_reason: reasonOf(turn), stop_sequence: null },
        usage: { output_tokens: 9 },
      },
      { type: 'message_stop' },
    ].map(namedEvent),
  overloaded: OVERLOADED,
  errorEvent: namedEvent(OVERLOADED),
  resultsOf: (body) => blocksIn(body, 'tool_result').map((one) => [one.tool_use_id, one.content]),
  callsOf: (body) => blocksIn(body, 'tool_use').map((one) => [one.id, one.input]),
};
