// Runs on workers, of which one is killed or closed every few seconds.

import assert from 'node:assert/strict';
import { Agent } from 'praisonai';
import { submit } from 'praisonai/bullmq';
import { FORMATS } from '../support/formats/index.mjs';
import { textFor } from './script.mjs';
import { checkReport, checkRows, itemsOf, loopOver, rowTeam, team } from './shared.mjs';

export const KEEP_FOR_MS = 2000;

export function workerTeams({ http, https }) {
  const agent = (origin, format) =>
    new Agent({
      instructions: 'Answer.',
      verbose: false,
      maxRetries: 1,
      ...FORMATS[format].options(`${origin}/${format}`),
    });
  return {
    loop: team(agent(https, 0), [loopOver('items')]),
    rows: team(agent(http, 1), [{ loopOver: 'items', team: rowTeam(agent(http, 2)) }]),
  };
}

export async function onWorkers(job) {
  const { tag, random, signal, connection } = job;
  const [items, name] = [itemsOf(job), random.pick(['loop', 'rows'])];
  async function run(options) {
    const report = await submit(
      name,
      { items },
      { connection, runId: tag, keepFor: KEEP_FOR_MS, ...options },
    );
    if (name === 'rows') return checkRows(job, report, items);
    return checkReport(job, report, items.length, ({ index }) => textFor(items[index]));
  }
  const { status } = await run({ signal });
  if (status === 'cancelled') assert.equal((await run()).status, 'completed');
}
