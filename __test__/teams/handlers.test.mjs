import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { runInNewContext } from 'node:vm';
import { guardrail, PraisonError, Team } from 'praisonai';
import { ask, explode, fixture, statuses, step } from '../support/fixture.mjs';

test('a handler gets the prompt, the previous result, its name, the variables and its Task', async (t) => {
  const { team } = await fixture(t);
  let seen;
  const crew = team([
    step('first', () => ({ output: 'one', variables: { topic: 'whales' } })),
    {
      name: 'second',
      description: 'on {{topic}}',
      expectedOutput: 'a line',
      handler: (context) => void (seen = context),
    },
  ]);
  await crew.start('be quick');
  assert.equal(
    seen.input,
    'on whales\n\nExpected output:\na line\n\nRequest:\nbe quick\n\nResult of "first":\none',
  );
  assert.equal(seen.previousResult, 'one');
  assert.equal(seen.currentStep, 'second');
  assert.equal(seen.variables.topic, 'whales');
  assert.equal(seen.task, crew.tasks[1]);
  assert.ok(seen.signal instanceof AbortSignal);
  assert.equal(seen.signal.aborted, false);
});

test('the context keeps its fields when it is spread into another object', async (t) => {
  const { team } = await fixture(t);
  let copy;
  await team([step('first', () => 'one'), step('second', (context) => void (copy = { ...context }))]).start();
  for (const field of ['input', 'previousResult', 'currentStep', 'variables', 'task', 'signal', 'results']) {
    assert.notEqual(copy[field], undefined, field);
  }
});

test('the first handler has an undefined previous result', async (t) => {
  const { team } = await fixture(t);
  assert.deepEqual(await team([step('first', ({ previousResult }) => typeof previousResult)]).start(), [
    'undefined',
  ]);
});

test('a handler gets earlier results by name, with their parsed values', async (t) => {
  const { team } = await fixture(t, '{"count":3}');
  let seen;
  const report = await team([
    ask('counted', { outputPydantic: { type: 'object' } }),
    step('middle', () => 'between'),
    step('last', ({ results }) => void (seen = { ...results })),
  ]).run();
  assert.deepEqual(Object.keys(seen), ['counted', 'middle']);
  assert.deepEqual(seen.counted.parsed, { count: 3 });
  assert.equal(seen.middle.raw, 'between');
  assert.deepEqual(seen.counted, report.tasks[0]);
});

for (const [what, value, output] of [
  ['a string', ' as it is\n', ' as it is\n'],
  ['undefined', undefined, ''],
  ['null', null, ''],
  ['a number', 0, '0'],
  ['false', false, 'false'],
  ['an array', [1, 'a'], '[1,"a"]'],
  ['an empty object', {}, '{}'],
  ['an object of data', { total: 3 }, '{"total":3}'],
  ['data that has an output key among others', { output: 'x', total: 3 }, '{"output":"x","total":3}'],
  ['an output', { output: 'text' }, 'text'],
  ['an output that is not a string', { output: { total: 3 } }, '{"total":3}'],
  ['only variables', { variables: { a: 1 } }, ''],
  ['a success', { success: true, output: 'fine' }, 'fine'],
  ['a promise', Promise.resolve({ output: 'later' }), 'later'],
]) {
  test(`a handler that returns ${what} gives ${JSON.stringify(output)}`, async (t) => {
    const { team } = await fixture(t);
    const report = await team([step('sync', () => value), step('async', async () => value)]).run();
    assert.deepEqual(report.outputs, [output, output]);
    assert.equal(report.status, 'completed');
  });
}

test('data that happens to hold a control key controls nothing', async (t) => {
  const { team } = await fixture(t);
  const data = { stopWorkflow: true, variables: { a: 1 }, id: 7 };
  const report = await team([step('data', () => data), step('next', () => 'ran')]).run();
  assert.deepEqual(report.outputs, [JSON.stringify(data), 'ran']);
  assert.deepEqual({ ...report.variables }, {});
});

const circle = {};
circle.self = circle;

for (const [what, handler, message] of [
  ['returns success: false', () => ({ success: false, error: 'out of stock' }), /out of stock/],
  ['returns data with success: false', () => ({ success: false, id: 7 }), /./],
  ['throws', explode, /exploded/],
  ['rejects', async () => explode(), /exploded/],
  ['rejects with a string', () => Promise.reject('plain words'), /plain words/],
  ['returns what JSON cannot hold', () => circle, /circular/i],
  ['returns a Response', () => new Response('unread'), /Response.*read it first/],
  ['returns a generator', function* () {}, /Generator.*read it first/],
  ['returns an async generator', async function* () {}, /AsyncGenerator.*read it first/],
]) {
  test(`a handler that ${what} fails its task, with one warning`, async (t) => {
    const { team, warnings } = await fixture(t);
    const crew = team([step('culprit', handler), step('unrelated', () => 'ran')]);
    assert.deepEqual(await crew.start(), ['', 'ran']);
    assert.equal(warnings.length, 1);
    assert.match(warnings[0], /^\[praisonai\] .*culprit/);

    const report = await crew.run();
    assert.equal(report.status, 'failed');
    assert.deepEqual(statuses(report), ['culprit: failed', 'unrelated: completed']);
    assert.ok(report.tasks[0].error instanceof PraisonError);
    assert.equal(report.tasks[0].error.code, 'HANDLER_FAILED');
    assert.match(report.tasks[0].error.message, message);
  });
}

test("the user's own error is kept as the cause", async (t) => {
  const { team } = await fixture(t);
  const own = new RangeError('mine');
  const report = await team([
    step('thrown', () => {
      throw own;
    }),
    step('rejected', () => Promise.reject(own)),
    step('returned', () => ({ success: false, error: own })),
  ]).run();
  for (const task of report.tasks) assert.equal(task.error.cause, own, task.name);
});

test('later variables win over earlier ones: the team, then the input, then handlers', async (t) => {
  const { team } = await fixture(t);
  const crew = team([step('publish', () => ({ variables: { c: 'handler' } }))], {
    variables: { a: 'team', b: 'team', c: 'team' },
  });
  const report = await crew.run({ b: 'input', c: 'input' });
  assert.deepEqual({ ...report.variables }, { a: 'team', b: 'input', c: 'handler' });
});

test('variables keep their identity from handler to handler', async (t) => {
  const { team } = await fixture(t);
  const published = { when: new Date(0), index: new Map(), call: () => {}, circle };
  let seen;
  const report = await team([
    step('publish', () => ({ variables: published })),
    step('read', ({ variables }) => void (seen = variables)),
  ]).run();
  for (const [name, value] of Object.entries(published)) {
    assert.equal(seen[name], value);
    assert.equal(report.variables[name], value);
  }
});

test("a team's top-level arrays and plain objects are copied for each run, and no deeper", async (t) => {
  const { team } = await fixture(t);
  const variables = { list: [circle], counts: { runs: 0 }, index: new Map() };
  const change = ({ variables: { list, counts } }) => [list.push('more'), ++counts.runs];
  const crew = team([step('change', change)], { variables });
  const [first, second] = [await crew.run(), await crew.run()];
  assert.deepEqual([...first.outputs, ...second.outputs], ['[2,1]', '[2,1]']);
  assert.deepEqual([variables.list.length, variables.counts.runs], [1, 0]);
  assert.equal(second.variables.list[0], circle);
  assert.equal(second.variables.index, variables.index);
});

test('a plain object from another realm, as under Jest, is copied for each run, and an instance is not', async () => {
  const variables = runInNewContext('({ counts: { runs: 0 }, client: new (class Client {})() })');
  const team = new Team({ variables, tasks: [step('count', ({ variables }) => ++variables.counts.runs)] });
  const [first, second] = [await team.run(), await team.run()];
  assert.deepEqual([...first.outputs, ...second.outputs, variables.counts.runs], ['1', '1', 0]);
  assert.equal(second.variables.client, variables.client);
});

test('a Date from another realm fills a slot without quotes', async () => {
  const team = new Team({ tasks: [{ description: 'Due {{due}}', handler: ({ input }) => input }] });
  const due = runInNewContext('new Date(0)');
  assert.deepEqual(await team.start({ due }), ['Due 1970-01-01T00:00:00.000Z']);
});

test('a lone surrogate is accepted anywhere and sent as U+FFFD', async (t) => {
  const { server, agent, team } = await fixture(t);
  const crew = team(
    [
      step('source', () => ({ output: 'o\ud800', variables: { v: 'v\udc00' } })),
      ask('use', { description: 'd\ud800 {{v}}' }),
    ],
    { agents: [agent({ instructions: 'i\ud800' })] },
  );
  await crew.start('r\ud800');
  assert.deepEqual(server.requests[0].body.messages, [
    { role: 'system', content: 'i\ufffd' },
    { role: 'user', content: 'd\ufffd v\ufffd\n\nRequest:\nr\ufffd\n\nResult of "source":\no\ufffd' },
  ]);
});

test('a failing handler runs once', async (t) => {
  const { team } = await fixture(t);
  const handler = t.mock.fn(explode);
  const report = await team([step('once', handler)]).run();
  assert.equal(handler.mock.callCount(), 1);
  assert.equal(report.tasks[0].attempts, 1);
});

test('a handler whose task sets maxRetries is tried that many times in all', async (t) => {
  const { team } = await fixture(t);
  const hopeless = t.mock.fn(explode);
  const flaky = t.mock.fn(() => 'third time', explode, { times: 2 });
  const report = await team([
    step('hopeless', hopeless, { maxRetries: 2 }),
    step('flaky', flaky, { maxRetries: 5 }),
  ]).run();
  assert.deepEqual(report.outputs, ['', 'third time']);
  assert.deepEqual([hopeless.mock.callCount(), flaky.mock.callCount()], [2, 3]);
  assert.deepEqual([report.tasks[0].attempts, report.tasks[1].attempts], [2, 3]);
});

test('handlers and hooks run in the async context of their own start() call', async (t) => {
  const { team } = await fixture(t);
  const storage = new AsyncLocalStorage();
  const seen = { a: [], b: [] };
  const note = ({ variables }) => void seen[variables.id].push(storage.getStore());
  const fromHooks = [];
  const hook = () => void fromHooks.push(storage.getStore());
  const crew = team([
    step('sync', note),
    step('async', (context) => nextTurn().then(() => note(context))),
    ask('model', { hooks: { onTaskStart: hook, onTaskComplete: hook } }),
    step('after the model', note),
  ]);
  await Promise.all(['a', 'b'].map((id) => storage.run(id, () => crew.start({ id }))));
  assert.deepEqual(seen, { a: ['a', 'a', 'a'], b: ['b', 'b', 'b'] });
  assert.deepEqual(fromHooks.toSorted(), ['a', 'a', 'b', 'b']);
});

test('a long chain of handlers lets the event loop turn', async (t) => {
  const { team } = await fixture(t);
  let turned = false;
  const first = step('first', () => void setImmediate(() => (turned = true)));
  const rest = Array.from({ length: 50_000 }, (_, i) => step(`s${i}`, () => ({ stopWorkflow: turned })));
  const report = await team([first, ...rest]).run();
  assert.equal(report.status, 'stopped');
});

test('each long result is reported as its own, and as its guardrail left it', async () => {
  const long = (mark) => 'x'.repeat(5000) + mark;
  const change = {
    name: 'change',
    onFail: 'modify',
    check: () => ({ status: 'failed', modifiedContent: long('f') }),
  };
  const tasks = [
    { handler: () => long('\ud800') },
    { handler: () => long('b') },
    { handler: async () => long('c') },
    { handler: async () => ({ output: long('d') }) },
    { handler: () => long('e'), guardrails: guardrail(change) },
    { handler: () => '' },
  ];
  for (const process of ['sequential', 'parallel']) {
    const outputs = await new Team({ tasks, process, verbose: false }).start();
    assert.deepEqual(outputs, [...[...'\ufffdbcdf'].map(long), '']);
  }
});

test("long results stand whole and in order in a handler's input", async () => {
  const [first, second] = ['é😀'.repeat(3000), 'b'.repeat(9000)];
  const tasks = [
    { name: '😀', handler: () => first },
    { name: 'short', handler: () => 'c' },
    { name: 'each', loopOver: 'list', handler: ({ item }) => item },
    { description: 'ü', retainFullContext: true, knowledge: 'k', handler: ({ input }) => input },
  ];
  const outputs = await new Team({ tasks, verbose: false }).start({ list: [second, 'd'] });
  assert.equal(
    outputs.at(-1),
    `ü\n\nResult of "😀":\n${first}\n\nResult of "short":\nc\n\nResult of "each":\n${second}\n\nd\n\nKnowledge:\nk`,
  );
});
