// Numbers the user's functions for the engine. A reference held in Rust would never be collected.
import type { Callback } from '../generated/wire';
import type { Caller } from './scope';

export interface CallContext {
  readonly signal: AbortSignal;
  readonly caller: Caller | undefined;
  /** Holds a value on this side, for the engine to refer to by this call. */
  keep(value: unknown): void;
}

/** Its result goes back to the engine as JSON. */
export type Callable<Args = never, Ret = unknown> = (
  argument: Args,
  context: CallContext,
) => Ret | Promise<Ret>;

const registered = new Map<number, WeakRef<Callable>>();
const collected = new FinalizationRegistry<number>((callback) => registered.delete(callback));
let last = 0;

/** The functions of one agent or team, which stay callable for as long as this object lives. */
export class Callbacks {
  readonly #held: Callable[] = [];

  add<Args, Ret>(callable: Callable<Args, Ret>): Callback<Args, Ret> {
    this.#held.push(callable);
    registered.set(++last, new WeakRef(callable));
    collected.register(callable, last);
    return last;
  }
}

export function invoke(callback: number, argument: unknown, context: CallContext): unknown {
  return registered.get(callback)!.deref()!(argument as never, context);
}
