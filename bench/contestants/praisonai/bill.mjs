import { join } from 'node:path';
import { tempFolder } from '../../../__test__/support/folder.mjs';
import { Team } from '../../../dist/index.mjs';
import { createAgent } from './agent.mjs';

const PROVIDERS = { responses: 'openai', anthropic: 'anthropic', gemini: 'google' };

/** One loop over the prompts, with no setting but `batch` and the stored run that it needs. */
export function team(endpoint, batch, t) {
  // A bare name on a loopback server has no price.
  const agents = [createAgent(endpoint, { llm: `${PROVIDERS[endpoint.format]}/${endpoint.model}` })];
  const tasks = [{ description: '{{item}}', loopOver: 'prompts' }];
  const store = batch && `sqlite:${join(tempFolder(t), 'runs.db')}`;
  const options = batch ? { batch, runId: 'bill' } : {};
  return (prompts) => new Team({ agents, tasks, store, verbose: false }).run({ prompts }, options);
}
