import { Agent } from './agent';
import { optionError } from './errors';
import type { TaskStatus } from './generated/wire';
import { checkOptions } from './options';
import { hasResult, type TaskOutput } from './report';
import { taskChecks, type TaskOptions } from './task-options';
import { notice } from './terminal';

/** Options that only a call to a model can honour. */
const FOR_MODELS = ['images', 'caching', 'agentConfig'] as const;

/** One piece of work, for a model or a handler. A team also takes a string or a plain object in its place. */
export class Task {
  /** Its own, or the one that its team gave it. */
  name: string;
  readonly description: string;
  readonly expectedOutput: string;
  /** In the latest run. `'pending'` until that reaches and ends it. */
  status: TaskStatus | 'pending' = 'pending';
  /** Its text in the latest run. */
  result: string | undefined;
  // Private, since `agentConfig` may hold a key and tasks get logged.
  readonly #options: TaskOptions;
  #latestRun = 0;
  #agent: Agent | undefined;

  constructor(options: TaskOptions | string);
  /** @internal */
  constructor(options: TaskOptions | string, defaultName: string);
  constructor(options: TaskOptions | string, defaultName?: string) {
    if (typeof options === 'string') options = { description: options };
    const label = options?.name ?? defaultName;
    checkOptions('Task', label, options, taskChecks);
    this.#options = { ...options };
    this.name = label ?? '';
    this.description = options.description ?? '';
    this.expectedOutput =
      options.expectedOutput ?? options.expected_output ?? 'Complete the task successfully';
    this.#agent = options.agent ?? undefined;
    this.#checkCombinations();
  }

  /** The agent that it names, or the one built from its `agentConfig`. */
  get agent(): Agent | undefined {
    const config = this.options.agentConfig;
    return (this.#agent ??= config
      ? new Agent({ ...config, name: config.name ?? `${this.name}Agent` })
      : undefined);
  }

  /** @internal */
  get options(): TaskOptions {
    return this.#options;
  }

  /** @internal */
  beginRun(run: number): void {
    this.#latestRun = run;
    this.status = 'pending';
    this.result = undefined;
  }

  /** @internal Only the latest run shows, and a skipped second visit does not hide the first. */
  endVisit(run: number, output: TaskOutput): void {
    if (run !== this.#latestRun || (output.status === 'skipped' && this.status !== 'pending')) return;
    this.status = output.status;
    this.result = hasResult(output) ? output.raw : undefined;
  }

  #checkCombinations(): void {
    const { handler, execute } = this.options;
    const owner = (): string => (this.name ? `Task "${this.name}"` : 'Task');
    if (handler && execute) throw optionError(`${owner()}: set handler or execute, not both.`);
    if (!handler && !execute) {
      if (this.description.trim() === '')
        throw optionError(`${owner()}: it needs a description or a handler.`);
      return;
    }
    for (const key of FOR_MODELS) {
      const value = this.options[key];
      if (value && !(Array.isArray(value) && value.length === 0)) {
        notice(
          `handler.${key}`,
          `${owner()}: ${key} has no effect, since a handler runs instead of the model.`,
        );
      }
    }
  }
}
