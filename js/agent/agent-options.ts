import type { Callbacks } from '../native/callbacks';
import { describe, fromFailure, type PraisonError } from '../shared/errors';
import type { AgentSpec, Failure, MemberSpec } from '../generated/wire';
import { approachChecks, approachSpec, type ApproachOptions } from './approach';
import { guardrailsCheck, guardrailsSpec, type GuardrailsOption } from './guardrails/spec';
import { handoffSpec, type HandoffOptions } from './handoff';
import { isObject } from '../shared/json';
import { keySettings } from '../model/api-key';
import { fallbackCheck, fallbackSpecs, type Fallback } from '../model/fallback';
import { rateLimitChecks, rateLimitSpec, type RateLimit } from '../model/rate-limit';
import { pricesCheck, pricesSpec, type Prices } from '../model/prices';
import { llmCheck, llmSpec, type Model } from '../model/llm';
import { llmConfigChecks, type LlmConfig } from '../model/llm-config';
import {
  amount,
  callable,
  count,
  either,
  flag,
  limit,
  name,
  nested,
  oneOf,
  positive,
  text,
  type Checks,
} from '../shared/options';
import { recallChecks, recallSpec, searchableCheck, type RecallOptions, type Stores } from '../stores/recall';
import type { Searchable } from '../stores/store';
import { schemaCheck, schemaSpec, type Schema } from '../model/schema';
import { sessionChecks, type SessionOptions } from '../stores/session';
import { notice, warn, type PrintOptions } from '../shared/terminal';
import { toolsChecks, toolSpecs, type ContextOf, type ToolsOptions } from './tools/spec';
import { providerSearch } from './tools/web';

/** An agent's options, but for those that hold other agents. */
export interface AgentSettings
  extends
    ApproachOptions,
    LlmConfig,
    PrintOptions,
    RecallOptions,
    SessionOptions,
    ToolsOptions,
    Pick<ExecutionOptions, 'retries' | 'retryDelay'> {
  name?: string;
  /** The system message. In a team, `{previous_result}` in it is filled. */
  instructions?: string;
  /** `role`, `goal` and `backstory` are put before `instructions`. */
  role?: string;
  goal?: string;
  backstory?: string;
  /** Default: the team's, else `OPENAI_MODEL_NAME`, else `PRAISONAI_MODEL`, else `gpt-4o-mini`. */
  llm?: Model;
  /** The models that take over, in this order, when one is down, out of credit or limited for too long. */
  fallback?: readonly Fallback[];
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
  /** The same settings as on the agent itself, which win, and two more. */
  execution?: ExecutionOptions;
  /** Shared by all in the process that use the same endpoint, key and model. Unset, the pace adapts to the server. */
  rateLimit?: RateLimit;
  /** The most turns in one answer that may call tools. Reaching it is an error. Default: 25. */
  maxToolRounds?: number;
  /** Checks on prompts and answers. A refused answer is asked for again, with the reason. */
  guardrails?: GuardrailsOption;
  /** How images are sent. `false` refuses them. Default: `true`. */
  vision?: boolean | ImageDetail | { detail?: ImageDetail; maxImages?: number };
  /** Answer a repeated request from the cache, in chats and as the default of the agent's tasks. */
  cache?: boolean;
  /** Seconds for which a cached answer holds. Default: until it is the least recently used. */
  cacheTTL?: number;
  /** The most US dollars that this agent may spend in this process, in chats and in teams. */
  maxCostUsd?: number;
  /** In place of the bundled prices, and of those in a team's `budget`. */
  prices?: Prices;
  /** Put prompts, answers and tool arguments in OpenTelemetry spans. Default: false, unless the environment asks. */
  traceContent?: boolean;
}

export type ImageDetail = 'low' | 'high' | 'auto';

export interface ExecutionOptions {
  /** Milliseconds for one whole request. */
  timeout?: number;
  /** Attempts after the first. Default: 2. */
  retries?: number;
  /** Milliseconds before the second attempt, doubled for each one after it. Default: 0. */
  retryDelay?: number;
  /** The most requests that the agent has in flight. Default: no limit of its own. */
  maxConcurrent?: number;
  /** Awaited before each retry. `attempt` is the one that failed, from 1. */
  onRetry?: (attempt: number, error: PraisonError) => unknown;
}

const detail = oneOf('low', 'high', 'auto');
const executionChecks: Checks<ExecutionOptions> = {
  timeout: positive,
  retries: count,
  retryDelay: amount,
  maxConcurrent: limit,
  onRetry: callable,
};

export const agentSettingChecks: Checks<AgentSettings> = {
  ...approachChecks,
  ...llmConfigChecks,
  ...recallChecks,
  ...sessionChecks,
  knowledgeBase: searchableCheck,
  name,
  instructions: text,
  maxCostUsd: amount,
  prices: pricesCheck,
  role: text,
  goal: text,
  backstory: text,
  llm: llmCheck,
  fallback: fallbackCheck,
  llmConfig: nested(llmConfigChecks),
  stream: flag,
  verbose: flag,
  pretty: flag,
  traceContent: flag,
  markdown: flag,
  outputSchema: schemaCheck,
  outputSchemaName: name,
  maxRetries: count,
  retries: count,
  retryDelay: amount,
  execution: nested(executionChecks),
  rateLimit: nested(rateLimitChecks),
  ...toolsChecks,
  maxToolRounds: limit,
  guardrails: guardrailsCheck,
  vision: either(flag, detail, nested({ detail, maxImages: count })),
  cache: flag,
  cacheTTL: positive,
};

export function instructionsOf({ role, goal, backstory, instructions }: AgentSettings): string {
  const lines = [
    role && `You are a ${role}.`,
    goal && `Your goal is: ${goal}`,
    backstory && `Background: ${backstory}`,
    instructions,
  ];
  return lines.filter(Boolean).join('\n');
}

interface Member {
  name: string;
  instructions: string;
  stores: Stores | undefined;
  toolContext: ContextOf;
}

const SETTINGS = Object.keys(llmConfigChecks) as (keyof LlmConfig)[];

export function memberSpec(
  agent: Member,
  options: AgentSettings,
  handoffs: HandoffOptions[],
  callbacks: Callbacks,
): MemberSpec {
  const setting = <Key extends keyof LlmConfig>(key: Key): LlmConfig[Key] =>
    options[key] ?? options.llmConfig?.[key];
  const unused = isObject(options.llm) && (['baseUrl', 'apiKey', 'headers', 'api'] as const).find(setting);
  if (unused) notice(`llm.${unused}`, `Agent option "${unused}" has no effect when llm is your own object.`);
  const { vision } = options;
  return {
    agent: agentSpec(agent, options, callbacks),
    llm: llmSpec(options.llm, callbacks),
    fallback: fallbackSpecs(['Agent', agent.name], options.fallback, callbacks),
    settings: {
      ...Object.fromEntries(SETTINGS.map((key) => [key, setting(key)])),
      ...keySettings(setting('apiKey'), callbacks),
      headers: setting('headers') && { ...options.llmConfig?.headers, ...options.headers },
      timeout: setting('timeout') ?? options.execution?.timeout,
      imageDetail:
        typeof vision === 'boolean' ? undefined : typeof vision === 'string' ? vision : vision?.detail,
      web: providerSearch(options.web),
      stream: options.stream ?? true,
      streamIsOptional: (options.stream ?? null) === null,
    },
    tools: toolSpecs(`Agent "${agent.name}"`, options, callbacks, (...call) => agent.toolContext(...call)),
    handoffs: handoffs.map((handoff) => handoffSpec(handoff, callbacks)),
    maxToolRounds: options.maxToolRounds,
    approach: approachSpec(['Agent', agent.name], options, callbacks),
  };
}

function agentSpec(agent: Member, options: AgentSettings, callbacks: Callbacks): AgentSpec {
  const { execution, rateLimit, vision } = options;
  const retries = options.retries ?? execution?.retries ?? undefined;
  const onRetry = execution?.onRetry;
  return {
    name: agent.name,
    instructions: agent.instructions,
    markdown: options.markdown,
    schema: options.outputSchema && schemaSpec(options.outputSchema, callbacks, options.outputSchemaName),
    recall: recallSpec([agent.stores], callbacks),
    guardrails: guardrailsSpec(options.guardrails, callbacks),
    attempts: options.maxRetries ?? (retries === undefined ? undefined : retries + 1),
    retryDelayMs: options.retryDelay ?? execution?.retryDelay,
    onRetry:
      onRetry &&
      callbacks.add(async ({ attempt, failure }: { attempt: number; failure: Failure }) => {
        try {
          await onRetry(attempt, fromFailure(failure));
        } catch (error) {
          warn(`Agent "${agent.name}": onRetry threw: ${describe(error)}`);
        }
      }),
    budget:
      (options.maxCostUsd ?? options.prices) === undefined
        ? undefined
        : { agent: agent.name, usd: options.maxCostUsd, prices: pricesSpec(options.prices) },
    window: { maxTokens: options.maxHistoryTokens, summarize: options.summarizeHistory },
    caching: options.cache,
    cacheSeconds: options.cacheTTL,
    maxConcurrent: execution?.maxConcurrent,
    rateLimit: rateLimitSpec(rateLimit),
    maxImages: vision === false ? 0 : isObject(vision) ? vision.maxImages : undefined,
  };
}
