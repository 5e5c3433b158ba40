import assert from 'node:assert/strict';
import { test } from 'node:test';
import { serve, submit } from 'praisonai/bullmq';
import { CONDITIONS } from '../interactions/conditions.mjs';
import { seeds } from '../interactions/plan.mjs';
import { crossAll } from '../interactions/trial.mjs';
import { fixture } from '../support/fixture.mjs';
import { redisServer } from '../support/workers.mjs';
import { A, CHAT, searched } from '../web/replies.mjs';

/** Each call gets two new workers. They live in this process, where their tools and handlers can be counted. */
async function onWorkers(t) {
  const { connection } = await redisServer(t);
  return async (team, input, options) => {
    const site = { connection, prefix: options.runId };
    const workers = await Promise.all([1, 2].map(() => serve({ teams: { crossed: team() }, ...site })));
    try {
      return await submit('crossed', input, { ...site, ...options, team: team() });
    } finally {
      await Promise.all(workers.map((worker) => worker.close()));
    }
  };
}

crossAll('generated teams keep the invariants on workers', {
  seeds: seeds(8),
  conditions: CONDITIONS,
  executor: onWorkers,
  concurrency: 4,
  without: 'loop over an iterable',
});

test("a provider's sources and searches come back from workers", async (t) => {
  const { agent, team } = await fixture(t, [searched(CHAT, { text: 'It is so.', cited: [A] })]);
  const searcher = agent({ llm: 'gpt-5-search-api', web: true });
  const build = () => team([{ description: '{{item}}', loopOver: 'rows', agent: searcher }]);
  const report = await (await onWorkers(t))(build, { rows: ['one', 'two'] }, { runId: 'web' });
  for (const { sources, usage } of report.tasks) assert.deepEqual([sources, usage.searches], [[A], 1]);
  assert.equal(report.usage.searches, 2);
});
