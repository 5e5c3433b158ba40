// A copy of the user's team, in which the scored task has its variants beside it and nothing of the user's is written.
import { join } from 'node:path';
import type { MemoryStore } from '../stores/recall';
import { FOCUS, type Focused } from '../team/focus';
import type { Plan } from '../team/plan';
import type { Step } from '../team/step';
import { Task, type TaskOptions } from '../team/task';
import { Team } from '../team/team';
import type { TeamOptions } from '../team/team-options';
import { without } from './labels';
import type { Setup } from './setup';
import { applyVariant, mayRepeat } from './variant';

export interface Trial extends Setup {
  /** Where earlier tasks write their output files. */
  folder: string;
  onItem: NonNullable<Focused[typeof FOCUS]>['onItem'];
}

const NO_HOOKS = { hooks: undefined, onTaskStart: undefined, onTaskComplete: undefined };
/** A routing table stays, since the prompt lists its keys. */
const NO_ROUTES = {
  isStart: undefined,
  nextTasks: undefined,
  when: undefined,
  thenTask: undefined,
  elseTask: undefined,
};

function readOnly(memory: MemoryStore | boolean | undefined): MemoryStore | false | undefined {
  if (typeof memory !== 'object' || !memory) return memory === true ? false : (memory ?? undefined);
  return { search: (query, limit) => memory.search(query, limit), add() {} };
}

/** A task's own memory comes before its team's and its agent's, so it can stand in for the agent's. */
function memoryOf(
  { memory, agent, handler, execute }: TaskOptions,
  { teamOptions }: Step,
): TaskOptions['memory'] {
  const usesAgents = !handler && !execute && (teamOptions.memory ?? null) === null;
  return readOnly(memory ?? (usesAgents ? agent?.stores?.memory : undefined));
}

/** Marks the scored task's work, down to the steps of its team. */
interface Scored {
  /** Keeps a variant's stored results apart. */
  version: string | undefined;
  /** The variant's own. */
  fallback: TaskOptions['fallback'];
}

function asScored(options: TaskOptions, { version, fallback = [] }: Scored): TaskOptions {
  if (options.team) return options;
  return {
    ...options,
    // A cached answer may be another variant's, and would count as free. A fallback's is another model's.
    ...(!options.handler && !options.execute && { caching: false, fallback }),
    ...(version !== undefined && { version: `${options.version ?? ''} ${version}` }),
  };
}

export class TrialTeam {
  readonly #trial: Trial;
  readonly #plan: Plan;
  readonly #source: TaskOptions;
  readonly #forbidden: string[];
  /** Where the labels are. */
  readonly #labelled: { files: string[]; list?: string | undefined };
  /** As the copies of tasks name them. */
  readonly #labelledAttachments = new Set<string>();

  constructor(plan: Plan, trial: Trial) {
    [this.#plan, this.#trial, this.#source] = [plan, trial, trial.path[0]!.task.options];
    this.#labelled =
      trial.hidden.length > 0 ? trial.files.labelled(trial.path[0]!, plan.steps) : { files: [] };
    const loopVars = new Set(plan.steps.map(({ task }) => task.options.loopVar ?? 'item'));
    this.#forbidden = trial.hidden.flatMap((field) => [
      field,
      ...[...loopVars].map((own) => `${own}.${field}`),
    ]);
  }

  build(): Team {
    const { hidden, onItem, path, budget, verbose } = this.#trial;
    // One copy of each, so that a later task sees what a handler has set in it.
    const copies = new WeakMap<object, unknown>();
    const shown = (item: unknown): unknown => {
      if (typeof item !== 'object' || !item) return item;
      if (!copies.has(item)) copies.set(item, hidden.reduce(without, item));
      return copies.get(item);
    };
    return this.#team(this.#plan, path, undefined, { budget, verbose, [FOCUS]: { shown, onItem } });
  }

  /** `path` leads on from this team, and is empty if it does not hold the scored task. */
  #team(plan: Plan, path: Step[], scored: Scored | undefined, own: TeamOptions & Focused = {}): Team {
    const steps = plan.steps.filter(({ outer }) => !outer);
    const at = steps.findIndex(({ ownName }) => ownName === path[0]?.ownName);
    const copies = steps.map((step, position) =>
      this.#tasks(step, position === at ? path : [], plan === this.#plan, scored),
    );
    const variants = (copies[at]?.length ?? 1) - 1;
    const tasks = plan.tasks.flatMap((task, position) => {
      const copy = copies[steps.findIndex((step) => step.task === task)]!;
      return plan.tasks.indexOf(task) === position ? copy : copy[0]!;
    });
    const [list, files] = [this.#labelled.list ?? null, [...this.#labelledAttachments]];
    const spec = at < 0 ? undefined : { task: at, variants, forbidden: this.#forbidden, list, files };
    const memory = readOnly(plan.options.memory);
    const options = { ...plan.options, ...NO_HOOKS, memory, ...own, tasks, [FOCUS]: { ...own[FOCUS], spec } };
    return new Team(options);
  }

  /** The copy of one task, and after it any variants. */
  #tasks(step: Step, path: Step[], isOutermost: boolean, within: Scored | undefined): Task[] {
    let options = this.#copy(step, isOutermost);
    if (path.length > 0) {
      const { onError, maxRetries, needsApproval } = options;
      const rows = { limit: undefined, sample: this.#trial.sample };
      options = {
        ...options,
        ...(isOutermost && rows),
        keepResults: undefined,
        outputFile: undefined,
        overwrite: undefined,
        onError: 'continue',
        maxRetries: onError === 'retry' && step.handler ? (maxRetries ?? 3) : maxRetries,
        // Nothing is done with its result.
        needsApproval: needsApproval === 'result' ? undefined : needsApproval,
      };
    }
    const { variants } = this.#trial;
    const all: [TaskOptions, Scored | undefined][] =
      path.length !== 1
        ? [[options, within]]
        : variants.map(({ name, task, variant }, at) => {
            const earlier = variants.slice(0, at).map((other) => other.variant);
            const own = applyVariant(options, name, variant, step.teamOptions.manager);
            return [
              { ...own, ...(at > 0 && NO_ROUTES), name: task },
              { version: mayRepeat(variant, earlier) ? name : undefined, fallback: variant.fallback },
            ];
          });
    const tasks = all.map(([own, scored]) => {
      const moved = this.#redirect(scored ? asScored(own, scored) : own, path.slice(1), scored);
      return new Task({ ...moved, memory: own.team ? undefined : memoryOf(own, step) });
    });
    // Routes, dependencies and `resultOf()` refer to the user's own object.
    const { steps, byReference } = step.siblings;
    tasks[0]!.standsFor = [...byReference].find(([, at]) => steps[at] === step)?.[0];
    return tasks;
  }

  #copy({ task, ownName, agent, loops }: Step, isOutermost: boolean): TaskOptions {
    const { options } = task;
    const source = this.#source;
    const isRequired =
      isOutermost &&
      (this.#trial.files.isSame(options.inputFile, source.inputFile) ||
        (!!source.loopOver && options.loopOver === source.loopOver));
    const copy: TaskOptions & Focused = {
      ...options,
      name: ownName,
      agent,
      agentConfig: undefined,
      hooks: undefined,
      callback: undefined,
      config: undefined,
      // It is the model that is being scored.
      cascade: undefined,
      memory: task.stores?.memory,
      inputFile: isRequired ? source.inputFile : options.inputFile,
      [FOCUS]: loops ? { withheld: { fields: this.#trial.hidden, isRequired } } : undefined,
    };
    return copy;
  }

  /** Makes it write to the trial's folder, and read there what other tasks write. */
  #redirect(options: TaskOptions, path: Step[], scored: Scored | undefined): TaskOptions {
    const { inputFile, outputFile, attachments, images, team } = options;
    const [{ files, folder }, { steps }] = [this.#trial, this.#plan];
    const moved = (file: string): string => {
      const writer = steps.findIndex(({ task }) => files.isSame(task.options.outputFile, file));
      return writer < 0 ? file : join(folder, String(writer), files.nameOf(file));
    };
    for (const file of attachments ?? [])
      if (this.#labelled.files.some((own) => files.isSame(own, file)))
        this.#labelledAttachments.add(moved(file));
    return {
      ...options,
      inputFile: inputFile && moved(inputFile),
      outputFile: outputFile && moved(outputFile),
      attachments: attachments?.map(moved),
      images: images?.map(moved),
      team: team && this.#team((team as Team).parts.plan, path, scored),
    };
  }
}
