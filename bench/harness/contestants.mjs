import { existsSync } from 'node:fs';

export const OURS = 'praisonai';
export const CONTESTANTS = [OURS, 'openai', 'ai-sdk', 'openai-agents', 'langgraph', 'mastra'];

/** A contestant enters every scenario for which it has the adapter. */
export function enters(contestant, adapter) {
  return existsSync(new URL(`../contestants/${contestant}/${adapter}.mjs`, import.meta.url));
}
