import { Agent, type AgentOptions } from '../../agent/agent';
import { checkArgument, name, oneOf, record } from '../../shared/options';
import type { RunOptions } from '../../shared/run-options';

export type RewriteStrategy = 'expand' | 'simplify' | 'decompose' | 'rephrase' | 'auto';

export interface RewriteResult {
  original: string;
  rewritten: string[];
  /** With `'auto'`, the one that the model chose. */
  strategy: Exclude<RewriteStrategy, 'auto'>;
  /** The model's own estimate, from 0 to 1, that the rewrites keep the meaning. */
  confidence: number;
}

type QueryRewriterOptions = AgentOptions & { defaultStrategy?: RewriteStrategy };

const STRATEGIES = {
  expand: 'add related terms and spell out abbreviations',
  simplify: 'keep only the terms that matter',
  decompose: 'split it into queries that each ask one thing',
  rephrase: 'say the same in other words',
};
const strategyCheck = oneOf(...Object.keys(STRATEGIES), 'auto');

/** Has a model rewrite a query for a search. */
export class QueryRewriterAgent extends Agent {
  readonly #strategy: RewriteStrategy;

  constructor(options: QueryRewriterOptions = {}) {
    checkArgument('QueryRewriterAgent', 'its options', options, record);
    const { defaultStrategy, ...rest } = options;
    super({ ...rest, verbose: rest.verbose ?? false });
    this.#strategy = defaultStrategy ?? 'auto';
    checkArgument('QueryRewriterAgent', 'defaultStrategy', this.#strategy, strategyCheck);
  }

  async rewrite(
    query: string,
    strategy: RewriteStrategy = this.#strategy,
    options?: RunOptions,
  ): Promise<RewriteResult> {
    checkArgument('rewrite()', 'the query', query, name);
    checkArgument('rewrite()', 'the strategy', strategy, strategyCheck);
    const offered = Object.entries(STRATEGIES).filter(([key]) => strategy === 'auto' || key === strategy);
    const prompt = `Rewrite this search query as one to five better ones. Do not answer it. Use one strategy:
${offered.map(([key, how]) => `- ${key}: ${how}`).join('\n')}
In "confidence", say from 0 to 1 how sure you are that they keep its meaning.

Query:
${query}`;
    const properties = {
      strategy: { type: 'string', enum: offered.map(([key]) => key) },
      rewritten: { type: 'array', items: { type: 'string', minLength: 1 }, minItems: 1, maxItems: 5 },
      confidence: { type: 'number', minimum: 0, maximum: 1 },
    };
    const schema = {
      type: 'object',
      properties,
      required: Object.keys(properties),
      additionalProperties: false,
    };
    return {
      original: query,
      ...((await this.generate(prompt, schema, options)) as Omit<RewriteResult, 'original'>),
    };
  }
}

export function createQueryRewriterAgent(options?: QueryRewriterOptions): QueryRewriterAgent {
  return new QueryRewriterAgent(options);
}
