// What `chat()`, `start()` and `stream()` take.
import { resolve } from 'node:path';
import { optionError } from '../shared/errors';
import type { Message } from '../generated/wire';
import { isObject } from '../shared/json';
import { show } from '../shared/options';
import { notice } from '../shared/terminal';

export type ContentPart =
  | { type: 'text'; text: string }
  | { type: 'image'; url: string }
  | { type: 'image'; path: string }
  | { type: 'image_url'; image_url: { url: string } };

export interface PromptMessage {
  role: 'system' | 'user' | 'assistant';
  content: string | readonly ContentPart[];
}

/** Text, or messages that end with the user's. */
export type Prompt = string | readonly PromptMessage[];

export interface Question {
  /** They end with the user's. Images may be paths. */
  turns: Message[];
  system: string;
}

export function readPrompt(owner: string, prompt: unknown): Question {
  const refuse = (why: string): Error => optionError(`${owner} ${why}.`);
  if (typeof prompt === 'string' && prompt.trim())
    return { turns: [{ role: 'user', text: prompt.toWellFormed() }], system: '' };
  if (!Array.isArray(prompt)) throw refuse(`needs a prompt, not ${show(prompt)}`);

  const turns: Message[] = [];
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
    const images: string[] = [];
    for (const part of parts) {
      const url = part?.url ?? part?.image_url?.url;
      if (part?.detail ?? part?.image_url?.detail)
        notice('image.detail', "An image's own detail has no effect. Set the agent's vision option.");
      if (part?.type === 'text' && typeof part.text === 'string') texts.push(part.text);
      else if (role !== 'user' || !/^image(_url)?$/.test(part?.type))
        throw refuse(`cannot send this part of type ${show(part?.type)} in a message of the ${role}`);
      else if (typeof part.path === 'string') images.push(resolve(part.path));
      // A URL often comes from someone else, and must not be able to name a file here.
      else if (/^(https?:\/\/|data:)/i.test(url)) images.push(url);
      else
        throw refuse(`needs an http, https or data URL for an image, not ${show(url)}. For a file, use path`);
    }
    if (role === 'system') system.push(...texts);
    else turns.push({ role, text: texts.join('\n\n').toWellFormed(), images });
  }
  const last = turns.at(-1);
  if (last?.role !== 'user') throw refuse("needs messages that end with the user's");
  if (!last.text.trim() && !last.images?.length) throw refuse('needs text or an image in the last message');
  return { turns, system: system.join('\n\n') };
}
