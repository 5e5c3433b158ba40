import type { TokenCounts } from '../shared/usage';
import type { Attachment } from '../generated/wire';
import type { LlmConfig } from './llm-config';
import type { ModelRequest, RequestSettings } from './model-exchange';
import type { JsonSchema } from './schema';

/** A PDF has a URL or a data URL. A model object finds a text file in `content` instead. */
export type AttachedFile = { name: string; url: string } | { name: string; text: string };

export interface ChatMessage {
  role: 'system' | 'user' | 'assistant' | 'tool';
  content: string;
  /** URLs or data URLs. */
  images?: string[];
  files?: AttachedFile[];
  /** The tools that an assistant message calls. `arguments` is the text that the model wrote. */
  toolCalls?: { id: string; name: string; arguments: string }[];
  /** The call that a tool message answers. */
  toolCallId?: string;
  /** The tool that a tool message comes from. */
  name?: string;
  /** A tool message's content is an error. */
  isError?: boolean;
}

/** @internal Those of the two fields that are not empty. */
export function attachedFields(attachments: Attachment[] = []): Pick<ChatMessage, 'images' | 'files'> {
  const images = attachments.filter((one) => typeof one === 'string');
  const files = attachments
    .filter((one) => typeof one !== 'string')
    .map((one) => ('url' in one ? { name: one.name, url: one.url } : one));
  return { ...(images.length > 0 && { images }), ...(files.length > 0 && { files }) };
}

/**
 * A model that you call yourself. What it throws is retried, unless it has `retryable: false`, or a
 * `status` with which a server's reply would not be.
 */
export interface CustomModel {
  /** It reads a message's `files`. Without this a PDF is refused, so that none is left out unnoticed. */
  readonly acceptsFiles?: boolean;
  generateText(request: CustomModelRequest): CustomModelReply | PromiseLike<CustomModelReply>;
}

export interface CustomModelRequest extends RequestSettings {
  messages: ChatMessage[];
  /** Absent when there are none. */
  tools?: { name: string; description: string; parameters: JsonSchema }[];
  schema?: JsonSchema;
  signal: AbortSignal;
  /** @internal What a recording knows the schemas by. */
  declared?: ModelRequest['declared'];
  /** @internal Has a real model answer this very request. */
  forward?(llm: string | undefined, config: LlmConfig | undefined): Promise<CustomModelReply>;
}

export interface CustomModelReply {
  /** May be left out beside `toolCalls`. */
  text?: string;
  /** `arguments` is an object, or its JSON text. */
  toolCalls?: { id?: string; name: string; arguments?: unknown }[];
  /** `'length'` and `'content_filter'` fail the call. */
  finishReason?: string;
  usage?: TokenCounts;
  /** @internal The turn in its provider's own form. */
  raw?: unknown;
}
