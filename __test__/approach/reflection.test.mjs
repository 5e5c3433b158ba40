import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Team } from 'praisonai';
import { MODELS, answersOf, batchFixture, itemsOf, rowsOf, sizesOf } from '../batches/fixture.mjs';
import { failure } from '../support/index.mjs';
import { CITY, FORMATS, weatherIn } from '../support/formats/index.mjs';
import { collect } from '../support/tool-calls.mjs';
import { YES, fixture, no, pageRows } from './fixture.mjs';

const REVISED = ['first', no('Too short.'), 'second', YES];
const CRITIQUES = [
  { answer: 'first', critique: 'Too short.', satisfied: false },
  { answer: 'second', critique: 'Fine.', satisfied: true },
];

for (const format of FORMATS) {
  test(`${format.name}: an answer is revised until the critic is content, and its tool runs once`, async (t) => {
    const { job, sent, weather, ran } = await fixture(
      t,
      [{ calls: [weatherIn('Oslo')] }, ...REVISED],
      format,
    );
    const report = await job({
      reflection: { prompt: 'Is it long?' },
      tools: [weather],
      toolChoice: 'required',
    });
    const [{ raw, critiques, attempts, usage }] = report.tasks;
    assert.deepEqual([raw, critiques, attempts, usage.requests, ran.length], ['second', CRITIQUES, 1, 5, 1]);
    assert.match(sent()[2], /first.*Sunny in Oslo.*Is it long\?/);
    assert.doesNotMatch(sent()[2], /"tools"|tool_choice|toolConfig/);
    assert.match(sent()[3], /Sunny in Oslo.*first.*Too short\./);
    assert.doesNotMatch(sent()[3], /:"(required|any|ANY)"/);
    assert.deepEqual(pageRows(report.toHTML())[0].critiques, CRITIQUES);
  });
}

test('when the rounds end, the result is the last revision', async (t) => {
  for (const [reflection, critic, requests] of [
    [true, no('No.'), 7],
    ['minimal', no('No.'), 3],
    [{ rounds: 2 }, no('No.'), 5],
    ['thorough', no('No.'), 11],
    ['standard', YES, 2],
    ['thorough', YES, 4],
  ]) {
    let drafts = 0;
    const { agent, sent } = await fixture(t, (body) => (body.response_format ? critic : `draft ${++drafts}`));
    assert.equal(await agent({ reflection }).start('Write.'), `draft ${Math.ceil(requests / 2)}`);
    assert.equal(sent().length, requests);
  }
});

test('a chat keeps, and a stream gives, only the final answer', async (t) => {
  const { agent } = await fixture(t, [...REVISED, ...REVISED, ...REVISED]);
  const writer = agent({ reflection: true });
  assert.equal(await writer.chat('Write.'), 'second');
  assert.deepEqual(
    writer.getHistory().map(({ content }) => content),
    ['Write.', 'second'],
  );
  assert.deepEqual(await collect(writer.stream('Again.')), ['second']);
  const events = await collect(new Team({ agents: [writer], tasks: ['Write.'], verbose: false }).stream());
  assert.deepEqual(
    events.filter(({ type }) => type === 'token'),
    [],
  );
  assert.equal(events.filter(({ type }) => type === 'request').length, 4);
});

test('a revision must pass the schema and the guardrails', async (t) => {
  const [oslo, rome, bern] = ['Oslo', 'Rome', 'Bern'].map((city) => JSON.stringify({ city }));
  const { agent } = await fixture(t, [oslo, no('South.'), 'Not JSON', rome, bern]);
  const writer = agent({ reflection: 'minimal', guardrails: (text) => !text.includes('Rome') });
  assert.deepEqual(await writer.generate('A city?', CITY), { city: 'Bern' });
});

test('a critique that cannot be read fails the task', async (t) => {
  const { job } = await fixture(t, ['first', 'I like it.']);
  const [{ status, raw, error }] = (await job({ reflection: true })).tasks;
  assert.deepEqual([status, raw, error.code], ['failed', '', 'INVALID_OUTPUT']);
  assert.match(error.message, /The critique/);
});

test('stopWhen spares the critic, and one that throws fails the call', async (t) => {
  const { agent, sent } = await fixture(t, REVISED);
  assert.equal(
    await agent({ reflection: { stopWhen: async (text) => text === 'second' } }).chat('Go.'),
    'second',
  );
  assert.equal(sent().length, 3);
  const broken = agent({ reflection: { stopWhen: () => assert.fail('broken') } });
  await assert.rejects(broken.chat('Go.'), { message: /stopWhen threw: broken/ });
});

test("a critic named alone stays on the agent's server, and one elsewhere is not sent its key", async (t) => {
  const [own, other] = [await fixture(t, ['first', YES, 'second']), await fixture(t, [YES])];
  await own.agent({ maxTokens: 5, reflection: { llm: 'judge' } }).chat('Go.');
  assert.match(own.sent()[1], /"model":"judge".*tokens":1024/);
  const llm = { llm: 'judge', baseUrl: `${other.server.origin}/v1` };
  assert.equal(await own.agent({ apiKey: 'sk-own', reflection: { llm } }).chat('Go.'), 'second');
  assert.doesNotMatch(JSON.stringify(other.server.requests[0].headers), /sk-own/);
});

test('a run that is stopped after every request pays for each once, and keeps its critiques', async (t) => {
  const { job, sent } = await fixture(t, REVISED);
  let hooks = 0;
  const call = () => job({ reflection: true, callback: () => hooks++ }, { budget: { requests: 1 } });
  for (let at = 0; at < 3; at++) assert.equal((await call()).status, 'budget_exceeded');
  for (const resumed of [false, true]) {
    const [entry] = (await call()).tasks;
    assert.deepEqual([entry.raw, entry.critiques, entry.resumed], ['second', CRITIQUES, resumed]);
  }
  assert.deepEqual([sent().length, hooks], [4, 1]);
});

test('rows that wait out an outage go on from their critiques', async (t) => {
  let refused = 0;
  const { run, sent } = await fixture(t, ({ messages, response_format: schema }) => {
    if (schema) return no('Too short.');
    if (!/A review/.test(messages.at(-1).content)) return 'first';
    return refused < 12 && ++refused ? failure(503) : 'second';
  });
  const rows = rowsOf(12);
  const task = { description: '{{item}}', loopOver: 'rows', reflection: 'minimal', maxRetries: 1 };
  const { outputs, tasks } = await run(task, {}, { variables: { rows } });
  assert.deepEqual([outputs, sent().length], [rows.map(() => 'second'), 12 * 4]);
  assert.deepEqual(tasks[0].critiques, CRITIQUES.slice(0, 1));
});

test("the options tell stored and cached answers apart, and a task's replace its agent's", async (t) => {
  const { job, agent } = await fixture(t, (body) => (body.response_format ? YES : 'text'));
  const paid = async (reflection, own) => (await job({ reflection }, { agent: own })).usage.requests;
  assert.deepEqual([await paid(), await paid(false, { reflection: true })], [1, 0]);
  assert.deepEqual([await paid(true), await paid(undefined, { reflection: true })], [2, 0]);
  assert.deepEqual([await paid({ prompt: 'Facts?' }), await paid({ stopWhen: () => false })], [2, 2]);
  const tasks = [false, true, true].map((reflection) => ({ description: 'Write.', reflection }));
  const team = new Team({ agents: [agent({ cache: true })], tasks, process: 'parallel', verbose: false });
  assert.equal((await team.run()).usage.requests, 3);
});

test('an agent that a handler calls goes on from its critique', async (t) => {
  const { job, agent, sent } = await fixture(t, REVISED);
  const writer = agent({ name: 'writer', reflection: true });
  const call = () => job({ handler: () => writer.start('Write.') }, { budget: { requests: 2 } });
  assert.equal((await call()).status, 'budget_exceeded');
  assert.deepEqual([(await call()).outputs, sent().length], [['second'], 4]);
});

test('each stage of a loop goes in a batch', async (t) => {
  const script = ({ last }) =>
    /strict critic/.test(last) ? no('No.') : /A review/.test(last) ? 'second' : last;
  const { run, server } = await batchFixture(t, MODELS.openai, { rows: rowsOf(5), script });
  const report = await run(true, { task: { reflection: 'minimal' } });
  assert.deepEqual(answersOf(report), Array(5).fill('second'));
  assert.deepEqual(
    itemsOf(report).map(({ critiques }) => critiques[0].answer),
    rowsOf(5),
  );
  assert.equal(report.usage.requests, 15);
  assert.ok(sizesOf(server).reduce((sum, size) => sum + size) >= 12);
});

test('a dry run counts the fewest requests, and prices the most', async (t) => {
  const { run, sent } = await fixture(t, ['unused']);
  const agent = { llm: 'openai/gpt-4o-mini', maxTokens: 2000 };
  const dry = async (task) =>
    (await run({ description: 'Write.', ...task }, agent, {}, { dryRun: true })).tasks[0];
  const [plain, reviewed, planned] = [
    await dry(),
    await dry({ reflection: true }),
    await dry({ planning: true }),
  ];
  assert.deepEqual([plain.requests, reviewed.requests, planned.requests, sent().length], [1, 2, 3, 0]);
  assert.ok(reviewed.usd.low > plain.usd.low && reviewed.usd.high > plain.usd.high * 7);
  assert.ok((await dry({ reflection: { llm: 'openai/gpt-4o' } })).usd.high > reviewed.usd.high);
});

test('a bad value is refused, and a sub-option that is not supported has a notice', async (t) => {
  const { agent, warnings } = await fixture(t, ['unused']);
  for (const options of [
    { reflection: 'deep' },
    { reflection: { rounds: 0 } },
    { planning: { maxSteps: 1.5 } },
    { planning: { llm: 7 } },
    { autonomy: 'all' },
    { autonomy: { maxRepeats: 1 } },
    { autonomy: { mode: 'full_auto', approve: () => true } },
  ])
    assert.throws(() => agent(options), {
      code: 'INVALID_OPTION',
      message: new RegExp(Object.keys(options)[0]),
    });
  agent({ reflection: { min_iterations: 2 }, planning: 'read_only', autonomy: { maxEdits: 3 } });
  assert.deepEqual(
    warnings.map((text) => /not yet honoured/.test(text)),
    [true, true, true],
  );
});
