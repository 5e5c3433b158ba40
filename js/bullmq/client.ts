// Submits a run to workers, joins one, or cancels one.
import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, optionError, PraisonError } from '../shared/errors';
import type { WireDecision } from '../generated/wire';
import type { RunReport, TeamInput } from '../index';
import { checkArgument, checkOptions, name as nameCheck } from '../shared/options';
import { wireDecision } from '../team/resume/approvals';
import { hash } from '../team/resume/codec';
import { checkRedo } from '../team/resume/redo';
import { checkInput } from '../team/team';
import { RunVariables } from '../team/variables';
import { callerOf } from '../native/caller';
import { definitionOf } from './definition';
import { follow, noWorker, WORKER_TIMEOUT_MS, type Visit } from './follow';
import { actedField, CALL_ID_LENGTH } from './jobs';
import { attachChecks, serverChecks, submitChecks } from './options';
import type { AttachOptions, ServerOptions, SubmitOptions } from './options';
import { loadReport, openRequests, summaryOfUnstarted } from './report-pages';
import { RunStore, type Call } from './run-store';
import { Server } from './server';
import { variableText } from './team-variables';

const KEEP_FOR_MS = 24 * 60 * 60_000;
const OUTAGE_TIMEOUT_MS = 30_000;
const WORKER_POLL_MS = 200;

/** Runs the team that workers serve under `name`, and resolves to its report whatever the tasks did. */
export async function submit(
  name: string,
  input: TeamInput | undefined,
  options: SubmitOptions,
): Promise<RunReport> {
  checkArgument('submit()', "the team's name", name, nameCheck);
  checkOptions('submit()', undefined, options, submitChecks);
  if (options.approvals && !options.runId)
    throw optionError('submit(): approvals needs the runId of the paused run.');
  if (options.redo?.length && !options.runId)
    throw optionError('submit(): redo needs a runId. Without one, every task is done anyway.');
  if (options.team) checkRedo(options.redo, options.team.parts.plan.steps);
  const text = inputText(input);
  const sessionId = callerOf(options)?.sessionId;
  const { values } = new RunVariables(options.team?.parts.variables);
  return visitRun(options.runId ?? randomUUID(), options, async (visit) => {
    const call = await open(visit, name, text, { ...options, sessionId });
    const summary = call ? await follow(visit, options, call) : summaryOfUnstarted();
    return loadReport(visit.store, summary, values, visit.onAnswer, options.team?.parts.plan.nameOf);
  });
}

/** Resolves to the report of a run that is going or has ended. It starts nothing. */
export async function attach(runId: string, options: AttachOptions): Promise<RunReport> {
  checkArgument('attach()', 'runId', runId, nameCheck);
  checkOptions('attach()', undefined, options, attachChecks);
  return visitRun(runId, options, async (visit) =>
    loadReport(visit.store, await follow(visit, options), {}, visit.onAnswer),
  );
}

/** Cancels a run, and resolves when it has ended. What it finished is kept for the next `submit()`. */
export async function cancel(runId: string, options: ServerOptions): Promise<void> {
  checkArgument('cancel()', 'runId', runId, nameCheck);
  checkOptions('cancel()', undefined, options, serverChecks);
  const cancelling = { ...options, signal: AbortSignal.abort() };
  await visitRun(runId, cancelling, (visit) => follow(visit, cancelling));
}

/** Lends `use` a connection, and rejects if the server falls silent or the caller detaches. */
async function visitRun<T>(
  runId: string,
  options: AttachOptions,
  use: (visit: Visit) => Promise<T>,
): Promise<T> {
  const { detach, outageTimeout } = options;
  detach?.throwIfAborted();
  const server = await new Server(options).connect();
  const left = new AbortController();
  const patience = Math.min(outageTimeout ?? OUTAGE_TIMEOUT_MS, 2 ** 31 - 1);
  const advice = `The run goes on when it is back: attach to "${runId}".`;
  const silence = setTimeout(
    () => left.abort(server.failure('CONNECTION', `no answer in ${patience} ms`, advice)),
    patience,
  );
  const leave = (): void => left.abort(detach!.reason);
  detach?.addEventListener('abort', leave);
  try {
    detach?.throwIfAborted();
    return await Promise.race([
      use({ store: new RunStore(server, runId), left: left.signal, onAnswer: () => silence.refresh() }),
      new Promise<never>((_, reject) =>
        left.signal.addEventListener('abort', () => reject(left.signal.reason)),
      ),
    ]);
  } catch (error) {
    throw (error as Error | undefined)?.name === 'ReplyError' ? server.failure('STORE_FAILED', error) : error;
  } finally {
    clearTimeout(silence);
    detach?.removeEventListener('abort', leave);
    left.abort();
    server.close();
  }
}

function inputText(given: TeamInput | undefined): string {
  const input = checkInput(given);
  try {
    if (typeof input !== 'object') return variableText('input', input);
    return `["Object",[${Object.entries(input).map(([name, value]) => `[${JSON.stringify(name)},${variableText(name, value)}]`)}]]`;
  } catch (cause) {
    throw new PraisonError('BAD_VARIABLE', describe(cause));
  }
}

/** Begins a call of the run, unless the same one is going. `undefined` if it was cancelled before that. */
async function open(
  visit: Visit,
  team: string,
  input: string,
  options: SubmitOptions,
): Promise<Call | undefined> {
  const { store } = visit;
  const wanted = options.team && definitionOf(team, options.team);
  const redo = options.redo ?? [];
  const inputDigest = hash(JSON.stringify([input, options.approvals ?? {}, ...redo]));
  for (;;) {
    const latest = await store.latest();
    if (latest && latest.call.team !== team)
      throw optionError(
        `submit(): run "${store.runId}" belongs to the team "${latest.call.team}". Choose another runId.`,
      );
    if (latest && latest.call.sessionId !== options.sessionId)
      throw optionError(
        `submit(): run "${store.runId}" was begun with ${latest.call.sessionId ? 'another' : 'no'} sessionId. Resume it as it was begun, or choose another runId.`,
      );
    if (latest && latest.summary === null) {
      const { call } = latest;
      // No worker of today's can lead a call of the first release, so one whose workers are gone is resumed.
      if (!call.redo && (await store.server.workers(call.definition)).length === 0) {
        await store.close(call, summaryOfUnstarted());
        await store.server.removeJobs(call);
        continue;
      }
      if (call.inputDigest === inputDigest && call.definition === (wanted ?? call.definition)) return call;
      const message = `Run "${store.runId}" is going with another input or definition. Attach to it, or cancel it first.`;
      throw new PraisonError('RUN_LOCKED', message);
    }
    const [decisions, undecided] = await decisionsOf(store, openRequests(latest?.summary), options);
    const definition = await awaitWorker(visit, team, wanted, options);
    if (definition === undefined) return undefined;
    const call: Call = {
      id: randomBytes(CALL_ID_LENGTH).toString('base64url').slice(0, CALL_ID_LENGTH),
      team,
      definition,
      inputDigest,
      keepFor: options.keepFor ?? KEEP_FOR_MS,
      redo,
      sessionId: options.sessionId,
    };
    if (await store.open(call, input, decisions, undecided)) return call;
  }
}

/** Those of earlier calls, with the new ones. A decision can be replaced until the run has acted on it. */
async function decisionsOf(
  store: RunStore,
  asked: string[],
  { approvals }: SubmitOptions,
): Promise<[decisions: string, undecided: string]> {
  const entries = Object.entries(approvals ?? {});
  const [[decided, undecided, version], acted] = await Promise.all([
    store.read('state', ['decisions', 'undecided', 'version']),
    store.read(
      'results',
      entries.map(([id]) => actedField(id)),
    ),
  ]);
  const decisions: Record<string, WireDecision> = JSON.parse(decided ?? '{}');
  // A call that was cut short may not have got as far as asking again.
  const open = new Set<string>([...asked, ...JSON.parse(undecided ?? '[]')]);
  for (const [at, [id, given]] of entries.entries()) {
    const [decision, earlier] = [
      wireDecision(given),
      Object.hasOwn(decisions, id) ? decisions[id] : undefined,
    ];
    if (!open.has(id) && earlier === undefined)
      throw optionError(`approvals names "${id}", which this run has not asked for.`);
    // Version 1 did not note what it acted on, so there any yes may have been.
    const isFinal =
      acted[at] !== null ||
      (Number(version ?? 1) === 1 && !open.has(id) && !(typeof earlier === 'object' && 'no' in earlier));
    if (isFinal && JSON.stringify(decision) !== JSON.stringify(earlier))
      throw optionError(
        `approvals names "${id}", which was decided otherwise, and the run has acted on that.`,
      );
    decisions[id] = decision;
    open.delete(id);
  }
  return [JSON.stringify(decisions), JSON.stringify([...open])];
}

/** Resolves to the definition that the run is to have. */
async function awaitWorker(
  { store, left, onAnswer }: Visit,
  team: string,
  wanted: string | undefined,
  { workerTimeout, signal }: SubmitOptions,
): Promise<string | undefined> {
  const deadline = Date.now() + (workerTimeout ?? WORKER_TIMEOUT_MS);
  for (;;) {
    const served = await store.server.definitionsOf(team);
    onAnswer();
    const fitting = served.find((definition) => definition === (wanted ?? definition));
    if (fitting || signal?.aborted) return fitting;
    if (Date.now() >= deadline) throw noWorker(team, served.length > 0);
    await sleep(WORKER_POLL_MS, null, { signal: left });
  }
}
