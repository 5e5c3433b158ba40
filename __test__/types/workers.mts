import { Team, type RunReport } from 'praisonai';
import { attach, cancel, serve, submit } from 'praisonai/bullmq';

const triage = new Team({ tasks: [{ handler: () => 'done' }] });
const worker = await serve({ teams: { triage }, connection: { host: '127.0.0.1', port: 6379 } });
const connection = 'redis://127.0.0.1:6379';
const report: RunReport = await submit('triage', { day: 1 }, { connection, runId: 'a', team: triage });
await attach('a', { connection, onProgress: ({ tasks }) => tasks[0]?.done?.toFixed() });
await cancel(report.status, { connection });
await worker.close();
// @ts-expect-error A connection is needed.
await submit('triage', 'Hi', {});
