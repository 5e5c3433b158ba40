// The job that these tests share: sort each ticket, and take an order from a refund or reply to the angry.
import { z } from 'zod';

export const Kind = z.object({ kind: z.enum(['refund', 'angry', 'spam']), topic: z.string() });
export const Order = z.object({ id: z.string(), sum: z.number() });

/** `more` adds options to the steps, by name. */
export const ticketSteps = (more = {}) =>
  [
    {
      name: 'sort',
      description: 'Sort: {{text}}',
      outputSchema: Kind,
      routing: { refund: 'order', angry: 'reply', spam: 'exit' },
    },
    { name: 'order', description: 'Extract: {{text}}', outputSchema: Order, nextTasks: 'exit' },
    { name: 'reply', description: 'Answer this {{sort.topic}} complaint: {{text}}' },
  ].map((task) => ({ ...task, ...more[task.name] }));

/** A ticket's text is its kind and its topic. */
export function ticketAnswer(prompt) {
  const [line] = prompt.split('\n');
  const [kind, topic] = line.split(': ')[1].split(' ');
  if (line.startsWith('Sort')) return JSON.stringify({ kind, topic });
  return line.startsWith('Extract') ? JSON.stringify({ id: topic, sum: 9.5 }) : `Sorry about the ${topic}.`;
}

export const TICKETS = 'id,text\n1,refund shoes\n2,angry delay\n3,spam pills\n';
