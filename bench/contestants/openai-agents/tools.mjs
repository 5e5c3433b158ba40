import { Runner, tool } from '@openai/agents';
import { createAgent } from './agent.mjs';

export async function connect(endpoint, tools) {
  const agent = await createAgent(
    endpoint,
    tools.map(({ name, description, zodSchema, execute }) =>
      tool({ name, description, parameters: zodSchema, execute }),
    ),
  );
  const runner = new Runner({ tracingDisabled: true });
  return async (prompt) => (await runner.run(agent, prompt)).finalOutput;
}
