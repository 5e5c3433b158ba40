// Reads a request of any format as blocks, in the order that caches see: tools, schema, system, messages.

import { tokensIn } from './prices.mjs';

const MEDIA_TOKENS = 1000;
const MEDIA = /^(input_)?(image|image_url|file|document)$/;
const MARKS = new Set(['cache_control', 'prompt_cache_breakpoint']);

const list = (value) => (value ? [value].flat() : []);
const unmarked = (key, value) => (MARKS.has(key) ? undefined : value);

function block(role, part) {
  const text = typeof part === 'string' ? part : (part.text ?? JSON.stringify(part, unmarked));
  const media = MEDIA.test(part.type) || part.inlineData || part.fileData;
  const mark = part.cache_control ?? part.prompt_cache_breakpoint;
  return { role, text, media, mark, tokens: media ? MEDIA_TOKENS : tokensIn(text) };
}
const blocks = (role, parts) => list(parts).map((part) => block(role, part));

/** Settings that cost no tokens, but whose change spoils the cache from here on. */
const settings = (...values) => [{ role: JSON.stringify(values), text: '', tokens: 0 }];

/** For each format, the blocks before the messages, and then those of each message. */
const READERS = {
  chat: (body) => [
    [
      ...settings(body.prompt_cache_key, body.reasoning_effort, body.verbosity),
      ...blocks('tools', body.tools),
      ...blocks('schema', body.response_format?.json_schema),
    ],
    ...body.messages.map(({ role, content, tool_calls }) => [
      ...blocks(role, content),
      ...blocks(role, tool_calls),
    ]),
  ],
  responses: (body) => [
    [
      ...settings(body.prompt_cache_key, body.reasoning?.effort, body.text?.verbosity),
      ...blocks('tools', body.tools),
      ...blocks('schema', body.text?.format?.schema),
      ...blocks('system', body.instructions),
    ],
    ...list(body.input).map((item) =>
      blocks(item.role ?? item.type ?? 'user', item.content ?? item.output ?? item),
    ),
  ],
  anthropic: (body) => [
    [
      ...blocks('tools', body.tools),
      ...blocks('schema', body.output_config?.format?.schema),
      ...blocks('system', body.system),
      ...settings(body.tool_choice, body.thinking, body.output_config?.effort),
    ],
    ...body.messages.map(({ role, content }) => blocks(role, content)),
  ],
  gemini: ({ tools, generationConfig: config, systemInstruction, contents }) => [
    [
      ...blocks('tools', tools),
      ...blocks('schema', config?.responseJsonSchema ?? config?.responseSchema),
      ...blocks('system', systemInstruction?.parts),
    ],
    ...contents.map(({ role = 'user', parts }) => blocks(role, parts)),
  ],
};

const textOf = (some) => some.flatMap(({ text }) => text || []).join('\n');

/** The blocks, each with the count of tokens up to its `end`, and the text of all and of the last message. */
export function readPrompt(format, body) {
  const groups = READERS[format](body);
  const all = groups.flat();
  let input = 0;
  for (const one of all) one.end = input += one.tokens;
  return { blocks: all, input, prompt: textOf(all), last: textOf(groups.at(-1)) };
}
