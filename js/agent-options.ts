import type { Callbacks } from './callbacks';
import type { AgentSpec } from './generated/wire';
import { isObject } from './json';
import { llmCheck, llmConfigChecks, llmSpec, type LlmConfig, type Model } from './llm';
import { amount, count, flag, name, nested, text, type Checks } from './options';
import {
  recallChecks,
  recallSpec,
  searchableCheck,
  type RecallOptions,
  type Searchable,
  type Stores,
} from './recall';
import { schemaCheck, schemaSpec, type Schema } from './schema';
import { notice, type PrintOptions } from './terminal';

export interface AgentOptions extends LlmConfig, PrintOptions, RecallOptions {
  name?: string;
  /** The system message. In a team, `{previous_result}` in it is filled. */
  instructions?: string;
  /** `role`, `goal` and `backstory` are put before `instructions`. */
  role?: string;
  goal?: string;
  backstory?: string;
  /** Default: the team's, else `OPENAI_MODEL_NAME`, else `PRAISONAI_MODEL`, else `gpt-4o-mini`. */
  llm?: Model;
  /** The same settings as on the agent itself, which win. */
  llmConfig?: LlmConfig;
  /** Stream answers on the wire. Default: true. */
  stream?: boolean;
  /** Ask for Markdown, or for plain text. Unset, the model chooses. */
  markdown?: boolean;
  /** Answers are JSON text that fits this. A task's own schema wins. */
  outputSchema?: Schema;
  /** The schema's name at the provider. Default: `response`. */
  outputSchemaName?: string;
  /** Searched for each prompt, beside any `knowledge`. */
  knowledgeBase?: Searchable;
  /** Attempts in all. Default: 3. */
  maxRetries?: number;
  /** Milliseconds before the second attempt, doubled for each one after it. Default: 0. */
  retryDelay?: number;
}

export const agentChecks: Checks<AgentOptions> = {
  ...llmConfigChecks,
  ...recallChecks,
  knowledgeBase: searchableCheck,
  name,
  instructions: text,
  role: text,
  goal: text,
  backstory: text,
  llm: llmCheck,
  llmConfig: nested(llmConfigChecks),
  stream: flag,
  verbose: flag,
  pretty: flag,
  markdown: flag,
  outputSchema: schemaCheck,
  outputSchemaName: name,
  maxRetries: count,
  retryDelay: amount,
};

export function instructionsOf({ role, goal, backstory, instructions }: AgentOptions): string {
  const lines = [
    role && `You are a ${role}.`,
    goal && `Your goal is: ${goal}`,
    backstory && `Background: ${backstory}`,
    instructions,
  ];
  return lines.filter(Boolean).join('\n');
}

export function agentSpec(
  options: AgentOptions,
  stores: Stores | undefined,
  callbacks: Callbacks,
): AgentSpec {
  const setting = <Key extends keyof LlmConfig>(key: Key): LlmConfig[Key] =>
    options[key] ?? options.llmConfig?.[key];
  const unused = isObject(options.llm) && (['baseUrl', 'apiKey', 'headers'] as const).find(setting);
  if (unused) notice(`llm.${unused}`, `Agent option "${unused}" has no effect when llm is your own object.`);
  return {
    instructions: instructionsOf(options),
    markdown: options.markdown,
    llm: llmSpec(options.llm, callbacks),
    settings: {
      baseUrl: setting('baseUrl'),
      apiKey: setting('apiKey'),
      headers: setting('headers') && { ...options.llmConfig?.headers, ...options.headers },
      temperature: setting('temperature'),
      maxTokens: setting('maxTokens'),
      timeout: setting('timeout'),
      stream: options.stream ?? true,
    },
    schema: options.outputSchema && schemaSpec(options.outputSchema, callbacks, options.outputSchemaName),
    recall: recallSpec([stores], callbacks),
    attempts: options.maxRetries,
    retryDelayMs: options.retryDelay,
  };
}
