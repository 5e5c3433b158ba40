import { tool } from '@langchain/core/tools';
import { END, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { createModel } from './model.mjs';

export async function connect({ instructions, ...endpoint }, tools) {
  const declared = tools.map(({ name, description, zodSchema, execute }) =>
    tool(execute, { name, description, schema: zodSchema }),
  );
  const model = (await createModel(endpoint)).bindTools(declared);
  const graph = new StateGraph(MessagesAnnotation)
    .addNode('ask', async ({ messages }) => ({
      messages: [await model.invoke([['system', instructions], ...messages])],
    }))
    .addNode('tools', new ToolNode(declared))
    .addEdge(START, 'ask')
    .addConditionalEdges('ask', toolsCondition, ['tools', END])
    .addEdge('tools', 'ask')
    .compile();
  return async (prompt) => (await graph.invoke({ messages: [['user', prompt]] })).messages.at(-1).text;
}
