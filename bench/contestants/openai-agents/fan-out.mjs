import { Agent, OpenAIChatCompletionsModel, Runner } from '@openai/agents';
import { OpenAI } from 'openai';
import { pooled } from '../pool.mjs';

export function connect({ baseUrl, apiKey, model, instructions }) {
  const chat = new OpenAIChatCompletionsModel(new OpenAI({ baseURL: baseUrl, apiKey }), model);
  const agent = new Agent({ name: 'support', instructions, model: chat });
  const runner = new Runner({ tracingDisabled: true });
  return pooled(async (prompt) => (await runner.run(agent, prompt)).finalOutput);
}
