import { createAgent } from './agent.mjs';

export async function connect(endpoint) {
  const agent = await createAgent(endpoint);
  return async (prompt, onText) => {
    for await (const text of (await agent.stream(prompt)).textStream) onText(text);
  };
}
