// The agents and teams that exist, so that a resumed run can tell whether one that a handler used has been edited.

/** Teams have no names, so they all share this one. */
export const TEAM = '(team)';

interface Registered {
  agent: WeakRef<object>;
  name: string;
  /** How many were built before it. */
  number: number;
}

const byName = new Map<string, Set<Registered>>();
const entries = new WeakMap<object, Registered>();
let count = 0;
const collected = new FinalizationRegistry<Registered>((entry) => {
  const namesakes = byName.get(entry.name)!;
  if (namesakes.delete(entry) && namesakes.size === 0) byName.delete(entry.name);
});

/** Unnamed agents share the name `''`, since their numbers change with the order in which they are built. */
export function register(agent: object, name = ''): void {
  const entry = { agent: new WeakRef(agent), name, number: count++ };
  byName.set(name, (byName.get(name) ?? new Set()).add(entry));
  entries.set(agent, entry);
  collected.register(agent, entry);
}

export function registered(agent: object): Registered | undefined {
  return entries.get(agent);
}

export function agentsBuilt(): number {
  return count;
}

/** Oldest first. */
export function agentsNamed(name: string): object[] {
  return [...(byName.get(name) ?? [])].flatMap(({ agent }) => agent.deref() ?? []);
}
