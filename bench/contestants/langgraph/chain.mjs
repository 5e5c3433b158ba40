import { Annotation, END, START, StateGraph } from '@langchain/langgraph';

export function buildChain({ names, step, asHandler }) {
  const node = asHandler(({ value }) => ({ value: step(value) }));
  const graph = new StateGraph(Annotation.Root({ value: Annotation() }))
    .addSequence(names.map((name) => [name, node]))
    .addEdge(START, names[0])
    .addEdge(names.at(-1), END)
    .compile();
  const recursionLimit = names.length + 1;
  return async () => (await graph.invoke({ value: '0' }, { recursionLimit })).value;
}
