// Ann and Bob talk to one agent at the same time, and each is remembered apart.
import { once } from 'node:events';
import { chatServer } from './chat-server.mjs';
import { chooseModel } from './recorded.mjs';

const server = chatServer({ llm: chooseModel('two-users') });
await once(server.listen(0, '127.0.0.1'), 'listening');

async function say(name, message) {
  const response = await fetch(`http://127.0.0.1:${server.address().port}/chat`, {
    method: 'POST',
    headers: { authorization: `Bearer ${name.toLowerCase()}-token` },
    body: message,
  });
  const events = (await response.text()).match(/(?<=^data: ).+/gm).map((json) => JSON.parse(json));
  if (events.at(-1).type !== 'done') process.exitCode = 1;
  console.log(`${name}: ${message}\n  ${events.map((event) => event.text ?? event.code ?? '').join('')}`);
}

await Promise.all(
  ['Ann', 'Bob'].map(async (name) => {
    await say(name, `Please remember that my name is ${name}.`);
    await say(name, 'What is my name?');
  }),
);
server.close();
