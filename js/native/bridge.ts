// Drives the engine's runs on this thread and routes their messages. `src/binding/engine.rs` is the other half.
import { AsyncResource } from 'node:async_hooks';
import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers';
import { addon } from './addon';
import { invoke } from './callbacks';
import {
  cancelWithin,
  inScope,
  outerCancellation,
  releaseScopes,
  scopes,
  setCaller,
  type Caller,
  type RunLink,
  type Scope,
} from './scope';
import { certificates, environment } from './environment';
import { replyTo, type CheckedReply } from './protocol';
import { describe, fromAddon, fromFailure, PraisonError } from '../shared/errors';
import type { AgentHandle, Engine, Listeners, AnswerKind } from '../generated/addon';
import type { CallSite, Failure, HostRequest, Message } from '../generated/wire';
import { InFlight } from '../shared/in-flight';
import { isThenable, toWire } from '../shared/json';
import { warn } from '../shared/terminal';

const { Yielded } = addon.Pause;
const { Result, Failure: Failed } = addon.AnswerKind;
// Taken now, so that a test's fake timers cannot stall the engine.
const nextTurn = setImmediate;

const runs = new Map<number, EngineRun<unknown>>();
/** Runs that found the time slice spent, oldest first. */
const yielded = new Set<EngineRun<unknown>>();
let turnRequested = false;
/** The run whose messages are being delivered. */
let current: EngineRun<unknown> | undefined;
let lastId = 0;
let idleSignal: AbortSignal | undefined;

const listeners: Listeners = {
  handler(call, visit, task, item, previous, input, extras) {
    const text = current!.onHandler?.(call, visit, task, item, previous, input, extras);
    if (text !== undefined) current!.lastAnswer = text;
    return text;
  },
  finished(call, visit, task, item, raw, startMs, durationMs, details) {
    // As the engine has it: a lone surrogate does not cross.
    const text = raw ?? current!.lastAnswer.toWellFormed();
    current!.onFinished?.(call, visit, task, item, text, startMs, durationMs, details);
  },
  request(call, json, text) {
    const request = JSON.parse(json);
    if (text !== null) request[request.type === 'call' ? 'argument' : 'text'] = text;
    current!.onRequest(call, request);
  },
};

const engine = new addon.Engine(listeners, () => {
  for (const id of engine.takeWoken()) runs.get(id)?.resume();
});

/** What the loop's item that is calling has said to an agent, apart from the agent's own history. `forget` also drops it. */
export function itemHistory(agent: AgentHandle, forget: boolean, session: string | undefined): Message[] {
  for (const { run, call } of scopes()) {
    const json = engine.itemHistory(run.id, call, agent, forget, session);
    if (json !== null) return JSON.parse(json);
  }
  return [];
}

export function isInItem(): boolean {
  return scopes().some(({ run, call }) => engine.isInItem(run.id, call));
}

function requestTurn(): void {
  if (turnRequested) return;
  turnRequested = true;
  nextTurn(() => {
    turnRequested = false;
    idleSignal = undefined;
    engine.beginSlice();
    for (const run of yielded) {
      yielded.delete(run);
      run.resume();
      if (turnRequested) return;
    }
  });
}

/** A signal that never fires. One per time slice is far cheaper than one per run, and leaks no listeners. */
function neverAborted(): AbortSignal {
  if (!idleSignal) setMaxListeners(0, (idleSignal = new AbortController().signal));
  return idleSignal;
}

/** The runs that each signal cancels. They share one listener, since Node warns at eleven. */
const cancelledBy = new WeakMap<AbortSignal, Set<EngineRun<unknown>>>();

function onAbort(this: AbortSignal): void {
  for (const run of cancelledBy.get(this) ?? []) run.cancel(this.reason);
}

/** One run of the engine, which ends with an `End`. */
export abstract class EngineRun<End> {
  /** The text last given to the engine, which does not copy a long result back if it is the same. */
  lastAnswer = '';
  readonly #id = (lastId = (lastId + 1) >>> 0);
  /** Keeps the caller's `AsyncLocalStorage` context for the user's functions. */
  readonly #context = new AsyncResource('praisonai');
  readonly #signal: AbortSignal | undefined;
  readonly #link: RunLink = { id: this.#id };
  /** If it has joined other runs: where in each it was called, and what they cancel it through. */
  #joined: { outer: Scope[]; stop: AbortController } | undefined;
  #settle: { resolve(end: End): void; reject(error: unknown): void } | undefined;
  /** Digests of what the handlers of those runs have said to its agents. */
  protected histories = '';
  #advancing = false;
  #held = false;
  #warned: Set<string> | undefined;
  /** What the user's code threw, by call, until the engine has no failure that refers to it. */
  #thrown: Map<number, unknown> | undefined;
  #kept: InFlight<unknown> | undefined;

  constructor(signal: AbortSignal | undefined) {
    this.#signal = signal;
  }

  onHandler?(...message: Parameters<Listeners['handler']>): string | undefined;
  onFinished?(...message: Parameters<Listeners['finished']>): void;
  /** Handles the requests that only this kind of run gets, and returns the answer if one is awaited. */
  protected abstract onOwnRequest(request: HostRequest, call: number): CheckedReply | void;

  get signal(): AbortSignal {
    return this.#joined?.stop.signal ?? this.#signal ?? neverAborted();
  }

  get caller(): Caller | undefined {
    return this.#link.caller;
  }

  actFor(caller: Caller | undefined): this {
    setCaller(this.#link, caller);
    return this;
  }

  /** Makes it part of the runs whose handler, hook, tool or guardrail is calling, if any is. */
  join(agents: () => Iterable<object>): this {
    const outer = scopes();
    if (outer.length === 0) return this;
    this.#link.outer = outer[0];
    this.#joined = { outer, stop: new AbortController() };
    setMaxListeners(0, this.signal);
    for (const { onAgent } of outer)
      if (onAgent) for (const agent of agents()) this.histories += onAgent(agent) ?? '';
    return this;
  }

  /** Runs the user's code for `call`. */
  protected within<T>(call: number, work: () => T, onAgent?: Scope['onAgent']): T {
    return inScope({ run: this.#link, call, onAgent }, work);
  }

  protected siteOf(call: number): CallSite {
    return JSON.parse(engine.siteOf(this.#id, call));
  }

  protected drive(start: (engine: Engine, id: number) => void): Promise<End> {
    return new Promise((resolve, reject) => {
      start(engine, this.#id);
      const { sessionId, contextId } = this.caller ?? {};
      if (sessionId ?? contextId) engine.setCaller(this.#id, toWire({ sessionId, contextId }));
      runs.set(this.#id, this);
      this.#settle = { resolve, reject };
      const signal = this.#signal;
      if (signal?.aborted) return this.cancel(signal.reason);
      const outer = this.#joined?.outer ?? [];
      const cancelled = outerCancellation(outer);
      if (cancelled) return this.cancel(cancelled.reason);
      if (outer[0]) engine.join(this.#id, outer[0].run.id, outer[0].call);
      for (const { run } of outer) (run.inner ??= new Set()).add(this);
      if (signal) {
        cancelledBy.set(signal, (cancelledBy.get(signal) ?? new Set()).add(this));
        signal.addEventListener('abort', onAbort);
      }
      this.#advance();
    });
  }

  /** Goes on from outside the caller's context. */
  resume(): void {
    this.#context.runInAsyncScope(this.#advance, this);
  }

  /** Starts no more work until `release()`. What has begun goes on, since it holds permits that other runs need. */
  hold(): void {
    if (this.#held || this.#link.cancelled) return;
    this.#held = true;
    engine.hold(this.#id, true);
  }

  release(): void {
    if (!this.#held) return;
    this.#held = false;
    engine.hold(this.#id, false);
    this.resume();
  }

  cancel(reason: unknown): void {
    engine.cancel(this.#id);
    cancelWithin(this.#link, reason);
    this.#joined?.stop.abort(reason);
    this.resume();
  }

  onRequest(call: number | null, request: HostRequest): void {
    this.answerWith(call, (): CheckedReply | void => {
      switch (request.type) {
        case 'call':
          return replyTo(
            request,
            this.aroundCallback(call!, () =>
              invoke(request.callback, request.argument, {
                signal: this.signal,
                caller: this.caller,
                keep: (value) => this.keep(call!, value),
              }),
            ),
          );
        case 'readEnvironment':
          return replyTo(request, environment(request.names));
        case 'innerFailure': {
          const thrown = this.thrownIn(request.call);
          return replyTo(
            request,
            thrown instanceof PraisonError ? [thrown.code, thrown.status ?? null] : null,
          );
        }
        case 'certificates':
          return replyTo(request, certificates());
        case 'warning':
          // A store that is down would otherwise say so once for every item.
          if (!this.#warned?.has(request.text)) warn(request.text);
          return void (this.#warned ??= new Set()).add(request.text);
        default:
          return this.onOwnRequest(request, call!);
      }
    });
  }

  protected aroundCallback(call: number, work: () => unknown): unknown {
    return this.within(call, work);
  }

  /** Answers `call` with the JSON of what `work` gives, or with what it throws. */
  protected answerWith(call: number | null, work: () => unknown): void {
    const succeed = (value: unknown): void => {
      if (call !== null) this.answer(call, Result, toWire(value));
    };
    try {
      const value = work();
      if (!isThenable(value)) return succeed(value);
      Promise.resolve(value)
        .then(succeed)
        .catch((error: unknown) => this.fail(call, error));
    } catch (error) {
      this.fail(call, error);
    }
  }

  protected answer(call: number | null, kind: AnswerKind, text: string, memo?: string): void {
    if (call === null) return;
    this.lastAnswer = text;
    // An answer given during delivery is picked up by the advance that is under way.
    if (this.#advancing) engine.answer(this.#id, call, kind, text, memo);
    else this.#advance(() => engine.answerAndAdvance(this.#id, call, kind, text, memo));
  }

  protected fail(call: number | null, thrown: unknown, kind: AnswerKind = Failed, memo?: string): void {
    if (call !== null) (this.#thrown ??= new Map()).set(call, thrown);
    this.answer(call, kind, describe(thrown), memo);
  }

  protected toError(failure: Failure): PraisonError {
    return fromFailure(failure, this.#thrown);
  }

  protected thrownIn(call: number): unknown {
    return this.#thrown?.get(call);
  }

  protected keep(call: number, value: unknown): void {
    (this.#kept ??= new InFlight()).set(call, value);
  }

  protected peekKept(call: number): unknown {
    return this.#kept?.get(call);
  }

  protected takeKept(call: number): unknown {
    const value = this.peekKept(call);
    this.#kept?.delete(call);
    return value;
  }

  #advance(step = () => engine.advance(this.#id)): void {
    if (this.#advancing || !this.#settle) return;
    const settle = this.#settle;
    const outer = current;
    // oxlint-disable-next-line no-this-alias
    current = this;
    this.#advancing = true;
    try {
      const outcome = step();
      if (this.#thrown?.size) for (const call of engine.takeReleased(this.#id)) this.#thrown.delete(call);
      if (outcome === Yielded) {
        yielded.add(this);
        requestTurn();
      } else if (typeof outcome === 'string') {
        this.#close();
        settle.resolve(JSON.parse(outcome));
      }
    } catch (error) {
      this.#close();
      settle.reject(fromAddon(error));
    } finally {
      this.#advancing = false;
      current = outer;
    }
    // It may have left the outer runs events to deliver and steps to store. Each resumes the next.
    const caller = this.#joined?.outer.find(({ run }) => runs.has(run.id));
    if (caller) runs.get(caller.run.id)!.resume();
  }

  #close(): void {
    this.#settle = undefined;
    runs.delete(this.#id);
    this.#link.hasEnded = true;
    for (const { run } of this.#joined?.outer ?? []) run.inner?.delete(this);
    if (runs.size === 0) releaseScopes();
    const sharing = this.#signal && cancelledBy.get(this.#signal);
    if (sharing?.delete(this) && sharing.size === 0) this.#signal?.removeEventListener('abort', onAbort);
  }
}
