export { builtinGuardrails, db, KnowledgeBase, Memory, Task, Team } from '../../../dist/index.mjs';
export { createAgent } from './agent.mjs';
