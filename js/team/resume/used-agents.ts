// A handler's record names the agents and teams that it used, and holds only while they are as they were.
import { agentsBuilt, agentsNamed, registered, TEAM } from '../../agent/registry';
import { notice } from '../../shared/terminal';
import type { Step } from '../step';
import { definitionOf, type Team } from './fingerprint';

export type AgentId = [name: string, definition: string];

/** For each agent: the functions that have relied on it, and how many agents had been built when one last did. */
const uses = new WeakMap<object, { handlers: WeakSet<object>; built: number }>();

function handlerOf({ task: { options } }: Step): object {
  return (options.handler ?? options.execute)!;
}

/** Nothing for an agent that was built within a run, which the source of the code that built it covers. */
export function idOf(agent: object): AgentId | undefined {
  const entry = registered(agent);
  return entry && [entry.name, definitionOf(agent)];
}

/** Oldest first. */
export function agentsWith([name, definition]: AgentId): object[] {
  return agentsNamed(name).filter((agent) => definitionOf(agent) === definition);
}

export function noteUse(agent: object, step: Step): void {
  const handlers = uses.get(agent)?.handlers ?? new WeakSet();
  uses.set(agent, { handlers: handlers.add(handlerOf(step)), built: agentsBuilt() });
}

export function isUnedited(id: AgentId, step: Step): boolean {
  // The handler's own team has not taken the place of one that it calls.
  const isOther = (one: object): boolean => !(one as Partial<Team>).parts?.plan.steps.includes(step);
  const [same, newest] = [agentsWith(id), agentsNamed(id[0]).findLast(isOther)];
  // With none of that name, the handler has yet to load it.
  if (same.length === 0) return !newest;
  // Within one process, an edited agent lives on beside the newer one that took its place.
  const built = uses.get(same.at(-1)!)?.built ?? Infinity;
  if (registered(newest!)!.number < built) return (noteUse(same.at(-1)!, step), true);
  // A function that was made anew may hold the newer one. The very same function still holds the one that it had.
  if (!same.some((agent) => uses.get(agent)?.handlers.has(handlerOf(step)))) return false;
  const text = `Task "${step.name}" is replayed, though another agent named "${id[0]}" has been built since. If its handler now uses that one, pass redo.`;
  if (id[0] && id[0] !== TEAM) notice(text, text);
  return true;
}
