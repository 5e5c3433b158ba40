import { Agent, Team } from '../../../dist/index.mjs';
import { Kind, Order } from '../../harness/triage.mjs';
import { orderOf, PROMPTS, REPLIES, sortOf } from '../../server/triage.mjs';

const ASKED = {
  sort: { description: PROMPTS.sort('{{text}}') },
  order: { description: PROMPTS.order('{{text}}') },
  reply: { description: PROMPTS.reply('{{text}}', '{{sort.topic}}') },
};
const HANDLED = {
  sort: { handler: ({ item }) => ({ output: sortOf(item.id) }) },
  order: { handler: ({ item }) => ({ output: orderOf(item.id) }) },
  reply: { handler: ({ item, results }) => REPLIES.handlers(item.id, results.sort.parsed.topic) },
};

export const agentAt = ({ baseUrl, apiKey, model, instructions }) =>
  new Agent({ instructions, llm: model, baseUrl, apiKey });

/** With no `endpoint`, handlers do the work. */
export function build(endpoint, { concurrency, keepResults, runId } = {}) {
  const { sort, order, reply } = endpoint ? ASKED : HANDLED;
  const team = new Team({
    agents: endpoint && [agentAt(endpoint)],
    tasks: [
      {
        name: 'sort',
        ...sort,
        outputSchema: Kind,
        routing: { refund: 'order', angry: 'reply', spam: 'exit' },
      },
      { name: 'order', ...order, outputSchema: Order, nextTasks: 'exit' },
      { name: 'reply', ...reply },
    ],
  });
  return (inputFile, outputFile) =>
    new Team({
      tasks: [{ name: 'tickets', inputFile, header: true, team, outputFile, keepResults }],
      concurrency,
      store: runId && `sqlite:${outputFile}.db`,
    }).start({}, { runId });
}
