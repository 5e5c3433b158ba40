// Report entries and errors, in a form that another process can read back.
import { withBill } from '../shared/usage';
import { giveItems, giveSteps } from '../report/entries';
import { PraisonError } from '../shared/errors';
import type { ErrorCode, PackedPrompt } from '../generated/wire';
import { isError } from '../shared/json';
import { markParsed } from '../outside-data';
import { Entry, type TaskOutput } from '../report/report';
import { decode, encodeLoosely, type Encoded } from '../team/resume/codec';
import { PromptReader, PromptWriter } from '../report/shared-prompt';

/** An error's class does not travel, and nor do its fields that are objects: a client's error can hold its key. */
export type SentThrown = { value: Encoded } | { fields: Record<string, unknown> };

export interface SentError {
  code: ErrorCode;
  message: string;
  status?: number;
  requestId?: string;
  suggestedCalls?: PraisonError['suggestedCalls'];
  cause?: SentThrown;
}

type Plain = Partial<Omit<TaskOutput, 'parsed' | 'error' | 'items' | 'steps' | 'failures'>>;
export type SentEntry = Plain & {
  sharedPrompt?: PackedPrompt;
  parsed?: Encoded;
  error?: SentError;
  items?: SentEntry[];
  steps?: SentEntry[];
  failures?: SentEntry[];
};

export function sendThrown(thrown: unknown): SentThrown {
  if (!isError(thrown)) return { value: encodeLoosely(thrown) };
  const { name, message, stack } = thrown;
  const simple = Object.entries(thrown).filter(([, value]) =>
    ['string', 'number', 'boolean'].includes(typeof value),
  );
  return { fields: { ...Object.fromEntries(simple), name, message, stack } };
}

export function receiveThrown(sent: SentThrown): unknown {
  if ('value' in sent) return decode(sent.value);
  const { name, message, stack, ...rest } = sent.fields;
  const error = Object.assign(new Error(String(message)), rest, { stack });
  return Object.defineProperty(error, 'name', { value: name, writable: true, configurable: true });
}

export function sendError(error: PraisonError): SentError {
  const { code, message, status, requestId, suggestedCalls } = error;
  return {
    code,
    message,
    status,
    requestId,
    suggestedCalls,
    cause: 'cause' in error ? sendThrown(error.cause) : undefined,
  };
}

export function receiveError({ code, message, cause, ...details }: SentError): PraisonError {
  return new PraisonError(code, message, {
    ...details,
    ...(cause && { cause: receiveThrown(cause) }),
  });
}

/** What a new `Entry` has already is left out. */
export function sendEntry(
  entry: TaskOutput,
  prompts: PromptWriter = new PromptWriter(),
  items: TaskOutput[] | undefined = entry.items,
): SentEntry {
  const { name, agent, startMs, durationMs, index, status, attempts, error, counts } = entry;
  return {
    name,
    agent,
    model: entry.model,
    plan: entry.plan,
    critiques: entry.critiques,
    sources: entry.sources,
    index,
    group: entry.group,
    ...prompts.pack(entry),
    counts,
    startMs: Math.round(startMs * 1e3) / 1e3,
    durationMs: Math.round(durationMs * 1e3) / 1e3,
    raw: items ? undefined : entry.raw,
    parsed: items || entry.steps || entry.parsed === undefined ? undefined : encodeLoosely(entry.parsed),
    status: status === 'completed' ? undefined : status,
    attempts: attempts === 1 ? undefined : attempts,
    cached: entry.cached || undefined,
    resumed: entry.resumed || undefined,
    faults: entry.faults.length > 0 ? entry.faults : undefined,
    usage: entry.usage.requests > 0 ? entry.usage : undefined,
    error: error && sendError(error),
    items: items?.map((item) => sendEntry(item, prompts)),
    steps: entry.steps?.map((step) => sendEntry(step, prompts)),
    failures: entry.failures?.map((item) => sendEntry(item, prompts)),
  };
}

export function receiveEntry(
  { sharedPrompt, parsed, error, items, steps, failures, ...plain }: SentEntry,
  prompts: PromptReader = new PromptReader(),
): Entry {
  const entry: Entry = Object.assign(new Entry('', undefined, '', 0, 0), plain);
  const receive = (item: SentEntry): Entry => receiveEntry(item, prompts);
  if (plain.usage) entry.usage = withBill(plain.usage);
  if (sharedPrompt) prompts.unpack(entry, sharedPrompt);
  if (parsed !== undefined) markParsed((entry.parsed = decode(parsed)), entry.raw);
  if (error) entry.error = receiveError(error);
  if (items) giveItems(entry, items.map(receive));
  if (steps) giveSteps(entry, steps.map(receive));
  if (failures) entry.failures = failures.map(receive);
  return entry;
}
