// What a handler's `chat()` added to an agent's history is in its record, so that later steps find it on a resume.
import type { Agent } from '../../agent/agent';
import type { Message } from '../../generated/wire';
import { digest } from './codec';
import { agentsWith, idOf, type AgentId } from './used-agents';

/** The messages from position `at` on. With `cleared`, those before them were forgotten. */
export type HistoryChange = [agent: AgentId, at: number, added: Message[], cleared: boolean];

export function historyOf(agent: object, sessionId: string | undefined): Message[] {
  // A session is restored from its database.
  return (agent as Agent).options.db ? [] : (agent as Agent).conversations.heldFor(sessionId);
}

function countShared(some: Message[], others: Message[]): number {
  const differs = some.findIndex(({ text }, at) => text !== others[at]?.text);
  return differs < 0 ? some.length : differs;
}

export function changeSince(
  agent: object,
  before: Message[],
  sessionId: string | undefined,
): HistoryChange[] {
  const now = historyOf(agent, sessionId);
  const cleared = countShared(before, now) < before.length;
  const at = cleared ? 0 : before.length;
  return cleared || now.length > at ? [[idOf(agent)!, at, now.slice(at), cleared]] : [];
}

/** The changes that a run's finished handlers have made. */
export class Histories {
  /** By agent and visit, so that a handler's last attempt stands for all, as it does in its record. */
  readonly #digests = new Map<string, Map<number, string>>();
  /** Each value that `stateOf` has had. */
  readonly states: Set<string> = new Set();
  readonly #sessionId: string | undefined;
  #waiting: HistoryChange[] = [];

  constructor(sessionId: string | undefined) {
    this.#sessionId = sessionId;
  }

  /** A digest of the changes to an agent, if any. Handlers that run at once may be replayed in another order. */
  stateOf(id: AgentId | undefined): string | undefined {
    const digests = this.#digests.get(String(id));
    return digests && digest([...digests.values()].toSorted());
  }

  note([id, , added]: HistoryChange, visit: number): void {
    this.#digests.set(
      String(id),
      (this.#digests.get(String(id)) ?? new Map()).set(visit, digest([id, added])),
    );
    this.states.add(this.stateOf(id)!);
  }

  /** Of several equal agents, some may be another user's, so a change waits until the run uses one. */
  replay(change: HistoryChange, visit: number): void {
    this.note(change, visit);
    this.#waiting.push(change);
    const agents = agentsWith(change[0]);
    if (agents.length === 1) this.giveTo(agents[0]!);
  }

  giveTo(agent: object): void {
    this.#waiting = this.#waiting.filter(([id, at, added, cleared]) => {
      if (String(id) !== String(idOf(agent))) return true;
      const kept = cleared ? [] : historyOf(agent, this.#sessionId);
      // In the process that ran the handler, the agent still has them.
      const missing = added.slice(countShared(added, kept.slice(at)));
      if (cleared || missing.length > 0)
        (agent as Agent).conversations.putBack(this.#sessionId, [...kept, ...missing]);
      return false;
    });
  }
}
