// The `fallback` option: the models that take over from one that is unavailable.
import type { FallbackSpec } from '../generated/wire';
import type { Callbacks } from '../native/callbacks';
import { optionError } from '../shared/errors';
import { isObject } from '../shared/json';
import { check, checkOptions, listOf, nested, type Check, type Checks } from '../shared/options';
import { keySettings } from './api-key';
import { llmCheck, llmSpec, type Model } from './llm';
import { llmConfigChecks, type LlmConfig } from './llm-config';
import { rateLimitChecks, rateLimitSpec, type RateLimit } from './rate-limit';

/** A fallback with settings of its own. It never has the agent's `baseUrl`, `apiKey`, `headers`, `api` or `providerOptions`. */
export interface FallbackConfig extends Omit<LlmConfig, 'toolChoice'> {
  llm: Model;
  rateLimit?: RateLimit;
}

export type Fallback = Model | FallbackConfig;

const configChecks: Checks<FallbackConfig> = {
  ...llmConfigChecks,
  llm: llmCheck,
  rateLimit: nested(rateLimitChecks),
};

export const modelCheck: Check = check(
  'a model name, a model object or { llm, baseUrl, apiKey, … }',
  (value) => llmCheck.test(value) || (isObject(value) && llmCheck.test(value.llm)),
);

export const fallbackCheck: Check = listOf(
  'model names, model objects or { llm, baseUrl, apiKey, … }',
  modelCheck,
);

export function fallbackSpecs(
  owner: [kind: string, label: string],
  fallbacks: readonly Fallback[] | undefined,
  callbacks: Callbacks,
): FallbackSpec[] | undefined {
  return fallbacks?.map((given, at) => modelSpec(owner, `fallback[${at}]`, given, callbacks));
}

/** A model beside the agent's own, which the option at `path` names. */
export function modelSpec(
  [kind, label]: [string, string],
  path: string,
  given: Fallback,
  callbacks: Callbacks,
): FallbackSpec {
  const config = (llmCheck.test(given) ? { llm: given } : given) as FallbackConfig;
  checkOptions(kind, label, config, configChecks, `${path}.`);
  const { llm, rateLimit } = config;
  const unused =
    isObject(llm) && (['baseUrl', 'apiKey', 'headers', 'api'] as const).find((key) => config[key]);
  if (unused) throw optionError(`${kind} "${label}": ${path}.${unused} has no effect on a model object.`);
  if ((config as LlmConfig).toolChoice)
    throw optionError(
      `${kind} "${label}": ${path}.toolChoice cannot differ. Set it beside ${path.replace(/\W.*/, '')}.`,
    );
  const settings = Object.fromEntries(Object.entries(config).filter(([key]) => key in llmConfigChecks));
  const name = typeof llm === 'string' ? llm : (llm as { modelId?: unknown }).modelId;
  return {
    name: typeof name === 'string' ? name : path,
    llm: llmSpec(llm, callbacks)!,
    settings: { ...settings, ...keySettings(config.apiKey, callbacks), stream: true },
    rateLimit: rateLimitSpec(rateLimit),
  };
}
