import assert from 'node:assert/strict';
import { test } from 'node:test';
import { z } from 'zod';
import { explode, fixture, step } from '../support/fixture.mjs';
import { storedFixture } from '../support/stored-runs.mjs';

const Due = z.object({ day: z.date() });
const [ANSWER, VALUE] = ['{"day":"2030-01-31"}', { day: new Date('2030-01-31') }];

test('generate() sends the prompt as it is, asks again until the answer fits, and keeps no history', async (t) => {
  const answers = ['{"day":3}', ANSWER];
  const { agent, server } = await fixture(t, () => answers.shift());
  const clerk = agent({ outputSchema: z.string() });
  assert.deepEqual(await clerk.generate('When is {{it}} due?', Due), VALUE);
  assert.deepEqual(
    [server.prompts()[0], server.requests.length, clerk.getHistory()],
    ['When is {{it}} due?', 2, []],
  );
});

test('it rejects for bad arguments, an answer that never fits, a guardrail and a signal', async (t) => {
  const { agent } = await fixture(t, () => ANSWER);
  await assert.rejects(agent().generate(' ', Due), { code: 'INVALID_OPTION' });
  await assert.rejects(agent().generate('When?'), { code: 'INVALID_OPTION' });
  await assert.rejects(agent().generate('When?', z.object({ n: z.number() })), { code: 'INVALID_OUTPUT' });
  await assert.rejects(agent({ guardrails: () => false }).generate('When?', Due), { code: 'OUTPUT_BLOCKED' });
  const signal = AbortSignal.abort(new Error('enough'));
  await assert.rejects(agent().generate('When?', Due, { signal }), { message: 'enough' });
});

test('calls at once get their own values, and a repeated one comes from the cache', async (t) => {
  const { agent, server } = await fixture(t, (prompt) => `{"n":${prompt}}`);
  const clerk = agent({ cache: true });
  const count = (n) => clerk.generate(`${n}`, { type: 'object', properties: { n: { type: 'number' } } });
  assert.deepEqual(await Promise.all([1, 2].map(count)), [{ n: 1 }, { n: 2 }]);
  assert.deepEqual([await count(1), server.requests.length], [{ n: 1 }, 2]);
});

test('a schema is compiled once for many calls', async (t) => {
  const { agent } = await fixture(t, () => '{}');
  const input = t.mock.fn(() => ({ type: 'object' }));
  const schema = { '~standard': { validate: (value) => ({ value }), jsonSchema: { input } } };
  const clerk = agent();
  for (let n = 0; n < 5; n++) await clerk.generate('Go', schema);
  assert.equal(input.mock.callCount(), 1);
});

test("in a handler it counts in the run's usage and budget, and is not paid for twice", async (t) => {
  const { agent, run, server } = await storedFixture(t, () => ANSWER);
  const [clerk, values] = [agent(), []];
  const handler = async () => {
    values.push(await clerk.generate('When?', Due));
    return values.length === 1 ? explode() : clerk.generate('And then?', Due);
  };
  assert.equal((await run([step('due', handler)])).usage.requests, 1);
  assert.equal((await run([step('due', handler)])).status, 'completed');
  assert.deepEqual([values, server.requests.length], [[VALUE, VALUE], 2]);
  const limited = await run([step('due', handler)], { runId: 'other', budget: { requests: 1 } });
  assert.deepEqual([limited.status, server.requests.length], ['budget_exceeded', 3]);
});
