// The `llm` option and the settings that go with it.
import type { Callbacks } from './callbacks';
import type { Llm } from './generated/wire';
import { isObject } from './json';
import { amount, check, limit, name, positive, text, type Check, type Checks } from './options';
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
    const isCollection = Symbol.iterator in Object(value);
    return isObject(value) && !isCollection && Object.values(value).every(text.test);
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
}

export function toMessage({ role, text: content, images }: Turn): ChatMessage {
  return images?.length ? { role, content, images } : { role, content };
}

export function llmSpec(llm: Model | undefined, callbacks: Callbacks): Llm | undefined {
  if (!llm || typeof llm === 'string') return llm ?? undefined;
  return callbacks.add(async (request: EngineRequest, { signal }) => {
    const messages = request.turns.map(toMessage);
    if (request.system) messages.unshift({ role: 'system', content: request.system });
    const {
      text: answer,
      finishReason,
      usage,
    } = await llm.generateText({
      messages,
      schema: request.schema ?? undefined,
      temperature: request.temperature ?? undefined,
      maxTokens: request.maxTokens ?? undefined,
      signal,
    });
    return { text: answer, finishReason, usage };
  });
}
