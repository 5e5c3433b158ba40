// Turns a team's options into the engine's plan, and keeps the parts that must stay in JavaScript.
import { addon } from './addon';
import type { Agent } from './agent';
import { Callbacks } from './callbacks';
import { fromAddon, optionError } from './errors';
import type { PlanHandle } from './generated/addon';
import type { Hierarchy, TaskSpec, TeamSpec } from './generated/wire';
import { guardrailsSpec, guardsOutput } from './guardrails/spec';
import { toolSpecs } from './tools/spec';
import { stepAsHandler, type Handler } from './handler';
import { hookList, type Hook } from './hooks';
import { toWire } from './json';
import { llmSpec } from './llm';
import { loopSpec } from './loop-options';
import { wireLimit } from './options';
import { recallSpec, storesOf, type Stores } from './recall';
import { edgesSpec } from './routing-options';
import { notice } from './terminal';
import type { TaskOutput } from './report';
import { schemaSpec } from './schema';
import { Task } from './task';
import { dependenciesOf, type TaskOptions, type TaskReference } from './task-options';
import type { TeamOptions } from './team-options';

const MANAGERS_TASK = "Get the work done by your team's members, then give the final result.";

/** A task as one team runs it. */
export interface Step {
  task: Task;
  name: string;
  /** Where the team first lists it. */
  position: number;
  agent: Agent | undefined;
  handler: Handler | undefined;
  loops: boolean;
  /** The engine may still refuse what the handler returns. */
  checksOutput: boolean;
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
    const given = options.tasks ?? tasksOfMembers(options);
    const teamStores = storesOf(options);
    const taken = new Set(given.map(givenName));
    const listed = given.map((source, position) => {
      let index = this.#indexOf.get(source);
      if (index === undefined) {
        index = this.steps.push(step(source, position, taken, options)) - 1;
        if (typeof source !== 'string') this.#indexOf.set(this.steps[index]!.task.standsFor ?? source, index);
      }
      this.tasks.push(this.steps[index]!.task);
      return index;
    });
    this.hasHandlers = this.steps.some(({ handler }) => handler);

    const spec: TeamSpec = {
      tasks: this.steps.map((one) => this.#taskSpec(one, teamStores)),
      listed,
      process: options.process,
      concurrency: wireLimit(options.concurrency),
      maxSteps: options.maxSteps,
      llm: llmSpec(options.llm, this.#callbacks),
      hierarchy: this.#hierarchy(options),
    };
    try {
      const agents = [...this.#agents.keys()].map((agent) => agent.handle);
      this.handle = new addon.PlanHandle(toWire(spec), agents);
    } catch (error) {
      throw fromAddon(error);
    }
    for (const text of this.handle.notices()) notice(text, text);
  }

  #taskSpec(
    { task, name, agent, handler, onStart, onComplete }: Step,
    teamStores: Stores | undefined,
  ): TaskSpec {
    const { options } = task;
    const schema = options.outputPydantic ?? options.outputConfig?.pydanticModel;
    const dependencies = dependenciesOf(options);
    const nameOf = (field: string, other: TaskReference): string => this.#nameOf(name, field, other);
    // A handler is shown only what its own task asks for, but its result is remembered like any other.
    const stores = [
      task.stores,
      handler ? teamStores && { ...teamStores, facts: [], bases: [] } : teamStores,
      handler ? undefined : agent?.stores,
    ];
    return {
      name,
      work: {
        description: task.description,
        expectedOutput: options.expectedOutput ?? options.expected_output,
        agent: handler ? undefined : this.#agentIndex(name, agent),
        images: options.images?.slice(),
        schema: schema && schemaSpec(schema, this.#callbacks),
        recall: recallSpec(stores, this.#callbacks, Boolean(handler) && !task.stores?.memory),
        tools:
          agent && !handler && (options.tools || options.toolFunctions)
            ? toolSpecs(`Task "${name}"`, options, this.#callbacks, (signal) => agent.toolContext(signal))
            : undefined,
        guardrails: guardrailsSpec(options.guardrails ?? options.guardrail, this.#callbacks),
        looping: loopSpec(options),
        caching: options.caching,
        attempts: options.maxRetries,
        retryDelayMs: options.retryDelay && options.retryDelay * 1000,
        startHooks: onStart && true,
        completeHooks: onComplete && true,
      },
      dependsOn:
        dependencies.length > 0 ? dependencies.map((other) => nameOf('dependsOn', other)) : undefined,
      asyncExecution: options.asyncExecution || options.async,
      rerun: options.rerun || options.execution?.rerun,
      skipOnFailure: options.skipOnFailure,
      retainFullContext: options.retainFullContext,
      onError: options.onError,
      isStart: options.isStart,
      edges: edgesSpec(options, nameOf),
    };
  }

  #hierarchy({ process, manager, maxRounds, agents }: TeamOptions): Hierarchy | undefined {
    if (process !== 'hierarchical') {
      if (manager || maxRounds)
        throw optionError("Team: manager and maxRounds need process: 'hierarchical'.");
      return undefined;
    }
    const members = [...new Set(agents)].filter((agent) => agent !== manager);
    if (!manager || members.length === 0)
      throw optionError("Team: process 'hierarchical' needs a manager and agents.");
    return {
      manager: this.#agentIndex('', manager),
      members: members.map((agent) => this.#agentIndex('', agent)),
      maxRounds,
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

  #nameOf(task: string, field: string, reference: TaskReference): string {
    if (typeof reference === 'string') return reference;
    const index = this.#indexOf.get(reference);
    if (index !== undefined) return this.steps[index]!.name;
    const other = reference.name || reference.description;
    throw optionError(`Task "${task}": ${field} holds "${other}", which is not in the team's tasks. Add it.`);
  }
}

function tasksOfMembers({ agents, manager }: TeamOptions): TaskOptions[] {
  if (!agents?.length) throw optionError('Team: it needs agents or tasks.');
  if (manager) return [{ description: MANAGERS_TASK }];
  return agents.map(({ name, instructions }) => {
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
    name = (source instanceof Task && source.name) || `task_${position + 1}`;
    while (taken.has(name)) name += '_';
    taken.add(name);
  }
  const task = source instanceof Task ? source : new Task(source, name);
  task.name ||= name;
  const { options } = task;
  const { hooks, callback, execute } = options;
  const handler = task.options.handler ?? (execute && stepAsHandler(execute));
  const member = handler ? undefined : (team.manager ?? team.agents?.[position] ?? team.agents?.at(-1));
  return {
    task,
    name,
    position,
    agent: task.agent ?? member,
    handler,
    loops: Boolean(options.loopOver || options.inputFile),
    checksOutput: Boolean(
      options.outputPydantic ||
      options.outputConfig?.pydanticModel ||
      options.routing ||
      options.condition ||
      guardsOutput(options.guardrails ?? options.guardrail),
    ),
    onStart: hookList(
      team.hooks?.onTaskStart?.bind(team.hooks),
      team.onTaskStart?.bind(team),
      hooks?.onTaskStart?.bind(hooks),
    ),
    onComplete: hookList<TaskOutput>(
      team.hooks?.onTaskComplete?.bind(team.hooks),
      team.onTaskComplete?.bind(team),
      hooks?.onTaskComplete?.bind(hooks),
      callback && ((_, output) => callback(output)),
    ),
  };
}
