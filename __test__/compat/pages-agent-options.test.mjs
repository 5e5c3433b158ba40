// The pages on failover, cost limits and approval, and an agent's small methods.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Agent, tool } from 'praisonai';
import { fixture } from '../support/fixture.mjs';
import { failure, runScript } from '../support/index.mjs';
import { inTerminal, noTerminal } from '../support/terminal.mjs';
import { collect } from '../support/tool-calls.mjs';
import { useTools } from '../support/tool-user.mjs';

const bigIsDown = (prompt, { body }) => (body.model === 'big' ? failure(503) : body.model);

test('each way to write a failover reaches the next model', async (t) => {
  for (const options of [
    { llm: 'big', fallback: ['small'], retries: 0 },
    { model: 'big', fallback: { models: ['small'], retries: 0 } },
    {
      failover: { primary: 'big', fallbacks: ['small'], strategy: 'priority', healthCheck: true },
      retries: 0,
    },
  ]) {
    const { agent, server, warnings } = await fixture(t, bigIsDown);
    process.env.OPENAI_BASE_URL = server.baseUrl;
    t.after(() => delete process.env.OPENAI_BASE_URL);
    assert.equal(await agent(options).chat('hi'), 'small');
    assert.deepEqual(
      server.requests.map(({ body }) => body.model),
      ['big', 'small'],
    );
    assert.doesNotMatch(warnings.join(), /no effect|honoured/);
  }
});

test('two spellings of one option are refused, and round-robin gets a notice', async (t) => {
  const { agent, warnings } = await fixture(t);
  assert.throws(() => agent({ llm: 'a', model: 'b' }), /give llm or model, not both/);
  assert.throws(() => agent({ approval: true, autonomy: 'suggest' }), /give autonomy or approval/);
  agent({ failover: { fallbacks: ['b'], strategy: 'round-robin' } });
  assert.match(warnings.join(), /not yet honoured/);
});

test('estimatedCostUsd is what has been spent, and maxCostUsd stops at its limit', async (t) => {
  const { agent, server } = await fixture(t);
  const spender = agent({ maxCostUsd: 1, maxTokens: 3, prices: { input: 10_000, output: 10_000 } });
  await spender.chat('hi');
  assert.equal(spender.getUsage().estimatedCostUsd.toFixed(4), '0.1000');
  await assert.rejects(
    async () => {
      for (let turn = 0; turn < 20; turn++) await spender.chat('hi');
    },
    { code: 'BUDGET_EXCEEDED' },
  );
  assert.ok(server.requests.length <= 10);
});

const FILE_TOOLS = ['read_file', 'send_file', 'delete_file'];

/** Resolves to the tools that ran, when the model calls them all. */
async function toolsRun(t, approval) {
  const { agent } = await fixture(t, useTools(...FILE_TOOLS.map((name) => [name, {}])));
  const ran = [];
  await agent({
    approval,
    tools: FILE_TOOLS.map((name) => tool({ name, execute: () => ran.push(name) })),
  }).chat('tidy');
  return ran.toSorted();
}

test('approval decides by its patterns, and asks its handler about the rest', async (t) => {
  const asked = [];
  const handler = (call) => asked.push(call.tool) > 0;
  const approval = { autoApprove: ['read_*', 'delete_*'], autoDeny: ['DELETE*'], handler };
  assert.deepEqual(await toolsRun(t, approval), ['read_file', 'send_file']);
  assert.deepEqual(asked, ['send_file']);
});

test('only true is a yes, and silence past the timeout is a no', async (t) => {
  assert.deepEqual(await toolsRun(t, { handler: () => 'no' }), []);
  assert.deepEqual(await toolsRun(t, { handler: () => new Promise(() => {}), timeout: 1 }), []);
  assert.equal((await toolsRun(t, ['launch'])).length, 3);
});

/** A program whose model calls a tool that needs a yes. */
const deleter = (baseUrl) => `
  const delete_file = () => console.log('deleted');
  const agent = new Agent({ baseUrl: '${baseUrl}', verbose: false, approval: ['delete'], tools: [delete_file] });
  await agent.chat('tidy').then(() => console.log('ended'), (error) => console.log(error.message));`;

test('with nobody to ask, the call fails and the tool does not run', async (t) => {
  const { server } = await fixture(t, useTools(['delete_file', {}]));
  const { stdout } = await runScript(t, `import { Agent } from 'praisonai';${deleter(server.baseUrl)}`);
  assert.match(stdout, /no terminal to ask at/);
  assert.doesNotMatch(stdout, /deleted|ended/);
});

test('at a terminal, y is a yes and a bare Enter is a no', { skip: noTerminal }, async (t) => {
  const { server } = await fixture(t, useTools(['delete_file', {}]));
  for (const keys of ['y', '']) {
    const terminal = inTerminal(t, deleter(server.baseUrl));
    await terminal.until(/call delete_file.*\[y\/N\]/, keys);
    const { bytes } = await terminal.end();
    assert.deepEqual([/deleted/.test(bytes), /ended/.test(bytes)], [keys === 'y', true]);
  }
});

test("getResult() is the latest answer, but never one from a user's session", async (t) => {
  const helper = (await fixture(t)).agent();
  assert.equal(helper.getResult(), null);
  await helper.chat('hi');
  await helper.chat('secret', { sessionId: 'ann' });
  assert.equal(helper.getResult(), 'answer 1');
  await collect(helper.stream('more'));
  assert.equal(helper.getResult(), 'answer 3');
});

test('getModel() names the model that is asked', async (t) => {
  const { agent, server } = await fixture(t);
  await agent().chat('hi');
  assert.equal(agent().getModel(), server.requests[0].body.model);
  process.env.OPENAI_MODEL_NAME = 'from-env';
  t.after(() => delete process.env.OPENAI_MODEL_NAME);
  assert.deepEqual([agent().getModel(), agent({ llm: 'own' }).getModel()], ['from-env', 'own']);
  assert.equal(new Agent({ instructions: 'Be kind.' }).getInstructions(), 'Be kind.');
});

test('clearCache() has the model asked again', async (t) => {
  const helper = (await fixture(t)).agent({ cache: true });
  assert.deepEqual([await helper.start('hi'), await helper.start('hi')], ['answer 1', 'answer 1']);
  helper.clearCache();
  assert.equal(await helper.start('hi'), 'answer 2');
});

test('onToolCall() hears of each call until it is removed', async (t) => {
  const { agent } = await fixture(t, useTools(['double', { n: 2 }]));
  const [helper, heard] = [agent({ tools: [tool({ name: 'double', execute: ({ n }) => n * 2 })] }), []];
  const remove = helper.onToolCall((name, input) => heard.push([name, input]));
  await helper.start('go');
  remove();
  await helper.start('go');
  assert.deepEqual(heard, [['double', { n: 2 }]]);
});
