// Ticket triage over a CSV file: node examples/triage.mjs
// One loop sorts each ticket, a second words a reply to it, and a third files the two together.

import { fileURLToPath } from 'node:url';
import { Agent, Team } from 'praisonai';
import { chooseModel } from './recorded.mjs';

const inputFile = fileURLToPath(new URL('tickets.csv', import.meta.url));

const topicSchema = {
  type: 'object',
  properties: { topic: { type: 'string', enum: ['payment', 'delivery', 'other'] } },
  required: ['topic'],
  additionalProperties: false,
};

// Loops over one file are paired, so `previousResult` is the reply to this very row.
function file({ item, index, results, previousResult }) {
  const { topic } = results.sort.parsed[index];
  return `${item.Id} [${topic}] ${item.Message}\n  ${previousResult}`;
}

const team = new Team({
  llm: chooseModel('triage'),
  concurrency: 4,
  verbose: false,
  tasks: [
    {
      name: 'sort',
      agent: new Agent({ instructions: 'You sort support tickets.', temperature: 0 }),
      inputFile,
      description: 'Ticket: {{message}}\n\nIs this ticket about a payment, a delivery or something else?',
      outputPydantic: topicSchema,
    },
    {
      name: 'reply',
      agent: new Agent({
        instructions: 'You work in customer support. You write short, kind messages.',
        temperature: 0,
      }),
      inputFile,
      description:
        'Topic: {{previous}}\n{{customer}} wrote: {{message}}\n\nTell {{customer}} that we are looking into it, in one short sentence.',
    },
    { name: 'file', inputFile, header: true, handler: file },
  ],
});

const report = await team.run();

for (const { name, raw, error } of report.tasks) {
  if (error) console.log(`\n${name} failed: ${error.message}`);
  else if (name === 'file') console.log(`\n${raw}`);
}
console.log(`\nRun ${report.status}.`);
if (report.status === 'failed') process.exitCode = 1;
