import { promptSettings } from '../ai-sdk/model.mjs';
import { pooled } from '../pool.mjs';
import { createAgent } from './agent.mjs';

export async function live(endpoint, marked) {
  const { instructions, ...options } = promptSettings(endpoint.instructions, marked);
  const agent = await createAgent({ ...endpoint, instructions });
  return pooled(async (prompt) => (await agent.generate(prompt, options)).text);
}
