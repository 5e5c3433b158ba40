import { Runner } from '@openai/agents';
import { createAgent } from './agent.mjs';

export async function connect(endpoint) {
  const agent = await createAgent(endpoint);
  const runner = new Runner({ tracingDisabled: true });
  return async (prompt, onText) => {
    const result = await runner.run(agent, prompt, { stream: true });
    for await (const text of result.toTextStream()) onText(text);
    await result.completed;
  };
}
