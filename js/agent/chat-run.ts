import type { AgentHandle } from '../generated/addon';
import { EngineRun } from '../native/bridge';
import type {
  ChatEnd,
  ChatInput,
  EngineEvent,
  HostRequest,
  Message,
  Usage,
  WebSource,
} from '../generated/wire';
import { replyTo, type CheckedReply } from '../native/protocol';
import { iterate } from '../shared/iterate';
import { toWire } from '../shared/json';
import { fromEngine, type AgentEvent } from '../report/observe/events';
import { contentIsAskedFor, openTelemetry } from '../report/observe/otel';
import { agentAttributes, Trace, type OpenSpan } from '../report/observe/spans';
import { teamRunner } from './team-runner';
import type { Place } from './conversations';
import { UnreadEvents, type AgentStreamEvent } from './stream-events';
import type { Question } from './prompt';
import { AnswerPrinter } from '../shared/terminal';

/** What a chat needs of its agent. */
interface Agent {
  name: string;
  verbose: boolean;
  pretty: boolean;
  handle: AgentHandle;
  options: { traceContent?: boolean };
  getSessionId(): string;
}

/** Reads an answer as it is written. */
interface Reader {
  write(text: string): void;
  discard?(): void;
  onEvent?(event: EngineEvent): void;
}

/** One call of an agent outside a team. */
class ChatRun extends EngineRun<ChatEnd> {
  /** Known once it has answered, if it has listeners. */
  usage: Usage | undefined;
  /** Also keeps the agent's functions alive. */
  readonly #agent: Agent;
  readonly #reader: Reader | undefined;
  #written = '';
  #answer = '';
  #sources: WebSource[] | undefined;
  readonly #onSources: Question['onSources'];
  #span: OpenSpan | undefined;

  constructor(
    agent: Agent,
    reader: Reader | undefined,
    signal: AbortSignal | undefined,
    onSources: Question['onSources'],
  ) {
    super(signal);
    this.#onSources = onSources;
    this.#agent = agent;
    this.#reader = reader;
    this.join(() => [agent]);
  }

  finish(turns: Message[], input: ChatInput): Promise<Message[]> {
    const otel = openTelemetry();
    return otel ? this.#finishTraced(turns, input, new Trace(otel)) : this.#finish(turns, input);
  }

  async #finishTraced(turns: Message[], input: ChatInput, trace: Trace): Promise<Message[]> {
    const { name, options } = this.#agent;
    const attributes = {
      ...agentAttributes(name),
      'gen_ai.conversation.id': this.caller?.sessionId ?? this.#agent.getSessionId(),
    };
    const span = trace.root(`invoke_agent ${name}`, attributes, contentIsAskedFor(options.traceContent));
    this.#span = span;
    try {
      const said = await this.#finish(turns, { ...input, listening: 'events' });
      span.recordMessages(said.slice(0, -1), said.at(-1)!.text);
      span.end({ status: 'completed' });
      return said;
    } catch (error) {
      const cancelled = this.signal.aborted && error === this.signal.reason;
      span.end(cancelled ? { status: 'cancelled' } : { status: 'failed', error });
      throw error;
    }
  }

  async #finish(turns: Message[], input: ChatInput): Promise<Message[]> {
    const end = await this.drive((engine, id) =>
      engine.startChat(id, this.#agent.handle, turns, toWire(input)),
    );
    if (end === 'cancelled') throw this.signal.reason;
    if (end !== 'repeated' && 'failure' in end) throw this.toError(end.failure);
    // An answer that had to be checked first, or came from a cache, was not written as it arrived.
    const answer = this.#answer;
    if (!this.#written.endsWith(answer)) this.#reader?.write(answer);
    if (this.#sources) this.#onSources?.(this.#sources);
    return [...(end === 'repeated' ? [] : (end.screened ?? turns)), { role: 'assistant', text: answer }];
  }

  protected override aroundCallback(call: number, work: () => unknown): unknown {
    const scoped = (): unknown => this.within(call, work);
    return this.#span ? this.#span.around(scoped, this.siteOf(call).span) : scoped();
  }

  protected onOwnRequest(request: HostRequest): CheckedReply | void {
    if (request.type === 'agentCode')
      return replyTo(request, teamRunner.codeOf([this.#agent]) + this.histories);
    if (request.type === 'text') {
      this.#written += request.text;
      this.#reader?.write(request.text);
    } else if (request.type === 'sources') {
      this.#sources = request.sources;
    } else if (request.type === 'answer') {
      this.#answer = request.text;
    } else if (request.type === 'discardText') {
      this.#written = '';
      this.#reader?.discard?.();
    } else if (request.type === 'chatUsage') {
      this.usage = request.usage;
    } else if (request.type === 'event') {
      this.#reader?.onEvent?.(request.event);
      this.#span?.onEvent(fromEngine(request.event, [], (failure) => this.toError(failure)) as AgentEvent);
    }
    return undefined;
  }
}

/** Resolves to the turns that were given, as the guardrails left them, and then the answer. Only to the answer, if the history had them already. */
export async function ask(
  agent: Agent,
  { turns, system, onSources }: Question,
  { caller, conversation, sharesHistory }: Place,
  remember: boolean,
  signal: AbortSignal | undefined,
): Promise<Message[]> {
  const printer = agent.verbose ? new AnswerPrinter(agent.pretty && agent.name) : undefined;
  try {
    const said = await new ChatRun(agent, printer, signal, onSources).actFor(caller).finish(turns, {
      system,
      remember,
      conversation,
      sharesHistory,
      streamMode: printer ? 'watcher' : 'nobody',
    });
    printer?.end(said.at(-1)!.text);
    return said;
  } catch (error) {
    printer?.discard();
    throw error;
  }
}

/** Takes a turn in a conversation, by way of `answer`. */
type TakeTurn = (signal: AbortSignal, answer: (place: Place) => Promise<Message[]>) => Promise<unknown>;

export function streamAnswer(
  agent: Agent,
  { turns, system, onSources }: Question,
  { remember, events, signal }: { remember: boolean; events: boolean; signal: AbortSignal | undefined },
  takeTurn: TakeTurn,
): AsyncGenerator<string | AgentStreamEvent, void> {
  let unread: UnreadEvents | undefined;
  return iterate<string | AgentStreamEvent>(
    {
      async run(wake, stop) {
        const all = (unread = new UnreadEvents(wake));
        let run: ChatRun | undefined;
        await takeTurn(stop, ({ caller, conversation, sharesHistory }) => {
          run = new ChatRun(
            agent,
            events ? all : { write: (text) => all.write(text) },
            stop,
            onSources,
          ).actFor(caller);
          const listening = events ? 'events' : undefined;
          return run.finish(turns, {
            system,
            remember,
            conversation,
            sharesHistory,
            listening,
            streamMode: 'consumer',
          });
        });
        if (events) all.add({ type: 'usage', usage: run!.usage! });
      },
      take() {
        const event = unread?.take();
        return !events && event?.type === 'text' ? event.text : event;
      },
    },
    signal,
  );
}
