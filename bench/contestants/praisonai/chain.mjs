import { Team } from '../../../dist/index.mjs';

export function buildChain({ names, step, asHandler }) {
  const handler = asHandler(({ previousResult }) => step(previousResult));
  const tasks = names.map((name) => ({ name, description: 'Add one.', handler }));
  const team = new Team({ tasks, verbose: false });
  return async () => (await team.start()).at(-1);
}
