// What `agent.stream()` has for its reader: text, or with `events` also tool calls, their results and the usage.
import type { EngineEvent, Usage } from '../generated/wire';

/** What `agent.stream(prompt, { events: true })` yields. */
export type AgentStreamEvent =
  | { type: 'text'; text: string }
  /** `arguments` is the JSON text that the model wrote. */
  | { type: 'toolCall'; id: string; tool: string; arguments: string }
  | { type: 'toolResult'; id: string; tool: string; text: string; failed: boolean }
  /** Comes last, and covers the whole call. */
  | { type: 'usage'; usage: Usage };

export class UnreadEvents {
  readonly #events: AgentStreamEvent[] = [];
  readonly #calls = new Map<number, { id: string; tool: string }>();
  readonly #wake: () => void;

  constructor(wake: () => void) {
    this.#wake = wake;
  }

  /** Text joins any that is unread, so a slow reader gets fewer and longer pieces. */
  write(text: string): void {
    const last = this.#events.at(-1);
    if (last?.type === 'text') last.text += text;
    else if (text) this.add({ type: 'text', text });
  }

  onEvent(event: EngineEvent): void {
    if (event.type === 'toolCall') {
      const { id, tool } = event;
      this.#calls.set(event.span, { id, tool });
      this.add({ type: 'toolCall', id, tool, arguments: event.arguments });
    } else if (event.type === 'toolResult') {
      const { span, text, failed } = event;
      this.add({ type: 'toolResult', ...this.#calls.get(span)!, text, failed });
    }
  }

  add(event: AgentStreamEvent): void {
    this.#events.push(event);
    this.#wake();
  }

  take(): AgentStreamEvent | undefined {
    return this.#events.shift();
  }
}
