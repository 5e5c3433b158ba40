import { generateText, isStepCount, tool } from 'ai';
import { createModel } from './model.mjs';

export async function connect({ instructions, ...endpoint }, tools) {
  const settings = {
    model: await createModel(endpoint),
    instructions,
    tools: Object.fromEntries(
      tools.map(({ name, description, zodSchema, execute }) => [
        name,
        tool({ description, inputSchema: zodSchema, execute }),
      ]),
    ),
    stopWhen: isStepCount(5),
  };
  return async (prompt) => (await generateText({ ...settings, prompt })).text;
}
