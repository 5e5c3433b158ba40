import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Team } from 'praisonai';
import { scriptFolder } from '../support/child.mjs';
import { ask, fixture, gate, rejection, step } from '../support/fixture.mjs';
import { failure, tempFolder } from '../support/index.mjs';

const rows = (length) => ({ items: Array.from({ length }, (_, index) => `item ${index}`) });
const each = (options) => ask('each', { description: '{{item}}', loopOver: 'items', ...options });

/** Counts the calls of `during` that are under way. */
function counter() {
  let now = 0;
  const count = {
    most: 0,
    async during(ms, result) {
      count.most = Math.max(count.most, ++now);
      await sleep(ms);
      now--;
      return result;
    },
  };
  return count;
}

/** Answers come slowly enough for width to be worth having. */
async function slowFixture(t, reply = (prompt) => prompt) {
  const requests = counter();
  return { requests, ...(await fixture(t, (...given) => requests.during(300, reply(...given)))) };
}

test('with nothing set, a loop widens, and its hooks and guardrails stay at 16', async (t) => {
  const { team, requests } = await slowFixture(t);
  const code = counter();
  const task = each({ guardrail: () => code.during(20, true), callback: () => code.during(20) });
  assert.deepEqual(await team([task]).start(rows(300)), rows(300).items);
  assert.ok(requests.most > 16 && code.most <= 16, `${requests.most} requests, ${code.most} calls`);
});

test("a team's loop widens, and its steps' handlers stay at 16", async (t) => {
  const { team, requests } = await slowFixture(t);
  const code = counter();
  const inner = team([ask('ask', { description: '{{item}}' }), step('save', () => code.during(40, 'saved'))]);
  const report = await team([{ name: 'each', loopOver: 'items', team: inner }]).run(rows(300));
  assert.equal(report.status, 'completed');
  assert.ok(requests.most > 16 && code.most <= 16, `${requests.most} requests, ${code.most} calls`);
});

test('sixteen handlers can each call an agent whose own code needs a turn', async (t) => {
  const { team, agent } = await fixture(t, () => 'fine');
  const [all, helper] = [gate(), agent({ guardrails: [() => true] })];
  let entered = 0;
  const consult = async () => {
    if (++entered === 16) all.open();
    await all.opened;
    return helper.start('help');
  };
  const inner = team([ask('ask', { description: '{{item}}' }), step('consult', consult)]);
  const report = await team([{ name: 'each', loopOver: 'items', team: inner }]).run(rows(40));
  assert.equal(report.status, 'completed');
});

test('a concurrency that is set, on the task or the team, holds', async (t) => {
  const { team, requests } = await slowFixture(t);
  await team([each({ concurrency: 16 })]).start(rows(64));
  await team([each()], { concurrency: 16 }).start(rows(64));
  assert.ok(requests.most <= 16, `${requests.most} requests`);
});

test("the user's own model stays at 16", async (t) => {
  const { agent } = await fixture(t);
  const calls = counter();
  const llm = { generateText: () => calls.during(300, { text: 'fine' }) };
  const agents = [agent({ llm, baseUrl: undefined })];
  await new Team({ agents, tasks: [each()], verbose: false }).start(rows(64));
  assert.ok(calls.most <= 16, `${calls.most} calls`);
});

test('a loop whose items fail does not widen', async (t) => {
  const { team, server } = await slowFixture(t, () => failure(400));
  await rejection(team([each()]).start(rows(1000)));
  assert.ok(server.requests.length <= 32 + 16, `${server.requests.length} requests`);
});

test('hooks that a cancel left waiting run on resume', async (t) => {
  const { team, server } = await fixture(t, (prompt) => prompt);
  const [stop, full, store] = [new AbortController(), gate(), `sqlite:${tempFolder(t)}/runs.db`];
  const called = new Set();
  const callback = ({ raw }) => {
    if (called.add(raw).size === 16) full.open();
    return stop.signal.aborted ? undefined : new Promise(() => {});
  };
  const inner = team([
    ask('one', { description: '{{item}} one', asyncExecution: true, callback }),
    ask('two', { description: '{{item}} two', asyncExecution: true, callback }),
  ]);
  const outer = team([{ name: 'each', loopOver: 'items', team: inner }], { store });
  const first = outer.run(rows(16), { runId: 'run', signal: stop.signal });
  await Promise.all([full.opened, server.received(32)]);
  await sleep(100);
  stop.abort();
  await first;
  assert.equal((await outer.run(rows(16), { runId: 'run' })).status, 'completed');
  assert.equal(called.size, 32);
});

test('a low limit on open files fails no row', { skip: process.platform === 'win32' }, async (t) => {
  const { server, requests } = await slowFixture(t);
  const source = `import { Agent, Team } from 'praisonai';
    const agents = [new Agent({ instructions: 'help', baseUrl: '${server.baseUrl}', verbose: false })];
    const tasks = [{ description: '{{item}}', loopOver: 'items', maxRetries: 1 }];
    console.log((await new Team({ agents, tasks, verbose: false }).run(${JSON.stringify(rows(400))})).status);`;
  const command = ['-c', 'ulimit -n 80 && exec "$0" main.mjs', process.execPath];
  const { stdout } = await promisify(execFile)('sh', command, { cwd: scriptFolder(t, source) });
  assert.equal(stdout.trim(), 'completed');
  assert.ok(requests.most <= 40, `${requests.most} requests`);
});

test('a wide loop does not hang on a pool that one step takes from and a later one gives back to', async (t) => {
  const { team } = await slowFixture(t);
  const waiting = [];
  let free = 20;
  const take = () => (free-- > 0 ? 'taken' : new Promise((resolve) => waiting.push(resolve)));
  const giveBack = () => (free++, waiting.shift()?.('taken'), 'given');
  const steps = [step('take', take), ask('ask', { description: '{{item}}' }), step('give', giveBack)];
  const task = { name: 'each', loopOver: 'items', team: team(steps) };
  const report = await team([task]).run(rows(200), { signal: AbortSignal.timeout(30_000) });
  assert.equal(report.status, 'completed');
});
