// Replies that were written with a provider's search, in each format, whole or streamed as the request asks.
//
// What a model says is `{ text, found, cited, call, error, pauses }`. It searches twice, where it can.

import { json, raw } from '../support/index.mjs';
import { anthropic, chat, gemini, responses } from '../support/formats/index.mjs';

export const A = { url: 'https://a.example/one', title: 'One' };
export const B = { url: 'https://b.example/two', title: 'Two' };
export const C = { url: 'https://c.example/three', title: 'Three' };

const span = { start_index: 0, end_index: 1 };
const args = { city: 'Oslo' };

export const CHAT = {
  name: 'chat',
  format: chat,
  llm: 'openai/gpt-5-search-api',
  searches: 1,
  usdEach: 0.01,
  asks: (body) => body.web_search_options !== undefined,
  whole: ({ text, cited = [] }) => ({
    choices: [
      {
        index: 0,
        finish_reason: 'stop',
        message: {
          role: 'assistant',
          content: text,
          annotations: cited.map((page) => ({ type: 'url_citation', url_citation: { ...page, ...span } })),
        },
      },
    ],
    usage: { prompt_tokens: 20, completion_tokens: 9, total_tokens: 29 },
  }),
  events: ({ choices: [{ message }], usage }) => [
    { choices: [{ index: 0, delta: { content: message.content } }] },
    { choices: [{ index: 0, delta: { annotations: message.annotations } }] },
    { choices: [{ index: 0, delta: {}, finish_reason: 'stop' }], usage },
  ],
};

export const RESPONSES = {
  name: 'responses',
  format: responses,
  llm: 'openai/gpt-4o-mini',
  searches: 2,
  usdEach: 0.01,
  asks: (body) => body.tools?.some(({ type }) => type === 'web_search'),
  whole({ text, found = [], cited = [], call, error }) {
    const did = (action) => ({
      type: 'web_search_call',
      id: 'ws',
      status: error ? 'failed' : 'completed',
      action,
    });
    const annotations = cited.map((page) => ({ type: 'url_citation', ...page, ...span }));
    return {
      status: 'completed',
      output: [
        did({ type: 'search', query: 'one', sources: found.map(({ url }) => ({ type: 'url', url })) }),
        did({ type: 'search', query: 'two' }),
        did({ type: 'open_page', url: null }),
        call
          ? { type: 'function_call', call_id: 'call', name: call, arguments: JSON.stringify(args) }
          : { type: 'message', role: 'assistant', content: [{ type: 'output_text', text, annotations }] },
      ],
      usage: { input_tokens: 20, output_tokens: 9 },
    };
  },
  events: (response) => [
    ...response.output.flatMap((item) => [
      { type: 'response.output_item.added', item: { ...item, content: [] } },
      ...(item.content ?? []).map(({ text }) => ({ type: 'response.output_text.delta', delta: text })),
      { type: 'response.output_item.done', item },
    ]),
    { type: 'response.completed', response },
  ],
};

export const ANTHROPIC = {
  name: 'anthropic',
  format: anthropic,
  llm: 'anthropic/claude-haiku-5-5',
  searches: 2,
  usdEach: 0.01,
  asks: (body) => body.tools?.some(({ type }) => type === 'web_search_20250305'),
  whole({ text, found = [], cited = [], call, error, pauses }) {
    const search = (id, content) => [
      { type: 'server_tool_use', id, name: 'web_search', input: { query: id } },
      { type: 'web_search_tool_result', tool_use_id: id, content },
    ];
    const failed = error && { type: 'web_search_tool_result_error', error_code: error };
    const results = found.map((page) => ({
      type: 'web_search_result',
      ...page,
      encrypted_content: 'secret',
    }));
    const citations = cited.map((page) => ({
      type: 'web_search_result_location',
      ...page,
      encrypted_index: 'x',
    }));
    return {
      type: 'message',
      role: 'assistant',
      content: [
        { type: 'text', text: 'Let me look. ' },
        ...search('one', failed && found.length === 0 ? failed : results),
        ...search('two', failed ?? []),
        ...(text ? [{ type: 'text', text, ...(cited.length > 0 && { citations }) }] : []),
        ...(call ? [{ type: 'tool_use', id: 'call', name: call, input: args }] : []),
      ],
      stop_reason: pauses ? 'pause_turn' : call ? 'tool_use' : 'end_turn',
      usage: { input_tokens: 20, output_tokens: 9, server_tool_use: { web_search_requests: error ? 0 : 2 } },
    };
  },
  events: ({ content, stop_reason, usage }) => [
    { type: 'message_start', message: { content: [], usage: { input_tokens: 20 } } },
    ...content.flatMap(({ text, input, citations = [], ...block }, index) => [
      {
        type: 'content_block_start',
        index,
        content_block: { ...block, text: text && '', input: input && {} },
      },
      ...[
        ...citations.map((citation) => ({ type: 'citations_delta', citation })),
        ...(text ? [{ type: 'text_delta', text }] : []),
        ...(input ? [{ type: 'input_json_delta', partial_json: JSON.stringify(input) }] : []),
      ].map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason }, usage },
    { type: 'message_stop' },
  ],
};

export const GEMINI = {
  name: 'gemini',
  format: gemini,
  llm: 'google/gemini-3.8-flash',
  searches: 2,
  usdEach: 0.014,
  asks: (body) => body.tools?.some(({ googleSearch }) => googleSearch),
  whole: ({ text, cited = [], call }) => ({
    candidates: [
      {
        content: {
          role: 'model',
          parts: call ? [{ toolCall: { id: 'search' } }, { functionCall: { name: call, args } }] : [{ text }],
        },
        finishReason: 'STOP',
        groundingMetadata: {
          webSearchQueries: ['one', 'two', ''],
          groundingChunks: cited.map(({ url, title }) => ({ web: { uri: url, title } })),
        },
      },
    ],
    usageMetadata: { promptTokenCount: 20, candidatesTokenCount: 9 },
  }),
  events: ({ candidates: [{ content, ...rest }], usageMetadata }) => [
    { candidates: [{ content, groundingMetadata: { webSearchQueries: ['one'] } }] },
    { candidates: [rest], usageMetadata },
  ],
};

export const PROVIDERS = [CHAT, RESPONSES, ANTHROPIC, GEMINI];

export const searched = (provider, said) => (response, request) => {
  const whole = provider.whole(said);
  if (!request.body.stream && !request.url.includes('alt=sse')) return json(whole)(response);
  return raw(provider.events(whole).map((event) => `data: ${JSON.stringify(event)}\n\n`))(response);
};
