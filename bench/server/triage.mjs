// The job of the `row-team` scenarios: what is asked about each ticket, what is answered, and how soon.
// The server, the contestants and the checks share it.
import { answerFor } from './script.mjs';

export const KINDS = ['refund', 'angry', 'spam'];
const TOPICS = ['delivery', 'payment', 'quality'];
const STEPS = ['sort', 'order', 'reply'];
/** Of the log-normal latency. One call in a hundred takes ten times the median. */
const SIGMA = 1;

/** A number between 0 and 1 that depends only on the ticket and on `draw`, which is below 8. */
function uniform(id, draw) {
  let bits = Number(id) * 8 + draw + 1;
  for (let round = 0; round < 3; round++) bits = Math.imul(bits ^ (bits >>> 15), 0x9e37_79b1);
  return ((bits >>> 0) + 0.5) / 2 ** 32;
}

export const textOf = (id) => `About ticket-${id}: it was sent late and the box was open`;

export const PROMPTS = {
  sort: (text) => `Sort this ticket: ${text}`,
  order: (text) => `Extract the order: ${text}`,
  reply: (text, topic) => `Answer this ${topic} complaint: ${text}`,
};

/** Two tickets in five are refunds, two are angry, and one is spam. */
export const sortOf = (id) => ({ kind: KINDS[Math.floor(uniform(id, 0) * 2.5)], topic: TOPICS[id % 3] });
export const orderOf = (id) => ({ number: `order-${id}`, sum: (id % 90) + 0.5 });

/** The reply of a model, and that of a handler. */
export const REPLIES = {
  model: answerFor,
  handlers: (id, topic) => `Sorry about the ${topic} in ticket-${id}.`,
};

export const stepsOf = (id) => [
  'sort',
  ...{ refund: ['order'], angry: ['reply'], spam: [] }[sortOf(id).kind],
];

export function latencyOf(id, step, medianMs) {
  const draw = 1 + 2 * STEPS.indexOf(step);
  const normal = Math.sqrt(-2 * Math.log(uniform(id, draw))) * Math.cos(2 * Math.PI * uniform(id, draw + 1));
  return Math.round(medianMs * Math.exp(SIGMA * normal));
}
