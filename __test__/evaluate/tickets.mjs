// Labelled tickets, and a model that sorts them.

import { join } from 'node:path';
import { tempFolder } from '../support/index.mjs';
import { storedFixture } from '../support/stored-runs.mjs';

export const TOPICS = ['billing', 'delivery', 'other'];
export const Topic = {
  type: 'object',
  properties: { topic: { type: 'string', enum: TOPICS } },
  required: ['topic'],
  additionalProperties: false,
};

export const tickets = (length) =>
  Array.from({ length }, (_, id) => ({ id, text: `ticket ${id}`, label: TOPICS[id % 3] }));

export const csvOf = (rows) => [Object.keys(rows[0]), ...rows.map(Object.values)].join('\n');

/** The model `weak` says "other" to every ticket, and any other is right. With no schema it echoes its prompt. */
export function sorter(prompt, { body }) {
  if (!body.response_format) return `did ${prompt.split('\n')[0]}`;
  return JSON.stringify({
    topic: body.model === 'weak' ? 'other' : TOPICS[prompt.match(/ticket (\d+)/)[1] % 3],
  });
}

export async function ticketFixture(t, { rows = tickets(90), script = sorter } = {}) {
  const inputFile = join(tempFolder(t, { 'tickets.csv': csvOf(rows) }), 'tickets.csv');
  const sort = { name: 'sort', description: 'Sort: {{text}}', inputFile, outputSchema: Topic };
  return { ...(await storedFixture(t, script)), inputFile, sort };
}

export const BY_LABEL = { task: 'sort', expected: { topic: '{{label}}' } };
