import assert from 'node:assert/strict';
import { test } from 'node:test';
import { AgentFlow } from 'praisonai';
import { explode } from '../support/fixture.mjs';
import { captureWarnings } from '../support/index.mjs';

function watched() {
  const heard = [];
  const hooks = {
    onWorkflowStart: ({ name }, input) => heard.push(`${name} gets ${input}`),
    onWorkflowComplete: (_, output) => heard.push(`gives ${output}`),
    onWorkflowError: (_, error) => heard.push(error.name),
    onStepStart: async (name, { stepIndex, totalSteps, input, previousResults }) =>
      heard.push(`${name} ${stepIndex}/${totalSteps} gets ${input} ${JSON.stringify(previousResults)}`),
    onStepComplete: (name, output) => heard.push(`${name} gives ${output}`),
    onStepError: (name, error) => heard.push(`${name} ${error.message}`),
  };
  return { heard, flow: new AgentFlow({ name: 'sums', hooks }) };
}

test('hooks fire in order, and not for a skipped step', async () => {
  const { heard, flow } = watched();
  flow.step('double', (n) => n * 2).addStep({ name: 'never', condition: () => false, execute: explode });
  await flow.step('next', (n) => n + 1).run(3);
  assert.deepEqual(heard, [
    'sums gets 3',
    'double 0/3 gets 3 {}',
    'double gives 6',
    'next 2/3 gets 6 {"double":6}',
    'next gives 7',
    'gives 7',
  ]);
});

test('each failed attempt is heard of, and the run still rejects', async () => {
  const { heard, flow } = watched();
  await assert.rejects(flow.addStep({ name: 'bad', execute: explode, maxRetries: 1 }).run(3), /exploded/);
  const attempt = ['bad 0/1 gets 3 {}', 'bad exploded'];
  assert.deepEqual(heard, ['sums gets 3', ...attempt, ...attempt, 'FlowError']);
});

test('a hook that throws warns, and its step is not done again', async (t) => {
  const warnings = captureWarnings(t);
  let calls = 0;
  const flow = new AgentFlow({ hooks: { onStepComplete: explode } });
  assert.equal(
    (await flow.addStep({ name: 'count', execute: () => ++calls, maxRetries: 2 }).run()).output,
    1,
  );
  assert.match(warnings.join(), /onStepComplete hook failed: .*exploded/);
  assert.throws(() => new AgentFlow({ hooks: { onStepStart: 'log' } }), /hooks.onStepStart must be/);
});
