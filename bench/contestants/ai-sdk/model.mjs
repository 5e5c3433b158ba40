/** An AI SDK provider. No other provider's package is loaded. */
export async function createProvider({ format, baseUrl, apiKey }) {
  const settings = { baseURL: baseUrl, apiKey };
  if (format === 'anthropic') return (await import('@ai-sdk/anthropic')).createAnthropic(settings);
  if (format === 'gemini') return (await import('@ai-sdk/google')).createGoogle(settings);
  return (await import('@ai-sdk/openai')).createOpenAI(settings);
}

/** An AI SDK model, which Mastra and OpenAI Agents take too. */
export async function createModel(endpoint) {
  const provider = await createProvider(endpoint);
  return endpoint.format === 'chat' ? provider.chat(endpoint.model) : provider(endpoint.model);
}

/** A call's instructions and options, with or without a cache breakpoint after the instructions. */
export function promptSettings(content, marked) {
  if (!marked) return { instructions: content };
  const providerOptions = {
    openai: { promptCacheBreakpoint: { mode: 'explicit' } },
    anthropic: { cacheControl: { type: 'ephemeral' } },
  };
  return {
    instructions: { role: 'system', content, providerOptions },
    providerOptions: { openai: { promptCacheOptions: { mode: 'explicit' } } },
  };
}
