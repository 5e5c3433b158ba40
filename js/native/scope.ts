// Says which run, and which of its calls, the user's code is running for. `src/agent/nested.rs` has the rules.
import { AsyncLocalStorage } from 'node:async_hooks';

/** A run, as the calls made in it know it. A timer or a socket can hold this for long, so it holds little. */
export interface RunLink {
  readonly id: number;
  /** Where the run itself was called. */
  outer?: Scope;
  /** The runs that are under way within it, at any depth. */
  inner?: Set<{ cancel(reason: unknown): void }>;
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
let hasCancelled = false;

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

export function outerCancellation(outer: Scope[] = scopes()): RunLink['cancelled'] {
  return outer.find(({ run }) => run.cancelled)?.run.cancelled;
}

export function cancelWithin(run: RunLink, reason: unknown): void {
  if (run.cancelled) return;
  hasCancelled = true;
  run.cancelled = { reason };
  for (const inner of run.inner ?? []) inner.cancel(reason);
}

/** Before Node 24, the storage slows every promise of the process. Only a cancelled run needs it after its end. */
export function releaseScopes(): void {
  if (!hasCancelled) storage.disable();
}
