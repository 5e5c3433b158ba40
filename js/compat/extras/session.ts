import { sessionOfMessage, type HeldSession } from '../../agent/held-session';
import { describe, optionError } from '../../shared/errors';
import {
  checkArgument,
  checkOptions,
  limit,
  oneOf,
  record,
  show,
  text,
  type Checks,
} from '../../shared/options';
import { idCheck, type SessionMessage } from '../../stores/db/adapter';
import { DEFAULT_RATIO } from './context-item';

export interface SessionConfig {
  /** Default: a new UUID. */
  id?: string;
  /** How many of the newest messages are kept. Those of the system stay, and do not count. Default: all. */
  maxMessages?: number;
  metadata?: Record<string, unknown>;
}

export interface TextMessage {
  role: 'system' | 'user' | 'assistant';
  content: string;
}

export const sessionConfigChecks: Checks<SessionConfig> = {
  id: idCheck,
  maxMessages: limit,
  metadata: record,
};

const isTurn = (message: TextMessage): message is SessionMessage => message.role !== 'system';

/** Some providers refuse a conversation that opens with an answer, which a cut may leave. */
function fromFirstQuestion(turns: SessionMessage[]): SessionMessage[] {
  const start = turns.findIndex(({ role }) => role === 'user');
  return start < 0 ? [] : turns.slice(start);
}

/** Your own record of one piece of work in a session. */
export class SessionRun {
  readonly id: string = crypto.randomUUID();
  status: 'pending' | 'running' | 'completed' | 'failed' = 'pending';
  /** Milliseconds from `start()` to its end. */
  duration: number | undefined;
  metadata: Record<string, unknown> | undefined;
  error: string | undefined;
  #started = performance.now();

  start(): void {
    this.status = 'running';
    this.#started = performance.now();
  }

  complete(metadata?: Record<string, unknown>): void {
    Object.assign(this, { status: 'completed', metadata, duration: performance.now() - this.#started });
  }

  fail(error: unknown): void {
    Object.assign(this, {
      status: 'failed',
      error: describe(error),
      duration: performance.now() - this.#started,
    });
  }
}

/** One conversation, held in the process. To an agent it is a `db` that has only this session. */
export class Session implements HeldSession {
  readonly id: string;
  readonly metadata: Record<string, unknown>;
  readonly maxMessages: number | undefined;
  readonly messages: TextMessage[] = [];
  readonly runs: SessionRun[] = [];

  constructor(options: SessionConfig = {}) {
    checkOptions('Session', undefined, options, sessionConfigChecks);
    this.id = options.id ?? crypto.randomUUID();
    this.metadata = { ...options.metadata };
    this.maxMessages = options.maxMessages ?? undefined;
  }

  addMessage(message: TextMessage): TextMessage {
    checkArgument('Session', "a message's role", message?.role, oneOf('system', 'user', 'assistant'));
    checkArgument('Session', "a message's content", message.content, text);
    const added = { role: message.role, content: message.content };
    this.messages.push(added);
    if (this.maxMessages && this.messages.filter(isTurn).length > this.maxMessages)
      this.messages.splice(this.messages.findIndex(isTurn), 1);
    return added;
  }

  /**
   * The conversation as a prompt, to which `chat()` adds no history of its own. `maxTokens` is an estimate, and
   * leaves out the oldest turns, but never the latest question.
   */
  getMessagesForLLM(options: { maxTokens?: number; strategy?: 'recent' } = {}): TextMessage[] {
    checkOptions('getMessagesForLLM()', undefined, options, { maxTokens: limit, strategy: oneOf('recent') });
    const [system, turns] = [this.systemText(), this.messages.filter(isTurn)];
    let room = (options.maxTokens ?? Infinity) * DEFAULT_RATIO - system.length;
    const fitsFrom = turns.findLastIndex(({ content }) => (room -= content.length) < 0) + 1;
    const question = Math.max(
      0,
      turns.findLastIndex(({ role }) => role === 'user'),
    );
    const messages: TextMessage[] = [
      ...(system ? [{ role: 'system', content: system } as const] : []),
      ...fromFirstQuestion(turns.slice(Math.min(fitsFrom, question))).map((turn) => ({ ...turn })),
    ];
    for (const message of messages) sessionOfMessage.set(message, this);
    return messages;
  }

  createRun(): SessionRun {
    const run = new SessionRun();
    this.runs.push(run);
    return run;
  }

  /** @internal */
  systemText(): string {
    return this.messages.flatMap((message) => (isTurn(message) ? [] : message.content)).join('\n\n');
  }

  getMessages(sessionId: string = this.id, newest: number = Infinity): SessionMessage[] {
    this.#expectOwn(sessionId);
    const turns = this.messages.filter(isTurn);
    return fromFirstQuestion(turns.slice(Math.max(0, turns.length - newest)));
  }

  saveMessages(sessionId: string, messages: SessionMessage[]): void {
    this.#expectOwn(sessionId);
    for (const message of messages) this.addMessage(message);
  }

  deleteMessages(sessionId: string = this.id): void {
    this.#expectOwn(sessionId);
    this.messages.length = 0;
  }

  /** Another user's call must neither read this conversation nor add to it. */
  #expectOwn(sessionId: string): void {
    if (sessionId === this.id) return;
    throw optionError(
      `Session ${show(this.id)} cannot serve the session ${show(sessionId)}. For many users, give the agent no session, or a db.`,
    );
  }
}

/** Sessions by id. They stay until they are deleted. */
export class SessionManager {
  readonly #sessions = new Map<string, Session>();

  create(options: string | SessionConfig = {}): Session {
    const session = new Session(typeof options === 'string' ? { id: options } : options);
    if (this.#sessions.has(session.id))
      throw optionError(`SessionManager: there is a session ${show(session.id)} already.`);
    this.#sessions.set(session.id, session);
    return session;
  }

  get(id: string): Session | undefined {
    return this.#sessions.get(id);
  }

  getOrCreate(id: string): Session {
    checkArgument('SessionManager', 'an id', id, idCheck);
    return this.get(id) ?? this.create(id);
  }

  list(): Session[] {
    return [...this.#sessions.values()];
  }

  delete(id: string): boolean {
    return this.#sessions.delete(id);
  }
}
