// What a page holds. Node writes it, and the page's own script reads it.
import type {
  AnsweredBy,
  CascadeReport,
  PackedPrompt,
  RunStatus,
  Savings,
  TaskStatus,
  Usage,
  Workings,
  WebSource,
} from '../../generated/wire';
import type { Fields } from './fields';

export interface Summary {
  runId?: string;
  status: RunStatus | 'running' | 'interrupted';
  usage: Usage;
  /** Of this call if that is not all, and of all the calls of the run. Each is left out if it is not known. */
  usd?: number;
  totalUsd?: number;
  saved?: Savings;
  cascades?: Record<string, CascadeReport>;
  /** For a stored run: when it last changed. */
  updatedMs?: number;
}

/** A visit to a task, or one item of a loop. A loop's own row, if it has one, follows its items. */
export interface Row extends Partial<Workings> {
  name: string;
  index?: number;
  isLoop?: boolean;
  /** Which visit to its task this is, from 1, if there are several. The page's script counts them. */
  visit?: number;
  /** The item that it ran for. In the page's data, `'same'` stands for the last one with this index. */
  input?: Fields | 'same';
  /** No line of a table: a call of a `reduce` that is no group's result, or a step of a row that has not ended. */
  isPart?: boolean;
  answeredBy?: AnsweredBy;
  /** For a loop that kept no results, of whose items only some failures have rows. */
  counts?: Record<TaskStatus, number>;
  /** If its work is a team: what that did, with a loop as its items. `usage` includes theirs. */
  steps?: Row[];
  status: TaskStatus;
  answer: string;
  sources?: WebSource[];
  prompt?: string;
  /** In the page's data, in place of a long `prompt`. */
  sharedPrompt?: PackedPrompt;
  agent?: string;
  error?: { code: string; message: string; status?: number };
  attempts: number;
  faults: readonly string[];
  cached: boolean;
  resumed: boolean;
  usage: Usage;
  startMs: number;
  durationMs: number;
}

/** Each row, and after it its steps. Shared prompts are packed in this order. */
export function withSteps(rows: Row[]): Row[] {
  return rows.flatMap((row) => (row.steps ? [row, ...withSteps(row.steps)] : row));
}

/** How every page begins. */
export const PAGE_START = '<!doctype html>\n<!-- praisonai report -->\n';
