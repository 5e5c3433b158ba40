// Finds the conversation that a call of an agent is part of, and keeps it in step with its database around the call.
import type { AgentHandle } from '../generated/addon';
import type { Message } from '../generated/wire';
import { isInItem, itemHistory } from '../native/bridge';
import { callerOf, type CallerOptions } from '../native/caller';
import { scopes, type Caller, type Scope } from '../native/scope';
import { Session, type SessionOptions } from '../stores/session';
import { Sessions } from '../stores/sessions';

/** A call's place among an agent's conversations. */
export interface Place {
  caller: Caller | undefined;
  /** The session's id, or nothing for the agent's own conversation. */
  conversation: string | undefined;
  /** A loop's other items may be talking to it too, and neither the call nor a `db` says that they should. */
  sharesHistory: boolean;
  /** The call itself has a `sessionId`. */
  isNamed: boolean;
}

export class Conversations {
  readonly own: Session;
  readonly #owner: string;
  readonly #handle: AgentHandle;
  readonly #options: SessionOptions;
  /** The handler, hook or tool call that built the agent. */
  readonly #builtIn: Scope | undefined;
  #made: Sessions | undefined;

  constructor(owner: string, handle: AgentHandle, options: SessionOptions, builtIn: Scope | undefined) {
    this.own = new Session(owner, handle, options);
    this.#owner = owner;
    this.#handle = handle;
    this.#options = options;
    this.#builtIn = builtIn;
  }

  get #sessions(): Sessions {
    return (this.#made ??= new Sessions(this.#owner, this.#handle, {
      ...this.#options,
      runId: this.own.runId,
    }));
  }

  placeOf(options: CallerOptions | undefined): Place {
    const [caller, isNamed] = [callerOf(options), Boolean(options?.sessionId)];
    const isLocal = this.#builtIn !== undefined && scopes().includes(this.#builtIn);
    // An agent that this very code has built serves nobody else, so the session that it was given holds.
    const keepsOwn = isLocal && !isNamed && this.#options.sessionId;
    return {
      caller,
      conversation: keepsOwn ? undefined : this.#conversationOf(caller?.sessionId),
      sharesHistory: !this.#options.db && !isLocal && !isNamed,
      isNamed,
    };
  }

  /** Reads the stored conversation, has `answer` give the new turns, and stores them if they are to be kept. */
  turn(
    place: Place,
    remember: boolean,
    signal: AbortSignal | undefined,
    answer: (place: Place) => Promise<Message[]>,
  ): Promise<Message[]> {
    return this.#inOrder(place, signal, async (session, caller) => {
      const restoring = session.restore(signal);
      if (restoring) await restoring;
      const said = await answer({ ...place, caller });
      if (remember && said.length > 1) await session.save(said);
      return said;
    });
  }

  history({ conversation, sharesHistory }: Place): Message[] {
    const whole = conversation ? this.#sessions.history(conversation) : this.own.history();
    return sharesHistory ? [...whole, ...itemHistory(this.#handle, false, conversation)] : whole;
  }

  load(place: Place): Promise<Message[]> {
    return this.#inOrder(place, undefined, async (session) => {
      await session.restore(undefined);
      return this.history(place);
    });
  }

  clear(place: Place): Promise<void> {
    itemHistory(this.#handle, true, place.conversation);
    if (place.conversation) this.#sessions.revive(place.conversation);
    return this.#inOrder(place, undefined, (session) => session.clear());
  }

  /** The turns held in the process for a run with `sessionId`, which a resumed run must put back. */
  heldFor(sessionId: string | undefined): Message[] {
    return JSON.parse(this.#handle.history(this.#conversationOf(sessionId)));
  }

  putBack(sessionId: string | undefined, messages: Message[]): void {
    const conversation = this.#conversationOf(sessionId);
    if (conversation) this.#sessions.adopt(conversation, messages);
    else this.#handle.adoptHistory(messages);
  }

  #conversationOf(sessionId: string | undefined): string | undefined {
    return sessionId === undefined || sessionId === this.own.id ? undefined : sessionId;
  }

  #inOrder<T>(
    { caller, conversation, sharesHistory }: Place,
    signal: AbortSignal | undefined,
    work: (session: Session, caller: Caller | undefined) => Promise<T>,
  ): Promise<T> {
    if (!caller?.sessionId) return work(this.own, caller);
    // A loop's items each have turns of their own, so they need not wait for each other.
    const queued = (session: Session): Promise<T> =>
      sharesHistory && isInItem()
        ? work(session, caller)
        : this.#sessions.inOrder(session, caller, signal, (inner) => work(session, inner));
    return conversation ? this.#sessions.use(conversation, queued) : queued(this.own);
  }
}
