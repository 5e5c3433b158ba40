import { createHash } from 'node:crypto';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { CustomModel, CustomModelRequest, LlmConfig } from '../index';
import { readRecording, writeRecording, type Recorded, type Recording } from './recording-file';
import { finalError, lastText, quote } from './requests';

export interface RecordingOptions {
  /** `'replay'` calls no model. `'record'` replaces the file. `'auto'` records what it lacks. Default: `'replay'`. */
  mode?: 'replay' | 'record' | 'auto';
  /** The real model. Default: the one that the environment names. */
  llm?: string;
  /** How to reach it. None of this goes into the file. */
  llmConfig?: LlmConfig;
}

export interface RecordedModel extends CustomModel {
  /** The `llm` that the answers came from, if the recording names one. */
  readonly recordedFrom: string | undefined;
}

const OPTIONS = ['mode', 'llm', 'llmConfig'];
const SHORTEST_SECRET = 8;
const CREDENTIAL_HEADER = /auth|key|token|secret|passw|credential|cookie|signature|session|jwt/i;
/** How often each file has been written, so that `'record'` replaces only what was there before it. */
const writes = new Map<string, number>();

/** A model for `llm` that gives the answers that a real one gave to the same requests. */
export function recordedModel(file: string | URL, options: RecordingOptions = {}): RecordedModel {
  const { mode = 'replay', llm, llmConfig } = options;
  if (
    !['replay', 'record', 'auto'].includes(mode) ||
    Object.keys(options).some((key) => !OPTIONS.includes(key))
  ) {
    throw new TypeError("recordedModel() takes { mode: 'replay' | 'record' | 'auto', llm, llmConfig }.");
  }
  const path = file instanceof URL ? fileURLToPath(file) : resolve(file);
  const stored = readRecording(path);
  if (!stored && mode === 'replay')
    throw new Error(`There is no recording at ${path}. Make one with mode: 'record'.`);
  const recording = stored && mode !== 'record' ? stored : { model: llm, answers: [] };
  const refuseOtherModel = ({ model }: Recording): void => {
    if (llm === undefined || model === undefined || model === llm) return;
    throw finalError(
      `${path} was recorded from ${model}, not ${llm}. Replace it with mode: 'record', or choose another path.`,
    );
  };
  if (mode === 'auto') refuseOtherModel(recording);
  const writesBefore = writes.get(path);
  const store = (answer: Recorded): void => {
    const replaces = mode === 'record' && writes.get(path) === writesBefore;
    // Another model may have added to the file.
    const current = (replaces ? undefined : readRecording(path)) ?? { model: llm, answers: [] };
    refuseOtherModel(current);
    writeRecording(path, { model: current.model, answers: [...current.answers, answer] });
    writes.set(path, (writes.get(path) ?? 0) + 1);
  };

  const apiKey = llmConfig?.apiKey;
  const keys = new Set<unknown>([apiKey]);
  const noteKey = (key: string): string => (keys.add(String(key).trim()), key);
  const config =
    typeof apiKey === 'function' ? { ...llmConfig, apiKey: async () => noteKey(await apiKey()) } : llmConfig;

  // The same request may have had different answers, as when the first was refused.
  const unplayed = new Map<string, Recorded[]>();
  for (const answer of recording.answers) {
    const key = keyOf(answer.request);
    const earlier = (unplayed.get(key) ?? []).filter((one) => !isBlankAfterTool(one));
    unplayed.set(key, [...earlier, answer]);
  }
  return {
    recordedFrom: recording.model,
    acceptsFiles: true,
    async generateText(given) {
      const mask = maskerOf(llmConfig, keys);
      const request = mask(essenceOf(given));
      const known = unplayed.get(keyOf(request));
      if (known) return (known.length > 1 ? known.shift() : known[0])!.reply;
      if (mode === 'replay') {
        throw finalError(
          `No answer is recorded in ${path} for ${quote(mask(lastText(given)))}. Record it with mode: 'auto' or 'record'.`,
        );
      }
      const { raw, ...reply } = await given.forward!(llm, config);
      // A function has given its key only now.
      store(maskerOf(llmConfig, keys)({ request, reply }));
      return { ...reply, raw };
    },
  };
}

/** The request that follows such a reply is another one, so a later answer to the same request takes its place. */
function isBlankAfterTool({ request, reply }: Recorded): boolean {
  const isBlank = !reply.text?.trim() && !reply.toolCalls?.length && !reply.finishReason;
  return isBlank && (request as CustomModelRequest).messages.at(-1)?.role === 'tool';
}

/** What decides the answer, with each image and PDF as its digest. */
function essenceOf(request: CustomModelRequest): object {
  const {
    messages,
    tools: sentTools,
    schema: sentSchema,
    declared,
    signal: _,
    serviceTier: _tier,
    ...settings
  } = request;
  const schema = declared?.schema ?? sentSchema;
  const tools = sentTools?.map((tool, at) => ({
    ...tool,
    parameters: declared?.parameters[at] ?? tool.parameters,
  }));
  const digest = (url: string): string => `sha256:${createHash('sha256').update(url).digest('hex')}`;
  const said = messages.map((message) => ({
    ...message,
    images: message.images?.map(digest),
    files: message.files?.map((file) => ('url' in file ? { ...file, url: digest(file.url) } : file)),
  }));
  return { messages: said, tools, schema, ...settings };
}

/** The order of the settings does not count. */
function keyOf(request: unknown): string {
  return JSON.stringify(Object.entries(request as object).toSorted(([a], [b]) => (a < b ? -1 : 1)));
}

/** A key can get into a prompt, a tool's result or an answer, and recordings get committed. */
function maskerOf(config: LlmConfig | undefined, keys: Set<unknown>): <T>(value: T) => T {
  const fromEnvironment = Object.entries(process.env).filter(([name]) => /_(API_KEY|TOKEN)$/.test(name));
  const given = [
    ...keys,
    ...Object.entries(config?.headers ?? {})
      .filter(([name]) => CREDENTIAL_HEADER.test(name))
      .map(([, value]) => value.split(' ').at(-1)),
  ];
  const secrets = [...given, ...fromEnvironment.map(([, value]) => value)].filter(
    (secret): secret is string => typeof secret === 'string' && secret.length >= SHORTEST_SECRET,
  );
  const mask = (_: string, value: unknown): unknown =>
    typeof value === 'string'
      ? secrets.reduce((text, secret) => text.replaceAll(secret, '[redacted]'), value)
      : value;
  return (value) => JSON.parse(JSON.stringify(value, mask));
}
