import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Team } from 'praisonai';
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

test("a run on workers keeps a session's memory apart, also when a session's own code submits it", async (t) => {
  const { agent, server } = await fixture(t, (prompt) => prompt.split('\n')[0]);
  const site = { connection: (await redisServer(t)).connection };
  const tasks = [
    { name: 'note', description: '{{input}}', agent: agent(), memory: true },
    { name: 'who', handler: ({ sessionId }) => sessionId },
  ];
  const worker = await serve({ teams: { notes: new Team({ tasks, verbose: false }) }, ...site });
  const note = (text, options) => submit('notes', text, { ...site, ...options });
  const handler = async ({ variables }) => (await note(variables.text)).outputs[1];
  const front = new Team({ tasks: [{ name: 'front', handler }], verbose: false });
  try {
    assert.deepEqual(await front.start({ text: 'My PIN is 1234' }, { sessionId: 'ann' }), ['ann']);
    const asked = (sessionId) => note('What is my PIN?', { sessionId, runId: sessionId });
    assert.deepEqual([(await asked('bob')).outputs[1], (await asked('ann')).outputs[1]], ['bob', 'ann']);
    for (const sessionId of ['bob', undefined])
      await assert.rejects(note('What is my PIN?', { sessionId, runId: 'ann' }), /sessionId/);
    await asked('ann');
    assert.deepEqual(
      server.prompts().map((prompt) => prompt.includes('1234')),
      [true, false, true],
    );
  } finally {
    await worker.close();
  }
});

test("on workers, a session has its own cache, and a memory that can't keep it apart is refused", async (t) => {
  const { agent, server } = await fixture(t, 'ok');
  const site = { connection: (await redisServer(t)).connection };
  const team = (options) =>
    new Team({ tasks: [{ description: 'Hello.', agent: agent(options) }], verbose: false });
  const teams = { cached: team({ cache: true }), mixed: team({ memory: { search: () => [], add() {} } }) };
  const worker = await serve({ teams, ...site });
  try {
    for (const sessionId of ['ann', 'bob', 'ann']) await submit('cached', undefined, { ...site, sessionId });
    await assert.rejects(submit('mixed', undefined, { ...site, sessionId: 'ann' }), /forSession/);
    assert.equal(server.requests.length, 2);
  } finally {
    await worker.close();
  }
});
