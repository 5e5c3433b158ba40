import { addon } from '../native/addon';
import { instructionsOf, memberSpec, agentSettingChecks, type AgentSettings } from './agent-options';
import { itemHistory } from '../native/bridge';
import { Callbacks } from '../native/callbacks';
import { scopes, type Scope } from '../native/scope';
import { register } from './registry';
import { ask, streamAnswer } from './chat-run';
import { fromAddon, optionError } from '../shared/errors';
import type { AgentHandle } from '../generated/addon';
import type { Usage } from '../generated/wire';
import { toWire, isObject } from '../shared/json';
import { attachedFields, type ChatMessage } from '../model/custom-model';
import { schemaCheck, type Schema, type SchemaOutput } from '../model/schema';
import { checkOptions, check, listOf, show, type Check, type Checks } from '../shared/options';
import { readPrompt, type ChatOptions, type Prompt } from './prompt';
import { storesOf, type Stores } from '../stores/recall';
import { signalOf, type RunOptions } from '../shared/run-options';
import { Session } from '../stores/session';
import { printOptions } from '../shared/terminal';
import { agentTool } from './tools/delegate';
import { AS_TOOL, type ToolContext, type Tool } from './tools/tool';
import { handoffChecks, type HandoffOptions } from './handoff';
import { teamRunner, type Executable } from './team-runner';

export interface AgentOptions extends AgentSettings {
  /** Agents that the model may hand the conversation to. */
  handoffs?: readonly (Agent | Handoff)[];
}

export interface Handoff extends HandoffOptions {
  /** Answers in the first agent's place, and sees the conversation so far. */
  agent: Agent;
}

export const agentCheck: Check = check(
  'an Agent',
  (value) => (value as Agent)?.handle instanceof addon.AgentHandle,
);

export const agentChecks: Checks<AgentOptions> = {
  ...agentSettingChecks,
  handoffs: listOf('agents or handoff()s', check('', isObject)),
};

export function handoff(options: Handoff | Agent): Handoff {
  if (agentCheck.test(options)) return { agent: options as Agent };
  checkOptions('Handoff', undefined, options, { agent: agentCheck, ...handoffChecks });
  if (!(options as Handoff).agent) throw optionError('A handoff needs an agent.');
  return { ...(options as Handoff) };
}

let unnamed = 0;

/** Instructions and a model. Talk to it directly, or give it tasks in a `Team`. */
export class Agent {
  readonly name: string;
  readonly instructions: string;
  readonly verbose: boolean;
  readonly pretty: boolean;
  /** @internal */
  readonly handle: AgentHandle;
  readonly #modelOptions: AgentOptions;
  readonly #stores: Stores | undefined;
  readonly #handoffs: Handoff[];
  readonly #session: Session;
  readonly #options: AgentOptions;
  readonly #callbacks = new Callbacks();
  /** The handler, hook or tool call that built it. */
  readonly #builtIn: Scope | undefined = scopes()[0];

  constructor(options: AgentOptions = {}) {
    checkOptions('Agent', options?.name, options, agentChecks);
    this.name = options.name ?? `Agent_${++unnamed}`;
    this.#options = { ...options };
    this.instructions = instructionsOf(options);
    ({ verbose: this.verbose, pretty: this.pretty } = printOptions(options));
    const { llm, fallback, llmConfig, baseUrl, apiKey, headers, timeout, idleTimeout, stream } = options;
    this.#modelOptions = { llm, fallback, llmConfig, baseUrl, apiKey, headers, timeout, idleTimeout, stream };
    this.#stores = storesOf(options, { base: options.knowledgeBase });
    this.#handoffs = (options.handoffs ?? []).map(handoff);
    const spec = memberSpec(this, options, this.#handoffs, this.#callbacks);
    try {
      this.handle = new addon.AgentHandle(
        toWire(spec),
        this.#handoffs.map(({ agent }) => agent.handle),
      );
    } catch (error) {
      throw fromAddon(error, `Agent "${this.name}"`);
    }
    this.#session = new Session(`Agent "${this.name}"`, this.handle, options);
    if (!this.#builtIn) register(this, options.name);
  }

  /** @internal Whether a loop's other items may be talking to it too, with no stored session to say that they should. */
  sharesHistory(): boolean {
    return !this.#options.db && !(this.#builtIn && scopes().includes(this.#builtIn));
  }

  /** @internal */
  get options(): AgentOptions {
    return this.#options;
  }

  /** @internal */
  get stores(): Stores | undefined {
    return this.#stores;
  }

  /** @internal */
  toolContext(signal: AbortSignal): ToolContext {
    return { agentName: this.name, sessionId: this.getSessionId(), runId: this.getRunId(), signal };
  }

  /** @internal */
  [AS_TOOL](owner: string): Tool {
    return agentTool(owner, this);
  }

  /** @internal What another agent needs to reach the same model. */
  get modelOptions(): AgentOptions {
    return this.#modelOptions;
  }

  /** Answers `prompt` and adds the turn to the history. */
  chat(prompt: Prompt, options?: ChatOptions): Promise<string> {
    return this.#ask('chat()', prompt, true, options);
  }

  /** Answers `prompt`, by default the instructions. It reads the history but adds nothing to it. */
  start(prompt?: Prompt, options?: ChatOptions): Promise<string> {
    return this.#ask('start()', prompt ?? this.instructions, false, options);
  }

  /**
   * Like `start()`, but gives the text as it is written, through tool turns too, and prints nothing.
   * Leaving the loop cancels the request. Text cannot be taken back, so a failure after some is thrown, not retried.
   */
  stream(prompt: Prompt, options?: ChatOptions): AsyncGenerator<string, void> {
    const question = readPrompt(this.name, 'stream()', prompt, options);
    return streamAnswer(this, question, options?.signal ?? undefined, (stop) => this.#session.restore(stop));
  }

  /** Does a task, after those it depends on. Given text or nothing, it is `start()`. */
  async execute(task?: Executable[keyof Executable], options?: RunOptions): Promise<string> {
    if (!task || typeof task !== 'object') return this.start(task, options);
    return (await teamRunner.runAlone(task, this, options)).raw;
  }

  /** Answers `prompt` with a value that fits `schema`. Like a task, it neither reads the history nor adds to it. */
  async generate<const S extends Schema>(
    prompt: string,
    schema: S,
    options?: RunOptions,
  ): Promise<SchemaOutput<S>> {
    const method = `Agent "${this.name}": generate()`;
    if (typeof prompt !== 'string' || prompt.trim() === '')
      throw optionError(`${method} takes a prompt of text, not ${show(prompt)}.`);
    if (!schemaCheck.test(schema))
      throw optionError(`${method} takes ${schemaCheck.expected}, not ${show(schema)}.`);
    return (await teamRunner.generate(
      this,
      prompt,
      schema,
      signalOf('generate()', options),
    )) as SchemaOutput<S>;
  }

  /** The turns that were last read from `db`, and those that `chat()` has added since, oldest first. */
  getHistory(): ChatMessage[] {
    this.#noteUse();
    const ofItem = this.sharesHistory() ? itemHistory(this.handle, false) : [];
    return [...this.#session.history(), ...ofItem].map(({ role, text, attachments }) => ({
      role,
      ...attachedFields(attachments),
      content: text,
    }));
  }

  /** Forgets the history at once. Resolves when the session is deleted from `db` too. */
  clearHistory(): Promise<void> {
    this.#noteUse();
    itemHistory(this.handle, true);
    return this.#session.clear();
  }

  /** What this agent's own requests have taken in this process, in chats and in teams. */
  getUsage(): Usage {
    return JSON.parse(this.handle.usage());
  }

  getSessionId(): string {
    return this.#session.id;
  }

  getRunId(): string {
    return this.#session.runId;
  }

  #noteUse(): void {
    for (const { onAgent } of scopes()) onAgent?.(this);
  }

  async #ask(method: string, prompt: unknown, remember: boolean, options?: ChatOptions): Promise<string> {
    const question = readPrompt(this.name, method, prompt, options);
    const signal = options?.signal ?? undefined;
    const restoring = this.#session.restore(signal);
    if (restoring) await restoring;
    const said = await ask(this, question, remember, signal);
    if (remember && said.length > 1) await this.#session.save(said);
    return said.at(-1)!.text;
  }
}
