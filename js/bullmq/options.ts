import type { ApprovalDecision, RunOptions, Team as PublicTeam, TaskStatus } from '../index';
import { isObject, isRecord } from '../shared/json';
import { amount, callable, check, limit, name, positive, type Check, type Checks } from '../shared/options';
import { approvalsCheck } from '../team/resume/approvals';
import { redoCheck } from '../team/resume/redo';
import { runChecks } from '../shared/run-options';
import { callerChecks } from '../stores/sessions';
import { Team } from '../team/team';

/** A `redis://` or `rediss://` URL, ioredis options such as `{ host, port }`, or an ioredis client, which is copied. */
export type Connection = string | object;

export interface ServerOptions {
  connection: Connection;
  /** Begins every key, and keeps applications apart on one server. Default: `'praisonai'`. */
  prefix?: string;
}

export interface ServeOptions extends ServerOptions {
  /** By the name that clients submit. */
  teams: Record<string, PublicTeam>;
  /** The most jobs of each team at once. A worker takes fewer while its thread is busy. Default: 64. */
  maxJobs?: number;
  /** Milliseconds of silence after which a worker counts as dead. A handler must not block the thread for half as long. Default: 30,000. */
  lockDuration?: number;
}

export interface AttachOptions extends ServerOptions, RunOptions {
  /** Stops following the run, which goes on. The call rejects with this signal's reason. */
  detach?: AbortSignal;
  /** Called when the progress changes, a few times a second at most. */
  onProgress?(progress: Progress): void;
  /** Milliseconds to wait while no worker fits. Default: 10,000. */
  workerTimeout?: number;
  /** Milliseconds to wait for a server that was reached and has gone. Default: 30,000. */
  outageTimeout?: number;
}

export interface SubmitOptions extends AttachOptions {
  /** Joins the run if it is going, and else does only what is left of it. Default: a random one. */
  runId?: string;
  /** Names the user, whose memory and cached answers are kept apart. Default: that of the run whose code submits. */
  sessionId?: string;
  /** Only workers whose team is defined like this one take the run. Default: like the latest worker's. */
  team?: PublicTeam;
  /** Decisions on a paused run's requests, by their ids. */
  approvals?: Record<string, ApprovalDecision>;
  /** The names of tasks to do again, whatever is stored for them. Later calls take the new results. */
  redo?: readonly string[];
  /** Milliseconds from the run's end until the server deletes it. Default: a day. */
  keepFor?: number;
}

const teamCheck = check('a Team', (value) => value instanceof Team);

export const serverChecks: Checks<ServerOptions> = {
  connection: check('a redis:// or rediss:// URL, or ioredis options', (value) =>
    typeof value === 'string' ? /^rediss?:\/\//.test(value) && URL.canParse(value) : isObject(value),
  ),
  // It goes into the names of connections, where Redis allows no more.
  prefix: check(
    'printable ASCII with no space',
    (value) => typeof value === 'string' && /^[!-~]+$/.test(value),
  ),
};

const seconds = (least: number): Check =>
  check(
    `a whole number of milliseconds, ${least * 1000} or more`,
    (value) => Number.isSafeInteger(value) && Number(value) >= least * 1000,
  );

export const serveChecks: Checks<ServeOptions> = {
  ...serverChecks,
  teams: check(
    'an object of Teams by name',
    (value) => isRecord(value) && Object.keys(value).length > 0 && Object.values(value).every(teamCheck.test),
  ),
  maxJobs: limit,
  lockDuration: seconds(1),
};

export const attachChecks: Checks<AttachOptions> = {
  ...serverChecks,
  ...runChecks,
  detach: runChecks.signal,
  onProgress: callable,
  workerTimeout: amount,
  outageTimeout: positive,
};

export const submitChecks: Checks<SubmitOptions> = {
  ...attachChecks,
  runId: name,
  sessionId: callerChecks.sessionId,
  team: teamCheck,
  approvals: approvalsCheck,
  redo: redoCheck,
  keepFor: seconds(1),
};

export interface TaskProgress {
  name: string;
  status: TaskStatus | 'running';
  /** For a loop: how many items it has, and how many of them have ended. */
  total?: number;
  done?: number;
}

export interface Progress {
  runId: string;
  /** Each visit that has begun, in that order. */
  tasks: TaskProgress[];
}
