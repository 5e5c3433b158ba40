// A `chat()` whose history is in a `Session` object, and not in the agent. It is loaded at its first use.
import { optionError } from '../shared/errors';
import type { HeldSession } from './held-session';
import type { ChatOptions, Prompt, PromptMessage, Question } from './prompt';

interface Answerer {
  readonly name: string;
  start(prompt: Prompt, options: ChatOptions): Promise<string>;
}

/** `start()` keeps no turn, and the session's id keeps the agent's own history and other users' memory out. */
export function answerFor(
  agent: Answerer,
  { id, metadata }: HeldSession,
  messages: Prompt,
  options?: ChatOptions,
): Promise<string> {
  if ((options?.sessionId ?? id) !== id)
    throw optionError(`Agent "${agent.name}": chat() was given a session, and the sessionId of another.`);
  return agent.start(messages, { ...options, sessionId: id, context: options?.context ?? metadata });
}

/** Answers after the session's messages, and adds the turn to them. */
export async function chatIn(
  agent: Answerer,
  session: HeldSession,
  prompt: Prompt,
  { turns }: Question,
  options: ChatOptions,
): Promise<string> {
  const system = session.systemText();
  const messages: PromptMessage[] = [
    ...(system ? [{ role: 'system', content: system } as const] : []),
    ...(await session.getMessages(session.id)),
    ...(typeof prompt === 'string' ? [{ role: 'user', content: prompt } as const] : prompt),
  ];
  const answer = await answerFor(agent, session, messages, options);
  const asked = turns.map(({ role, text }) => ({ role, content: text }));
  await session.saveMessages(session.id, [...asked, { role: 'assistant', content: answer }]);
  return answer;
}
