import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { contentsOf, praisonai } from '../support/command.mjs';
import { ask, fixture, step } from '../support/fixture.mjs';
import { failure, tempFolder } from '../support/index.mjs';
import { ticketAnswer, ticketSteps } from './tickets.mjs';

async function storedPage(cwd) {
  const { code, stderr } = await praisonai(cwd, 'report', 'run', '--store', 'runs.db');
  assert.deepEqual([code, stderr], [0, '']);
  return contentsOf(readFileSync(join(cwd, 'run.html'), 'utf8'));
}

/** Gives a function that makes a call of one stored run, and resolves to both of its pages. */
async function pagesOf(t, script, tasksOf, variables) {
  const { team } = await fixture(t, script);
  const cwd = tempFolder(t);
  const job = team(tasksOf(team), { store: `sqlite:${join(cwd, 'runs.db')}` });
  return async () => {
    const report = await job.run(variables, { runId: 'run' });
    return { own: contentsOf(report.toHTML()), stored: await storedPage(cwd) };
  };
}

const outline = (rows) =>
  rows
    .filter(({ isLoop }) => !isLoop)
    .map(({ name, index, status, prompt, answer, error, usage, steps }) => ({
      label: index === undefined ? name : `${name}[${index}]`,
      status,
      prompt,
      answer,
      error,
      requests: usage.requests,
      tokens: usage.totalTokens,
      steps: steps && outline(steps),
    }));

test('both pages have each row once with its steps, and a resumed row keeps them', async (t) => {
  let isBroken = true;
  const call = await pagesOf(
    t,
    (prompt) => (isBroken && prompt.startsWith('Extract') ? failure(400) : ticketAnswer(prompt)),
    (team) => [{ name: 'tickets', loopOver: 'list', loopVar: 'text', team: team(ticketSteps()) }],
    { list: ['refund shoes', 'angry delay', 'spam pills'] },
  );
  const { own, stored } = await call();
  const rows = outline(stored.rows);
  assert.deepEqual(rows, outline(own.rows));
  assert.deepEqual(stored.summary.usage, own.summary.usage);
  assert.deepEqual(
    rows.map(({ label, status, steps }) => [label, status, ...steps.map((one) => one.label)].join(' ')),
    ['tickets[0] failed sort order', 'tickets[1] completed sort reply', 'tickets[2] completed sort'],
  );
  assert.equal(rows[0].steps[1].error.code, 'BAD_REQUEST');
  assert.match(rows[1].steps[1].prompt, /^Answer this delay complaint/);
  assert.deepEqual([rows[1].steps[1].answer, rows[1].requests], ['Sorry about the delay.', 2]);

  isBroken = false;
  const resumed = (await call()).stored;
  assert.deepEqual(outline(resumed.rows).slice(1), rows.slice(1));
  assert.deepEqual([resumed.rows[0].status, resumed.summary.usage.requests], ['completed', 5]);
});

test('the steps of teams within teams are under their own rows, with their long prompts', async (t) => {
  const policy = 'Keep to the policy. '.repeat(2000);
  const call = await pagesOf(
    t,
    (prompt) => prompt.split('\n')[0],
    (team) => {
      const tag = team([ask('tag', { description: `{{tag}} of {{item.id}}\n${policy}` })]);
      const row = team([
        { name: 'tags', loopOver: 'item.tags', loopVar: 'tag', team: tag },
        { name: 'once', team: team([step('end', ({ item }) => item.id)]) },
      ]);
      return [{ name: 'each', loopOver: 'list', team: row }, ask('last', { description: `last\n${policy}` })];
    },
    { list: ['a', 'b'].map((id) => ({ id, tags: ['x', 'y'] })) },
  );
  const { own, stored } = await call();
  const rows = outline(stored.rows);
  assert.deepEqual(rows, outline(own.rows));
  assert.deepEqual(
    rows[1].steps.map(({ label, steps }) => `${label} ${steps[0].answer}`),
    ['tags[0] x of b', 'tags[1] y of b', 'once b'],
  );
  assert.ok(rows[1].steps[1].steps[0].prompt.startsWith(`y of b\n${policy.trim()}`));
  assert.equal(stored.summary.usage.requests, 5);
});

test('the finished steps of a row that is under way are listed on their own', async (t) => {
  const { team } = await fixture(t);
  const cwd = tempFolder(t);
  async function look() {
    let rows = [];
    // The store is written in the background.
    while (rows.length === 0) ({ rows } = await storedPage(cwd));
    return JSON.stringify(outline(rows).map(({ label, answer }) => [label, answer]));
  }
  const inner = team([step('first', () => 'done'), step('look', look)]);
  const job = team([{ name: 'each', loopOver: 'list', team: inner }], {
    store: `sqlite:${join(cwd, 'runs.db')}`,
  });
  const [seen] = await job.start({ list: ['a'] }, { runId: 'run' });
  assert.deepEqual(JSON.parse(seen), [['each.first[0]', 'done']]);
});
