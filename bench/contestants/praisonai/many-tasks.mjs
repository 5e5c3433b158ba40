import { Team } from '../../../dist/index.mjs';

export function buildTasks({ tasks, order }) {
  const team = new Team({ tasks, process: order, verbose: false });
  return () => team.start();
}
