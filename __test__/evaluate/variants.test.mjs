// Each variant's score and cost are its own, whatever else the task uses.

import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { test } from 'node:test';
import { evaluate } from 'praisonai';
import { assertBilledOnce, batchFixture, liveRequests } from '../batches/fixture.mjs';
import { rejection } from '../support/fixture.mjs';
import { failure } from '../support/index.mjs';
import { BY_LABEL, sorter, ticketFixture, tickets } from './tickets.mjs';

const rows = tickets(6);
const accuracies = ({ variants }) => Object.values(variants).map(({ accuracy }) => accuracy);

test('no variant is answered from the cache, so each has its own answers and cost', async (t) => {
  const { team, agent, sort, server } = await ticketFixture(t, { rows });
  const own = team([{ ...sort, agent: agent({ cache: true, prices: { input: 1, output: 1 } }) }]);
  await own.run();
  const { variants } = await evaluate(own, { ...BY_LABEL, variants: { one: {}, other: { maxRetries: 1 } } });
  assert.equal(server.requests.length, 18);
  assert.ok(variants.one.usd > 0 && variants.one.usd === variants.other.usd);
});

test("a fallback's answers are not scored as those of a model that is down, unless the variant sets it", async (t) => {
  const script = (prompt, request) =>
    request.body.model === 'down' ? failure(503) : sorter(prompt, request);
  const { team, agent, sort, server, inputFile } = await ticketFixture(t, { rows, script });
  const fallback = [{ llm: 'good', baseUrl: server.baseUrl }];
  const down = { ...sort, agent: agent({ llm: 'down', fallback }), maxRetries: 1 };
  const steps = team([{ ...down, inputFile: undefined }], { store: undefined });
  for (const task of [down, { ...down, fallback }, { name: 'sort', inputFile, team: steps }])
    await assert.rejects(
      evaluate(team([{ ...task, outageTimeout: 0 }]), { task: 'sort', score: () => true }),
      {
        code: 'SERVER_ERROR',
      },
    );
  assert.ok(server.requests.every(({ body }) => body.model === 'down'));
  assert.deepEqual(
    accuracies(await evaluate(team([down]), { ...BY_LABEL, variants: { both: { fallback } } })),
    [1],
  );
});

test('an outage is waited out, and makes no row wrong', async (t) => {
  const script = (prompt, request, at) => (at >= 3 && at < 8 ? failure(503) : sorter(prompt, request));
  const { team, sort } = await ticketFixture(t, { script });
  const own = team([{ ...sort, maxRetries: 1, retryDelay: 0, concurrency: 1 }]);
  assert.deepEqual(accuracies(await evaluate(own, { ...BY_LABEL, sample: 20 })), [1]);
});

test('a team, a model and a handler can each take the place of another', async (t) => {
  const { team, agent, sort, inputFile } = await ticketFixture(t, { rows });
  const steps = () => team([{ ...sort, name: 'step', inputFile: undefined }], { store: undefined });
  const variants = {
    team: { team: steps() },
    model: { agent: agent({ llm: 'weak' }), description: sort.description, outputSchema: sort.outputSchema },
    handler: { handler: () => 'nothing' },
  };
  const score = ({ item, output }) => output.raw.includes(item.label);
  for (const task of [sort, { name: 'sort', inputFile, team: steps() }])
    assert.deepEqual(accuracies(await evaluate(team([task]), { task: 'sort', score, variants })), [
      1,
      2 / 6,
      0,
    ]);
});

test('the steps of two equal teams have their own stored answers', async (t) => {
  const { team, sort, inputFile, server } = await ticketFixture(t, { rows });
  const steps = team([{ ...sort, inputFile: undefined }], { store: undefined });
  const own = team([{ name: 'rows', inputFile, team: steps }]);
  const options = { task: 'rows', score: () => true, runId: 'job' };
  await evaluate(own, options);
  await evaluate(own, { ...options, variants: { current: {}, again: {} } });
  assert.equal(server.requests.length, 12);
});

test('a variant can add reflection', async (t) => {
  const script = (prompt, request) =>
    prompt.includes('strict critic') ? '{"critique":"ok","satisfied":true}' : sorter(prompt, request);
  const { team, sort, server } = await ticketFixture(t, { rows, script });
  const result = await evaluate(team([sort]), {
    ...BY_LABEL,
    variants: { plain: {}, checked: { reflection: true } },
  });
  assert.deepEqual([accuracies(result), server.requests.length], [[1, 1], 18]);
});

test("a judge of a row's team uses that team's server, and a handler is given the context", async (t) => {
  const script = (prompt) => (prompt.startsWith('{') ? '{"reason":"","pass":true}' : 'done');
  const { team, inputFile, server } = await ticketFixture(t, { rows, script });
  const seen = new Set();
  const steps = team([{ handler: ({ context }) => void seen.add(context.user) }, 'Do {{text}}'], {
    store: undefined,
  });
  const options = { task: 'rows', judge: { criteria: 'It is done.' }, context: { user: 7 } };
  const result = await evaluate(team([{ name: 'rows', inputFile, team: steps }]), options);
  assert.deepEqual([accuracies(result), server.requests.length, [...seen]], [[1], 12, [7]]);
});

test('stars, and choices that differ only in case, are told apart', async (t) => {
  const outputSchema = { type: 'object', properties: { unit: { enum: ['Mb', 'MB'] } }, required: ['unit'] };
  for (const [labels, script, own] of [
    [['**', '***'], '**', {}],
    [['MB', 'Mb'], '{"unit":"MB"}', { outputSchema }],
  ]) {
    const { team } = await ticketFixture(t, { script });
    const tasks = [{ name: 'sort', description: '{{item.id}}', loopOver: 'rows', ...own }];
    const input = { rows: labels.map((label, id) => ({ id, label })) };
    const { variants } = await evaluate(team(tasks), { task: 'sort', expected: '{{label}}', input });
    assert.deepEqual(
      variants.current.misses.map(({ index }) => index),
      [1],
    );
  }
});

test('a file whose path is in a variable is not written either', async (t) => {
  const { team, sort, inputFile, folder } = await ticketFixture(t, { rows });
  const file = join(folder, 'clean.csv');
  for (const [path, at] of [
    ['{{at}}/clean.csv', folder],
    ['{{at}}', relative('.', file)],
  ]) {
    const clean = { name: 'clean', description: 'Clean {{text}}', inputFile, outputFile: path };
    const result = await evaluate(team([clean, { ...sort, inputFile: path }]), {
      ...BY_LABEL,
      input: { at },
    });
    assert.deepEqual([accuracies(result), existsSync(file)], [[1], false]);
  }
});

test("an evaluation between two calls of a run leaves that run's results and file alone", async (t) => {
  const { team, sort, server, folder } = await ticketFixture(t, { rows });
  const outputFile = join(folder, 'sorted.csv');
  const own = () => team([{ ...sort, outputFile }]);
  await own().run(undefined, { runId: 'job' });
  const written = readFileSync(outputFile, 'utf8');
  await evaluate(own(), { ...BY_LABEL, sample: 3, runId: 'job' });
  const { status } = await own().run(undefined, { runId: 'job' });
  assert.deepEqual(
    [status, server.requests.length, readFileSync(outputFile, 'utf8')],
    ['completed', 6, written],
  );
});

test('in batches it gives no score until they are done, and has their price', async (t) => {
  const script = ({ last }) => rows[last.match(/\d+/)[0] % 3].label;
  const { server, team } = await batchFixture(t, 'gpt-4o-mini', { rows: tickets(40), script });
  const own = () => team({ task: { description: '{{item.text}}' } });
  const variants = { current: {}, long: { description: 'Sort {{item.text}}' } };
  const options = { task: 'loop', expected: '{{label}}', variants, batch: { wait: false } };
  await assert.rejects(evaluate(own(), options), /batch needs a runId/);
  assert.equal((await rejection(evaluate(own(), { ...options, runId: 'job' }))).code, 'AWAITING_BATCH');
  await Promise.all(server.batches.map((batch) => batch.finish()));
  const result = await evaluate(own(), { ...options, runId: 'job' });
  // One row of each variant goes live first.
  assert.deepEqual([accuracies(result), liveRequests(server).length], [[1, 1], 2]);
  assertBilledOnce(server, 80);
  assert.ok(Math.abs(result.variants.current.usd + result.variants.long.usd - server.bill().usd) < 1e-12);
});

test('a column that only one variant misspells is refused before any variant is paid for', async (t) => {
  const { team, sort, server } = await ticketFixture(t, { rows });
  const variants = { current: {}, other: { description: 'Sort: {{body}}' } };
  await assert.rejects(evaluate(team([sort]), { ...BY_LABEL, variants }), {
    code: 'BAD_FILE',
    message: /variant "other".*no column "body"/,
  });
  assert.equal(server.requests.length, 0);
});
