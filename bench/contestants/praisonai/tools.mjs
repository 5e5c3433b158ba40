import { tool } from '../../../dist/index.mjs';
import { createAgent } from './agent.mjs';

export function connect(endpoint, tools) {
  const agent = createAgent(endpoint, {
    stream: false,
    tools: tools.map(({ name, description, zodSchema, execute }) =>
      tool({ name, description, parameters: zodSchema, execute }),
    ),
  });
  return (prompt) => agent.start(prompt);
}
