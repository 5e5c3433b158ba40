import type { Agent } from './agent';
import { EngineRun } from './bridge';
import type { ChatEnd, ChatInput, Note } from './generated/wire';
import { toWire } from './json';
import { AnswerPrinter } from './terminal';

/** One call of `agent.chat()` or `agent.start()`. */
export class ChatRun extends EngineRun<ChatEnd> {
  readonly #agent: Agent;
  readonly #printer: AnswerPrinter | undefined;

  constructor(agent: Agent, signal: AbortSignal | undefined) {
    super(signal);
    this.#agent = agent;
    this.#printer = agent.verbose ? new AnswerPrinter(agent.pretty && agent.name) : undefined;
  }

  async ask(prompt: string, remember: boolean): Promise<string> {
    const input: ChatInput = { prompt, remember, echo: this.#printer !== undefined };
    const end = await this.drive((engine, id) => engine.startChat(id, this.#agent.handle, toWire(input)));
    if (typeof end === 'object' && 'answer' in end) {
      this.#printer?.end(end.answer);
      return end.answer;
    }
    this.#printer?.discard();
    throw end === 'cancelled' ? this.signal.reason : this.toError(end.failure);
  }

  protected onOwnNote(note: Note): void {
    if (note.type === 'text') this.#printer?.write(note.text);
    else if (note.type === 'discardText') this.#printer?.discard();
  }
}
