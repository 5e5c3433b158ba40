// A flow's step, as a handler task.
import { optionError } from '../shared/errors';
import { Task, type HandlerContext, type TaskOptions } from '../team/task';
import type { StepContext, StepFunction } from '../team/handler';
import { amount, callable, checkOptions, count, name, oneOf, snapshot, type Checks } from '../shared/options';
import { stateOf } from './engine';
import { fire, type WorkflowHooksConfig } from './flow-hooks';

export interface StepOptions<Input = string, Output = unknown> {
  /** Unique within the flow. `context.get(name)` gives the step's output. */
  name: string;
  execute: StepFunction<Input, Output>;
  /** The step is skipped unless this gives a truthy value. */
  condition?: (context: StepContext) => unknown;
  /** After its last attempt fails, `'skip'` goes on without it, and the others end the run. Default: `'fail'`. */
  onError?: 'fail' | 'skip' | 'retry';
  /** Attempts after the first. Default: 0, or 2 with `onError: 'retry'`. */
  maxRetries?: number;
  /** Milliseconds before the first retry, doubled for each one after it. Default: 0. */
  retryDelay?: number;
}

export type Step = StepOptions<unknown>;

/** What the steps of one run pass along. */
export interface FlowState {
  /** The latest output, or else the flow's input. */
  value: unknown;
  outputs: Map<string, unknown>;
  /** The step whose condition held last. A retry does not ask again, or a failure could end as a skip. */
  admitted?: Step;
  context: StepContext;
  hooks: WorkflowHooksConfig | undefined;
}

/** A step's `maxRetries` with `onError: 'retry'`. */
const USUAL_RETRIES = 2;

const stepChecks: Checks<Step> = {
  name,
  execute: callable,
  condition: callable,
  onError: oneOf('fail', 'skip', 'retry'),
  maxRetries: count,
  retryDelay: amount,
};

export function checkStep(given: unknown): Step {
  const step = (given instanceof Task ? stepOfTask(given) : given) as Step;
  checkOptions('Step', step?.name, step, stepChecks);
  if (!step.name || !step.execute) throw optionError('A step needs a name and an execute function.');
  return snapshot(step, stepChecks);
}

function stepOfTask({ options }: Task): object {
  const { onError } = options;
  return { ...options, onError: onError === 'continue' ? 'skip' : onError === 'stop' ? 'fail' : onError };
}

export function stepAsTask(step: Step, stepIndex: number, all: readonly Step[]): TaskOptions {
  const { name, onError, maxRetries, retryDelay } = step;
  return {
    name,
    handler: (context) => perform(step, context, stepIndex, all.length),
    onError: onError === 'skip' ? 'continue' : 'stop',
    maxRetries: 1 + (maxRetries ?? (onError === 'retry' ? USUAL_RETRIES : 0)),
    retryDelay: retryDelay && retryDelay / 1000,
  };
}

async function perform(
  step: Step,
  handlerContext: HandlerContext,
  stepIndex: number,
  totalSteps: number,
): Promise<void> {
  const state = stateOf<FlowState>(handlerContext);
  if (step.condition && state.admitted !== step) {
    if (!(await step.condition(state.context))) return;
    state.admitted = step;
  }
  const { hooks, value: input, outputs } = state;
  const place = hooks && {
    stepName: step.name,
    stepIndex,
    totalSteps,
    input,
    previousResults: Object.fromEntries(outputs),
  };
  if (place) {
    await fire(hooks, 'onStepStart', step.name, place);
    handlerContext.signal.throwIfAborted();
  }
  try {
    state.value = await step.execute(input, state.context);
  } catch (error) {
    if (place) await fire(hooks, 'onStepError', step.name, error as Error, place);
    throw error;
  }
  outputs.set(step.name, state.value);
  if (place) await fire(hooks, 'onStepComplete', step.name, state.value, place);
}
