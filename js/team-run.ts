import { addon } from './addon';
import { EngineRun } from './bridge';
import { Entries } from './entries';
import type { Details, HandlerExtras, Note, RunEnd, RunInput } from './generated/wire';
import { readResult, type HandlerContext } from './handler';
import { runHooks } from './hooks';
import { isThenable, setOwn, toWire } from './json';
import { Lists } from './lists';
import type { Plan, Step } from './plan';
import { Entry, hasResult, type RunReport, type TaskOutput } from './report';
import type { Team } from './team';
import { AnswerPrinter } from './terminal';
import { RunVariables, type Variables } from './variables';

const { Result, Failure, ResultAndStop, FailureAndStop } = addon.Reply;

let lastRun = 0;

/** One run of a team: calls the user's functions when the engine asks, and collects the report. */
export class TeamRun extends EngineRun<RunEnd> {
  readonly #number = ++lastRun;
  readonly #team: Team;
  readonly #plan: Plan;
  readonly #variables: RunVariables;
  readonly #results: Record<string, TaskOutput> = {};
  readonly #entries = new Entries();
  #lists: Lists | undefined;
  /** The failure that makes `start()` reject. */
  rejection: TaskOutput | undefined;

  constructor(team: Team, plan: Plan, variables: Variables | undefined, signal: AbortSignal | undefined) {
    super(signal);
    this.#team = team;
    this.#plan = plan;
    this.#variables = new RunVariables(variables);
  }

  async report(input: string | Variables | undefined): Promise<RunReport> {
    const wireInput = input ? toWire(this.#takeInput(input)) : undefined;
    for (const { task } of this.#plan.steps) task.beginRun(this.#number);
    const end = await this.drive((engine, id) => engine.startTeam(id, this.#plan.handle, wireInput));
    if (end.rejection) this.rejection = this.#entries.at(end.rejection);
    const { outputs, tasks } = await this.#entries.list(end.order);
    return { status: end.status, outputs, tasks, variables: this.#variables.values, usage: end.usage };
  }

  #takeInput(input: string | Variables): RunInput {
    if (typeof input === 'string') return { request: input, keys: [] };
    this.#variables.publish(input);
    return { request: '', keys: Object.keys(input) };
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
    try {
      if (previous >= 0)
        showPrevious(context, this.#entries.get(previous, extras?.previousIsPartner ? item : -1)!);
      if (extras?.noInput) withholdInput(context, this.toError(extras.noInput));
      if (item >= 0) {
        context.item = step.task.options.inputFile ? extras?.row : this.#lists?.item(visit, item);
        context.index = item;
      }
      const result = step.handler!(context);
      if (typeof result === 'string') return result;
      if (isThenable(result)) {
        Promise.resolve(result).then(
          (value) => this.#answerHandler(call, visit, step, value),
          (error: unknown) => this.fail(call, error),
        );
      } else this.#answerHandler(call, visit, step, result);
    } catch (error) {
      this.fail(call, error);
    }
    return undefined;
  }

  #answerHandler(call: number, visit: number, step: Step, result: unknown): void {
    if (typeof result === 'string') return this.answer(call, Result, result);
    try {
      const outcome = readResult(result);
      if ('failure' in outcome)
        return this.fail(call, outcome.failure, outcome.stop ? FailureAndStop : Failure);
      if (outcome.variables && step.checksOutput) this.keep(call, outcome.variables);
      else if (outcome.variables) this.#variables.publish(outcome.variables, visit);
      this.answer(call, outcome.stop ? ResultAndStop : Result, outcome.output);
    } catch (error) {
      this.fail(call, error);
    }
  }

  override onFinished(
    call: number,
    visit: number,
    index: number,
    item: number,
    raw: string,
    durationMs: number,
    details: string | null,
  ): void {
    // A visit that was cancelled during its completion hooks keeps its result.
    if (this.#entries.get(visit, item)) return;
    const step = this.#plan.steps[index]!;
    const { task, name, agent, handler, onComplete } = step;
    const entry = new Entry(name, agent?.name, raw, durationMs);
    if (details !== null) this.#addDetails(entry, JSON.parse(details));
    this.#entries.add(visit, item, entry);
    if (item < 0) this.#endVisit(visit, step, entry);

    if (!hasResult(entry) || entry.items) return;
    if (this.#team.verbose && !handler)
      new AnswerPrinter(this.#team.pretty && `${name} · ${entry.agent}`).end(raw);
    if (onComplete) this.answerWith(call, () => runHooks('onTaskComplete', onComplete, task, entry));
  }

  #endVisit(visit: number, { task, name, loops }: Step, entry: Entry): void {
    if (loops) this.#entries.closeLoop(visit, entry);
    task.endVisit(this.#number, entry);
    // After a failure, an earlier visit's result would be stale.
    if (entry.status === 'failed') delete this.#results[name];
    else if (this.#plan.hasHandlers && hasResult(entry)) setOwn(this.#results, name, entry);
  }

  #addDetails(
    entry: Entry,
    { status, attempts, cached, usage, prompt, handedTo, parsed, error }: Details,
  ): void {
    entry.status = status;
    entry.attempts = attempts;
    entry.cached = cached;
    entry.usage = usage;
    entry.prompt = prompt ?? undefined;
    if (handedTo) entry.agent = handedTo;
    if (parsed) entry.parsed = parsed === 'raw' ? JSON.parse(entry.raw) : this.takeKept(parsed.kept);
    if (error) entry.error = this.toError(error);
  }

  protected onOwnNote(note: Note): unknown {
    switch (note.type) {
      case 'variables':
        return this.#variables.lookUp(note.paths, note.json);
      case 'accepted':
        return this.#variables.publish((this.takeKept(note.call) ?? {}) as Variables, note.visit);
      case 'openList': {
        const list = (this.#lists ??= new Lists()).open(
          note.visit,
          this.#variables.values,
          note.variable,
          note.paths,
        );
        return { ...list, publisher: this.#variables.publisherOf(note.variable) };
      }
      case 'items':
        return this.#lists!.batch(note.visit, note.from, note.items, note.bytes);
      case 'starting': {
        const { task, position, onStart } = this.#plan.steps[note.task]!;
        return runHooks('onTaskStart', onStart, task, position);
      }
      default:
        return undefined;
    }
  }
}

/** A loop's joined text can be huge, so it is made only for a handler that reads it. */
function showPrevious(context: HandlerContext, previous: TaskOutput): void {
  if (previous.items) Object.defineProperty(context, 'previousResult', { get: () => previous.raw });
  else context.previousResult = previous.raw;
}

/** That there is no prompt matters only to a handler that reads it. */
function withholdInput(context: HandlerContext, error: Error): void {
  Object.defineProperty(context, 'input', {
    get() {
      throw error;
    },
  });
}
