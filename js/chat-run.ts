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

  constructor(agent: Agent, reader: Reader | undefined, signal: AbortSignal | undefined) {
    super(signal);
    this.#agent = agent;
    this.#reader = reader;
  }

  async finish(input: ChatInput): Promise<Said[]> {
    const end = await this.drive((engine, id) => engine.startChat(id, this.#agent.handle, toWire(input)));
    if (end === 'cancelled') throw this.signal.reason;
    if ('failure' in end) throw this.toError(end.failure);
    return end.said;
  }

  protected onOwnNote(note: Note): void {
    if (note.type === 'text') this.#reader?.write(note.text);
    else if (note.type === 'discardText') this.#reader?.discard?.();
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

/** Yields whatever text has arrived since the last piece, so a slow reader gets fewer and longer ones. */
export async function* streamAnswer(
  agent: Agent,
  question: Question,
  signal: AbortSignal | undefined,
): AsyncGenerator<string, void> {
  const stop = new AbortController();
  const abort = (): void => stop.abort(signal?.reason);
  signal?.throwIfAborted();
  signal?.addEventListener('abort', abort);

  let unread = '';
  let streamed = false;
  let ended = false;
  let wake: (() => void) | undefined;
  const write = (text: string): void => {
    unread += text;
    streamed = true;
    wake?.();
  };
  const end = (): void => {
    ended = true;
    wake?.();
  };
  const said = new ChatRun(agent, { write }, stop.signal).finish({
    ...question,
    remember: false,
    echo: 'consumer',
  });
  said.then(end, end);
  try {
    for (;;) {
      if (unread) {
        const piece = unread;
        unread = '';
        yield piece;
        stop.signal.throwIfAborted();
      } else if (ended) break;
      else await new Promise<void>((resolve) => (wake = resolve));
    }
    // An answer that had to be checked first, or came from the cache, arrives whole.
    const answer = (await said).at(-1)!.text;
    if (!streamed) yield answer;
  } finally {
    signal?.removeEventListener('abort', abort);
    if (!ended) stop.abort();
  }
}
