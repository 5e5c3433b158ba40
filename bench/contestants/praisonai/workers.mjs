import { pbkdf2Sync } from 'node:crypto';
import { submit } from '../../../dist/bullmq.mjs';
import { Agent, Team } from '../../../dist/index.mjs';
import { redisServer, workerProcess } from '../../../__test__/support/workers.mjs';

import { promptFor } from '../../server/script.mjs';

export { crashOnWorkers } from '../../../__test__/support/worker-crash.mjs';

export const heavy = (id) => pbkdf2Sync(id, 'salt', 30_000, 8, 'sha256').toString('hex');

const rows = { inputFile: '{{path}}', header: true };
const filed = { ...rows, outputFile: '{{output}}', overwrite: true, keepResults: false };
const team = (task, options) => () => new Team({ tasks: [task], verbose: false, ...options?.() });

export const teams = {
  heavy: team({ ...rows, handler: ({ item }) => heavy(item.id) }),
  handler: team({ ...filed, handler: ({ item }) => item.customer }),
  model: team({ ...filed, description: promptFor('{{id}}') }, () => ({
    agents: [new Agent({ ...JSON.parse(process.env.AGENT), stream: false })],
    concurrency: 64,
  })),
};

/** A server, and `count` workers of one team. */
export async function startWorkers(t, name, count) {
  const server = await redisServer(t);
  const { connection } = server;
  const start = () => workerProcess(t, import.meta.url, [name], { connection });
  const workers = await Promise.all(Array.from({ length: count }, start));
  return { server, workers, run: (input) => submit(name, input, { connection }) };
}
