import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { Agent, Task, Team } from 'praisonai';
import { captureWarnings } from '../support/index.mjs';

test('a task gives back every option that was set', (t) => {
  captureWarnings(t);
  const first = new Task('first');
  const options = {
    name: 'all',
    description: 'everything',
    expected_output: 'a line',
    dependsOn: [first],
    context: ['other'],
    nextTasks: ['last'],
    routing: { yes: 'last' },
    isStart: false,
    maxRetries: 0,
    loopOver: 'list',
    outputFile: 'out.csv',
    images: ['a.png'],
    knowledge: 'facts',
    tools: [function look() {}],
    outputPydantic: { type: 'object' },
    agentConfig: { apiKey: 'sk-private' },
    callback() {},
    planning: true,
  };
  const task = new Task(options);
  for (const [key, value] of Object.entries(options)) assert.equal(task[key], value, key);
  assert.deepEqual([first.dependsOn, task.inputFile], [undefined, undefined]);
  assert.doesNotMatch(inspect(task, { depth: 5 }) + JSON.stringify(task), /sk-private/);
});

test('a handler reads the options of a task that was a plain object', async () => {
  const tasks = [{ version: 7, handler: ({ task }) => task.version }];
  assert.deepEqual(await new Team({ tasks, verbose: false }).start(), ['7']);
});

test('assigning an option, which would have no effect, is refused', () => {
  assert.throws(() => (new Task('one').dependsOn = []), { code: 'INVALID_OPTION', message: /dependsOn/ });
});

test('an unknown option is given a suggestion only if one is near', (t) => {
  const warnings = captureWarnings(t);
  const meant = {
    reasoningEffort: undefined,
    id: undefined,
    nmae: 'name',
    tool: 'tools',
    base_url: 'baseUrl',
    instrutcion: 'instructions',
  };
  void new Agent(Object.fromEntries(Object.keys(meant).map((key) => [key, 1])));
  assert.deepEqual(
    warnings.map((text) => text.match(/has no effect\.(?: Did you mean "(\w+)"\?)?$/)[1]),
    Object.values(meant),
  );
});
