import { checkAll } from '../harness/check.mjs';
import { timeFanOut } from '../harness/fan-out.mjs';
import { withTickets } from '../harness/tickets.mjs';
import { collectGarbage, timed } from '../harness/meters.mjs';
import { answerFor, endpoint, promptFor } from '../server/script.mjs';

export const title = '100,000 CSV rows through a model, against the same prompts as plain tasks';
export const adapter = 'rows';
export const cases = [{ count: 100_000, concurrency: 64 }];
export const processes = 3;
export const metrics = {
  fanOutUs: { label: 'plain fan-out, CPU µs per call' },
  rowsUs: { label: 'rows, CPU µs per call' },
  overFanOut: { label: 'rows / fan-out', goal: { limit: 1.3 } },
  wallMs: { label: 'rows, wall ms' },
};

export async function measure({ connectFanOut, connectRows }, { origin, count, concurrency }) {
  const [askAll, askRows] = [connectFanOut, connectRows].map((connect) => connect(endpoint({ origin })));
  const timeRows = (size) =>
    withTickets(size, async (path) => {
      collectGarbage();
      const { result, ...figures } = await timed(() => askRows(path, promptFor('{{id}}'), concurrency));
      checkAll(result, size, answerFor);
      return figures;
    });

  const warmUp = Math.ceil(count / 20);
  await timeFanOut(askAll, warmUp, concurrency);
  await timeRows(warmUp);
  collectGarbage();
  const fanOut = await timeFanOut(askAll, count, concurrency);
  const rows = await timeRows(count);
  return {
    fanOutUs: fanOut.cpuUs / count,
    rowsUs: rows.cpuUs / count,
    overFanOut: rows.cpuUs / fanOut.cpuUs,
    wallMs: rows.wallMs,
  };
}
