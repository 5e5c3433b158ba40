import { Agent, type AgentOptions } from '../../agent/agent';
import { checkArgument, name, oneOf, record } from '../../shared/options';
import type { RunOptions } from '../../shared/run-options';

export type ExpandStrategy = 'detail' | 'context' | 'examples' | 'constraints' | 'auto';

export interface ExpandResult {
  original: string;
  expanded: string;
  strategy: Exclude<ExpandStrategy, 'auto'>;
  /** What the model says that it added. */
  additions: string[];
}

type PromptExpanderOptions = AgentOptions & { defaultStrategy?: ExpandStrategy };

const STRATEGIES = {
  detail: 'the specifics that it leaves open',
  context: 'the background that its reader needs',
  examples: 'concrete examples of what is wanted',
  constraints: 'the requirements and limits that the result must meet',
};
const strategyCheck = oneOf(...Object.keys(STRATEGIES), 'auto');

const EXPANSION = {
  type: 'object',
  properties: {
    expanded: { type: 'string', minLength: 1 },
    additions: { type: 'array', items: { type: 'string' } },
  },
  required: ['expanded', 'additions'],
  additionalProperties: false,
} as const;

/** Has a model make a short prompt fuller. */
export class PromptExpanderAgent extends Agent {
  readonly #strategy: ExpandStrategy;

  constructor(options: PromptExpanderOptions = {}) {
    checkArgument('PromptExpanderAgent', 'its options', options, record);
    const { defaultStrategy, ...rest } = options;
    super({ ...rest, verbose: rest.verbose ?? false });
    this.#strategy = defaultStrategy ?? 'auto';
    checkArgument('PromptExpanderAgent', 'defaultStrategy', this.#strategy, strategyCheck);
  }

  /** What `'auto'` stands for. It goes by a few English words, and is `'detail'` without them. */
  detectStrategy(prompt: string): ExpandResult['strategy'] {
    checkArgument('detectStrategy()', 'the prompt', prompt, name);
    if (/\b(why|explain|background)\b/i.test(prompt)) return 'context';
    if (/\b(examples?|show|demonstrate)\b/i.test(prompt)) return 'examples';
    return /\b(build|design|implement)\b/i.test(prompt) ? 'constraints' : 'detail';
  }

  async expand(
    prompt: string,
    given: ExpandStrategy = this.#strategy,
    options?: RunOptions,
  ): Promise<ExpandResult> {
    checkArgument('expand()', 'the prompt', prompt, name);
    checkArgument('expand()', 'the strategy', given, strategyCheck);
    const strategy = given === 'auto' ? this.detectStrategy(prompt) : given;
    const request = `Rewrite this prompt in "expanded", adding ${STRATEGIES[strategy]}. Keep its aim, and do not answer it. List what you added in "additions".\n\nPrompt:\n${prompt}`;
    return { original: prompt, strategy, ...(await this.generate(request, EXPANSION, options)) };
  }
}

export function createPromptExpanderAgent(options?: PromptExpanderOptions): PromptExpanderAgent {
  return new PromptExpanderAgent(options);
}
