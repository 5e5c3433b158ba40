// The `llm` option and the settings that go with it.
import type { Callbacks } from './callbacks';
import type { Llm } from './generated/wire';
import { isObject, isRecord, toText } from './json';
import { amount, check, count, limit, name, positive, show, text, type Check, type Checks } from './options';
import type { JsonSchema } from './schema';

/** How to reach a model and what to ask of it. */
export interface LlmConfig {
  /** The server's base URL, such as `http://localhost:11434/v1`. With one, no key is needed. */
  baseUrl?: string;
  apiKey?: string;
  /** Sent only when set. */
  temperature?: number;
  /** The most tokens in an answer. One that is cut off is a failure. */
  maxTokens?: number;
  /** Milliseconds for one whole request. Default: until 10 minutes of silence. */
  timeout?: number;
  headers?: Record<string, string>;
}

export const llmConfigChecks: Checks<LlmConfig> = {
  baseUrl: name,
  apiKey: text,
  temperature: amount,
  maxTokens: limit,
  timeout: positive,
  headers: check('an object of strings', (value) => {
    return isRecord(value) && Object.values(value).every(text.test);
  }),
};

export interface ChatMessage {
  role: 'system' | 'user' | 'assistant' | 'tool';
  content: string;
  /** URLs or data URLs. */
  images?: string[];
  /** The tools that an assistant message calls. `arguments` is the text that the model wrote. */
  toolCalls?: { id: string; name: string; arguments: string }[];
  /** The call that a tool message answers. */
  toolCallId?: string;
  /** The tool that a tool message comes from. */
  name?: string;
  /** A tool message's content is an error. */
  isError?: boolean;
}

/** A model that you call yourself. What it throws is retried like a server error. */
export interface CustomModel {
  generateText(request: CustomModelRequest): CustomModelReply | PromiseLike<CustomModelReply>;
}

export interface CustomModelRequest {
  messages: ChatMessage[];
  /** Absent when there are none. */
  tools?: { name: string; description: string; parameters: JsonSchema }[];
  schema?: JsonSchema;
  imageDetail?: 'low' | 'high' | 'auto';
  temperature?: number;
  maxTokens?: number;
  signal: AbortSignal;
}

export interface CustomModelReply {
  /** May be left out beside `toolCalls`. */
  text?: string;
  /** `arguments` is an object, or its JSON text. */
  toolCalls?: { id?: string; name: string; arguments?: unknown }[];
  /** `'length'` and `'content_filter'` fail the call. */
  finishReason?: string;
  usage?: { inputTokens?: number; outputTokens?: number };
}

/** A model's name, optionally as `provider/model`, or your own model object. */
export type Model = string | CustomModel;

export const llmCheck: Check = check(
  'a model name or an object with generateText()',
  (value) => name.test(value) || (isObject(value) && typeof value.generateText === 'function'),
);

/** One turn as the engine writes it. */
export type Turn =
  | { role: 'user'; text: string; images?: string[] }
  | { role: 'assistant'; text: string; calls?: ChatMessage['toolCalls']; raw?: unknown }
  | { role: 'tool'; results: { id: string; name: string; text: string; failed: boolean }[] };

interface EngineRequest {
  system: string;
  turns: Turn[];
  tools: NonNullable<CustomModelRequest['tools']>;
  schema: JsonSchema | null;
  imageDetail: CustomModelRequest['imageDetail'] | null;
  temperature: number | null;
  maxTokens: number | null;
  timeout: number | null;
}

export function toMessages(turn: Turn): ChatMessage[] {
  if (turn.role === 'tool') {
    return turn.results.map(({ id, name, text, failed }) => {
      return { role: 'tool', content: text, toolCallId: id, name, isError: failed };
    });
  }
  const message: ChatMessage = { role: turn.role, content: turn.text };
  if (turn.role === 'user' && turn.images?.length) message.images = turn.images;
  if (turn.role === 'assistant' && turn.calls) message.toolCalls = turn.calls;
  return [message];
}

export function llmSpec(llm: Model | undefined, callbacks: Callbacks): Llm | undefined {
  if (!llm || typeof llm === 'string') return llm ?? undefined;
  return callbacks.add(async (request: EngineRequest, { signal }) => {
    const messages = request.turns.flatMap(toMessages);
    if (request.system) messages.unshift({ role: 'system', content: request.system });
    // A little after the engine's own timeout, so that the failure is reported as one.
    if (request.timeout)
      signal = AbortSignal.any([signal, AbortSignal.timeout(Math.ceil(request.timeout) + 5)]);
    const reply = await llm.generateText({
      messages,
      tools: request.tools.length > 0 ? request.tools : undefined,
      imageDetail: request.imageDetail ?? undefined,
      schema: request.schema ?? undefined,
      temperature: request.temperature ?? undefined,
      maxTokens: request.maxTokens ?? undefined,
      signal,
    });
    const text = reply?.text ?? (reply?.toolCalls && '');
    if (typeof text !== 'string')
      throw new TypeError(`generateText() must give { text } or { toolCalls }, not ${show(reply)}.`);
    const calls = (reply.toolCalls ?? []).map((call) => {
      return { id: toText(call.id), name: toText(call.name), arguments: toText(call.arguments) };
    });
    const tokens = (value: unknown): number => (count.test(value) ? Number(value) : 0);
    const usage = {
      inputTokens: tokens(reply.usage?.inputTokens),
      outputTokens: tokens(reply.usage?.outputTokens),
    };
    return { text, calls, finishReason: reply.finishReason, usage };
  });
}
