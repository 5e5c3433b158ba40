import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { Plan, PlanningAgent, PlanStep, PlanStorage, TaskAgent, TodoItem, TodoList } from 'praisonai';
import { failure, modelServer, tempFolder } from '../support/index.mjs';

const quiet = ({ baseUrl }, options) => ({ instructions: 'cook', baseUrl, verbose: false, ...options });
const statuses = (plan) => plan.steps.map(({ status }) => status);
const STEPS = JSON.stringify({ steps: ['boil', 'pour'] });

function teaPlan() {
  const plan = new Plan({ name: 'tea' });
  for (const description of ['boil', 'pour', 'stir']) plan.addStep(new PlanStep({ description }));
  return plan;
}

test('planAndExecute() gives the plan, the result of each step and the answer', async (t) => {
  const server = await modelServer(t, [STEPS, 'boiled', 'poured', 'tea is ready']);
  const { plan, ...rest } = await new PlanningAgent(quiet(server)).planAndExecute('make tea');
  assert.deepEqual(rest, { success: true, results: ['boiled', 'poured'], answer: 'tea is ready' });
  assert.deepEqual([plan.name, plan.status, ...statuses(plan)], ['make tea', ...Array(3).fill('completed')]);
});

test('a step that fails is no success, and a plan that is never written rejects', async (t) => {
  const server = await modelServer(t, [STEPS, 'boiled', failure(400)]);
  const agent = new PlanningAgent(quiet(server));
  const { plan, success, results, error } = await agent.planAndExecute('make tea');
  assert.deepEqual([success, results, statuses(plan)], [false, ['boiled'], ['completed', 'failed']]);
  assert.match(error.message, /failure 400/);
  await assert.rejects(agent.planAndExecute('make toast'), /failure 400/);
});

test('createPlan() keeps to maxSteps, and each executeStep() is told of those before it', async (t) => {
  const server = await modelServer(t, [
    JSON.stringify({ steps: ['a', 'b', 'c'] }),
    STEPS,
    'boiled',
    'poured',
  ]);
  const agent = new PlanningAgent(quiet(server, { maxSteps: 2 }));
  const plan = await agent.createPlan('make {{tea}}');
  assert.deepEqual(statuses(plan), ['pending', 'pending']);
  for (const step of plan.steps) await agent.executeStep(step);
  assert.match(server.prompts().at(-1), /make \{\{tea\}\}[^]*boiled[^]*pour$/);
  assert.deepEqual([plan.status, plan.steps[1].result], ['completed', 'poured']);
});

test('executeStep() marks a step that fails, and rejects', async (t) => {
  const agent = new PlanningAgent(quiet(await modelServer(t, [failure(400)])));
  const plan = teaPlan();
  await assert.rejects(agent.executeStep(plan.steps[0]), /failure 400/);
  assert.deepEqual([plan.status, ...statuses(plan)], ['failed', 'failed', 'pending', 'pending']);
});

test('only what is completed counts as progress', () => {
  const plan = teaPlan();
  plan.steps[0].complete();
  plan.steps[1].fail();
  assert.deepEqual(plan.getProgress(), { completed: 1, total: 3, percentage: 33 });
  const list = new TodoList('shop')
    .add(new TodoItem({ content: 'milk' }))
    .add(new TodoItem({ content: 'jam' }));
  list.items[0].complete();
  assert.deepEqual(list.getPending(), [list.items[1]]);
  assert.throws(() => plan.addStep('sip'), /must be a PlanStep/);
  assert.throws(() => new TodoItem({ content: 'jam', priority: 'now' }), /priority must be one of/);
});

test('a saved plan is found at once, and from its file later', async (t) => {
  const path = join(tempFolder(t), 'plans.db');
  const [storage, plan] = [new PlanStorage({ path }), teaPlan()];
  plan.steps[0].complete();
  const saving = storage.savePlan(plan);
  assert.deepEqual(storage.getPlan(plan.id), plan);
  await saving;
  storage.close();
  const reopened = new PlanStorage({ path });
  assert.deepEqual(reopened.getPlan(plan.id), plan);
  assert.equal(reopened.getPlan('other'), undefined);
  reopened.close();
});

test("a TaskAgent's model sees the list as it is now", async (t) => {
  const server = await modelServer(t);
  const agent = new TaskAgent(quiet(server));
  agent.addTask('Wash cups', 'high');
  agent.addTask('Buy milk');
  assert.deepEqual([agent.completeTask('cups'), agent.completeTask('plates')], [true, false]);
  assert.deepEqual([agent.getPendingTasks().length, agent.getProgress().percentage], [1, 50]);
  await agent.chat('What now?');
  assert.match(server.requests[0].body.messages[0].content, /Wash cups.*completed.*Buy milk.*pending/);
});
