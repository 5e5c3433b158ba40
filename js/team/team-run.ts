import type { Agent } from '../agent/agent';
import { Entries } from '../report/entries';
import { TeamError } from './team-error';
import type { Failure, Listening, HostRequest, WorkId, Resume, RunEnd } from '../generated/wire';
import { replyTo, type CheckedReply } from '../native/protocol';
import { toWire, type Variables } from '../shared/json';
import { updateResults } from './inner-run';
import { fromEngine, listeningOf, type Observer, type TaskEvent } from '../report/observe/events';
import type { Plan } from './plan';
import {
  hasResult,
  type Entry,
  type RunReport,
  type TaskOutput,
  type ApprovalRequest,
} from '../report/report';
import { addUsage, addUsd } from '../shared/usage';
import { inputsOfArray, inputsOfChunks, plainFields, type Inputs } from '../report/inputs';
import { withMethods } from '../report/methods';
import { inRunOrder } from './resume/approvals';
import { codeOf, formerFingerprints } from './resume/fingerprint';
import { checkRedo, Reuse } from './resume/redo';
import { ReplayOrder } from './resume/replay-order';
import { hasRows, type Step } from './step';
import { TaskRun } from './task-run';
import { AnswerPrinter } from '../shared/terminal';
import { RunVariables } from './variables';

/** How a team wants its runs shown. */
interface Printing {
  verbose: boolean;
  pretty: boolean;
  silent?: true;
}

let lastRun = 0;

/** One run of a team: gives the engine its variables and lists, and collects the report. */
export class TeamRun extends TaskRun<{ Ok: RunEnd } | { Err: Failure }> {
  readonly #number = ++lastRun;
  readonly #team: Printing;
  readonly #entries = new Entries();
  readonly #resume: Resume | undefined;
  readonly #reuse: Reuse | undefined;
  #approvals: [WorkId, ApprovalRequest][] | undefined;
  /** By visit. */
  #replays: Map<number, ReplayOrder> | undefined;
  /** By visit: the items that the engine has told of. */
  #inputChunks: Map<number, string[]> | undefined;
  #inputs: Map<TaskOutput, Inputs> | undefined;
  /** The failure that makes `start()` reject. */
  rejection: TaskOutput | undefined;

  constructor(
    team: Printing,
    plan: Plan,
    variables: Variables | undefined,
    signal: AbortSignal | undefined,
    resume: Resume | undefined,
    observers: Observer[] | undefined,
  ) {
    super(plan, new RunVariables(variables), signal, observers);
    this.#resume = resume;
    this.#team = team;
    this.#reuse = resume && team.verbose ? new Reuse() : undefined;
  }

  agents(): Agent[] {
    const { steps, options } = this.plan;
    return [...new Set([...(options.agents ?? []), ...steps.flatMap(({ agent }) => agent ?? [])])];
  }

  shown(visit: number, item: number | null): TaskOutput | undefined {
    return this.#entries.get(visit, item);
  }

  listItem(visit: number, index: number): unknown {
    return this.lists?.item(visit, index);
  }

  report(input: string | Variables | undefined): Promise<RunReport> {
    return this.observers ? this.#observedReport(input, this.observers) : this.#report(input);
  }

  async #observedReport(input: string | Variables | undefined, observers: Observer[]): Promise<RunReport> {
    for (const observer of observers) observer.open?.();
    try {
      const report = await this.#report(input, listeningOf(observers));
      for (const observer of observers) observer.onEvent({ type: 'report', report });
      for (const observer of observers) observer.close?.();
      return report;
    } catch (error) {
      for (const observer of observers) observer.close?.(error);
      throw error;
    }
  }

  #emit(workId: WorkId, event: TaskEvent): void {
    const whole = Object.assign(event, this.originOf(workId));
    for (const observer of this.observers ?? []) observer.onEvent(whole);
  }

  async #report(input: string | Variables | undefined, listening?: Listening): Promise<RunReport> {
    checkRedo(this.#resume?.redo?.tasks, this.plan.steps);
    if (typeof input === 'string') this.request = input;
    const wireInput =
      input || this.#resume || listening
        ? toWire({ ...this.variables.takeInput(input ?? ''), resume: this.#resume, listening })
        : undefined;
    for (const task of this.plan.tasks) task.beginRun(this.#number, this.caller);
    const outcome = await this.drive((engine, id) => engine.startTeam(id, this.plan.handle, wireInput));
    if ('Err' in outcome) throw this.toError(outcome.Err);
    const end = outcome.Ok;
    this.#reuse?.print(this.#resume!.runId, this.plan.steps);
    if (end.rejection) this.rejection = this.#entries.at(end.rejection);
    const { outputs, tasks } = await this.#entries.list(end.order);
    const report = withMethods(
      {
        status: end.status,
        outputs,
        tasks,
        variables: this.variables.values,
        usage: end.usage,
        usd: end.usage.usd,
        totalUsd: addUsd(end.earlierUsd, end.usage.usd),
      },
      this.#resume?.runId,
      this.#entries.visits(end.order),
      this.plan.nameOf,
      { saved: end.saved, inputs: this.#inputs },
    );
    if (this.#approvals) report.approvals = inRunOrder(this.#approvals);
    if (end.unstored)
      throw new TeamError(
        'The run was stopped, and its last results are not stored',
        this.toError(end.unstored),
        report,
      );
    return report;
  }

  protected add(visit: number, item: number | null, step: Step, entry: Entry): boolean {
    // A visit that was cancelled during its completion hooks keeps its result.
    if (this.#entries.get(visit, item)) return false;
    this.#entries.add(visit, item, entry, step);
    if (item !== null) return true;
    if (entry.items) this.#keepInputs(visit, entry, entry.items);
    step.task.endVisit(this.#number, entry);
    if (this.plan.hasHandlers) updateResults(this.results, entry);
    return true;
  }

  #keepInputs(visit: number, loop: Entry, items: TaskOutput[]): void {
    const list = this.lists?.arrayOf(visit);
    const inputs = list ? inputsOfArray(list, items) : inputsOfChunks(this.#chunksOf(visit));
    (this.#inputs ??= new Map()).set(loop, inputs);
  }

  /** Those of a cancelled loop may come after its entry. */
  #chunksOf(visit: number): string[] {
    const chunks = this.#inputChunks?.get(visit) ?? [];
    (this.#inputChunks ??= new Map()).set(visit, chunks);
    return chunks;
  }

  protected override onEntry(workId: WorkId, step: Step, entry: Entry): void {
    if (workId.item !== null || !step.loops) this.#reuse?.add(step, entry.resumed);
    if (this.observers) this.#emit(workId, { type: 'taskEnd', output: entry });
    const isAnswer =
      !step.handler && !hasRows(step) && workId.item === null && step.teamOptions === this.plan.options;
    if (this.#team.verbose && isAnswer && hasResult(entry) && !entry.resumed)
      new AnswerPrinter(this.#team.pretty && [step.name, entry.agent ?? []].flat().join(' · ')).end(
        entry.raw,
      );
  }

  #restoreInTurn(
    { workId, memo }: HostRequest & { type: 'restore' },
    restore: () => boolean,
  ): boolean | Promise<boolean> {
    // A leader takes its workers' results one by one, so no other would come.
    if (workId.item === null || this.unshared) return restore();
    const replays = (this.#replays ??= new Map());
    if (!replays.has(workId.visit)) replays.set(workId.visit, new ReplayOrder());
    return replays.get(workId.visit).offer(memo, restore);
  }

  override onRequest(call: number | null, request: HostRequest): void {
    if (request.type !== 'warning' || !request.failure || !this.#team.silent) super.onRequest(call, request);
  }

  protected override onOwnRequest(request: HostRequest, call: number): CheckedReply | void {
    switch (request.type) {
      case 'event':
      case 'nestedEvent': {
        const event = fromEngine(request.event, this.plan.steps, (failure) => this.toError(failure));
        return this.#emit(
          request.workId!,
          request.type === 'event' ? event : Object.assign(event, { nested: true }),
        );
      }
      case 'hookUsage': {
        const { visit, item } = request.workId;
        const entry = (this.innerRuns?.of(visit) ?? this).shown(visit, item) as Entry | undefined;
        if (entry) entry.usage = addUsage(entry.usage, request.usage);
        else if (!this.innerRuns?.of(visit)) this.#entries.spend(visit, request.usage);
        return undefined;
      }
      case 'inputs':
        return void this.#chunksOf(request.visit).push(request.json);
      case 'plainFields':
        return replyTo(request, toWire(plainFields(this.listItem(request.visit, request.index))));
      case 'agentCode': {
        const named = this.agents().filter(({ name }) => name === request.agent);
        // An agent that is only handed to is part of the code of those that hand to it.
        return replyTo(request, codeOf(named.length > 0 ? named : this.agents(), this.plan.options.llm));
      }
      case 'formerFingerprints':
        return replyTo(request, formerFingerprints(this.plan.steps, this.plan.options));
      case 'text':
        return this.#emit(request.workId!, { type: 'token', text: request.text });
      case 'approval':
        return void (this.#approvals ??= []).push(this.approvalOf(request));
      case 'restore':
        return replyTo(
          request,
          this.#restoreInTurn(request, () => this.restore(request)),
        );
      default:
        return super.onOwnRequest(request, call);
    }
  }
}
