// Spans under OpenTelemetry's conventions for generative AI.
import type { Attributes, Context, Span, SpanKind, Tracer } from '@opentelemetry/api';
import { describe, PraisonError } from '../../shared/errors';
import type { Message } from '../../generated/wire';
import type { AgentEvent } from './events';
import { harmless, type Otel } from './otel';

/** The providers that the conventions spell differently. */
const PROVIDERS: Partial<Record<string, string>> = {
  google: 'gcp.gemini',
  azure: 'azure.ai.openai',
  mistral: 'mistral_ai',
  xai: 'x_ai',
};

export interface Ending {
  status?: string;
  /** It failed, with this. */
  error?: unknown;
  attributes?: Attributes;
}

/** What the spans of one run share. */
export class Trace {
  readonly otel: Otel;
  readonly tracer: Tracer;

  constructor(otel: Otel) {
    this.otel = otel;
    this.tracer = otel.trace.getTracer('praisonai');
  }

  /** Starts a span under the caller's. */
  root(name: string, attributes: Attributes, content: boolean): OpenSpan {
    return new OpenSpan(this, this.otel.context.active(), name, attributes, content);
  }
}

/** A span, with the model calls and tool calls that are open under it. */
export class OpenSpan {
  readonly #trace: Trace;
  readonly #span: Span | undefined;
  readonly #context: Context;
  /** Prompts, answers and the like may be recorded. */
  readonly #content: boolean;
  #calls: Map<number, OpenSpan> | undefined;

  constructor(
    trace: Trace,
    parent: Context,
    name: string,
    attributes: Attributes,
    content: boolean,
    kind?: SpanKind,
  ) {
    this.#trace = trace;
    this.#content = content;
    this.#span = harmless(() => trace.tracer.startSpan(name, { attributes, kind }, parent));
    this.#context = this.#span ? trace.otel.trace.setSpan(parent, this.#span) : parent;
  }

  child(name: string, attributes: Attributes, content: boolean = this.#content, kind?: SpanKind): OpenSpan {
    return new OpenSpan(this.#trace, this.#context, name, attributes, content, kind);
  }

  /** With `toolCall`, under that call's span. */
  around<T>(call: () => T, toolCall: number | null): T {
    return this.#trace.otel.context.with((this.#calls?.get(toolCall ?? -1) ?? this).#context, call);
  }

  onEvent(event: AgentEvent): void {
    switch (event.type) {
      case 'request':
        return this.#onRequest(event);
      case 'toolCall':
        return this.#onToolCall(event);
      case 'response': {
        const { inputTokens, outputTokens, totalTokens } = event.usage;
        const usage = {
          'gen_ai.usage.input_tokens': inputTokens,
          'gen_ai.usage.output_tokens': outputTokens,
        };
        return this.#endCall(event.span, { error: event.error, attributes: totalTokens ? usage : undefined });
      }
      case 'toolResult':
        if (event.failed) return this.#endCall(event.span, { error: new ToolError(event.text) });
        return this.#endCall(event.span, {
          attributes: this.#content ? { 'gen_ai.tool.call.result': event.text } : undefined,
        });
      case 'retry':
        this.#span?.addEvent('retry', { 'praisonai.attempt': event.attempt, 'error.type': event.error.code });
    }
  }

  recordMessages(input: readonly Message[], answer: string | undefined): void {
    if (!this.#content) return;
    this.#span?.setAttribute('gen_ai.input.messages', JSON.stringify(input.map(messageOf)));
    if (answer === undefined) return;
    const output = { ...messageOf({ role: 'assistant', text: answer }), finish_reason: 'stop' };
    this.#span?.setAttribute('gen_ai.output.messages', JSON.stringify([output]));
  }

  end({ status, error, attributes }: Ending): void {
    // A call that was dropped has no event of its own to end it.
    for (const call of [...(this.#calls?.values() ?? [])].toReversed()) call.end({ status: 'cancelled' });
    const span = this.#span;
    if (!span) return;
    if (attributes) span.setAttributes(attributes);
    if (status) span.setAttribute('praisonai.status', status);
    if (error !== undefined) {
      const type = typeOf(error);
      span.setAttribute('error.type', type);
      // A message may quote an answer or a tool's arguments.
      const message = this.#content ? describe(error) : type;
      span.setStatus({ code: this.#trace.otel.SpanStatusCode.ERROR, message });
    }
    harmless(() => span.end());
  }

  #onRequest({ span, parent, agent, provider, model }: AgentEvent & { type: 'request' }): void {
    const providerName = PROVIDERS[provider] ?? provider;
    if (parent === undefined) this.#span?.setAttribute('gen_ai.provider.name', providerName);
    const attributes = {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': providerName,
      'gen_ai.request.model': model || undefined,
      'gen_ai.agent.name': agent,
    };
    this.#startCall(span, parent, `chat ${model}`.trimEnd(), attributes, this.#trace.otel.SpanKind.CLIENT);
  }

  #onToolCall(event: AgentEvent & { type: 'toolCall' }): void {
    this.#startCall(event.span, event.parent, `execute_tool ${event.tool}`, {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': event.tool,
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.call.id': event.id,
      'gen_ai.tool.call.arguments': this.#content ? event.arguments : undefined,
    });
  }

  #startCall(
    id: number,
    parent: number | undefined,
    name: string,
    attributes: Attributes,
    kind?: SpanKind,
  ): void {
    const calls = (this.#calls ??= new Map<number, OpenSpan>());
    calls.set(id, (calls.get(parent ?? -1) ?? this).child(name, attributes, this.#content, kind));
  }

  #endCall(id: number, ending: Ending): void {
    this.#calls?.get(id)?.end(ending);
    this.#calls?.delete(id);
  }
}

class ToolError extends Error {}

function typeOf(error: unknown): string {
  if (error instanceof PraisonError) return error.code;
  return error instanceof ToolError ? 'TOOL_FAILED' : '_OTHER';
}

function messageOf({ role, text }: Message): object {
  return { role, parts: [{ type: 'text', content: text }] };
}

export function agentAttributes(name: string): Attributes {
  return { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': name };
}
