import { outerCancellation } from '../native/scope';
import { optionError, PraisonError } from '../shared/errors';
import type {
  AnsweredBy,
  CascadeReport,
  Critique,
  PlannedStep,
  RunStatus,
  TaskStatus,
  Usage,
  WebSource,
} from '../generated/wire';
import { isObject, type Variables } from '../shared/json';
import { show } from '../shared/options';
import { addUsd, NO_USAGE } from '../shared/usage';
import type { Typed } from './result-types';

/** How one visit to a task ended. */
export interface TaskOutput {
  name: string;
  status: TaskStatus;
  /** The answer, or `''` if there is none. With a schema it is the JSON text. */
  raw: string;
  /** The answer's value, when there is a schema. */
  parsed: unknown;
  /** Another name for `parsed`. */
  readonly pydantic: unknown;
  error: PraisonError | undefined;
  /** The agent's name. */
  agent: string | undefined;
  /** The model that answered, if the task or its agent has a `fallback`. */
  model?: string;
  /** In a task with a `cascade`: who gave this row's answer. */
  answeredBy?: AnsweredBy;
  /** With `planning`: the steps, and what came of each. */
  plan?: PlannedStep[];
  /** With `reflection`: each answer that was reviewed, and what the critic said. */
  critiques?: Critique[];
  /** With `web`: the pages that the answer rests on. It is empty if the model did not search. */
  sources?: WebSource[];
  /** The exact prompt that the model was sent. */
  prompt: string | undefined;
  attempts: number;
  cached: boolean;
  /** The result was stored by an earlier call of the same run, and cost nothing now. */
  resumed: boolean;
  /** Why each attempt but the last failed, and why each tool failed that the answer had to do without. */
  faults: readonly string[];
  usage: Usage;
  /** What it cost, which is `usage.usd`. For a loop as a whole, with its items. */
  readonly usd: number | null;
  /** When it began, from the start of the run. */
  startMs: number;
  durationMs: number;
  /** For an item of a loop, or a step of its team: its place in the input, from 0. */
  index?: number;
  /** For a result of a `reduce` with `groupBy`: the group's value, or `null` for the items that have none. */
  group?: string | null;
  /** In an event: this call of a `reduce` is only a step towards its result. */
  partial?: true;
  /** For a loop as a whole: its items. `raw` is then their texts joined, and `parsed` a list. */
  items?: TaskOutput[];
  /** For a task whose work is a team: each visit to its tasks. `raw` is then the last result, and `parsed` all of them by name. */
  steps?: TaskOutput[];
  /** For a loop with `keepResults: false`: how many items ended in each way. `raw` is then its file's path. */
  counts?: ItemCounts;
  /** For such a loop: its first ten failed items, and the first with each other error code. */
  failures?: TaskOutput[];
  /** For a loop as a whole: what its cascade did, or those of its steps, by task. */
  cascades?: Record<string, CascadeReport>;
}

/** The entry of a task that has a result, with `parsed` typed by its schema, its loop and its team. */
export type TaskResult<Task> = Typed<Task, TaskOutput>;

/**
 * The latest result of a `Task`, of a plain object that the team lists, or of the task with a name.
 * @throws {PraisonError} if it has none, or is not one of the team's.
 */
export type ResultOf = <Task extends object | string>(task: Task) => TaskResult<Task>;

export type ItemCounts = Record<TaskStatus, number>;

/** Something that a paused run waits for a person to decide. */
export interface ApprovalRequest {
  /** The key for the decision in `approvals`. It changes if what is asked changes. */
  id: string;
  /** `'input'`: may the task run? `'result'`: may its result be used? `'tool'`: may the tool be called? `'plan'`: may its steps be done? */
  kind: 'input' | 'result' | 'tool' | 'plan';
  task: string;
  /** For an item of a loop, or a step of its team. */
  index?: number;
  tool?: string;
  /** The prompt, the result, or as JSON the tool's arguments or the plan. An edit replaces it. */
  text: string;
}

/** Everything that a run did. */
export interface RunReport {
  status: RunStatus;
  /** What `start()` resolves to: the text of each visit that ran, and `''` for each that failed. */
  outputs: string[];
  /** Each visit, in an order that does not depend on timing. */
  tasks: TaskOutput[];
  /** The run variables as they ended. */
  variables: Variables;
  usage: Usage;
  /** What this call cost in US dollars, or `null` if the cost of any reply is not known. */
  usd: number | null;
  /** The same by name, for each task that cost anything. */
  usdByTask: Record<string, number | null>;
  /** What all the calls of the run have cost, those that crashed too. */
  totalUsd: number | null;
  /** What each task's `cascade` did, by name, such as `sort` or `tickets.sort`. Absent if none has run. */
  cascades?: Record<string, CascadeReport>;
  /** What a paused run waits for. */
  approvals?: ApprovalRequest[];
  /** A task's latest result, typed by its options. It throws if there is none. */
  resultOf: ResultOf;
  /** The run as one self-contained web page. It holds every prompt and answer. */
  toHTML(): string;
}

const NO_FAULTS: readonly string[] = Object.freeze([]);

/** Starts as a handler's plain success, which is the case that must be cheap. */
export class Entry implements TaskOutput {
  name: string;
  status: TaskStatus = 'completed';
  raw: string;
  parsed: unknown;
  error: PraisonError | undefined;
  agent: string | undefined;
  prompt: string | undefined;
  attempts = 1;
  cached = false;
  resumed = false;
  faults: readonly string[] = NO_FAULTS;
  usage: Usage = NO_USAGE;
  startMs: number;
  durationMs: number;
  declare model?: string;
  declare plan?: PlannedStep[];
  declare critiques?: Critique[];
  declare answeredBy?: AnsweredBy;
  declare cascades?: Record<string, CascadeReport>;
  declare index?: number;
  declare group?: string | null;
  declare partial?: true;
  declare items?: TaskOutput[];
  declare steps?: TaskOutput[];
  declare sources?: WebSource[];
  declare counts?: ItemCounts;
  declare failures?: TaskOutput[];

  constructor(name: string, agent: string | undefined, raw: string, startMs: number, durationMs: number) {
    this.name = name;
    this.agent = agent;
    this.raw = raw;
    this.startMs = startMs;
    this.durationMs = durationMs;
  }

  get usd(): number | null {
    return (this.items ?? []).reduce((sum, item) => addUsd(sum, item.usd), this.usage.usd);
  }

  get pydantic(): unknown {
    return this.parsed;
  }
}

export function usdByTask(visits: TaskOutput[]): RunReport['usdByTask'] {
  const sums = new Map<string, number | null>();
  for (const { name, usd } of visits)
    if (usd !== 0) sums.set(name, sums.has(name) ? addUsd(sums.get(name)!, usd) : usd);
  return Object.fromEntries(sums);
}

/** Those of the latest visits, in teams within tasks too. */
export function cascadesOf(visits: TaskOutput[]): [string, CascadeReport][] {
  return visits.flatMap(({ cascades, steps }) =>
    cascades ? Object.entries(cascades) : steps ? cascadesOf(steps) : [],
  );
}

export function hasResult({ status }: TaskOutput): boolean {
  return status === 'completed' || status === 'degraded';
}

/** `''` for a plain object with no name. */
export function nameOf(task: unknown): string {
  if (typeof task === 'string') return task;
  if (isObject(task)) return String(task.name ?? '');
  throw optionError(`resultOf() takes a task or its name, not ${show(task)}.`);
}

export function noResult(name: string, last: TaskOutput | undefined): PraisonError {
  const why = last ? (last.error?.message ?? `it was ${last.status}.`) : 'it has not run, or has failed.';
  const details = last?.error && { cause: last.error };
  return new PraisonError('DEPENDENCY_FAILED', `Task "${name}" has no result: ${why}`, details);
}

/** What the user's function threw, if that is what failed. */
export function thrownBy(error: PraisonError): unknown {
  return error.code === 'HANDLER_FAILED' && 'cause' in error ? error.cause : error;
}

export function throwFirstFailure({ tasks }: RunReport): void {
  const error = tasks.find((entry) => entry.error)?.error;
  if (error) throw thrownBy(error);
}

export function unlessCancelled(report: RunReport, signal: AbortSignal | undefined): RunReport {
  if (report.status === 'cancelled') throw signal?.reason ?? outerCancellation()?.reason;
  return report;
}
