import { isRegExp } from 'node:util/types';
import { callable, check, checkArgument, listOf, name, type Check } from '../shared/options';

/** What a `RouterAgent`'s conditions are told beside the request. No model sees it. */
export interface RouteContext {
  history?: readonly string[];
  metadata?: Record<string, unknown>;
}

/** It holds if it gives or resolves to a truthy value. */
export type RouteCondition = (input: string, context?: RouteContext) => unknown;

export interface RouteConditions {
  /** Any of them, anywhere in the request, without regard to case. */
  keywords(words: readonly string[]): RouteCondition;
  pattern(pattern: RegExp): RouteCondition;
  metadata(key: string, value: unknown): RouteCondition;
  always(): RouteCondition;
  and(...conditions: RouteCondition[]): RouteCondition;
  or(...conditions: RouteCondition[]): RouteCondition;
}

export const patternCheck: Check = check('a regular expression', isRegExp);

/** Gives `decisive` as soon as one of the conditions does. */
function until(decisive: boolean, conditions: RouteCondition[]): RouteCondition {
  checkArgument('routeConditions', 'the conditions', conditions, listOf('functions', callable));
  return async (input, context) => {
    for (const one of conditions) if (Boolean(await one(input, context)) === decisive) return decisive;
    return !decisive;
  };
}

export const routeConditions: RouteConditions = {
  keywords(words) {
    checkArgument('routeConditions', 'keywords', words, listOf('non-empty strings', name));
    const wanted = words.map((word) => word.toLowerCase());
    return (input) => {
      const lowerCase = input.toLowerCase();
      return wanted.some((word) => lowerCase.includes(word));
    };
  },
  pattern(pattern) {
    checkArgument('routeConditions', 'a pattern', pattern, patternCheck);
    // `search` ignores the position that a global pattern keeps between calls.
    return (input) => input.search(pattern) >= 0;
  },
  metadata: (key, value) => (_, context) => context?.metadata?.[key] === value,
  always: () => () => true,
  and: (...conditions) => until(false, conditions),
  or: (...conditions) => until(true, conditions),
};
