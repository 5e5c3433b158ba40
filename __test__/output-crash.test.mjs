import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'node:test';
import { answer, packageRoot, recordingServer } from './support/index.mjs';
import { fileFixture } from './support/output.mjs';

const [ROWS, KILLS, CONCURRENCY] = [20_000, 20, 16];
/** How long before a kill an answer may have been given and still be lost. Far more than usual, for a busy machine. */
const RECENT_MS = 250;

const PROGRAM = `
  import { Agent, Team } from 'praisonai';
  const [baseUrl, inputFile, outputFile, store] = process.argv.slice(1);
  await new Team({
    agents: [new Agent({ instructions: 'Echo', baseUrl, stream: false })],
    tasks: [{ description: '{{id}}', inputFile, outputFile, keepResults: false }],
    store: 'sqlite:' + store,
    concurrency: ${CONCURRENCY},
    verbose: false,
  }).start('', { runId: 'night' });`;

/** Rows spread over the file, the same each time. */
function seededRows() {
  let state = 7;
  return new Set(Array.from({ length: KILLS }, () => (state = (state * 48_271) % 2_147_483_647) % ROWS));
}

test('a run that is killed again and again ends with the same file as an unbroken one', async (t) => {
  const lines = Array.from({ length: ROWS }, (_, id) => `${id},"note, ${id}"\n`);
  const { at, read } = await fileFixture(t, { 'in.csv': `id,note\n${lines.join('')}` });
  let child;
  let fatalRows = new Set();
  const killedAt = [];
  /** By row, when it was last asked for and after how many kills. */
  const asked = new Map();
  const repeats = [];
  const server = await recordingServer(t, (response, request) => {
    const id = Number(request.body.messages.at(-1).content);
    const life = Number(request.url.split('/')[1]);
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
    const args = [`${server.origin}/${killedAt.length}`, at('in.csv'), at(`${name}.csv`), at(`${name}.db`)];
    child = spawn(process.execPath, ['--input-type=module', '-e', PROGRAM, ...args], {
      cwd: packageRoot,
      stdio: 'inherit',
    });
    const [code] = await once(child, 'close');
    return child.killed ? run(name) : code;
  };

  assert.equal(await run('unbroken'), 0);
  asked.clear();
  fatalRows = seededRows();
  assert.equal(await run('broken'), 0);

  t.diagnostic(
    `${repeats.length} calls repeated, the oldest made ${Math.max(...repeats).toFixed(1)} ms before its kill`,
  );
  assert.equal(killedAt.length, KILLS);
  assert.ok(read('broken.csv') === read('unbroken.csv'));
  assert.equal(read('broken.csv').split('\r\n').length, ROWS + 2);
  assert.deepEqual(
    repeats.filter((age) => !(age < RECENT_MS)),
    [],
  );
});
