import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Agent, PraisonError, Task, Team } from 'praisonai';
import { ask, fixture, rejection, step } from '../support/fixture.mjs';

function assertRefused(build, ...mentions) {
  assert.throws(build, (error) => {
    assert.ok(error instanceof PraisonError, String(error));
    assert.equal(error.code, 'INVALID_OPTION');
    assert.doesNotMatch(error.message, /\n/);
    for (const word of mentions)
      assert.ok(error.message.includes(word), `"${word}" is not in: ${error.message}`);
    return true;
  });
}

const shown = (value) => (typeof value === 'number' ? value : JSON.stringify(value));

for (const [field, value] of [
  ['description', 42],
  ['expectedOutput', 42],
  ['agent', 'someone'],
  ['agentConfig', 'someone'],
  ['handler', 'run'],
  ['hooks', { onTaskStart: 'run' }],
  ['callback', 'run'],
  ['dependsOn', [42]],
  ['images', [42]],
  ['attachments', 'a.pdf'],
  ['retainFullContext', 'yes'],
  ['asyncExecution', 'yes'],
  ['caching', 'yes'],
  ['rerun', 'yes'],
  ['skipOnFailure', 'yes'],
  ['retryDelay', '2'],
  ['retryDelay', -1],
  ['retryDelay', NaN],
  ['maxRetries', 'many'],
  ['maxRetries', 1.5],
  ['outputPydantic', 'json'],
  ['outputPydantic', { type: 'no-such-type' }],
]) {
  test(`a task with ${field}: ${shown(value)} is refused, by name and field`, async (t) => {
    const { team } = await fixture(t);
    assertRefused(() => team([ask('culprit', { [field]: value })]), 'culprit', field);
  });
}

for (const [field, value] of [
  ['agents', ['someone']],
  ['tasks', 'one task'],
  ['process', 'sideways'],
  ['concurrency', 0],
  ['variables', 'topic'],
  ['hooks', { onTaskComplete: 42 }],
  ['verbose', 'yes'],
]) {
  test(`a team with ${field}: ${shown(value)} is refused, by field`, async (t) => {
    const { team } = await fixture(t);
    assertRefused(() => team(['one'], { [field]: value }), field);
  });
}

for (const [field, value] of [
  ['instructions', 42],
  ['llm', 42],
  ['llm', {}],
  ['baseUrl', 'not a url'],
  ['apiKey', 42],
  ['temperature', 'hot'],
  ['maxTokens', -1],
  ['timeout', '5s'],
  ['headers', { 'bad name': 'x' }],
  ['stream', 'yes'],
  ['outputSchema', { type: 'no-such-type' }],
]) {
  test(`an agent with ${field}: ${shown(value)} is refused, by field`, async (t) => {
    const { agent } = await fixture(t);
    assertRefused(() => agent({ [field]: value }), field);
  });
}

test('a wrong type is refused by the Task constructor too', () => {
  assertRefused(() => new Task({ name: 'culprit', description: 'x', handler: 42 }), 'culprit', 'handler');
});

test('a bad choice is answered with the valid ones', async (t) => {
  const { team } = await fixture(t);
  assertRefused(() => team(['one'], { process: 'paralel' }), 'sequential', 'parallel');
});

test('a dependency on no task of the team is refused', async (t) => {
  const { team } = await fixture(t);
  assertRefused(() => team([ask('user', { dependsOn: ['ghost'] })]), 'user', 'dependsOn', 'ghost');
  assertRefused(() => team([ask('user', { dependsOn: [new Task(ask('outsider'))] })]), 'user', 'outsider');
});

test('a dependency cycle is refused, with its tasks named', async (t) => {
  const { team } = await fixture(t);
  const tasks = [ask('hen', { dependsOn: ['egg'] }), ask('egg', { dependsOn: ['hen'] })];
  assertRefused(() => team(tasks), 'hen', 'egg');
  assertRefused(() => team([ask('vain', { dependsOn: ['vain'] })]), 'vain');
});

test('one name on two different tasks is refused', async (t) => {
  const { team } = await fixture(t);
  assertRefused(() => team([ask('twin'), ask('twin')]), 'twin');
});

test('a task with nothing to do is refused', async (t) => {
  const { team } = await fixture(t);
  assertRefused(() => team([{ name: 'idle' }]), 'idle', 'description');
});

test('a model task in a team with no agent is refused', () => {
  assertRefused(() => new Team({ tasks: [ask('orphan')] }), 'orphan', 'agent');
});

test('null stands for the default wherever the default is null', async (t) => {
  const { team, warnings } = await fixture(t);
  const nulls = { agent: null, agentConfig: null, handler: null, hooks: null, execution: null };
  const crew = team([ask('plain', { ...nulls, outputPydantic: null, outputConfig: null })]);
  assert.deepEqual(await crew.start(), ['answer 1']);
  assert.deepEqual(warnings, []);
});

test('an input that is neither text nor variables is refused', async (t) => {
  const { team } = await fixture(t);
  const error = await rejection(team([step('one', () => 'x')]).start(42));
  assert.equal(error.code, 'INVALID_OPTION');
});

for (const [what, input, message] of [
  ['a Map', new Map([['topic', 'whales']]), /text or an object of variables/],
  ['{ signal }', { signal: new AbortController().signal }, /second argument/],
]) {
  test(`${what} as the input is refused`, async (t) => {
    const { server, team } = await fixture(t);
    await assert.rejects(team(['one']).start(input), { code: 'INVALID_OPTION', message });
    assert.equal(server.requests.length, 0);
  });
}

for (const [owner, typo, meant, build] of [
  ['task', 'dependOn', 'dependsOn', ({ team }, extra) => team([ask('one', extra), ask('two', extra)])],
  ['team', 'concurency', 'concurrency', ({ team }, extra) => team(['one'], extra)],
  ['agent', 'temprature', 'temperature', ({ agent }, extra) => agent(extra)],
]) {
  test(`an unknown ${owner} option gets one notice with the nearest valid name`, async (t) => {
    const makers = await fixture(t);
    build(makers, { [typo]: 1 });
    assert.equal(makers.warnings.length, 1);
    assert.match(makers.warnings[0], new RegExp(`^\\[praisonai\\] .*${typo}.*${meant}`));
  });
}

test('every documented team option is accepted without a notice', async (t) => {
  const { server, warnings } = await fixture(t);
  const team = new Team({
    agents: [new Agent({ instructions: 'help', baseUrl: server.baseUrl })],
    tasks: ['one'],
    process: 'sequential',
    llm: 'some-model',
    variables: {},
    hooks: {},
    concurrency: 2,
    verbose: false,
    pretty: false,
  });
  assert.deepEqual(await team.start(), ['answer 1']);
  assert.deepEqual(warnings, []);
});
