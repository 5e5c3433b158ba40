export const load = async () => (await import('ai')).generateText;
