import { join } from 'node:path';
import { tempFolder } from '../../../__test__/support/folder.mjs';
import { Team } from '../../../dist/index.mjs';
import { createAgent } from './agent.mjs';

/** One loop over the prompts, with no setting but `batch` and the stored run that it needs. */
export function team(endpoint, batch, t) {
  const agents = [
    createAgent(endpoint, endpoint.format === 'responses' && { llm: `openai/${endpoint.model}` }),
  ];
  const tasks = [{ description: '{{item}}', loopOver: 'prompts' }];
  const store = batch && `sqlite:${join(tempFolder(t), 'runs.db')}`;
  const options = batch ? { batch, runId: 'bill' } : {};
  return (prompts) => new Team({ agents, tasks, store, verbose: false }).run({ prompts }, options);
}
