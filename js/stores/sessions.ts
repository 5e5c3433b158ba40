// The conversations that one agent holds for its callers' `sessionId`s: a bounded number, each one turn at a time.
import type { AgentHandle } from '../generated/addon';
import type { Message } from '../generated/wire';
import type { CallerOptions } from '../native/caller';
import type { Caller } from '../native/scope';
import { unlessAborted } from '../shared/abort';
import { PraisonError } from '../shared/errors';
import { check, show, type Checks } from '../shared/options';
import { notice } from '../shared/terminal';
import { idCheck } from './db/adapter';
import { Session, type SessionOptions } from './session';

export const callerChecks: Checks<CallerOptions> = { sessionId: idCheck, context: check('', () => true) };

const DEFAULT_MOST = 10_000;
/** How many sessions are remembered as having been dropped. */
const MOST_EXPIRED = 100_000;

interface Held {
  session: Session;
  /** The calls that are using it or waiting to. */
  calls: number;
}

export class Sessions {
  readonly #owner: string;
  readonly #handle: AgentHandle;
  readonly #options: SessionOptions;
  /** The least recently used comes first. */
  readonly #held = new Map<string, Held>();
  readonly #expired = new Set<string>();
  readonly #queues: NonNullable<Caller['queues']> = new Map();
  /** These do not count towards the bound, since their calls may leave no history. */
  #inUse = 0;

  /** `owner` names the agent in errors. */
  constructor(owner: string, handle: AgentHandle, options: SessionOptions) {
    this.#owner = owner;
    this.#handle = handle;
    this.#options = options;
  }

  history(id: string): Message[] {
    this.#refuseExpired(id);
    return JSON.parse(this.#handle.history(id));
  }

  adopt(id: string, messages: Message[]): void {
    const held = this.#hold(id);
    this.#handle.adoptHistory(messages, id);
    this.#release(id, held);
  }

  /** Lets a session that has been dropped begin anew. */
  revive(id: string): void {
    this.#expired.delete(id);
  }

  /** Keeps the session from being dropped during `work`. */
  async use<T>(id: string, work: (session: Session) => Promise<T>): Promise<T> {
    this.#refuseExpired(id);
    const held = this.#hold(id);
    try {
      return await work(held.session);
    } finally {
      this.#release(id, held);
    }
  }

  /**
   * Does `work` after the session's earlier calls. The calls that are made within a turn wait only for each other,
   * since that turn may be the one that the rest are waiting for.
   */
  async inOrder<T>(
    session: Session,
    caller: Caller,
    signal: AbortSignal | undefined,
    work: (caller: Caller) => Promise<T>,
  ): Promise<T> {
    const queues = caller.queues ?? this.#queues;
    const before = queues.get(session);
    let finish!: () => void;
    const last = Promise.all([before, new Promise<void>((resolve) => (finish = resolve))]).then(() => {});
    queues.set(session, last);
    try {
      if (before) await unlessAborted(signal, () => before);
      return await work({ ...caller, queues: new Map() });
    } finally {
      finish();
      const leave = (): unknown => queues.get(session) === last && queues.delete(session);
      if (signal?.aborted) void last.then(leave);
      else leave();
    }
  }

  #refuseExpired(id: string): void {
    if (!this.#expired.has(id)) return;
    throw new PraisonError(
      'SESSION_EXPIRED',
      `${this.#owner}: the history of session ${show(id)} was dropped to make room for newer ones. Begin it anew with clearHistory({ sessionId }). To keep more, raise maxSessions or give the agent a db.`,
    );
  }

  #hold(id: string): Held {
    const held = this.#held.get(id) ?? {
      session: new Session(this.#owner, this.#handle, this.#options, id),
      calls: 0,
    };
    if (held.calls++ === 0) this.#inUse++;
    this.#held.delete(id);
    this.#held.set(id, held);
    return held;
  }

  #release(id: string, held: Held): void {
    const { db, autoRestore, autoPersist, maxSessions } = this.#options;
    if (--held.calls > 0) return;
    this.#inUse--;
    if (!db && !this.#handle.hasHistory(id)) this.#drop(id);
    const isStored = db && autoRestore !== false && autoPersist !== false;
    const most = maxSessions ?? DEFAULT_MOST;
    let excess = this.#held.size - this.#inUse - most;
    for (const [oldest, { calls }] of this.#held) {
      if (excess <= 0) break;
      if (calls > 0) continue;
      if (!isStored) this.#expire(oldest);
      this.#drop(oldest);
      excess--;
    }
  }

  #drop(id: string): void {
    this.#held.delete(id);
    this.#handle.forgetSession(id);
  }

  #expire(id: string): void {
    if (this.#expired.add(id).size <= MOST_EXPIRED) return;
    this.#expired.delete(this.#expired.values().next().value!);
    const text = `${this.#owner} has dropped over ${MOST_EXPIRED} sessions. The oldest of them now begin anew with no error. Give it a db.`;
    notice(text, text);
  }
}
