import { createStep, createWorkflow } from '@mastra/core/workflows';
import { z } from 'zod';
import { CONCURRENCY, HANDLERS, Kind, Order, readTickets, writeResults } from '../../harness/triage.mjs';
import { PROMPTS } from '../../server/triage.mjs';
import { createAgent } from './agent.mjs';

export const mostRows = { model: 2000 };

const { sort: sortPrompt, order: orderPrompt, reply: replyPrompt } = PROMPTS;

// The other contestants validate only the two typed results, so Mastra need not check more.
const schemas = { inputSchema: z.any(), outputSchema: z.any() };
const workflowOf = (id) => createWorkflow({ id, ...schemas, options: { validateInputs: false } });

function asking(agent) {
  const typed = async (prompt, schema) =>
    (await agent.generate(prompt, { structuredOutput: { schema } })).object;
  return {
    sort: ({ text }) => typed(sortPrompt(text), Kind),
    order: ({ text }) => typed(orderPrompt(text), Order),
    reply: async ({ text, sort }) => (await agent.generate(replyPrompt(text, sort.topic))).text,
  };
}

export async function build(endpoint) {
  const work = endpoint ? asking(await createAgent(endpoint)) : HANDLERS;
  const stepOf = (id) =>
    createStep({
      id,
      ...schemas,
      execute: async ({ inputData }) => ({ ...inputData, [id]: await work[id](inputData) }),
    });
  const branchOf = (kind, id) => [async ({ inputData }) => inputData.sort.kind === kind, stepOf(id)];
  const perTicket = workflowOf('ticket')
    .then(stepOf('sort'))
    .branch([branchOf('refund', 'order'), branchOf('angry', 'reply')])
    .map(async ({ inputData, getStepResult }) => inputData.order ?? inputData.reply ?? getStepResult('sort'))
    .commit();
  const workflow = workflowOf('tickets').foreach(perTicket, { concurrency: CONCURRENCY }).commit();
  return async (inputFile, outputFile) => {
    const run = await workflow.createRun();
    writeResults(outputFile, (await run.start({ inputData: readTickets(inputFile) })).result);
  };
}
