import { Annotation, END, START, StateGraph } from '@langchain/langgraph';
import { ChatOpenAI } from '@langchain/openai';
import { pooled } from '../pool.mjs';

export function connect({ baseUrl, apiKey, model, instructions }) {
  const chat = new ChatOpenAI({ model, apiKey, configuration: { baseURL: baseUrl } });
  // One node and plain state: lighter than the prebuilt agent and its message list.
  const graph = new StateGraph(Annotation.Root({ prompt: Annotation(), answer: Annotation() }))
    .addNode('ask', async ({ prompt }) => {
      const reply = await chat.invoke([
        ['system', instructions],
        ['user', prompt],
      ]);
      return { answer: reply.content };
    })
    .addEdge(START, 'ask')
    .addEdge('ask', END)
    .compile();
  return pooled(async (prompt) => (await graph.invoke({ prompt })).answer);
}
