import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tool } from 'praisonai';
import { CITY, FORMATS, weatherIn } from '../support/formats/index.mjs';
import { collect } from '../support/tool-calls.mjs';
import { YES, fixture, no, pageRows, planOf } from './fixture.mjs';

const SCRIPT = [planOf('Look.', 'Judge.'), { calls: [weatherIn('Oslo')] }, 'Sunny.', 'Warm.', 'Go out.'];
const PLAN = [
  { description: 'Look.', result: 'Sunny.' },
  { description: 'Judge.', result: 'Warm.' },
];

for (const format of FORMATS) {
  test(`${format.name}: a plan is written, its steps have the tools, and a last call answers`, async (t) => {
    const { job, sent, weather, ran } = await fixture(t, SCRIPT, format);
    const report = await job({ planning: true, tools: [weather] });
    const [{ raw, plan, usage }] = report.tasks;
    assert.deepEqual([raw, plan, usage.requests, ran], ['Go out.', PLAN, 5, [{ city: 'Oslo' }]]);
    assert.deepEqual(
      sent().map((body) => body.includes('"tools"')),
      [false, true, true, true, false],
    );
    assert.match(sent()[0], /weather: The weather in a city/);
    assert.match(sent()[4], /Write\..*Sunny\..*Warm\./);
    assert.deepEqual(pageRows(report.toHTML())[0].plan, PLAN);
  });
}

test('chat(), stream() and generate() give only the answer', async (t) => {
  const script = [planOf('Think.'), 'A thought.', '{"city":"Oslo"}'];
  const { agent } = await fixture(t, [...script, ...script, ...script]);
  const planner = agent({ planning: true });
  await planner.chat('Where?');
  assert.deepEqual(
    planner.getHistory().map(({ content }) => content),
    ['Where?', script[2]],
  );
  assert.equal((await collect(planner.stream('Where?'))).join(''), script[2]);
  assert.deepEqual(await planner.generate('Where?', CITY), { city: 'Oslo' });
});

test('a plan that is too long or empty is asked for again', async (t) => {
  const { job } = await fixture(t, [planOf('a', 'b'), planOf(), planOf('c'), 'Done.', 'Answer.']);
  const [{ plan, attempts }] = (await job({ planning: { maxSteps: 1 } })).tasks;
  assert.deepEqual([plan, attempts], [[{ description: 'c', result: 'Done.' }], 3]);
});

test('a run that is stopped after every request repeats no request and no tool', async (t) => {
  const { job, sent, weather, ran } = await fixture(t, [...SCRIPT, no('Say why.'), 'It is warm.', YES]);
  const call = () => job({ planning: true, reflection: true, tools: [weather] }, { budget: { requests: 1 } });
  for (let at = 0; at < 7; at++) assert.equal((await call()).status, 'budget_exceeded');
  const [{ raw, plan, critiques }] = (await call()).tasks;
  assert.deepEqual([raw, plan, critiques.length, sent().length, ran.length], ['It is warm.', PLAN, 2, 8, 1]);
});

test('a plan waits for approval, and can be refused or edited', async (t) => {
  const { job, sent } = await fixture(t, [planOf('Delete.'), 'Read.', 'Answer.']);
  const call = (approvals) => job({ planning: { needsApproval: true } }, { approvals });
  const paused = await call();
  const [{ id, kind, text }] = paused.approvals;
  assert.deepEqual([paused.status, kind, text], ['paused', 'plan', planOf('Delete.')]);
  assert.deepEqual(paused.tasks[0].plan, [{ description: 'Delete.', result: null }]);
  assert.equal((await call({ [id]: false })).tasks[0].error.code, 'REFUSED');
  assert.match((await call({ [id]: { edit: { steps: [] } } })).tasks[0].error.message, /edit cannot be used/);
  assert.equal(sent().length, 1);
  const done = await call({ [id]: { edit: { steps: ['Only read.'] } } });
  assert.deepEqual(done.tasks[0].plan, [{ description: 'Only read.', result: 'Read.' }]);
  assert.doesNotMatch(sent().slice(1).join(), /Delete/);
  await assert.rejects(call({ [id]: true }), { message: /has acted on that/ });
});

test('approval of a plan is refused before any call where nothing can pause', async (t) => {
  const { run, agent, sent } = await fixture(t, ['unused']);
  const planning = { needsApproval: true };
  await assert.rejects(run({ description: 'Write.', planning }), { message: /runId/ });
  await assert.rejects(agent({ planning }).chat('Write.'), { message: /planning.needsApproval.*runId/ });
  assert.throws(() => agent({ tools: [agent({ planning })] }), { message: /cannot pause/ });
  assert.deepEqual(sent(), []);
});

test('when a failed tool works on resume, the later steps do not repeat their calls', async (t) => {
  let works = false;
  const look = tool({
    name: 'look',
    description: 'Looks',
    execute: () => (works ? 'seen' : assert.fail('down')),
  });
  const { job, weather, ran } = await fixture(t, ({ messages, response_format: schema }) => {
    const { role, content } = messages.at(-1);
    if (schema) return planOf('Look.', 'Ask.');
    if (role === 'tool') return content;
    if (/step 1/.test(content)) return { calls: [{ id: 'look', name: 'look', arguments: '{}' }] };
    return /step 2/.test(content) ? { calls: [weatherIn('Oslo')] } : 'Answer.';
  });
  const call = () => job({ planning: true, tools: [look, weather] });
  assert.equal((await call()).tasks[0].status, 'degraded');
  assert.equal((await call()).usage.requests, 0);
  works = true;
  const [{ status, plan }] = (await call()).tasks;
  assert.deepEqual([status, plan[0].result, ran.length], ['completed', 'seen', 1]);
});
