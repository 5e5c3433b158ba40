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
