// What an agent needs of a `Session` object: a conversation that the user's code holds.
import type { DbAdapter } from '../stores/db/adapter';
import { isObject } from '../shared/json';
import { withMethods, type Check } from '../shared/options';

export interface HeldSession extends DbAdapter {
  readonly id: string;
  /** Tools get it as `context`, in a `chat()` that is given the session. */
  readonly metadata: Record<string, unknown>;
  /** @internal What follows an agent's instructions. */
  systemText(): string;
}

export const heldSessionCheck: Check = withMethods('a Session', 'systemText', 'getMessages', 'saveMessages');

/** Each message that `getMessagesForLLM()` gave, with its session. A copy of the list keeps them. */
export const sessionOfMessage: WeakMap<object, HeldSession> = new WeakMap();

/** The session whose history `prompt` already is. */
export function sessionQuotedBy(prompt: unknown): HeldSession | undefined {
  if (!Array.isArray(prompt)) return undefined;
  return (
    prompt.map((message) => isObject(message) && sessionOfMessage.get(message)).find(Boolean) || undefined
  );
}
