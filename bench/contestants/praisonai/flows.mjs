import { gunzipSync } from 'node:zlib';
import { Agent, AgentFlow, loop, parallel, route, Router, Task, Team } from '../../../dist/index.mjs';
import { listOf, namesOf, plusOne, sumOf } from '../../harness/jobs.mjs';

const teamOf = (tasks, options) => new Team({ tasks, verbose: false, ...options });
const lastOf = (team) => async () => (await team.start()).at(-1);
const next = ({ previousResult }) => plusOne(previousResult);
const chainOf = (steps, options) => namesOf(steps).map((name) => ({ name, handler: next, ...options }));
/** Its model is a function that answers at once. */
const agentSaying = (text) => new Agent({ llm: { generateText: async () => ({ text }) }, verbose: false });

export function agentFlow(steps) {
  const flow = new AgentFlow();
  for (const name of namesOf(steps)) flow.step(name, (input) => plusOne(input));
  return async () => (await flow.run('0')).output;
}

export function parallelJobs(count) {
  const jobs = listOf(count, () => async () => '1');
  return async () => sumOf(await parallel(jobs));
}

export function routeBranches(count) {
  const branches = listOf(count, (at) => ({ condition: () => at === count - 1, execute: () => plusOne(at) }));
  return () => route(branches);
}

export const rounds = (count) => () =>
  loop(({ previous }) => plusOne(previous), { until: (result) => Number(result) === count });

export function agentLoop(count) {
  const each = loop(agentSaying('1'), { over: 'items' });
  const items = namesOf(count, 'item');
  return async () => sumOf(await each.run({ items }));
}

export function router(count) {
  const routes = listOf(count, (at) => ({ keywords: [`topic ${at}.`], agent: agentSaying(plusOne(at)) }));
  const chooser = new Router({ routes });
  const request = `${'Some Words. '.repeat(1000)}It is about topic ${count - 1}.`;
  return () => chooser.route(request);
}

export const execute = (count) => async () => {
  let task;
  for (const name of namesOf(count)) task = new Task({ name, handler: next, dependsOn: task && [task] });
  return (await task.execute()).output;
};

export function hooks(steps) {
  let calls = 0;
  const team = teamOf(chainOf(steps), { onTaskStart: () => calls++, onTaskComplete: () => calls++ });
  return async () => {
    calls = 0;
    await team.start();
    return String(calls / 2);
  };
}

export const fullContext = (steps) => lastOf(teamOf(chainOf(steps, { retainFullContext: true })));

function decisions(steps, otherwise) {
  const names = namesOf(steps);
  const routing = (at) => ({ on: names[at + 1] ?? 'exit', off: otherwise(names, at) });
  return names.map((name, at) => ({ name, handler: () => 'on', routing: routing(at) }));
}

export function buildLadder(steps) {
  const tasks = decisions(steps, (names, at) => names[at - 1] ?? 'exit');
  return () => String(teamOf(tasks).tasks.length);
}

export function exits(steps) {
  const team = teamOf([...decisions(steps, () => 'last'), { name: 'last', handler: next }]);
  return async () => String((await team.start()).length);
}

export function fanIn(width) {
  const names = namesOf(width);
  const join = { name: 'join', handler: ({ results }) => sumOf(names.map((name) => results[name].raw)) };
  const split = { name: 'split', handler: () => '0', nextTasks: names };
  return lastOf(teamOf([split, ...chainOf(width, { nextTasks: ['join'] }), join]));
}

/** `newRunId` decides whether a call is a first one or a resume. */
function stored(count, store, { handler = () => '1', before = [], variables, request, newRunId = true }) {
  const options = { store: `sqlite:${store}`, variables: { ...variables, items: namesOf(count, 'item') } };
  const team = teamOf([...before, { loopOver: 'items', handler }], options);
  let runs = 0;
  return async () => {
    const outputs = await team.start(request, { runId: `run${newRunId ? ++runs : 0}` });
    return sumOf(outputs.slice(before.length));
  };
}

export const storedRows = (count, newStore) => stored(count, newStore(), {});

export async function resumedRows(count, newStore) {
  let answer = '1';
  const run = stored(count, newStore(), { handler: () => answer, newRunId: false });
  await run();
  answer = 'not resumed';
  return run;
}

const textOf = (bytes) => Buffer.alloc(bytes, 'Some words. ').toString();

export function rowsAfterText(count, newStore) {
  const text = textOf(1_000_000);
  return stored(count, newStore(), { before: [{ handler: () => text }] });
}

export const rowsOfRequest = (count, newStore) => stored(count, newStore(), { request: textOf(1_000_000) });

export function rowsWithTable(count, newStore) {
  const table = Object.fromEntries(namesOf(1000, 'item').map((name) => [name, { price: 1 }]));
  const handler = ({ variables }) => String(variables.table.item7.price);
  return stored(count, newStore(), { handler, variables: { table } });
}

export function storedText(steps, newStore) {
  const text = textOf(100_000);
  const handler = ({ previousResult = text }) => previousResult.slice(1);
  const team = teamOf(chainOf(steps, { handler }), { store: `sqlite:${newStore()}` });
  let runs = 0;
  return async () =>
    String(text.length - (await team.start(undefined, { runId: `run${++runs}` })).at(-1).length);
}

export async function page(rows) {
  const report = await teamOf([{ loopOver: 'items', handler: ({ item }) => item }]).run({
    items: namesOf(rows),
  });
  const rowsIn = (html) =>
    Array.from(html.matchAll(/"application\/gzip">([^<]+)/g), ([, block]) =>
      JSON.parse(gunzipSync(Buffer.from(block, 'base64'))),
    )
      .slice(1)
      .flat().length;
  // Reading a page back costs more than writing it, so only one is read, and the rest must equal that.
  const first = report.toHTML();
  const count = String(rowsIn(first));
  return () => report.toHTML() === first && count;
}
