// Turns a team's options into the engine's plan, and keeps the parts that must stay in JavaScript.
import { addon } from './addon';
import type { Agent } from './agent';
import { Callbacks } from './callbacks';
import { fromAddon, optionError } from './errors';
import type { PlanHandle } from './generated/addon';
import type { TaskSpec, TeamSpec } from './generated/wire';
import { stepAsHandler, type Handler } from './handler';
import { hookList, type Hook } from './hooks';
import { toWire } from './json';
import { llmSpec } from './llm';
import type { TaskOutput } from './report';
import { schemaSpec } from './schema';
import { Task } from './task';
import { dependenciesOf, type TaskOptions, type TaskReference } from './task-options';
import type { TeamOptions } from './team-options';

/** A task as one team runs it. */
export interface Step {
  task: Task;
  name: string;
  /** Where the team first lists it. */
  position: number;
  agent: Agent | undefined;
  handler: Handler | undefined;
  onStart: Hook<number>[] | undefined;
  onComplete: Hook<TaskOutput>[] | undefined;
}

export class Plan {
  /** As listed, so a task that is listed twice is here twice. */
  readonly tasks: Task[] = [];
  /** Each task once. The engine refers to them by index. */
  readonly steps: Step[] = [];
  readonly handle: PlanHandle;
  readonly hasHandlers: boolean;
  readonly #callbacks = new Callbacks();
  readonly #indexOf = new Map<TaskReference, number>();
  readonly #agents = new Map<Agent, number>();

  constructor(options: TeamOptions) {
    const given = options.tasks?.length ? options.tasks : tasksOfMembers(options);
    const taken = new Set(given.map(givenName));
    const listed = given.map((source, position) => {
      let index = this.#indexOf.get(source);
      if (index === undefined) {
        index = this.steps.push(step(source, position, taken, options)) - 1;
        if (typeof source !== 'string') this.#indexOf.set(source, index);
      }
      this.tasks.push(this.steps[index]!.task);
      return index;
    });
    this.hasHandlers = this.steps.some(({ handler }) => handler);

    const spec: TeamSpec = {
      tasks: this.steps.map((one) => this.#taskSpec(one)),
      listed,
      process: options.process,
      concurrency: options.concurrency === Infinity ? listed.length + 1 : options.concurrency,
      llm: llmSpec(options.llm, this.#callbacks),
    };
    try {
      const agents = [...this.#agents.keys()].map((agent) => agent.handle);
      this.handle = new addon.PlanHandle(toWire(spec), agents);
    } catch (error) {
      throw fromAddon(error);
    }
  }

  #taskSpec({ task, name, agent, handler, onStart, onComplete }: Step): TaskSpec {
    const { options } = task;
    const schema = options.outputPydantic ?? options.outputConfig?.pydanticModel;
    const dependencies = dependenciesOf(options);
    return {
      name,
      work: {
        description: task.description,
        expectedOutput: options.expectedOutput ?? options.expected_output,
        agent: handler ? undefined : this.#agentIndex(name, agent),
        images: options.images?.slice(),
        schema: schema && schemaSpec(schema, this.#callbacks),
        caching: options.caching,
        attempts: options.maxRetries,
        retryDelayMs: options.retryDelay && options.retryDelay * 1000,
        startHooks: onStart && true,
        completeHooks: onComplete && true,
      },
      dependsOn: dependencies.length > 0 ? dependencies.map((other) => this.#nameOf(name, other)) : undefined,
      asyncExecution: options.asyncExecution || options.async,
      rerun: options.rerun || options.execution?.rerun,
      skipOnFailure: options.skipOnFailure,
      retainFullContext: options.retainFullContext,
      onError: options.onError,
    };
  }

  #agentIndex(task: string, agent: Agent | undefined): number {
    if (!agent) {
      throw optionError(
        `Task "${task}": it has no agent. Give it agent, agentConfig or handler, or give the team agents.`,
      );
    }
    if (!this.#agents.has(agent)) this.#agents.set(agent, this.#agents.size);
    return this.#agents.get(agent)!;
  }

  #nameOf(task: string, reference: TaskReference): string {
    if (typeof reference === 'string') return reference;
    const index = this.#indexOf.get(reference);
    if (index !== undefined) return this.steps[index]!.name;
    const other = reference.name || reference.description;
    throw optionError(
      `Task "${task}": dependsOn holds "${other}", which is not in the team's tasks. Add it.`,
    );
  }
}

function tasksOfMembers({ agents, tasks }: TeamOptions): TaskOptions[] {
  if (!agents?.length && !tasks) throw optionError('Team: it needs agents or tasks.');
  return (agents ?? []).map(({ name, instructions }) => {
    if (instructions.trim() !== '') return { description: instructions };
    throw optionError(`Team: agent "${name}" has no instructions to use as its task. Give the team tasks.`);
  });
}

function givenName(source: TaskReference): string | undefined {
  return typeof source === 'string' ? undefined : (source instanceof Task ? source.options : source).name;
}

function step(source: TaskReference, position: number, taken: Set<unknown>, team: TeamOptions): Step {
  let name = givenName(source);
  if (name === undefined || name === null) {
    name = `task_${position + 1}`;
    while (taken.has(name)) name += '_';
  }
  const task = source instanceof Task ? source : new Task(source, name);
  task.name = name;
  const { hooks, callback, execute } = task.options;
  const handler = task.options.handler ?? (execute && stepAsHandler(execute));
  const member = handler ? undefined : (team.agents?.[position] ?? team.agents?.at(-1));
  return {
    task,
    name,
    position,
    agent: task.agent ?? member,
    handler,
    onStart: hookList(team.hooks?.onTaskStart, team.onTaskStart, hooks?.onTaskStart),
    onComplete: hookList<TaskOutput>(
      team.hooks?.onTaskComplete,
      team.onTaskComplete,
      hooks?.onTaskComplete,
      callback && ((_, output) => callback(output)),
    ),
  };
}
