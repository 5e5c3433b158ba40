// Vectors for the user's own use, from the embedder that the stores have. It is loaded at its first use.
import type { EmbedderSpec, Failure } from '../generated/wire';
import { addon } from '../native/addon';
import { EngineRun } from '../native/bridge';
import { Callbacks } from '../native/callbacks';
import { fromAddon, optionError } from '../shared/errors';
import { toWire } from '../shared/json';
import { checkArgument, listOf, name } from '../shared/options';
import { embedderSpec, type EmbedOptions } from './embeddings';
import type { LlmConfig } from './llm-config';

const DEFAULT_MODEL = 'text-embedding-3-small';

export interface Embeddings {
  vectors: number[][];
  /** `null` if the server did not count them. */
  tokens: number | null;
}

class EmbeddingRun extends EngineRun<{ Ok: Embeddings } | { Err: Failure } | null> {
  readonly callbacks = new Callbacks();

  async finish(owner: string, spec: EmbedderSpec, texts: readonly string[]): Promise<Embeddings> {
    const end = await this.drive((engine, id) => {
      try {
        addon.startEmbedding(engine, id, toWire(spec), [...texts]);
      } catch (error) {
        throw fromAddon(error, owner);
      }
    });
    if (!end) throw this.signal.reason;
    if ('Err' in end) throw this.toError(end.Err);
    return end.Ok;
  }

  protected onOwnRequest(): void {}
}

export function embedTexts(
  owner: string,
  texts: readonly string[],
  { signal, model, ...server }: EmbedOptions,
): Promise<Embeddings> {
  checkArgument(owner, 'the texts', texts, listOf('non-empty strings', name));
  const run = new EmbeddingRun(signal ?? undefined).join(() => []);
  const embeddings = { ...server, model: model ?? DEFAULT_MODEL };
  return run.finish(owner, embedderSpec(owner, { embeddings }, run.callbacks)!, texts);
}

const providerOf = (model: string): string | undefined =>
  /^(gpt-|chatgpt-|o\d|text-embedding-)[^/]*$/.test(model) ? 'openai' : /^([^/]+)\//.exec(model)?.[1];

/** For an agent whose model is `llm`. Its key stays with its server, and so do its texts unless another is named. */
export function besideModel(
  owner: string,
  llm: string | undefined,
  agent: LlmConfig & { llmConfig?: LlmConfig },
  options: EmbedOptions,
): EmbedOptions {
  if (options.baseUrl) return options;
  const baseUrl = agent.baseUrl ?? agent.llmConfig?.baseUrl;
  const provider = llm && providerOf(llm);
  if (llm && (baseUrl || (provider && provider === providerOf(options.model ?? DEFAULT_MODEL)))) {
    return {
      ...options,
      baseUrl,
      apiKey: options.apiKey ?? agent.apiKey ?? agent.llmConfig?.apiKey,
      headers: { ...agent.llmConfig?.headers, ...agent.headers, ...options.headers },
      timeout: options.timeout ?? agent.timeout ?? agent.llmConfig?.timeout,
    };
  }
  if (options.model) return options;
  throw optionError(
    `${owner} needs a model, as in { model: 'ollama/nomic-embed-text' }, since the agent's own is not OpenAI's.`,
  );
}
