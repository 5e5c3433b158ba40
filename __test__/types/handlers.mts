// The examples of the Task Handlers page.

import { Agent, Task, Team } from 'praisonai';

const member = new Agent({ instructions: 'help' });
const team = new Team({
  agents: [member],
  tasks: [
    new Task({ name: 'compute', description: 'add the numbers', handler: () => 'computed without an LLM' }),
    new Task({
      name: 'gather',
      description: 'gather',
      handler: () => ({ output: 'raw data', variables: { topic: 'whales' } }),
    }),
    new Task({ name: 'write', description: 'write about {{topic}}' }),
  ],
});
const results = await team.start();
console.log(results[0]);

new Task({
  name: 'compute',
  description: 'add the numbers',
  handler: ({ input, previousResult, currentStep, variables, task }) => {
    console.log(input.length, variables.topic, task.name);
    return `step ${currentStep} saw ${previousResult ?? 'nothing yet'}`;
  },
});

new Task({ name: 'halt', description: 'halt', handler: () => ({ output: 'stopping', stopWorkflow: true }) });

new Task({
  name: 'refuse',
  description: 'refuse',
  handler: async () => ({ success: false, error: 'no stock' }),
});

new Task({
  name: 'boom',
  description: 'boom',
  handler: () => {
    throw new Error('handler exploded');
  },
});
