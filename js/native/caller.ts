// Whom a call is for. It passes to every agent and team that the call's tools, handlers and hooks use.
import { inheritedCaller, type Caller } from './scope';

export interface CallerOptions {
  /** Names one user's conversation. Its history, memory and cached answers are kept apart from all others. */
  sessionId?: string;
  /** Any value, such as the user who is signed in. Tools are given it. It is never sent to a model or stored. */
  context?: unknown;
}

/** What `options` give, and the rest from the run that the call is made in. */
export function callerOf(options: CallerOptions | undefined): Caller | undefined {
  const outer = inheritedCaller();
  const [sessionId, context] = [options?.sessionId ?? undefined, options?.context ?? undefined];
  if (sessionId === undefined && context === undefined) return outer;
  // One user's context is not for another's session.
  const isOtherUser = sessionId && outer?.sessionId && sessionId !== outer.sessionId;
  const caller = { ...(isOtherUser ? { queues: outer.queues } : outer), ...(sessionId && { sessionId }) };
  if (context === undefined || context === (caller as Caller).context) return caller;
  return { ...caller, context, contextId: crypto.randomUUID() };
}

/** Whether `caller` may have what was made for `owner`. With no session, the context says who that is. */
export function maySee(caller: Caller | undefined, owner: Caller | undefined): boolean {
  if (!owner) return true;
  return owner.sessionId ? owner.sessionId === caller?.sessionId : owner.context === caller?.context;
}

/** The options that a run was given, as its handlers and tools see them. */
export function givenBy({ sessionId, context, contextId }: Caller): CallerOptions {
  return { ...(sessionId && { sessionId }), ...(contextId && { context }) };
}
