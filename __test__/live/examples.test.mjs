import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { packageRoot, runNode, tempFolder } from '../support/index.mjs';
import { baseUrl } from './local-model.mjs';

async function runLive(t, example) {
  const { code, stdout, stderr } = await runNode([join(packageRoot, `examples/${example}.mjs`)], {
    cwd: tempFolder(t),
    env: { OPENAI_BASE_URL: baseUrl },
    timeout: 300_000,
  });
  assert.equal(code, 0, stdout + stderr);
  assert.doesNotMatch(stdout, /Replaying/);
  return stdout;
}

test('the start example takes down the order of a refund', async (t) => {
  assert.match(await runLive(t, 'start'), /order: \{"number":4712,"dollars":59\}/);
});

test('the email example gets real answers from a real model', async (t) => {
  const stdout = await runLive(t, 'answer-email');
  assert.match(stdout, /"orderNumber":4712,"problem":"damaged"/);
  assert.match(stdout, /apologise \(writer\)\n +\S/);
  assert.match(stdout, /We will refund your \$59\.\n\nRun completed\./);
});

test('the triage example sorts and answers every row', async (t) => {
  const stdout = await runLive(t, 'triage');
  const filed = stdout.match(/^\d+ \[\w+\](?=.*\n +\S)/gm);
  assert.deepEqual(filed, ['0041 [payment]', '0042 [delivery]', '0043 [delivery]']);
});

test('the review example sends a draft back, and publishes one with the price', async (t) => {
  const stdout = await runLive(t, 'review-cycle');
  assert.match(stdout, /\nreview\n +revise\n[^]*\npublish\n.*\$59.*\n\nRun completed\./);
});
