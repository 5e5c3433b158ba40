// Follows docs/tutorial.md in one folder, as its reader does.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { filesOf, mockAnswer, projectFolder, read } from '../support/docs.mjs';
import { gate } from '../support/fixture.mjs';
import { modelServer, packageRoot, runNode } from '../support/index.mjs';

const PAGE = 'docs/tutorial.md';
const tickets = read('examples/labelled-tickets.csv');

async function project(t, script = mockAnswer) {
  const model = await modelServer(t, script);
  const env = `OPENAI_BASE_URL=${model.baseUrl}\nOPENAI_MODEL_NAME=local\n`;
  const cwd = projectFolder(t, { ...filesOf(PAGE), 'tickets.csv': tickets, '.env': env });
  const contents = (name) => readFileSync(join(cwd, name), 'utf8');
  return {
    cwd,
    model,
    contents,
    edit: (name, from, to) => writeFileSync(join(cwd, name), contents(name).replace(from, to)),
    async node(...args) {
      const { code, stdout, stderr } = await runNode(args, { cwd });
      assert.equal(code, 0, stderr);
      return stdout;
    },
  };
}

test('the tutorial has the programs that are run here, and shows the first rows of its file', () => {
  assert.deepEqual(Object.keys(filesOf(PAGE)), ['job.mjs', 'dry-run.mjs', 'evaluate.mjs', 'run.mjs']);
  assert.ok(read(PAGE).includes(tickets.split('\n', 4).join('\n')));
});

test('the dry run prints what the tutorial shows, with no key, and names a missing column', async (t) => {
  const { cwd, node, edit } = await project(t);
  edit('.env', /[^]*/, '');
  assert.ok(read(PAGE).includes(`\`\`\`text\n${await node('dry-run.mjs')}\`\`\``));

  edit('job.mjs', '{{text}}', '{{body}}');
  const { stderr } = await runNode(['dry-run.mjs'], { cwd });
  assert.ok(stderr.includes(read(PAGE).match(/^(File .*) …$/m)[1]), stderr);
});

test('an evaluation, a run that its budget stops and a resume ask about each row once', async (t) => {
  const { cwd, model, node, edit, contents } = await project(t);
  assert.match(await node('dry-run.mjs'), /^120 requests to send, 0 answers stored\nCost: unknown/);
  assert.match(await node('evaluate.mjs'), /^sort: 40 of 120 rows scored\n.*\ncurrent .*\nexplained /);
  assert.ok(existsSync(join(cwd, 'evaluation.html')));

  edit('job.mjs', 'variables:', 'budget: { requests: 30 }, variables:');
  assert.match(await node('run.mjs'), /Run budget_exceeded\. Requests sent: 30\n$/);
  edit('job.mjs', 'budget: { requests: 30 },', '');
  assert.match(await node('dry-run.mjs'), /^50 requests to send, 70 answers stored/);
  assert.equal(await node('run.mjs'), 'Run completed. Requests sent: 50\n');
  assert.equal(await node('run.mjs'), 'Run completed. Requests sent: 0\n');
  assert.deepEqual([model.requests.length, new Set(model.prompts()).size], [160, 160]);

  const rows = contents('sorted.csv').trim().split('\r\n');
  assert.equal(rows.filter((row) => row.endsWith('"completed",""')).length, 120);
  assert.ok(read(PAGE).includes(rows.slice(0, 2).join('\n')));
  await node(join(packageRoot, 'dist/cli.js'), 'report', 'tickets');
  assert.ok(existsSync(join(cwd, 'tickets.html')));

  edit('tickets.csv', 'My tent has', 'My sofa has');
  assert.equal(await node('run.mjs'), 'Run completed. Requests sent: 1\n');
});

test(
  'Ctrl-C cancels the run, and the next does the rest',
  { skip: process.platform === 'win32' },
  async (t) => {
    const [stalled, released] = [gate(), gate()];
    const { cwd, node } = await project(t, async (prompt, request, index) => {
      if (index >= 60) {
        stalled.open();
        await released.opened;
      }
      return mockAnswer(prompt, request);
    });
    // One row at a time, so that exactly 60 answers have been read when the next is asked for.
    writeFileSync(
      join(cwd, 'job.mjs'),
      filesOf(PAGE)['job.mjs'].replace('variables:', 'concurrency: 1, variables:'),
    );
    const run = spawn(process.execPath, ['run.mjs'], { cwd, stdio: ['ignore', 'pipe', 'ignore'] });
    t.after(() => run.kill('SIGKILL'));
    await stalled.opened;
    run.kill('SIGINT');
    const [stdout] = await Promise.all([text(run.stdout), once(run, 'close')]);
    assert.equal(stdout, 'Run cancelled. Requests sent: 61\n');
    released.open();
    assert.equal(await node('run.mjs'), 'Run completed. Requests sent: 60\n');
  },
);

test('labels may be in a file of their own, whose answers the full run reuses', async (t) => {
  const { cwd, node, edit } = await project(t);
  writeFileSync(join(cwd, 'labelled.csv'), tickets.split('\n', 21).join('\n'));
  edit('tickets.csv', /,\w+$/gm, '');
  edit('evaluate.mjs', 'sample:', "input: { file: 'labelled.csv' }, sample:");
  assert.match(await node('evaluate.mjs'), /^sort: 20 of 20 rows scored/);
  assert.equal(await node('run.mjs'), 'Run completed. Requests sent: 100\n');
});
