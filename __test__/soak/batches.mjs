// Loops through the providers' batch APIs. The server fails the soak if it is asked for a row that a batch has answered.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { textFor } from './script.mjs';
import { checkReport, itemsOf, loopOver, team } from './shared.mjs';

const MODELS = [
  ['openai/gpt-4o-mini', '/v1', 'chat'],
  ['openai/gpt-4o-mini', '/v1', 'responses'],
  ['anthropic/claude-haiku-5-5', ''],
  ['google/gemini-3.8-flash', ''],
];

export async function batch(job) {
  const { tag, random, signal, store, batchOrigin } = job;
  const [items, [llm, path, api], wait] = [itemsOf(job), random.pick(MODELS), random.oneIn(2)];
  const agent = job.agent({ llm, api, baseUrl: batchOrigin + path, apiKey: `key-${tag}` });
  const stored = team(agent, [loopOver('items')], { store });
  const run = (options) => stored.run({ items }, { runId: tag, batch: { wait }, ...options });
  let report = await run({ signal }).catch(job.excuse);
  // An abort ends the first call only, and not its batches.
  job.allowTime();
  while (!report || ['cancelled', 'awaiting_batch'].includes(report.status)) {
    assert.ok(!report || (report.status === 'cancelled' ? signal.aborted : !wait));
    await sleep(200);
    report = await run();
  }
  checkReport(job, report, items.length, ({ index }) => textFor(items[index]));
}
