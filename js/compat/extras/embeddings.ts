import { embedChecks, type EmbedOptions } from '../../model/embeddings';
import { optionError } from '../../shared/errors';
import { checkArgument, checkOptions, name, oneOf, show, unhonoured } from '../../shared/options';
import { notice } from '../../shared/terminal';

export interface EmbeddingOptions extends EmbedOptions {
  /** The engine makes the request in any case. */
  backend?: 'auto' | 'native' | 'ai-sdk';
}

export interface EmbeddingBatchResult {
  embeddings: number[][];
  /** Absent if the server gave no count. */
  usage?: { tokens: number };
}

export interface EmbeddingResult extends Pick<EmbeddingBatchResult, 'usage'> {
  embedding: number[];
}

const checks = { ...embedChecks, backend: oneOf('auto', 'native', 'ai-sdk'), maxRetries: unhonoured };

function check(owner: string, options: EmbeddingOptions): void {
  checkOptions(owner, undefined, options, checks);
  if (options.backend === 'ai-sdk')
    notice('embed.backend', `${owner}: backend 'ai-sdk' has no effect. The engine makes the request.`);
}

async function embedAll(
  owner: string,
  texts: readonly string[],
  options: EmbeddingOptions,
): Promise<EmbeddingBatchResult> {
  check(owner, options);
  const { embedTexts } = await import('../../model/embed');
  const { vectors, tokens } = await embedTexts(owner, texts, options);
  return { embeddings: vectors, ...(tokens !== null && { usage: { tokens } }) };
}

export async function embed(text: string, options: EmbeddingOptions = {}): Promise<EmbeddingResult> {
  checkArgument('embed()', 'the text', text, name);
  const { embeddings, ...rest } = await embedAll('embed()', [text], options);
  return { embedding: embeddings[0]!, ...rest };
}

/** One vector for each text, in order, in as many requests as it takes. */
export function embedMany(
  texts: readonly string[],
  options: EmbeddingOptions = {},
): Promise<EmbeddingBatchResult> {
  return embedAll('embedMany()', texts, options);
}

/** For the `embeddingProvider` of a `Memory` or a `KnowledgeBase`. */
export function createEmbeddingProvider(options: EmbeddingOptions = {}): {
  embed(text: string): Promise<number[]>;
  embedBatch(texts: string[]): Promise<number[][]>;
} {
  check('createEmbeddingProvider()', options);
  return {
    embed: async (text) => (await embed(text, options)).embedding,
    embedBatch: async (texts) => (await embedMany(texts, options)).embeddings,
  };
}

function sumOver(
  owner: string,
  a: ArrayLike<number>,
  b: ArrayLike<number>,
  term: (x: number, y: number) => number,
): number {
  if (!a?.length || !b?.length)
    throw optionError(`${owner} takes two vectors, not ${show(a)} and ${show(b)}.`);
  if (a.length !== b.length)
    throw optionError(`${owner}: the vectors have ${a.length} and ${b.length} dimensions.`);
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += term(a[at]!, b[at]!);
  if (!Number.isFinite(sum)) throw optionError(`${owner}: a vector holds something that is not a number.`);
  return sum;
}

/** From -1 to 1, and 0 if a vector is all zeros. */
export function cosineSimilarity(a: ArrayLike<number>, b: ArrayLike<number>): number {
  const dot = (u: ArrayLike<number>, v: ArrayLike<number>): number =>
    sumOver('cosineSimilarity()', u, v, (x, y) => x * y);
  return dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b)) || 0;
}

export function euclideanDistance(a: ArrayLike<number>, b: ArrayLike<number>): number {
  return Math.sqrt(sumOver('euclideanDistance()', a, b, (x, y) => (x - y) ** 2));
}
