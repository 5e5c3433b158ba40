import { Annotation, END, START, StateGraph } from '@langchain/langgraph';
import { createModel } from './model.mjs';

export async function connect({ instructions, ...endpoint }) {
  const model = await createModel(endpoint);
  const graph = new StateGraph(Annotation.Root({ prompt: Annotation(), answer: Annotation() }))
    .addNode('ask', async ({ prompt }) => {
      const reply = await model.invoke([
        ['system', instructions],
        ['user', prompt],
      ]);
      return { answer: reply.text };
    })
    .addEdge(START, 'ask')
    .addEdge('ask', END)
    .compile();
  return async (prompt, onText) => {
    for await (const [chunk] of await graph.stream({ prompt }, { streamMode: 'messages' }))
      onText(chunk.text);
  };
}
