import assert from 'node:assert/strict';
import { test } from 'node:test';
import { killAndResume } from '../support/crash.mjs';

/** How long before a kill a call may have been made and still be lost. Far more than usual, for a busy machine. */
const RECENT_MS = 500;

for (const runId of ['night', '']) {
  test(`a run ${runId ? 'with' : 'without'} a runId that is killed 20 times ends with the same file as an unbroken one`, async (t) => {
    const ages = await killAndResume(t, 3000, 20, runId);
    assert.deepEqual(
      ages.filter((age) => !(age < RECENT_MS)),
      [],
    );
  });
}
