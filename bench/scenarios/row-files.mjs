import { execFileSync } from 'node:child_process';
import { createReadStream, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { peakRssMib, watched } from '../harness/meters.mjs';

export const title = '1,000,000 CSV rows from file to file, through a handler';
export const adapter = 'row-files';
// Each call after the first resumes the run, in the same process.
export const cases = [
  { label: 'no runId', rows: 1_000_000, runId: false, calls: 1 },
  { label: 'runId', rows: 1_000_000, runId: true, calls: 1 },
  { label: 'resumed', rows: 1_000_000, runId: true, calls: 2 },
];
export const metrics = {
  wallMs: { label: 'last call, ms' },
  stallMs: { label: 'longest stall, ms' },
  rssMb: { label: 'peak RSS MB', goal: { limit: 150 } },
};

const rowOf = (index) => `${index},"Customer ${index}","Sent late, and needs a refund"`;

/** In another process, so that making the file does not grow this one's heap. */
function writeInput(path, rows) {
  const lines = `Array.from({ length: ${rows} }, (_, index) => (${rowOf})(index)).join('\\n')`;
  const script = `fs.writeFileSync(process.argv[1], 'id,customer,note\\n' + ${lines})`;
  execFileSync(process.execPath, ['-e', script, path]);
}

async function checkOutput(path, rows) {
  let index = -1;
  for await (const line of createInterface({ input: createReadStream(path), crlfDelay: Infinity })) {
    if (index >= 0 && line !== `${rowOf(index)},"Customer ${index}","completed",""`) {
      throw new Error(`Row ${index} is wrong: ${line}`);
    }
    index++;
  }
  if (index !== rows) throw new Error(`Got ${index} rows, not ${rows}.`);
}

export async function measure({ fileToFile }, { rows, runId, calls }) {
  const folder = mkdtempSync(join(tmpdir(), 'praisonai-bench-'));
  try {
    const [input, output] = [join(folder, 'in.csv'), join(folder, 'out.csv')];
    writeInput(input, rows);
    const run = () => fileToFile(input, output, runId ? 'bench' : undefined, (row) => row.customer);
    for (let call = 1; call < calls; call++) await run();
    const { wallMs, stallMs } = await watched(run);
    const rssMb = (peakRssMib() * 2 ** 20) / 1e6;
    await checkOutput(output, rows);
    return { wallMs, stallMs, rssMb };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
