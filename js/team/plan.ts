// Turns a team's options into the engine's plan, and keeps the parts that must stay in JavaScript.
import { addon } from '../native/addon';
import type { Agent } from '../agent/agent';
import { APPROACH, approachSpec, pausesForApproval } from '../agent/approach';
import { Callbacks } from '../native/callbacks';
import { fromAddon, optionError } from '../shared/errors';
import type { PlanHandle } from '../generated/addon';
import type { Hierarchy, TaskSpec, TeamSpec } from '../generated/wire';
import { guardrailsSpec } from '../agent/guardrails/spec';
import { toolSpecs, type ToolsOptions } from '../agent/tools/spec';
import { providerSearch } from '../agent/tools/web';
import { budgetSpec } from './budget';
import { cannotChange, fingerprints } from './resume/fingerprint';
import { NO_HOOKS, hasRows, stepOf, withHooks, type Listing, type Step } from './step';
import type { Tool } from '../agent/tools/tool';
import { toWire } from '../shared/json';
import { fallbackSpecs } from '../model/fallback';
import { llmSpec } from '../model/llm';
import { TUNING } from '../model/llm-config';
import { loopSpec, reduceSpec } from './loop-options';
import { wireLimit } from '../shared/options';
import { outputFileSpec } from './output-options';
import { recallSpec, storesOf, type Stores } from '../stores/recall';
import { edgesSpec } from './edges';
import { FOCUS, type Focused } from './focus';
import { notice } from '../shared/terminal';
import { schemaSpec } from '../model/schema';
import { Task, dependenciesOf, type TaskOptions, type TaskReference } from './task';
import { nameFrom } from './result-of';
import { outputSchemaOf } from './task-options';
import type { TeamOptions } from './team-options';

const MANAGERS_TASK = "Get the work done by your team's members, then give the final result.";

export class Plan {
  /** As listed, so a task that is listed twice is here twice. */
  readonly tasks: Task[];
  /** Each task once, and then the steps of each one's team. The engine refers to them by index. */
  readonly steps: Step[] = [];
  readonly handle: PlanHandle;
  readonly hasHandlers: boolean;
  /** The name of a task that needs a person's approval, or whose tool does. */
  readonly needsApproval: string | undefined;
  readonly options: TeamOptions;
  /** The name of the task that a report's `resultOf()` is asked for. */
  readonly nameOf: (task: unknown) => string;
  #hasLastingFingerprints = false;
  #hasHadRunId = false;
  #filesAnswers: boolean | undefined;
  readonly #callbacks = new Callbacks();
  readonly #listings: Listing[] = [];
  readonly #agents = new Map<Agent, number>();

  constructor(options: TeamOptions) {
    this.options = { ...options };
    const spec = this.#teamSpec(this.options, storesOf(options), undefined);
    const { steps, listed } = this.#listings[0]!;
    this.tasks = listed.map((index) => steps[index]!.task);
    this.nameOf = nameFrom.bind(undefined, steps[0]);
    this.hasHandlers = this.steps.some(({ handler }) => handler);

    const asks = ({ tools }: ToolsOptions): boolean | undefined =>
      tools?.some((tool) => (tool as Tool).needsApproval);
    this.needsApproval = this.steps.find(
      ({ task, agent, handler }) =>
        task.options.needsApproval ||
        (!handler &&
          (asks(task.options) ||
            (agent && (asks(agent.options) || pausesForApproval(agent.options, task.options))))),
    )?.name;

    try {
      const agents = [...this.#agents.keys()].map((agent) => agent.handle);
      this.handle = new addon.PlanHandle(toWire(spec), agents);
    } catch (error) {
      throw fromAddon(error);
    }
    for (const text of this.handle.notices()) notice(text, text);
  }

  #teamSpec(options: TeamOptions, stores: Stores | undefined, outer: Step | undefined): TeamSpec {
    const listing = listTasks(options, outer);
    this.#listings.push(listing);
    for (const step of listing.steps) this.steps.push(step);
    return {
      tasks: listing.steps.map((step) => this.#taskSpec(step, stores, listing)),
      listed: listing.listed,
      process: options.process,
      concurrency: wireLimit(options.concurrency),
      maxSteps: options.maxSteps,
      llm: llmSpec(options.llm, this.#callbacks),
      budget: budgetSpec(options.budget),
      hierarchy: this.#hierarchy(options),
      variables: options.variables && Object.keys(options.variables),
      focus: (options as Focused)[FOCUS]?.spec,
    };
  }

  /** An inner team has the outer one's model and knowledge. Its memory would show each row the others. */
  #innerSpec(outer: Step, outerStores: Stores | undefined, { steps: siblings }: Listing): TeamSpec {
    const { options } = (outer.task.options.team as unknown as { parts: { plan: Plan } }).parts.plan;
    const own = (['budget', 'store'] as const).find((key) => options[key]);
    if (own)
      throw optionError(
        `Task "${outer.name}": its team has a ${own}, but uses the outer team's. Set it there.`,
      );
    const ownStores = storesOf(options);
    const stores = outerStores && {
      ...ownStores,
      facts: [...outerStores.facts, ...(ownStores?.facts ?? [])],
      bases: [...outerStores.bases, ...(ownStores?.bases ?? [])],
    };
    const first = this.steps.length;
    const spec = this.#teamSpec(
      { ...options, llm: options.llm ?? outer.teamOptions.llm },
      stores ?? ownStores,
      outer,
    );
    const steps = this.steps.slice(first);
    outer.team = {
      steps,
      variables: options.variables,
      hasHandlers: steps.some(({ handler }) => handler),
      hiddenResults: new Set([...siblings.filter(hasRows), ...steps].map(({ ownName }) => ownName)),
    };
    // Its error quotes that of a step.
    if (steps.some(({ traceContent }) => traceContent === false)) outer.traceContent = false;
    return spec;
  }

  /** Each run with a journal needs this first, since a guardrail can be added and a model object changed. */
  fingerprint(): void {
    if (this.#hasLastingFingerprints) return;
    this.#hasHadRunId = true;
    this.handle.setFingerprints(fingerprints(this.steps).map((one) => JSON.stringify(one)));
    this.#hasLastingFingerprints = this.steps.every(cannotChange);
  }

  /** For a run with no `runId`, which keeps its models' answers if a loop writes them to a file. */
  fingerprintAnswers(): void {
    this.#filesAnswers ??= this.steps.some(
      ({ loops, handler, task }) => loops && !handler && task.options.outputFile,
    );
    if (!this.#filesAnswers || this.#hasLastingFingerprints) return;
    // A run with a `runId` may be under way, and needs those of its handlers.
    const all = fingerprints(this.steps, this.#hasHadRunId ? 'all' : 'answers');
    this.handle.setFingerprints(all.map((one) => JSON.stringify(one)));
  }

  #taskSpec(step: Step, teamStores: Stores | undefined, listing: Listing): TaskSpec {
    const { task, name, ownName, agent, handler, onStart, onComplete } = step;
    const { options } = task;
    if (typeof options.condition === 'function') {
      throw optionError(
        `Task "${name}": a function as condition works only in an AgentFlow. In a team, use when or routing.`,
      );
    }
    const { reduce, groupBy, maxInputTokens } = options;
    const schema = outputSchemaOf(options);
    const dependencies = dependenciesOf(options);
    const nameOf = (field: string, other: TaskReference): string => nameIn(listing, name, field, other);
    const asksNoModel = Boolean(handler || options.team);
    if (asksNoModel && options.fallback)
      throw optionError(`Task "${name}": fallback is for a task that a model answers. Put it on the agents.`);
    for (const key of asksNoModel ? [...APPROACH, 'web' as const].filter((one) => options[one]) : [])
      notice(`Task.${key}.${name}`, `Task "${name}": ${key} has no effect, since no model answers it.`);
    const web = (options.web ?? null) === null ? undefined : (providerSearch(options.web) ?? { off: true });
    // A handler is shown only what its own task asks for, but its result is remembered like any other.
    const stores = [
      task.stores,
      asksNoModel ? teamStores && { ...teamStores, facts: [], bases: [] } : teamStores,
      handler ? undefined : agent?.stores,
    ];
    return {
      name: ownName,
      team: options.team && this.#innerSpec(step, teamStores, listing),
      work: {
        description: task.description,
        expectedOutput: options.expectedOutput ?? options.expected_output,
        agent: asksNoModel ? undefined : this.#agentIndex(name, agent),
        fallback: fallbackSpecs(['Task', name], options.fallback, this.#callbacks),
        images: options.images?.slice(),
        attachments: options.attachments?.slice(),
        schema: schema && schemaSpec(schema, this.#callbacks),
        recall: recallSpec(stores, this.#callbacks, asksNoModel && !task.stores?.memory),
        tools:
          agent && !handler && (options.tools || options.toolFunctions || options.web)
            ? toolSpecs(`Task "${name}"`, options, this.#callbacks, (...call) => agent.toolContext(...call))
            : undefined,
        guardrails: guardrailsSpec(options.guardrails ?? options.guardrail, this.#callbacks),
        approval: options.needsApproval === true ? 'input' : options.needsApproval || undefined,
        looping: reduce
          ? reduceSpec(options, { of: nameOf('reduce', reduce), groupBy, maxInputTokens })
          : loopSpec(options, this.options.store),
        outputFile: outputFileSpec(options, this.options.store),
        settings:
          web || TUNING.some((key) => (options[key] ?? null) !== null)
            ? { ...Object.fromEntries(TUNING.map((key) => [key, options[key]])), web }
            : undefined,
        cascade: options.cascade === true ? {} : options.cascade || undefined,
        approach: approachSpec(['Task', name], options, this.#callbacks),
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

  /** The step that a task, or the plain object that it was made from, stands for. */
  stepFor(reference: TaskReference): Step | undefined {
    const listing = this.#listings.find(({ byReference }) => byReference.has(reference));
    return listing?.steps[listing.byReference.get(reference)!];
  }
}

function listTasks(options: TeamOptions, outer: Step | undefined): Listing {
  const given = options.tasks ?? tasksOfMembers(options);
  const [steps, byReference]: [Step[], Listing['byReference']] = [[], new Map()];
  const hooks = withHooks(withHooks(NO_HOOKS, options.hooks), options);
  const team = { options, outer, hooks, siblings: { steps, byReference } };
  const taken = new Set(given.map(givenName));
  const listed = given.map((source, position) => {
    const reference = (source instanceof Task && source.standsFor) || source;
    const known = byReference.get(reference);
    if (known !== undefined) return known;
    const name = nameFor(source, position, taken);
    const task = source instanceof Task ? source : new Task(source, name);
    task.name ||= name;
    if (typeof source !== 'string') byReference.set(reference, steps.length);
    return steps.push(stepOf(task, name, position, team)) - 1;
  });
  return { steps, listed, byReference };
}

function nameIn(
  { steps, byReference }: Listing,
  task: string,
  field: string,
  reference: TaskReference,
): string {
  if (typeof reference === 'string') return reference;
  const step = steps[byReference.get(reference) ?? -1];
  if (step) return step.ownName;
  const other = reference.name || reference.description;
  throw optionError(`Task "${task}": ${field} holds "${other}", which is not in the team's tasks. Add it.`);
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

/** The task's own name, or one that no other task of the team has. */
function nameFor(source: TaskReference, position: number, taken: Set<unknown>): string {
  const given = givenName(source);
  if (given) return given;
  let name = (source instanceof Task && source.name) || `task_${position + 1}`;
  while (taken.has(name)) name += '_';
  taken.add(name);
  return name;
}
