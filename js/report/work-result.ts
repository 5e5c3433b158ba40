// Reads how a task or an item went, from the engine or from a run store. Both leave out what is usual.
import type { Usage, Workings, WorkResult } from '../generated/wire';

export type SparseResult = Partial<WorkResult>;

export function usageOf({ usage = [], bill, searches }: SparseResult): Usage {
  const [inputTokens = 0, outputTokens = 0] = usage;
  // A run store has no total.
  const totalTokens = usage.length === 4 ? usage[2]! : inputTokens + outputTokens;
  const requests = usage.at(-1) ?? 0;
  // Release 0.1.0 stored no bill.
  const [cachedInputTokens, cacheWriteTokens, reasoningTokens, usd] = bill ?? [
    0,
    0,
    0,
    totalTokens ? null : 0,
  ];
  return {
    inputTokens,
    outputTokens,
    totalTokens,
    requests,
    cachedInputTokens,
    cacheWriteTokens,
    reasoningTokens,
    ...(searches ? { searches } : undefined),
    usd,
  };
}

/** Only those that there are. */
export function workingsOf({ workings }: SparseResult): Partial<Workings> {
  return Object.fromEntries(Object.entries(workings ?? {}).filter(([, list]) => list.length > 0));
}

export function faultsOf({ faults = [], toolFaults = [] }: SparseResult): string[] {
  return [...faults, ...toolFaults];
}
