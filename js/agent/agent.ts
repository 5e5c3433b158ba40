import { addon } from '../native/addon';
import { instructionsOf, memberSpec, agentSettingChecks, type AgentSettings } from './agent-options';
import { callerOf, givenBy, type CallerOptions } from '../native/caller';
import { Callbacks, type CallContext } from '../native/callbacks';
import { scopes, type Scope } from '../native/scope';
import { environment } from '../native/environment';
import { embedChecks, type EmbedOptions } from '../model/embeddings';
import { register } from './registry';
import { ask, streamAnswer } from './chat-run';
import { fromAddon, optionError } from '../shared/errors';
import type { AgentHandle } from '../generated/addon';
import type { Message, Usage } from '../generated/wire';
import { toWire, isObject } from '../shared/json';
import { attachedFields, type ChatMessage } from '../model/custom-model';
import { schemaCheck, type Schema, type SchemaOutput } from '../model/schema';
import {
  callable,
  checkArgument,
  checkOptions,
  check,
  listOf,
  show,
  type Check,
  type Checks,
} from '../shared/options';
import { readPrompt, type ChatOptions, type Prompt, type Question, type StreamOptions } from './prompt';
import { checkSessionMemory, storesOf, type Stores } from '../stores/recall';
import { runChecks, type RunOptions } from '../shared/run-options';
import { callerChecks } from '../stores/sessions';
import { Conversations, type Place } from './conversations';
import type { AgentStreamEvent } from './stream-events';
import { printOptions } from '../shared/terminal';
import { agentTool } from './tools/delegate';
import { AS_TOOL, type ToolContext, type Tool } from './tools/tool';
import { handoffChecks, type HandoffOptions } from './handoff';
import { heldSessionCheck, sessionQuotedBy, type HeldSession } from './held-session';
import { respelled, spellingChecks, type Spellings } from './spellings';
import { teamRunner, type Executable } from './team-runner';

export interface AgentOptions extends Omit<AgentSettings, 'fallback'>, Spellings {
  /** Agents that the model may hand the conversation to. */
  handoffs?: readonly (Agent | Handoff)[];
}

/** An agent's options, each in one spelling. */
type OwnOptions = AgentSettings & Pick<AgentOptions, 'handoffs'>;

export interface Handoff extends HandoffOptions {
  /** Answers in the first agent's place, and sees the conversation so far. */
  agent: Agent;
}

/** Whose history is meant. Default: the agent's own conversation, or within a session's call that session. */
export type HistoryOptions = Pick<CallerOptions, 'sessionId'>;

export type ToolListener = (tool: string, input: unknown, context: ToolContext) => void;

export const agentCheck: Check = check(
  'an Agent',
  (value) => (value as Agent)?.handle instanceof addon.AgentHandle,
);

export const agentChecks: Checks<AgentOptions> = {
  ...agentSettingChecks,
  ...spellingChecks,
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
  /** @internal */
  readonly conversations: Conversations;
  readonly #modelOptions: OwnOptions;
  readonly #stores: Stores | undefined;
  readonly #handoffs: Handoff[];
  readonly #options: OwnOptions;
  readonly #callbacks = new Callbacks();
  /** The handler, hook or tool call that built it. */
  readonly #builtIn: Scope | undefined = scopes()[0];
  #toolListeners: Set<ToolListener> | undefined;
  #lastAnswer: string | null = null;

  constructor(given: AgentOptions = {}) {
    checkOptions('Agent', given?.name, given, agentChecks);
    this.name = given.name ?? `Agent_${++unnamed}`;
    const options = (this.#options = respelled(this.name, given));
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
    this.conversations = new Conversations(`Agent "${this.name}"`, this.handle, this.#options, this.#builtIn);
    if (!this.#builtIn) register(this, options.name);
  }

  /** @internal Refuses a memory that cannot keep sessions apart, its own or that of an agent that it hands off to. */
  checkForSessions(): void {
    checkSessionMemory(`Agent "${this.name}"`, this.#stores?.memory);
    for (const { agent } of this.#handoffs) agent.checkForSessions();
  }

  /** @internal */
  get options(): OwnOptions {
    return this.#options;
  }

  /** @internal */
  get stores(): Stores | undefined {
    return this.#stores;
  }

  /** @internal Called as a tool starts. */
  toolContext({ signal, caller }: CallContext, tool: string, input: unknown): ToolContext {
    const [sessionId, given] = [this.getSessionId(), caller && givenBy(caller)];
    const context = { agentName: this.name, sessionId, runId: this.getRunId(), signal, ...given };
    for (const listener of this.#toolListeners ?? []) listener(tool, input, context);
    return context;
  }

  /** @internal */
  [AS_TOOL](owner: string): Tool {
    return agentTool(owner, this);
  }

  /** @internal What another agent needs to reach the same model. */
  get modelOptions(): OwnOptions {
    return this.#modelOptions;
  }

  /** Answers `prompt` and adds the turn to the history, which with a `session` is that session's. */
  chat(prompt: Prompt, options?: ChatOptions & { session?: HeldSession }): Promise<string> {
    if (options?.session || sessionQuotedBy(prompt)) return this.#chatInSession(prompt, options ?? {});
    return this.#ask('chat()', prompt, true, options);
  }

  /** Answers `prompt`, by default the instructions. It reads the history but adds nothing to it. */
  start(prompt?: Prompt, options?: ChatOptions): Promise<string> {
    return this.#ask('start()', prompt ?? this.instructions, false, options);
  }

  /**
   * Like `start()`, but gives the text as it is written, through tool turns too, and prints nothing.
   * With a `sessionId` it adds its turn to that session, once the answer is whole.
   * Leaving the loop cancels the request. Text cannot be taken back, so a failure after some is thrown, not retried.
   */
  stream(prompt: Prompt, options: StreamOptions & { events: true }): AsyncGenerator<AgentStreamEvent, void>;
  stream(prompt: Prompt, options?: StreamOptions & { events?: false }): AsyncGenerator<string, void>;
  stream(prompt: Prompt, options?: StreamOptions): AsyncGenerator<string | AgentStreamEvent, void>;
  stream(prompt: Prompt, options?: StreamOptions): AsyncGenerator<string | AgentStreamEvent, void> {
    const question = this.#read('stream()', prompt, options);
    const place = this.#placeToAnswer(options);
    const how = {
      remember: place.isNamed,
      events: options?.events === true,
      signal: options?.signal ?? undefined,
    };
    return streamAnswer(this, question, how, (stop, answer) => this.#turn(place, how.remember, stop, answer));
  }

  /** Does a task, after those it depends on. Given text or nothing, it is `start()`. */
  async execute(task?: Executable[keyof Executable], options?: RunOptions & CallerOptions): Promise<string> {
    if (!task || typeof task !== 'object') return this.start(task, options);
    const { raw } = await teamRunner.runAlone(task, this, options);
    return this.#noteAnswer(this.conversations.placeOf(options), raw);
  }

  /** Answers `prompt` with a value that fits `schema`. Like a task, it neither reads the history nor adds to it. */
  async generate<const S extends Schema>(
    prompt: string,
    schema: S,
    options?: RunOptions & CallerOptions,
  ): Promise<SchemaOutput<S>> {
    const method = `Agent "${this.name}": generate()`;
    if (typeof prompt !== 'string' || prompt.trim() === '')
      throw optionError(`${method} takes a prompt of text, not ${show(prompt)}.`);
    if (!schemaCheck.test(schema))
      throw optionError(`${method} takes ${schemaCheck.expected}, not ${show(schema)}.`);
    if (options !== undefined)
      checkOptions('generate()', undefined, options, { ...runChecks, ...callerChecks });
    return (await teamRunner.generate(
      this,
      prompt,
      schema,
      options?.signal ?? undefined,
      callerOf(options),
    )) as SchemaOutput<S>;
  }

  /** The turns that were last read from `db`, and those that `chat()` has added since, oldest first. */
  getHistory(options?: HistoryOptions): ChatMessage[] {
    return this.conversations.history(this.#placeOfHistory('getHistory()', options)).map(chatMessage);
  }

  /** Reads the conversation from `db`, if there is one, and then gives what `getHistory()` does. */
  async loadHistory(options?: HistoryOptions): Promise<ChatMessage[]> {
    return (await this.conversations.load(this.#placeOfHistory('loadHistory()', options))).map(chatMessage);
  }

  /** Forgets the history at once, or after a session's turns under way. Resolves when it is deleted from `db` too. */
  clearHistory(options?: HistoryOptions): Promise<void> {
    return this.conversations.clear(this.#placeOfHistory('clearHistory()', options));
  }

  /** What this agent's own requests have taken in this process, in chats and in teams. */
  getUsage(): Usage & { readonly estimatedCostUsd: Usage['usd'] } {
    const usage = JSON.parse(this.handle.usage());
    // Not enumerable, so that it still equals a report's usage.
    return Object.defineProperty(usage, 'estimatedCostUsd', { value: usage.usd });
  }

  /** The latest answer of `chat()`, `start()`, `stream()` or `execute()`. One in a user's session is not kept. */
  getResult(): string | null {
    return this.#lastAnswer;
  }

  getInstructions(): string {
    return this.instructions;
  }

  /** The name of its `llm`, or of the model that it would ask outside a team. */
  getModel(): string {
    const { llm } = this.#options;
    if (!llm) return addon.defaultModel(toWire(environment(addon.modelVariables())));
    const name = typeof llm === 'string' ? llm : (llm as { modelId?: unknown }).modelId;
    return typeof name === 'string' ? name : 'custom';
  }

  /** Forgets the answers that `cache` has kept. */
  clearCache(): void {
    this.handle.clearCache();
  }

  /** Calls `listener` as each of its tools starts. What that throws fails the tool. Returns a function that removes it. */
  onToolCall(listener: ToolListener): () => void {
    checkArgument(`Agent "${this.name}": onToolCall()`, 'the listener', listener, callable);
    const listeners = (this.#toolListeners ??= new Set()).add(listener);
    return () => void listeners.delete(listener);
  }

  /** A text's vector, or one for each text, from an embedding model on the agent's own server. */
  embed(text: string, options?: EmbedOptions): Promise<number[]>;
  embed(texts: readonly string[], options?: EmbedOptions): Promise<number[][]>;
  async embed(given: string | readonly string[], options: EmbedOptions = {}): Promise<number[] | number[][]> {
    const owner = `Agent "${this.name}": embed()`;
    checkOptions(owner, undefined, options, embedChecks);
    const llm = isObject(this.#options.llm) ? undefined : this.getModel();
    const texts = typeof given === 'string' ? [given] : given;
    const { besideModel, embedTexts } = await import('../model/embed');
    const { vectors } = await embedTexts(owner, texts, besideModel(owner, llm, this.#options, options));
    return typeof given === 'string' ? vectors[0]! : vectors;
  }

  getSessionId(): string {
    return this.conversations.own.id;
  }

  getRunId(): string {
    return this.conversations.own.runId;
  }

  #placeOfHistory(method: string, options: HistoryOptions | undefined): Place {
    if (options !== undefined)
      checkOptions(method, undefined, options, { sessionId: callerChecks.sessionId });
    for (const { onAgent } of scopes()) onAgent?.(this);
    return this.conversations.placeOf(options);
  }

  #placeToAnswer(options: ChatOptions | undefined): Place {
    const place = this.conversations.placeOf(options);
    if (place.caller?.sessionId) this.checkForSessions();
    return place;
  }

  #read(method: string, prompt: unknown, options: ChatOptions | undefined): Question {
    const question = readPrompt(this.name, method, prompt, options);
    const { db } = this.#options;
    if (!db || !heldSessionCheck.test(db)) return question;
    if (sessionQuotedBy(prompt) === db)
      throw optionError(
        `Agent "${this.name}": it reads its session itself, so give ${method} only what is new.`,
      );
    const system = [(db as HeldSession).systemText(), question.system].filter(Boolean).join('\n\n');
    return { ...question, system };
  }

  async #chatInSession(
    prompt: Prompt,
    { session, ...options }: ChatOptions & { session?: HeldSession },
  ): Promise<string> {
    if (session) checkArgument(`Agent "${this.name}": chat()`, 'session', session, heldSessionCheck);
    if (session && session === this.#options.db) return this.#ask('chat()', prompt, true, options);
    const [question, quoted] = [this.#read('chat()', prompt, options), sessionQuotedBy(prompt)];
    if (session && quoted)
      throw optionError(`Agent "${this.name}": give chat() a session or a session's messages, not both.`);
    const { answerFor, chatIn } = await import('./held-chat');
    return session
      ? chatIn(this, session, prompt, question, options)
      : answerFor(this, quoted!, prompt, options);
  }

  async #turn(...turn: Parameters<Conversations['turn']>): Promise<Message[]> {
    const said = await this.conversations.turn(...turn);
    this.#noteAnswer(turn[0], said.at(-1)!.text);
    return said;
  }

  #noteAnswer({ conversation }: Place, answer: string): string {
    if (!conversation) this.#lastAnswer = answer;
    return answer;
  }

  async #ask(method: string, prompt: unknown, remember: boolean, options?: ChatOptions): Promise<string> {
    const question = this.#read(method, prompt, options);
    const signal = options?.signal ?? undefined;
    const said = await this.#turn(this.#placeToAnswer(options), remember, signal, (place) =>
      ask(this, question, place, remember, signal),
    );
    return said.at(-1)!.text;
  }
}

function chatMessage({ role, text, attachments }: Message): ChatMessage {
  return { role, ...attachedFields(attachments), content: text };
}
