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

/** The prompts as the items of one loop. One that fails gives an empty answer. */
export function loop({ baseUrl, apiKey, model, instructions, rateLimit }) {
  const agents = [new Agent({ instructions, llm: model, baseUrl, apiKey, stream: false, rateLimit })];
  return async (prompts, concurrency) => {
    const tasks = [{ description: '{{item}}', loopOver: 'prompts', concurrency }];
    return (await new Team({ agents, tasks, verbose: false }).run({ prompts })).outputs;
  };
}

/** One loop with nothing set, not even how many rows go at once. */
export function defaultLoop({ baseUrl, apiKey, model, instructions }) {
  const agents = [new Agent({ instructions, llm: model, baseUrl, apiKey })];
  const tasks = [{ description: '{{item}}', loopOver: 'prompts' }];
  return (prompts) => new Team({ agents, tasks, verbose: false }).start({ prompts });
}
