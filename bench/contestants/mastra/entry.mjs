export const load = async () => (await import('@mastra/core/agent')).Agent;
