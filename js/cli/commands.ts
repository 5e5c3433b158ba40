// What the `praisonai` command does.
import { createHash } from 'node:crypto';
import { closeSync, existsSync, openSync, readSync, statSync, writeFileSync } from 'node:fs';
import { addon } from '../native/addon';
import { describe, fromAddon } from '../shared/errors';
import type { StoredRun } from '../generated/wire';
import { PAGE_START } from '../report/page/data';
import { pageWriter } from '../report/page/load';
import { storedPage } from '../report/page/stored';

const LONGEST_FILE_NAME = 60;

/** Spells control codes out, so that a name cannot drive the terminal or pass for another row. */
export function oneLine(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}]/gu,
    (code) => `\\u${code.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function listRuns(store: string): void {
  const runs: StoredRun[] = JSON.parse(read(store, () => addon.storedRuns(store)));
  if (runs.length === 0) return console.log(`There are no runs in ${oneLine(store)}.`);
  const line = (status: string, started: string, updated: string, cost: string, runId: string): string =>
    `${status.padEnd(17)}${started.padEnd(22)}${updated.padEnd(22)}${cost.padEnd(12)}${runId}`;
  const lines = runs.map((run) =>
    line(
      run.status,
      time(run.startedMs),
      time(run.updatedMs),
      run.usd?.toFixed(4) ?? '-',
      oneLine(run.runId),
    ),
  );
  console.log([line('STATUS', 'STARTED', 'UPDATED', 'USD', 'RUN'), ...lines].join('\n'));
}

export function writeReport(store: string, runId: string, out: string = fileNameOf(runId)): void {
  const call = read(store, () => addon.storedCall(store, runId));
  if (!call) throw new Error(`There is no run "${runId}" in ${store}. "praisonai runs" lists them.`);
  if (!mayReplace(out)) throw new Error(`${out} exists and is not a report. Name another file with --out.`);
  const [summary, rows] = storedPage(call);
  const parts = [...pageWriter().pageParts(summary, rows)];
  try {
    parts.forEach((part, at) => writeFileSync(out, part, { flag: at === 0 ? 'w' : 'a' }));
  } catch (error) {
    throw new Error(`The report cannot be written: ${describe(error)}`, { cause: error });
  }
  console.log(`Wrote ${oneLine(out)} (${summary.status}).`);
}

function read<T>(store: string, look: () => T): T {
  if (!existsSync(store))
    throw new Error(`There is no store at ${store}. Give a run a runId, or name its store with --store.`);
  try {
    return look();
  } catch (error) {
    throw fromAddon(error);
  }
}

function time(ms: number): string {
  return `${new Date(ms).toISOString().slice(0, 19)}Z`;
}

function fileNameOf(runId: string): string {
  const name = runId.slice(0, LONGEST_FILE_NAME).replace(/^[.-]|[^\p{L}\p{N}._-]/gu, '_');
  if (name === runId) return `${name}.html`;
  // Other ids are altered to the same name.
  return `${name}-${createHash('sha256').update(runId).digest('hex').slice(0, 8)}.html`;
}

function mayReplace(path: string): boolean {
  if (!existsSync(path)) return true;
  if (!statSync(path).isFile()) return false;
  const start = Buffer.alloc(PAGE_START.length);
  const file = openSync(path, 'r');
  try {
    readSync(file, start);
  } finally {
    closeSync(file);
  }
  return start.toString() === PAGE_START;
}
