import { createOpenAI } from '@ai-sdk/openai';
import { generateText } from 'ai';
import { pooled } from '../pool.mjs';

export function connect({ baseUrl, apiKey, model, instructions }) {
  const chat = createOpenAI({ baseURL: baseUrl, apiKey }).chat(model);
  return pooled(async (prompt) => (await generateText({ model: chat, instructions, prompt })).text);
}
