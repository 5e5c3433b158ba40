/** An AI SDK model, which Mastra and OpenAI Agents take too. Only its own provider is loaded. */
export async function createModel({ format, baseUrl, apiKey, model }) {
  const settings = { baseURL: baseUrl, apiKey };
  if (format === 'anthropic') return (await import('@ai-sdk/anthropic')).createAnthropic(settings)(model);
  if (format === 'gemini') return (await import('@ai-sdk/google')).createGoogle(settings)(model);
  const openai = (await import('@ai-sdk/openai')).createOpenAI(settings);
  return format === 'chat' ? openai.chat(model) : openai.responses(model);
}
