import { createStep, createWorkflow } from '@mastra/core/workflows';
import { z } from 'zod';

export function buildChain({ names, step, asHandler }) {
  const schemas = { inputSchema: z.string(), outputSchema: z.string() };
  const execute = asHandler(({ inputData }) => step(inputData));
  // The other contestants validate nothing between steps, so Mastra need not either.
  const workflow = createWorkflow({ id: 'chain', ...schemas, options: { validateInputs: false } });
  for (const id of names) workflow.then(createStep({ id, ...schemas, execute }));
  workflow.commit();
  return async () => {
    const run = await workflow.createRun();
    return (await run.start({ inputData: '0' })).result;
  };
}
