// What `chat()`, `start()` and `stream()` take.
import { resolve } from 'node:path';
import { optionError } from '../shared/errors';
import type { GivenSource } from '../generated/addon';
import type { Message, WebSource } from '../generated/wire';
import { isObject } from '../shared/json';
import type { CallerOptions } from '../native/caller';
import { callerChecks } from '../stores/sessions';
import { callable, checkOptions, flag, listOf, name, show, type Checks } from '../shared/options';
import { runChecks, type RunOptions } from '../shared/run-options';
import { notice } from '../shared/terminal';

export type ContentPart =
  | { type: 'text'; text: string }
  | { type: 'image'; url: string }
  | { type: 'image'; path: string }
  | { type: 'image_url'; image_url: { url: string } }
  | { type: 'file'; url: string }
  | { type: 'file'; path: string };

export interface PromptMessage {
  role: 'system' | 'user' | 'assistant';
  content: string | readonly ContentPart[];
}

/** Text, or messages that end with the user's. */
export type Prompt = string | readonly PromptMessage[];

export interface ChatOptions extends RunOptions, CallerOptions {
  /** PDFs, images and text files for the last message: paths, URLs or data URLs. */
  attachments?: readonly string[];
  /** With `web`: called with the pages that the answer rests on, before the call ends. */
  onSources?: (sources: WebSource[]) => void;
}

export interface StreamOptions extends ChatOptions {
  /** Yield typed events in place of text: text, tool calls and their results, and the usage. */
  events?: boolean;
}

const chatChecks: Checks<ChatOptions> = {
  ...runChecks,
  ...callerChecks,
  attachments: listOf('URLs or paths', name),
  onSources: callable,
};
const streamChecks: Checks<StreamOptions> = { ...chatChecks, events: flag };

const URL_START = /^(https?:\/\/|data:)/i;

export interface Question {
  /** They end with the user's. */
  turns: (Message & { sources?: GivenSource[] })[];
  system: string;
  onSources?: ChatOptions['onSources'];
}

/** Also checks the options. */
export function readPrompt(agent: string, method: string, prompt: unknown, options?: ChatOptions): Question {
  const refuse = (why: string): Error => optionError(`Agent "${agent}": ${method} ${why}.`);
  // With only a notice, its user's turns would go to the agent's own history.
  if (isObject(options) && options.session) throw refuse('takes no session. Use chat(), or give a sessionId');
  if (options !== undefined)
    checkOptions(method, undefined, options, method === 'stream()' ? streamChecks : chatChecks);
  const attached = options?.attachments?.map((given) => {
    return { location: URL_START.test(given) ? given : resolve(given), isImage: false };
  });
  if (typeof prompt === 'string' && prompt.trim())
    return {
      turns: [{ role: 'user', text: prompt.toWellFormed(), sources: attached }],
      system: '',
      onSources: options?.onSources,
    };
  if (!Array.isArray(prompt)) throw refuse(`needs a prompt, not ${show(prompt)}`);

  const turns: Question['turns'] = [];
  const system: string[] = [];
  for (const message of prompt) {
    const { role, content } = isObject(message) ? message : { role: undefined, content: undefined };
    const parts = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
    if ((role !== 'user' && role !== 'assistant' && role !== 'system') || !Array.isArray(parts)) {
      throw refuse(
        `takes messages with a role (system, user or assistant) and content, not ${show(message)}`,
      );
    }
    const texts: string[] = [];
    const sources: GivenSource[] = [];
    for (const part of parts) {
      const url = part?.url ?? part?.image_url?.url;
      const isImage = part?.type !== 'file';
      if (part?.detail ?? part?.image_url?.detail)
        notice('image.detail', "An image's own detail has no effect. Set the agent's vision option.");
      if (part?.type === 'text' && typeof part.text === 'string') texts.push(part.text);
      else if (role !== 'user' || !/^(image|image_url|file)$/.test(part?.type))
        throw refuse(`cannot send this part of type ${show(part?.type)} in a message of the ${role}`);
      else if (typeof part.path === 'string') sources.push({ location: resolve(part.path), isImage });
      // A URL often comes from someone else, and must not be able to name a file here.
      else if (URL_START.test(url)) sources.push({ location: url, isImage });
      else {
        const what = isImage ? 'an image' : 'a file part';
        throw refuse(`needs an http, https or data URL for ${what}, not ${show(url)}. For a file, use path`);
      }
    }
    if (role === 'system') system.push(...texts);
    else turns.push({ role, text: texts.join('\n\n').toWellFormed(), sources });
  }
  const last = turns.at(-1);
  if (last?.role !== 'user') throw refuse("needs messages that end with the user's");
  last.sources?.push(...(attached ?? []));
  if (!last.text.trim() && !last.sources?.length)
    throw refuse('needs text or an image or a file in the last message');
  return { turns, system: system.join('\n\n'), onSources: options?.onSources };
}
