import type { CustomModelRequest } from '../index';

/** The prompt, or the tool's result, that the model is to answer. */
export function lastText({ messages }: CustomModelRequest): string {
  return messages.at(-1)?.content ?? '';
}

export function quote(text: string): string {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text);
}

/** Asking again would only hide the mistake. */
export function finalError(message: string): Error {
  return Object.assign(new Error(message), { retryable: false });
}
