// The page's script: unpacks the run and shows it.
import { PromptReader } from '../../shared-prompt';
import { withSteps, type Row, type Summary } from '../data';
import { byId } from './dom';
import { Explorer } from './explorer';
import { showFailures, showPath, showSummary } from './overview';
import { showTimeline } from './timeline';
import { visitsOf } from './visits';

function unpack(block: Element): Promise<unknown> {
  const binary = atob(block.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Response(bytes).body!.pipeThrough(new DecompressionStream('gzip'))).json();
}

async function main(): Promise<void> {
  const blocks = [...document.querySelectorAll('script[type="application/gzip"]')];
  const [summary, ...chunks] = (await Promise.all(blocks.map(unpack))) as [Summary, ...Row[][]];
  const [all, prompts] = [chunks.flat(), new PromptReader()];
  for (const row of withSteps(all)) if (row.sharedPrompt) prompts.unpack(row, row.sharedPrompt);
  const visits = visitsOf(all, summary);
  const rows = visits.flatMap((visit) => visit.rows);
  const byStart = visits.toSorted((a, b) => a.startMs - b.startMs);
  const explorer = new Explorer(rows);
  const select = (row: Row): void => explorer.select(row);
  showSummary(summary, visits);
  showFailures(rows, select, () => explorer.showOnly('Failed'));
  showPath(byStart, select);
  showTimeline(byStart, select);
}

main().catch((error: unknown) => {
  byId('status').textContent = `This report cannot be shown: ${String(error)}`;
});
