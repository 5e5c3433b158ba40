// An entry that came from the store has no prompt and no usage. Its record has both.
import type { StoredResult, StoredTask, StoredUnit } from '../generated/wire';
import { addon } from '../native/addon';
import type { TaskOutput } from '../report/report';
import { PromptReader } from '../report/shared-prompt';
import { usageOf, type SparseResult } from '../report/work-result';

export interface StoredRecord {
  /** The task's whole name, as in `tickets.sort`. */
  task: string;
  index: number | null;
  usd: number | null;
  prompt?: string | undefined;
}

export function hasStoredPart({ resumed, steps = [], items = [] }: TaskOutput): boolean {
  return resumed || steps.some(hasStoredPart) || items.some(hasStoredPart);
}

/** Every task, item and step of the run's latest call. A row's `usd` leaves out that of its steps. */
export function storedRecords(store: string, runId: string): StoredRecord[] | undefined {
  const call = addon.storedCall(store, runId);
  const [tasks, prompts]: [StoredTask[], PromptReader] = [
    JSON.parse(call?.tasks ?? '[]'),
    new PromptReader(),
  ];
  return call?.units.map((json) => {
    const { item, accounts, sharedTexts }: StoredUnit = JSON.parse(json);
    const result: StoredResult & SparseResult = Object.assign(
      {},
      ...accounts.map((account) => JSON.parse(account)),
    );
    const { task, prompt, sharedPrompt } = result;
    const record = {
      task: tasks[task]!.name,
      index: item,
      usd: usageOf(result).usd,
      prompt: prompt ?? undefined,
    };
    if (sharedPrompt)
      prompts.unpack(record, { ...sharedPrompt, text: sharedTexts[sharedPrompt.id] ?? sharedPrompt.text });
    return record;
  });
}
