import { Agent, Team } from '../../../dist/index.mjs';

export function connect({ baseUrl, apiKey, model, instructions }) {
  // The prompts are the team's tasks, so building the team is part of the measure.
  return (prompts, concurrency) =>
    new Team({
      agents: [new Agent({ instructions, llm: model, baseUrl, apiKey, stream: false })],
      tasks: prompts,
      process: 'parallel',
      concurrency,
      verbose: false,
    }).start();
}
