import assert from 'node:assert/strict';
import { test } from 'node:test';
import { z } from 'zod';
import { ask, explode, fixture, named, shows, statuses, step } from '../support/fixture.mjs';
import { storedFixture } from '../support/stored-runs.mjs';

const Plan = z.object({
  topic: z.string(),
  questions: z.array(z.string()),
  note: z.string().optional(),
  owner: z.object({ id: z.number() }),
});
const PLAN = { topic: 'tides', questions: ['why', 'when'], owner: { id: 7 } };
const plan = (options) => step('plan', () => PLAN, { outputSchema: Plan, ...options });
const echo = (prompt) => prompt;

test("a slot takes an earlier task's field, and the rest of that result is not shown", async (t) => {
  const { team } = await fixture(t, echo);
  const description = '{{plan.topic}}, {{plan.owner.id}}, {{plan.questions}}, [{{plan.note}}]';
  const outputs = await team([plan(), named('between'), ask('use', { description })]).start();
  assert.equal(outputs[2], 'tides, 7, ["why","when"], []\n\nResult of "between":\nbetween');
});

test("a task's text in a slot gets no section as well", async (t) => {
  const { team } = await fixture(t, echo);
  assert.deepEqual(await team([named('draft'), ask('Polish: {{draft.output}}')]).start(), [
    'draft',
    'Polish: draft',
  ]);
});

test('a variable of that name wins', async (t) => {
  const { team } = await fixture(t);
  const tasks = [plan(), named('between'), shows('use', { description: '{{plan.topic}}' })];
  assert.match((await team(tasks).start({ plan: { topic: 'moons' } }))[2], /^moons\n/);
  const own = [plan(), shows('use', { description: '{{plan.author}}' })];
  assert.match((await team(own, { variables: { plan: { author: 'Ann' } } }).start())[1], /^Ann\n/);
});

test('naming a task makes it a dependency', async (t) => {
  const { team } = await fixture(t);
  const use = shows('use', { description: '{{plan.topic}}' });
  assert.equal((await team([use, plan()], { process: 'parallel' }).start())[0], 'tides');
  assert.deepEqual(statuses(await team([plan({ handler: explode }), named('between'), use]).run()), [
    'plan: failed',
    'between: completed',
    'use: failed',
  ]);
});

test('a field that a schema lacks is refused when the team is built', async (t) => {
  const { team } = await fixture(t);
  for (const options of [
    { description: '{{plan.topik}}' },
    { loopOver: 'plan.topik' },
    { when: '{{plan.owner.topik}}', thenTask: 'exit' },
  ])
    assert.throws(
      () => team([plan(), ask('use', options)]),
      /Task "use": "plan" has no field for \{\{plan\.(owner\.)?topik\}\}\. It has/,
    );
});

test('a field that a result with no schema lacks fails the task before any call', async (t) => {
  const { team, server } = await fixture(t, echo);
  const found = step('found', () => ({ email: 'a@example.com' }));
  assert.match((await team([found, ask('To {{found.email}}')]).start())[1], /^To a@example\.com/);
  await assert.rejects(team([found, ask('To {{found.phone}}')]).start(), {
    code: 'BAD_VARIABLE',
    message: /no such field/,
  });
  assert.equal(server.requests.length, 1);
});

test('loopOver takes a list in a result, and two loops over it are paired', async (t) => {
  const { team } = await fixture(t, echo);
  const tasks = [
    plan(),
    step('find', ({ item }) => ({ words: item.length }), { loopOver: 'plan.questions' }),
    ask('{{item}} on {{plan.topic}}: {{find.words}}', { name: 'write', loopOver: 'plan.questions' }),
  ];
  assert.equal((await team(tasks).start()).at(-1), 'when on tides: 4\n\nResult of "find":\n{"words":4}');
});

test("a condition reads an earlier task's field", async (t) => {
  const { team } = await fixture(t);
  const judge = named('judge', {
    when: '{{plan.owner.id}} > 5 and "why" in {{plan.questions}}',
    thenTask: 'yes',
    elseTask: 'no',
  });
  assert.equal((await team([plan(), judge, named('yes'), named('no')]).start()).at(-1), 'yes');
});

test('in a cycle, a writer names its own last draft and the review of it', async (t) => {
  const { team, server } = await fixture(t, (prompt, request, at) => `draft ${at}`);
  const review = ({ previousResult }) => ({
    decision: previousResult === 'draft 1' ? 'done' : 'again',
    notes: 'shorter',
  });
  await team([
    ask('write', { description: 'Last: {{write.output}}. Notes: {{review.notes}}.', rerun: true }),
    step('review', review, { rerun: true, routing: { again: 'write', done: 'exit' } }),
  ]).start();
  assert.deepEqual(
    server.prompts().map((prompt) => prompt.split('\n')[0]),
    ['Last: . Notes: .', 'Last: draft 0. Notes: shorter.'],
  );
});

test('a resumed task is asked again only if a field that it names has changed', async (t) => {
  const { run, server } = await storedFixture(t);
  const call = (change) =>
    run([
      plan({ handler: () => ({ ...PLAN, ...change }), version: JSON.stringify(change) }),
      named('between'),
      ask('On {{plan.topic}}'),
    ]);
  await call({});
  await call({ note: 'new' });
  assert.equal(server.requests.length, 1);
  assert.equal((await call({ topic: 'moons' })).outputs[2], 'ON MOONS');
});

test("a loop's field is a list of its items' values, with their types", async (t) => {
  const { team } = await fixture(t);
  const tasks = [
    step('count', ({ item }) => ({ n: item }), { loopOver: 'list' }),
    step('add', ({ item }) => item + 1, { loopOver: 'count.n' }),
  ];
  assert.deepEqual((await team(tasks).start({ list: [10, 20] })).slice(2), ['11', '21']);
});

test("a handler's prompt that names a missing field throws when it is read", async (t) => {
  const { run } = await storedFixture(t);
  const description = '{{found.phone}}';
  const tasks = [
    step('found', () => ({})),
    named('ignores', { description }),
    shows('reads', { description }),
  ];
  assert.deepEqual(statuses(await run(tasks)), ['found: completed', 'ignores: completed', 'reads: failed']);
});

test('in a sequence, the name of a later task is left to a variable', async (t) => {
  const { team } = await fixture(t);
  const [first] = await team([shows('check', { description: '{{plan.topic}}' }), plan()]).start({
    plan: { topic: 'moons' },
  });
  assert.equal(first, 'moons');
});
