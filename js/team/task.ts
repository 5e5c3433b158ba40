// A task, and the types that refer to it and that it refers to.
import { TUNING } from '../model/llm-config';
import { Agent } from '../agent/agent';
import { optionError } from '../shared/errors';
import type { TaskStatus } from '../generated/wire';
import {
  checkOptions,
  snapshot,
  callable,
  check,
  count,
  either,
  flag,
  listOf,
  name,
  nested,
  type Check,
  type Checks,
} from '../shared/options';
import { storesOf, type Stores } from '../stores/recall';
import { hasResult, type ResultOf, type TaskOutput } from '../report/report';
import type { Inferring, TaskMark } from '../report/result-types';
import { maySee, type CallerOptions } from '../native/caller';
import type { Caller } from '../native/scope';
import type { RunOptions } from '../shared/run-options';
import { notice } from '../shared/terminal';
import { AS_TOOL } from '../agent/tools/tool';
import { teamRunner } from '../agent/team-runner';
import { taskSettingChecks, type TaskSettings } from './task-options';
import type { HandlerResult, StepContext } from './handler';
import { isObject, isRecord, type Variables } from '../shared/json';

/** A task of the same team: the `Task`, the plain object that was listed, or its name. */
export type TaskReference = Task | TaskOptions | string;

export interface TaskOptions extends TaskSettings, RoutingOptions {
  /** Tasks that must end first, and whose results this one is shown. */
  dependsOn?: readonly TaskReference[];
  /** Another spelling of `dependsOn`. */
  context?: readonly TaskReference[];
  /** Another spelling of `dependsOn`. */
  dependencies?: readonly TaskReference[];
  /** A loop of the same team. The model is shown all its results, in as many calls as they need. */
  reduce?: TaskReference;
  /** With `reduce`: a field of those results, or else a column of the loop's input. Each value gets a result. */
  groupBy?: string;
  /** With `reduce`: about how long each prompt may be. Default: 8,000. */
  maxInputTokens?: number;
  /** Runs instead of the model. */
  handler?: Handler;
  /** Runs instead of the model: once, or in a loop once for each item. */
  team?: RunnableTeam;
  hooks?: Hooks;
}

/** A `Team`. */
export interface RunnableTeam {
  readonly tasks: readonly Task[];
  toMermaid(): string;
}

/** One task or several, which all run. `'exit'` ends the path, as does `[]` anywhere but in `nextTasks`. */
export type Targets = TaskReference | readonly TaskReference[];

/** Where each decision leads. The key `default` is taken when no other matches. */
export type RoutingTable = Readonly<Record<string, Targets | undefined>>;

export interface RoutingOptions {
  /** The walk begins here. Default: at the first task. */
  isStart?: boolean;
  /** What runs after this task, unless its table or its `when` decides. `[]` is the default: it falls through. */
  nextTasks?: Targets;
  /** Routes by the answer, or by its JSON field `decision`. */
  routing?: RoutingTable;
  /** Another spelling of `routing`. A function is for a flow's step, which is skipped unless it holds. */
  condition?: RoutingTable | ((context: StepContext) => unknown);
  /** A condition such as `{{score}} >= 80`, judged after this task. */
  when?: string;
  thenTask?: Targets;
  elseTask?: Targets;
}

/** A function that runs instead of the model. */
export type Handler<Item = unknown> = {
  // As a method it may ask for a narrower context, one with a typed `item`.
  handle(context: HandlerContext<Item>): HandlerResult | PromiseLike<HandlerResult>;
}['handle'];

/** What a handler is given. `Item` is your word for what its loop runs over, and is not checked. */
export interface HandlerContext<Item = unknown> {
  /** The prompt that this task would have sent the model. */
  input: string;
  /** The output of the task before this one, unless that failed. */
  previousResult: string | undefined;
  /** This task's name. */
  currentStep: string;
  /** The run's variables, including those that earlier handlers published. */
  variables: Variables;
  task: Task;
  /** Fires when the run is cancelled. */
  signal: AbortSignal;
  /** The results so far, by task name. */
  results: Record<string, TaskOutput>;
  /** One of `results`, typed by its task's options. It throws if there is none. */
  resultOf: ResultOf;
  /** In a loop, or in a team that runs for its items: the list's item, or the file's row. */
  item: Item;
  /** In a loop: the item's place, from 0. */
  index?: number;
  /** In a run with a `runId`: the same whenever this work is repeated, as after a crash, whatever the earlier results are. */
  idempotencyKey?: string;
  /** The run's `sessionId`, if it was given one. */
  sessionId?: string;
  /** The run's `context`, if it was given one. */
  context?: unknown;
}

/** Hooks are awaited. One that throws gives a warning and does not fail the task. */
export interface Hooks {
  /** `index` is the task's place in the team. */
  onTaskStart?: (task: Task, index: number) => unknown;
  /** Fires for results, not for failures. */
  onTaskComplete?: (task: Task, output: TaskOutput) => unknown;
}

declare module '../agent/team-runner' {
  interface Executable {
    task: Task | TaskOptions;
  }
}

export const hookChecks: Checks<Hooks> = { onTaskStart: callable, onTaskComplete: callable };

export const taskCheck: Check = check('a task', (value) => name.test(value) || isObject(value));
const targets = either(taskCheck, listOf('tasks or their names', taskCheck));
const table = check('an object of decisions, each with the tasks that it leads to', (value) => {
  return isRecord(value) && Object.values(value).every(targets.test);
});
const references = listOf('tasks or their names', taskCheck);

export const taskChecks: Checks<TaskOptions> = {
  ...taskSettingChecks,
  isStart: flag,
  nextTasks: targets,
  routing: table,
  condition: either(table, callable),
  when: name,
  thenTask: targets,
  elseTask: targets,
  dependsOn: references,
  context: references,
  dependencies: references,
  reduce: taskCheck,
  groupBy: name,
  maxInputTokens: count,
  handler: callable,
  team: check('a Team', (value) => isObject(value) && 'toMermaid' in value && 'parts' in value),
  hooks: nested(hookChecks),
};

export function dependenciesOf({ dependsOn, context, dependencies }: TaskOptions): TaskReference[] {
  return [...(dependsOn ?? []), ...(context ?? []), ...(dependencies ?? [])];
}

/** Options that only a call to a model can honour. */
const FOR_MODELS = [
  'images',
  'attachments',
  'caching',
  'agentConfig',
  'tools',
  'toolFunctions',
  ...TUNING,
] as const;
/** Options that mean something only for one answer, which a team is not. */
const FOR_STEPS =
  `agent handler execute outputPydantic outputSchema outputConfig expectedOutput expected_output routing condition guardrails guardrail
  needsApproval maxRetries retryDelay memory knowledge config version`.split(/\s+/) as (keyof TaskOptions)[];
export const NOT_BESIDE_TEAM: (keyof TaskOptions)[] = [...FOR_MODELS, ...FOR_STEPS];
const NOT_FOR_REDUCE =
  'handler execute team loopOver inputFile inputFiles loopVar limit sample images attachments routing condition'.split(
    ' ',
  ) as (keyof TaskOptions)[];
const FOR_FILES = ['header', 'separator', 'encoding', 'sheet'] as const;
const FOR_LOOPS = ['concurrency', 'outageTimeout', 'limit', 'sample'] as const;

/** A task gives back each option as it was set. `execute` is the method. */
// oxlint-disable-next-line no-unsafe-declaration-merging
export interface Task<Options extends TaskOptions = TaskOptions> extends Readonly<
  Omit<TaskOptions, 'name' | 'description' | 'expectedOutput' | 'agent' | 'execute'>
> {
  /** Only a type, from which `resultOf()` has its own. */
  readonly '~task'?: TaskMark<Options>;
}

/** One piece of work, for a model or a handler. A team also takes a string or a plain object in its place. */
// oxlint-disable-next-line no-unsafe-declaration-merging
export class Task<const Options extends TaskOptions = TaskOptions> {
  /** Its own, or the one that its team gave it. */
  name: string;
  readonly description: string;
  readonly expectedOutput: string;
  /** In the latest run. `'pending'` until that reaches and ends it. */
  status: TaskStatus | 'pending' = 'pending';
  /** @internal The task whose result this one repeats, or of which it is a copy. */
  declare standsFor?: TaskReference;

  // Private, since `agentConfig` may hold a key and tasks get logged.
  readonly #options: TaskOptions;
  #latestRun = 0;
  /** Whom that run was for. */
  #caller: Caller | undefined;
  #output: TaskOutput | undefined;
  #stores: Stores | undefined;
  #agent: Agent | undefined;

  // Accessors on the prototype cost a task nothing, and are left out when it is logged.
  static {
    const withFields = ['name', 'description', 'expectedOutput'];
    for (const key of Object.keys(taskChecks) as (keyof TaskOptions)[]) {
      if (key in this.prototype || withFields.includes(key)) continue;
      Object.defineProperty(this.prototype, key, {
        get(this: Task) {
          return this.#options[key];
        },
        set() {
          throw optionError(`Task: ${key} cannot be changed. Pass it to new Task().`);
        },
      });
    }
  }

  constructor(options: Inferring<Options, TaskOptions> | string);
  /** @internal */
  constructor(options: TaskOptions | string, defaultName: string);
  constructor(options: TaskOptions | string, defaultName?: string) {
    if (typeof options === 'string') options = { description: options };
    const label = options?.name ?? defaultName;
    checkOptions('Task', label, options, taskChecks);
    this.#options = snapshot(options, taskChecks);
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

  /** Its text in the latest run. */
  get result(): string | undefined {
    return this.#output && hasResult(this.#output) ? this.#output.raw : undefined;
  }

  /**
   * Runs this task by itself, after any of its `context` tasks that have no result yet.
   * @throws {PraisonError} if it fails, and the signal's reason if it is cancelled.
   */
  async execute(options?: RunOptions & CallerOptions): Promise<TaskOutput & { output: string }> {
    const entry = await teamRunner.runAlone(this, this.agent, options);
    return Object.assign(entry, { output: entry.raw });
  }

  /** @internal */
  [AS_TOOL](owner: string): never {
    throw optionError(`${owner}: tools cannot hold a task. Put it in a Team, and list that.`);
  }

  /** @internal A task that gives this one's result again at no cost, if there is one that `caller` may see. */
  standIn(caller: Caller | undefined): Task | undefined {
    const output = this.#output;
    if (!output || !hasResult(output) || !maySee(caller, this.#caller)) return undefined;
    const callback = (entry: TaskOutput): unknown => (entry.parsed = output.parsed);
    const task = new Task({ name: this.#options.name, handler: () => output.raw, callback }, this.name);
    task.standsFor = this;
    return task;
  }

  /** @internal */
  get stores(): Stores | undefined {
    return (this.#stores ??= storesOf(this.#options, { config: this.#options.config?.memory_config }));
  }

  /** @internal */
  get options(): TaskOptions {
    return this.#options;
  }

  /** @internal */
  beginRun(run: number, caller: Caller | undefined): void {
    this.#caller = caller;
    this.#latestRun = run;
    this.status = 'pending';
    this.#output = undefined;
  }

  /** @internal Only the latest run shows, and a skipped second visit does not hide the first. */
  endVisit(run: number, output: TaskOutput): void {
    if (run !== this.#latestRun || (output.status === 'skipped' && this.status !== 'pending')) return;
    this.status = output.status;
    this.#output = output;
  }

  #checkCombinations(): void {
    const options = this.#options;
    const { handler, execute, loopOver, inputFile, inputFiles, taskType } = options;
    const say = (text: string): string => `${this.name ? `Task "${this.name}"` : 'Task'}: ${text}`;
    const unused = (keys: readonly (keyof TaskOptions)[], why: string): void => {
      for (const key of keys) {
        const value = options[key];
        const isSet = Array.isArray(value) ? value.length > 0 : Boolean(value);
        if (isSet) notice(`${key} ${why}`, say(`${key} has no effect ${why}.`));
      }
    };
    if (handler && execute) throw optionError(say('set handler or execute, not both.'));
    if (options.limit && options.sample) throw optionError(say('set limit or sample, not both.'));
    const misplaced = options.team && NOT_BESIDE_TEAM.find((key) => (options[key] ?? null) !== null);
    if (misplaced) throw optionError(say(`${misplaced} cannot go beside team. Set it on that team's tasks.`));
    if (options.team && options.onError === 'retry')
      throw optionError(say("onError: 'retry' cannot go beside team. Set it on that team's tasks."));
    const needsReduce = (['groupBy', 'maxInputTokens'] as const).find((key) => options[key]);
    if (needsReduce && !options.reduce) throw optionError(say(`${needsReduce} needs reduce.`));
    const besideReduce = options.reduce && NOT_FOR_REDUCE.find((key) => (options[key] ?? null) !== null);
    if (besideReduce) throw optionError(say(`${besideReduce} cannot go beside reduce.`));
    if (handler || execute) unused(FOR_MODELS, 'when a handler runs instead of the model');
    else if (this.description.trim() === '' && !options.team)
      throw optionError(say('it needs a description or a handler.'));

    if (!options.outputFile) unused(['overwrite'], 'without outputFile');
    if (!inputFile)
      unused(
        FOR_FILES.filter((key) => !inputFiles || key !== 'encoding'),
        'without inputFile',
      );
    if (!inputFile && !inputFiles && !loopOver) {
      if (taskType === 'loop') throw optionError(say("taskType 'loop' needs loopOver or inputFile."));
      if (options.keepResults === false)
        throw optionError(say('keepResults: false needs loopOver or inputFile.'));
      if (!options.reduce) unused(FOR_LOOPS, 'without loopOver or inputFile');
    }
    const decides = options.routing || options.condition;
    if (decides) unused(['when'], 'beside a routing table');
    else if (taskType === 'decision' && !options.when)
      throw optionError(say("taskType 'decision' needs routing."));
  }
}
