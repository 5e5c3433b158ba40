import type { Agent } from './agent';
import type { Process } from './generated/wire';
import { hookChecks, type Hooks } from './hooks';
import { llmCheck, type Model } from './llm';
import { check, flag, limit, listOf, nested, oneOf, record, type Checks } from './options';
import type { Task } from './task';
import { agentCheck, taskCheck, type TaskOptions } from './task-options';
import type { PrintOptions } from './terminal';
import type { Variables } from './variables';

export interface TeamOptions extends Hooks, PrintOptions {
  /** The members. A team of handlers needs none. */
  agents?: readonly Agent[];
  /** Default: one for each member, which is its instructions. */
  tasks?: readonly (Task | TaskOptions | string)[];
  /** `'parallel'` starts each task as soon as its own dependencies end. Default: `'sequential'`. */
  process?: Process;
  /** The model of every agent that names none. */
  llm?: Model;
  /** The variables that each run starts with. */
  variables?: Variables;
  /** Run for every task, before the task's own. */
  hooks?: Hooks;
  /** The most tasks that run at once. Default: 16. */
  concurrency?: number;
}

export const teamChecks: Checks<TeamOptions> = {
  ...hookChecks,
  agents: listOf('agents', agentCheck),
  tasks: listOf('tasks, plain objects or non-empty strings', taskCheck),
  process: oneOf('sequential', 'parallel'),
  llm: llmCheck,
  variables: record,
  hooks: nested(hookChecks),
  concurrency: check(limit.expected, (value) => value === Infinity || limit.test(value)),
  verbose: flag,
  pretty: flag,
};
