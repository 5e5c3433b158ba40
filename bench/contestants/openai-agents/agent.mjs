import { Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel } from '@openai/agents';
import { OpenAI } from 'openai';
import { createModel } from '../ai-sdk/model.mjs';

async function modelFor(endpoint) {
  const Model = { chat: OpenAIChatCompletionsModel, responses: OpenAIResponsesModel }[endpoint.format];
  if (Model)
    return new Model(new OpenAI({ baseURL: endpoint.baseUrl, apiKey: endpoint.apiKey }), endpoint.model);
  const { aisdk } = await import('@openai/agents-extensions/ai-sdk');
  return aisdk(await createModel(endpoint));
}

export async function createAgent({ instructions, ...endpoint }, tools) {
  return new Agent({ name: 'support', instructions, model: await modelFor(endpoint), tools });
}
