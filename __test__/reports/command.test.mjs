import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { Agent, Team } from 'praisonai';
import { contentsOf, praisonai } from '../support/command.mjs';
import { modelServer, runScript, tempFolder } from '../support/index.mjs';

function project(t) {
  t.mock.method(console, 'warn', () => {});
  const cwd = tempFolder(t);
  const store = join(cwd, '.praisonai', 'runs.db');
  return {
    cwd,
    store,
    team: (tasks, options) => new Team({ tasks, store: `sqlite:${store}`, verbose: false, ...options }),
    async page(runId) {
      const { code, stderr } = await praisonai(cwd, 'report', runId);
      assert.deepEqual([code, stderr], [0, '']);
      return contentsOf(readFileSync(join(cwd, `${runId}.html`), 'utf8'));
    },
  };
}

const ok = { name: 'ok', handler: () => 'fine' };
const brief = ({ rows }) =>
  rows.map(({ name, status, answer, error }) => [name, status, error?.message ?? answer]);

test('runs lists the latest first, and spells control codes out', async (t) => {
  const { cwd, team } = project(t);
  await team([ok]).run('', { runId: 'first' });
  await team([{ handler: () => Promise.reject(new Error('no')) }]).run('', { runId: 'a\x1b[2J\nb' });
  const { code, stdout } = await praisonai(cwd, 'runs');
  assert.equal(code, 0);
  assert.equal(
    stdout.replace(/\d{4}-\S+Z/g, 'time').replace(/ +/g, ' '),
    'STATUS STARTED UPDATED USD RUN\nfailed time time 0.0000 a\\u001b[2J\\u000ab\ncompleted time time 0.0000 first\n',
  );
});

test("a stored run's page says what the report's own page says", async (t) => {
  const { team, page } = project(t);
  const { baseUrl } = await modelServer(t, ['', 'second try']);
  const tasks = [
    { name: 'ask', description: 'Say it.' },
    { name: 'break', handler: () => Promise.reject(new Error('broken')) },
    { ...ok, name: 'blocked', dependsOn: ['break'] },
    { ...ok, name: 'anyway', dependsOn: ['break'], skipOnFailure: true },
  ];
  const agents = [new Agent({ name: 'writer', instructions: 'Write.', baseUrl })];
  const report = await team(tasks, { agents, budget: { prices: { input: 1, output: 2 } } }).run('', {
    runId: 'r',
  });
  const untimed = ({ summary, rows }) => [
    { ...summary, updatedMs: 0 },
    rows.map((row) => ({ ...row, isLoop: Boolean(row.isLoop), startMs: 0, durationMs: 0 })),
  ];
  const stored = await page('r');
  assert.deepEqual(untimed(stored), untimed(contentsOf(report.toHTML())));
  assert.deepEqual(
    stored.rows.map(({ status }) => status),
    ['completed', 'failed', 'failed', 'degraded'],
  );
  assert.deepEqual([stored.rows[0].prompt, stored.rows[0].faults.length], ['Say it.', 1]);
});

test('the page drops failures and results that a later call replaced, and keeps resumed prompts', async (t) => {
  const { team, page } = project(t);
  const { baseUrl } = await modelServer(t);
  const agents = [new Agent({ instructions: 'Write.', baseUrl })];
  const ask = { name: 'ask', description: 'Say it.' };
  await team([ask, { name: 'b', handler: () => Promise.reject(new Error('broken')) }, ok], { agents }).run(
    '',
    { runId: 'r' },
  );
  await team([ask, { name: 'b', handler: () => 'mended' }], { agents }).run('', { runId: 'r' });
  const stored = await page('r');
  assert.deepEqual(brief(stored), [
    ['ask', 'completed', 'answer 1'],
    ['b', 'completed', 'mended'],
  ]);
  assert.deepEqual(
    [stored.rows[0].resumed, stored.rows[0].prompt, stored.summary.usage.totalTokens],
    [true, 'Say it.', 10],
  );
});

test('a result that a person edited is shown as edited', async (t) => {
  const { team, page } = project(t);
  const drafts = team([{ ...ok, needsApproval: 'result' }]);
  const { approvals } = await drafts.run('', { runId: 'r' });
  const paused = await page('r');
  assert.deepEqual([paused.summary.status, paused.rows[0].answer], ['paused', 'fine']);
  await drafts.run('', { runId: 'r', approvals: { [approvals[0].id]: { edit: 'better' } } });
  assert.deepEqual(brief(await page('r')), [['ok', 'completed', 'better']]);
});

test('a run that is going is shown with its failures so far', async (t) => {
  const { team, page } = project(t);
  let seen;
  async function handler({ item }) {
    if (item === 'b') throw new Error('bad row');
    if (item === 'c') for (; seen?.rows.length !== 2; await setTimeout(10)) seen = await page('r');
    return item;
  }
  await team([{ name: 'each', loopOver: 'rows', concurrency: 1, handler }]).run(
    { rows: ['a', 'b', 'c'] },
    { runId: 'r' },
  );
  assert.equal(seen.summary.status, 'running');
  assert.deepEqual(
    seen.rows.map(({ index, status }) => [index, status]),
    [
      [0, 'completed'],
      [1, 'failed'],
    ],
  );
});

test('a run whose process died is interrupted', async (t) => {
  const { cwd, store, page } = project(t);
  const { signal } = await runScript(
    t,
    `import { Team } from 'praisonai';
    const tasks = [{ handler: () => process.kill(process.pid, 'SIGKILL') }];
    await new Team({ tasks, store: ${JSON.stringify(`sqlite:${store}`)} }).run('', { runId: 'r' });`,
  );
  assert.equal(signal, 'SIGKILL');
  const bytes = () => [store, `${store}-wal`].map((path) => readFileSync(path));
  const before = bytes();
  assert.match((await praisonai(cwd, 'runs')).stdout, /^interrupted .* r$/m);
  assert.equal((await page('r')).summary.status, 'interrupted');
  assert.deepEqual(bytes(), before);
});

test('looking neither makes a store nor changes one', async (t) => {
  const { cwd, store, team, page } = project(t);
  const missing = await praisonai(cwd, 'runs');
  assert.deepEqual([missing.code, readdirSync(cwd)], [1, []]);
  assert.match(missing.stderr, /There is no store at/);
  await team([ok]).run('', { runId: 'r' });
  const state = () => [readdirSync(join(store, '..')), readFileSync(store)];
  const before = state();
  await page('r');
  assert.deepEqual(state(), before);
});

test('a report replaces only a report, and its name stays in the folder', async (t) => {
  const { cwd, store, team } = project(t);
  await team([ok]).run('', { runId: '../r' });
  writeFileSync(join(cwd, 'mine.html'), '<!doctype html>');
  const refused = await praisonai(cwd, 'report', '../r', '--out', 'mine.html');
  assert.deepEqual([refused.code, readFileSync(join(cwd, 'mine.html'), 'utf8')], [1, '<!doctype html>']);
  for (const path of [store, `sqlite:${store}`])
    assert.equal(
      (await praisonai(cwd, 'report', '../r', '--store', path)).stdout,
      'Wrote _._r-306b6019.html (completed).\n',
    );
  assert.ok(existsSync(join(cwd, '_._r-306b6019.html')));
});

test('a failure exits with 1 and a misuse with 2, each saying why', async (t) => {
  const { cwd, team } = project(t);
  await team([ok]).run('', { runId: 'r' });
  writeFileSync(join(cwd, 'notes.txt'), 'Not a database at all.');
  for (const [args, code, message] of [
    [['--help'], 0, /^Usage:/],
    [['report', 'other'], 1, /There is no run "other"/],
    [['report', 'r', '--out', 'no/folder.html'], 1, /cannot be written: ENOENT/],
    [['runs', '--store', 'notes.txt'], 1, /not a SQLite database/],
    [[], 2, /Name a command/],
    [['report'], 2, /needs one runId/],
    [['runs', '--out', 'x'], 2, /takes only --store/],
    [['runs', '--all'], 2, /Unknown option '--all'/],
  ]) {
    const ended = await praisonai(cwd, ...args);
    assert.equal(ended.code, code);
    assert.match(code === 0 ? ended.stdout : ended.stderr, message);
  }
});
