import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Agent, createChunking, Chunking, Plan, TaskAgent } from 'praisonai';
import { runScript } from '../support/index.mjs';

test("the original's further classes are not loaded until one is used", async (t) => {
  const { stdout, stderr } = await runScript(
    t,
    `import { createRequire } from 'node:module';
    import { basename } from 'node:path';
    import { Agent, Chunking } from 'praisonai';
    const loaded = () => Object.keys(createRequire(import.meta.url).cache).map((path) => basename(path));
    new Agent({ approval: true });
    console.log(loaded().filter((name) => name.endsWith('.js')).sort().join());
    new Chunking();
    console.log(loaded().includes('extras.js'));`,
  );
  assert.equal(stdout, 'core.js,index.js\ntrue\n', stderr);
});

test('they behave as ordinary classes', () => {
  class Halves extends Chunking {}
  assert.ok(new Halves() instanceof Chunking && new Halves() instanceof Halves);
  assert.ok(createChunking() instanceof Chunking && !(createChunking() instanceof Halves));
  assert.ok(new TaskAgent() instanceof Agent);
  assert.deepEqual([Plan.name, new Plan({ name: 'tea' }).constructor], ['Plan', Plan]);
});
