// Replies are serialised once, so a request costs only the splicing in of its tag.
import { chunk, json, STREAM_END, STREAM_HEAD } from './http.mjs';
import { FILLER, findTag, MODEL } from './script.mjs';

const SLOT = '<tag>';
const tokens = FILLER.length + 1;
const usage = { prompt_tokens: 24, completion_tokens: tokens, total_tokens: 24 + tokens };

const envelope = (object, fields) =>
  JSON.stringify({ id: 'chatcmpl-bench', object, created: 1_700_000_000, model: MODEL, ...fields });
const event = (fields) => `data: ${envelope('chat.completion.chunk', fields)}\n\n`;
const delta = (change, finish = null) =>
  event({ choices: [{ index: 0, delta: change, finish_reason: finish }] });

const message = { role: 'assistant', content: SLOT + FILLER.join('') };
const whole = envelope('chat.completion', {
  choices: [{ index: 0, message, finish_reason: 'stop' }],
  usage,
}).split(SLOT);

const firstEvent = delta({ role: 'assistant', content: SLOT }).split(SLOT);
const laterEvents = [
  ...FILLER.map((content) => delta({ content })),
  delta({}, 'stop'),
  event({ choices: [], usage }),
  'data: [DONE]\n\n',
];
const streamTail = Buffer.from(laterEvents.map(chunk).join('') + STREAM_END);

export const chatCompletions = {
  serves: (path) => path === '/chat/completions',
  isStreamed: ({ body }) => /"stream":\s*true/.test(body),
  whole: ({ body }) => [json(whole.join(findTag(body)))],
  streamed: ({ body }) => [STREAM_HEAD + chunk(firstEvent.join(findTag(body))), streamTail],
};
