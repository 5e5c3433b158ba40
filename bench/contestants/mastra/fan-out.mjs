import { createOpenAI } from '@ai-sdk/openai';
import { Agent } from '@mastra/core/agent';
import { pooled } from '../pool.mjs';

export function connect({ baseUrl, apiKey, model, instructions }) {
  const chat = createOpenAI({ baseURL: baseUrl, apiKey }).chat(model);
  const agent = new Agent({ id: 'support', name: 'support', instructions, model: chat });
  return pooled(async (prompt) => (await agent.generate(prompt)).text);
}
