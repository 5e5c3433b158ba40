// What the jobs have in common.

import assert from 'node:assert/strict';
import { Team } from 'praisonai';
import { decisionFor, question, textFor } from './script.mjs';

export const TAGGED = { type: 'object', properties: { tag: { type: 'string' } }, required: ['tag'] };

export const team = (agent, tasks, options) =>
  new Team({ agents: [agent], tasks, verbose: false, ...options });

export const loopOver = (variable) => ({
  name: 'each',
  description: question('text', '{{item}}'),
  loopOver: variable,
});

export const itemsOf = ({ tag, random }) =>
  Array.from({ length: 2 + random.below(6) }, (_, at) => `${tag}.${at}`);

/** Checks each entry with `expected(entry)`, and that a run with no excuse has `count` answers. */
export function checkReport(job, report, count, expected) {
  const entries = report.tasks.flatMap((entry) => entry.items ?? entry);
  for (const entry of entries) {
    if (entry.status === 'completed') assert.equal(entry.raw, expected(entry));
    else if (entry.error) job.excuse(entry.error);
  }
  if (report.status === 'cancelled') assert.ok(job.signal.aborted);
  else if (entries.every(({ error }) => !error)) {
    const statuses = [report.status, ...entries.map(({ status }) => status)];
    assert.deepEqual(statuses, Array(count + 1).fill('completed'));
  }
  return report;
}

/** Each row is routed to a model call, or to a handler that makes the same call. */
export const rowTeam = (agent) =>
  team(agent, [
    {
      name: 'choose',
      description: question('decision', '{{item}}'),
      routing: { left: 'left', right: 'right' },
    },
    { name: 'left', description: question('text', '{{item}}'), nextTasks: 'exit' },
    { name: 'right', handler: ({ item }) => agent.start(question('text', item)), nextTasks: 'exit' },
  ]);

/** For a loop of `rowTeam` over `items`. */
export const checkRows = (job, report, items) =>
  checkReport(job, report, items.length, ({ index, parsed }) => {
    const [side, text] = [decisionFor(items[index]), textFor(items[index])];
    assert.deepEqual(
      [parsed.choose, parsed[side], parsed[side === 'left' ? 'right' : 'left']],
      [side, text, undefined],
    );
    return text;
  });
