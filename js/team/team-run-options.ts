import { resolve } from 'node:path';
import { optionError } from '../shared/errors';
import type { BatchMode, Resume } from '../generated/wire';
import type { CallerOptions } from '../native/caller';
import { callerChecks } from '../stores/sessions';
import { isRecord } from '../shared/json';
import { check, checkOptions, flag, name, type Check, type Checks } from '../shared/options';
import { approvalsCheck, wireDecision, type ApprovalDecision } from './resume/approvals';
import { redoCheck } from './resume/redo';
import { runChecks, type RunOptions } from '../shared/run-options';

export interface TeamRunOptions extends RunOptions, CallerOptions {
  /** Stores each result as it finishes. A later call with the same id does only what is left. */
  runId?: string;
  /** Decisions on a paused run's requests, by their ids. */
  approvals?: Record<string, ApprovalDecision>;
  /** The names of tasks to do again, whatever is stored for them. Later calls take the new results. */
  redo?: readonly string[];
  /** Sends the requests of the run's loops through their providers' batch APIs. It needs a `runId`. */
  batch?: boolean | BatchOptions;
}

export interface BatchOptions {
  /** With `false`, the call ends as `awaiting_batch` once its batches are sent, and a later one collects them. */
  wait?: boolean;
  /** Cancels the run's batches, keeps the rows that they have finished, and asks no model. */
  cancel?: boolean;
}

export interface DryRunOption<Flag extends boolean = boolean> {
  /** Check the files and estimate the cost, without calling or writing anything. */
  dryRun: Flag;
}

type GivenOptions = TeamRunOptions & Partial<DryRunOption>;

const teamRunChecks: Checks<GivenOptions> = {
  ...runChecks,
  ...callerChecks,
  dryRun: flag,
  runId: name,
  approvals: approvalsCheck,
  redo: redoCheck,
  batch: check('true, false or an object', (value) => typeof value === 'boolean' || isRecord(value)),
};

const batchChecks: Checks<BatchOptions> = { wait: flag, cancel: flag };

const STORE_SCHEME = 'sqlite:';
const DEFAULT_STORE = `${STORE_SCHEME}.praisonai/runs.db`;

export const storeCheck: Check = check("'sqlite:' and the path of a file", (value) => {
  return typeof value === 'string' && /^sqlite:./.test(value) && !value.endsWith(':memory:');
});

export function storeFile(store: string | undefined): string {
  return (store ?? DEFAULT_STORE).slice(STORE_SCHEME.length);
}

export function storePath(store: string | undefined): string {
  return resolve(storeFile(store));
}

export function checkRunOptions(method: string, options: GivenOptions | undefined): GivenOptions {
  if (options === undefined) return {};
  checkOptions(method, undefined, options, teamRunChecks);
  if (options.dryRun && method !== 'run()') throw optionError(`${method} cannot do a dryRun. Use run().`);
  if (options.approvals && !options.runId)
    throw optionError(`${method}: approvals needs the runId of the paused run.`);
  if (options.redo?.length && !options.runId)
    throw optionError(`${method}: redo needs a runId. Without one, every task is done anyway.`);
  if (options.batch && !options.runId)
    throw optionError(`${method}: batch needs a runId, under which its batches are stored.`);
  if (isRecord(options.batch)) {
    checkOptions(`${method}: batch`, undefined, options.batch, batchChecks);
    if (options.batch.cancel && options.batch.wait === false)
      throw optionError(`${method}: batch.cancel waits for the finished rows, so it takes no wait: false.`);
  }
  return options;
}

function batchMode(batch: TeamRunOptions['batch']): BatchMode | undefined {
  if (!batch) return undefined;
  const { wait, cancel }: BatchOptions = batch === true ? {} : batch;
  if (cancel) return 'cancel';
  return wait === false ? 'leave' : 'wait';
}

export function resumeSpec(
  { runId, approvals, redo, batch }: TeamRunOptions,
  store: string | undefined,
): Resume | undefined {
  if (!runId) return undefined;
  const decisions = Object.entries(approvals ?? {}).map(([id, decision]) => [id, wireDecision(decision)]);
  return {
    runId,
    path: storePath(store),
    decisions: Object.fromEntries(decisions),
    redo: redo?.length ? { tasks: [...redo], call: crypto.randomUUID() } : undefined,
    batch: batchMode(batch),
  };
}
