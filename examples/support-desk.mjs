// A support desk. The model reads the customer's email and words the apology.
// Code looks up the order and decides what the customer is promised.

import { Agent, Team } from 'praisonai';

const ORDERS = new Map([
  [4711, { item: 'blue teapot', price: 34, inStock: true }],
  [4712, { item: 'desk lamp', price: 59, inStock: false }],
]);

export const email =
  'Hello, the desk lamp in my order 4712 is damaged. The glass shade is cracked. Thanks, Maria';

const ticketSchema = {
  type: 'object',
  properties: {
    customerName: { type: 'string' },
    orderNumber: { type: 'integer' },
    problem: { type: 'string', enum: ['damaged', 'late', 'other'] },
  },
  required: ['customerName', 'orderNumber', 'problem'],
  additionalProperties: false,
};

function lookUpOrder({ results }) {
  const { customerName, orderNumber, problem } = results.read.parsed;
  const order = ORDERS.get(orderNumber);
  if (!order) throw new Error(`There is no order ${orderNumber}.`);
  if (problem !== 'damaged') return { output: 'Passed to a person.', stopWorkflow: true };

  const remedy = order.inStock
    ? `We will send you a new ${order.item}.`
    : `We will refund your $${order.price}.`;
  return { output: `The ${order.item} arrived damaged.`, variables: { customerName, remedy } };
}

/** With no `llm`, the team uses the model that the environment names. */
export function supportDesk(llm) {
  const clerk = new Agent({ name: 'clerk', instructions: 'You extract facts from emails.', temperature: 0 });
  const writer = new Agent({
    name: 'writer',
    instructions: 'You work in customer support. You write short, kind messages.',
    temperature: 0,
  });

  return new Team({
    llm,
    verbose: false,
    tasks: [
      {
        name: 'read',
        agent: clerk,
        description: 'Email: {{email}}\n\nWho signed it, what is the order number, and what is the problem?',
        outputPydantic: ticketSchema,
      },
      { name: 'lookup', dependsOn: ['read'], handler: lookUpOrder },
      {
        name: 'apologise',
        agent: writer,
        dependsOn: ['lookup'],
        description: '{{previous}} Say sorry to {{customerName}} for this, in one short sentence.',
      },
      {
        name: 'reply',
        dependsOn: ['apologise'],
        handler: ({ previousResult, variables }) => `${previousResult} ${variables.remedy}`,
      },
    ],
  });
}
