// Write, review, revise: node examples/review-cycle.mjs
// The model writes a slogan. Code holds it to the house rules, and sends it back until it passes.

import { Agent, Team } from 'praisonai';
import { chooseModel } from './recorded.mjs';

const MOST_WORDS = 12;
const MOST_REVISIONS = 3;

function faultOf(draft, price) {
  if (draft.split(/\s+/).length > MOST_WORDS) return `Cut this slogan to ${MOST_WORDS} words.`;
  if (!draft.includes(price)) return `Add the price, ${price}, to this slogan.`;
  return undefined;
}

// A task is never shown its own earlier answer, so the latest draft travels as a variable.
function review({ previousResult: draft, variables: { price, reviews } }) {
  const fault = faultOf(draft, price);
  const verdict = reviews < MOST_REVISIONS ? 'revise' : 'escalate';
  return {
    output: fault ? verdict : 'approve',
    variables: { draft, fault, reviews: reviews + 1 },
  };
}

const team = new Team({
  llm: chooseModel('review-cycle'),
  agents: [new Agent({ instructions: 'You write adverts of one sentence.', temperature: 0 })],
  variables: { product: 'desk lamp', price: '$59', reviews: 0 },
  verbose: false,
  tasks: [
    { name: 'write', description: 'Write a slogan for a {{product}}.', nextTasks: 'review' },
    {
      name: 'review',
      handler: review,
      routing: { approve: 'publish', revise: 'revise', escalate: 'escalate' },
      rerun: true,
    },
    { name: 'revise', description: '{{draft}}\n\n{{fault}}', nextTasks: 'review', rerun: true },
    { name: 'publish', handler: ({ variables }) => variables.draft },
    { name: 'escalate', handler: ({ variables }) => `Passed to an editor. ${variables.fault}` },
  ],
});

const report = await team.run();

for (const { name, raw, error } of report.tasks) {
  console.log(`\n${name}\n${(error ? `Failed: ${error.message}` : raw).replace(/^(?=.)/gm, '  ')}`);
}
console.log(`\nRun ${report.status}.`);
if (report.status === 'failed') process.exitCode = 1;
