// The examples of the Tasks page.

import { Agent, Task, Team } from 'praisonai';

const researchers = new Team({
  agents: [new Agent({ instructions: 'You research and summarize topics' })],
  tasks: ['Research AI trends in 2024'],
});
const results: string[] = await researchers.start();
console.log(results[0]);

const analyst = new Agent({ instructions: 'You analyse data' });
const team = new Team({
  agents: [analyst],
  tasks: [
    {
      name: 'analyse',
      description: 'Analyze sales data',
      expectedOutput: 'A summary with top 3 insights',
      agent: analyst,
    },
    { name: 'compute', description: 'add the numbers', handler: () => 'computed without an LLM' },
    {
      name: 'research',
      description: 'research whales',
      agentConfig: { llm: 'gpt-4o-mini', instructions: 'be brief' },
    },
    { name: 'summarise', description: 'summarise whales', retainFullContext: true },
    {
      name: 'shape',
      description: 'shape it',
      outputPydantic: { type: 'object', properties: { title: { type: 'string' } } },
    },
    { name: 'alpha', description: 'alpha', asyncExecution: true },
    { name: 'quote', description: 'quote the price', caching: true, rerun: true },
    new Task({ name: 'step', execute: () => 'done' }),
  ],
});
await team.start();

// Objects declared apart from the team have widened types, which must fit as well.
const schema = { type: 'object', properties: { title: { type: 'string' } }, required: ['title'] };
const first = { name: 'first', description: 'first', outputConfig: { pydanticModel: schema } };
const second = { description: 'second', context: [first], images: ['whale.png'], execution: { rerun: true } };
const third = { description: 'third', dependsOn: [second, 'first'], retryDelay: 2, skipOnFailure: true };
const parity = { description: 'parity', autonomy: true, web: true, reflection: true, planning: true };
await new Team({ agents: [analyst], tasks: [first, second, third, parity] }).start();

const careful = new Agent({ reflection: 'thorough', autonomy: { approve: ({ tool }) => tool === 'read' } });
const thought = await new Team({
  agents: [careful],
  tasks: [{ planning: { maxSteps: 3 }, reflection: { stopWhen: (output) => output.length < 80 } }],
}).run();
thought.tasks[0]?.plan?.[0]?.result satisfies string | null | undefined;
thought.tasks[0]?.critiques?.[0]?.satisfied satisfies boolean | undefined;
thought.tasks[0]?.error?.suggestedCalls?.[0]?.tool satisfies string | undefined;
// @ts-expect-error There is no such mode.
void new Agent({ autonomy: 'all' });
const searcher = new Agent({
  web: {
    search: async (query, { maxResults }) => [{ url: query, title: String(maxResults) }],
    maxResults: 3,
  },
});
await searcher.chat('news', { onSources: (sources) => sources.map(({ url, title }) => url.concat(title)) });
// @ts-expect-error A result needs a URL.
void new Agent({ web: { search: () => [{ title: 'none' }] } });
