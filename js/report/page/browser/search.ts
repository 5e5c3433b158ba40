// Finds text whatever its case, accents, width, quotation marks and spacing, and marks where it is.
import { element, type Child } from './dom';

const MOST_MARKS = 200;
const LONGEST_EXCERPT = 200;
/** How many characters of a line come before its match, so that the match shows in a narrow cell. */
const LEAD = 8;

const NOT_ASCII = /[^\0-\x7f]/;
/** Accents, Hebrew and Arabic vowel points, and what is invisible. The marks of Indic scripts are letters. */
const IGNORED = /[\u0300-\u036f]|[\u0591-\u05c7\u064b-\u065f](?<=\p{Mn})|\p{Cf}/gu;

function fold(text: string): string {
  if (!NOT_ASCII.test(text)) return text;
  const bare = text.normalize('NFKD').replace(IGNORED, '');
  return bare.replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/ß/g, 'ss');
}

export class Search {
  readonly #pattern: RegExp;

  /** `undefined` if there is nothing to look for. */
  static for(query = ''): Search | undefined {
    const words = fold(query).trim();
    return words ? new Search(words) : undefined;
  }

  private constructor(words: string) {
    this.#pattern = new RegExp(words.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&').replace(/\s+/g, '\\s+'), 'i');
  }

  isIn(text: string | undefined): boolean {
    return !!text && this.#pattern.test(fold(text));
  }

  /** Where each match begins and ends in `text` as it is written. */
  ranges(text: string): [number, number][] {
    if (!this.isIn(text)) return [];
    let folded = text;
    const places: number[] = [];
    if (NOT_ASCII.test(text)) {
      let at = 0;
      folded = '';
      for (const character of text) {
        folded += fold(character);
        while (places.length < folded.length) places.push(at);
        at += character.length;
      }
      places.push(at);
    }
    const ranges: [number, number][] = [];
    for (const { index, 0: match } of folded.matchAll(new RegExp(this.#pattern, 'gi'))) {
      const end = index + match.length;
      if (ranges.push([places[index] ?? index, places[end] ?? end]) === MOST_MARKS) break;
    }
    return ranges;
  }
}

export function marked(text: string, search: Search | undefined): Child[] {
  const pieces: Child[] = [];
  let at = 0;
  for (const [start, end] of search?.ranges(text) ?? []) {
    pieces.push(text.slice(at, start), element('mark', '', text.slice(start, end)));
    at = end;
  }
  return [...pieces, text.slice(at)];
}

/** One line of `text`, from just before its first match. */
export function excerpt(text: string, search: Search | undefined): Child[] {
  const [match = 0] = search?.ranges(text)[0] ?? [];
  if (match <= 2 * LEAD) return marked(text.slice(0, LONGEST_EXCERPT), search);
  const lead = text.slice(match - LEAD, match).replace(/^\S*\s|^[\udc00-\udfff]/, '');
  return ['…', lead, ...marked(text.slice(match, match + LONGEST_EXCERPT), search)];
}
