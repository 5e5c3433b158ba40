import type { Agent } from './agent';
import { EngineRun } from './bridge';
import type { ChatEnd, ChatInput, Note, Said } from './generated/wire';
import { toWire } from './json';
import { AnswerPrinter } from './terminal';

/** Reads an answer as it is written. */
interface Reader {
  write(text: string): void;
  discard?(): void;
}

/** One call of an agent outside a team. */
class ChatRun extends EngineRun<ChatEnd> {
  /** Also keeps the agent's functions alive. */
  readonly #agent: Agent;
  readonly #reader: Reader | undefined;
  #written = '';

  constructor(agent: Agent, reader: Reader | undefined, signal: AbortSignal | undefined) {
    super(signal);
    this.#agent = agent;
    this.#reader = reader;
  }

  async finish(input: ChatInput): Promise<Said[]> {
    const end = await this.drive((engine, id) => engine.startChat(id, this.#agent.handle, toWire(input)));
    if (end === 'cancelled') throw this.signal.reason;
    if ('failure' in end) throw this.toError(end.failure);
    // An answer that had to be checked first, or came from a cache, was not written as it arrived.
    const answer = end.said.at(-1)!.text;
    if (!this.#written.endsWith(answer)) this.#reader?.write(answer);
    return end.said;
  }

  protected onOwnNote(note: Note): void {
    if (note.type === 'text') {
      this.#written += note.text;
      this.#reader?.write(note.text);
    } else if (note.type === 'discardText') {
      this.#written = '';
      this.#reader?.discard?.();
    }
  }
}

type Question = Pick<ChatInput, 'turns' | 'system'>;

/** Resolves to the turns that were given, as the guardrails left them, and then the answer. */
export async function ask(
  agent: Agent,
  question: Question,
  remember: boolean,
  signal: AbortSignal | undefined,
): Promise<Said[]> {
  const printer = agent.verbose ? new AnswerPrinter(agent.pretty && agent.name) : undefined;
  try {
    const said = await new ChatRun(agent, printer, signal).finish({
      ...question,
      remember,
      echo: printer ? 'watcher' : 'nobody',
    });
    printer?.end(said.at(-1)!.text);
    return said;
  } catch (error) {
    printer?.discard();
    throw error;
  }
}

/** Why a run was cancelled when its reader left. Tools see it as their signal's reason. */
class Left extends Error {
  override name = 'AbortError';
  override message = 'The stream was left before its end.';
}

const abandoned = new FinalizationRegistry<AbortController>((stop) => stop.abort(new Left()));

/** A generator queues `return()` and `throw()` behind a pending `next()`, so these cancel the run first. */
export function streamAnswer(
  agent: Agent,
  question: Question,
  signal: AbortSignal | undefined,
  prepare: (signal: AbortSignal) => unknown,
): AsyncGenerator<string, void> {
  const stop = new AbortController();
  const pieces = piecesOf(signal, stop, async (reader) => {
    await prepare(stop.signal);
    return new ChatRun(agent, reader, stop.signal).finish({ ...question, remember: false, echo: 'consumer' });
  });
  for (const method of ['return', 'throw'] as const) {
    const leave = pieces[method];
    pieces[method] = function (value: undefined) {
      stop.abort(new Left());
      return leave.call(this, value);
    };
  }
  abandoned.register(pieces, stop);
  return pieces;
}

/** Yields whatever text has arrived since the last piece, so a slow reader gets fewer and longer ones. */
async function* piecesOf(
  signal: AbortSignal | undefined,
  stop: AbortController,
  run: (reader: Reader) => Promise<unknown>,
): AsyncGenerator<string, void> {
  const abort = (): void => stop.abort(signal?.reason);
  signal?.throwIfAborted();
  signal?.addEventListener('abort', abort);

  let unread = '';
  let ended = false;
  let wake: (() => void) | undefined;
  const write = (text: string): void => {
    unread += text;
    wake?.();
  };
  const end = (): void => {
    ended = true;
    signal?.removeEventListener('abort', abort);
    wake?.();
  };
  const said = run({ write });
  said.then(end, end);
  try {
    for (;;) {
      stop.signal.throwIfAborted();
      if (unread) {
        const piece = unread;
        unread = '';
        yield piece;
      } else if (ended) return void (await said);
      else await new Promise<void>((resolve) => (wake = resolve));
    }
  } catch (error) {
    if (!(error instanceof Left)) throw error;
  }
}
