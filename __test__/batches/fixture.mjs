import assert from 'node:assert/strict';
import { join } from 'node:path';
import { Agent, Team } from 'praisonai';
import { tempFolder } from '../support/index.mjs';
import { meteringServer } from '../support/metering/index.mjs';

export const MODELS = { openai: 'gpt-4o-mini', anthropic: 'claude-haiku-5-5', gemini: 'gemini-3.8-flash' };

export const rowsOf = (count) => Array.from({ length: count }, (_, at) => `row ${at}`);
export const echo = ({ last }) => `seen ${last}`;
export const itemsOf = (report) => report.tasks.filter(({ index }) => index !== undefined);
export const answersOf = (report) => itemsOf(report).map(({ raw }) => raw);
export const sizesOf = (server) => server.batches.map(({ rows }) => rows.length);
export const liveRequests = (server) => server.requests.filter(({ batch }) => !batch);

export function assertBilledOnce(server, prompts) {
  assert.deepEqual([...server.timesBilled().values()], Array(prompts).fill(1));
}

/** `team()` builds a new team with one loop each time, as a new process would. All share a store. */
export async function batchFixture(t, model, { rows = rowsOf(40), script = echo, batch } = {}) {
  const server = await meteringServer(t, { script, batch });
  const folder = tempFolder(t);
  // On a loopback server, a model has its list price only if its provider is named.
  const provider = Object.keys(MODELS).find((name) => MODELS[name] === model);
  const named = { ...server.options(model), llm: `${provider}/${model}` };
  const agent = (options) => new Agent({ instructions: 'Echo', verbose: false, ...named, ...options });
  const team = ({ task, agent: own, ...options } = {}) =>
    new Team({
      agents: [agent(own)],
      tasks: [{ name: 'loop', description: '{{item}}', loopOver: 'rows', ...task }],
      variables: { rows },
      store: `sqlite:${join(folder, 'runs.db')}`,
      verbose: false,
      ...options,
    });
  const run = (given = true, options) => team(options).run(undefined, { runId: 'job', batch: given });
  return { server, folder, rows, agent, team, run, expected: rows.map((row) => `seen ${row}`) };
}
