// What `npm start` runs. Each ticket of a CSV file goes its own way through a small team:
// a refund has its order taken down, an angry customer gets a reply, and an advert is dropped.

import { mkdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Agent, Team } from 'praisonai';
import { chooseModel } from './recorded.mjs';

const objectOf = (properties) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const Kind = objectOf({
  kind: { type: 'string', enum: ['angry', 'refund', 'advert'] },
  topic: { type: 'string', enum: ['payment', 'delivery', 'other'] },
});
const Order = objectOf({ number: { type: 'integer' }, dollars: { type: 'integer' } });

// A small model needs samples to sort by.
const SAMPLES = `"Win a free prize!" {"kind": "advert", "topic": "other"}
"I am angry, my parcel is lost." {"kind": "angry", "topic": "delivery"}
"Please refund order 1200. I paid 20 dollars." {"kind": "refund", "topic": "payment"}`;

const perTicket = new Team({
  agents: [
    new Agent({
      name: 'support',
      instructions: 'You work in customer support. You write short, kind messages.',
      temperature: 0,
    }),
  ],
  tasks: [
    {
      name: 'sort',
      agent: new Agent({ name: 'sorter', instructions: 'You sort support tickets.', temperature: 0 }),
      description: `${SAMPLES}\n\n"{{text}}"`,
      outputSchema: Kind,
      routing: { angry: 'reply', refund: 'order', advert: 'exit' },
    },
    {
      name: 'order',
      description: 'Ticket: {{text}}\n\nGive the order number and the dollars to refund.',
      outputSchema: Order,
      nextTasks: 'exit',
    },
    {
      name: 'reply',
      description:
        'Ticket: {{previous}}\nThe customer wrote: {{text}}\n\nWrite one short sentence to the customer. Apologize for the {{sort.topic}} problem.',
    },
  ],
});

const inputFile = fileURLToPath(new URL('inbox.csv', import.meta.url));
const outputFile = resolve('example-output/tickets.csv');
const pageFile = resolve('example-output/run.html');
mkdirSync('example-output', { recursive: true });

const report = await new Team({
  llm: chooseModel('start'),
  tasks: [{ name: 'tickets', inputFile, team: perTicket, outputFile, overwrite: true }],
  verbose: false,
}).run();
writeFileSync(pageFile, report.toHTML());

for (const { name, index, steps = [], error } of report.tasks) {
  console.log(index === undefined ? `\n${name}` : `\nTicket ${index + 1}`);
  for (const step of steps.filter(({ status }) => status === 'completed'))
    console.log(`  ${step.name}: ${step.parsed ? JSON.stringify(step.parsed) : step.raw}`);
  if (error) console.log(`  Failed: ${error.message}`);
}
console.log(`\nRun ${report.status}.\nRun page:    ${pageFile}`);
if (report.status !== 'failed') console.log(`Output file: ${outputFile}`);
else process.exitCode = 1;
