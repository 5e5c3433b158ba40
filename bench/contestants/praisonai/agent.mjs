import { Agent } from '../../../dist/index.mjs';

export function createAgent({ format, baseUrl, apiKey, model, instructions }, options) {
  const choice = {
    chat: { llm: model },
    responses: { llm: model, api: 'responses' },
    anthropic: { llm: `anthropic/${model}` },
    gemini: { llm: `google/${model}` },
  }[format];
  return new Agent({ instructions, baseUrl, apiKey, verbose: false, ...choice, ...options });
}
