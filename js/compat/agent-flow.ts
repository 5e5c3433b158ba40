import { agentCheck, type Agent } from '../agent/agent';
import { optionError } from '../shared/errors';
import { stepContext, type StepContext, type StepFunction } from '../team/handler';
import { isRecord, toText, type Variables } from '../shared/json';
import { checkOptions, name as nameCheck, nested, record, show, text, type Checks } from '../shared/options';
import { thrownBy, type TaskOutput } from '../report/report';
import { runChecks, type RunOptions } from '../shared/run-options';
import type { Task } from '../team/task';
import type { Team } from '../team/team';
import { warn } from '../shared/terminal';
import { asker, runWith } from './engine';
import { silentTeam } from '../team/run-alone';
import { fire, hookChecks, type WorkflowHooksConfig } from './flow-hooks';
import { failureAt } from './flow-error';
import { checkStep, stepAsTask, type FlowState, type Step, type StepOptions } from './step';

export interface FlowRunOptions extends RunOptions {
  /** What `context.metadata` starts with, as a shallow copy. */
  metadata?: Variables;
}

export const flowRunChecks: Checks<FlowRunOptions> = { ...runChecks, metadata: record };

/** A step's input is the previous result. Its agent is asked alone, where these would be left blank. */
const PREVIOUS_SLOTS = /\{\{\s*previous(_output|_result)?\s*\}\}|\{previous_result\}/g;

/** How one step ended. */
export interface StepResult {
  stepName: string;
  /** `'skipped'` is for a condition that did not hold. */
  status: 'completed' | 'skipped' | 'failed';
  output: unknown;
  /** What the step threw. */
  error: unknown;
  attempts: number;
  /** In milliseconds. */
  duration: number;
}

export interface FlowResult<Output = unknown> {
  /** That of the last step that completed, or `undefined` if none did. */
  output: Output;
  results: StepResult[];
  context: StepContext;
}

/** Where the flow does not know a value's type, the step's own annotation gives it. */
type Known<Value, Annotated> = unknown extends Value ? Annotated : Value;

/** Runs steps in order, and gives each the output of the one before. `Next` is what a further step would get. */
export class AgentFlow<Input = unknown, Output = unknown, Next = Input> {
  readonly name: string;
  readonly #steps = new Map<string, Step>();
  readonly #hooks: WorkflowHooksConfig | undefined;
  #team: Team | undefined;

  constructor(given: string | { name?: string; hooks?: WorkflowHooksConfig } = {}) {
    if (!nameCheck.test(given) && !isRecord(given))
      throw optionError(`AgentFlow takes a name, not ${show(given)}.`);
    const options = typeof given === 'string' ? { name: given } : given;
    checkOptions('AgentFlow', undefined, options, { name: nameCheck, hooks: nested(hookChecks) });
    this.name = options.name ?? 'flow';
    this.#hooks = options.hooks ?? undefined;
  }

  /** Adds a function as the next step. */
  step<Out, In = string>(
    name: string,
    execute: StepFunction<Known<Next, In>, Out>,
  ): AgentFlow<Input, Out, Out> {
    return this.addStep<Out, In>({ name, execute });
  }

  /** Adds a step that either gives an output or ends the run. */
  addStep<Out, In = string>(
    step: StepOptions<Known<Next, In>, Out> & { condition?: undefined; onError?: 'fail' | 'retry' },
  ): AgentFlow<Input, Out, Out>;
  /** Adds a step that may be passed over. The step after it then gets the same input. */
  addStep<Out, In = string>(
    step: StepOptions<Known<Next, In>, Out>,
  ): AgentFlow<Input, Output | Out, Next | Out>;
  /** Adds a `Task` in step shape. Its `maxRetries` and `retryDelay` count as a step's do. */
  addStep(task: Task): AgentFlow<Input, unknown, unknown>;
  addStep(given: unknown): unknown {
    const step = checkStep(given);
    if (this.#steps.has(step.name))
      throw optionError(`Flow "${this.name}": two steps are named "${step.name}".`);
    this.#steps.set(step.name, step);
    this.#team = undefined;
    return this;
  }

  /** Adds a step, named after `agent`, that sends it `task` and the input. It uses no chat history. */
  agent(agent: Agent, task?: string): AgentFlow<Input, string, string> {
    if (!agentCheck.test(agent))
      throw optionError(`Flow "${this.name}": agent() takes an Agent, not ${show(agent)}.`);
    if (task !== undefined && !text.test(task))
      throw optionError(`Flow "${this.name}": an agent's task must be a string, not ${show(task)}.`);
    const ask = asker(agent, task?.replace(PREVIOUS_SLOTS, '{{input}}'));
    let name = agent.name;
    for (let use = 2; this.#steps.has(name); use++) name = `${agent.name}_${use}`;
    return this.step<string, unknown>(name, (input, { signal }) => ask(toText(input), signal));
  }

  /**
   * @throws {FlowError} if a step without `onError: 'skip'` fails.
   * @throws the signal's reason, if the run is cancelled.
   */
  async run(input?: Input, options: FlowRunOptions = {}): Promise<FlowResult<Output>> {
    checkOptions('run()', undefined, options, flowRunChecks);
    if (this.#steps.size === 0) throw optionError(`Flow "${this.name}": it has no steps.`);
    const hooks = this.#hooks;
    if (!hooks) return this.#runSteps(input, options);
    await fire(hooks, 'onWorkflowStart', this, input);
    const result = await this.#runSteps(input, options).catch(async (error) => {
      await fire(hooks, 'onWorkflowError', this, error);
      throw error;
    });
    await fire(hooks, 'onWorkflowComplete', this, result.output);
    return result;
  }

  async #runSteps(input: Input | undefined, options: FlowRunOptions): Promise<FlowResult<Output>> {
    this.#team ??= silentTeam({ tasks: [...this.#steps.values()].map(stepAsTask) });

    const outputs = new Map<string, unknown>();
    const context = stepContext({ ...options.metadata }, (name) => outputs.get(name), options.signal);
    const state: FlowState = { value: input, outputs, context, hooks: this.#hooks };
    const report = await runWith(this.#team, state, options);

    const results = report.tasks.map((entry) => stepResult(entry, outputs));
    for (const { stepName, status, error } of results) {
      if (status !== 'failed') continue;
      const failure = failureAt(`Flow "${this.name}": step "${stepName}"`, error, results);
      if (this.#steps.get(stepName)!.onError !== 'skip') throw failure;
      warn(failure.message);
    }
    return { output: (outputs.size > 0 ? state.value : undefined) as Output, results, context };
  }
}

function stepResult(
  { name, error, attempts, durationMs }: TaskOutput,
  outputs: Map<string, unknown>,
): StepResult {
  const status = error ? 'failed' : outputs.has(name) ? 'completed' : 'skipped';
  return {
    stepName: name,
    status,
    output: outputs.get(name),
    error: error && thrownBy(error),
    attempts: status === 'skipped' ? 0 : attempts,
    duration: durationMs,
  };
}
