import { Annotation, END, Send, START, StateGraph } from '@langchain/langgraph';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { atOnce, listOf, namesOf, plusOne, sumOf } from '../../harness/jobs.mjs';

const Value = Annotation.Root({ value: Annotation({ reducer: (_, latest) => latest }) });
const Parts = Annotation.Root({
  value: Annotation(),
  parts: Annotation({ reducer: (all, more) => all.concat(more), default: () => [] }),
});

const next = ({ value }) => ({ value: plusOne(value) });
const valueOf = async (graph, value, options) =>
  (await graph.invoke({ value }, { recursionLimit: 1000, ...options })).value;

function chainOf(steps, node, options) {
  const names = namesOf(steps);
  return new StateGraph(Value)
    .addSequence(names.map((name) => [name, node]))
    .addEdge(START, names[0])
    .addEdge(names.at(-1), END)
    .compile(options);
}

export function text(given) {
  const graph = chainOf(20, ({ value }) => ({ value: value.slice(1) }));
  return () => valueOf(graph, given);
}

export function variables({ variables: context, last }) {
  const graph = chainOf(5, ({ value }, runtime) => ({
    value: String(Number(value) + runtime.context[last]),
  }));
  return () => valueOf(graph, '0', { context });
}

function routed(steps, otherwise) {
  const names = namesOf(steps);
  const builder = new StateGraph(Value).addNode(names.map((name) => [name, next])).addEdge(START, names[0]);
  names.forEach((name, at) =>
    builder.addConditionalEdges(name, () => 'on', { on: names[at + 1] ?? END, off: otherwise(names, at) }),
  );
  const graph = builder.compile();
  return () => valueOf(graph, '0');
}

export const decisions = (steps) => routed(steps, () => END);
export const ladder = (steps) => () => routed(steps, (names, at) => names[at - 1] ?? END)();

const join = ({ parts }) => ({ value: sumOf(parts) });

export function fan(width) {
  const names = namesOf(width);
  const builder = new StateGraph(Parts).addNode('join', join);
  for (const name of names) builder.addNode(name, () => ({ parts: ['1'] })).addEdge(START, name);
  const graph = builder.addEdge(names, 'join').compile();
  return () => valueOf(graph, '0');
}

export function layers(depth) {
  const names = listOf(depth, (layer) => namesOf(5, `layer${layer}-`));
  const builder = new StateGraph(Value);
  names.forEach((layer, at) => {
    for (const name of layer) builder.addNode(name, next).addEdge(names[at - 1] ?? START, name);
  });
  const graph = builder.compile();
  return () => valueOf(graph, '0');
}

export function cycle(rounds) {
  const graph = new StateGraph(Value)
    .addNode('round', next)
    .addEdge(START, 'round')
    .addConditionalEdges('round', ({ value }) => (Number(value) < rounds ? 'round' : END))
    .compile();
  return () => valueOf(graph, '0');
}

export function list(length) {
  const graph = new StateGraph(Parts)
    .addNode('item', ({ item }) => ({ parts: [plusOne(item)] }))
    .addConditionalEdges(START, ({ value }) => value.map((item) => new Send('item', { item })))
    .compile();
  const items = listOf(length, () => '0');
  return async () => sumOf((await graph.invoke({ value: items })).parts);
}

export function events(steps) {
  const graph = chainOf(steps, next);
  return async () => {
    let ended = 0;
    for await (const _ of await graph.stream({ value: '0' }, { recursionLimit: 1000 })) ended++;
    return String(ended);
  };
}

const short = (options) => chainOf(3, async (state) => next(state), options);

export function requests(count) {
  const graph = short();
  return () => atOnce(count, (value) => valueOf(graph, value));
}

export const builtRequests = (count) => () => atOnce(count, (value) => valueOf(short(), value));

export function storedRequests(count, newStore) {
  const graph = short({ checkpointer: SqliteSaver.fromConnString(newStore()) });
  let runs = 0;
  return () =>
    atOnce(count, (value) => valueOf(graph, value, { configurable: { thread_id: `run${++runs}` } }));
}

export async function replay(steps, newStore) {
  const graph = chainOf(steps, next, { checkpointer: SqliteSaver.fromConnString(newStore()) });
  const options = { configurable: { thread_id: 'run' } };
  await valueOf(graph, '0', options);
  return async () => (await graph.invoke(null, options)).value;
}
