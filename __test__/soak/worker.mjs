// A worker of the soak. It tells its parent when it is ready. At a message it closes, and sends what it has held.

import { once } from 'node:events';
import { serve } from 'praisonai/bullmq';
import { SAMPLES, sample } from './sample.mjs';
import { workerTeams } from './workers.mjs';

const { origins, seconds, connection } = JSON.parse(process.argv[2]);
const worker = await serve({ teams: workerTeams(origins), connection, lockDuration: 3000 });
const samples = [];
const sampling = setInterval(
  () => samples.length < SAMPLES && samples.push(sample()),
  // More often, a short soak would spend its time collecting garbage.
  Math.max(1000, (seconds * 1000) / SAMPLES),
);
process.send('ready');

await Promise.race([once(process, 'message'), once(process, 'disconnect')]);
clearInterval(sampling);
await worker.close();
process.send({ samples }, () => process.disconnect());
