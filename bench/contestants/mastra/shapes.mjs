import { createStep, createWorkflow } from '@mastra/core/workflows';
import { z } from 'zod';
import { atOnce, listOf, namesOf, plusOne, sumOf } from '../../harness/jobs.mjs';

// The other contestants validate nothing between steps, so Mastra need not either.
const schemas = { inputSchema: z.any(), outputSchema: z.any() };
const newWorkflow = () => createWorkflow({ id: 'shape', ...schemas, options: { validateInputs: false } });
const stepOf = (id, execute) => createStep({ id, ...schemas, execute });
const next = ({ inputData }) => plusOne(inputData);
const resultOf = async (workflow, inputData, options) =>
  (await (await workflow.createRun()).start({ inputData, ...options })).result;

function chainOf(steps, execute) {
  const workflow = newWorkflow();
  for (const id of namesOf(steps)) workflow.then(stepOf(id, execute));
  workflow.commit();
  return workflow;
}

export function text(given) {
  const workflow = chainOf(20, ({ inputData }) => inputData.slice(1));
  return () => resultOf(workflow, given);
}

export function variables({ variables: initialState, last }) {
  const workflow = chainOf(5, ({ inputData, state }) => String(Number(inputData) + state[last]));
  return () => resultOf(workflow, '0', { initialState });
}

export function decisions(steps) {
  const workflow = chainOf(steps, ({ inputData, bail }) => (inputData ? plusOne(inputData) : bail('')));
  return () => resultOf(workflow, '0');
}

export function fan(width) {
  const workflow = newWorkflow().parallel(namesOf(width).map((id) => stepOf(id, () => '1')));
  workflow.then(stepOf('join', ({ inputData }) => sumOf(Object.values(inputData)))).commit();
  return () => resultOf(workflow, '0');
}

export function layers(depth) {
  const workflow = newWorkflow();
  for (let layer = 0; layer < depth; layer++) {
    const execute = ({ inputData }) => plusOne(inputData[`layer${layer - 1}-4`]);
    workflow.parallel(namesOf(5, `layer${layer}-`).map((id) => stepOf(id, execute)));
  }
  workflow.commit();
  return async () => (await resultOf(workflow, {}))[`layer${depth - 1}-4`];
}

export function cycle(rounds) {
  const workflow = newWorkflow();
  workflow.dountil(stepOf('round', next), async ({ inputData }) => Number(inputData) >= rounds).commit();
  return () => resultOf(workflow, '0');
}

export function list(length) {
  const workflow = newWorkflow();
  workflow.foreach(stepOf('item', next), { concurrency: 16 }).commit();
  const items = listOf(length, () => '0');
  return async () => sumOf(await resultOf(workflow, items));
}

export function events(steps) {
  const workflow = chainOf(steps, next);
  return async () => {
    let ended = 0;
    const { fullStream } = (await workflow.createRun()).stream({ inputData: '0' });
    for await (const { type } of fullStream) if (type === 'workflow-step-result') ended++;
    return String(ended);
  };
}

const short = () => chainOf(3, async (context) => next(context));

export function requests(count) {
  const workflow = short();
  return () => atOnce(count, (value) => resultOf(workflow, value));
}

export const builtRequests = (count) => () => atOnce(count, (value) => resultOf(short(), value));
