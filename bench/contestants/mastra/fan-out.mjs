import { createOpenAI } from '@ai-sdk/openai';
import { Agent } from '@mastra/core/agent';
import { noopLogger } from '@mastra/core/logger';
import { pooled } from '../pool.mjs';

export function connect({ baseUrl, apiKey, model, instructions }) {
  const chat = createOpenAI({ baseURL: baseUrl, apiKey }).chat(model);
  const agent = new Agent({ id: 'support', name: 'support', instructions, model: chat });
  // Its default logger prints every 429 in full.
  // oxlint-disable-next-line no-underscore-dangle
  agent.__setLogger(noopLogger);
  return pooled(async (prompt) => (await agent.generate(prompt)).text);
}
