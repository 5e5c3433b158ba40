// The shapes on the pages agent-flow, workflows, loops, routing, tasks and structured-output.

import {
  Agent,
  AgentFlow,
  loop,
  parallel,
  Pipeline,
  resolveBackend,
  route,
  Router,
  Task,
  Workflow,
} from 'praisonai';
import { z } from 'zod';

const agent = new Agent({ instructions: 'help' });
const { signal } = new AbortController();

const chained = await new AgentFlow('a').agent(agent, 'Gather').agent(agent).run('moss');
chained.output satisfies string;

const typed = new Workflow('b')
  .step('ask', async (topic) => agent.chat(topic))
  .step('measure', (text) => ({ size: text.length }))
  .step('halve', async ({ size }, context) => (context.set('size', size), size / 2));
(await typed.run('moss', { metadata: { language: 'cy' }, signal })).output satisfies number;
// @ts-expect-error The step before gives a number.
typed.step('wrong', (text: string) => text);

const annotated = new Pipeline('c').step('total', (sales: number[]) => sales.length);
(await annotated.run([1, 2])).context.get('total');
// @ts-expect-error The flow says what it takes.
await new AgentFlow<number>('d').step('next', (n) => n + 1).run('one');

const guarded = new AgentFlow('e')
  .addStep({ name: 'main', execute: async (input) => agent.chat(input), onError: 'skip', maxRetries: 2 })
  .addStep({
    name: 'spare',
    condition: (context) => context.get('main') === undefined && context.metadata.language !== 'en',
    execute: async (input) => agent.chat(input),
  })
  .addStep({
    name: 'again',
    execute: async (input, context) => agent.chat(`${input}${context.get('main')}`),
    onError: 'retry',
  })
  .addStep({ name: 'maybe', condition: (context) => context.get('wanted'), execute: (text) => text.length });
(await guarded.run({ any: 'value' })).output satisfies string | number;
// @ts-expect-error The last step may be skipped.
(await guarded.run()).output satisfies number;
guarded.addStep(new Task({ name: 'task', execute: (input) => input.trim() }));

const pair: [string, number] = await parallel([async () => agent.chat('a'), () => 1]);
const branches = [{ condition: () => pair[1] > 0, execute: async () => agent.chat('a') }];
(await route(branches, async () => agent.chat('b'))) satisfies string;
// @ts-expect-error With no fallback there may be no result.
(await route(branches)) satisfies string;

const rounds = await loop(
  async (iteration) => ({ text: await agent.chat(iteration.toFixed()), good: true }),
  (result, iteration) => !result.good && iteration < 5,
);
rounds[rounds.length - 1].text satisfies string;
const last = await loop(
  async (context) => agent.chat(context.get('text')),
  (result) => result.includes('FINAL'),
  { maxIterations: 5 },
);
last satisfies string;
(await loop((n) => n + 1, { while: (n) => n < 3 })) satisfies number[];
(await loop(({ iteration }) => iteration, { until: (n) => n > 3 })) satisfies number;

const answers = await loop(agent, {
  over: 'items',
  maxIterations: 100,
  continueOnError: true,
  onIteration: (item, index, total) => console.log(item, index + 1, total),
  onError: (error, item) => console.error(`${error.code} ${item}`),
}).run({ items: ['a'] });
[answers, answers.results] satisfies string[][];
answers.errors.length satisfies number;
await loop(agent, { fromCsv: './rows.csv' }).run({});

new Router({ agents: [agent], defaultAgent: agent });
const router = new Router({
  routes: [
    { agent, keywords: ['order'] },
    { agent, condition: (input) => input.includes('order'), priority: 1 },
  ],
});
(await router.route('An order', { signal })) satisfies string;

const first = new Task({ description: 'Gather', agent });
const second = new Task({ description: 'Write', agent, context: [first], callback: (result) => result.raw });
(await second.execute({ signal })).output satisfies string;

const { provider } = await resolveBackend('openai/gpt-4o-mini');
const { object } = await provider.generateObject({
  messages: [{ role: 'user', content: 'How high?' }],
  schema: z.object({ metres: z.number() }),
});
object.metres satisfies number;
