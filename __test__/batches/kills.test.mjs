// A process is killed at each step of a batch's life, and the same program is run again.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { packageRoot } from '../support/index.mjs';
import { MODELS, assertBilledOnce, batchFixture, sizesOf } from './fixture.mjs';

const PROGRAM = `
  import { Agent, Team } from 'praisonai';
  const { model, rows, store, batch, diesAt } = JSON.parse(process.argv[1]);
  let checked = 0;
  const check = () => {
    if (++checked === diesAt) process.kill(process.pid, 'SIGKILL');
    return true;
  };
  const report = await new Team({
    agents: [new Agent({ instructions: 'Echo', ...model })],
    tasks: [{ description: '{{item}}', loopOver: 'rows', guardrails: [check] }],
    variables: { rows },
    store: 'sqlite:' + store,
    verbose: false,
  }).run('', { runId: 'night', batch });
  console.log(JSON.stringify(report.tasks.filter(({ index }) => index >= 0).map(({ raw }) => raw)));`;

const both = (step) => [`${step} before`, `${step} after`];
const STEPS = [...both('upload'), ...both('create'), ...both('poll'), ...both('download'), 'download midway'];

/** `life({ at })` runs the program, and kills it when the server reaches the step `at`. */
async function lives(t, model, batchSettings) {
  const { server, folder, rows, expected } = await batchFixture(t, model, { batch: { ...batchSettings } });
  async function life({ at, ...given } = {}) {
    const input = {
      model: server.options(model),
      rows,
      store: join(folder, 'runs.db'),
      batch: true,
      ...given,
    };
    const child = spawn(process.execPath, ['--input-type=module', '-e', PROGRAM, JSON.stringify(input)], {
      cwd: packageRoot,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    t.after(() => child.kill('SIGKILL'));
    const closed = once(child, 'close');
    server.batch.onStep = async ({ step, when }) => {
      if (`${step} ${when}` !== at) return undefined;
      child.kill('SIGKILL');
      await closed;
      return 'drop';
    };
    const [output, [, signal]] = await Promise.all([text(child.stdout), closed]);
    assert.equal(signal, at || given.diesAt ? 'SIGKILL' : null);
    return signal ?? JSON.parse(output);
  }
  async function finish(given) {
    assert.deepEqual(await life(given), expected);
    assertBilledOnce(server, rows.length);
  }
  return { server, life, finish };
}

describe('each row is billed once after a kill', { concurrency: 6 }, () => {
  for (const [provider, model] of Object.entries(MODELS)) {
    // Anthropic's requests go in the call that creates the batch.
    for (const at of STEPS.filter((step) => provider !== 'anthropic' || !step.startsWith('upload'))) {
      test(`${provider}: at ${at}`, async (t) => {
        const { life, finish } = await lives(t, model);
        await life({ at });
        await finish();
      });
    }

    test(`${provider}: amid the use of the answers`, async (t) => {
      const { server, life, finish } = await lives(t, model);
      await life({ diesAt: 20 });
      const steps = server.steps.length;
      await finish({ batch: false });
      assert.equal(server.steps.length, steps);
    });

    test(`${provider}: with its id lost among batches of its size, one to a page`, async (t) => {
      const { server, life } = await lives(t, model, { pageSize: 1 });
      await life({ at: 'create after' });
      const other = await batchFixture(t, model);
      const rows = other.rows.map((row) => `another ${row}`);
      await other.run(true, { agent: server.options(model), variables: { rows } });
      assert.deepEqual(await life(), other.expected);
      assertBilledOnce(server, 80);
      assert.deepEqual(sizesOf(server), [39, 39]);
    });

    for (const at of both('cancel')) {
      test(`${provider}: at ${at}`, async (t) => {
        const { server, life, finish } = await lives(t, model, { hold: true, cancelKeepsRows: true });
        await life({ batch: { wait: false } });
        await server.batches[0].answer(10);
        await life({ at, batch: { cancel: true } });
        assert.equal((await life({ batch: { cancel: true } })).filter(Boolean).length, 11);
        await finish({ batch: false });
      });
    }
  }
});
