// The shapes of the original's further classes.

import {
  Agent,
  AgentFlow,
  BaseTool,
  Chunking,
  createTool,
  embed,
  HierarchicalSession,
  LLMGuardrail,
  PlanningAgent,
  Router,
  Session,
  type WorkflowHooksConfig,
} from 'praisonai';

class Tide extends BaseTool<{ port: string }, number> {
  name = 'tide';
  description = 'The height of the tide';
  override parameters = { type: 'object' as const, properties: { port: { type: 'string' } } };
  async run({ port }: { port: string }) {
    return port.length;
  }
}

const wind = createTool({ name: 'wind', run: ({ port }) => port.length });
const session = new Session({ id: 'ann' });
const pilot = new Agent({
  model: 'gpt-4o',
  fallback: { models: ['gpt-4o-mini'], retries: 1 },
  approval: { autoApprove: ['tide'], handler: ({ tool }) => tool === 'wind' },
  tools: [new Tide(), wind],
  session,
});

const hooks: WorkflowHooksConfig = {
  onStepError: (name, error, { stepIndex }) => [name, error.message, stepIndex],
};
const router = new Router({ sea: { agent: pilot, keywords: ['tide'] }, defaultAgent: pilot });

export const texts: string[] = [
  await router.chat('tide?'),
  await pilot.chat(session.getMessagesForLLM()),
  await pilot.chat('tide?', { session: new HierarchicalSession().fork() }),
  new AgentFlow({ name: 'voyage', hooks }).name,
  new Chunking().chunk('Calm.')[0]!.content,
  ...(await new PlanningAgent({ maxSteps: 2 }).planAndExecute('Sail.')).results,
];
export const numbers: number[] = [
  ...(await pilot.embed('tide')),
  ...(await embed('tide')).embedding,
  (await new LLMGuardrail({ name: 'calm', criteria: 'It is calm' }).check('Calm.')).score,
];

// @ts-expect-error A session's id goes in `sessionId`.
await pilot.chat('tide?', { session: 'ann' });
