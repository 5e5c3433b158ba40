import { optionError } from '../../shared/errors';
import {
  checkArgument,
  checkOptions,
  count,
  limit,
  listOf,
  oneOf,
  record,
  text,
  type Checks,
} from '../../shared/options';

export interface ChunkingOptions {
  /** The most characters in a chunk, with any strategy. Default: 500. */
  chunkSize?: number;
  /** The characters that are repeated after a cut that was made for size. Default: a tenth of `chunkSize`. */
  overlap?: number;
  /** What `chunk()` does. Default: `'size'`. */
  strategy?: 'size' | 'sentence' | 'paragraph' | 'semantic';
}

export interface Chunk {
  content: string;
  index: number;
  /** Where it is in the text, as `slice()` counts. */
  startOffset: number;
  endOffset: number;
}

const checks: Checks<ChunkingOptions> = {
  chunkSize: limit,
  overlap: count,
  strategy: oneOf('size', 'sentence', 'paragraph', 'semantic'),
};

/** A chunk ends where one of these does. Code in a fence is matched only so that its `#` lines are passed over. */
const BREAKS = {
  sentence: /[.!?…।؟]["'”’)\]]*(?=\s)|[。！？]+[」』”）]*|\n[ \t\r]*\n/g,
  paragraph: /\n[ \t\r]*\n/g,
  semantic: /^(?<fence>```|~~~)[^]*?(?:^\k<fence>|(?![^]))|^(?=#{1,6}[ \t])/gm,
};

/** Whether a cut at `at` would halve a character. */
export const isInPair = (whole: string, at: number): boolean => (whole.codePointAt(at - 1) ?? 0) > 0xffff;

/** Cuts a text into pieces. */
export class Chunking {
  readonly #size: number;
  readonly #overlap: number;
  readonly #strategy: NonNullable<ChunkingOptions['strategy']>;

  constructor(options: ChunkingOptions = {}) {
    checkOptions('Chunking', undefined, options, checks);
    this.#size = options.chunkSize ?? 500;
    this.#overlap = options.overlap ?? Math.floor(this.#size / 10);
    this.#strategy = options.strategy ?? 'size';
    if (this.#overlap >= this.#size)
      throw optionError(`Chunking: overlap (${this.#overlap}) must be less than chunkSize (${this.#size}).`);
  }

  chunk(whole: string): Chunk[] {
    return this.#cut(whole, this.#strategy);
  }

  chunkBySize(whole: string): Chunk[] {
    return this.#cut(whole, 'size');
  }

  chunkBySentence(whole: string): Chunk[] {
    return this.#cut(whole, 'sentence');
  }

  chunkByParagraph(whole: string): Chunk[] {
    return this.#cut(whole, 'paragraph');
  }

  /** By Markdown's headings. No model is asked. */
  chunkBySemantic(whole: string): Chunk[] {
    return this.#cut(whole, 'semantic');
  }

  /** Joins each chunk of under `minSize` characters to the next. The result may be longer than `chunkSize`. */
  mergeSmallChunks(chunks: readonly Chunk[], minSize: number): Chunk[] {
    checkArgument('Chunking', 'the chunks', chunks, listOf('chunks', record));
    checkArgument('Chunking', 'minSize', minSize, count);
    const merged: Chunk[] = [];
    for (const chunk of chunks) {
      const last = merged.at(-1);
      if (!last || last.content.length >= minSize) merged.push({ ...chunk, index: merged.length });
      else {
        const gap = chunk.startOffset - last.endOffset;
        // Chunks that start over are of another text, and repeat nothing.
        const follows = gap <= 0 && chunk.startOffset > last.startOffset;
        last.content += follows ? chunk.content.slice(-gap) : (gap === 1 ? ' ' : '\n\n') + chunk.content;
        last.endOffset = chunk.endOffset;
      }
    }
    return merged;
  }

  #cut(whole: string, strategy: keyof typeof BREAKS | 'size'): Chunk[] {
    checkArgument('Chunking', 'the text', whole, text);
    const chunks: Chunk[] = [];
    for (const [from, to] of strategy === 'size'
      ? [[0, whole.length] as const]
      : partsOf(whole, BREAKS[strategy])) {
      for (let start: number = from, end: number = from; end < to;) {
        const reached = end;
        end = Math.min(start + this.#size, to);
        if (isInPair(whole, end)) end--;
        // The overlap left no room for the next character, which is two units long.
        if (end === reached) [start, end] = [reached, reached + 2];
        chunks.push({
          content: whole.slice(start, end),
          index: chunks.length,
          startOffset: start,
          endOffset: end,
        });
        start = Math.max(end - this.#overlap, start + 1);
        if (isInPair(whole, start)) start++;
      }
    }
    return chunks;
  }
}

/** The start and end of what lies between breaks, less the white space around it. */
function partsOf(whole: string, breaks: RegExp): [number, number][] {
  const found = [...whole.matchAll(breaks)].filter(({ groups }) => !groups?.fence);
  const ends = [...found.map((match) => match.index + match[0].length), whole.length];
  return ends.map((end, at) => {
    const part = whole.slice(ends[at - 1] ?? 0, end).trimStart();
    return [end - part.length, end - part.length + part.trimEnd().length];
  });
}

export function createChunking(options?: ChunkingOptions): Chunking {
  return new Chunking(options);
}
