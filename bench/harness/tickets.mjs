import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const rowOf = (_, index) => `${index},Customer ${index},"Sent late, and needs a refund"\n`;

/** Awaits `use` with the path of a CSV file of `count` tickets, and then removes the file. */
export async function withTickets(count, use) {
  const folder = mkdtempSync(join(tmpdir(), 'praisonai-bench-'));
  try {
    const path = join(folder, 'rows.csv');
    writeFileSync(path, `id,customer,note\n${Array.from({ length: count }, rowOf).join('')}`);
    return await use(path);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
