import type { PraisonError } from '../shared/errors';
import type { Failure, HostRequest, TaskEstimate, Resume, UsdRange } from '../generated/wire';
import { replyTo, type CheckedReply } from '../native/protocol';
import { Entries } from '../report/entries';
import type { Entry, TaskOutput } from '../report/report';
import { formerFingerprints } from './resume/fingerprint';
import type { Step } from './step';
import { updateResults } from './inner-run';
import { toWire, type Variables } from '../shared/json';
import { addUsd } from '../shared/usage';
import type { Plan } from './plan';
import { checkRedo } from './resume/redo';
import { TaskRun } from './task-run';
import { RunVariables } from './variables';

/** Figures for one attempt at each prompt. One that cannot be known is `null`. */
export interface Estimate {
  requests: number | null;
  /** The tasks and items that have a result under the `runId`, and are in no other figure. */
  stored: number;
  /** The prompts that equal an earlier one of their task, which `caching` saves. */
  duplicates: number;
  /** At four bytes of UTF-8 a token. */
  inputTokens: number | null;
  /** If every answer is as long as the agent's `maxTokens`. */
  maxOutputTokens: number | null;
  /** Needs a model whose price is known, as do the other figures in dollars. */
  inputUsd: number | null;
  maxOutputUsd: number | null;
  /** The whole cost, if the provider caches nothing. */
  usd: UsdRange | null;
  /** The same, if it caches what a task's prompts begin with. */
  cachedUsd: UsdRange | null;
  /** The same, if loops go in batches and nothing is cached. */
  batchUsd: UsdRange | null;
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

/** Gives the engine variables and lists, and keeps the stored results by which it judges those of later handlers. */
export class DryRun extends TaskRun<{ Ok: TaskEstimate[] | null } | { Err: Failure }> {
  readonly #entries = new Entries();

  constructor(plan: Plan, variables: Variables | undefined, signal: AbortSignal | undefined) {
    super(plan, new RunVariables(variables), signal);
  }

  async report(input: string | Variables | undefined, resume?: Resume): Promise<DryRunReport> {
    const { plan } = this;
    checkRedo(resume?.redo?.tasks, plan.steps);
    if (resume) plan.fingerprint();
    else plan.fingerprintAnswers();
    if (typeof input === 'string') this.request = input;
    const wireInput = toWire({ ...this.variables.takeInput(input ?? ''), resume });
    const outcome = await this.drive((engine, id) => engine.startDryRun(id, plan.handle, wireInput));
    if ('Err' in outcome) throw this.toError(outcome.Err);
    const estimates = outcome.Ok;
    if (!estimates) throw this.signal.reason;
    const tasks = estimates.map((task) => ({
      ...task,
      errors: task.errors.map((error) => this.toError(error)),
    }));
    const total = (figure: Exclude<keyof Estimate, RangeName>): number | null =>
      tasks.some((task) => task[figure] === null)
        ? null
        : tasks.reduce((sum, task) => sum + task[figure]!, 0);
    return {
      status: 'dry_run',
      ok: tasks.every(({ errors }) => errors.length === 0),
      requests: total('requests'),
      stored: total('stored')!,
      duplicates: total('duplicates')!,
      inputTokens: total('inputTokens'),
      maxOutputTokens: total('maxOutputTokens'),
      inputUsd: total('inputUsd'),
      maxOutputUsd: total('maxOutputUsd'),
      usd: totalRange(tasks, 'usd'),
      cachedUsd: totalRange(tasks, 'cachedUsd'),
      batchUsd: totalRange(tasks, 'batchUsd'),
      tasks,
    };
  }

  shown(visit: number, item: number | null): TaskOutput | undefined {
    return this.#entries.get(visit, item);
  }

  listItem(visit: number, index: number): unknown {
    return this.lists?.item(visit, index);
  }

  protected add(visit: number, item: number | null, step: Step, entry: Entry): boolean {
    if (!this.plan.hasHandlers) return false;
    this.#entries.add(visit, item, entry, step);
    if (item === null) updateResults(this.results, entry);
    return false;
  }

  protected override onOwnRequest(request: HostRequest, call: number): CheckedReply | void {
    if (request.type !== 'formerFingerprints') return super.onOwnRequest(request, call);
    return replyTo(request, formerFingerprints(this.plan.steps, this.plan.options));
  }
}

type RangeName = 'usd' | 'cachedUsd' | 'batchUsd';

function totalRange(tasks: Estimate[], name: RangeName): UsdRange | null {
  const total: UsdRange = { low: 0, high: 0 };
  for (const { [name]: range } of tasks) {
    if (!range) return null;
    total.low += range.low;
    total.high = addUsd(total.high, range.high);
  }
  return total;
}
