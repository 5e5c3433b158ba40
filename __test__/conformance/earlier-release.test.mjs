// The files in earlier-release/files were written by commit ec2e002.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { firstCalls, site } from '../earlier-release/site.mjs';
import { contentsOf, praisonai } from '../support/command.mjs';
import { decideAll } from '../support/stored-runs.mjs';

const first = firstCalls().local;
const unchanged = (name) => ({ result: first[name].result, acts: [], prompts: [] });

for (const name of 'chain loops unrelatedLoops images files typed routes recall modelObject helpers manager mcp'.split(
  ' ',
)) {
  test(`the earlier release's run "${name}" resumes whole, twice, with no call repeated`, async (t) => {
    const { job } = await site(t);
    assert.deepEqual(await job(name), unchanged(name));
    assert.deepEqual(await job(name), unchanged(name));
  });
}

test('a dry run finds nothing left of its finished runs', async (t) => {
  const { job } = await site(t);
  for (const name of ['chain', 'loops', 'unrelatedLoops', 'images', 'routes'])
    assert.deepEqual([name, (await job(name, { dryRun: true })).result], [name, { requests: 0 }]);
});

test('a model object with other settings does not get the results that a resume has claimed', async (t) => {
  const { job } = await site(t);
  await job('modelObject');
  assert.deepEqual((await job('modelObject', { size: 'small' })).acts, ['small: one', 'small: two']);
  assert.deepEqual((await job('modelObject', { size: 'small' })).acts, []);
  assert.deepEqual(await job('modelObject'), unchanged('modelObject'));
});

test('its task can be done again, with the prompt of today, and stays done', async (t) => {
  const { job } = await site(t);
  const { result, prompts } = await job('unrelatedLoops', { redo: ['reply'] });
  assert.deepEqual(prompts.toSorted(), ['Reply to Ann.', 'Reply to Ann.', 'Reply to Bo.']);
  assert.deepEqual(await job('unrelatedLoops'), { result, acts: [], prompts: [] });
});

test('its output file is known in a copy of its folder, and kept if it was edited', async (t) => {
  const row = (id, text, output) =>
    `${JSON.stringify({ id, text, output, status: 'completed', error: null })}\n`;
  const [late, broken] = first.files.result.outputs;
  for (const [second, files] of [
    [broken, ['labels.jsonl']],
    ['mine', ['labels.edited.jsonl', 'labels.jsonl']],
  ]) {
    const { cwd, job } = await site(t);
    writeFileSync(join(cwd, 'labels.jsonl'), row('1', 'late', late) + row('2', 'broken', second));
    assert.deepEqual(await job('files'), unchanged('files'));
    assert.deepEqual(
      readdirSync(cwd).filter((name) => name.startsWith('labels')),
      files,
    );
  }
});

test('its tool loop goes on from the turn that failed', async (t) => {
  const { job } = await site(t);
  const { result, acts, prompts } = await job('tools');
  assert.deepEqual(result.outputs.slice(1), ['Settled: paid 1', 'Settled: paid 2']);
  assert.deepEqual([acts, prompts], [[], ['paid 2']]);
  assert.deepEqual(await job('tools'), { result, acts: [], prompts: [] });
});

test('when its failed row succeeds, only a handler that may have read the results runs again', async (t) => {
  const { job } = await site(t);
  const { result, acts, prompts } = await job('recovery');
  assert.deepEqual([result.status, acts, prompts], ['completed', ['count 3'], ['Flaky']]);
  assert.deepEqual(await job('recovery'), { result, acts: [], prompts: [] });
});

test('its failed handler is tried again under the same idempotency key', async (t) => {
  const { job } = await site(t);
  const { result, acts, prompts } = await job('charge');
  assert.deepEqual([result.status, acts, prompts], ['completed', first.charge.acts, []]);
  assert.deepEqual((await job('charge')).acts, []);
});

test('its paused run asks the same, and takes decisions by the ids that it gave', async (t) => {
  const { job } = await site(t);
  const asked = ({ result, ...paid }) => [new Set(result.approvals), paid];
  assert.deepEqual(asked(await job('approval')), asked(unchanged('approval')));
  const { result, acts, prompts } = await job('approval', {
    approvals: decideAll(first.approval.result, true),
  });
  assert.deepEqual([result.status, acts, prompts], ['completed', ['sent: Send it.'], []]);
  assert.deepEqual(await job('approval'), { result, acts: [], prompts: [] });
});

test('its runs are shown with their prompts, before and after a resume', async (t) => {
  const { cwd, job } = await site(t);
  const shown = async () => {
    await praisonai(cwd, 'report', 'loops', '--store', 'runs.db', '--out', 'page.html');
    const [{ prompt, answer }] = contentsOf(readFileSync(join(cwd, 'page.html'), 'utf8')).rows;
    return [prompt, answer];
  };
  const expected = ['Extract p1.', first.loops.result.outputs[0]];
  assert.deepEqual(await shown(), expected);
  await job('loops');
  assert.deepEqual(await shown(), expected);
});

for (const name of ['session', 'memory', 'knowledge']) {
  test(`its ${name} opens whole`, async (t) => {
    assert.deepEqual(await (await site(t)).job(name), unchanged(name));
  });
}

test('its recording answers the same requests', async (t) => {
  assert.deepEqual(await (await site(t)).job('recording'), { ...first.recording, prompts: [] });
});
