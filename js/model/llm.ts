// The `llm` option and the settings that go with it.
import { aiSdkExchange, dialectOf, isAiSdkModel, type AiSdkModel } from './ai-sdk';
import type { Callbacks } from '../native/callbacks';
import type { Llm } from '../generated/wire';
import { isObject, toText } from '../shared/json';
import { exchanges, toUsage, type Exchange, type Turn } from './model-exchange';
import { check, name, show, type Check } from '../shared/options';
import { RelayRun } from './relay';
import { settingsOf } from './model-settings';
import { attachedFields, type ChatMessage, type CustomModel, type CustomModelRequest } from './custom-model';

/** A model's name, optionally as `provider/model`, an AI SDK language model, or your own model object. */
export type Model = string | AiSdkModel | CustomModel;

export const llmCheck: Check = check(
  'a model name, an AI SDK language model (specification v2 or later) or an object with generateText()',
  (value) =>
    name.test(value) || isAiSdkModel(value) || (isObject(value) && typeof value.generateText === 'function'),
);

function toMessages(turn: Turn): ChatMessage[] {
  if (turn.role === 'tool') {
    return turn.results.map(({ id, name, text, failed }) => {
      return { role: 'tool', content: text, toolCallId: id, name, isError: failed };
    });
  }
  const message: ChatMessage = { role: turn.role, content: turn.text };
  if (turn.role === 'user') Object.assign(message, attachedFields(turn.attachments));
  if (turn.role === 'assistant' && turn.calls) message.toolCalls = turn.calls;
  return [message];
}

export function llmSpec(llm: Model | undefined, callbacks: Callbacks): Llm | undefined {
  if (!llm || typeof llm === 'string') return llm ?? undefined;
  if (!isAiSdkModel(llm)) return callbacks.add(exchanges(customExchange(llm)));
  return { callback: callbacks.add(exchanges(aiSdkExchange(llm))), dialect: dialectOf(llm) };
}

function customExchange(llm: CustomModel): Exchange {
  return async (request, signal) => {
    const messages = request.turns.flatMap(toMessages);
    const file = !llm.acceptsFiles && messages.find(({ files }) => files)?.files?.[0];
    if (file) {
      const message = `Attachment ${show(file.name)} is a PDF. Read each message's files in generateText(), and set acceptsFiles: true on the object.`;
      throw Object.assign(new Error(message), { retryable: false });
    }
    if (request.system) messages.unshift({ role: 'system', content: request.system });
    const asked: CustomModelRequest = {
      messages,
      tools: request.tools.length > 0 ? request.tools : undefined,
      schema: request.schema?.json,
      ...request.settings,
      signal,
    };
    Object.defineProperty(asked, 'declared', { value: request.declared });
    const forward: CustomModelRequest['forward'] = (real, config) =>
      new RelayRun(signal).forward(request, real, config);
    const reply = await settingsOf(llm).during(() =>
      llm.generateText(Object.defineProperty(asked, 'forward', { value: forward })),
    );
    const text = reply?.text ?? (reply?.toolCalls && '');
    if (typeof text !== 'string')
      throw new TypeError(`generateText() must give { text } or { toolCalls }, not ${show(reply)}.`);
    const calls = (reply.toolCalls ?? []).map((call) => {
      return { id: toText(call.id), name: toText(call.name), arguments: toText(call.arguments) };
    });
    const usage = toUsage(reply.usage);
    return { text, calls, finishReason: reply.finishReason, usage, raw: reply.raw };
  };
}
