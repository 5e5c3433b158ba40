// What counts as right: labels, a function, a reference and a judge.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { evaluate } from 'praisonai';
import { z } from 'zod';
import { failure } from '../support/index.mjs';
import { BY_LABEL, sorter, ticketFixture, tickets, TOPICS } from './tickets.mjs';

const PRICES = { prices: { '*': { input: 1000, output: 1000 }, weak: { input: 100, output: 100 } } };
const near = (one, other) => assert.ok(Math.abs(one - other) < 1e-9, `${one} is not ${other}`);

test('variants are scored on the same rows, with their confusions, misses and costs', async (t) => {
  const { team, sort, server } = await ticketFixture(t);
  const variants = { current: {}, cheap: { llm: 'weak' }, terse: { description: '{{text}}' } };
  const result = await evaluate(team([sort]), { ...BY_LABEL, sample: 30, variants, budget: PRICES });
  const { current, cheap, terse } = result.variants;
  const asked = (model, start) =>
    server.requests
      .filter(
        ({ body }) => (body.model === 'weak') === model && body.messages.at(-1).content.startsWith(start),
      )
      .map(({ body }) => Number(body.messages.at(-1).content.match(/\d+/)[0]))
      .toSorted((one, other) => one - other);
  const rows = asked(false, 'Sort');
  assert.deepEqual([rows.length, asked(true, 'Sort'), asked(false, 'ticket')], [30, rows, rows]);

  const missed = rows.filter((id) => id % 3 !== 2);
  assert.deepEqual([current.accuracy, terse.accuracy, cheap.correct], [1, 1, 30 - missed.length]);
  assert.deepEqual(
    cheap.misses.map(({ index }) => index),
    missed,
  );
  const [id] = missed;
  assert.deepEqual(cheap.misses[0], {
    index: id,
    item: { id: `${id}`, text: `ticket ${id}`, label: TOPICS[id % 3] },
    answer: '{"topic":"other"}',
    expected: { topic: TOPICS[id % 3] },
  });
  assert.deepEqual(cheap.confusion.topic.billing, { other: rows.filter((row) => row % 3 === 0).length });
  assert.deepEqual([cheap.comparison.losses, cheap.comparison.significant], [missed.length, true]);
  assert.deepEqual([result.available, result.sampled, result.usage.requests], [90, 30, 90]);
  near(current.usd, 0.3);
  near(cheap.projectedUsd, 0.09);
  near(result.usd, 0.63);
});

test('a row that fails counts as wrong', async (t) => {
  const script = (prompt, request) => (prompt.endsWith(' 4') ? failure(400) : sorter(prompt, request));
  const { team, sort } = await ticketFixture(t, { rows: tickets(10), script });
  for (const truth of [BY_LABEL, { task: 'sort', score: () => true }]) {
    const { accuracy, failed, misses } = (await evaluate(team([sort]), truth)).variants.current;
    assert.deepEqual([accuracy, failed, misses[0].index, misses[0].error.code], [0.9, 1, 4, 'BAD_REQUEST']);
  }
});

test('labels match as people type them, and those that cannot are named', async (t) => {
  const typed = [
    [' Card Arrival ', 'TRUE', '3.0', 'b; A'],
    ['CARD-ARRIVAL', 'yes', '3', '"[""a"",""b""]"'],
    ['card_arrival.', '', '', ''],
    ['', ' ', '', ''],
    ['card arival', 'true', '3', 'a;b'],
    ['card arrival', 'FALSE', '3', 'a;b'],
  ];
  const rows = typed.map(([Label, Urgent, Stars, Tags], at) => ({
    text: `row ${at}`,
    Label,
    Urgent,
    Stars,
    Tags,
  }));
  const script = '{"topic":"card_arrival","urgent":true,"stars":3,"tags":["a","b"]}';
  const { team, sort } = await ticketFixture(t, { rows, script });
  const outputSchema = z.object({
    topic: z.string(),
    urgent: z.boolean(),
    stars: z.number(),
    tags: z.array(z.string()),
  });
  const expected = { topic: '{{label}}', urgent: '{{ urgent }}', stars: '{{item.Stars}}', tags: '{{tags}}' };
  const result = await evaluate(team([{ ...sort, outputSchema }]), { task: 'sort', expected });
  const { rows: scored, misses, confusion } = result.variants.current;
  assert.deepEqual([scored, misses.map(({ index }) => index), result.unlabelled], [5, [4, 5], [3]]);
  assert.deepEqual(confusion.topic, {
    card_arrival: { card_arrival: 4 },
    'card arival': { card_arrival: 1 },
  });
  assert.deepEqual(result.unmatchedLabels, { topic: { 'card arival': 1 }, urgent: { FALSE: 1 } });
});

test('no request holds a label, whichever way the row gets into the prompt', async (t) => {
  const { team, server, folder } = await ticketFixture(t, { script: 'x' });
  const rows = [0, 1].map((id) => ({
    id,
    text: `t${id}`,
    Label: 'SECRET',
    meta: { gold: 'SECRET', shop: 'A' },
  }));
  const [csv, jsonl] = [join(folder, 'rows.csv'), join(folder, 'rows.jsonl')];
  writeFileSync(csv, 'text,Label\nt0,SECRET\nt1,SECRET');
  writeFileSync(
    jsonl,
    rows.map((row) => JSON.stringify(row).replace(/"id":\d/, '"id":12345678901234567890')).join('\n'),
  );
  const sources = [
    [{ inputFile: csv }, [], () => undefined],
    [{ inputFile: jsonl }, ['meta.gold'], () => undefined],
    [{ loopOver: 'rows' }, ['meta.gold'], () => ({ rows })],
    [{ loopOver: 'rows' }, ['meta.gold'], () => ({ rows: rows.values() })],
  ];
  const copy = { name: 'copy', handler: ({ item }) => `${inspect(item)} ${item.Label}` };
  for (const [source, hide, input] of sources) {
    const sort = { name: 'sort', description: 'Sort this.' };
    const teams = [
      [{ ...sort, ...source }],
      [{ ...sort, ...source, description: 'Sort {{item}}' }],
      [{ name: 'rows', ...source, team: team([copy, sort], { store: undefined }) }],
      ...(input()?.rows.next
        ? []
        : [
            [
              { ...copy, ...source, header: source.inputFile === csv || undefined },
              { ...sort, ...source },
            ],
          ]),
    ];
    for (const tasks of teams) {
      const { variants } = await evaluate(team(tasks), {
        task: 'sort',
        expected: '{{Label}}',
        hide,
        input: input(),
      });
      assert.deepEqual(variants.current.confusion, { output: { SECRET: { x: 2 } } });
    }
  }
  assert.equal(server.requests.length, 30);
  for (const prompt of server.prompts())
    assert.ok(/t[01]/.test(prompt) && !/SECRET|Label|gold/.test(prompt), prompt);
  assert.ok(
    server
      .prompts()
      .some((prompt) => prompt.includes('{"id":12345678901234567890,"text":"t0","meta":{"shop":"A"}}')),
  );
  assert.equal(rows[0].Label, 'SECRET');
});

test('a slot that would show the labels is refused before any call, but not in a task that does not run', async (t) => {
  const { team, sort, server, inputFile } = await ticketFixture(t, { rows: tickets(3) });
  const listed = { ...sort, inputFile: undefined, loopOver: 'data.rows' };
  const input = { data: { rows: tickets(3) } };
  const refused = [
    [[{ ...sort, description: '{{text}} {{ LABEL }}' }]],
    [[sort], { variants: { current: {}, cheat: { expectedOutput: '{{item.label}}' } } }],
    [[{ name: 'hint', description: '{{label}}', inputFile }, sort]],
    [
      [
        {
          name: 'rows',
          inputFile,
          team: team(['{{label}}', { ...sort, inputFile: undefined }], { store: undefined }),
        },
      ],
    ],
    [[{ ...listed, description: '{{item.text}} among {{data}}' }], { input }],
  ];
  for (const [tasks, options] of refused)
    await assert.rejects(evaluate(team(tasks), { ...BY_LABEL, ...options }), /would show it the labels/);
  assert.equal(server.requests.length, 0);

  const [step, later] = [
    { ...listed, loopOver: undefined, description: '{{item.text}}' },
    'Was it {{item.label}}?',
  ];
  const tasks = [{ name: 'rows', loopOver: 'data.rows', team: team([step, later], { store: undefined }) }];
  assert.equal((await evaluate(team(tasks), { ...BY_LABEL, input })).variants.current.accuracy, 1);
});

test('score is given the whole row, and must say true or false', async (t) => {
  const { team, sort, server } = await ticketFixture(t, { rows: tickets(6) });
  const tasks = [{ ...sort, description: '{{item}}' }];
  const score = async ({ item, index, output }) => index > 1 && output.parsed.topic === item.label;
  const { current } = (await evaluate(team(tasks), { task: 'sort', score, hide: ['label'] })).variants;
  assert.deepEqual([current.correct, current.confusion], [4, {}]);
  assert.ok(!server.prompts().join().includes('label'));
  await assert.rejects(evaluate(team([sort]), { task: 'sort', score: () => 0.5 }), /gave 0.5 for item 0/);
});

test("a reference's answers are the truth, and a row that it fails is left out", async (t) => {
  const script = (prompt, request) =>
    request.body.model === 'strong' && prompt.endsWith(' 0') ? failure(400) : sorter(prompt, request);
  const { team, sort } = await ticketFixture(t, { rows: tickets(9), script });
  const result = await evaluate(team([sort]), {
    task: 'sort',
    reference: 'strong',
    variants: { cheap: { llm: 'weak' } },
  });
  assert.deepEqual([Object.keys(result.variants), result.unlabelled], [['cheap'], [0]]);
  assert.deepEqual(result.variants.cheap.confusion.topic, {
    billing: { other: 2 },
    delivery: { other: 3 },
    other: { other: 3 },
  });
});

test('a judge grades each distinct answer once, within the budget, and resumes', async (t) => {
  const script = (prompt, request) =>
    request.body.model === 'judge'
      ? JSON.stringify({ reason: 'by rule', pass: !JSON.parse(prompt).answer.includes('other') })
      : sorter(prompt, request);
  const { team, sort, server } = await ticketFixture(t, { rows: tickets(6), script });
  const options = {
    task: 'sort',
    judge: { llm: 'judge', criteria: 'It names a real topic.' },
    variants: { current: {}, cheap: { llm: 'weak' } },
    runId: 'judged',
  };
  await assert.rejects(evaluate(team([sort]), { ...options, budget: { requests: 15 } }), {
    code: 'BUDGET_EXCEEDED',
  });
  assert.equal(server.requests.length, 15);
  const { variants, usage } = await evaluate(team([sort]), options);
  assert.deepEqual(
    [variants.current.correct, variants.cheap.correct, variants.cheap.misses[0].reason],
    [4, 0, 'by rule'],
  );
  assert.deepEqual([usage.requests, server.requests.length], [7, 22]);
  assert.match(server.requests.at(-1).body.messages[0].content, /It names a real topic/);
});

test('a judge is shown the prompts of stored steps too, long ones included', async (t) => {
  const script = (prompt, request) =>
    request.body.model === 'judge' ? '{"reason":"","pass":true}' : sorter(prompt, request);
  const { team, sort, server, inputFile } = await ticketFixture(t, { script });
  const step = { ...sort, inputFile: undefined, description: `${'Mind the rules. '.repeat(600)}{{text}}` };
  const own = team([{ name: 'rows', inputFile, team: team([step], { store: undefined }) }]);
  const options = { task: 'sort', sample: 4, runId: 'job' };
  await evaluate(own, { ...options, score: () => true });
  await evaluate(own, { ...options, judge: { llm: 'judge', criteria: 'It is right.' } });
  const [sent, judged] = [server.prompts().slice(0, 4), server.prompts().slice(4)];
  assert.deepEqual(judged.map((prompt) => JSON.parse(prompt).task).toSorted(), sent.toSorted());
});

test('mistakes are named before any call', async (t) => {
  const { team, sort, server } = await ticketFixture(t);
  const own = team([sort, { name: 'sum', description: 'Sum up.' }]);
  const cases = [
    [{ task: 'srot' }, /No task has the name 'srot'. The tasks are sort, sum/],
    [{ task: 'sum' }, /"sum" has no rows/],
    [{ expected: undefined }, /set one of expected, score, reference, judge/],
    [{ score: () => true }, /not expected and score/],
    [{ expected: { topic: 'label' } }, /expected must name a column/],
    [{ expected: { kind: '{{label}}' } }, /have no field "kind". Name one of topic/],
    [{ expected: { topic: '{{lable}}' } }, /has "lable", which the evaluation names/],
    [{ variants: { cheap: { model: 'weak' } } }, /variants.cheap.model is not an option/],
    [{ variants: {} }, /variants is empty/],
    [{ sample: 0 }, /sample must be a whole number/],
    [{ dryRun: true }, /dryRun is not an option/],
    [{ expected: undefined, judge: {} }, /judge needs criteria/],
  ];
  for (const [options, message] of cases)
    await assert.rejects(evaluate(own, { ...BY_LABEL, ...options }), message);
  await assert.rejects(evaluate(BY_LABEL), /takes a Team/);
  await assert.rejects(evaluate(own), /takes an object of options/);
  assert.equal(server.requests.length, 0);
});
