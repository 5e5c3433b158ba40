// Reports, hooks, errors, schemas and agents, and mistakes that the compiler must catch.

import { Agent, AgentTeam, PraisonError, Task, Team, TeamError } from 'praisonai';
import { z } from 'zod';

const { signal } = new AbortController();
const writer = new Agent({ role: 'Writer', goal: 'Be clear', llmConfig: { temperature: 0, maxTokens: 100 } });
const own = new Agent({
  instructions: 'echo',
  llm: { generateText: async ({ messages }) => ({ text: `${messages.length} messages` }) },
});
const texts: string[] = [await writer.chat('hi', { signal }), await writer.start('hi'), await own.execute()];

const team: Team = new AgentTeam({
  agents: [writer, own],
  process: 'parallel',
  hooks: {
    onTaskStart: (task, index) => console.log(task.name, index.toFixed()),
    onTaskComplete: async (task, output) => texts.push(output.raw),
  },
  tasks: [
    { name: 'title', description: 'name it', outputPydantic: z.object({ title: z.string() }) },
    {
      description: 'use it',
      dependsOn: ['title'],
      handler: ({ results, signal }) => signal.aborted || results.title?.raw,
    },
  ],
});

const report = await team.run({ topic: 'whales' }, { signal });
const tokens: number = report.usage.totalTokens;
console.log(tokens, report.status === 'stopped', report.tasks[0]?.error?.code === 'TIMEOUT');

try {
  await new Team([writer]).start('a request');
} catch (error) {
  if (error instanceof TeamError) texts.push(...error.report.outputs);
  if (error instanceof PraisonError) console.log(error.code === 'RATE_LIMITED', error.status?.toFixed());
  // @ts-expect-error There is no such code.
  if (error instanceof PraisonError) console.log(error.code === 'OOPS');
}

// @ts-expect-error There is no such process.
new Team({ agents: [writer], process: 'sideways' });
// @ts-expect-error The option is misspelt.
new Task({ description: 'x', dependOn: [] });
// @ts-expect-error A delay is a number.
new Team({ agents: [writer], tasks: [{ description: 'x', retryDelay: '2' }] });
// @ts-expect-error The first task has no previous result.
new Task({ description: 'x', handler: ({ previousResult }) => previousResult.length });
