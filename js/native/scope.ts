// Says which run, and which of its calls, the user's code is running for. `src/agent/nested.rs` has the rules.
import { AsyncLocalStorage } from 'node:async_hooks';

/** Whom a run is for. */
export interface Caller {
  readonly sessionId?: string;
  readonly context?: unknown;
  /** Stands for `context` in the engine. */
  readonly contextId?: string;
  /** Within a session's turn: for each session, the last of the calls that the turn has made. */
  readonly queues?: Map<object, Promise<void>>;
}

/** A run, as the calls made in it know it. A timer or a socket can hold this for long, so it holds little. */
export interface RunLink {
  readonly id: number;
  /** Where the run itself was called. */
  outer?: Scope;
  /** The runs that are under way within it, at any depth. */
  inner?: Set<{ cancel(reason: unknown): void }>;
  caller?: Caller;
  hasEnded?: true;
  cancelled?: { reason: unknown };
}

export interface Scope {
  readonly run: RunLink;
  readonly call: number;
  /** In a stored run: is told of each agent that the code uses, and gives a digest of what earlier handlers said to it. */
  onAgent: ((agent: object) => string | undefined) | undefined;
}

const storage = new AsyncLocalStorage<Scope | undefined>();
let outlivesRuns = false;

export function inScope<T>(scope: Scope | undefined, work: () => T): T {
  return storage.run(scope, work);
}

/** The scopes around the caller, the nearest first. A cancelled run's stays, to cancel what its code goes on to call. */
export function scopes(): Scope[] {
  const found = [];
  for (let scope = storage.getStore(); scope; scope = scope.run.outer)
    if (!scope.run.hasEnded || scope.run.cancelled) found.push(scope);
  return found;
}

/** That of a run that has ended too: what a user's tool goes on to do is still that user's. */
export function inheritedCaller(): Caller | undefined {
  return storage.getStore()?.run.caller;
}

export function setCaller(run: RunLink, caller: Caller | undefined): void {
  run.caller = caller;
  outlivesRuns ||= caller !== undefined;
}

export function outerCancellation(outer: Scope[] = scopes()): RunLink['cancelled'] {
  return outer.find(({ run }) => run.cancelled)?.run.cancelled;
}

export function cancelWithin(run: RunLink, reason: unknown): void {
  if (run.cancelled) return;
  outlivesRuns = true;
  run.cancelled = { reason };
  for (const inner of run.inner ?? []) inner.cancel(reason);
}

/** Before Node 24, the storage slows every promise of the process. Only a cancelled run or a user's needs it after its end. */
export function releaseScopes(): void {
  if (!outlivesRuns) storage.disable();
}
