import { Agent, Team } from 'praisonai';
import { serve, submit } from 'praisonai/bullmq';

const connection = process.env.TEST_REDIS_URL;
const advert = new Team({
  agents: [new Agent()],
  tasks: [{ handler: () => ({ variables: { product: 'lamp' } }) }, 'Sell a {{product}} at 59.'],
  verbose: false,
});
const worker = await serve({ teams: { advert }, connection });
console.log((await submit('advert', {}, { connection })).outputs[1]);
await worker.close();
