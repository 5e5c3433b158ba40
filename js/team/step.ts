// A task as one team runs it.
import type { Agent } from '../agent/agent';
import { guardsOutput } from '../agent/guardrails/spec';
import type { Handler, Hooks, Task, TaskReference } from './task';
import type { Hook } from './hooks';
import type { TaskOutput } from '../report/report';
import { stepContext, type StepFunction } from './handler';
import type { Variables } from '../shared/json';
import { outputSchemaOf } from './task-options';
import type { TeamOptions } from './team-options';
import { parseSource } from '../shared/source';

export interface StepHooks {
  onStart: Hook<number>[] | undefined;
  onComplete: Hook<TaskOutput>[] | undefined;
}

/** One team's tasks, by the objects that its options refer to them by. */
export interface Listing {
  steps: Step[];
  /** Indexes into `steps`, as the user listed them. */
  listed: number[];
  byReference: Map<TaskReference, number>;
}

export interface Step extends StepHooks {
  task: Task;
  /** In an inner team, it follows that of the outer task, as in `tickets.sort`. */
  name: string;
  /** What its own team calls it. */
  ownName: string;
  teamOptions: TeamOptions;
  siblings: Membership['siblings'];
  outer: Membership['outer'];
  /** If its work is a team. */
  team: InnerTeam | undefined;
  /** Its item, or the one that its team runs for, is a file's row. */
  readsFile: boolean;
  /** Whether its spans may hold text, if that is not left to the outermost team. */
  traceContent: boolean | undefined;
  /** Where the team first lists it. */
  position: number;
  agent: Agent | undefined;
  handler: Handler | undefined;
  loops: boolean;
  /** If it has `reduce`: what it gives a result for. */
  reduces: 'whole' | 'groups' | undefined;
  keepsResults: boolean;
  isSampled: boolean;
  /** The engine may still refuse what the handler returns. */
  checksOutput: boolean;
}

export interface InnerTeam {
  /** Those of the teams within it too. */
  steps: Step[];
  variables: Variables | undefined;
  hasHandlers: boolean;
  /** The names of the outer team's results that its handlers are not shown. */
  hiddenResults: Set<string>;
}

/** What the tasks of one team have in common. */
export interface Membership {
  options: TeamOptions;
  hooks: StepHooks;
  siblings: Omit<Listing, 'listed'>;
  /** The task whose work the team is. */
  outer: Step | undefined;
}

export const NO_HOOKS: StepHooks = { onStart: undefined, onComplete: undefined };

/** `hooks` run after the `earlier` ones. */
export function withHooks(earlier: StepHooks, hooks: Hooks | undefined): StepHooks {
  if (!hooks) return earlier;
  const { onTaskStart, onTaskComplete } = hooks;
  return {
    onStart: onTaskStart ? [...(earlier.onStart ?? []), onTaskStart.bind(hooks)] : earlier.onStart,
    onComplete: onTaskComplete
      ? [...(earlier.onComplete ?? []), onTaskComplete.bind(hooks)]
      : earlier.onComplete,
  };
}

export function stepOf(
  task: Task,
  name: string,
  position: number,
  { options: teamOptions, hooks: teamHooks, outer, siblings }: Membership,
): Step {
  const { options } = task;
  const { hooks, callback, execute } = options;
  const handler = options.handler ?? (execute && stepAsHandler(execute));
  const { onStart, onComplete } = withHooks(
    withHooks(teamHooks, hooks),
    callback && { onTaskComplete: (_, output) => callback(output) },
  );
  const schema = outputSchemaOf(options);
  const member = teamOptions.manager ?? teamOptions.agents?.[position] ?? teamOptions.agents?.at(-1);
  const agent = task.agent ?? (handler || options.team ? undefined : member);
  return {
    task,
    name: outer ? `${outer.name}.${name}` : name,
    ownName: name,
    teamOptions,
    siblings,
    outer,
    team: undefined,
    readsFile: Boolean(options.inputFile || options.inputFiles || (!options.loopOver && outer?.readsFile)),
    traceContent: agent?.options.traceContent ?? (outer && (teamOptions.traceContent ?? outer.traceContent)),
    position,
    agent,
    handler,
    loops: Boolean(options.loopOver || options.inputFile || options.inputFiles || options.reduce),
    reduces: options.reduce ? (options.groupBy ? 'groups' : 'whole') : undefined,
    keepsResults: options.keepResults !== false,
    isSampled: Boolean(options.sample),
    checksOutput:
      Boolean(schema || options.routing || options.condition) ||
      guardsOutput(options.guardrails ?? options.guardrail),
    onStart,
    onComplete,
  };
}

/** Whether it has a result for each of several items or groups. */
export function hasRows({ loops, reduces }: Step): boolean {
  return loops && reduces !== 'whole';
}

/** An arrow function with no parameters, which has no `arguments` either. */
function takesNothing(execute: StepFunction): boolean {
  const node = execute.length === 0 ? parseSource(execute)?.node : undefined;
  return node?.type === 'ArrowFunctionExpression' && node.params.length === 0;
}

function stepAsHandler(execute: StepFunction): Handler {
  // In a run with a `runId`, reading the input makes the step depend on it.
  const takesInput = !takesNothing(execute);
  return async (context) => {
    const shared = stepContext(context.variables, (step) => context.results[step]?.raw, context.signal);
    return { output: await execute(takesInput ? (context.previousResult ?? context.input) : '', shared) };
  };
}
