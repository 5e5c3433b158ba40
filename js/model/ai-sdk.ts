// Calls a language model of the AI SDK. Its specification is all that is needed, so the SDK is not imported.
import { toPrompt, withoutEarlierReasoning, type Part } from './ai-sdk-prompt';
import type { Dialect, ModelReply } from '../generated/wire';
import type { IdleTimer } from '../shared/idle-timer';
import { isObject, longIntegers, merged, survivesAsNumber, toText } from '../shared/json';
import { toUsage, type Exchange, type ModelRequest } from './model-exchange';
import { tuningOptions } from './ai-sdk-tuning';
import { notice } from '../shared/terminal';

/** A language model of the AI SDK, such as `openai('gpt-4o')`, of specification v2 or later. */
export interface AiSdkModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

/** From v3 on, a count is an object and so is the finish reason. */
type Count = number | Partial<Record<'total' | 'cacheRead' | 'cacheWrite' | 'reasoning', number>> | undefined;

interface Result {
  content: Part[];
  finishReason?: string | { unified: string; raw?: string };
  usage?: { inputTokens: Count; outputTokens: Count; cachedInputTokens?: number; reasoningTokens?: number };
  response?: { body?: { choices?: { finish_reason?: unknown }[]; output?: OutputItem[] } };
  warnings?: { type: string; setting?: string; feature?: string }[];
}

/** An item of a Responses reply. The SDK does not pass on its status. */
type OutputItem = Partial<Record<'type' | 'status' | 'phase', string>>;

interface StreamPart extends Part, Omit<Result, 'content'> {
  id?: string;
  delta?: string;
  error?: unknown;
  rawValue?: { response?: { output?: OutputItem[] } };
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
  return async (request, signal, onText, idle) => {
    const options = callOptions(request, model, signal) as never;
    const result = request.stream
      ? await collect(
          (await model.doStream(options)) as { stream: ReadableStream<StreamPart> },
          signal,
          onText,
          idle,
        )
      : ((await model.doGenerate(options)) as Result);
    for (const { type, setting, feature = setting } of result.warnings ?? []) {
      if (!type.startsWith('unsupported') || !feature) continue;
      notice(
        `llm.${model.modelId}.${feature}`,
        `The model ${model.modelId} does not support ${feature}, so it has no effect.`,
      );
    }
    const reply = toReply(result);
    refuseRounded(reply, request, model);
    return reply;
  };
}

/** Whose rules the model's provider has for schemas. Vercel's gateway has the provider in the model's name. */
export function dialectOf({ provider, modelId }: AiSdkModel): Dialect {
  const vendor = provider === 'gateway' ? modelId : provider;
  if (vendor.includes('anthropic')) return 'anthropic';
  return vendor.includes('google') ? 'gemini' : 'openai';
}

/** Where a call's arguments are an object in the reply, the SDK has parsed them, and a long integer has lost digits. */
function refuseRounded(
  { calls, text }: ModelReply,
  { stream, schema }: ModelRequest,
  model: AiSdkModel,
): void {
  const dialect = dialectOf(model);
  const comesAsObjects =
    dialect === 'gemini' || (!stream && (dialect === 'anthropic' || model.provider.includes('bedrock')));
  if (!comesAsObjects) return;
  // The SDK may get Claude's typed answer as the arguments of a call.
  const typed = schema && dialect !== 'gemini' ? [text] : [];
  for (const json of [...calls.map((call) => call.arguments), ...typed]) {
    const long = [...longIntegers(json)].find(({ value }) => survivesAsNumber(value));
    if (!long) continue;
    const message = `${long.value} is beyond 2^53, so the AI SDK's provider may have rounded it. Ask for a string, or give the model by name.`;
    throw Object.assign(new Error(message), { retryable: false });
  }
}

function callOptions(request: ModelRequest, model: AiSdkModel, abortSignal: AbortSignal): object {
  const { schema, tools, settings } = request;
  const choice = settings.toolChoice ?? 'auto';
  const isClaude = /anthropic|claude/i.test(`${model.provider} ${model.modelId}`);
  const mark = isClaude
    ? { anthropic: { cacheControl: { type: 'ephemeral' } } }
    : writesByDefault(model)
      ? { openai: { promptCacheBreakpoint: { mode: 'explicit' } } }
      : undefined;
  return {
    prompt: toPrompt(isClaude ? withoutEarlierReasoning(request) : request, versionOf(model), mark),
    providerOptions: merged(providerOptions(request, model), tuningOptions(settings, model)),
    topP: settings.topP,
    seed: settings.seed,
    stopSequences: settings.stop,
    temperature: settings.temperature,
    maxOutputTokens: settings.maxTokens,
    ...(schema && { responseFormat: { type: 'json', name: schema.name, schema: schema.json } }),
    ...(tools.length > 0 && {
      toolChoice: typeof choice === 'string' ? { type: choice } : { type: 'tool', toolName: choice.tool },
      tools: tools.map(({ name, description, parameters }) => {
        return { type: 'function', name, description, inputSchema: parameters };
      }),
    }),
    ...(model.provider.endsWith('responses') && { includeRawChunks: true }),
    abortSignal,
  };
}

/** From 5.6 on, OpenAI's models write every prompt to their cache, at a higher price, unless told not to. */
function writesByDefault({ provider, modelId }: AiSdkModel): boolean {
  const [, major, minor = 0] = /^(?:openai\/)?gpt-(\d)(?:\.(\d+))?\b/.exec(modelId) ?? [];
  return /^(openai\.|gateway$)/.test(provider) && Number(major) * 100 + Number(minor) >= 506;
}

function providerOptions({ schema, breakpoints }: ModelRequest, model: AiSdkModel): object {
  const { provider } = model;
  const cache = breakpoints.isLong && writesByDefault(model) && { promptCacheOptions: { mode: 'explicit' } };
  // A Responses server keeps every conversation unless told not to. Vercel's gateway may call one.
  const storage = /responses$|^gateway$/.test(provider) && { store: false };
  // OpenAI's and Azure's providers send a schema as strict unless told otherwise, and one that is not is refused.
  const openai = { ...storage, ...cache, ...(schema && { strictJsonSchema: schema.strict }) };
  return { ...(storage && { xai: storage }), openai, azure: openai };
}

/** A Responses model marks its answer `final_answer`, and the remarks on the way to it otherwise or not at all. */
function phaseOf({ providerMetadata }: Part): unknown {
  const ofProviders = isObject(providerMetadata) ? Object.values(providerMetadata) : [];
  return ofProviders.filter(isObject).find((one) => one.phase)?.phase;
}

const isCommentary = (part: Part): boolean => (phaseOf(part) ?? 'final_answer') !== 'final_answer';

const isCutOff = ({ type, status, phase }: OutputItem): boolean =>
  status === 'incomplete' && type !== 'reasoning' && phase !== 'commentary';

/** The SDK's own word, unless that hides what the server said. The engine knows what each means. */
function reasonOf({ finishReason: reason, response }: Result): string | undefined {
  const output = response?.body?.output;
  const seemsWhole = ['stop', 'tool-calls'].includes(
    typeof reason === 'object' ? reason.unified : `${reason}`,
  );
  if (seemsWhole && Array.isArray(output) && output.some(isCutOff)) return 'incomplete';
  if (typeof reason === 'object') {
    return reason.unified === 'other' || reason.raw === 'pause_turn' ? reason.raw : reason.unified;
  }
  return reason === 'unknown' ? toText(response?.body?.choices?.[0]?.finish_reason) : reason;
}

/** Reads a stream into what `doGenerate()` would have given. */
async function collect(
  { stream }: { stream: ReadableStream<StreamPart> },
  signal: AbortSignal,
  onText: ((text: string) => void) | undefined,
  idle: IdleTimer | undefined,
): Promise<Result> {
  const result: Result = { content: [] };
  const blocks = new Map<string, Part>();
  const read = (part: StreamPart): void => {
    const [type, stage] = part.type.split('-');
    if (part.type === 'error') throw part.error;
    // An empty delta is a keep-alive.
    if (part.type !== 'raw' && part.delta?.trim() !== '')
      idle?.progress(type === 'reasoning' && stage !== 'end');
    if (part.type === 'stream-start') result.warnings = part.warnings;
    else if (part.rawValue?.response) result.response = { body: part.rawValue.response };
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
      if (type === 'text' && part.delta && !isCommentary(block)) onText?.(part.delta);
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

function toReply(result: Result): ModelReply {
  const { content, usage } = result;
  const [input, output] = [usage?.inputTokens, usage?.outputTokens].map((count) => {
    return typeof count === 'number' ? { total: count } : count;
  });
  // What the provider ran itself is not ours to run, or to answer.
  const parts = content.filter(({ type, providerExecuted }) => {
    return !providerExecuted && ['text', 'reasoning', 'tool-call', 'custom'].includes(type);
  });
  const hasMore = parts.some(({ type, providerMetadata }) => providerMetadata || type === 'reasoning');
  const texts = parts.filter((part) => part.type === 'text' && !isCommentary(part));
  const joined = (some: Part[]): string => some.map((part) => part.text).join('');
  return {
    text: joined(texts.some(phaseOf) ? texts.filter(phaseOf) : texts),
    reasoning: joined(parts.filter((part) => part.type === 'reasoning')),
    calls: parts
      .filter((part) => part.type === 'tool-call')
      .map((part) => ({
        id: toText(part.toolCallId),
        name: toText(part.toolName),
        arguments: toText(part.input),
      })),
    finishReason: reasonOf(result),
    usage: toUsage({
      inputTokens: input?.total,
      outputTokens: output?.total,
      cachedInputTokens: input?.cacheRead ?? usage?.cachedInputTokens,
      cacheWriteTokens: input?.cacheWrite,
      reasoningTokens: output?.reasoning ?? usage?.reasoningTokens,
    }),
    raw: hasMore ? parts : undefined,
  };
}
