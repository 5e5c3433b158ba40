import { createAgent } from './agent.mjs';

export function connect(endpoint) {
  const agent = createAgent(endpoint, { stream: true });
  return async (prompt, onText) => {
    for await (const text of agent.stream(prompt)) onText(text);
  };
}
