// Failed tools and streaks of failed rows mean the same on workers as in one process.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { failure, json } from '../support/index.mjs';
import { calls, resultsOf } from '../support/tool-calls.mjs';
import { range, site } from './worker-site.mjs';

const RUN = { runId: 'job' };
const completed = ({ tasks }) => tasks.filter(({ status }) => status === 'completed').length;

test('an answer made without a tool is degraded, and the next submit tries the tool again', async (t) => {
  const script = (prompt, request) => resultsOf(request)[0] ?? calls('read');
  const { submit, model, cwd } = await site(t, ['looksUp'], { script });
  const input = { items: range(3) };
  for (const report of [await submit(input, RUN), await submit(input, RUN)]) {
    assert.deepEqual(new Set(report.tasks.map(({ status }) => status)), new Set(['degraded']));
    assert.match(report.tasks[0].faults[0], /The tool "read" failed: ENOENT/);
  }
  assert.equal(model.requests.length, 6);
  writeFileSync(join(cwd, 'table'), 'found');
  assert.deepEqual((await submit(input, RUN)).outputs, ['found', 'found', 'found']);
  assert.equal(model.requests.length, 9);
});

test('rows that the server says not to retry are sent once, and are no outage', async (t) => {
  const never = json({ error: { message: 'Overloaded' } }, 529, { 'x-should-retry': 'false' });
  const { submit, model } = await site(t, ['asks'], { script: (prompt) => (prompt < 20 ? never : prompt) });
  const report = await submit({ items: range(400) });
  assert.deepEqual([completed(report), model.requests.length], [380, 400]);
});

test('a streak of bad rows stops the loop, and the next submit gets past it', async (t) => {
  const script = (prompt) => (prompt >= 20 && prompt < 200 ? failure(400) : prompt);
  const { submit } = await site(t, ['asks'], { script });
  const input = { items: range(2000) };
  const first = await submit(input, RUN);
  assert.match(first.tasks.at(-1).error.message, /items in a row failed alike/);
  assert.equal(completed(await submit(input, RUN)), 1820);
});

test("a firewall's refusal of scattered rows fails only those", async (t) => {
  const { submit } = await site(t, ['asks'], {
    script: (prompt) => (prompt % 50 === 7 ? failure(403) : prompt),
  });
  for (const _ of range(2)) assert.equal(completed(await submit({ items: range(500) }, RUN)), 490);
});

test('an entry says which model answered on a worker, also when it is resumed', async (t) => {
  const noCredit = failure(429, { code: 'insufficient_quota' });
  const script = (prompt, { body }) => (body.model === 'gpt-4o' ? prompt : noCredit);
  const { submit } = await site(t, ['fallsBack'], { script });
  for (const resumed of [false, true]) {
    const { tasks } = await submit({ items: range(3) }, RUN);
    assert.deepEqual(
      tasks.map((entry) => [entry.model, entry.resumed]),
      range(3).map(() => ['gpt-4o', resumed]),
    );
  }
});
