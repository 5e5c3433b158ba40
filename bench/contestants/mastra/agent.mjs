import { Agent } from '@mastra/core/agent';
import { createModel } from '../ai-sdk/model.mjs';

export async function createAgent({ instructions, ...endpoint }, tools) {
  return new Agent({
    id: 'support',
    name: 'support',
    instructions,
    model: await createModel(endpoint),
    tools,
  });
}
