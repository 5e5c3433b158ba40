// The page's script: unpacks the run and shows it.
import { PromptReader } from '../../shared-prompt';
import { withSteps, type Row, type Summary } from '../data';
import { showRun } from './app';
import { byId } from './dom';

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
  const lastInputs = new Map<Row['index'], Row['input']>();
  for (const row of all) {
    if (row.input === 'same') row.input = lastInputs.get(row.index);
    else if (row.input) lastInputs.set(row.index, row.input);
  }
  showRun(summary, all);
}

main().catch((error: unknown) => {
  byId('status').textContent = `This report cannot be shown: ${String(error)}`;
});
