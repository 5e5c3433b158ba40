import { Annotation, END, Send, START, StateGraph } from '@langchain/langgraph';
import { CONCURRENCY, HANDLERS, Kind, Order, readTickets, writeResults } from '../../harness/triage.mjs';
import { PROMPTS } from '../../server/triage.mjs';
import { createModel } from './model.mjs';

export const mostRows = { model: 2000, handlers: 10_000 };

const { sort: sortPrompt, order: orderPrompt, reply: replyPrompt } = PROMPTS;

const Ticket = Annotation.Root({
  id: Annotation(),
  text: Annotation(),
  sort: Annotation(),
  order: Annotation(),
  reply: Annotation(),
});
const Job = Annotation.Root({
  tickets: Annotation(),
  done: Annotation({ reducer: (all, more) => all.concat(more), default: () => [] }),
});

function asking(model, { instructions }) {
  const ask = (runnable, prompt) =>
    runnable.invoke([
      ['system', instructions],
      ['user', prompt],
    ]);
  const [sorter, extractor] = [Kind, Order].map((schema) => model.withStructuredOutput(schema));
  return {
    sort: ({ text }) => ask(sorter, sortPrompt(text)),
    order: ({ text }) => ask(extractor, orderPrompt(text)),
    reply: async ({ text, sort }) => (await ask(model, replyPrompt(text, sort.topic))).content,
  };
}

export async function build(endpoint) {
  const work = endpoint ? asking(await createModel(endpoint), endpoint) : HANDLERS;
  const nodeOf = (key) => async (state) => ({ [key]: await work[key](state) });
  // A node may not have the name of a key of the state.
  const perTicket = new StateGraph(Ticket)
    .addNode('classify', nodeOf('sort'))
    .addNode('extract', nodeOf('order'))
    .addNode('answer', nodeOf('reply'))
    .addEdge(START, 'classify')
    .addConditionalEdges('classify', ({ sort }) => sort.kind, {
      refund: 'extract',
      angry: 'answer',
      spam: END,
    })
    .compile();
  const graph = new StateGraph(Job)
    .addNode('ticket', async (ticket) => ({ done: [await perTicket.invoke(ticket)] }))
    .addConditionalEdges(START, ({ tickets }) => tickets.map((ticket) => new Send('ticket', ticket)))
    .compile();
  return async (inputFile, outputFile) => {
    const { done } = await graph.invoke({ tickets: readTickets(inputFile) }, { maxConcurrency: CONCURRENCY });
    writeResults(
      outputFile,
      done.toSorted((a, b) => a.id - b.id),
    );
  };
}
