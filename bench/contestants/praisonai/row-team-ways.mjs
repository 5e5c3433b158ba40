import { Team } from '../../../dist/index.mjs';
import { Kind, Order, readTickets, writeResults } from '../../harness/triage.mjs';
import { PROMPTS } from '../../server/triage.mjs';
import { agentAt } from './row-teams.mjs';

export { build } from './row-teams.mjs';

/** The same job with no inner team: a loop for each step, one after another. */
export function buildLoops(endpoint, { concurrency }) {
  const agents = [agentAt(endpoint)];
  const loop = async (name, list, description, outputSchema) => {
    const tasks = [{ name, loopOver: 'list', description, outputSchema }];
    const report = await new Team({ agents, tasks, concurrency }).run({ list });
    report.tasks.forEach(({ parsed, raw }, at) => (list[at][name] = parsed ?? raw));
  };
  return async (inputFile, outputFile) => {
    const tickets = readTickets(inputFile);
    const ofKind = (kind) => tickets.filter(({ sort }) => sort.kind === kind);
    await loop('sort', tickets, PROMPTS.sort('{{item.text}}'), Kind);
    await loop('order', ofKind('refund'), PROMPTS.order('{{item.text}}'), Order);
    await loop('reply', ofKind('angry'), PROMPTS.reply('{{item.text}}', '{{item.sort.topic}}'));
    writeResults(outputFile, tickets);
  };
}
