import { agentChecks, agentCheck, type Agent, type AgentOptions } from '../agent/agent';
import { approachChecks, type ApproachOptions } from '../agent/approach';
import type { StepFunction } from './handler';
import { loopChecks, type LoopOptions } from './loop-options';
import { outputChecks, type OutputOptions } from './output-options';
import { memoryConfigCheck, recallChecks, type MemoryConfig, type RecallOptions } from '../stores/recall';
import { guardrailsCheck, type GuardrailsOption } from '../agent/guardrails/spec';
import { toolsChecks, type ToolsOptions } from '../agent/tools/spec';
import {
  amount,
  callable,
  check,
  count,
  either,
  flag,
  listOf,
  name,
  nested,
  oneOf,
  text,
  type Checks,
} from '../shared/options';
import type { TaskOutput } from '../report/report';
import { fallbackCheck, type Fallback } from '../model/fallback';
import { tuningChecks, type ModelTuning } from '../model/llm-config';
import { schemaCheck, type Schema } from '../model/schema';

export interface CascadeOptions {
  /** The share of all rows that must have the model's own answer, with 95% confidence. Default: 0.95. */
  agreement?: number;
  /** Decides which rows are asked about. Default: 0. */
  seed?: number;
}

/** A task's options, but for those that refer to tasks. */
export interface TaskSettings
  extends ApproachOptions, LoopOptions, OutputOptions, RecallOptions, ToolsOptions, ModelTuning {
  /** Default: `task_1`, `task_2` and so on, by place in the team. */
  name?: string;
  /** What to do. The prompt begins with it, its `{{slots}}` filled. */
  description?: string;
  /** The form that the result should take. */
  expectedOutput?: string;
  /** Another spelling of `expectedOutput`. */
  expected_output?: string;
  /** Default: the team's member at the same place, or its last. */
  agent?: Agent;
  /** Builds an agent named `<name>Agent` when `agent` is not set. */
  agentConfig?: AgentOptions;
  /** In place of the agent's. */
  fallback?: readonly Fallback[];
  /** A handler in step form. */
  execute?: StepFunction;
  /** Called with the result, after the `onTaskComplete` hooks. */
  callback?: (output: TaskOutput) => unknown;
  /** Run after the agent's own. A refused answer is asked for again, with the reason. */
  guardrails?: GuardrailsOption;
  /** Another spelling of `guardrails`. */
  guardrail?: GuardrailsOption;
  /** Pause the run until a person approves this task's input, or with `'result'` its result. Needs a `runId`. */
  needsApproval?: boolean | 'input' | 'result';
  /** Change it to make a resumed run do this task again, when something that its source text does not show has changed. */
  version?: string | number;
  /** Show every earlier result, not only the latest. */
  retainFullContext?: boolean;
  /** URLs, data URLs or paths of files. Slots in them are filled. */
  images?: readonly string[];
  /** PDFs, images and text files, given as `images` are. */
  attachments?: readonly string[];
  /** The answer must be JSON that fits this. Its value is reported as `parsed`. */
  outputPydantic?: Schema;
  /** Another spelling of `outputPydantic`. */
  outputSchema?: Schema;
  /** Another place for `outputPydantic`. */
  outputConfig?: { pydanticModel?: Schema };
  /** Start together with the neighbouring tasks that also set it. */
  asyncExecution?: boolean;
  /** Another spelling of `asyncExecution`. */
  async?: boolean;
  /**
   * For a loop, or a step of a row's team, whose answer is one of a fixed set: learn from the model's answers,
   * and ask it only about the rows that need it.
   */
  cascade?: boolean | CascadeOptions;
  /** Answer a repeated request from the agent's cache. */
  caching?: boolean;
  /** Run again when reached a second time. */
  rerun?: boolean;
  /** Another place for `rerun`. */
  execution?: { rerun?: boolean };
  /** Attempts in all. Default: the agent's (3), or 1 for a handler. */
  maxRetries?: number;
  /** Seconds before the second attempt, doubled for each one after it, up to 300. */
  retryDelay?: number;
  /** Run even if a dependency failed, and end `degraded`. */
  skipOnFailure?: boolean;
  /**
   * `'continue'`: its failure does not fail the run. `'stop'`: nothing starts after it. Default: `'fail'`.
   * As on a flow's step, `'skip'` is `'continue'`, and `'retry'` is `'fail'` with three attempts for a handler too.
   */
  onError?: 'fail' | 'continue' | 'stop' | 'skip' | 'retry';
  /** A task with a table is a decision, and one with a list or a file a loop, whether or not this says so. */
  taskType?: 'task' | 'decision' | 'loop';
  config?: { memory_config?: MemoryConfig };
}

export function outputSchemaOf(options: TaskSettings): Schema | undefined {
  return options.outputPydantic ?? options.outputSchema ?? options.outputConfig?.pydanticModel;
}

export const taskSettingChecks: Checks<TaskSettings> = {
  ...approachChecks,
  ...loopChecks,
  ...tuningChecks,
  ...outputChecks,
  needsApproval: either(flag, oneOf('input', 'result')),
  version: either(name, amount),
  ...toolsChecks,
  guardrails: guardrailsCheck,
  guardrail: guardrailsCheck,
  ...recallChecks,
  taskType: oneOf('task', 'decision', 'loop'),
  config: nested({ memory_config: memoryConfigCheck }),
  name,
  description: text,
  expectedOutput: text,
  expected_output: text,
  agent: agentCheck,
  agentConfig: nested(agentChecks),
  fallback: fallbackCheck,
  execute: callable,
  callback: callable,
  retainFullContext: flag,
  images: listOf('URLs or paths', name),
  attachments: listOf('URLs or paths', name),
  outputPydantic: schemaCheck,
  outputSchema: schemaCheck,
  outputConfig: nested({ pydanticModel: schemaCheck }),
  asyncExecution: flag,
  async: flag,
  cascade: either(
    flag,
    nested({
      agreement: check(
        'a share from 0.5 up to 1, such as 0.95',
        (value) => typeof value === 'number' && value >= 0.5 && value <= 1,
      ),
      seed: check('a whole number from 0', (value) => Number.isSafeInteger(value) && Number(value) >= 0),
    }),
  ),
  caching: flag,
  rerun: flag,
  execution: nested({ rerun: flag }),
  maxRetries: count,
  retryDelay: amount,
  skipOnFailure: flag,
  onError: oneOf('fail', 'continue', 'stop', 'skip', 'retry'),
};
