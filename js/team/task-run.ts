import { addon } from '../native/addon';
import { EngineRun } from '../native/bridge';
import { givenBy } from '../native/caller';
import { replyTo, type CheckedReply } from '../native/protocol';
import type { Given, HandlerExtras, HostRequest, WorkId } from '../generated/wire';
import { defineOnRead } from '../shared/lazy';
import { FOCUS, type Focused } from './focus';
import { readResult } from './handler';
import type { HandlerContext } from './task';
import { runHooks } from './hooks';
import { InnerRuns, type RunState, type Shown } from './inner-run';
import type { IterableReader } from './iterables';
import { Lists } from './lists';
import { giveSteps } from '../report/entries';
import { approvalRequest } from './resume/approvals';
import { isThenable, parseExactly, type Variables } from '../shared/json';
import type { EventOrigin, Observer } from '../report/observe/events';
import { markItem, markParsed } from '../outside-data';
import type { Plan } from './plan';
import { Entry, type ApprovalRequest, type TaskOutput } from '../report/report';
import { restore, type Readable, type RowAdditions } from './resume/read-write-set';
import { AdditionOrder } from './resume/addition-order';
import { Histories } from './resume/histories';
import { idOf, isUnedited } from './resume/used-agents';
import { Traffic } from './resume/traffic';
import { AccessTracker } from './resume/access-tracker';
import { PromptReader } from '../report/shared-prompt';
import { faultsOf, usageOf, workingsOf, type SparseResult } from '../report/work-result';
import { resultFrom } from './result-of';
import type { Step } from './step';
import type { RunVariables } from './variables';

const { Result, Failure, ResultAndStop, FailureAndStop } = addon.AnswerKind;

/** Calls the handlers and hooks of a team's tasks when the engine asks, in a whole run or in a worker's job. */
export abstract class TaskRun<End> extends EngineRun<End> implements RunState {
  protected readonly plan: Plan;
  readonly variables: RunVariables;
  readonly results: Record<string, TaskOutput> = {};
  protected readonly observers: Observer[] | undefined;
  /** On workers: the variables that each process has for itself. */
  protected unshared: ReadonlySet<string> | undefined;
  protected request = '';
  protected lists: Lists | undefined;
  protected innerRuns: InnerRuns | undefined;
  /** By visit. Here and not with an inner run, which a cancellation may end first. */
  #readers: Map<number, IterableReader> | undefined;
  #traffic: Traffic | undefined;
  /** By visit, for each loop that is under way. */
  #additions: Map<number, AdditionOrder> | undefined;
  /** By visit and item: the variables that a handler returned with a result that a person has yet to judge. */
  #unapproved: Map<string, Variables> | undefined;
  #histories: Histories | undefined;
  #prompts: PromptReader | undefined;

  constructor(plan: Plan, variables: RunVariables, signal: AbortSignal | undefined, observers?: Observer[]) {
    super(signal);
    this.plan = plan;
    this.variables = variables;
    this.observers = observers;
  }

  abstract shown(visit: number, item: number | null): Shown | undefined;
  abstract listItem(visit: number, index: number): unknown;
  /** Takes an entry of this run's own tasks, and says whether it is new. */
  protected abstract add(visit: number, item: number | null, step: Step, entry: Entry): boolean;
  /** Is told of every entry, a step's too. */
  protected onEntry?(workId: WorkId, step: Step, entry: Entry): void;
  /** Reads what a worker sent of a team's steps. */
  protected receiveSteps?(sent: string): TaskOutput[];

  #stateOf(visit: number): RunState {
    return this.innerRuns?.of(visit) ?? this;
  }

  /** Of a work item's own item, or of the nearest that its team runs for. */
  #indexOf(visit: number, item: number | null): number | null {
    return item ?? this.innerRuns?.of(visit)?.index ?? null;
  }

  #listItemOf(visit: number, item: number | null): unknown {
    return item === null ? this.innerRuns?.of(visit)?.item : this.#stateOf(visit).listItem(visit, item);
  }

  protected outermost(workId: WorkId): WorkId {
    return this.innerRuns?.of(workId.visit)?.outermost ?? workId;
  }

  protected originOf({ visit, task, item }: WorkId): EventOrigin {
    const [{ name, loops }, inner] = [this.plan.steps[task]!, this.innerRuns?.of(visit)];
    const index = loops ? item : this.#indexOf(visit, item);
    const origin = index === null ? { task: name, visit } : { task: name, visit, index };
    return inner ? { ...origin, within: this.originOf(inner.workId) } : origin;
  }

  protected approvalOf(request: HostRequest & { type: 'approval' }): [WorkId, ApprovalRequest] {
    const { visit, task, item } = request.workId;
    const approval = approvalRequest(request, this.plan.steps[task]!.name, this.#indexOf(visit, item));
    return [this.outermost(request.workId), approval];
  }

  protected override aroundCallback(call: number, work: () => unknown, tracker?: AccessTracker): unknown {
    const onAgent = (tracker ?? this.#histories) && ((agent: object) => this.#useAgent(agent, tracker));
    const tracer = this.observers?.find(({ around }) => around);
    const site = tracer && this.siteOf(call);
    if (!site?.work) return this.within(call, work, onAgent);
    const origin = this.originOf(site.work);
    return tracer!.around!(origin, () => this.within(call, work, onAgent), site.span);
  }

  #useAgent(agent: object, tracker: AccessTracker | undefined): string | undefined {
    this.#histories?.giveTo(agent);
    const history = this.#histories?.stateOf(idOf(agent));
    tracker?.usedAgent(agent, history);
    return history;
  }

  override onHandler(
    call: number,
    visit: number,
    task: number,
    item: number | null,
    previous: number | null,
    input: string,
    extrasJson: string | null,
  ): string | undefined {
    const step = this.plan.steps[task]!;
    const state = this.#stateOf(visit);
    const index = this.#indexOf(visit, item);
    // A row of JSON Lines may hold a 64-bit id.
    const parse = step.readsFile ? parseExactly : JSON.parse;
    const extras: Partial<HandlerExtras> | undefined = extrasJson === null ? undefined : parse(extrasJson);
    const context = {
      input,
      previousResult: undefined,
      currentStep: step.ownName,
      variables: state.variables.values,
      task: step.task,
      signal: this.signal,
      results: state.results,
      resultOf: (wanted: unknown): unknown => resultFrom(step, context.results, wanted),
    } as HandlerContext;
    let tracker: AccessTracker | undefined;
    try {
      if (this.caller) Object.assign(context, givenBy(this.caller));
      if (previous !== null)
        showPrevious(context, state.shown(previous, extras?.previousIsPartner ? index : null)!);
      if (extras?.gaps) fillGapsWhenRead(context, extras.gaps, (shown) => this.#leftOut(state, shown));
      if (extras?.noInput) {
        const error = this.toError(extras.noInput);
        withhold(context, 'input', error);
        if (previous !== null && state.shown(previous, null)?.counts)
          withhold(context, 'previousResult', error);
      }
      if (index !== null) {
        context.item = step.readsFile ? extras?.row : this.#listItemOf(visit, item);
        context.index = index;
        if (step.readsFile) markParsed(context.item, extrasJson ?? '');
        else markItem(context.item);
      }
      if (extras?.edited) context.previousResult = input;
      if (extras?.idempotencyKey) {
        context.idempotencyKey = extras.idempotencyKey;
        const readable = this.#readable(step, visit, item, extras.given!);
        tracker = new AccessTracker(
          readable,
          step,
          context,
          (this.#traffic ??= new Traffic()),
          this.#additionsOf(visit, item),
          extras.edited ?? false,
        );
      }
      const given = tracker?.context ?? context;
      const result = this.aroundCallback(call, () => step.handler!(given), tracker);
      if (typeof result === 'string' && !tracker) return result;
      if (isThenable(result)) {
        Promise.resolve(result).then(
          (value) => this.#answerHandler(call, visit, item, step, value, tracker),
          (error: unknown) => this.#failHandler(call, error, tracker),
        );
      } else this.#answerHandler(call, visit, item, step, result, tracker);
    } catch (error) {
      this.#failHandler(call, error, tracker);
    }
    return undefined;
  }

  #leftOut(state: RunState, visit: number | null): string {
    return visit === null ? this.request.toWellFormed() : state.shown(visit, null)!.raw;
  }

  #answerHandler(
    call: number,
    visit: number,
    item: number | null,
    step: Step,
    result: unknown,
    tracker: AccessTracker | undefined,
  ): void {
    if (typeof result === 'string' && !tracker) return this.answer(call, Result, result);
    try {
      const outcome = readResult(result);
      if ('failure' in outcome) return this.#failHandler(call, outcome.failure, tracker, outcome.stop);
      const memo = tracker?.memo(outcome.variables);
      if (this.#awaitsApproval(step)) this.#holdBack(visit, item, outcome.variables ?? {});
      else if (outcome.variables && step.checksOutput) this.keep(call, outcome.variables);
      else if (outcome.variables) this.#publish(outcome.variables, visit);
      this.answer(call, outcome.stop ? ResultAndStop : Result, outcome.output, memo);
    } catch (error) {
      this.fail(call, error);
    } finally {
      tracker?.end();
    }
  }

  /** A worker sends its leader the variables only with a result that has been approved. */
  #awaitsApproval({ task, teamOptions }: Step): boolean {
    return task.options.needsApproval === 'result' && (!this.unshared || teamOptions !== this.plan.options);
  }

  #publish(variables: Variables, visit: number): void {
    this.#stateOf(visit).variables.publish(variables, visit);
  }

  #holdBack(visit: number, item: number | null, returned: Variables): void {
    (this.#unapproved ??= new Map()).set(`${visit} ${item}`, returned);
  }

  #failHandler(call: number, thrown: unknown, tracker: AccessTracker | undefined, stop = false): void {
    let memo: string | undefined;
    try {
      // A journal keeps no failure, but a leader must know what this one read and changed.
      if (this.unshared) memo = tracker?.memo(undefined);
    } catch {
      // The handler's own failure says more than that one of its changes cannot travel.
    }
    tracker?.end();
    this.fail(call, thrown, stop ? FailureAndStop : Failure, memo);
  }

  #additionsOf(visit: number, item: number | null): RowAdditions | undefined {
    if (item === null) return undefined;
    const orders = (this.#additions ??= new Map<number, AdditionOrder>());
    if (!orders.has(visit)) orders.set(visit, new AdditionOrder());
    return orders.get(visit)!.of(item);
  }

  #readable(step: Step, visit: number, item: number | null, { input, previous, isPartner }: Given): Readable {
    const [state, index] = [this.#stateOf(visit), this.#indexOf(visit, item)];
    return {
      variables: state.variables.values,
      results: state.results,
      visit,
      index,
      item: this.#listItemOf(visit, item),
      input,
      previous: () => (previous === null ? undefined : state.shown(previous, isPartner ? index : null)),
      unshared: this.unshared,
      isUnedited: (name, definition) => isUnedited([name, definition], step),
      histories: () => (this.#histories ??= new Histories(this.caller?.sessionId)),
      sessionId: this.caller?.sessionId,
    };
  }

  /** A handler that simply completed has no `json`. The engine awaits an answer only if completion hooks are due. */
  override onFinished(
    call: number | null,
    visit: number,
    task: number,
    item: number | null,
    raw: string,
    startMs: number,
    durationMs: number,
    json: string | null,
  ): void {
    const step = this.plan.steps[task]!;
    const details: SparseResult | undefined = json === null ? undefined : JSON.parse(json);
    const entry = new Entry(step.ownName, step.agent?.name, raw, startMs, durationMs);
    if (details) this.#addDetails(entry, details);
    if (typeof details?.steps === 'string') giveSteps(entry, this.receiveSteps!(details.steps));
    else if (step.team) this.innerRuns?.close({ visit, task, item }, entry, details?.steps ?? undefined);

    if (item !== null) this.#readers?.get(visit)?.items.delete(item);
    else if (this.#additions?.has(visit)) {
      this.#additions.get(visit)!.restore();
      this.#additions.delete(visit);
    }
    const inner = this.innerRuns?.of(visit);
    if (inner) inner.add(visit, item, step, entry);
    else if (!this.add(visit, item, step, entry)) return;
    this.onEntry?.({ visit, task, item }, step, entry);
    if (call === null) return;
    const hooks = (): unknown => runHooks('onTaskComplete', step.onComplete, step.task, entry);
    this.answerWith(call, () => this.aroundCallback(call, hooks));
  }

  #addDetails(entry: Entry, details: SparseResult): void {
    const { prompt, sharedPrompt, handedTo, parsed, error } = details;
    entry.status = details.status ?? 'completed';
    entry.attempts = details.attempts ?? 0;
    entry.cached = details.cached ?? false;
    entry.resumed = details.resumed ?? false;
    entry.usage = usageOf(details);
    entry.prompt = prompt ?? undefined;
    if (sharedPrompt) (this.#prompts ??= new PromptReader()).unpack(entry, sharedPrompt);
    if (details.faults || details.toolFaults) entry.faults = faultsOf(details);
    if (typeof details.batch?.group === 'string') entry.group = details.batch.group || null;
    if (details.batch?.isPartial) entry.partial = true;
    if (handedTo) entry.agent = handedTo;
    if (details.workings) Object.assign(entry, workingsOf(details));
    if (details.model) entry.model = details.model;
    if (details.sources) entry.sources = details.sources;
    if (details.answeredBy) entry.answeredBy = details.answeredBy;
    if (details.cascades) entry.cascades = details.cascades as Entry['cascades'];
    if (parsed) entry.parsed = parsed === 'raw' ? parseExactly(entry.raw) : this.takeKept(parsed.kept);
    if (parsed && this.plan.hasHandlers) markParsed(entry.parsed, entry.raw);
    if (error) entry.error = this.toError(error);
  }

  protected restore(request: HostRequest & { type: 'restore' }): boolean {
    const { visit, task, item } = request.workId;
    const state = this.#readable(this.plan.steps[task]!, visit, item, request.given);
    return restore(
      state,
      request.memo,
      (this.#traffic ??= new Traffic()),
      this.#additionsOf(visit, item),
      (returned) =>
        this.#awaitsApproval(this.plan.steps[task]!)
          ? this.#holdBack(visit, item, returned)
          : this.#publish(returned, visit),
    );
  }

  protected onOwnRequest(request: HostRequest, call: number): CheckedReply | void {
    switch (request.type) {
      case 'restore':
        return replyTo(request, this.restore(request));
      case 'approved': {
        const { visit, item } = request.workId;
        return this.#publish(this.#unapproved?.get(`${visit} ${item}`) ?? {}, visit);
      }
      case 'accepted':
        return this.#publish((this.takeKept(request.call) ?? {}) as Variables, request.visit);
      case 'variables': {
        const fields = request.kept === null ? undefined : this.peekKept(request.kept);
        return replyTo(
          request,
          this.#stateOf(request.visit).variables.lookUp(request.paths, request.json, fields),
        );
      }
      case 'openList':
      case 'items':
      case 'pull':
      case 'jsonItems': {
        const { lists, variables } = this.innerRuns?.of(request.visit) ?? {
          lists: (this.lists ??= new Lists((this.plan.options as Focused)[FOCUS]?.shown)),
          variables: this.variables,
        };
        const reply = lists.answer(request, variables);
        const reader = request.type === 'openList' && lists.readerOf(request.visit);
        if (reader) (this.#readers ??= new Map()).set(request.visit, reader);
        return reply;
      }
      case 'sampledItem': {
        const { workId, row, available } = request;
        const item = row === null ? this.lists!.wholeItem(workId.visit, workId.item!) : parseExactly(row);
        const { name } = this.plan.steps[workId.task]!;
        return (this.plan.options as Focused)[FOCUS]?.onItem?.(name, workId.item!, item, available);
      }
      case 'closeIterable': {
        const reader = this.#readers?.get(request.visit);
        this.#readers?.delete(request.visit);
        return replyTo(request, reader?.close());
      }
      case 'teamStart': {
        const { workId, firstRun } = request;
        const outer = this.#stateOf(workId.visit);
        return (this.innerRuns ??= new InnerRuns()).open(
          outer,
          workId,
          this.plan.steps[workId.task]!,
          firstRun,
        );
      }
      case 'teamDropped':
        return this.innerRuns?.drop(request.workId);
      case 'starting': {
        const { task, position, onStart } = this.plan.steps[request.task]!;
        const hooks = (): unknown => runHooks('onTaskStart', onStart, task, position);
        return replyTo(request, this.aroundCallback(call, hooks));
      }
      default:
        return undefined;
    }
  }
}

/** A loop's joined text can be huge, so it is made only for a handler that reads it. */
function showPrevious(context: HandlerContext, previous: Shown): void {
  if (previous.items) defineOnRead(context, 'previousResult', () => previous.raw);
  else context.previousResult = previous.raw;
}

/** The engine left a long request or long results out of `input`, since they are here already. */
function fillGapsWhenRead(
  context: HandlerContext,
  gaps: HandlerExtras['gaps'],
  textOf: (visit: number | null) => string,
): void {
  const { input } = context;
  const piece = ([at, visit]: [number, number | null], index: number): string =>
    input.slice(gaps[index - 1]?.[0], at) + textOf(visit);
  defineOnRead(context, 'input', () => gaps.map(piece).join('') + input.slice(gaps.at(-1)![0]));
}

/** That there is no prompt matters only to a handler that reads it. */
function withhold(context: HandlerContext, key: 'input' | 'previousResult', error: Error): void {
  defineOnRead(context, key, () => {
    throw error;
  });
}
