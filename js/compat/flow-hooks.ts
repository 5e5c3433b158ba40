import { describe } from '../shared/errors';
import { callable, type Checks } from '../shared/options';
import { warn } from '../shared/terminal';

/** Where a step is in its flow. */
export interface StepPlace {
  stepName: string;
  /** From 0. */
  stepIndex: number;
  totalSteps: number;
  input: unknown;
  /** The outputs so far, by step. */
  previousResults: Record<string, unknown>;
}

/** Each is awaited. A step's fire for every attempt, and not for a step that its condition skips. */
export interface WorkflowHooksConfig {
  onWorkflowStart?: (workflow: { name: string }, input: unknown) => unknown;
  onWorkflowComplete?: (workflow: { name: string }, output: unknown) => unknown;
  onWorkflowError?: (workflow: { name: string }, error: Error) => unknown;
  onStepStart?: (stepName: string, context: StepPlace) => unknown;
  onStepComplete?: (stepName: string, output: unknown, context: StepPlace) => unknown;
  onStepError?: (stepName: string, error: Error, context: StepPlace) => unknown;
}

export const hookChecks: Checks<WorkflowHooksConfig> = {
  onWorkflowStart: callable,
  onWorkflowComplete: callable,
  onWorkflowError: callable,
  onStepStart: callable,
  onStepComplete: callable,
  onStepError: callable,
};

/** As in a team, a hook that throws only warns, so that work which is done is not done again. */
export async function fire<Name extends keyof WorkflowHooksConfig>(
  hooks: WorkflowHooksConfig,
  hook: Name,
  ...given: Parameters<NonNullable<WorkflowHooksConfig[Name]>>
): Promise<void> {
  try {
    if (hooks[hook]) await Reflect.apply(hooks[hook], hooks, given);
  } catch (error) {
    warn(`A flow's ${hook} hook failed: ${describe(error)}`);
  }
}
