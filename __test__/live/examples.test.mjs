import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { packageRoot, runNode, tempFolder } from '../support/index.mjs';
import { baseUrl } from './local-model.mjs';

test('the start example gets real answers from a real model', async (t) => {
  const { code, stdout, stderr } = await runNode([join(packageRoot, 'examples/start.mjs')], {
    cwd: tempFolder(t),
    env: { OPENAI_BASE_URL: baseUrl },
    timeout: 300_000,
  });
  assert.equal(code, 0, stdout + stderr);
  assert.doesNotMatch(stdout, /Replaying/);
  assert.match(stdout, /"orderNumber":4712,"problem":"damaged"/);
  assert.match(stdout, /apologise \(writer\)\n +\S/);
  assert.match(stdout, /We will refund your \$59\.\n\nRun completed\./);
});
