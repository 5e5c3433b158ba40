// Keeps an agent's history and its database in step.
import { unlessAborted } from '../shared/abort';
import { adapterCheck, idCheck, messagesCheck, type DbAdapter, type SessionMessage } from './db/adapter';
import { describe, PraisonError } from '../shared/errors';
import type { AgentHandle } from '../generated/addon';
import type { Message } from '../generated/wire';
import { check, concurrencyCheck, count, flag, limit, type Checks } from '../shared/options';
import { notice } from '../shared/terminal';

export interface SessionOptions {
  /** Keeps the conversation across restarts, and shares it with agents that have the same `sessionId`. */
  db?: DbAdapter;
  /** Names the conversation. Default: a new UUID. */
  sessionId?: string;
  /** Stored with each message, and given to tools. Default: a new UUID. */
  runId?: string;
  /** Read the stored conversation before answering. Default: true. */
  autoRestore?: boolean;
  /** Store each turn of `chat()`. With `false` the agent never changes the database. Default: true. */
  autoPersist?: boolean;
  /** How many of the newest stored messages are read. Default: 100. */
  historyLimit?: number;
  /** How many idle sessions of its callers the agent holds in the process. Default: 10,000. */
  maxSessions?: number;
  /** The most tokens of history that a request carries. Default: as many as the model takes. */
  maxHistoryTokens?: number;
  /** Have the model sum up the turns that no longer fit, and send that in their place. Default: false. */
  summarizeHistory?: boolean;
}

export const sessionChecks: Checks<SessionOptions> = {
  db: adapterCheck,
  sessionId: idCheck,
  runId: idCheck,
  autoRestore: flag,
  autoPersist: flag,
  historyLimit: check(count.expected, (value) => value === Infinity || count.test(value)),
  maxSessions: concurrencyCheck,
  maxHistoryTokens: limit,
  summarizeHistory: flag,
};

export class Session {
  readonly #owner: string;
  readonly #handle: AgentHandle;
  /** What the engine knows it by. The agent's own conversation has no key. */
  readonly #key: string | undefined;
  readonly #limit: number;
  /** The database, for as long as it is to be read. */
  #source: DbAdapter | undefined;
  /** The database, if it is to be written. */
  readonly #sink: DbAdapter | undefined;
  /** Settles after the writes so far. What follows waits for it, as an adapter need not keep calls in order. */
  #written: Promise<unknown> | undefined;
  #clearings = 0;
  #id: string | undefined;
  #runId: string | undefined;

  /** `owner` names the agent in errors. */
  constructor(owner: string, handle: AgentHandle, options: SessionOptions, key?: string) {
    this.#owner = owner;
    this.#handle = handle;
    this.#key = key;
    this.#id = key ?? options.sessionId;
    this.#runId = options.runId;
    this.#limit = options.historyLimit ?? 100;
    this.#source = options.autoRestore === false ? undefined : options.db;
    this.#sink = options.autoPersist === false ? undefined : options.db;
    const unused =
      !options.db && (['autoRestore', 'autoPersist', 'historyLimit'] as const).find((key) => options[key]);
    if (unused) notice(`db.${unused}`, `Agent option "${unused}" has no effect without "db".`);
  }

  get id(): string {
    return (this.#id ??= crypto.randomUUID());
  }

  get runId(): string {
    return (this.#runId ??= crypto.randomUUID());
  }

  history(): Message[] {
    return JSON.parse(this.#handle.history(this.#key));
  }

  /** Makes the stored conversation the history. With nothing to read it gives no promise, and costs no tick. */
  restore(signal: AbortSignal | undefined): Promise<void> | undefined {
    const source = this.#source;
    return source && unlessAborted(signal, () => this.#read(source));
  }

  save(said: Message[]): Promise<void> | undefined {
    return this.#write('the turn was not stored', (sink) => {
      const stamp = { runId: this.runId, createdAt: Date.now() };
      return sink.saveMessages(
        this.id,
        said.map(({ role, text }) => ({ role, content: text, ...stamp })),
      );
    });
  }

  async clear(): Promise<void> {
    this.#handle.adoptHistory([], this.#key);
    this.#clearings++;
    if (!this.#sink) this.#source = undefined;
    await this.#write('the stored history was not deleted', (sink) => sink.deleteMessages(this.id));
  }

  async #read(source: DbAdapter): Promise<void> {
    const clearings = this.#clearings;
    await this.#written;
    const messages =
      this.#limit === 0 ? [] : await this.#attempt('the history was not read', () => this.#newest(source));
    if (!this.#source || clearings !== this.#clearings) return;
    // Turns that are not stored would be lost to a second reading.
    if (!this.#sink) this.#source = undefined;
    // The limit may cut a turn in two, and some providers refuse a conversation that opens with an answer.
    const start = messages.findIndex(({ role }) => role === 'user');
    const kept = start < 0 ? [] : messages.slice(start);
    this.#handle.adoptHistory(
      kept.map(({ role, content }) => ({ role, text: content })),
      this.#key,
    );
  }

  async #newest(source: DbAdapter): Promise<SessionMessage[]> {
    const messages = await source.getMessages(this.id, this.#limit === Infinity ? undefined : this.#limit);
    if (!messagesCheck.test(messages))
      throw new TypeError(`getMessages() must give ${messagesCheck.expected}.`);
    return messages.slice(-this.#limit);
  }

  #write(loss: string, work: (sink: DbAdapter) => unknown): Promise<void> | undefined {
    const sink = this.#sink;
    if (!sink) return undefined;
    const outcome = Promise.resolve(this.#written).then(async () => {
      await this.#attempt(loss, () => work(sink));
    });
    this.#written = outcome.catch(() => {});
    return outcome;
  }

  async #attempt<T>(loss: string, work: () => T): Promise<Awaited<T>> {
    try {
      return await work();
    } catch (cause) {
      const code = cause instanceof PraisonError ? cause.code : 'STORE_FAILED';
      throw new PraisonError(code, `${this.#owner}: ${loss}: ${describe(cause)}`, { cause });
    }
  }
}
