import { Annotation, END, START, StateGraph } from '@langchain/langgraph';
import { pooled } from '../pool.mjs';
import { createModel } from './model.mjs';

/** What goes on the instructions' block and on the call, to cache the instructions. */
const MARKS = {
  responses: {
    block: { prompt_cache_breakpoint: { mode: 'explicit' } },
    call: { promptCacheOptions: { mode: 'explicit' } },
  },
  anthropic: { block: { cache_control: { type: 'ephemeral' } } },
};

export async function live(endpoint, marked) {
  const model = await createModel(endpoint);
  const { block, call } = (marked && MARKS[endpoint.format]) || {};
  const system = { role: 'system', content: [{ type: 'text', text: endpoint.instructions, ...block }] };
  const graph = new StateGraph(Annotation.Root({ prompt: Annotation(), answer: Annotation() }))
    .addNode('ask', async ({ prompt }) => ({
      answer: (await model.invoke([system, ['user', prompt]], call)).text,
    }))
    .addEdge(START, 'ask')
    .addEdge('ask', END)
    .compile();
  return pooled(async (prompt) => (await graph.invoke({ prompt })).answer);
}
