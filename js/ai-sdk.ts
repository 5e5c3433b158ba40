// Calls a language model of the AI SDK. Its specification is all that is needed, so the SDK is not imported.
import { toPrompt, type Part } from './ai-sdk-prompt';
import type { ModelReply } from './generated/wire';
import { isObject, toText } from './json';
import { toUsage, type Exchange, type ModelRequest } from './model-exchange';
import { notice } from './terminal';

/** A language model of the AI SDK, such as `openai('gpt-4o')`, of specification v2 or later. */
export interface AiSdkModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

/** From v3 on, a count is an object and so is the finish reason. */
type Count = number | { total?: number } | undefined;

interface Result {
  content: Part[];
  finishReason?: string | { unified: string; raw?: string };
  usage?: { inputTokens: Count; outputTokens: Count };
  warnings?: { type: string; setting?: string; feature?: string }[];
}

interface StreamPart extends Part, Omit<Result, 'content'> {
  id?: string;
  delta?: string;
  error?: unknown;
}

export function isAiSdkModel(value: unknown): value is AiSdkModel {
  return (
    isObject(value) &&
    versionOf(value) >= 2 &&
    [value.doGenerate, value.doStream].every((one) => typeof one === 'function')
  );
}

function versionOf(model: { specificationVersion?: unknown }): number {
  return Number(/^v(\d+)$/.exec(String(model.specificationVersion))?.[1]);
}

export function aiSdkExchange(model: AiSdkModel): Exchange {
  return async (request, signal, onText) => {
    const options = callOptions(request, versionOf(model), signal) as never;
    const result = request.stream
      ? await collect(
          (await model.doStream(options)) as { stream: ReadableStream<StreamPart> },
          signal,
          onText,
        )
      : ((await model.doGenerate(options)) as Result);
    for (const { type, setting, feature = setting } of result.warnings ?? []) {
      if (!type.startsWith('unsupported') || !feature) continue;
      notice(
        `llm.${model.modelId}.${feature}`,
        `The model ${model.modelId} does not support ${feature}, so it has no effect.`,
      );
    }
    return toReply(result);
  };
}

function callOptions(request: ModelRequest, version: number, abortSignal: AbortSignal): object {
  const { schema, tools } = request;
  // These two send a schema as strict unless told otherwise, and one that is not is then refused.
  const strictness = schema && { strictJsonSchema: schema.strict };
  return {
    prompt: toPrompt(request, version),
    temperature: request.temperature ?? undefined,
    maxOutputTokens: request.maxTokens ?? undefined,
    ...(schema && {
      responseFormat: { type: 'json', name: schema.name, schema: schema.json },
      providerOptions: { openai: strictness, azure: strictness },
    }),
    ...(tools.length > 0 && {
      toolChoice: { type: 'auto' },
      tools: tools.map(({ name, description, parameters }) => {
        return { type: 'function', name, description, inputSchema: parameters };
      }),
    }),
    abortSignal,
  };
}

/** Reads a stream into what `doGenerate()` would have given. */
async function collect(
  { stream }: { stream: ReadableStream<StreamPart> },
  signal: AbortSignal,
  onText: ((text: string) => void) | undefined,
): Promise<Result> {
  const result: Result = { content: [] };
  const blocks = new Map<string, Part>();
  const read = (part: StreamPart): void => {
    const [type, stage] = part.type.split('-');
    if (part.type === 'error') throw part.error;
    if (part.type === 'stream-start') result.warnings = part.warnings;
    else if (part.type === 'finish')
      Object.assign(result, { finishReason: part.finishReason, usage: part.usage });
    else if (part.type === 'tool-call' || part.type === 'custom') result.content.push(part);
    else if ((type === 'text' || type === 'reasoning') && stage !== 'file') {
      let block = stage === 'start' ? undefined : blocks.get(type + part.id);
      if (!block) {
        blocks.set(type + part.id, (block = { type, text: '' }));
        result.content.push(block);
      }
      block.text += part.delta ?? '';
      block.providerMetadata = part.providerMetadata ?? block.providerMetadata;
      if (type === 'text' && part.delta) onText?.(part.delta);
    }
  };
  await stream.pipeTo(new WritableStream({ write: read }), { signal });

  // A provider whose server hung up early still sends a finish, but with no reason.
  const { finishReason: reason = 'unknown' } = result;
  if (typeof reason === 'string' ? reason === 'unknown' : reason.unified === 'other' && !reason.raw) {
    throw new Error('The stream ended before the answer did.');
  }
  return result;
}

function toReply({ content, finishReason, usage }: Result): ModelReply {
  const total = (count: Count): unknown => (isObject(count) ? count.total : count);
  // What the provider ran itself is not ours to run, or to answer.
  const parts = content.filter(({ type, providerExecuted }) => {
    return !providerExecuted && ['text', 'reasoning', 'tool-call', 'custom'].includes(type);
  });
  const hasMore = parts.some(({ type, providerMetadata }) => providerMetadata || type === 'reasoning');
  return {
    text: parts.map((part) => (part.type === 'text' ? part.text : '')).join(''),
    calls: parts
      .filter((part) => part.type === 'tool-call')
      .map((part) => ({
        id: toText(part.toolCallId),
        name: toText(part.toolName),
        arguments: toText(part.input),
      })),
    finishReason: typeof finishReason === 'string' ? finishReason : finishReason?.unified,
    usage: toUsage(total(usage?.inputTokens), total(usage?.outputTokens)),
    raw: hasMore ? parts : undefined,
  };
}
