import { join } from 'node:path';
import { Agent, Team } from 'praisonai';
import { z } from 'zod';
import { modelServer, tempFolder } from '../support/index.mjs';

const WORDS = {
  refund: 'refund money charged twice invoice repay overpaid'.split(' '),
  delivery: 'parcel courier late tracking shipped doorstep delayed'.split(' '),
  login: 'password locked account signin reset username access'.split(' '),
};
const FILLER = 'please hello today again really thanks soon help team customer order issue'.split(' ');
export const Kind = z.object({ topic: z.enum(Object.keys(WORDS)) });

/** The same numbers below `bound` for the same seed. */
export function random(seed) {
  return (bound) => (seed = (seed * 48_271) % 2_147_483_647) % bound;
}

/** Tickets whose words give their topic away. Each ends with its number. */
export function ticketsOf(count) {
  const pick = random(11);
  const some = (words, times) => Array.from({ length: times }, () => words[pick(words.length)]);
  return Array.from({ length: count }, (_, id) =>
    [...some(FILLER, 3), ...some(Object.values(WORDS)[pick(3)], 3), `#${id}`].join(' '),
  );
}

export const topicOf = (text) =>
  Object.keys(WORDS).find((topic) => WORDS[topic].some((word) => text.includes(word)));
export const idOf = (text) => Number(text.match(/#(\d+)/)[1]);
export const sorted = (prompt) => JSON.stringify({ topic: topicOf(prompt) });
export const itemsOf = (report) => report.tasks.filter(({ index }) => index !== undefined);
export const decisionsOf = (report) => itemsOf(report).map(({ raw, answeredBy }) => `${answeredBy} ${raw}`);

/** `team()` builds a new team each time, as a new process would. All share a store. */
export async function cascadeFixture(t, { rows = ticketsOf(1200), script = sorted } = {}) {
  const server = await modelServer(t, script);
  const folder = tempFolder(t);
  const agent = new Agent({ instructions: 'Sort', baseUrl: server.baseUrl, stream: false, verbose: false });
  const sort = {
    name: 'sort',
    description: 'Sort: {{item}}',
    outputSchema: Kind,
    cascade: { agreement: 0.9 },
  };
  const team = ({ task, ...options } = {}) =>
    new Team({
      agents: [agent],
      tasks: [{ ...sort, loopOver: 'rows', retryDelay: 0, ...task }],
      variables: { rows },
      store: `sqlite:${join(folder, 'runs.db')}`,
      verbose: false,
      ...options,
    });
  return { server, folder, rows, agent, sort, team };
}
