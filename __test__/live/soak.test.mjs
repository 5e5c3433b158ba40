import assert from 'node:assert/strict';
import { test } from 'node:test';
import { packageRoot, runNode } from '../support/index.mjs';

test('a short soak passes', async () => {
  const args = ['__test__/soak/run.mjs', '--seconds', '15'];
  const { code, stdout, stderr } = await runNode(args, { cwd: packageRoot, timeout: 400_000 });
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /The soak passed/);
});
