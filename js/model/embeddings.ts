// The options that make a store search by meaning too.
import type { Callbacks } from '../native/callbacks';
import { optionError } from '../shared/errors';
import type { EmbedderSpec } from '../generated/wire';
import { isObject } from '../shared/json';
import { keySettings } from './api-key';
import { llmConfigChecks, type LlmConfig } from './llm-config';
import { callable, check, name, show, type Checks } from '../shared/options';
import { runChecks, type RunOptions } from '../shared/run-options';

/** Your own source of vectors. All must come from one model. */
export interface EmbeddingProvider {
  embed(text: string): ArrayLike<number> | PromiseLike<ArrayLike<number>>;
  /** Used for several texts, when it is there. One vector for each, in order. */
  embedBatch?(texts: string[]): ArrayLike<number>[] | PromiseLike<ArrayLike<number>[]>;
}

export interface EmbeddingModel extends Pick<LlmConfig, 'baseUrl' | 'apiKey' | 'headers' | 'timeout'> {
  model: string;
}

/** The `model` is `text-embedding-3-small` by default. Its key and URL are found as an agent's are. */
export interface EmbedOptions extends Partial<EmbeddingModel>, RunOptions {}

export interface EmbeddingOptions {
  /** A model such as `openai/text-embedding-3-small`. Its key and URL are found as an agent's are. */
  embeddings?: string | EmbeddingModel;
  embeddingProvider?: EmbeddingProvider;
}

const { baseUrl, apiKey, headers, timeout } = llmConfigChecks;
const modelChecks: Checks<EmbeddingModel> = { model: name, baseUrl, apiKey, headers, timeout };

export const embedChecks: Checks<EmbedOptions> = { ...modelChecks, ...runChecks };

export const embeddingChecks: Checks<EmbeddingOptions> = {
  embeddings: {
    ...check('a model name or an object with model', (value) =>
      name.test(isObject(value) ? value.model : value),
    ),
    fields: modelChecks,
  },
  embeddingProvider: check(
    'an object with embed() and optionally embedBatch()',
    (value) =>
      isObject(value) && callable.test(value.embed) && callable.test(value.embedBatch ?? value.embed),
  ),
};

export function embedderSpec(
  owner: string,
  { embeddings, embeddingProvider: provider }: EmbeddingOptions,
  callbacks: Callbacks,
): EmbedderSpec | undefined {
  if (embeddings && provider) throw optionError(`${owner}: give embeddings or embeddingProvider, not both.`);
  if (provider) {
    return {
      model: callbacks.add((texts: string[]) => embedAll(provider, texts)),
      settings: { stream: false },
    };
  }
  if (!embeddings) return undefined;
  if (typeof embeddings === 'string') return { model: embeddings, settings: { stream: false } };
  const { model, baseUrl, apiKey, headers, timeout } = embeddings;
  return { model, settings: { baseUrl, ...keySettings(apiKey, callbacks), headers, timeout, stream: false } };
}

/** Each vector as the base64 of its 32-bit floats. */
async function embedAll(provider: EmbeddingProvider, texts: string[]): Promise<string[]> {
  const vectors = await (provider.embedBatch && texts.length > 1
    ? provider.embedBatch(texts)
    : Promise.all(texts.map(async (text) => provider.embed(text))));
  if (!Array.isArray(vectors)) throw new TypeError(`embedBatch() must give an array, not ${show(vectors)}.`);
  return vectors.map((vector) => {
    const numbers = ArrayBuffer.isView(vector) ? vector : Array.from(vector ?? []);
    if (areFinite(numbers)) return Buffer.from(new Float32Array(numbers).buffer).toString('base64');
    throw new TypeError(`An embedding must be an array of numbers, not ${show(vector)}.`);
  });
}

function areFinite(numbers: ArrayLike<number>): boolean {
  for (let at = 0; at < numbers.length; at++) if (!Number.isFinite(numbers[at])) return false;
  return numbers.length > 0;
}
