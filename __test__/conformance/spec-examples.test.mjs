// The examples of the Tasks and Task Handlers pages, with only the environment pointing at the test server.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Agent, Task, Team } from 'praisonai';
import { statuses } from '../support/fixture.mjs';
import { captureWarnings, modelServer, runScript, setEnv } from '../support/index.mjs';

async function configure(t, script) {
  const server = await modelServer(t, script);
  setEnv(t, { OPENAI_BASE_URL: server.baseUrl });
  const member = new Agent({ instructions: 'help' });
  const team = (...tasks) => new Team({ agents: [member], tasks, verbose: false });
  return { server, team, warnings: captureWarnings(t) };
}

test('a task given as a string runs through a team', async (t) => {
  const server = await modelServer(t, 'Agents are everywhere.');
  const { code, stdout, stderr } = await runScript(
    t,
    `import { Agent, Team } from 'praisonai';
    const team = new Team({
      agents: [new Agent({ instructions: 'You research and summarize topics' })],
      tasks: ['Research AI trends in 2024']
    });
    const results = await team.start();
    console.log(results[0]);`,
    { env: { OPENAI_BASE_URL: server.baseUrl } },
  );
  assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
  assert.equal(stdout.trimEnd().split('\n').at(-1), 'Agents are everywhere.');
  assert.deepEqual(server.requests[0].body.messages, [
    { role: 'system', content: 'You research and summarize topics' },
    { role: 'user', content: 'Research AI trends in 2024' },
  ]);
});

test('a plain object gives a task its name, expected output and agent', async (t) => {
  const { server } = await configure(t);
  const analyst = new Agent({ instructions: 'You analyse data' });
  const team = new Team({
    agents: [analyst],
    tasks: [
      {
        name: 'analyse',
        description: 'Analyze sales data',
        expectedOutput: 'A summary with top 3 insights',
        agent: analyst,
      },
    ],
    verbose: false,
  });
  assert.deepEqual(await team.start(), ['answer 1']);
  assert.deepEqual(server.requests[0].body.messages, [
    { role: 'system', content: 'You analyse data' },
    { role: 'user', content: 'Analyze sales data\n\nExpected output:\nA summary with top 3 insights' },
  ]);
});

test('a handler runs in place of the model', async (t) => {
  const server = await modelServer(t);
  const { code, stdout, stderr } = await runScript(
    t,
    `import { Agent, Team, Task } from 'praisonai';
    const team = new Team({
      agents: [new Agent({ instructions: 'help' })],
      tasks: [new Task({
        name: 'compute',
        description: 'add the numbers',
        handler: () => 'computed without an LLM'
      })]
    });
    const results = await team.start();
    console.log(results[0]);`,
    { env: { OPENAI_BASE_URL: server.baseUrl } },
  );
  assert.deepEqual({ code, stdout, stderr }, { code: 0, stdout: 'computed without an LLM\n', stderr: '' });
  assert.equal(server.requests.length, 0);
});

test('a handler reads the workflow context', async (t) => {
  const { team } = await configure(t);
  const compute = new Task({
    name: 'compute',
    description: 'add the numbers',
    handler: ({ previousResult, currentStep }) =>
      `step ${currentStep} saw ${previousResult ?? 'nothing yet'}`,
  });
  assert.deepEqual(await team(compute).start(), ['step compute saw nothing yet']);
  assert.deepEqual(await team('count', compute).start(), ['answer 1', 'step compute saw answer 1']);
});

test('variables that a handler publishes fill the slots of later prompts', async (t) => {
  const { server, team } = await configure(t);
  const results = await team(
    new Task({
      name: 'gather',
      description: 'gather',
      handler: () => ({ output: 'raw data', variables: { topic: 'whales' } }),
    }),
    new Task({ name: 'write', description: 'write about {{topic}}' }),
  ).start();
  assert.deepEqual(results, ['raw data', 'answer 1']);
  assert.deepEqual(server.prompts(), ['write about whales\n\nResult of "gather":\nraw data']);
});

test('a handler that returns a string publishes nothing', async (t) => {
  const { server, team } = await configure(t);
  await team(
    new Task({ name: 'gather', description: 'gather', handler: () => 'raw data' }),
    new Task({ name: 'write', description: 'write about {{topic}}' }),
  ).start();
  assert.deepEqual(server.prompts(), ['write about {{topic}}\n\nResult of "gather":\nraw data']);
});

test('no task starts after one that stops the workflow', async (t) => {
  const { server, team } = await configure(t);
  const halt = new Task({
    name: 'halt',
    description: 'halt',
    handler: () => ({ output: 'stopping', stopWorkflow: true }),
  });
  assert.deepEqual(await team(halt, 'never').start(), ['stopping']);
  assert.equal(server.requests.length, 0);
});

test('a throwing handler fails only its task', async (t) => {
  const { team } = await configure(t);
  const boom = new Task({
    name: 'boom',
    description: 'boom',
    handler: () => {
      throw new Error('handler exploded');
    },
  });
  assert.deepEqual(await team(boom, 'unrelated').start(), ['', 'answer 1']);
  assert.equal(boom.status, 'failed');
});

test('agentConfig builds an agent named after its task', async (t) => {
  const { server, team } = await configure(t);
  const report = await team({
    name: 'research',
    description: 'research whales',
    agentConfig: { llm: 'gpt-4o-mini', instructions: 'be brief' },
  }).run();
  assert.equal(report.tasks[0].agent, 'researchAgent');
  assert.equal(server.requests[0].body.model, 'gpt-4o-mini');
  assert.deepEqual(server.requests[0].body.messages[0], { role: 'system', content: 'be brief' });
});

test('outputPydantic parses the answer and strips its fence', async (t) => {
  const { team } = await configure(t, '```json\n{"title":"Whales"}\n```');
  const report = await team({
    name: 'shape',
    description: 'shape it',
    outputPydantic: { type: 'object', properties: { title: { type: 'string' } } },
  }).run();
  assert.deepEqual(report.outputs, ['{"title":"Whales"}']);
  assert.deepEqual(report.tasks[0].parsed, { title: 'Whales' });
});

test('an async task and a cached task that is run again make two calls between them', async (t) => {
  const { server, team, warnings } = await configure(t);
  const quote = { name: 'quote', description: 'quote the price', caching: true, rerun: true };
  const report = await team({ name: 'alpha', description: 'alpha', asyncExecution: true }).run();
  assert.deepEqual(statuses(report), ['alpha: completed']);
  assert.deepEqual(await team(quote, quote).start(), ['answer 2', 'answer 2']);
  assert.deepEqual(server.prompts(), ['alpha', 'quote the price']);
  assert.deepEqual(warnings, []);
});
