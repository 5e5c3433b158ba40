import { Team } from '../../../dist/index.mjs';
import { createAgent } from './agent.mjs';

export async function listen(listener) {
  let heard = 0;
  if (listener === 'tracing') {
    const { NodeTracerProvider } = await import('@opentelemetry/sdk-trace-node');
    new NodeTracerProvider({ spanProcessors: [{ onStart() {}, onEnd: () => heard++ }] }).register();
  }

  function runner(options) {
    const team = new Team({ ...options, verbose: listener === 'verbose' });
    if (listener !== 'stream') return (input) => team.start(input);
    return async (input) => {
      let last;
      for await (last of team.stream(input)) heard++;
      return last.report.outputs;
    };
  }

  return {
    chain(steps) {
      const handler = ({ previousResult = '0' }) => String(Number(previousResult) + 1);
      return runner({ tasks: Array.from({ length: steps }, (_, at) => ({ name: `step${at}`, handler })) });
    },
    loop(items) {
      const list = Array.from({ length: items }, (_, at) => at + 1);
      const run = runner({ tasks: [{ loopOver: 'list', handler: ({ item }) => String(item) }] });
      return () => run({ list });
    },
    connect(endpoint) {
      const run = runner({ agents: [createAgent(endpoint, { stream: true })], tasks: ['{{input}}'] });
      return async (prompt) => (await run(prompt))[0];
    },
    checkHeard() {
      if (heard === 0 && ['stream', 'tracing'].includes(listener)) throw new Error('Nothing was heard.');
    },
  };
}
