// One agent for many users. The server answers a `history` question with the tags of all that the request holds.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { db, tool } from 'praisonai';
import { question } from './script.mjs';
import { TAGGED } from './shared.mjs';

const echo = tool({
  name: 'echo',
  parameters: TAGGED,
  execute: ({ tag }, { context, sessionId }) => `echo:${tag}@${sessionId}@${context.user}`,
});

/** Makes all of a user's calls at once. Each must see just the earlier ones that were answered. */
async function converse(job, agent, user) {
  const { random, signal } = job;
  const options = { sessionId: user, context: { user }, signal };
  const turns = Array.from({ length: 2 + random.below(3) }, (_, at) => `${user}.${at}`);
  const settled = await Promise.allSettled(
    turns.map((turn, at) => {
      const prompt = question(at === 0 ? 'tools' : 'history', turn);
      // A stream takes its place at its first read, so one that is not last might be overtaken.
      const streams = at === turns.length - 1 && random.oneIn(2);
      return streams ? text(agent.stream(prompt, options)) : agent.chat(prompt, options);
    }),
  );
  const kept = [];
  for (const [at, { status, value, reason }] of settled.entries()) {
    if (status === 'rejected') {
      job.excuse(reason);
      continue;
    }
    kept.push(turns[at]);
    const said = at === 0 ? ['a', 'b'].map((side) => `echo:${turns[0]}.${side}@${user}@${user}`) : kept;
    assert.equal(value, said.join(' '));
  }
  if (signal.aborted) return;
  const history = await agent.loadHistory({ sessionId: user });
  const asked = history
    .filter(({ role }) => role === 'user')
    .map(({ content }) => /\S+(?=>>)/.exec(content)[0]);
  assert.deepEqual(asked, kept);
  if (random.oneIn(2)) await agent.clearHistory({ sessionId: user });
}

const twoUsers = (job, agent) =>
  Promise.all(['a', 'b'].map((name) => converse(job, agent, `${job.tag}.${name}`)));

export const sessions = (job) => twoUsers(job, job.agent({ tools: [echo] }));

let databases;

/** The agent holds so few sessions that it keeps dropping them. */
export function storedSessions(job) {
  databases ??= [db(`sqlite:${join(job.folder, 'chats.db')}`), db(job.connection)];
  const shared = job.lasting(() =>
    databases.map((one) => job.agent({ tools: [echo], db: one, maxSessions: 2 })),
  );
  return twoUsers(job, job.random.pick(shared));
}
