import { existsSync } from 'node:fs';

export const OURS = 'praisonai';
export const CONTESTANTS = [
  OURS,
  'openai',
  'anthropic',
  'google-genai',
  'ai-sdk',
  'openai-agents',
  'langgraph',
  'mastra',
];

// The official clients speak their own provider's formats. The others speak all.
const OWN_FORMATS = { openai: ['chat', 'responses'], anthropic: ['anthropic'], 'google-genai': ['gemini'] };

export const speaks = (contestant, format = 'chat') => OWN_FORMATS[contestant]?.includes(format) ?? true;

/** A contestant enters every scenario for which it has the adapter. */
export function enters(contestant, adapter) {
  return existsSync(new URL(`../contestants/${contestant}/${adapter}.mjs`, import.meta.url));
}
