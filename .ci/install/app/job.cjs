// What every runtime and tool must be able to do. It writes what it saw to result.json.
const { readFileSync, writeFileSync } = require('node:fs');

const ADVERT = {
  type: 'object',
  properties: { line: { type: 'string' }, price: { type: 'number' } },
  required: ['line', 'price'],
};

module.exports = async function job({ Agent, Team }, { scriptedModel }) {
  const agent = new Agent({ instructions: 'You write short product copy.', verbose: false });
  let lookups = 0;
  const team = new Team({
    agents: [agent],
    tasks: [
      { name: 'lookup', handler: async () => (lookups++, { variables: { product: 'lamp', price: 59 } }) },
      { name: 'advert', description: 'Sell a {{product}} at {{price}}.', outputPydantic: ADVERT },
    ],
    verbose: false,
  });
  const first = await team.run({}, { runId: 'advert' });
  const second = await team.run({}, { runId: 'advert' });

  let streamed = '';
  for await (const piece of agent.stream('Count.')) streamed += piece;

  // The mock sends one word of this answer and then holds the connection open.
  const controller = new AbortController();
  let aborted;
  try {
    for await (const _ of agent.stream('Hang.', { signal: controller.signal })) controller.abort();
  } catch (error) {
    aborted = error.name;
  }

  writeFileSync('orders.csv', 'id,product\n1,lamp\n2,desk\n');
  const rows = { inputFile: 'orders.csv', outputFile: 'out.jsonl', handler: ({ item }) => item.product };
  await new Team({ tasks: [rows], verbose: false }).start();

  // Under Jest, a clone has the classes of another realm.
  const clone = () => ({ output: structuredClone([new Map([['a', new Set([1])]]), new Error('b')]) });
  const [cloned] = await new Team({ tasks: [{ handler: clone }], verbose: false }).start();

  const result = {
    cloned,
    parsed: first.tasks[1].parsed,
    resumed: { lookups, requests: second.usage.requests, parsed: second.tasks[1].parsed },
    page: first.toHTML().includes('<!-- praisonai report -->'),
    streamed,
    aborted,
    rows: readFileSync('out.jsonl', 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).output),
    scripted: await new Agent({ llm: scriptedModel(['scripted']), verbose: false }).start('Hello.'),
  };
  writeFileSync('result.json', JSON.stringify(result));
  return result;
};
