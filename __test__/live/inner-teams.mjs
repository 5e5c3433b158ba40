// Teams with a team for each row, for workers to serve.

import { appendFileSync, writeFileSync } from 'node:fs';
import { Agent, Team } from 'praisonai';
import { ticketSteps } from '../inner-teams/tickets.mjs';

const team = (tasks, options) =>
  new Team({
    agents: [new Agent({ name: 'clerk', instructions: 'Help.' })],
    tasks,
    verbose: false,
    ...options,
  });

const tickets = (steps, options) => () =>
  team([{ name: 'tickets', inputFile: 'in.csv', outputFile: 'done.csv', team: team(steps) }], options);

function price({ item, variables, previousResult, results }) {
  appendFileSync('priced', item.name);
  return {
    output: `${previousResult} ${results.policy.raw}`,
    variables: { cost: variables.prices[item.name] },
  };
}

const twice = {
  name: 'twice',
  loopOver: 'list',
  outputSchema: { type: 'number' },
  handler: ({ item }) => item * 2,
};
export const sum = {
  outputSchema: { type: 'number' },
  handler: ({ resultOf }) => resultOf(twice).parsed.reduce((a, b) => a + b),
};

export const teams = {
  shared() {
    const agents = [new Agent({ llm: 'gpt-6-luna', instructions: 'Help.' })];
    const task = { description: 'Sort {{text}}', expectedOutput: 'Keep to the rules. '.repeat(400) };
    const step = { ...task, description: 'Answer {{text}}' };
    const rows = { name: 'rows', inputFile: 'in.csv', team: team([step], { agents }) };
    return team([{ ...task, inputFile: 'in.csv', seed: 7 }, rows], { agents });
  },
  typed: () => team([{ name: 'none', loopOver: 'empty', handler: () => 1 }, twice, sum]),
  files: () =>
    team([
      {
        inputFiles: '*.txt',
        team: team([
          '{{content}}',
          { handler: ({ item, previousResult }) => `${item.name}: ${previousResult}` },
        ]),
      },
    ]),
  attached: () => {
    const read = (path) => ({ description: 'Read.', attachments: [path] });
    const steps = [
      { name: 'own', ...read('{{path}}') },
      { name: 'nested', team: team([read('{{folder}}/policy.md')], { variables: { folder: 'in' } }) },
      { name: 'write', handler: ({ item }) => writeFileSync(`${item.name}.out`, 'fresh') },
      { name: 'written', ...read('{{name}}.out') },
      { name: 'lines', inputFile: 'in/lines.csv', handler: ({ item }) => item.text, onError: 'continue' },
    ];
    return team([{ inputFiles: 'in/*.txt', concurrency: 8, team: team(steps) }]);
  },
  generated: () =>
    team([{ description: '{{item}}', loopOver: 'rows' }], { variables: { rows: ['a'].values() } }),
  sampled: () =>
    team(['Sort', 'Check'].map((verb) => ({ description: `${verb} {{item}}`, loopOver: 'rows', sample: 3 }))),
  counted: () =>
    team([
      { name: 'rows', inputFile: 'in.csv', handler: ({ item }) => item.text },
      {
        name: 'sum',
        reduce: 'rows',
        groupBy: 'shop',
        description: 'Count.',
        maxInputTokens: 250,
        callback: ({ group, raw }) => appendFileSync('counted', `${group} ${raw}\n`),
      },
      { name: 'after', handler: ({ previousResult }) => previousResult },
    ]),
  tickets: tickets(
    ticketSteps({ reply: { description: process.env.REPLY ?? 'Answer {{sort.topic}}: {{text}}' } }),
  ),
  cascaded: () =>
    team([{ description: '{{item}}', loopOver: 'list', outputSchema: { type: 'boolean' }, cascade: true }]),
  limited: tickets(ticketSteps(), { budget: { requests: 3 } }),
  approved: tickets(ticketSteps({ reply: { needsApproval: 'result' } })),
  priced: () =>
    team([
      { name: 'policy', handler: () => ({ tone: 'calm' }) },
      { name: 'names', loopOver: 'list', handler: ({ item }) => item.name.toUpperCase() },
      {
        name: 'rows',
        loopOver: 'list',
        team: team([
          { name: 'price', handler: price },
          '{{item.name}} costs {{cost}} {{unit}}, {{policy.tone}}',
        ]),
      },
    ]),
};
