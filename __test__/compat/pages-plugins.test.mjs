import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BaseTool, createTool, ToolRegistry, ToolValidationError, validateTool } from 'praisonai';
import { fixture } from '../support/fixture.mjs';
import { useTools } from '../support/tool-user.mjs';

const parameters = { type: 'object', properties: { by: { type: 'number' } }, required: ['by'] };

class Counter extends BaseTool {
  name = 'count';
  description = 'Counts up';
  version = '2';
  parameters = parameters;
  #total = 10;

  run({ by }) {
    if (by < 0) throw new Error('only up');
    return (this.#total += by);
  }
}

test('a model calls a tool that is a class, or that has run, with checked arguments', async (t) => {
  const { agent, warnings } = await fixture(
    t,
    useTools(['count', { by: 2 }], ['half', { by: 8 }], ['count', { by: 'x' }]),
  );
  const half = createTool({ name: 'half', parameters, run: ({ by }) => by / 2 });
  const counter = new Counter();
  assert.match(await agent({ tools: [counter, half] }).chat('go'), /^12 4 .*number/s);
  assert.deepEqual([counter.execute({ by: 1 }), half.run({ by: 2 })], [13, 1]);
  assert.doesNotMatch(warnings.join(), /no effect/);
});

test('safeRun() puts what is thrown in its result', async () => {
  assert.deepEqual(await new Counter().safeRun({ by: 1 }), { success: true, output: 11 });
  assert.deepEqual(await new Counter().safeRun({ by: -1 }), { success: false, error: 'only up' });
});

test("a tool and a registry give definitions in OpenAI's form", () => {
  const definition = { type: 'function', function: { name: 'count', description: 'Counts up', parameters } };
  const registry = new ToolRegistry();
  registry.register(new Counter());
  assert.deepEqual([new Counter().getSchema(), ...registry.toOpenAITools()], [definition, definition]);
});

test('a tool that an agent would refuse is not valid', () => {
  assert.equal(new Counter().validate(), true);
  assert.equal(validateTool(createTool({ name: 'one', run: () => 1 })), true);
  for (const bad of [null, { name: 'idle' }, { name: 'odd', execute() {}, parameters: { type: 'nothing' } }])
    assert.throws(() => validateTool(bad), ToolValidationError);
  assert.throws(() => createTool({ name: 'two', run() {}, execute() {} }), /not both/);
});
