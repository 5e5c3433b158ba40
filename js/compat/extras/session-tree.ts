import { Agent, agentCheck } from '../../agent/agent';
import type { ChatOptions, Prompt } from '../../agent/prompt';
import { toText } from '../../shared/json';
import { check, checkArgument, checkOptions, flag, name, record } from '../../shared/options';
import { Session, sessionConfigChecks, type SessionConfig, type TextMessage } from './session';

export interface HierarchicalSessionConfig extends SessionConfig {
  /** Answers `chat()`. Default: the parent's, or an agent with the default model. */
  agent?: Agent;
}

/** A session that can be forked, with named values that its forks inherit and its agents' models are shown. */
export class HierarchicalSession extends Session {
  readonly #children: HierarchicalSession[] = [];
  readonly #context = new Map<string, unknown>();
  /** The first form of each message that it has held, so that a merge adds none twice. */
  readonly #seen = new WeakSet<TextMessage>();
  #inheritsFrom: HierarchicalSession | undefined;
  #agent: Agent | undefined;

  constructor(options: HierarchicalSessionConfig = {}) {
    checkOptions('HierarchicalSession', undefined, options, { ...sessionConfigChecks, agent: agentCheck });
    super({ id: options.id, maxMessages: options.maxMessages, metadata: options.metadata });
    this.#agent = options.agent ?? undefined;
  }

  setContext(key: string, value: unknown): void {
    checkArgument('setContext()', 'the key', key, name);
    this.#context.set(key, value);
  }

  getContext(key: string): unknown {
    return this.#wholeContext().get(key);
  }

  /** A child that starts with a copy of the messages. With `isolateContext` it inherits no values. */
  fork(options: HierarchicalSessionConfig & { isolateContext?: boolean } = {}): HierarchicalSession {
    checkArgument('fork()', 'its options', options, record);
    const { isolateContext, ...own } = options;
    checkArgument('fork()', 'isolateContext', isolateContext ?? false, flag);
    const { maxMessages, metadata } = this;
    const child = new HierarchicalSession({ maxMessages, metadata, agent: this.#agent, ...own });
    child.#takeMessagesOf(this);
    if (!isolateContext) child.#inheritsFrom = this;
    this.#children.push(child);
    return child;
  }

  /** Adds the messages that are new in `other`, and the values that were set on it. */
  merge(other: HierarchicalSession): void {
    checkArgument(
      'merge()',
      'what is merged',
      other,
      check('a HierarchicalSession', (one) => one instanceof HierarchicalSession),
    );
    this.#takeMessagesOf(other);
    for (const [key, value] of other.#context) this.#context.set(key, value);
  }

  chat(prompt: Prompt, options?: ChatOptions): Promise<string> {
    return (this.#agent ??= new Agent()).chat(prompt, { ...options, session: this });
  }

  /** Its id and those of all its forks, a line each. */
  getTree(): string {
    const branches = this.#children.map((child, at) => {
      const [stem, below] = at === this.#children.length - 1 ? ['└── ', '    '] : ['├── ', '│   '];
      return stem + child.getTree().replaceAll('\n', `\n${below}`);
    });
    return [this.id, ...branches].join('\n');
  }

  /** @internal */
  override systemText(): string {
    const values = [...this.#wholeContext()].map(([key, value]) => `${key}: ${toText(value)}`);
    return [super.systemText(), values.join('\n')].filter(Boolean).join('\n\n');
  }

  #wholeContext(): Map<string, unknown> {
    return new Map([...(this.#inheritsFrom ? this.#inheritsFrom.#wholeContext() : []), ...this.#context]);
  }

  #takeMessagesOf(other: HierarchicalSession): void {
    for (const message of other.messages.slice()) {
      const first = firstForms.get(message) ?? message;
      other.#seen.add(first);
      if (this.#seen.has(first)) continue;
      this.#seen.add(first);
      firstForms.set(this.addMessage(message), first);
    }
  }
}

/** The message that each copy in a fork or a merge goes back to. */
const firstForms = new WeakMap<TextMessage, TextMessage>();

export function createHierarchicalSession(options?: HierarchicalSessionConfig): HierarchicalSession {
  return new HierarchicalSession(options);
}
