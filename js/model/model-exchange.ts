// Lets the engine read a model object's answer step by step. `src/model/own.rs` is the other half.
import type { TokenCounts } from '../shared/usage';
import type { Callable } from '../native/callbacks';
import type {
  Attachment,
  IdleLimits,
  ModelCommand,
  ModelFault,
  ModelReply,
  ModelStep,
} from '../generated/wire';
import { inScope } from '../native/scope';
import { IdleTimer } from '../shared/idle-timer';
import { isObject, isRecord } from '../shared/json';
import { count, text } from '../shared/options';
import type { GenerationSettings } from './llm-config';
import type { JsonSchema } from './schema';

/** One turn as the engine writes it. */
export type Turn =
  // Its text files are in its text.
  | { role: 'user'; text: string; attachments: Exclude<Attachment, { text: string }>[] }
  | { role: 'assistant'; text: string; calls?: ModelReply['calls']; raw?: unknown }
  | { role: 'tool'; results: { id: string; name: string; text: string; failed: boolean }[] };

export interface RequestSettings extends GenerationSettings {
  /** From the agent's `vision`. */
  imageDetail?: 'low' | 'high' | 'auto';
}

export interface ModelRequest {
  system: string;
  turns: Turn[];
  tools: { name: string; description: string; parameters: JsonSchema }[];
  schema: { name: string; json: JsonSchema; strict: boolean } | null;
  /** The schema and each tool's parameters in their own words, where those differ from what is sent. */
  declared: { schema: JsonSchema | null; parameters: (JsonSchema | null)[] } | null;
  settings: RequestSettings;
  stream: boolean;
  breakpoints: Breakpoints;
}

/** Where the parts of a request end that a provider should cache. */
export interface Breakpoints {
  /** How much of the first turn's text other rows share. At 0, only what comes before it. */
  shared: number | null;
  /** They share its attachments too. */
  files: boolean;
  /** The places of the turns that a later request goes on from. */
  turns: (number | null)[];
  /** It may be long enough to be cached. */
  isLong: boolean;
}

/** One attempt. `onText` is there when someone reads the answer as it is written, and `idle` when it has a limit. */
export type Exchange = (
  request: ModelRequest,
  signal: AbortSignal,
  onText: ((text: string) => void) | undefined,
  idle: IdleTimer | undefined,
) => Promise<ModelReply>;

interface Running {
  controller: AbortController;
  steps: AsyncGenerator<ModelStep, ModelStep>;
}

export function exchanges(exchange: Exchange): Callable<ModelCommand, ModelStep> {
  const running = new Map<number, Running>();
  return async (command, { signal }) => {
    const { id } = command;
    if (command.type === 'begin') {
      const { request, live, idle } = command;
      const controller = new AbortController();
      running.set(id, {
        controller,
        steps: stepsOf(exchange, request as ModelRequest, controller.signal, live, idle),
      });
    }
    const { controller, steps } = running.get(id) ?? {};
    let done = true;
    try {
      // The engine gives up when the run is cancelled, and when the attempt times out.
      if (command.type === 'abort') {
        controller?.abort(signal.aborted ? signal.reason : new DOMException('Timed out.', 'TimeoutError'));
        return { text: '' };
      }
      const step = await steps!.next();
      done = step.done ?? false;
      return step.value;
    } finally {
      if (done) running.delete(id);
    }
  };
}

async function* stepsOf(
  exchange: Exchange,
  request: ModelRequest,
  signal: AbortSignal,
  live: boolean,
  limits: IdleLimits | null,
): AsyncGenerator<ModelStep, ModelStep> {
  let unread = '';
  let settled = false;
  let wake: (() => void) | undefined;
  const onText = (more: string): void => {
    unread += more;
    wake?.();
  };
  const idle = limits ? new IdleTimer(limits, () => wake?.()) : undefined;
  const settle = (): void => {
    settled = true;
    idle?.stop();
    wake?.();
  };
  // An agent that a model object asks is this very request, which has its share of the budget already.
  const reply = inScope(undefined, () => exchange(request, signal, live ? onText : undefined, idle));
  reply.then(settle, settle);
  for (;;) {
    // Half of a surrogate pair waits for the other half.
    const ready = settled ? unread : unread.replace(/[\ud800-\udbff]$/, '');
    unread = unread.slice(ready.length);
    if (ready) yield { text: ready };
    else if (settled) break;
    else if (idle?.passed) yield { idle: idle.passed };
    else await new Promise<void>((resolve) => (wake = resolve));
  }
  try {
    return { reply: await reply };
  } catch (error) {
    yield { fault: faultOf(error) };
    throw error;
  }
}

/** The AI SDK's errors for a call that is wrong in itself. They do not say whether to retry. */
const MISTAKES = /^AI_(InvalidArgument|InvalidPrompt|LoadSetting|NoSuchModel|UnsupportedFunctionality)Error$/;

/** Reads the fields that the AI SDK and the providers' own SDKs put on their errors. */
function faultOf(error: unknown): ModelFault {
  if (!isObject(error)) return {};
  const status = [error.status, error.statusCode].find(
    (one) => count.test(one) && /^[45]\d\d$/.test(`${one}`),
  );
  // The AI SDK's default goes by the status alone, and the engine reads the body too.
  const byStatus = /^(408|409|429|5..)$/.test(`${status}`);
  const isDefault = status && typeof error.responseBody === 'string' && error.isRetryable === byStatus;
  const retryable = [error.retryable, isDefault ? undefined : error.isRetryable].find(
    (one) => typeof one === 'boolean',
  );
  const headers = error.responseHeaders ?? error.headers;
  const entries =
    headers instanceof Headers ? [...headers] : isObject(headers) ? Object.entries(headers) : [];
  return {
    status: status as number | undefined,
    retryable: retryable ?? (MISTAKES.test(String(error.name)) ? false : undefined),
    missingKey: error.name === 'AI_LoadAPIKeyError' || error.code === 'MISSING_API_KEY',
    headers: Object.fromEntries(entries.map(([name, value]) => [name, String(value)])),
    body: status && typeof error.responseBody === 'string' ? error.responseBody : bodyOf(error),
    requestId: [error.requestId, error.requestID].find(text.test) as string | undefined,
  };
}

/** An official SDK keeps the server's body as `error`, and an error inside a stream has only its own fields. */
function bodyOf({
  error,
  code,
  type,
  param,
  message,
  metadata,
}: Record<string, unknown>): string | undefined {
  const isKept = isRecord(error) || typeof error === 'string';
  if (!isKept && code == null && type == null) return undefined;
  try {
    return JSON.stringify(isKept ? { error } : { code, type, param, message, metadata });
  } catch {
    // It holds itself, so it did not come from a server.
    return undefined;
  }
}

export function toUsage(counts: Partial<Record<keyof TokenCounts, unknown>> | undefined): TokenCounts {
  const tokens = (value: unknown): number => (count.test(value) ? Number(value) : 0);
  return {
    inputTokens: tokens(counts?.inputTokens),
    outputTokens: tokens(counts?.outputTokens),
    cachedInputTokens: tokens(counts?.cachedInputTokens),
    cacheWriteTokens: tokens(counts?.cacheWriteTokens),
    reasoningTokens: tokens(counts?.reasoningTokens),
  };
}
