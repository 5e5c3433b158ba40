import { Team } from '../../../dist/index.mjs';

export function buildJournaledChain({ names, step, path }) {
  const handler = ({ previousResult }) => step(previousResult);
  const tasks = names.map((name) => ({ name, description: 'Add one.', handler }));
  const team = new Team({ tasks, store: `sqlite:${path}`, verbose: false });
  const run = async (runId) => (await team.start(undefined, { runId })).at(-1);
  return { run, resume: run };
}
