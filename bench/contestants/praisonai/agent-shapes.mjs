import { tool } from '../../../dist/index.mjs';
import { createAgent } from './agent.mjs';

export { connect as stream } from './stream.mjs';

const whole = (endpoint, options) => createAgent(endpoint, { stream: false, ...options });
const schemaOf = ({ zodSchema, jsonSchema }) => zodSchema ?? jsonSchema;

export async function converse(endpoint, messages) {
  const agent = whole(endpoint);
  await agent.chat(messages);
  return (prompt) => agent.chat(prompt);
}

export function answer(endpoint) {
  const agent = whole(endpoint);
  return (prompt) => agent.start(prompt);
}

export function see(endpoint) {
  const agent = whole(endpoint);
  return (text, image) =>
    agent.start([
      {
        role: 'user',
        content: [
          { type: 'text', text },
          { type: 'image', ...image },
        ],
      },
    ]);
}

export function typed(endpoint, schema, tools) {
  const agent = whole(endpoint, {
    outputSchema: schemaOf(schema),
    tools: tools?.map(({ name, description, execute, ...parameters }) =>
      tool({ name, description, parameters: schemaOf(parameters), execute }),
    ),
  });
  return async (prompt) => JSON.parse(await agent.start(prompt));
}

export const perRequest = (endpoint, schema, tools) => (prompt) => typed(endpoint, schema, tools)(prompt);
