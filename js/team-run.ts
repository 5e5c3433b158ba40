import { setImmediate } from 'node:timers/promises';
import { addon } from './addon';
import { EngineRun } from './bridge';
import { optionError, PraisonError } from './errors';
import type { Details, Note, RunEnd, RunInput } from './generated/wire';
import { readResult, type HandlerContext } from './handler';
import { runHooks } from './hooks';
import { isObject, isThenable, setOwn, toWire } from './json';
import { show } from './options';
import type { Plan } from './plan';
import { Entry, hasResult, type RunReport, type TaskOutput } from './report';
import type { Team } from './team';
import { AnswerPrinter } from './terminal';
import { lookUp, type Variables } from './variables';

const { Result, Failure, ResultAndStop, FailureAndStop } = addon.Reply;

/** How much of a report is put together before the event loop gets a turn. */
const ENTRIES_PER_TURN = 10_000;

let lastRun = 0;

/** One run of a team: calls the user's functions when the engine asks, and collects the report. */
export class TeamRun extends EngineRun<RunEnd> {
  readonly #number = ++lastRun;
  readonly #team: Team;
  readonly #plan: Plan;
  readonly #variables: Variables;
  readonly #results: Record<string, TaskOutput> = {};
  /** By visit. */
  readonly #entries: Entry[] = [];
  /** The failure that makes `start()` reject. */
  rejection: TaskOutput | undefined;

  constructor(team: Team, plan: Plan, variables: Variables | undefined, signal: AbortSignal | undefined) {
    super(signal);
    this.#team = team;
    this.#plan = plan;
    this.#variables = { ...variables };
  }

  async report(input: unknown): Promise<RunReport> {
    const wireInput = input === undefined || input === null ? undefined : toWire(this.#takeInput(input));
    for (const { task } of this.#plan.steps) task.beginRun(this.#number);
    const end = await this.drive((engine, id) => engine.startTeam(id, this.#plan.handle, wireInput));
    if (end.rejection !== null) this.rejection = this.#entries[end.rejection];

    const tasks: TaskOutput[] = [];
    const outputs: string[] = [];
    for (const visit of end.order) {
      const entry = this.#entries[visit]!;
      if (hasResult(entry) || entry.status === 'failed') outputs.push(entry.raw);
      if (tasks.push(entry) % ENTRIES_PER_TURN === 0) await setImmediate();
    }
    return { status: end.status, outputs, tasks, variables: this.#variables, usage: end.usage };
  }

  #takeInput(input: unknown): RunInput {
    if (typeof input === 'string') return { request: input, keys: [] };
    if (!isObject(input))
      throw optionError(`A team's input must be text or an object of variables, not ${show(input)}.`);
    const keys = Object.keys(input);
    for (const key of keys) setOwn(this.#variables, key, input[key]);
    return { request: '', keys };
  }

  override onHandler(
    call: number,
    index: number,
    previous: number,
    input: string,
    hasInput: boolean,
  ): string | undefined {
    const { task, name, handler } = this.#plan.steps[index]!;
    const context: HandlerContext = {
      input,
      previousResult: previous < 0 ? undefined : this.#entries[previous]!.raw,
      currentStep: name,
      variables: this.#variables,
      task,
      signal: this.signal,
      results: this.#results,
    };
    try {
      const result = handler!(hasInput ? context : withoutInput(context));
      if (typeof result === 'string') return result;
      if (isThenable(result)) {
        Promise.resolve(result).then(
          (value) => this.#answerHandler(call, value),
          (error: unknown) => this.fail(call, error),
        );
      } else this.#answerHandler(call, result);
    } catch (error) {
      this.fail(call, error);
    }
    return undefined;
  }

  #answerHandler(call: number, result: unknown): void {
    if (typeof result === 'string') return this.answer(call, Result, result);
    try {
      const outcome = readResult(result, this.#variables);
      if ('output' in outcome) this.answer(call, outcome.stop ? ResultAndStop : Result, outcome.output);
      else this.fail(call, outcome.failure, outcome.stop ? FailureAndStop : Failure);
    } catch (error) {
      this.fail(call, error);
    }
  }

  override onFinished(
    call: number,
    visit: number,
    index: number,
    raw: string,
    durationMs: number,
    details: string | null,
  ): void {
    // A visit that was cancelled during its completion hooks keeps its result.
    if (this.#entries[visit]) return;
    const { task, name, agent, handler, onComplete } = this.#plan.steps[index]!;
    const entry = (this.#entries[visit] = new Entry(name, agent?.name, raw, durationMs));
    if (details !== null) this.#addDetails(entry, JSON.parse(details));

    task.endVisit(this.#number, entry);
    // After a failure, an earlier visit's result would be stale.
    if (entry.status === 'failed') delete this.#results[name];
    if (!hasResult(entry)) return;
    if (this.#plan.hasHandlers) setOwn(this.#results, name, entry);
    if (this.#team.verbose && !handler)
      new AnswerPrinter(this.#team.pretty && `${name} · ${entry.agent}`).end(raw);
    if (onComplete) this.answerWith(call, () => runHooks('onTaskComplete', onComplete, task, entry));
  }

  #addDetails(entry: Entry, { status, attempts, cached, usage, prompt, parsed, error }: Details): void {
    entry.status = status;
    entry.attempts = attempts;
    entry.cached = cached;
    entry.usage = usage;
    entry.prompt = prompt ?? undefined;
    if (parsed) entry.parsed = parsed === 'raw' ? JSON.parse(entry.raw) : this.takeKept(parsed.kept);
    if (error) entry.error = this.toError(error);
  }

  protected onOwnNote(note: Note): unknown {
    if (note.type === 'variables') return lookUp(this.#variables, note.paths);
    if (note.type !== 'starting') return undefined;
    const { task, position, onStart } = this.#plan.steps[note.task]!;
    return runHooks('onTaskStart', onStart, task, position);
  }
}

/** `input` holds the reason why there is no prompt, which matters only to a handler that reads it. */
function withoutInput(context: HandlerContext): HandlerContext {
  const error = new PraisonError('TOO_LARGE', context.input);
  return Object.defineProperty(context, 'input', {
    get() {
      throw error;
    },
  });
}
