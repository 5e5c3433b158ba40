// The types that `require` resolves to.

import { Agent, Task, Team } from 'praisonai';

const team = new Team({
  agents: [new Agent({ instructions: 'help' })],
  tasks: [new Task({ description: 'work' })],
});

export const results: Promise<string[]> = team.start();
