// A conversation in the form that the AI SDK's language models take.
import { isObject, merged, parseExactly, toJson, withRawIntegers } from '../shared/json';
import type { ModelRequest, Turn } from './model-exchange';

/** A piece of a model's answer. */
export interface Part {
  type: string;
  text?: string;
  toolCallId?: string;
  toolName?: string;
  input?: unknown;
  providerExecuted?: boolean;
  /** Signatures and the like, which go back as `providerOptions`. */
  providerMetadata?: unknown;
}

/** `mark` is the `providerOptions` of a cache breakpoint, for a model that takes them. */
export function toPrompt(
  { system, turns, settings, breakpoints }: ModelRequest,
  version: number,
  mark: object | undefined,
): object[] {
  const marked = (parts: object[], isDue = true): object[] => {
    const last: { providerOptions?: object } | undefined = parts.at(-1);
    if (!mark || !isDue || !last) return parts;
    return [...parts.slice(0, -1), { ...last, providerOptions: merged(last.providerOptions ?? {}, mark) }];
  };
  const { imageDetail } = settings;
  const providerOptions = imageDetail ? { openai: { imageDetail } } : undefined;
  const contentOf = (turn: Turn, at: number): object[] => {
    if (turn.role === 'assistant') return assistantContent(turn);
    if (turn.role === 'tool') {
      return turn.results.map(({ id, name, text, failed }) => {
        const output = { type: failed ? 'error-text' : 'text', value: text };
        return { type: 'tool-result', toolCallId: id, toolName: name, output };
      });
    }
    const files = turn.attachments.map((one) =>
      typeof one === 'string'
        ? { ...filePart(one, version), providerOptions }
        : { ...filePart(one.url, version), mediaType: 'application/pdf', filename: one.name },
    );
    const shared = at === 0 && (mark || files.length > 0) && breakpoints.shared;
    if (!shared) return [{ type: 'text', text: turn.text }, ...files];
    const [start, own] = [turn.text.slice(0, shared), turn.text.slice(shared)];
    return [
      ...marked([...(breakpoints.files ? files : []), { type: 'text', text: start }]),
      ...(own.trim() ? [{ type: 'text', text: own }] : []),
      ...(breakpoints.files ? [] : files),
    ];
  };
  const messages = turns.map((turn, at) => {
    return { role: turn.role, content: marked(contentOf(turn, at), breakpoints.turns.includes(at)) };
  });
  if (!system) return messages;
  return [...marked([{ role: 'system', content: system }], breakpoints.shared === 0), ...messages];
}

/** Claude's thinking is valid only after the very prompt that it followed, so finished exchanges go without it. */
export function withoutEarlierReasoning(request: ModelRequest): ModelRequest {
  const question = request.turns.findLastIndex(({ role }) => role === 'user');
  const turns = request.turns.map((turn, at) => (at < question ? { ...turn, raw: undefined } : turn));
  return { ...request, turns };
}

function assistantContent({ text, calls = [], raw }: Turn & { role: 'assistant' }): object[] {
  const parts: Part[] = (raw as Part[] | undefined) ?? [
    { type: 'text', text },
    ...calls.map(() => ({ type: 'tool-call' })),
  ];
  // The engine may have given a call another id.
  const unsent = [...calls];
  return parts
    .filter((part) => part.type !== 'text' || part.text || part.providerMetadata)
    .map(({ providerMetadata: providerOptions, ...part }) => {
      const call = part.type === 'tool-call' && unsent.shift();
      const fields = call && { toolCallId: call.id, toolName: call.name, input: inputOf(call.arguments) };
      return { ...part, ...fields, providerOptions };
    });
}

/** Providers refuse a history with arguments that are not an object. */
function inputOf(json: string): object {
  try {
    const input = parseExactly(json);
    if (!isObject(input)) return {};
    // Where a long integer cannot be written as a number, its digits matter more than its type.
    return 'rawJSON' in JSON ? (withRawIntegers(input) as object) : JSON.parse(toJson(input));
  } catch {
    return {};
  }
}

/** A URL is taken for an image's. */
function filePart(source: string, version: number): object {
  const inline = /^data:([^;,]+)[^,]*;base64,/i.exec(source);
  if (inline) {
    const data = source.slice(inline[0].length);
    return { type: 'file', mediaType: inline[1], data: version < 4 ? data : { type: 'data', data } };
  }
  const url = new URL(source);
  const extension = /\.(png|jpe?g|webp|gif)$/i.exec(url.pathname)?.[1]?.toLowerCase();
  const mediaType = `image/${extension?.replace('jpg', 'jpeg') ?? '*'}`;
  return { type: 'file', mediaType, data: version < 4 ? url : { type: 'url', url } };
}
