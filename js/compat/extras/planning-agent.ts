import { Agent, type AgentOptions } from '../../agent/agent';
import { throwFirstFailure, type TaskOutput } from '../../report/report';
import type { PraisonError } from '../../shared/errors';
import { check, checkArgument, limit, name, record } from '../../shared/options';
import { signalOf, type RunOptions } from '../../shared/run-options';
import { silentTeam } from '../../team/run-alone';
import type { TaskOptions } from '../../team/task';
import { Plan, planOfStep, PlanStep } from './plan';

export interface PlanningAgentOptions extends AgentOptions {
  /** The most steps in a plan. Default: 5. */
  maxSteps?: number;
}

export interface PlanResult {
  plan: Plan;
  success: boolean;
  /** Of the steps that ended. */
  results: string[];
  /** Written from those results. */
  answer?: string;
  error?: PraisonError;
}

/** An agent whose plans you can see, and do step by step. */
export class PlanningAgent extends Agent {
  readonly #maxSteps: number;

  constructor(options: PlanningAgentOptions = {}) {
    checkArgument('PlanningAgent', 'its options', options, record);
    const { maxSteps, ...rest } = options;
    checkArgument('PlanningAgent', 'maxSteps', maxSteps ?? 1, limit);
    super(rest);
    this.#maxSteps = maxSteps ?? 5;
  }

  /** Does `goal` as a task with `planning`. A failure is in the result if there is a plan by then, and else rejects. */
  async planAndExecute(goal: string, options?: RunOptions): Promise<PlanResult> {
    const own = typeof this.options.planning === 'object' ? this.options.planning : {};
    const planning = { maxSteps: this.#maxSteps, ...own };
    const entry = await this.#work('planAndExecute()', goal, { planning }, options);
    const plan = new Plan({ name: goal });
    for (const { description, result } of entry.plan!) {
      const step = new PlanStep({ description });
      if (result !== null) Object.assign(step, { result }).complete();
      plan.addStep(step);
    }
    const results = plan.steps.flatMap(({ result }) => result ?? []);
    if (!entry.error) {
      plan.complete();
      return { plan, success: true, results, answer: entry.raw };
    }
    plan.steps[results.length]?.fail();
    plan.fail();
    return { plan, success: false, results, error: entry.error };
  }

  /** Only writes the plan. The model sees the tools, and can call none. */
  async createPlan(goal: string, options?: RunOptions): Promise<Plan> {
    const steps = {
      type: 'array',
      items: { type: 'string', minLength: 1 },
      minItems: 1,
      maxItems: this.#maxSteps,
    };
    const task: TaskOptions = {
      description: `{{input}}\n\nDo not do this yet. Write a plan for it in "steps": at most ${this.#maxSteps}, each one sentence that says what to do.`,
      outputSchema: {
        type: 'object',
        properties: { steps },
        required: ['steps'],
        additionalProperties: false,
      },
      toolChoice: 'none',
      reflection: false,
    };
    const { parsed } = await this.#work('createPlan()', goal, task, options);
    const plan = new Plan({ name: goal });
    for (const description of (parsed as { steps: string[] }).steps)
      plan.addStep(new PlanStep({ description }));
    return plan;
  }

  /** Does one step with the tools. The model is told its plan's goal, and the results of the other steps so far. */
  async executeStep(step: PlanStep, options?: RunOptions): Promise<string> {
    checkArgument(
      'executeStep()',
      'the step',
      step,
      check('a PlanStep', (one) => one instanceof PlanStep),
    );
    const plan = planOfStep.get(step);
    const done = plan?.steps.filter((other) => other !== step && other.result !== undefined) ?? [];
    const prompt = [
      plan && `Goal: ${plan.name}`,
      plan?.description,
      ...done.map(({ description, result }) => `Done: ${description}\nResult: ${result}`),
      `Do only this step, and say what came of it: ${step.description}`,
    ];
    step.start();
    plan?.start();
    try {
      step.result = (await this.#work('executeStep()', prompt.filter(Boolean).join('\n\n'), {}, options)).raw;
    } catch (error) {
      step.fail();
      plan?.fail();
      throw error;
    }
    step.complete();
    if (plan?.getProgress().percentage === 100) plan.complete();
    return step.result;
  }

  async #work(method: string, input: string, task: TaskOptions, options?: RunOptions): Promise<TaskOutput> {
    checkArgument(`Agent "${this.name}": ${method}`, 'the goal', input, name);
    const { verbose, pretty } = this;
    const tasks = [{ name: this.name, description: '{{input}}', agent: this, planning: false, ...task }];
    const report = await silentTeam({ tasks, verbose, pretty }).runUnlisted(input, signalOf(method, options));
    if (!report.tasks[0]?.plan?.length) throwFirstFailure(report);
    return report.tasks[0]!;
  }
}
