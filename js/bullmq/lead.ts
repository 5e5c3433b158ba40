// A lead job: the engine schedules the run as it would alone, and work jobs do its units.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, PraisonError } from '../shared/errors';
import type { JournalStep, HostRequest, JobPayload, WorkId, RemoteRequest, Resume } from '../generated/wire';
import { replyTo, type CheckedReply } from '../native/protocol';
import { observersOf } from '../report/observe/observers';
import type { RunReport, ApprovalRequest, TaskOutput } from '../report/report';
import { inRunOrder } from '../team/resume/approvals';
import { encode } from '../team/resume/codec';
import { checkCaller } from '../team/team';
import { TeamRun } from '../team/team-run';
import type { Variables } from '../shared/json';
import { Blobs } from './blobs';
import { Dispatcher } from './dispatcher';
import { receiveEntry, receiveThrown } from './entry-codec';
import type { LeadJob, HandlerSnapshot } from './jobs';
import { Outbox } from './outbox';
import { ProgressLog } from './progress';
import { storeReport, summaryOfError } from './report-pages';
import { RunStore, type Call, type Standing } from './run-store';
import { Spending, totalUsd } from './spending';
import type { Served } from './work-queue';
import type { LeaderHandoff } from './leader-handoff';
import { Sender, shareDigest } from './handler-snapshot';
import { variableOf, variableText } from './team-variables';

/** How long a cancelled run waits for its jobs, so that the report has what they finished. */
const GRACE_MS = 1000;
const GATHER_MS = 50;

/** Says whether the call has ended. If not, another worker must lead it. */
export async function lead(
  served: Served,
  job: LeadJob,
  leaderHandoff: LeaderHandoff,
  leave: AbortSignal,
): Promise<boolean> {
  const store = new RunStore(served.server, job.runId);
  if (await leaderHandoff.mustPass(store)) return false;
  const leader = crypto.randomUUID();
  // Whether the run stops is found again, in its turn.
  const [standing, latest, [input], [decisions, steps]] = await Promise.all([
    store.write(job.call, ['HSET', 'live', ['leader', leader]], ['HDEL', 'live', ['stop']]),
    store.latest(),
    store.read('live', ['input']),
    store.read('state', ['decisions', 'steps']),
  ]);
  if (standing.over) return true;
  const { call } = latest!;
  const resume: Resume = {
    runId: job.runId,
    version: await store.version(call.id),
    steps: JSON.parse(steps ?? '[]'),
    decisions: {},
    redo: call.redo?.length ? { tasks: [...call.redo], call: call.id } : undefined,
  };
  served.team.parts.plan.fingerprint();
  const run = new LeadRun(served, store, { call, leader, leaderHandoff }, resume, decisions!);
  const summary = await run.conclude(variableOf(input!) as string | Variables | undefined, standing, leave);
  if (summary !== undefined) await store.close(call, summary, leader);
  return summary !== undefined;
}

class LeadRun extends TeamRun {
  readonly #served: Served;
  readonly #store: RunStore;
  readonly #call: string;
  readonly #leader: string;
  readonly #leaderHandoff: LeaderHandoff;
  readonly #steps: JournalStep[];
  readonly #blobs: Blobs;
  readonly #sender: Sender;
  readonly #outbox: Outbox;
  readonly #ending: AbortController;
  readonly #dispatcher: Dispatcher;
  /** The team's own variables that went into a prompt, a condition or a loop. */
  readonly #used = new Set<string>();
  readonly #spending = new Spending();
  #hasResigned = false;

  constructor(
    served: Served,
    store: RunStore,
    { call, leader, leaderHandoff }: { call: Call; leader: string; leaderHandoff: LeaderHandoff },
    resume: Resume,
    decisions: string,
  ) {
    const { team, variables: own } = served;
    const { plan, traceContent } = team.parts;
    const [ending, progress] = [new AbortController(), new ProgressLog()];
    super(
      team,
      plan,
      Object.fromEntries(Array.from(own.names, (name) => [name, own.fresh(name)])),
      ending.signal,
      resume,
      observersOf(plan.steps, { progress: team.verbose && 'tasks', traceContent, reader: progress }),
    );
    if (call.sessionId) this.actFor({ sessionId: call.sessionId });
    this.unshared = own.unshared;
    this.#served = served;
    this.#store = store;
    this.#call = call.id;
    this.#leader = leader;
    this.#leaderHandoff = leaderHandoff;
    this.#steps = resume.steps!;
    this.#ending = ending;
    this.#blobs = new Blobs(store, call.id);
    this.#sender = new Sender(this.#blobs, own, this.variables.values);
    this.#dispatcher = new Dispatcher({
      served,
      store,
      call: call.id,
      sessionId: call.sessionId,
      leaderHandoff,
      blobs: this.#blobs,
      sender: this.#sender,
      decisions,
      signal: ending.signal,
      snapshotOf: (workId, orders) => this.#surroundings(workId, orders),
    });
    this.#outbox = new Outbox(store, call.id, {
      take: () => [progress.take(), ...this.#spending.take()],
      onStanding: (standing) => this.#heed(standing),
      // Only progress is lost. A write that matters reports its own failure.
      onFailure: () => {},
    });
  }

  /** Resolves to the call's summary, unless it resigned. */
  async conclude(
    input: string | Variables | undefined,
    standing: Standing,
    leave: AbortSignal,
  ): Promise<string | undefined> {
    const resign = (): void => this.#resign();
    leave.addEventListener('abort', resign);
    try {
      this.#heed(standing);
      if (leave.aborted) return undefined;
      checkCaller('submit()', this.plan, this.caller, this.#store.runId);
      const report = await this.report(input);
      return this.#hasResigned ? undefined : await this.#summarise(report);
    } catch (error) {
      return summaryOfError(this.#store.server.blame(error));
    } finally {
      leave.removeEventListener('abort', resign);
      this.#ending.abort();
      this.#outbox.close();
    }
  }

  async #summarise(report: RunReport): Promise<string> {
    const asks = Object.values(await this.#store.readAll('asks')).map((json): [WorkId, ApprovalRequest] =>
      JSON.parse(json),
    );
    if (asks.length > 0) report.approvals = inRunOrder(asks);
    await this.#store.write(this.#call, ...this.#spending.take());
    report.totalUsd = await totalUsd(this.#store);

    const { values } = this.variables;
    this.#sender.forgetVariables();
    const variables = new Map(this.#sender.variables(values));
    // The team's other variables may be keys, which must not travel.
    for (const name of this.#served.variables.names) {
      if (this.#used.has(name) && !variables.has(name) && !this.unshared!.has(name))
        variables.set(name, this.#blobs.add(variableText(name, values[name])));
    }
    return storeReport(report, [...variables], this.#blobs);
  }

  #heed({ over, leader, cancel }: Standing): void {
    if (over || leader !== this.#leader) return this.#resign();
    if (!cancel || this.#dispatcher.isCancelled) return;
    this.#dispatcher.isCancelled = true;
    void Promise.race([this.#dispatcher.settled(), sleep(GRACE_MS, null, { ref: false })])
      .then(() => sleep(GATHER_MS))
      .then(() => this.#ending.abort());
  }

  #resign(): void {
    this.#hasResigned = true;
    this.#ending.abort();
  }

  override onFinished(...message: Parameters<TeamRun['onFinished']>): void {
    super.onFinished(...message);
    const [, visit, task, item] = message;
    if (item !== null || !this.plan.steps[task]!.loops) return;
    shareDigest(this.shown(visit, null)!, this.#call);
    this.#sender.forgetVariables();
  }

  protected override receiveSteps(sent: string): TaskOutput[] {
    return receiveEntry({ steps: JSON.parse(sent) }).steps!;
  }

  protected override onOwnRequest(request: HostRequest, call: number): CheckedReply | void {
    if (request.type === 'remote') return this.#onRemoteRequest(request.request);
    if (request.type === 'restore') this.#sender.forgetEdited(request.memo);
    const paths =
      request.type === 'variables' ? request.paths : request.type === 'openList' ? [request.variable] : [];
    for (const path of paths)
      if (!path.includes('.') || Object.hasOwn(this.variables.values, path)) this.#used.add(path);
    return super.onOwnRequest(request, call);
  }

  #onRemoteRequest(request: RemoteRequest): CheckedReply | void {
    switch (request.type) {
      case 'dispatch':
        return replyTo(request, this.#dispatcher.deliver(request));
      case 'remembered':
        return replyTo(request, this.#outbox.flush(['HSET', 'live', [`remembered:${request.id}`, 1]]));
      case 'stop':
        this.#dispatcher.isStopped = true;
        return replyTo(request, this.#outbox.flush(['HSET', 'live', ['stop', 1]]));
      case 'rethrow':
        throw receiveThrown(JSON.parse(request.thrown));
      case 'missingFile':
        return replyTo(
          request,
          this.#leaderHandoff
            .lacksFile(this.#store, this.#call, request.task)
            .then((should) => should && this.#resign()),
        );
      case 'spent':
        return this.#spending.add(request.usd);
      case 'step':
        return void this.#steps.push(request.step);
      case 'flush':
        return replyTo(
          request,
          this.#outbox.flush(['HSET', 'state', ['steps', JSON.stringify(this.#steps)]]),
        );
      default:
        return undefined;
    }
  }

  #surroundings({ visit, task }: WorkId, orders: JobPayload[]): HandlerSnapshot | undefined {
    const step = this.plan.steps[task]!;
    if (!step.handler && !step.team) return undefined;
    const visits = orders.flatMap(({ previous, gaps = [], team }) => [
      ...(team?.earlier ?? []).flatMap((earlier) => (earlier.isPartner ? [] : [earlier.visit])),
      ...(previous && !previous.isPartner ? [previous.visit] : []),
      ...gaps.flatMap((gap) => gap.visit ?? []),
    ]);
    const { loopOver } = step.task.options;
    try {
      const variables = this.#sender.variables(this.variables.values);
      if (step.team?.hasHandlers === false) return { variables, results: [], shown: [], items: [] };
      return {
        variables,
        results: Object.entries(this.results).map(([name, entry]) => [name, this.#sender.entry(entry)]),
        shown: Array.from(new Set(visits), (shown) => [shown, this.#sender.entry(this.shown(shown, null)!)]),
        items: loopOver
          ? orders.map(({ item }) => [item!, encode(loopOver, this.listItem(visit, item!))])
          : [],
      };
    } catch (cause) {
      throw new PraisonError('BAD_VARIABLE', describe(cause));
    }
  }
}
