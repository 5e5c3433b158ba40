export const load = async () => (await import('openai')).OpenAI;
