export const load = async () => (await import('@openai/agents')).Agent;
