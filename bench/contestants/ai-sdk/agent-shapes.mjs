import { readFile } from 'node:fs/promises';
import { createOpenAI } from '@ai-sdk/openai';
import { generateText, jsonSchema as fromJson, Output, tool, ToolLoopAgent } from 'ai';

export { connect as stream } from './stream.mjs';

const settingsOf = ({ baseUrl, apiKey, model, instructions }) => ({
  model: createOpenAI({ baseURL: baseUrl, apiKey }).chat(model),
  instructions,
});
/** With a JSON Schema, the SDK parses the answer and validates nothing. */
const schemaOf = ({ zodSchema, jsonSchema }) => zodSchema ?? fromJson(jsonSchema);

export async function converse(endpoint, messages) {
  const settings = settingsOf(endpoint);
  const reply = async () => {
    const { text } = await generateText({ ...settings, messages });
    messages.push({ role: 'assistant', content: text });
    return text;
  };
  await reply();
  return (content) => {
    messages.push({ role: 'user', content });
    return reply();
  };
}

export function answer(endpoint) {
  const settings = settingsOf(endpoint);
  return async (prompt) => (await generateText({ ...settings, prompt })).text;
}

export function see(endpoint) {
  const ask = answer(endpoint);
  return async (text, { path, url }) => {
    const image = { type: 'file', mediaType: 'image/png', data: url ?? (await readFile(path)) };
    return ask([{ role: 'user', content: [{ type: 'text', text }, image] }]);
  };
}

export function typed(endpoint, schema) {
  const settings = { ...settingsOf(endpoint), output: Output.object({ schema: schemaOf(schema) }) };
  return async (prompt) => (await generateText({ ...settings, prompt })).output;
}

/** The provider is made once. */
export function perRequest(endpoint, schema, tools) {
  const settings = settingsOf(endpoint);
  const declare = ({ name, description, execute, ...parameters }) => [
    name,
    tool({ description, inputSchema: schemaOf(parameters), execute }),
  ];
  return async (prompt) => {
    const agent = new ToolLoopAgent({
      ...settings,
      output: Output.object({ schema: schemaOf(schema) }),
      tools: Object.fromEntries(tools.map(declare)),
    });
    return (await agent.generate({ prompt })).output;
  };
}
