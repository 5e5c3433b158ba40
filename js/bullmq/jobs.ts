// What the two kinds of job hold, and how a job's orders are looked up in the run's store.
import { isDeepStrictEqual } from 'node:util';
import type { Failure, JobPayload, WorkId } from '../generated/wire';
import type { Encoded } from '../team/resume/codec';
import type { Reference } from './blobs';
import type { RunStore } from './run-store';

export interface LeadJob {
  runId: string;
  call: string;
}

export interface WorkJob extends LeadJob {
  /** The task run, under the name that stored jobs have. */
  place: WorkId;
  concurrency: number;
  model: string | null;
  orders: JobPayload[];
  decisions: Reference;
  sessionId?: string;
  /** For a handler or a team. */
  surroundings?: HandlerSnapshot;
}

/** What a handler can read besides its prompt. */
export interface HandlerSnapshot {
  /** Those that are not as the team has them. */
  variables: [name: string, value: Reference][];
  results: [name: string, entry: Reference][];
  /** The results that the orders refer to. */
  shown: [visit: number, entry: Reference][];
  /** For a loop over a list, by index. */
  items: [index: number, item: Encoded][];
}

/** An ending is stored after the id of the call that made it. */
export const CALL_ID_LENGTH = 8;

export interface Lookup {
  /** For each order that is done: its ending, and whether an earlier call made it. */
  endings: ([json: string, isEarlier: boolean] | null)[];
  /** Endings of earlier calls that only a worker can check: a handler read something, guardrails have changed, or the budget may have cut hooks short. */
  doubtful: Record<string, string>;
  /** Set if the job chose to leave orders undone. */
  end: { halt: Failure | null } | undefined;
}

function isDoubtful(json: string, { guardrails, former }: JobPayload): boolean {
  const { effects, overBudget } = JSON.parse(json);
  // A key of version 1 covers the guardrails.
  return (
    Boolean(effects?.variables || overBudget) ||
    (!former && !isDeepStrictEqual(effects?.screened?.guardrails, guardrails))
  );
}

export async function lookUp(
  store: RunStore,
  call: string,
  job: string,
  orders: JobPayload[],
): Promise<Lookup> {
  const keys = orders.map(({ key }) => key);
  const [results, failures] = await Promise.all([
    store.read('results', keys),
    store.read('failures', [...keys, job]),
  ]);
  const doubtful: Lookup['doubtful'] = {};
  const endings = keys.map((key, at): Lookup['endings'][number] => {
    const stored = failures[at] ?? results[at];
    if (!stored) return null;
    const [json, isEarlier] = [stored.slice(CALL_ID_LENGTH), !stored.startsWith(call)];
    // A team's own code is in no key, so it goes through its stored steps again.
    if (isEarlier && orders[at]!.team) return null;
    if (!isEarlier || !isDoubtful(json, orders[at]!)) return [json, isEarlier];
    doubtful[key] = json;
    return null;
  });
  const end = failures.at(-1);
  return { endings, doubtful, end: end ? JSON.parse(end) : undefined };
}

/** The field of `results` that says that the run has acted on the decision on a request. */
export function actedField(id: string): string {
  return `${id}:acted`;
}

/** The field of `results` that holds the steps on the way to an order's ending. */
export function stepsField(key: string): string {
  return `${key}:steps`;
}
