import assert from 'node:assert/strict';
import { beforeEach, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import * as conventions from '@opentelemetry/semantic-conventions/incubating';
import { tool } from 'praisonai';
import { ask, explode, fixture, named, rejection, step } from '../support/fixture.mjs';
import { failure, runScript } from '../support/index.mjs';
import { calls, callsAll, collect, stalls, toolCall } from '../support/tool-calls.mjs';

const CAPTURE = 'OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT';
let spans = [];
let onEnd;
const processor = { onStart: (span) => spans.push(span), onEnd: () => onEnd?.() };
new NodeTracerProvider({ spanProcessors: [processor] }).register();
beforeEach(() => {
  spans = [];
  onEnd = undefined;
  delete process.env[CAPTURE];
});

const tracer = trace.getTracer('application');
const own = (name) => tracer.startSpan(name).end();
const spanNamed = (name) => spans.find((span) => span.name === name);
const recorded = () =>
  JSON.stringify(spans.map(({ attributes, status, events }) => [attributes, status, events]));

/** The spans as an indented outline. All must have ended. */
function tree(parent, indent = '') {
  return spans
    .filter((span) => span.parentSpanContext?.spanId === parent?.spanContext().spanId)
    .flatMap((span) => {
      assert.ok(span.ended, `${span.name} has not ended`);
      const error = span.status.code === SpanStatusCode.ERROR ? ` !${span.attributes['error.type']}` : '';
      return [indent + span.name + error, ...tree(span, `${indent}  `)];
    });
}

const lookUp = tool({
  name: 'look_up',
  parameters: { type: 'object' },
  async execute({ key }) {
    await sleep(1);
    own(`query ${key.length}`);
    return 'secret result';
  },
});

test("a run nests under the caller's span, and handlers' and tools' spans under theirs", async (t) => {
  const both = callsAll([toolCall('look_up', { key: 'a' }), toolCall('look_up', { key: 'bb' })]);
  const { team } = await fixture(t, [both, 'done']);
  const tasks = [
    step('rows', ({ item }) => sleep(1).then(() => own(`row ${item}`)), { loopOver: 'list' }),
    ask('write', { tools: [lookUp], callback: () => own('hook') }),
  ];
  await tracer.startActiveSpan('request', (span) =>
    team(tasks)
      .start({ list: [1, 2] })
      .finally(() => span.end()),
  );
  assert.deepEqual(tree(), [
    'request',
    '  invoke_workflow',
    '    task rows',
    '      item rows',
    '        row 1',
    '      item rows',
    '        row 2',
    '    task write',
    '      chat gpt-4o-mini',
    '      execute_tool look_up',
    '        query 1',
    '      execute_tool look_up',
    '        query 2',
    '      chat gpt-4o-mini',
    '      hook',
  ]);
});

test('a model call has the attributes of the conventions', async (t) => {
  const { team } = await fixture(t);
  const { usage } = await team([ask('a')]).run();
  const { kind, attributes } = spanNamed('chat gpt-4o-mini');
  assert.equal(kind, SpanKind.CLIENT);
  assert.deepEqual(attributes, {
    [conventions.ATTR_GEN_AI_OPERATION_NAME]: conventions.GEN_AI_OPERATION_NAME_VALUE_CHAT,
    [conventions.ATTR_GEN_AI_PROVIDER_NAME]: conventions.GEN_AI_PROVIDER_NAME_VALUE_OPENAI,
    [conventions.ATTR_GEN_AI_REQUEST_MODEL]: 'gpt-4o-mini',
    [conventions.ATTR_GEN_AI_AGENT_NAME]: 'helper',
    [conventions.ATTR_GEN_AI_USAGE_INPUT_TOKENS]: usage.inputTokens,
    [conventions.ATTR_GEN_AI_USAGE_OUTPUT_TOKENS]: usage.outputTokens,
  });
});

test("every attribute, operation and provider is the conventions' or has our prefix", async (t) => {
  const { agent, team } = await fixture(t, [calls('look_up', { key: 'a' }), 'done', 'done', failure(400)]);
  await team([ask('a', { tools: [lookUp] })], { traceContent: true }).run();
  for (const provider of ['mistral', 'xai', 'google', 'azure', 'anthropic'])
    await agent({ llm: `${provider}/m`, apiKey: 'key', retries: 0 })
      .chat('hi')
      .catch(() => {});
  const known = new Set(Object.values(conventions));
  const used = spans.flatMap(({ attributes }) => [
    ...Object.keys(attributes),
    attributes['gen_ai.operation.name'],
    attributes['gen_ai.provider.name'],
  ]);
  assert.ok(used.includes('gcp.gemini') && used.includes('azure.ai.openai'));
  assert.deepEqual(
    used.filter((name) => name && !known.has(name) && !name.startsWith('praisonai.')),
    [],
  );
});

for (const method of ['chat', 'start', 'stream']) {
  test(`agent.${method}() is traced`, async (t) => {
    const { agent } = await fixture(t, [calls('look_up', { key: 'a' }), 'done']);
    const result = agent({ tools: [lookUp] })[method]('hi');
    await (method === 'stream' ? collect(result) : result);
    assert.deepEqual(tree(), [
      'invoke_agent helper',
      '  chat gpt-4o-mini',
      '  execute_tool look_up',
      '    query 1',
      '  chat gpt-4o-mini',
    ]);
  });
}

test("a member's calls nest under the manager's tool call", async (t) => {
  const { agent, team } = await fixture(t, [calls('delegate_to_helper', { task: 'do' }), 'did', 'done']);
  await team([ask('a')], { process: 'hierarchical', manager: agent({ name: 'boss' }) }).start();
  assert.deepEqual(tree().slice(2), [
    '    chat gpt-4o-mini',
    '    execute_tool delegate_to_helper',
    '      chat gpt-4o-mini',
    '    chat gpt-4o-mini',
  ]);
});

test('failed calls, tasks and runs are marked, and a retry is an event', async (t) => {
  const { team } = await fixture(t, [failure(500), calls('broken'), 'done']);
  const broken = tool({ name: 'broken', execute: explode });
  await team([ask('a', { tools: [broken] }), step('b', explode), named('c', { dependsOn: ['b'] })]).run();
  assert.deepEqual(tree(), [
    'invoke_workflow !HANDLER_FAILED',
    '  task a',
    '    chat gpt-4o-mini !SERVER_ERROR',
    '    chat gpt-4o-mini',
    '    execute_tool broken !TOOL_FAILED',
    '    chat gpt-4o-mini',
    '  task b !HANDLER_FAILED',
    '  task c !DEPENDENCY_FAILED',
  ]);
  assert.deepEqual(
    spanNamed('task a').events.map(({ name }) => name),
    ['retry'],
  );
});

test('a failed chat is marked', async (t) => {
  const { agent } = await fixture(t, [failure(401)]);
  const { code } = await rejection(agent().chat('hi'));
  assert.deepEqual(tree(), [`invoke_agent helper !${code}`, `  chat gpt-4o-mini !${code}`]);
});

test('every span of a cancelled run or chat ends', async (t) => {
  let controller;
  const { agent, team } = await fixture(t, () => (controller.abort(), stalls('so')));
  const loop = team([ask('a', { loopOver: 'list', concurrency: 1 })]);
  await loop.run({ list: [1, 2] }, { signal: (controller = new AbortController()).signal });
  await rejection(agent().chat('hi', { signal: (controller = new AbortController()).signal }));
  assert.deepEqual(tree(), [
    'invoke_workflow',
    '  task a',
    '    item a',
    '      chat gpt-4o-mini',
    'invoke_agent helper',
    '  chat gpt-4o-mini',
  ]);
  assert.deepEqual(
    new Set(spans.map(({ attributes }) => attributes['praisonai.status'])),
    new Set(['cancelled']),
  );
});

const withSecrets = (prompt, { body }) =>
  body.messages.at(-1).role === 'tool' ? 'secret answer' : calls('look_up', { key: 'secret key' });

test('prompts, answers, arguments and error messages are left out', async (t) => {
  const { agent, team } = await fixture(t, withSecrets);
  const fails = step('b', () => Promise.reject(new Error('secret error')));
  await team([ask('a', { description: 'secret prompt', tools: [lookUp] }), fails]).run();
  await agent({ tools: [lookUp] }).chat('secret prompt');
  process.env[CAPTURE] = 'true';
  await team([ask('a', { tools: [lookUp], agent: agent({ traceContent: false }) })]).run();
  await team([ask('a', { tools: [lookUp] })], { traceContent: false }).run();
  assert.equal(spans.filter(({ name }) => name === 'execute_tool look_up').length, 4);
  assert.doesNotMatch(recorded(), /secret/);
});

for (const [asker, run] of Object.entries({
  team: ({ team }) => team([ask('hi', { tools: [lookUp] })], { traceContent: true }).run(),
  agent: ({ agent }) => agent({ tools: [lookUp], traceContent: true }).chat('hi'),
  environment: ({ agent }) => ((process.env[CAPTURE] = 'true'), agent({ tools: [lookUp] }).chat('hi')),
})) {
  test(`content is recorded when the ${asker} asks`, async (t) => {
    await run(await fixture(t, withSecrets));
    const all = Object.assign({}, ...spans.map(({ attributes }) => attributes));
    assert.deepEqual(JSON.parse(all['gen_ai.input.messages']), [
      { role: 'user', parts: [{ type: 'text', content: 'hi' }] },
    ]);
    assert.equal(JSON.parse(all['gen_ai.output.messages'])[0].parts[0].content, 'secret answer');
    assert.equal(all['gen_ai.tool.call.arguments'], '{"key":"secret key"}');
    assert.equal(all['gen_ai.tool.call.result'], 'secret result');
  });
}

test('a span processor that throws costs a warning, not the run', async (t) => {
  const { team, warnings } = await fixture(t);
  onEnd = explode;
  assert.deepEqual(await team([named('a')]).start(), ['a']);
  assert.deepEqual(warnings, ['[praisonai] Spans are being lost: exploded']);
});

test('the API is not loaded unless the application has set it up', async (t) => {
  const { stdout } = await runScript(
    t,
    `import { createRequire } from 'node:module';
    import { Team } from 'praisonai';
    await new Team({ tasks: [{ handler: () => 'x' }] }).run();
    console.log(Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes('opentelemetry')));`,
  );
  assert.equal(stdout, 'false\n');
});

test("an agent's traceContent: false keeps its error's text off the team's span", async (t) => {
  const { agent, team } = await fixture(t, [failure(400, { message: 'SECRET' })]);
  const agents = [agent({ traceContent: false })];
  const report = await team([ask('a')], { agents, traceContent: true }).run();
  assert.match(report.tasks[0].error.message, /SECRET/);
  assert.equal(spanNamed('invoke_workflow').status.message, 'BAD_REQUEST');
  assert.doesNotMatch(recorded(), /SECRET/);
});

test('a call that the budget refuses has no span, and that of the run says why', async (t) => {
  const { team } = await fixture(t, ['done']);
  await team([ask('first'), ask('second')], { budget: { requests: 1 } }).run();
  assert.deepEqual(tree(), [
    'invoke_workflow !BUDGET_EXCEEDED',
    '  task first',
    '    chat gpt-4o-mini',
    '  task second',
  ]);
});
