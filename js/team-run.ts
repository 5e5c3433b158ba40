import { addon } from './addon';
import { EngineRun } from './bridge';
import { Entries } from './entries';
import type {
  Details,
  Failure as WireFailure,
  HandlerExtras,
  Listening,
  Note,
  Place,
  Resume,
  RunEnd,
} from './generated/wire';
import { readResult, type HandlerContext } from './handler';
import { runHooks } from './hooks';
import { isThenable, setOwn, toWire } from './json';
import { Lists } from './lists';
import { TeamError } from './errors';
import { fromEngine, listeningOf, originOf, type Observer, type TaskEvent } from './observe/events';
import type { Plan } from './plan';
import { approvalRequest, type ApprovalRequest } from './resume/approvals';
import { restore, Watch, type Readable, type Traffic } from './resume/watch';
import type { Step } from './step';
import { Entry, hasResult, withPage, type RunReport, type TaskOutput } from './report';
import type { Team } from './team';
import { AnswerPrinter } from './terminal';
import { RunVariables, type Variables } from './variables';

const { Result, Failure, ResultAndStop, FailureAndStop } = addon.Reply;

let lastRun = 0;

/** One run of a team: calls the user's functions when the engine asks, and collects the report. */
export class TeamRun extends EngineRun<{ Ok: RunEnd } | { Err: WireFailure }> {
  readonly #number = ++lastRun;
  readonly #team: Team;
  readonly #plan: Plan;
  readonly #variables: RunVariables;
  readonly #results: Record<string, TaskOutput> = {};
  readonly #entries = new Entries();
  readonly #resume: Resume | undefined;
  readonly #observers: Observer[] | undefined;
  #approvals: ApprovalRequest[] | undefined;
  #lists: Lists | undefined;
  #traffic: Traffic | undefined;
  /** The failure that makes `start()` reject. */
  rejection: TaskOutput | undefined;

  constructor(
    team: Team,
    plan: Plan,
    variables: Variables | undefined,
    signal: AbortSignal | undefined,
    resume: Resume | undefined,
    observers: Observer[] | undefined,
  ) {
    super(signal);
    this.#resume = resume;
    this.#observers = observers;
    this.#team = team;
    this.#plan = plan;
    this.#variables = new RunVariables(variables);
  }

  report(input: string | Variables | undefined): Promise<RunReport> {
    return this.#observers ? this.#observedReport(input, this.#observers) : this.#report(input);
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

  #emit(place: Place, event: TaskEvent): void {
    const whole = Object.assign(event, originOf(place, this.#plan.steps));
    for (const observer of this.#observers ?? []) observer.onEvent(whole);
  }

  protected override aroundCallback(argument: unknown, call: () => unknown): unknown {
    const wrap = (inner: () => unknown, observer: Observer): (() => unknown) =>
      observer.aroundCallback ? () => observer.aroundCallback!(argument, inner) : inner;
    return (this.#observers?.reduce(wrap, call) ?? call)();
  }

  #callObserved(place: Place, call: () => unknown): unknown {
    const origin = originOf(place, this.#plan.steps);
    const wrap = (inner: () => unknown, observer: Observer): (() => unknown) =>
      observer.around ? () => observer.around!(origin, inner) : inner;
    return this.#observers!.reduce(wrap, call)();
  }

  async #report(input: string | Variables | undefined, listening?: Listening): Promise<RunReport> {
    const wireInput =
      input || this.#resume || listening
        ? toWire({ ...this.#variables.takeInput(input ?? ''), resume: this.#resume, listening })
        : undefined;
    for (const { task } of this.#plan.steps) task.beginRun(this.#number);
    const outcome = await this.drive((engine, id) => engine.startTeam(id, this.#plan.handle, wireInput));
    if ('Err' in outcome) throw this.toError(outcome.Err);
    const end = outcome.Ok;
    if (end.rejection) this.rejection = this.#entries.at(end.rejection);
    const { outputs, tasks } = await this.#entries.list(end.order);
    const report = withPage(
      {
        status: end.status,
        outputs,
        tasks,
        variables: this.#variables.values,
        usage: end.usage,
      },
      this.#resume?.runId,
    );
    if (end.usd !== null) report.usd = end.usd;
    if (this.#approvals) report.approvals = this.#approvals;
    if (end.unstored)
      throw new TeamError(
        'The run was stopped, and its last results are not stored',
        this.toError(end.unstored),
        report,
      );
    return report;
  }

  override onHandler(
    call: number,
    visit: number,
    index: number,
    item: number,
    previous: number,
    input: string,
    extrasJson: string | null,
  ): string | undefined {
    const step = this.#plan.steps[index]!;
    const extras: HandlerExtras | undefined = extrasJson === null ? undefined : JSON.parse(extrasJson);
    const context: HandlerContext = {
      input,
      previousResult: undefined,
      currentStep: step.name,
      variables: this.#variables.values,
      task: step.task,
      signal: this.signal,
      results: this.#results,
    };
    let watch: Watch | undefined;
    try {
      if (previous >= 0)
        showPrevious(context, this.#entries.get(previous, extras?.previousIsPartner ? item : -1)!);
      if (extras?.gaps.length) fillGapsWhenRead(context, extras.gaps, this.#entries);
      if (extras?.noInput) {
        const error = this.toError(extras.noInput);
        withhold(context, 'input', error);
        if (this.#entries.get(previous, -1)?.counts) withhold(context, 'previousResult', error);
      }
      if (item >= 0) {
        context.item = step.task.options.inputFile ? extras?.row : this.#lists?.item(visit, item);
        if (!extras?.idempotencyKey) context.index = item;
      }
      if (extras?.edited) Object.defineProperty(context, 'previousResult', { value: input });
      if (extras?.idempotencyKey) {
        context.idempotencyKey = extras.idempotencyKey;
        watch = new Watch(this.#readable(visit, item), context, (this.#traffic ??= new Map()));
      }
      const result = this.#observers
        ? this.#callObserved(placeOf(visit, index, item), () => step.handler!(context))
        : step.handler!(context);
      if (typeof result === 'string' && !watch) return result;
      if (isThenable(result)) {
        Promise.resolve(result).then(
          (value) => this.#answerHandler(call, visit, step, value, watch),
          (error: unknown) => {
            watch?.end();
            this.fail(call, error);
          },
        );
      } else this.#answerHandler(call, visit, step, result, watch);
    } catch (error) {
      watch?.end();
      this.fail(call, error);
    }
    return undefined;
  }

  #answerHandler(call: number, visit: number, step: Step, result: unknown, watch: Watch | undefined): void {
    if (typeof result === 'string' && !watch) return this.answer(call, Result, result);
    try {
      const outcome = readResult(result);
      if ('failure' in outcome)
        return this.fail(call, outcome.failure, outcome.stop ? FailureAndStop : Failure);
      const memo = watch?.memo(outcome.variables);
      if (outcome.variables && step.checksOutput) this.keep(call, outcome.variables);
      else if (outcome.variables) this.#variables.publish(outcome.variables, visit);
      this.answer(call, outcome.stop ? ResultAndStop : Result, outcome.output, memo);
    } catch (error) {
      this.fail(call, error);
    } finally {
      watch?.end();
    }
  }

  #readable(visit: number, index: number): Readable {
    const item = index < 0 ? undefined : this.#lists?.item(visit, index);
    return { variables: this.#variables.values, results: this.#results, index, item };
  }

  override onFinished(
    call: number,
    visit: number,
    index: number,
    item: number,
    raw: string,
    startMs: number,
    durationMs: number,
    details: string | null,
  ): void {
    // A visit that was cancelled during its completion hooks keeps its result.
    if (this.#entries.get(visit, item)) return;
    const step = this.#plan.steps[index]!;
    const { task, name, agent, handler, onComplete } = step;
    const entry = new Entry(name, agent?.name, raw, startMs, durationMs);
    const parts: Details | undefined = details === null ? undefined : JSON.parse(details);
    if (parts) this.#addDetails(entry, parts);
    if (item < 0 || task.options.keepResults !== false) this.#entries.add(visit, item, entry);
    else if (!this.#entries.count(visit, item, entry) && parts?.error) this.forgetThrown(parts.error);
    if (item < 0) this.#endVisit(visit, step, entry);

    if (this.#observers) this.#emit(placeOf(visit, index, item), { type: 'taskEnd', output: entry });
    if (!hasResult(entry) || entry.items || entry.counts || entry.resumed) return;
    if (this.#team.verbose && !handler && item < 0)
      new AnswerPrinter(this.#team.pretty && `${name} · ${entry.agent}`).end(raw);
    if (onComplete) this.answerWith(call, () => runHooks('onTaskComplete', onComplete, task, entry));
  }

  #endVisit(visit: number, { task, name, loops }: Step, entry: Entry): void {
    if (loops) this.#entries.closeLoop(visit, entry, task.options.keepResults !== false);
    task.endVisit(this.#number, entry);
    // After a failure, an earlier visit's result would be stale.
    if (entry.status === 'failed') delete this.#results[name];
    else if (this.#plan.hasHandlers && hasResult(entry)) setOwn(this.#results, name, entry);
  }

  #addDetails(
    entry: Entry,
    { status, attempts, cached, resumed, usage, prompt, handedTo, faults, parsed, error }: Details,
  ): void {
    entry.status = status;
    entry.attempts = attempts;
    entry.cached = cached;
    entry.resumed = resumed;
    entry.usage = usage;
    entry.prompt = prompt ?? undefined;
    if (faults.length > 0) entry.faults = faults;
    if (handedTo) entry.agent = handedTo;
    if (parsed) entry.parsed = parsed === 'raw' ? JSON.parse(entry.raw) : this.takeKept(parsed.kept);
    if (error) entry.error = this.toError(error);
  }

  override onNote(call: number, note: Note): void {
    if (note.type !== 'warning' || !note.failure || !this.#team.silent) super.onNote(call, note);
  }

  protected onOwnNote(note: Note): unknown {
    switch (note.type) {
      case 'event':
        return this.#emit(
          note.place!,
          fromEngine(note.event, this.#plan.steps, (failure) => this.toError(failure)),
        );
      case 'text':
        return this.#emit(note.place!, { type: 'token', text: note.text });
      case 'variables':
        return this.#variables.lookUp(
          note.paths,
          note.json,
          note.kept === null ? undefined : this.peekKept(note.kept),
        );
      case 'restore':
        return restore(
          this.#readable(note.place.visit, note.place.item ?? -1),
          this.#variables,
          note.place.visit,
          note.memo,
        );
      case 'approval':
        return void (this.#approvals ??= []).push(
          approvalRequest(note, this.#plan.steps[note.place.task]!.name),
        );
      case 'accepted':
        return this.#variables.publish((this.takeKept(note.call) ?? {}) as Variables, note.visit);
      case 'openList':
      case 'items':
        return (this.#lists ??= new Lists()).answer(note, this.#variables);
      case 'starting': {
        const { task, position, onStart } = this.#plan.steps[note.task]!;
        return runHooks('onTaskStart', onStart, task, position);
      }
      default:
        return undefined;
    }
  }
}

function placeOf(visit: number, task: number, item: number): Place {
  return { visit, task, item: item < 0 ? null : item };
}

/** A loop's joined text can be huge, so it is made only for a handler that reads it. */
function showPrevious(context: HandlerContext, previous: TaskOutput): void {
  if (previous.items) Object.defineProperty(context, 'previousResult', { get: () => previous.raw });
  else context.previousResult = previous.raw;
}

/** The engine left long results out of `input`, since they are here already. */
function fillGapsWhenRead(context: HandlerContext, gaps: HandlerExtras['gaps'], entries: Entries): void {
  const { input } = context;
  const piece = ([at, visit]: [number, number], index: number): string =>
    input.slice(gaps[index - 1]?.[0], at) + entries.get(visit, -1)!.raw;
  let whole: string | undefined;
  Object.defineProperty(context, 'input', {
    get: () => (whole ??= gaps.map(piece).join('') + input.slice(gaps.at(-1)![0])),
  });
}

/** That there is no prompt matters only to a handler that reads it. */
function withhold(context: HandlerContext, key: 'input' | 'previousResult', error: Error): void {
  Object.defineProperty(context, key, {
    get() {
      throw error;
    },
  });
}
