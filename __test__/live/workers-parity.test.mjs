import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { submit } from 'praisonai/bullmq';
import { contentsOf } from '../support/command.mjs';
import { captureWarnings, failure, setEnv } from '../support/index.mjs';
import { calls, resultsOf } from '../support/tool-calls.mjs';
import { range, site } from './worker-site.mjs';
import { scenarios } from './worker-teams.mjs';

function script(prompt, request) {
  if (prompt.startsWith('Refuse')) return failure(400);
  if (prompt.startsWith('Date')) return '{"on":"2020-02-02"}';
  if (prompt.startsWith('Use the tool')) return calls('add');
  return `${request.body.messages[0].content.slice(-20)} ${resultsOf(request)} ${prompt}`;
}

function untimed({ startMs: _start, durationMs: _duration, error, items, failures, ...entry }) {
  const cause =
    error?.cause instanceof Error ? [error.cause.name, error.cause.message, error.cause.code] : error?.cause;
  return {
    ...entry,
    error: error && [error.code, error.message, error.status, cause],
    items: items?.map(untimed),
    failures,
  };
}

const comparable = ({ tasks, usd, ...report }) => ({
  ...report,
  usd: usd?.toPrecision(9),
  tasks: tasks.map(untimed),
});

test('a team gives the same report on two workers as in one process', async (t) => {
  const files = {
    'people.csv': `name,town\n${range(500)
      .map((id) => `Zoë ${id},"Rome, IT"\n`)
      .join('')}`,
  };
  const { connection, cwd, env } = await site(t, Object.keys(scenarios), { script, files });
  setEnv(t, env);
  const before = process.cwd();
  process.chdir(cwd);
  t.after(() => process.chdir(before));

  for (const [name, make] of Object.entries(scenarios)) {
    await t.test(name, async (t) => {
      captureWarnings(t);
      const remote = await submit(name, { who: 'Ada' }, { connection, team: make() });
      const written = name === 'files' && readFileSync('out.csv', 'utf8');
      const local = await make().run({ who: 'Ada' });
      assert.deepEqual(comparable(remote), comparable(local));
      assert.equal(
        local.status,
        { failures: 'failed', failedChanges: 'failed', stops: 'stopped', stopsInLoop: 'stopped' }[name] ??
          'completed',
      );
      if (written) assert.equal(written, readFileSync('out.csv', 'utf8'));
      const inputsOf = (report) => contentsOf(report.toHTML()).rows.map(({ input }) => input);
      assert.deepEqual(inputsOf(remote), inputsOf(local));
    });
  }

  await t.test('a handler starts from the team’s variables in every run', async () => {
    const [first, second] = [
      await submit('handlers', {}, { connection }),
      await submit('handlers', 'Hi', { connection }),
    ];
    assert.deepEqual([first.outputs[4], second.outputs[4]], ['1', '1']);
    assert.match(second.outputs[2], /Request:\\nHi/);
  });
});
