import { serve } from 'praisonai/bullmq';

const [module, names, options] = JSON.parse(process.argv[2]);
const { teams } = await import(module);
const chosen = Object.fromEntries((names ?? Object.keys(teams)).map((name) => [name, teams[name]()]));
const worker = await serve({ teams: chosen, ...options });
process.on('disconnect', () => worker.close());
process.send('ready');
