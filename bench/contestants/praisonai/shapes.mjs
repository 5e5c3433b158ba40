import { Team } from '../../../dist/index.mjs';
import { atOnce, listOf, namesOf, plusOne, sumOf } from '../../harness/jobs.mjs';

const teamOf = (tasks, options) => new Team({ tasks, verbose: false, ...options });
const lastOf = (team) => async () => (await team.start()).at(-1);
const next = ({ previousResult }) => plusOne(previousResult);
const chainOf = (steps, handler) => namesOf(steps).map((name) => ({ name, handler }));

export const text = (given) =>
  lastOf(teamOf(chainOf(20, ({ previousResult = given }) => previousResult.slice(1))));

export function variables({ variables: given, last }) {
  const add = (context) => String(Number(context.previousResult ?? 0) + context.variables[last]);
  return lastOf(teamOf(chainOf(5, add), { variables: given }));
}

function routed(steps, otherwise) {
  const names = namesOf(steps);
  const handler = (context) => (context.variables.count++, 'on');
  const tasks = names.map((name, at) => ({
    name,
    handler,
    routing: { on: names[at + 1] ?? 'exit', off: otherwise(names, at) },
  }));
  return counted(teamOf(tasks));
}

const counted = (team) => async () => String((await team.run({ count: 0 })).variables.count);

export const decisions = (steps) => routed(steps, () => 'exit');
export const ladder = (steps) => () => routed(steps, (names, at) => names[at - 1] ?? 'exit')();

export function fan(width) {
  const names = namesOf(width);
  const join = { dependsOn: names, handler: ({ results }) => sumOf(names.map((name) => results[name].raw)) };
  return lastOf(teamOf([...chainOf(width, () => '1'), join], { process: 'parallel' }));
}

export function layers(depth) {
  const names = listOf(depth, (layer) => namesOf(5, `layer${layer}-`));
  const tasks = names.flatMap((layer, at) =>
    layer.map((name) => ({ name, dependsOn: names[at - 1], handler: next })),
  );
  return lastOf(teamOf(tasks, { process: 'parallel' }));
}

export function cycle(rounds) {
  const handler = (context) => (++context.variables.count < rounds ? 'again' : 'done');
  const task = { name: 'round', rerun: true, routing: { again: 'round', done: 'exit' }, handler };
  return counted(teamOf([task], { maxSteps: rounds }));
}

export function list(length) {
  const team = teamOf([{ loopOver: 'items', handler: ({ item }) => plusOne(item) }]);
  const items = listOf(length, () => '0');
  return async () => sumOf(await team.start({ items }));
}

export function events(steps) {
  const team = teamOf(chainOf(steps, next));
  return async () => {
    let ended = 0;
    for await (const { type } of team.stream()) if (type === 'taskEnd') ended++;
    return String(ended);
  };
}

const short = (options) =>
  teamOf(
    chainOf(3, async (context) => plusOne(context.previousResult ?? context.variables.value)),
    options,
  );
const answer = async (team, value, options) => (await team.start({ value }, options)).at(-1);

export function requests(count) {
  const team = short();
  return () => atOnce(count, (value) => answer(team, value));
}

export const builtRequests = (count) => () => atOnce(count, (value) => answer(short(), value));

export function storedRequests(count, newStore) {
  const team = short({ store: `sqlite:${newStore()}` });
  let runs = 0;
  return () => atOnce(count, (value) => answer(team, value, { runId: `run${++runs}` }));
}

export async function replay(steps, newStore) {
  let calls = 0;
  const team = teamOf(
    chainOf(steps, (context) => (calls++, next(context))),
    { store: `sqlite:${newStore()}` },
  );
  await team.start(undefined, { runId: 'run' });
  return async () => (await team.start(undefined, { runId: 'run' })).at(calls - 1);
}
