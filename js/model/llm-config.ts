import type { ApiKeyFunction } from './api-key';
import { isRecord, kindOf } from '../shared/json';
import {
  amount,
  either,
  callable,
  check,
  limit,
  listOf,
  name,
  oneOf,
  positive,
  text,
  type Checks,
} from '../shared/options';

/** The settings that a task may have too, in place of its agent's. Each is sent only when set. */
export interface ModelTuning {
  /** How hard the model thinks. Which levels it takes depends on the model. */
  reasoning?: 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  topP?: number;
  seed?: number;
  /** Texts at which the answer ends. */
  stop?: readonly string[];
  /** `'required'` and `{ tool }` hold until a tool has been called. Default: `'auto'`. */
  toolChoice?: 'auto' | 'none' | 'required' | { tool: string };
  /** `'flex'` costs about half and may wait for capacity. It is no part of what an answer is stored by. */
  serviceTier?: 'default' | 'flex' | 'priority';
  /** Merged into each request's body. For an AI SDK model, its own `providerOptions`. */
  providerOptions?: Record<string, unknown>;
}

/** What to ask of a model. Model objects and recordings are given those that are set. */
export interface GenerationSettings extends ModelTuning {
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

function isJson(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object')
    return Number.isFinite(value) || ['string', 'boolean', 'undefined'].includes(typeof value);
  if (value === null) return true;
  const isPlain = Array.isArray(value) || ['Object', 'Dictionary'].includes(kindOf(value));
  return isPlain && depth < 64 && Object.values(value).every((one) => isJson(one, depth + 1));
}

const stopTexts = listOf(
  'strings that are not empty',
  check('', (value) => text.test(value) && value !== ''),
);

export const tuningChecks: Checks<ModelTuning> = {
  reasoning: oneOf('none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'),
  topP: check('a number from 0 to 1', (value) => amount.test(value) && Number(value) <= 1),
  seed: check('a whole number', Number.isSafeInteger),
  stop: stopTexts,
  toolChoice: either(
    oneOf('auto', 'none', 'required'),
    check(
      '{ tool: name }',
      (value) => isRecord(value) && name.test(value.tool) && Object.keys(value).length === 1,
    ),
  ),
  serviceTier: oneOf('default', 'flex', 'priority'),
  providerOptions: check('an object of JSON values', (value) => isRecord(value) && isJson(value)),
};

export const TUNING = Object.keys(tuningChecks) as (keyof ModelTuning)[];

export const llmConfigChecks: Checks<LlmConfig> = {
  ...tuningChecks,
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
