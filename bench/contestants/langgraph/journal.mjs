import { Annotation, END, START, StateGraph } from '@langchain/langgraph';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';

export function buildJournaledChain({ names, step, path }) {
  const checkpointer = SqliteSaver.fromConnString(path);
  const node = ({ value }) => ({ value: step(value) });
  const graph = new StateGraph(Annotation.Root({ value: Annotation() }))
    .addSequence(names.map((name) => [name, node]))
    .addEdge(START, names[0])
    .addEdge(names.at(-1), END)
    .compile({ checkpointer });
  const recursionLimit = names.length + 1;
  const invoke = (input) => async (runId) =>
    (await graph.invoke(input, { recursionLimit, configurable: { thread_id: runId } })).value;
  return { run: invoke({ value: '0' }), resume: invoke(null), close: () => checkpointer.db.close() };
}
