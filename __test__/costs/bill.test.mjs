import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { Agent, Team } from 'praisonai';
import { raw } from '../support/server.mjs';
import { MODELS, meteringServer } from '../support/metering/index.mjs';

const POLICY = 'Be fair to every customer. '.repeat(800);
const list = Array.from({ length: 30 }, (_, at) => `row ${at}`);
const rows = { name: 'rows', description: 'Judge {{item}}', loopOver: 'list' };
const team = (options, tasks = [rows], more = {}) =>
  new Team({
    agents: [options instanceof Agent ? options : new Agent({ instructions: POLICY, ...options })],
    tasks,
    variables: { list },
    verbose: false,
    ...more,
  });
const close = (actual, expected) =>
  assert.ok(expected > 0 && Math.abs(actual / expected - 1) < 1e-6, `${actual} is not ${expected}`);

function folderOf(t) {
  const folder = mkdtempSync(join(tmpdir(), 'bill-'));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

for (const [format, model, tier, settings] of [
  ['chat', 'gpt-4o-mini', 'priority'],
  ['chat', 'gpt-6-luna', 'flex', { api: 'chat' }],
  ['responses', 'gpt-6-luna', 'priority', { api: 'responses' }],
  ['anthropic', 'claude-sonnet-5-5'],
  ['gemini', 'gemini-3.8-flash', 'flex'],
  ['gemini', 'gemini-3.8-flash', 'priority'],
]) {
  for (const stream of [true, false]) {
    test(`${model} by ${format} costs what its server bills, in ${tier ?? 'one tier'}, stream ${stream}`, async (t) => {
      const script = ({ index }) => ({ text: 'ok', reasoningTokens: 40, tier: index % 2 ? tier : undefined });
      const server = await meteringServer(t, { script });
      const { usd, usage, tasks } = await team({
        ...server.options(model),
        llmConfig: settings,
        stream,
      }).run();
      const bill = server.bill();
      assert.equal(server.requests[0].format, format);
      close(usd, bill.usd);
      close(
        tasks.reduce((sum, task) => sum + task.usd, 0),
        bill.usd,
      );
      assert.deepEqual(
        [usage.inputTokens, usage.cachedInputTokens, usage.cacheWriteTokens, usage.outputTokens],
        [bill.input, bill.read, bill.written, bill.output],
      );
      assert.equal(usage.reasoningTokens, bill.reasoning);
    });
  }
}

test('cache reads, and writes for five minutes and for an hour, each have their rate', async (t) => {
  const usage = {
    input_tokens: 1000,
    cache_read_input_tokens: 10_000,
    cache_creation_input_tokens: 3000,
    cache_creation: { ephemeral_5m_input_tokens: 2000, ephemeral_1h_input_tokens: 1000 },
    output_tokens: 100,
  };
  const message = {
    type: 'message',
    content: [{ type: 'text', text: 'ok' }],
    stop_reason: 'end_turn',
    usage,
  };
  const server = await meteringServer(t, { script: [raw(JSON.stringify(message))] });
  const options = { ...server.options('claude-sonnet-5-5'), stream: false };
  const usd = async (budget) => (await team(options, ['one'], { budget }).run()).usd;
  close(await usd(), (1000 * 2 + 10_000 * 0.1 + 2000 * 2.5 + 1000 * 4 + 100 * 10) / 1e6);
  close(await usd({ prices: { input: 1, output: 1 } }), 14_100 / 1e6);
  const prices = { input: 1, output: 0, cachedInput: 0.5, cacheWrite: 2, cacheWrite1h: 7 };
  close(await usd({ prices }), (1000 + 5000 + 4000 + 7000) / 1e6);
});

test('a long prompt has the dearer rates', async (t) => {
  const server = await meteringServer(t);
  const options = { ...server.options('claude-haiku-5-5'), instructions: 'word '.repeat(90_000) };
  close((await team(options, ['one']).run()).usd, server.bill().usd);
});

test('a price is never guessed', async (t) => {
  const server = await meteringServer(t, { models: { 'gpt-next': MODELS['gpt-4o-mini'] } });
  const known = server.options('gpt-4o-mini');
  const silent = await meteringServer(t, {
    script: [raw(JSON.stringify({ choices: [{ message: { content: 'ok' }, finish_reason: 'stop' }] }))],
  });
  const tiered = await meteringServer(t, { script: { text: 'ok', tier: 'flex' } });
  for (const options of [
    { ...known, llm: 'openai/gpt-next' },
    { ...known, llm: 'gpt-4o-mini' },
    { ...known, llm: 'ollama/gpt-4o-mini' },
    { ...silent.options('gpt-4o-mini'), stream: false },
    tiered.options('gpt-4o-mini'),
  ]) {
    const priced = { name: 'priced', description: 'two', agent: new Agent(known) };
    const report = await team(options, [{ name: 'other', description: 'one' }, priced]).run();
    assert.deepEqual([report.status, report.usd, report.usdByTask.other], ['completed', null, null]);
    assert.ok(report.usdByTask.priced > 0);
  }
});

test("a gateway's model has no price, and the provider's own has", async () => {
  const usd = async (baseUrl) =>
    (await team({ llm: 'openai/gpt-4o-mini', baseUrl }).run('', { dryRun: true })).usd;
  assert.equal(await usd('https://gateway.example/v1'), null);
  assert.ok((await usd('https://api.openai.com/v1')).low > 0);
});

test('each task has its share: a loop, one that keeps no results, and a team for each row', async (t) => {
  const server = await meteringServer(t);
  const options = server.options('gpt-4o-mini');
  const outputFile = join(folderOf(t), 'out.csv');
  const tasks = [
    rows,
    { name: 'free', handler: () => 'free' },
    { name: 'teams', loopOver: 'list', team: team(options, ['a {{item}}', 'b {{item}}']) },
    { name: 'unkept', description: 'Again {{item}}', loopOver: 'list', keepResults: false, outputFile },
  ];
  const report = await team(options, tasks).run();
  assert.deepEqual(Object.keys(report.usdByTask), ['rows', 'teams', 'unkept']);
  close(
    Object.values(report.usdByTask).reduce((sum, usd) => sum + usd),
    server.bill().usd,
  );
  assert.equal(report.resultOf('rows').usd, report.usdByTask.rows);
});

test('budget.usd needs no prices, and refuses an unknown model before any call', async (t) => {
  const server = await meteringServer(t);
  const options = { ...server.options('claude-sonnet-5-5'), maxTokens: 5 };
  const budget = { usd: 0.02 };
  const unknown = { description: 'last', agent: new Agent({ ...options, llm: 'anthropic/claude-next' }) };
  await assert.rejects(team(options, [rows, unknown], { budget }).run(), /needs a price for "claude-next"/);
  assert.equal(server.requests.length, 0);
  const { status, usd } = await team(options, [rows], { budget }).run();
  assert.equal(status, 'budget_exceeded');
  close(usd, server.bill().usd);
  assert.ok(usd <= budget.usd);
});

test('totalUsd has every call of a run, with its failed attempts and a crash', async (t) => {
  let child;
  const script = ({ index }) => {
    if (index === 4) return new Promise(() => setTimeout(() => child.kill('SIGKILL'), 500));
    return index % 3 === 0 ? '' : 'ok';
  };
  const server = await meteringServer(t, { script });
  const store = `sqlite:${join(folderOf(t), 'runs.db')}`;
  const options = { instructions: 'Judge.', ...server.options('gpt-4o-mini') };
  const more = { store, concurrency: 1 };
  const program = `import { Agent, Team } from 'praisonai';
    const [options, rest] = ${JSON.stringify([options, { ...more, tasks: [rows], variables: { list } }])};
    await new Team({ agents: [new Agent(options)], ...rest }).run('', { runId: 'r' });`;
  child = spawn(process.execPath, ['--input-type=module', '-e', program], { stdio: 'ignore' });
  await once(child, 'exit');
  const crashed = server.bill().usd;
  const call = (budget) => team(options, [rows], { ...more, budget }).run('', { runId: 'r' });
  const [some, rest, none] = [await call({ requests: 5 }), await call(), await call()];
  close(some.totalUsd, crashed + some.usd);
  close(rest.totalUsd, server.bill().usd);
  assert.deepEqual([none.usd, none.totalUsd], [0, rest.totalUsd]);
});

test('an agent counts its own calls, in chats and in teams, and stops at maxCostUsd', async (t) => {
  const server = await meteringServer(t);
  const options = { ...server.options('claude-sonnet-5-5'), maxTokens: 5, verbose: false };
  const agent = new Agent({ ...options, instructions: 'Judge. '.repeat(100), maxCostUsd: 0.005 });
  await agent.chat('hello');
  assert.equal((await team(agent).run()).status, 'budget_exceeded');
  await assert.rejects(agent.chat('more'), { code: 'BUDGET_EXCEEDED', message: /maxCostUsd/ });
  const { usd, requests } = agent.getUsage();
  close(usd, server.bill().usd);
  assert.ok(usd > 0.004 && usd <= 0.005 && requests === server.requests.length, `${usd}, ${requests}`);
});

test("a model object's counts are priced by its agent's prices, and maxCostUsd needs them", async () => {
  const usage = { inputTokens: 100, outputTokens: 10, cachedInputTokens: 60, reasoningTokens: 4 };
  const options = {
    llm: { generateText: async () => ({ text: 'ok', usage }) },
    maxCostUsd: 1,
    verbose: false,
  };
  await assert.rejects(new Agent(options).chat('hi'), /maxCostUsd needs a price/);
  const agent = new Agent({ ...options, prices: { input: 1, output: 2, cachedInput: 0.5 } });
  await agent.chat('hi');
  assert.deepEqual(agent.getUsage(), {
    ...usage,
    totalTokens: 110,
    requests: 1,
    cacheWriteTokens: 0,
    usd: 0.00009,
  });
});

test('budget.usd refuses an unknown fallback before any call', async (t) => {
  const server = await meteringServer(t);
  const fallback = [{ ...server.options('claude-next'), llm: 'anthropic/claude-next' }];
  const options = { ...server.options('claude-sonnet-5-5'), fallback };
  await assert.rejects(
    team(options, [rows], { budget: { usd: 1 } }).run(),
    /needs a price for "claude-next"/,
  );
  assert.equal(server.requests.length, 0);
});

test('budget.usd holds in the priority tier', async (t) => {
  const server = await meteringServer(t, { script: () => ({ text: 'word'.repeat(1000), tier: 'priority' }) });
  const options = { ...server.options('gpt-4o-mini'), serviceTier: 'priority', maxTokens: 1000 };
  const task = { description: '{{item}}', loopOver: 'items' };
  const budget = { usd: 0.008 };
  const items = Array.from({ length: 40 }, (_, index) => `item ${index}`);
  assert.equal((await team(options, [task], { budget }).run({ items })).status, 'budget_exceeded');
  assert.ok(server.bill().usd <= budget.usd, `${server.bill().usd}`);
});
