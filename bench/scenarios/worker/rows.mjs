import { readFileSync } from 'node:fs';
import { checkAll } from '../../harness/check.mjs';
import { withCleanups } from '../../harness/cleanups.mjs';
import { timed } from '../../harness/meters.mjs';
import { withTickets } from '../../harness/tickets.mjs';
import { answerFor, endpoint } from '../../server/script.mjs';

export const title = 'What a row costs on two BullMQ workers, from file to file, against a local run';
export const adapter = 'workers';
export const needsRedis = true;
export const cases = [
  { label: '100,000 handler rows', team: 'handler', rows: 100_000 },
  { label: '1,000,000 handler rows', team: 'handler', rows: 1_000_000 },
  { label: '100,000 model rows', team: 'model', rows: 100_000 },
];
export const metrics = {
  localUs: { label: 'local, wall µs' },
  remoteUs: { label: 'workers, wall µs' },
  workerCpuUs: { label: 'workers, CPU µs' },
  serverCpuUs: { label: 'server, CPU µs' },
  serverBytes: { label: 'server, bytes' },
  // The same limit for both sizes, since a worker keeps no finished row.
  workerMib: { label: "a worker's peak MiB", goal: { limit: 250 } },
};

const TICKS_PER_SECOND = 100;

function cpuUsOf(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11);
  return ((Number(user) + Number(system)) * 1e6) / TICKS_PER_SECOND;
}

const peakMibOf = (pid) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

export function measure({ teams, startWorkers }, { team, rows, origin }) {
  const { model: llm, instructions, baseUrl, apiKey } = endpoint({ origin });
  process.env.AGENT = JSON.stringify({ llm, instructions, baseUrl, apiKey });
  const expected = (index) => (team === 'model' ? answerFor(index) : `Customer ${index}`);
  return withTickets(rows, (path) =>
    withCleanups(async (t) => {
      const checked = async (run) => {
        const output = `${path}.jsonl`;
        const { wallMs } = await timed(() => run({ path, output }));
        const lines = readFileSync(output, 'utf8').trimEnd().split('\n');
        checkAll(
          lines.map((line) => JSON.parse(line).output),
          rows,
          expected,
        );
        return (wallMs * 1e3) / rows;
      };
      const localUs = await checked((input) => teams[team]().run(input));
      const { server, workers, run } = await startWorkers(t, team, 2);
      const cpu = () => [workers.reduce((sum, { pid }) => sum + cpuUsOf(pid), 0), cpuUsOf(server.pid())];
      const [cpuBefore, memoryBefore] = [cpu(), await server.memory('used_memory')];
      const remoteUs = await checked(run);
      const [workerCpuUs, serverCpuUs] = cpu().map((after, at) => (after - cpuBefore[at]) / rows);
      const serverBytes = ((await server.memory('used_memory')) - memoryBefore) / rows;
      const workerMib = Math.max(...workers.map(({ pid }) => peakMibOf(pid)));
      return { localUs, remoteUs, workerCpuUs, serverCpuUs, serverBytes, workerMib };
    }),
  );
}
