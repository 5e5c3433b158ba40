import { Team } from '../../../dist/index.mjs';

export async function fileToFile(inputFile, outputFile, runId, handle) {
  const task = {
    inputFile,
    outputFile,
    header: true,
    keepResults: false,
    handler: ({ item }) => handle(item),
  };
  await new Team({ tasks: [task], store: `sqlite:${outputFile}.db`, verbose: false }).start('', { runId });
}
