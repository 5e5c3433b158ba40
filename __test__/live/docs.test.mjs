import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'node:test';
import { checkProgram, pages, programsOf } from '../support/docs.mjs';
import { redisServer } from '../support/workers.mjs';

for (const program of pages.flatMap(programsOf).filter(({ needs }) => needs)) {
  test(`${program.place} runs beside ${program.needs}`, async (t) => {
    let worker;
    t.after(() => worker?.kill('SIGKILL'));
    await checkProgram(t, program, async (cwd, env) => {
      env.REDIS_URL = (await redisServer(t)).connection;
      worker = spawn(process.execPath, [program.needs], {
        cwd,
        env: { ...process.env, ...env },
        stdio: 'inherit',
      });
    });
    worker.kill('SIGTERM');
    assert.deepEqual(await once(worker, 'exit'), [0, null]);
  });
}
