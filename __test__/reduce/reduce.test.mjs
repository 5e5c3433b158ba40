import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { z } from 'zod';
import { ticketSteps } from '../inner-teams/tickets.mjs';
import { fixture, shows, statuses } from '../support/fixture.mjs';
import { failure } from '../support/index.mjs';
import { decideAll, storedFixture } from '../support/stored-runs.mjs';
import { count, linesOf } from './counting.mjs';

const notes = (length) =>
  Array.from({ length }, (_, id) => ({ text: `note ${id} of the day`, shop: ['north', 'east', ''][id % 3] }));
const rows = (options) => ({ name: 'rows', loopOver: 'list', handler: ({ item }) => item.text, ...options });
const sum = (options) => ({
  name: 'sum',
  reduce: 'rows',
  description: 'Count.',
  maxInputTokens: 200,
  ...options,
});
const requestsIn = ({ tasks }) => tasks.reduce((all, { usage }) => all + usage.requests, 0);

test('every result is shown once, in prompts that fit, and the report has one entry', async (t) => {
  const { team, server } = await fixture(t, count);
  const [list, onTaskStart, onTaskComplete] = [notes(400), t.mock.fn(), t.mock.fn()];
  list[7].text = 'one"\n"two';
  const tasks = [rows(), sum({ hooks: { onTaskStart, onTaskComplete } }), shows('after')];
  const report = await team(tasks).run({ list });
  assert.deepEqual(report.outputs.slice(400), ['400', 'after\n\nResult of "sum":\n400']);
  const prompts = server.prompts();
  const first = prompts.filter((prompt) => prompt.includes('\nResults, '));
  assert.deepEqual(first.flatMap(linesOf).toSorted(), list.map(({ text }) => text).toSorted());
  assert.ok(prompts.length > first.length + 1 && prompts.every((prompt) => prompt.length <= 600));
  assert.deepEqual([report.tasks.length, requestsIn(report)], [402, prompts.length]);
  assert.deepEqual([onTaskStart.mock.callCount(), onTaskComplete.mock.callCount()], [1, 1]);
});

test('groupBy gives a result and a row of the file for each value, also when results are not kept', async (t) => {
  const { run, folder, server } = await storedFixture(t, (prompt) => `{\n"count": ${count(prompt)}\n}`);
  const [outputFile, outputSchema] = [join(folder, 'sums.jsonl'), z.object({ count: z.number() })];
  const tasks = [
    rows({ keepResults: false, outputFile: join(folder, 'rows.csv') }),
    sum({ groupBy: 'shop', description: 'Count {{group}}.', outputSchema, outputFile, maxInputTokens: 250 }),
    shows('after'),
  ];
  const report = await run(tasks, { input: { list: notes(200) } });
  const expected = [
    ['east', 67],
    ['north', 67],
    [null, 66],
  ];
  assert.deepEqual(
    report.tasks.slice(1, -1).map(({ group, parsed }) => [group, parsed.count]),
    expected,
  );
  const filed = readFileSync(outputFile, 'utf8').trim().split('\n');
  assert.equal(filed.length, 3);
  assert.match(filed[0], /"group":"east","items":67.*"count": ?67/);
  assert.match(report.outputs.at(-1), /"sum":\neast:\n\{[^]*\n\n\(none\):\n/);
  assert.ok(server.prompts().some((prompt) => prompt.startsWith('Count north.')));
  assert.equal(requestsIn(report), server.requests.length);
});

test('a changed, new or removed row redoes only its own branch', async (t) => {
  const { run, folder } = await storedFixture(t, count);
  const [list, outputFile] = [notes(1000), join(folder, 'sum.md')];
  const paid = async () => {
    const { usage } = await run([rows(), sum({ outputFile, maxInputTokens: 300 })], { input: { list } });
    assert.equal(readFileSync(outputFile, 'utf8'), String(list.length));
    return usage.requests;
  };
  assert.ok((await paid()) > 60);
  assert.equal(await paid(), 0);
  for (const edit of [
    () => (list[500] = { text: 'other' }),
    () => list.unshift({ text: 'new' }),
    () => list.splice(300, 1),
  ]) {
    edit();
    const requests = await paid();
    assert.ok(requests > 0 && requests <= 12, `${requests} requests`);
  }
});

test('failed rows are left out and make it degraded, and no rows make no call', async (t) => {
  const { team, server } = await fixture(t, count);
  const tasks = [rows({ handler: ({ item }) => item.text.trim() }), sum()];
  assert.equal((await team(tasks).run({ list: [] })).status, 'completed');
  assert.equal(server.requests.length, 0);
  const { status, raw } = (await team(tasks).run({ list: [...notes(50), {}] })).tasks.at(-1);
  assert.deepEqual([status, raw], ['degraded', '50']);
});

test('a failed call fails its own group, and a resume pays only for what is left', async (t) => {
  let isDown = true;
  const { run, team, server } = await storedFixture(t, (prompt) =>
    isDown && prompt.includes('note 30 ') ? failure(400) : count(prompt),
  );
  const [tasks, input] = [[rows(), sum({ groupBy: 'shop', maxInputTokens: 250 })], { list: notes(150) }];
  const report = await run(tasks, { input });
  assert.deepEqual(statuses(report).slice(150), ['sum: completed', 'sum: failed', 'sum: completed']);
  assert.deepEqual(
    [report.status, report.tasks[151].group, requestsIn(report)],
    ['failed', 'north', server.requests.length],
  );
  await assert.rejects(team([rows(), sum()]).start(input), /The call for \d+ results from item/);
  isDown = false;
  const again = await run(tasks, { input });
  assert.deepEqual(again.outputs.slice(150), ['50', '50', '50']);
  assert.ok(again.usage.requests <= 3);
});

test('results and answers that are too long go whole, and it still ends', async (t) => {
  const long = 'x'.repeat(2000);
  const { team, server, warnings } = await fixture(t, () => long);
  const outputs = await team([rows(), sum()]).start({
    list: Array.from({ length: 5 }, () => ({ text: long })),
  });
  assert.deepEqual([outputs.at(-1), server.requests.length], [long, 9]);
  assert.match(JSON.stringify(warnings), /goes past maxInputTokens/);
  await assert.rejects(
    team([rows(), sum({ description: long })]).start({ list: notes(1) }),
    /before any result/,
  );
});

test('a budget and a result to approve pause it, and no call is repeated', async (t) => {
  const { run, server } = await storedFixture(t, count);
  const [tasks, input] = [[rows(), sum({ needsApproval: 'result' })], { list: notes(100) }];
  const cut = await run(tasks, { input, budget: { requests: 3 } });
  assert.deepEqual([cut.status, requestsIn(cut)], ['budget_exceeded', 3]);
  const paused = await run(tasks, { input });
  assert.deepEqual(
    paused.approvals.map(({ text }) => text),
    ['100'],
  );
  const done = await run(tasks, { input, approvals: decideAll(paused, true) });
  assert.deepEqual([done.outputs.at(-1), done.usage.requests], ['100', 0]);
  assert.equal(cut.usage.requests + paused.usage.requests, server.requests.length);
});

test('it waits out an outage, and can be cancelled', async (t) => {
  let [seen, controller] = [0, undefined];
  const { team } = await fixture(t, (prompt) => {
    controller?.abort();
    return ++seen > 2 && seen < 9 ? failure(503) : count(prompt);
  });
  const both = team([rows(), sum({ concurrency: 1, maxRetries: 1 })]);
  assert.equal((await both.start({ list: notes(200) })).at(-1), '200');
  controller = new AbortController();
  const report = await both.run({ list: notes(200) }, { signal: controller.signal });
  assert.equal(statuses(report).at(-1), 'sum: cancelled');
});

test('in an inner team, each row reduces its own loop', async (t) => {
  const { team } = await fixture(t, count);
  const days = [{ notes: notes(60) }, { notes: notes(2) }];
  const inner = team([rows({ loopOver: 'day.notes' }), sum()]);
  const report = await team([{ loopOver: 'days', loopVar: 'day', team: inner }]).run({ days });
  assert.deepEqual(
    report.tasks.map(({ parsed }) => parsed.sum),
    ['60', '2'],
  );
  assert.equal(requestsIn(report), report.usage.requests);
});

test('what cannot be honoured is refused before any call', async (t) => {
  const { team, server, folder } = await storedFixture(t, count);
  const tickets = { name: 'rows', loopOver: 'list', team: (await fixture(t)).team(ticketSteps()) };
  for (const [tasks, message] of [
    [['plain', sum({ reduce: 'task_1' })], /"task_1", which is not a loop/],
    [[rows(), sum({ reduce: 'other' })], /reduce names "other"/],
    [[tickets, sum({ groupBy: 'sort.subject' })], /"sort.subject".*kind, topic/],
    [[rows(), sum({ handler: () => '' })], /handler cannot go beside reduce/],
    [[rows({ groupBy: 'shop' })], /groupBy needs reduce/],
    [[rows(), sum({ groupBy: 'shop', outputFile: 'sums.md' })], /\.csv/],
  ])
    assert.throws(() => team(tasks), message);
  const inputFile = join(folder, 'in.csv');
  writeFileSync(inputFile, 'text,shop\na,north\n');
  const file = {
    name: 'rows',
    inputFile,
    description: '{{text}}',
    outputSchema: z.object({ a: z.string() }),
  };
  await assert.rejects(team([file, sum({ groupBy: 'store' })]).start(), /groupBy names "store"/);
  await assert.rejects(
    team([rows(), sum({ groupBy: 'store' })]).start({ list: notes(2) }),
    /groupBy names "store"/,
  );
  assert.equal(server.requests.length, 0);
});

test('the dry run and the diagram know it', async (t) => {
  const { team } = await fixture(t);
  const loop = rows();
  const both = team([loop, sum({ reduce: loop, groupBy: 'shop' })]);
  const { samples, unknown, errors } = (await both.run({ list: notes(3) }, { dryRun: true })).tasks[1];
  assert.match(samples[0], /^Count\.[^]*\[the results of "rows"\]$/);
  assert.deepEqual([unknown, errors], [['Its requests depend on how long the results of "rows" are.'], []]);
  assert.match(both.toMermaid(), /sum<br>all of rows by shop/);
});
