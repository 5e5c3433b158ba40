// The `llm` option and the settings that go with it.
import type { Callbacks } from './callbacks';
import type { Llm } from './generated/wire';
import { isObject, isRecord } from './json';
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
  role: 'system' | 'user' | 'assistant';
  content: string;
  /** URLs or data URLs. */
  images?: string[];
}

/** A model that you call yourself. What it throws is retried like a server error. */
export interface CustomModel {
  generateText(request: CustomModelRequest): CustomModelReply | PromiseLike<CustomModelReply>;
}

export interface CustomModelRequest {
  messages: ChatMessage[];
  schema?: JsonSchema;
  temperature?: number;
  maxTokens?: number;
  signal: AbortSignal;
}

export interface CustomModelReply {
  text: string;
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
export interface Turn {
  role: 'user' | 'assistant';
  text: string;
  images?: string[];
}

interface EngineRequest {
  system: string;
  turns: Turn[];
  schema: JsonSchema | null;
  temperature: number | null;
  maxTokens: number | null;
  timeout: number | null;
}

export function toMessage({ role, text: content, images }: Turn): ChatMessage {
  return images?.length ? { role, content, images } : { role, content };
}

export function llmSpec(llm: Model | undefined, callbacks: Callbacks): Llm | undefined {
  if (!llm || typeof llm === 'string') return llm ?? undefined;
  return callbacks.add(async (request: EngineRequest, { signal }) => {
    const messages = request.turns.map(toMessage);
    if (request.system) messages.unshift({ role: 'system', content: request.system });
    // A little after the engine's own timeout, so that the failure is reported as one.
    if (request.timeout)
      signal = AbortSignal.any([signal, AbortSignal.timeout(Math.ceil(request.timeout) + 5)]);
    const reply = await llm.generateText({
      messages,
      schema: request.schema ?? undefined,
      temperature: request.temperature ?? undefined,
      maxTokens: request.maxTokens ?? undefined,
      signal,
    });
    if (typeof reply?.text !== 'string')
      throw new TypeError(`generateText() must give { text }, not ${show(reply)}.`);
    const tokens = (value: unknown): number => (count.test(value) ? Number(value) : 0);
    const usage = {
      inputTokens: tokens(reply.usage?.inputTokens),
      outputTokens: tokens(reply.usage?.outputTokens),
    };
    return { text: reply.text, finishReason: reply.finishReason, usage };
  });
}
