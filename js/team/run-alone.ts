import type { Agent } from '../agent/agent';
import { PraisonError } from '../shared/errors';
import { throwFirstFailure, type TaskOutput, type RunReport } from '../report/report';
import { isStandard, type Schema } from '../model/schema';
import { toJson } from '../shared/json';
import { callerOf, type CallerOptions } from '../native/caller';
import type { Caller } from '../native/scope';
import { checkOptions } from '../shared/options';
import { runChecks, type RunOptions } from '../shared/run-options';
import { callerChecks } from '../stores/sessions';
import { Task, dependenciesOf, type TaskOptions } from './task';
import { Team } from './team';
import type { TeamOptions } from './team-options';
import type { Ask } from '../agent/team-runner';

/** Runs one task as a team of its own, after those of its dependencies that have no result yet, and throws if it fails. */
export async function runAlone(
  task: Task | TaskOptions,
  agent: Agent | undefined,
  options?: RunOptions & CallerOptions,
): Promise<TaskOutput> {
  if (options !== undefined) checkOptions('execute()', undefined, options, { ...runChecks, ...callerChecks });
  const caller = callerOf(options);
  let own: TaskOutput | undefined;
  // The report lists a loop's items in place of its own entry, which only a handler is shown.
  const witness: TaskOptions = {
    name: 'execute() result',
    dependsOn: [task],
    handler: ({ results }) => void (own = results[ownName()]),
  };
  const team = silentTeam({
    agents: agent && [agent],
    tasks: [...withDependencies(task, caller), witness],
    process: 'parallel',
    verbose: agent?.verbose,
    pretty: agent?.pretty,
  });
  const ownName = (): string => team.tasks[0]!.name;
  const { tasks } = await team.runUnlisted(undefined, options?.signal ?? undefined, caller);

  const entries = tasks.filter(({ name }) => name === ownName());
  const failure = entries.find(({ error }) => error)?.error;
  if (failure?.code === 'DEPENDENCY_FAILED')
    throw tasks.find(({ error }) => error && error.code !== 'DEPENDENCY_FAILED')?.error;
  if (failure) throw failure;
  own ??= entries.find(({ index }) => index === undefined);
  if (own) return own;
  throw new PraisonError('DEPENDENCY_FAILED', `The run was stopped before task "${ownName()}" had ended.`);
}

function withDependencies(task: Task | TaskOptions, caller: Caller | undefined): (Task | TaskOptions)[] {
  const needed = new Set([task]);
  const tasks = [];
  for (const one of needed) {
    const standIn = one !== task && one instanceof Task && one.standIn(caller);
    tasks.push(standIn || one);
    for (const other of standIn ? [] : dependenciesOf(one instanceof Task ? one.options : one)) {
      if (typeof other !== 'string') needed.add(other);
    }
  }
  return tasks;
}

/** A team whose failures reach the user as a rejection, and so not as warnings too. */
export function silentTeam(options: TeamOptions): Team {
  return Object.assign(new Team({ verbose: false, ...options }), { silent: true });
}

export function reportAsker(
  agent: Agent,
  description = '{{input}}',
  verbose: boolean = agent.verbose,
  outputSchema?: Schema,
): Ask<RunReport> {
  const { name, pretty } = agent;
  const team = new Team({ tasks: [{ name, description, agent, outputSchema }], verbose, pretty });
  return async (request, signal, caller) => {
    const report = await team.runUnlisted(request, signal, caller);
    throwFirstFailure(report);
    return report;
  };
}

/** Each agent's teams for its latest schemas, since building one compiles the schema. */
const askers = new WeakMap<Agent, Map<unknown, Ask<RunReport>>>();
const SCHEMAS_KEPT = 64;

export async function generate(
  agent: Agent,
  prompt: string,
  schema: Schema,
  signal: AbortSignal | undefined,
  caller: Caller | undefined,
): Promise<unknown> {
  const known = askers.get(agent) ?? new Map<unknown, Ask<RunReport>>();
  // A JSON Schema that is written in place is a new object in each call.
  const key = isStandard(schema) ? schema : toJson(schema);
  const ask = known.get(key) ?? reportAsker(agent, undefined, undefined, schema);
  known.delete(key);
  askers.set(agent, known.set(key, ask));
  if (known.size > SCHEMAS_KEPT) known.delete(known.keys().next().value);
  return (await ask(prompt, signal, caller)).resultOf(agent.name).parsed;
}
