// One agent serves every user's chat. POST a message to /chat, and the answer streams back as server-sent events.
import { createServer } from 'node:http';
import { Agent, tool } from 'praisonai';

const LONGEST_MESSAGE = 8000;

// Stands in for your own sign-in. A session's id must come from the server, never from the client.
const users = new Map([
  ['Bearer ann-token', { id: 'ann', orders: [{ number: 4711, item: 'blue teapot', status: 'shipped' }] }],
  ['Bearer bob-token', { id: 'bob', orders: [{ number: 4712, item: 'desk lamp', status: 'packing' }] }],
]);

// The model cannot say whose orders it wants, so no prompt can make it read another user's.
const myOrders = tool({
  name: 'my_orders',
  description: "Lists the customer's orders.",
  parameters: { type: 'object', properties: {} },
  execute: (_, { context }) => context.user.orders,
});

async function readMessage(request) {
  let message = '';
  for await (const piece of request.setEncoding('utf8'))
    if (message.length <= LONGEST_MESSAGE) message += piece;
  return message.trim() && message.length <= LONGEST_MESSAGE ? message : undefined;
}

/** `model` is what the agent needs to reach its model, such as `{ llm }`. */
export function chatServer(model) {
  const agent = new Agent({
    instructions: "You are a shop's assistant. Answer in one sentence.",
    ...model,
    tools: [myOrders],
  });

  return createServer(async (request, response) => {
    if (request.method !== 'POST' || request.url !== '/chat') return response.writeHead(404).end();
    const user = users.get(request.headers.authorization);
    if (!user) return response.writeHead(401).end();
    const message = await readMessage(request).catch(() => undefined);
    if (!message) return response.writeHead(400).end(`Send 1 to ${LONGEST_MESSAGE} characters.`);

    // A user who hangs up cancels the request, and that turn is not kept.
    const left = new AbortController();
    response.on('close', () => left.abort());
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const send = (event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
    const options = { sessionId: user.id, context: { user }, events: true, signal: left.signal };
    try {
      for await (const event of agent.stream(message, options)) {
        if (event.type === 'text') send(event);
        else if (event.type === 'toolCall') send({ type: 'working', tool: event.tool });
      }
      send({ type: 'done' });
    } catch (error) {
      if (error.code === 'SESSION_EXPIRED') await agent.clearHistory({ sessionId: user.id });
      if (!left.signal.aborted) {
        console.error(error.message);
        send({ type: 'error', code: error.code });
      }
    }
    response.end();
  });
}
