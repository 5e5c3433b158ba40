import { createTool } from '@mastra/core/tools';
import { createAgent } from './agent.mjs';

export async function connect(endpoint, tools) {
  const entries = tools.map(({ name, description, zodSchema, execute }) => [
    name,
    createTool({ id: name, description, inputSchema: zodSchema, execute }),
  ]);
  const agent = await createAgent(endpoint, Object.fromEntries(entries));
  return async (prompt) => (await agent.generate(prompt)).text;
}
