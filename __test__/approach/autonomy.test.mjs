import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FORMATS, weatherIn } from '../support/formats/index.mjs';
import { fixture } from './fixture.mjs';

const BOTH = { calls: [weatherIn('Oslo'), weatherIn('Rome')] };
const SUGGESTED = ['Oslo', 'Rome'].map((city) => ({ tool: 'weather', arguments: JSON.stringify({ city }) }));
const OSLO = { calls: [weatherIn('Oslo')] };

for (const format of FORMATS) {
  test(`${format.name}: 'suggest' reports the calls, runs none, and does not complete`, async (t) => {
    const { job, weather, ran, sent } = await fixture(t, [BOTH], format);
    for (let call = 0; call < 2; call++) {
      const { status, tasks } = await job({ autonomy: 'suggest', tools: [weather] });
      assert.deepEqual([status, tasks[0].error.code], ['failed', 'CALLS_SUGGESTED']);
      assert.deepEqual(tasks[0].error.suggestedCalls, SUGGESTED);
    }
    assert.deepEqual([ran, sent().length], [[], 1]);
  });

  test(`${format.name}: 'auto_edit' pauses for each call`, async (t) => {
    const { job, weather, ran, sent } = await fixture(t, [BOTH, 'Sunny.'], format);
    const call = (approvals) => job({}, { agent: { autonomy: 'auto_edit', tools: [weather] }, approvals });
    const { status, approvals } = await call();
    assert.deepEqual([status, approvals.length, ran], ['paused', 2, []]);
    const done = await call({ [approvals[0].id]: true, [approvals[1].id]: false });
    assert.deepEqual([done.outputs, ran, sent().length], [['Sunny.'], [{ city: 'Oslo' }], 2]);
  });

  test(`${format.name}: 'full_auto' runs the calls, and stops a model that repeats one`, async (t) => {
    const { agent, weather, ran } = await fixture(t, [OSLO], format);
    await assert.rejects(agent({ autonomy: 'full_auto', tools: [weather] }).chat('Go.'), {
      code: 'REPEATED_CALL',
      message: /weather\(.*Oslo.*maxRepeats.*Sunny in Oslo/,
    });
    assert.equal(ran.length, 3);
  });
}

test('a tool can be polled without autonomy, or with a higher maxRepeats', async (t) => {
  for (const autonomy of [undefined, false, { maxRepeats: 6 }, { maxRepeats: Infinity }]) {
    const { agent, weather } = await fixture(t, [...Array.from({ length: 5 }, () => OSLO), 'Done.']);
    assert.equal(await agent({ autonomy, tools: [weather] }).chat('Go.'), 'Done.');
  }
});

test("a chat under 'suggest' rejects with the calls, and answers if it needs none", async (t) => {
  const { agent, weather } = await fixture(t, [BOTH, 'Hello.']);
  const careful = agent({ autonomy: { mode: 'suggest' }, tools: [weather] });
  await assert.rejects(careful.chat('Go.'), { code: 'CALLS_SUGGESTED', suggestedCalls: SUGGESTED });
  assert.deepEqual(careful.getHistory(), []);
  assert.equal(await careful.chat('Hi.'), 'Hello.');
});

test("a loop under 'suggest' reports the calls of every row", async (t) => {
  const { run, weather } = await fixture(t, [BOTH]);
  const task = { description: '{{item}}', loopOver: 'rows', autonomy: 'suggest', tools: [weather] };
  const { tasks } = await run(task, {}, { variables: { rows: Array.from({ length: 120 }, (_, at) => at) } });
  assert.equal(tasks.filter(({ index, error }) => index >= 0 && error.suggestedCalls).length, 120);
});

test('an agent that takes over or is managed is held to the stricter mode', async (t) => {
  const to = (name) => ({ calls: [{ id: 'to', name, arguments: '{"task":"Look."}' }] });
  const script = [to('transfer_to_free'), OSLO, to('delegate_to_free'), OSLO];
  const { agent, job, weather, ran } = await fixture(t, script);
  const free = agent({ name: 'free', autonomy: 'full_auto', tools: [weather] });
  await assert.rejects(agent({ autonomy: 'suggest', handoffs: [free] }).chat('Go.'), {
    code: 'CALLS_SUGGESTED',
  });
  const managed = await job(
    { autonomy: 'auto_edit' },
    { process: 'hierarchical', manager: agent(), agents: [free] },
  );
  assert.deepEqual([managed.approvals.map(({ tool }) => tool), ran], [['weather'], []]);
});

test("in a chat, 'auto_edit' asks approve, and runs nothing without it", async (t) => {
  const { agent, run, weather, ran, sent } = await fixture(t, [BOTH, BOTH, 'Sunny.']);
  const tools = [weather];
  await assert.rejects(run({ description: 'Go.', autonomy: 'auto_edit', tools }), { message: /runId/ });
  await assert.rejects(agent({ autonomy: 'auto_edit', tools }).chat('Go.'), { message: /approve function/ });
  const approve = async (call) => call.arguments.includes('Rome') || 'no';
  assert.equal(await agent({ autonomy: { approve }, tools }).chat('Go.'), 'Sunny.');
  assert.deepEqual(ran, [{ city: 'Rome' }]);
  assert.match(sent()[2], /A person refused it/);
});

test("going from 'auto_edit' to 'full_auto' repeats no tool, and 'suggest' takes neither's answer", async (t) => {
  const { job, weather, ran } = await fixture(t, [BOTH, 'Sunny.', BOTH]);
  const call = (autonomy, approvals) => job({ autonomy, tools: [weather] }, { approvals });
  const [first] = (await call('auto_edit')).approvals;
  await call('auto_edit', { [first.id]: true });
  assert.deepEqual([(await call('full_auto')).outputs, ran.length], [['Sunny.'], 2]);
  assert.equal((await call('suggest')).tasks[0].error.code, 'CALLS_SUGGESTED');
});
