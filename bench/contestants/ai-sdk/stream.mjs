import { streamText } from 'ai';
import { createModel } from './model.mjs';

export async function connect({ instructions, ...endpoint }) {
  const model = await createModel(endpoint);
  return async (prompt, onText) => {
    for await (const text of streamText({ model, instructions, prompt }).textStream) onText(text);
  };
}
