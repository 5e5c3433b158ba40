import { Agent, Team } from '../../../dist/index.mjs';

export { connect as connectFanOut } from './fan-out.mjs';

export function connectRows({ baseUrl, apiKey, model, instructions }) {
  return (inputFile, description, concurrency) =>
    new Team({
      agents: [new Agent({ instructions, llm: model, baseUrl, apiKey, stream: false })],
      tasks: [{ description, inputFile }],
      concurrency,
      verbose: false,
    }).start();
}

export function handleRows(inputFile, handle) {
  const tasks = [{ inputFile, header: true, handler: ({ item }) => handle(item) }];
  return new Team({ tasks, verbose: false }).start();
}
