import { addon } from './addon';
import { agentChecks, agentSpec, instructionsOf, type AgentOptions } from './agent-options';
import { Callbacks } from './callbacks';
import { ChatRun } from './chat-run';
import { fromAddon, optionError } from './errors';
import type { AgentHandle } from './generated/addon';
import { toWire } from './json';
import { toMessages, type ChatMessage, type Turn } from './llm';
import { checkOptions, show } from './options';
import { storesOf, type Stores } from './recall';
import { runAlone } from './run-alone';
import { signalOf, type RunOptions } from './run-options';
import type { Task } from './task';
import type { TaskOptions } from './task-options';
import { printOptions } from './terminal';

let unnamed = 0;

/** Instructions and a model. Talk to it directly, or give it tasks in a `Team`. */
export class Agent {
  readonly name: string;
  readonly instructions: string;
  readonly verbose: boolean;
  readonly pretty: boolean;
  /** @internal */
  readonly handle: AgentHandle;
  readonly #stores: Stores | undefined;
  readonly #callbacks = new Callbacks();

  constructor(options: AgentOptions = {}) {
    checkOptions('Agent', options?.name, options, agentChecks);
    this.name = options.name ?? `Agent_${++unnamed}`;
    this.instructions = instructionsOf(options);
    ({ verbose: this.verbose, pretty: this.pretty } = printOptions(options));
    this.#stores = storesOf(options, { base: options.knowledgeBase });
    try {
      this.handle = new addon.AgentHandle(toWire(agentSpec(options, this.#stores, this.#callbacks)));
    } catch (error) {
      throw fromAddon(error, `Agent "${this.name}"`);
    }
  }

  /** @internal */
  get stores(): Stores | undefined {
    return this.#stores;
  }

  /** Answers `prompt` and adds the turn to the history. */
  chat(prompt: string, options?: RunOptions): Promise<string> {
    return this.#ask('chat()', prompt, true, options);
  }

  /** Answers `prompt`, by default the instructions. It reads the history but adds nothing to it. */
  start(prompt?: string, options?: RunOptions): Promise<string> {
    return this.#ask('start()', prompt ?? this.instructions, false, options);
  }

  /** Does a task, after those it depends on. Given text or nothing, it is `start()`. */
  async execute(task?: Task | TaskOptions | string, options?: RunOptions): Promise<string> {
    if (!task || typeof task !== 'object') return this.start(task, options);
    return (await runAlone(task, this, options)).raw;
  }

  /** The turns that `chat()` has added, oldest first. */
  getHistory(): ChatMessage[] {
    return (JSON.parse(this.handle.history()) as Turn[]).flatMap(toMessages);
  }

  clearHistory(): void {
    this.handle.clearHistory();
  }

  async #ask(method: string, prompt: unknown, remember: boolean, options?: RunOptions): Promise<string> {
    if (typeof prompt !== 'string' || prompt.trim() === '') {
      throw optionError(`Agent "${this.name}": ${method} needs a prompt, not ${show(prompt)}.`);
    }
    return new ChatRun(this, signalOf(method, options)).ask(prompt, remember);
  }
}
