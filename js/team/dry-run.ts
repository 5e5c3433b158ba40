import type { PraisonError } from '../shared/errors';
import type { TaskEstimate, Resume } from '../generated/wire';
import { toWire, type Variables } from '../shared/json';
import type { Plan } from './plan';
import { checkRedo } from './resume/redo';
import { TaskRun } from './task-run';
import { RunVariables } from './variables';

/** Figures for one attempt at each prompt. One that cannot be known is `null`. */
export interface Estimate {
  requests: number | null;
  /** At four bytes of UTF-8 a token. */
  inputTokens: number | null;
  /** If every answer is as long as the agent's `maxTokens`. */
  maxOutputTokens: number | null;
  /** Needs `prices` in the team's `budget`, as does `maxOutputUsd`. */
  inputUsd: number | null;
  maxOutputUsd: number | null;
}

/** What one task would do. */
export interface DryRunTask extends Estimate {
  name: string;
  /** How many items it would run, if it is a loop and they are known. */
  rows: number | null;
  /** Its first three prompts. */
  samples: string[];
  /** What only a real run can tell, and the figures leave out. */
  unknown: string[];
  /** What would fail in a real run. */
  errors: PraisonError[];
}

/** What a run would do. A total is `null` if any task's figure is. */
export interface DryRunReport extends Estimate {
  status: 'dry_run';
  /** No task has `errors`. */
  ok: boolean;
  tasks: DryRunTask[];
}

/** Gives the engine variables and lists. Nothing is done, so there are no results. */
export class DryRun extends TaskRun<TaskEstimate[] | null> {
  constructor(plan: Plan, variables: Variables | undefined, signal: AbortSignal | undefined) {
    super(plan, new RunVariables(variables), signal);
  }

  async report(input: string | Variables | undefined, resume?: Resume): Promise<DryRunReport> {
    const { plan } = this;
    checkRedo(resume?.redo?.tasks, plan.steps);
    const wireInput = toWire({ ...this.variables.takeInput(input ?? ''), resume });
    const estimates = await this.drive((engine, id) => engine.startDryRun(id, plan.handle, wireInput));
    if (!estimates) throw this.signal.reason;
    const tasks = estimates.map((task) => ({
      ...task,
      errors: task.errors.map((error) => this.toError(error)),
    }));
    const total = (figure: keyof Estimate): number | null =>
      tasks.some((task) => task[figure] === null)
        ? null
        : tasks.reduce((sum, task) => sum + task[figure]!, 0);
    return {
      status: 'dry_run',
      ok: tasks.every(({ errors }) => errors.length === 0),
      requests: total('requests'),
      inputTokens: total('inputTokens'),
      maxOutputTokens: total('maxOutputTokens'),
      inputUsd: total('inputUsd'),
      maxOutputUsd: total('maxOutputUsd'),
      tasks,
    };
  }

  shown(): undefined {}

  listItem(): undefined {}

  protected add(): boolean {
    return false;
  }
}
