import { Guardrail } from './guardrail';

export interface BuiltinGuardrails {
  /** In characters. */
  maxLength(most: number): Guardrail;
  minLength(least: number): Guardrail;
  /** Words match in any case, at the start of a word: `hack` blocks "Hacking" but not "shack". */
  blockedWords(words: readonly string[]): Guardrail;
  requiredWords(words: readonly string[]): Guardrail;
  /** The text must match, or with `mustMatch: false` must not. */
  pattern(pattern: RegExp, mustMatch?: boolean): Guardrail;
  validJson(): Guardrail;
}

/** `fault` says what is wrong with a text, if anything is. */
function blocking(name: string, fault: (content: string) => string | false | undefined): Guardrail {
  return new Guardrail({
    name,
    check(content) {
      const message = fault(content);
      return message ? { status: 'failed', message } : { status: 'passed' };
    },
  });
}

function finders(words: readonly string[]): [string, RegExp][] {
  return words.map((word) => {
    // Scripts without spaces have no starts of words to look for.
    const start = /^\p{Cased_Letter}/u.test(word) ? String.raw`(?<!\p{Cased_Letter})` : '';
    return [word, new RegExp(start + word.replace(/[$()*+./?[\\\]^{|}]/g, '\\$&'), 'iu')];
  });
}

function characters(content: string): number {
  return Array.from(content).length;
}

export const builtinGuardrails: BuiltinGuardrails = {
  maxLength: (most) =>
    blocking('maxLength', (content) => characters(content) > most && `it is longer than ${most} characters`),
  minLength: (least) =>
    blocking(
      'minLength',
      (content) => characters(content) < least && `it is shorter than ${least} characters`,
    ),
  blockedWords(words) {
    const all = finders(words);
    return blocking('blockedWords', (content) => {
      const found = all.find(([, finder]) => finder.test(content));
      return found && `it holds the blocked word "${found[0]}"`;
    });
  },
  requiredWords(words) {
    const all = finders(words);
    return blocking('requiredWords', (content) => {
      const missing = all.find(([, finder]) => !finder.test(content));
      return missing && `it lacks the word "${missing[0]}"`;
    });
  },
  // `search` ignores the position that a global pattern keeps between calls.
  pattern: (pattern, mustMatch = true) =>
    blocking(
      'pattern',
      (content) =>
        content.search(pattern) >= 0 !== mustMatch && `it must ${mustMatch ? '' : 'not '}match ${pattern}`,
    ),
  validJson: () =>
    blocking('validJson', (content) => {
      try {
        return void JSON.parse(content);
      } catch {
        return 'it must be valid JSON and nothing else';
      }
    }),
};
