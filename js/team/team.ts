import type { Agent } from '../agent/agent';
import { register, TEAM } from '../agent/registry';
import { callerOf } from '../native/caller';
import { inheritedCaller, scopes, type Caller } from '../native/scope';
import { checkSessionMemory } from '../stores/recall';
import { DryRun, type DryRunReport } from './dry-run';
import { PraisonError, optionError } from '../shared/errors';
import { TeamError } from './team-error';
import { isRecord, type Variables } from '../shared/json';
import { checkOptions, show } from '../shared/options';
import type { Observer, TeamEvent } from '../report/observe/events';
import { observersOf } from '../report/observe/observers';
import { streamEvents } from './stream';
import { Plan } from './plan';
import { unlessCancelled, type RunReport } from '../report/report';
import type { Inferring, TeamMark } from '../report/result-types';
import { checkRunOptions, resumeSpec, type DryRunOption, type TeamRunOptions } from './team-run-options';
import type { Task } from './task';
import { teamChecks, type TeamOptions } from './team-options';
import { TeamRun } from './team-run';
import { printOptions } from '../shared/terminal';
import { teamTool } from '../agent/tools/delegate';
import { AS_TOOL, type Tool } from '../agent/tools/tool';

/** Text is the request, which every task is shown. An object adds run variables. */
export type TeamInput = string | object;

/** Runs tasks, each by an agent or a handler. Mistakes in its options are refused here, before any run. */
export class Team<const Options extends TeamOptions = TeamOptions> {
  /** Only a type, from which `resultOf()` has that of a task whose work is this team. */
  declare readonly '~team'?: TeamMark<Options>;
  readonly agents: readonly Agent[];
  readonly tasks: readonly Task[];
  readonly verbose: boolean;
  readonly pretty: boolean;
  /** @internal Its owner reports each failure, so the engine's warnings would say it twice. */
  declare silent?: true;
  readonly #plan: Plan;
  readonly #store: string | undefined;
  readonly #traceContent: boolean | undefined;
  readonly #variables: Variables | undefined;

  constructor(optionsOrAgents: Inferring<Options, TeamOptions> | readonly Agent[]) {
    const options = (
      Array.isArray(optionsOrAgents) ? { agents: optionsOrAgents } : optionsOrAgents
    ) as TeamOptions;
    checkOptions('Team', undefined, options, teamChecks);
    this.#plan = new Plan(options);
    this.#store = options.store;
    this.#traceContent = options.traceContent;
    this.#variables = options.variables;
    this.agents = Object.freeze([...(options.agents ?? [])]);
    this.tasks = Object.freeze(this.#plan.tasks);
    ({ verbose: this.verbose, pretty: this.pretty } = printOptions(options));
    if (scopes().length === 0) register(this, TEAM);
  }

  /**
   * Runs the tasks and resolves to their outputs. A failed handler gives `''` and a warning.
   * @throws {TeamError} for any other failure that no task planned for.
   * @throws the signal's reason, if the run is cancelled.
   */
  async start(input?: TeamInput, options?: TeamRunOptions): Promise<string[]> {
    const run = this.#newRun('start()', checkRunOptions('start()', options));
    const report = await run.report(checkInput(input));
    if (report.status === 'cancelled' && run.signal.aborted) throw run.signal.reason;
    if (report.status === 'cancelled' || report.status === 'awaiting_batch') {
      const code = report.status === 'cancelled' ? 'BATCH_CANCELLED' : 'AWAITING_BATCH';
      const known = run.rejection?.error?.code === code ? run.rejection.error : undefined;
      const cause = known ?? new PraisonError(code, 'Some of its requests have no answer from their batch.');
      throw new TeamError('The run did not finish', cause, report);
    }
    if (report.status === 'budget_exceeded' && !run.rejection) {
      const cause = new PraisonError('BUDGET_EXCEEDED', 'The budget had no room for it. Raise the budget.');
      throw new TeamError("A call after its task's end was refused", cause, report);
    }
    if (!run.rejection) return report.outputs;
    const { name, status, error } = run.rejection;
    throw new TeamError(
      `Task "${name}" ${status === 'failed' ? 'failed' : 'did not finish'}`,
      error!,
      report,
    );
  }

  /** With `dryRun`, says what a run would send and cost. It calls no model, handler, hook or store. */
  run(input: TeamInput | undefined, options: TeamRunOptions & DryRunOption<true>): Promise<DryRunReport>;
  run(
    input: TeamInput | undefined,
    options: TeamRunOptions & DryRunOption,
  ): Promise<RunReport | DryRunReport>;
  /** Runs the tasks as `start()` does, and resolves to a report whatever they did. */
  run(input?: TeamInput, options?: TeamRunOptions): Promise<RunReport>;
  async run(input?: TeamInput, given?: TeamRunOptions): Promise<RunReport | DryRunReport> {
    const options = checkRunOptions('run()', given);
    if (!options.dryRun) return this.#newRun('run()', options).report(checkInput(input));
    const dryRun = new DryRun(this.#plan, this.#variables, options.signal ?? undefined);
    dryRun.actFor(checkCaller('run()', this.#plan, callerOf(options), options.runId));
    return dryRun.report(checkInput(input), resumeSpec(options, this.#store));
  }

  /**
   * Runs the tasks as `run()` does, and yields what happens as it happens, the report last.
   * The run begins at the first read, starts nothing while its reader is far behind, and is cancelled if the loop is left.
   */
  stream(input?: TeamInput, options?: TeamRunOptions): AsyncGenerator<TeamEvent, void> {
    const checked = checkRunOptions('stream()', options);
    const caller = callerOf(checked);
    const newRun = (reader: Observer, signal: AbortSignal): TeamRun =>
      this.#newRun('stream()', { ...checked, signal }, reader, 'tasks', { caller });
    return streamEvents(newRun, checkInput(input), checked.signal ?? undefined);
  }

  /** The tasks and the ways between them, as the source of a Mermaid flowchart. */
  toMermaid(): string {
    return this.#plan.handle.toMermaid();
  }

  /** @internal What a worker needs to run it. */
  get parts(): { plan: Plan; variables: Variables | undefined; traceContent: boolean | undefined } {
    return { plan: this.#plan, variables: this.#variables, traceContent: this.#traceContent };
  }

  /** @internal A team has no name, so its tool is given one. */
  [AS_TOOL](owner: string, nextName: () => string): Tool {
    return teamTool(owner, nextName(), this);
  }

  /** @internal A run on behalf of a flow or `execute()`, whose tasks are not the user's own and get no lines. It rejects only if cancelled. */
  async runUnlisted(
    input: TeamInput | undefined,
    signal: AbortSignal | undefined,
    caller: Caller | undefined = inheritedCaller(),
  ): Promise<RunReport> {
    const options = checkRunOptions('run()', { signal });
    const run = this.#newRun('run()', options, undefined, 'loops', { caller });
    return unlessCancelled(await run.report(checkInput(input)), run.signal);
  }

  #newRun(
    method: string,
    options: TeamRunOptions,
    reader?: Observer,
    shown: 'tasks' | 'loops' = 'tasks',
    { caller }: { caller: Caller | undefined } = { caller: callerOf(options) },
  ): TeamRun {
    checkCaller(method, this.#plan, caller, options.runId);
    const resume = resumeSpec(options, this.#store);
    if (resume) this.#plan.fingerprint();
    else if (this.#plan.needsApproval) {
      throw optionError(
        `Task "${this.#plan.needsApproval}" needs approval, so ${method} needs a runId to pause and resume by.`,
      );
    } else this.#plan.fingerprintAnswers();
    const run = new TeamRun(
      this,
      this.#plan,
      this.#variables,
      options.signal ?? undefined,
      resume,
      observersOf(this.#plan.steps, {
        progress: this.verbose && shown,
        traceContent: this.#traceContent,
        reader,
      }),
    );
    return run.actFor(caller).join(() => (shown === 'tasks' ? [...run.agents(), this] : run.agents()));
  }
}

/** @internal */
export function checkInput(input: unknown): string | Variables | undefined {
  if (input === undefined || input === null || typeof input === 'string') return input ?? undefined;
  if (!isRecord(input))
    throw optionError(`A team's input must be text or an object of variables, not ${show(input)}.`);
  if (input.signal instanceof AbortSignal) {
    throw optionError('A signal goes in the second argument, as in start(undefined, { signal }).');
  }
  if (input.dryRun === true) {
    throw optionError('dryRun goes in the second argument, as in run(undefined, { dryRun: true }).');
  }
  return input;
}

/** @internal Refuses a run that could not keep its user apart from others. */
export function checkCaller(
  method: string,
  plan: Plan,
  caller: Caller | undefined,
  runId: string | undefined,
): Caller | undefined {
  if (runId && caller?.contextId && !caller.sessionId)
    throw optionError(
      `${method}: with a runId, context needs a sessionId, which says whose the stored answers are.`,
    );
  for (const { name, task, agent, handler, teamOptions } of caller?.sessionId ? plan.steps : []) {
    checkSessionMemory(`Task "${name}"`, task.stores?.memory ?? teamOptions.memory);
    if (!handler) agent?.checkForSessions();
  }
  return caller;
}
