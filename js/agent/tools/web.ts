// The `web` option: a setting for the provider's own search, or a tool around the user's.
import type { WebSearch, WebSource } from '../../generated/wire';
import { isObject } from '../../shared/json';
import {
  callable,
  check,
  either,
  flag,
  limit,
  name,
  nested,
  show,
  unhonoured,
  type Check,
} from '../../shared/options';
import { notice } from '../../shared/terminal';
import type { Runnable } from './function';
import type { ToolContext } from './tool';

export type { WebSource };

/** One result of your own search. The model reads all its fields. */
export interface SearchResult {
  url: string;
  title?: string;
  snippet?: string;
}

export type SearchFunction = (
  query: string,
  context: ToolContext & Pick<WebOptions, 'maxResults' | 'allowedDomains'>,
) => readonly SearchResult[] | Promise<readonly SearchResult[]>;

export interface WebOptions {
  /** Your own search, in place of the provider's. */
  search?: SearchFunction | boolean;
  /** The most results of each of your searches. With a provider's: the most sources, and the most searches in a request. */
  maxResults?: number;
  /** Such as `wikipedia.org`. Subdomains are included. */
  allowedDomains?: readonly string[];
}

export type WebOption = boolean | WebOptions;

const DOMAIN = /^(\*\.)?[\p{L}\d-]+(\.[\p{L}\d-]+)*$/u;
const UNSUPPORTED = 'browse fetch timeout searchProvider search_provider search_config fetch_config';

export const webCheck: Check = {
  ...either(
    flag,
    name,
    nested({
      search: either(callable, flag),
      maxResults: limit,
      allowedDomains: check(
        "a non-empty array of domains, such as 'wikipedia.org', with no scheme or path",
        (value) =>
          Array.isArray(value) &&
          value.length > 0 &&
          Array.from(value).every(
            (one) => name.test(one) && DOMAIN.test(one) && URL.canParse(`http://${one}`),
          ),
      ),
      ...Object.fromEntries(UNSUPPORTED.split(' ').map((key) => [key, unhonoured])),
    }),
  ),
  expected: 'true, false or an object',
};

function limitsOf({ maxResults, allowedDomains }: WebOptions): WebSearch {
  return {
    maxResults: maxResults ?? undefined,
    allowedDomains: allowedDomains?.map((domain) => new URL(`http://${domain.replace('*.', '')}`).hostname),
  };
}

/** What to ask of the provider, if anything. */
export function providerSearch(web: WebOption | string | undefined): WebSearch | undefined {
  if (typeof web === 'string')
    return void notice(`web.${web}`, `The web preset "${web}" is accepted but not yet honoured.`);
  if (!isObject(web)) return web ? {} : undefined;
  return (web.search ?? true) === true ? limitsOf(web) : undefined;
}

export function ownSearch(web: WebOption | undefined): SearchFunction | undefined {
  const search = typeof web === 'object' ? web?.search : undefined;
  return typeof search === 'function' ? search : undefined;
}

/** The limits are in its description, which makes them part of a stored answer's identity. */
export function searchTool(web: WebOption | undefined): Runnable | undefined {
  const search = ownSearch(web);
  if (!search) return undefined;
  const limits = limitsOf(web as WebOptions);
  const { maxResults, allowedDomains } = limits;
  const isAllowed = ({ url }: SearchResult): boolean => {
    const host = `.${new URL(url).hostname}`;
    return allowedDomains?.some((domain) => host.endsWith(`.${domain}`)) ?? true;
  };
  return {
    name: 'web_search',
    description: [
      'Searches the web.',
      maxResults && `Gives at most ${maxResults} results.`,
      allowedDomains && `Covers only ${allowedDomains.join(', ')}.`,
    ]
      .filter(Boolean)
      .join(' '),
    parameters: { type: 'object', properties: { query: { type: 'string' } }, required: ['query'] },
    async execute({ query }, context) {
      const results: unknown = await search.call(web, query as string, { ...context!, ...limits });
      if (!Array.isArray(results) || !results.every(isResult))
        throw new TypeError(
          `web.search must give an array of { url, title } with http or https URLs, not ${show(results)}.`,
        );
      return results.filter(isAllowed).slice(0, maxResults);
    },
  };
}

function isResult(value: unknown): value is SearchResult {
  const url = isObject(value) && value.url;
  return typeof url === 'string' && /^https?:\/\//i.test(url) && URL.canParse(url);
}
