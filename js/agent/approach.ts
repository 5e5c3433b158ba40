// The options `reflection`, `planning` and `autonomy`, of agents and of tasks.
import type { ApproachSpec, AutonomyMode, FallbackSpec, SuggestedCall } from '../generated/wire';
import { modelCheck, modelSpec, type Fallback } from '../model/fallback';
import type { CallContext, Callbacks } from '../native/callbacks';
import { givenBy, type CallerOptions } from '../native/caller';
import { optionError } from '../shared/errors';
import { isObject } from '../shared/json';
import {
  callable,
  check,
  either,
  flag,
  limit,
  name,
  nested,
  oneOf,
  unhonoured,
  wireLimit,
  type Checks,
} from '../shared/options';
import { notice } from '../shared/terminal';
import { ownSearch, type WebOption } from './tools/web';

/** The call's `sessionId` and `context`, if it has them, and a signal that fires when it is cancelled. */
export interface ApproachContext extends CallerOptions {
  signal: AbortSignal;
}

export interface ReflectionOptions {
  /** The most critiques. Each that is not content is followed by a revision. Default: 3. */
  rounds?: number;
  /** What the critic is to look for. */
  prompt?: string;
  /** The critic. Default: the agent's model. */
  llm?: Fallback;
  /** Is shown each answer before the critic, and ends the rounds by returning true. */
  stopWhen?: (output: string, context: ApproachContext) => unknown;
}

export interface PlanningOptions {
  /** The most steps in a plan. Default: 5. */
  maxSteps?: number;
  /** Writes the plan. Default: the agent's model, which does the steps in any case. */
  llm?: Fallback;
  /** Pause the run until a person approves, edits or refuses the plan. Needs a `runId`. */
  needsApproval?: boolean;
}

export interface AutonomyOptions {
  /** Default: `'auto_edit'` with `approve`, and otherwise `'full_auto'`. */
  mode?: AutonomyMode;
  /** Another spelling of `mode`. */
  level?: AutonomyMode;
  /** For `'auto_edit'`: decides each call at once, in place of a pause. Only `true` is a yes. */
  approve?: (call: SuggestedCall, context: ApproachContext) => boolean | Promise<boolean>;
  /** Fail when the same call has had the same result so many times in a row. Default: 3. */
  maxRepeats?: number;
}

/** On a task, each takes the place of the agent's, and `false` turns that off. */
export interface ApproachOptions {
  /** Have each answer criticised and revised. */
  reflection?: boolean | 'minimal' | 'standard' | 'thorough' | ReflectionOptions;
  /** Write a plan, do its steps with the tools, and then answer. */
  planning?: boolean | 'auto' | PlanningOptions;
  /** Tool calls are only reported (`'suggest'`), wait for approval (`'auto_edit'`), or run (`'full_auto'` or `true`). */
  autonomy?: boolean | AutonomyMode | AutonomyOptions;
}

export const APPROACH = ['reflection', 'planning', 'autonomy'] as const;

const PRESETS = { minimal: { rounds: 1 }, standard: {}, thorough: { rounds: 5, minRounds: 2 } };
const mode = oneOf('suggest', 'auto_edit', 'full_auto');

/** PraisonAI's other sub-options, in both its spellings. */
function notYet(names: string): Record<string, typeof unhonoured> {
  const spellings = names.split(' ').flatMap((one) => [one, one.replace(/[A-Z]/g, '_$&').toLowerCase()]);
  return Object.fromEntries(spellings.map((one) => [one, unhonoured]));
}

export const approachChecks: Checks<ApproachOptions> = {
  reflection: either(
    flag,
    oneOf(...Object.keys(PRESETS)),
    nested({
      ...notYet('minIterations maxIterations'),
      rounds: limit,
      prompt: name,
      llm: modelCheck,
      stopWhen: callable,
    }),
  ),
  planning: either(
    flag,
    oneOf('auto', 'reasoning', 'read_only'),
    nested({
      ...notYet('tools reasoning autoApprove readOnly'),
      maxSteps: limit,
      llm: modelCheck,
      needsApproval: flag,
    }),
  ),
  autonomy: either(
    flag,
    mode,
    nested({
      ...notYet(
        'maxEdits requireConfirmation policies enabled maxIterations doomLoopThreshold autoEscalate completionPromise observe clearContext verificationHooks',
      ),
      mode,
      level: mode,
      approve: callable,
      maxRepeats: check(
        'a whole number, 2 or more, or Infinity',
        (value) => value === Infinity || (limit.test(value) && value !== 1),
      ),
    }),
  ),
};

function fieldsOf<Fields>(option: boolean | string | Fields | undefined): Partial<Fields> {
  return isObject(option) ? (option as Fields) : {};
}

function modeOf(autonomy: ApproachOptions['autonomy']): AutonomyMode {
  const { mode, level, approve } = fieldsOf<AutonomyOptions>(autonomy);
  return typeof autonomy === 'string' ? autonomy : (mode ?? level ?? (approve ? 'auto_edit' : 'full_auto'));
}

export function approachSpec(
  owner: [kind: string, label: string],
  { reflection, planning, autonomy }: ApproachOptions,
  callbacks: Callbacks,
): ApproachSpec | undefined {
  if ((reflection ?? planning ?? autonomy ?? null) === null) return undefined;
  const [kind, label] = owner;
  const { rounds, prompt, stopWhen, llm: critic } = fieldsOf<ReflectionOptions>(reflection);
  const { maxSteps, needsApproval, llm: planner } = fieldsOf<PlanningOptions>(planning);
  const { approve, maxRepeats } = fieldsOf<AutonomyOptions>(autonomy);
  if (approve && modeOf(autonomy) !== 'auto_edit')
    throw optionError(`${kind} "${label}": autonomy.approve is for the mode 'auto_edit'.`);
  if (typeof planning === 'string' && planning !== 'auto')
    notice(
      `${kind}.planning.${planning}`,
      `${kind} option "planning": the preset '${planning}' is accepted but not yet honoured. It plans as true does.`,
    );
  const llmOf = (option: string, llm: Fallback | undefined): FallbackSpec | undefined =>
    llm ? modelSpec(owner, `${option}.llm`, llm, callbacks) : undefined;
  return {
    reflection: switched(reflection, {
      rounds,
      ...(typeof reflection === 'string' && PRESETS[reflection]),
      prompt,
      llm: llmOf('reflection', critic),
      stopWhen:
        stopWhen &&
        callbacks.add(async (output: string, made) => Boolean(await stopWhen(output, contextOf(made)))),
    }),
    planning: switched(planning, {
      maxSteps,
      llm: llmOf('planning', planner),
      needsApproval: Boolean(needsApproval),
    }),
    autonomy: switched(autonomy, {
      mode: modeOf(autonomy),
      maxRepeats: wireLimit(maxRepeats),
      approve:
        approve &&
        callbacks.add(async (call: SuggestedCall, made) => (await approve(call, contextOf(made))) === true),
    }),
  };
}

function contextOf({ signal, caller }: CallContext): ApproachContext {
  return { signal, ...(caller && givenBy(caller)) };
}

function switched<Spec>(option: unknown, on: Spec): 'off' | { on: Spec } | undefined {
  return option === false ? 'off' : option ? { on } : undefined;
}

interface Worker extends ApproachOptions {
  tools?: readonly unknown[];
  toolFunctions?: object;
  web?: WebOption;
}

/** Whether an agent's work on a task would pause for its plan or, by `autonomy`, for a tool. */
export function pausesForApproval(agent: Worker, task: Worker = {}): boolean {
  const autonomy = task.autonomy ?? agent.autonomy;
  const hasTools =
    [agent, task].some(({ tools, toolFunctions }) => tools?.length || toolFunctions) ||
    ownSearch(task.web ?? agent.web);
  return Boolean(
    fieldsOf<PlanningOptions>(task.planning ?? agent.planning).needsApproval ||
    (hasTools && modeOf(autonomy) === 'auto_edit' && !fieldsOf<AutonomyOptions>(autonomy).approve),
  );
}

/** What the engine cannot see of these options: `stopWhen`, and the critic and planner if they are model objects. */
export function hiddenParts({ reflection, planning }: ApproachOptions): unknown[] {
  const { stopWhen, llm } = fieldsOf<ReflectionOptions>(reflection);
  const models = [llm, fieldsOf<PlanningOptions>(planning).llm].map((one) =>
    isObject(one) && 'llm' in one ? one.llm : one,
  );
  return [stopWhen, ...models].filter((part) => part && typeof part !== 'string');
}
