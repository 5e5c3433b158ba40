/** A LangChain chat model. Only its own provider is loaded. */
export async function createModel({ format, rootUrl, baseUrl, apiKey, model }) {
  if (format === 'anthropic') {
    const { ChatAnthropic } = await import('@langchain/anthropic');
    return new ChatAnthropic({ model, apiKey, anthropicApiUrl: rootUrl });
  }
  if (format === 'gemini') {
    const { ChatGoogle } = await import('@langchain/google');
    return new ChatGoogle({ model, apiKey, endpoint: rootUrl });
  }
  const { ChatOpenAI } = await import('@langchain/openai');
  const useResponsesApi = format === 'responses';
  return new ChatOpenAI({ model, apiKey, useResponsesApi, configuration: { baseURL: baseUrl } });
}
