import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { answer, packageRoot, recordingServer, tempFolder } from './index.mjs';

const PROGRAM = `
  import { Agent, Team } from 'praisonai';
  const [baseUrl, life, inputFile, outputFile, store, runId] = process.argv.slice(1);
  await new Team({
    agents: [new Agent({ instructions: 'Echo', baseUrl, headers: { life }, stream: false })],
    tasks: [{ description: '{{id}}', inputFile, outputFile, keepResults: false }],
    store: 'sqlite:' + store,
    concurrency: 16,
    verbose: false,
  }).start('', { runId: runId || undefined });`;

/** Rows spread over the file, the same each time. */
function seededRows(rows, kills) {
  let state = 7;
  return new Set(Array.from({ length: kills }, () => (state = (state * 48_271) % 2_147_483_647) % rows));
}

/**
 * Runs a loop once unbroken and once killed `kills` times, and checks that both give the same file.
 * Resolves to how many milliseconds before a kill each repeated call had been made. `runId` is `''` for none.
 */
export async function killAndResume(t, rows, kills, runId = 'night') {
  const lines = Array.from({ length: rows }, (_, id) => `${id},"note, ${id}"\n`);
  const folder = tempFolder(t, { 'in.csv': `id,note\n${lines.join('')}` });
  const at = (name) => join(folder, name);
  let child;
  let fatalRows = new Set();
  const killedAt = [];
  /** By row, when it was last asked for and after how many kills. */
  const asked = new Map();
  const repeats = [];
  const server = await recordingServer(t, (response, request) => {
    const id = Number(request.body.messages.at(-1).content);
    const life = Number(request.headers.life);
    const earlier = asked.get(id);
    if (earlier) repeats.push(killedAt[Math.min(earlier.life, life)] - earlier.time);
    asked.set(id, { life, time: performance.now() });
    if (!child.killed && life === killedAt.length && fatalRows.delete(id)) {
      child.kill('SIGKILL');
      killedAt.push(performance.now());
    }
    server.requests.length = 0;
    return answer(`Line "${id}",\nand é`)(response, request);
  });
  const run = async (name) => {
    const args = [server.origin, String(killedAt.length), at('in.csv'), at(`${name}.csv`), at(`${name}.db`)];
    child = spawn(process.execPath, ['--input-type=module', '-e', PROGRAM, ...args, runId], {
      cwd: packageRoot,
      stdio: runId ? 'inherit' : 'ignore',
    });
    const [code] = await once(child, 'close');
    return child.killed ? run(name) : code;
  };

  assert.equal(await run('unbroken'), 0);
  asked.clear();
  fatalRows = seededRows(rows, kills);
  assert.equal(await run('broken'), 0);

  const [unbroken, broken] = ['unbroken.csv', 'broken.csv'].map((name) => readFileSync(at(name), 'utf8'));
  assert.equal(killedAt.length, kills);
  assert.equal(unbroken.split('\r\n').length, rows + 2);
  assert.ok(broken === unbroken, 'The files differ.');
  if (!runId) assert.deepEqual(readdirSync(folder).toSorted(), ['broken.csv', 'in.csv', 'unbroken.csv']);
  return repeats;
}
