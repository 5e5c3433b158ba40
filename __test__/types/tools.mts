// Every form of tool, with arguments typed from their schemas.

import { Agent, createTool, Task, tool, ToolRegistry } from 'praisonai';
import { z } from 'zod';

type Same<A, B> = [A, B] extends [B, A] ? (0 extends 1 & A ? false : true) : false;

const search = createTool({
  name: 'search',
  parameters: {
    type: 'object',
    properties: {
      query: { type: 'string', description: 'What to find' },
      limit: { type: 'integer' },
      order: { type: 'string', enum: ['new', 'old'] },
      tags: {
        type: 'array',
        items: { type: 'object', properties: { on: { type: 'boolean' } }, required: ['on'] },
      },
    },
    required: ['query', 'tags'],
  },
  async execute({ query, limit = 5, order, tags }, context) {
    const typed: Same<
      [typeof query, typeof limit, typeof order],
      [string, number, 'new' | 'old' | undefined]
    > = true;
    return [typed, tags[0]?.on satisfies boolean | undefined, context?.agentName, context.sessionId];
  },
});
await search.execute({ query: 'whales', tags: [] });
// @ts-expect-error A query is required.
search.execute({ tags: [] });

const registry = new ToolRegistry();
registry.register(
  createTool({ name: 'shout', category: 'text', execute: async ({ text }) => text.toUpperCase() }),
);

const weather = (city: string, days = 1) => ({ city, days });
const definition = { type: 'function', function: { name: 'weather', parameters: { type: 'object' } } };

new Agent({
  tools: [
    search,
    weather,
    ...registry.getByCategory('text'),
    tool({
      name: 'pad',
      parameters: z.object({ text: z.string(), width: z.number().default(3) }),
      execute: (input) => true satisfies Same<typeof input, { text: string; width: number }>,
    }),
  ],
});
new Task({ description: 'Look', tools: [definition], toolFunctions: { weather } });

// @ts-expect-error The schema has no such field.
tool({ name: 'a', parameters: z.object({ text: z.string() }), execute: ({ txet }) => txet });
// @ts-expect-error A name is no tool.
new Agent({ tools: ['search'] });
