import type { ApiKeyFunction } from './api-key';
import { isRecord } from '../shared/json';
import {
  amount,
  either,
  callable,
  check,
  limit,
  name,
  oneOf,
  positive,
  text,
  type Checks,
} from '../shared/options';

/** What to ask of a model. Model objects and recordings are given those that are set. */
export interface GenerationSettings {
  /** Sent only when set. */
  temperature?: number;
  /** The most tokens in an answer. One that is cut off is a failure. */
  maxTokens?: number;
}

/** How to reach a model and what to ask of it. */
export interface LlmConfig extends GenerationSettings {
  /** The server's base URL, such as `http://localhost:11434/v1`. With one, no key is needed. */
  baseUrl?: string;
  apiKey?: string | ApiKeyFunction;
  /** Milliseconds for one whole request. Default: no limit but `idleTimeout`. */
  timeout?: number;
  /** Milliseconds for which the model may write nothing. Default: 10 minutes, unless `timeout` is set. */
  idleTimeout?: number;
  headers?: Record<string, string>;
  /** Speak OpenAI's Chat Completions or Responses, whatever the model. Default: chosen by model and host. */
  api?: 'chat' | 'responses';
}

export const llmConfigChecks: Checks<LlmConfig> = {
  baseUrl: name,
  apiKey: either(text, callable),
  temperature: amount,
  maxTokens: limit,
  timeout: positive,
  idleTimeout: positive,
  api: oneOf('chat', 'responses'),
  headers: check('an object of strings', (value) => {
    return isRecord(value) && Object.values(value).every(text.test);
  }),
};
