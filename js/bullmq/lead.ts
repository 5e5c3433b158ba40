// A lead job: the engine schedules the run as it would alone, and work jobs do its units.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, PraisonError } from '../errors';
import type { Delivery, Failure, JournalStep, Note, Order, Place, RemoteNote } from '../generated/wire';
import { observersOf } from '../observe/observers';
import type { RunReport } from '../report';
import type { ApprovalRequest } from '../resume/approvals';
import { encode } from '../resume/codec';
import { TeamRun } from '../team-run';
import type { Variables } from '../variables';
import { Blobs, type Reference } from './blobs';
import { receiveThrown } from './entry-codec';
import { lookUp, type LeadJob, type Surroundings } from './jobs';
import { retireLedger, spentUsd } from './limits';
import { Outbox } from './outbox';
import { ProgressLog } from './progress';
import { storeReport, summaryOfError } from './report-pages';
import { RunStore, type Call, type Standing } from './run-store';
import type { Served } from './serve';
import type { Succession } from './succession';
import { Sender, shareDigest } from './surroundings';
import { variableOf, variableText } from './team-variables';

/** How long a cancelled run waits for its jobs, so that the report has what they finished. */
const GRACE_MS = 1000;
const GATHER_MS = 50;
const RESEND_MS = 100;

/** Says whether the call has ended. If not, another worker must lead it. */
export async function lead(
  served: Served,
  job: LeadJob,
  succession: Succession,
  leave: AbortSignal,
): Promise<boolean> {
  const store = new RunStore(served.server, job.runId);
  if (await succession.mustPass(store)) return false;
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
  const run = new LeadRun(served, store, { call, leader, succession }, JSON.parse(steps ?? '[]'), decisions!);
  const summary = await run.conclude(variableOf(input!) as string | Variables | undefined, standing, leave);
  if (summary !== undefined) await store.close(call, summary, leader);
  return summary !== undefined;
}

type Dispatch = RemoteNote & { type: 'dispatch' };

class LeadRun extends TeamRun {
  readonly #served: Served;
  readonly #store: RunStore;
  readonly #call: string;
  readonly #leader: string;
  readonly #succession: Succession;
  readonly #steps: JournalStep[];
  readonly #decisions: string;
  readonly #blobs: Blobs;
  readonly #sender: Sender;
  readonly #outbox: Outbox;
  readonly #ending: AbortController;
  readonly #deliveries = new Set<Promise<unknown>>();
  /** The team's own variables that went into a prompt, a condition or a loop. */
  readonly #used = new Set<string>();
  #decisionsAt: Reference | undefined;
  #isStopped = false;
  #isCancelled = false;
  #hasResigned = false;

  constructor(
    served: Served,
    store: RunStore,
    { call, leader, succession }: { call: Call; leader: string; succession: Succession },
    steps: JournalStep[],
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
      { runId: store.runId, steps, decisions: {} },
      observersOf(plan.steps, { progress: team.verbose && 'tasks', traceContent, reader: progress }),
    );
    this.unshared = own.unshared;
    this.#served = served;
    this.#store = store;
    this.#call = call.id;
    this.#leader = leader;
    this.#succession = succession;
    this.#steps = steps;
    this.#decisions = decisions;
    this.#ending = ending;
    this.#blobs = new Blobs(store, call.id);
    this.#sender = new Sender(this.#blobs, own, this.variables.values);
    this.#outbox = new Outbox(store, call.id, {
      take: () => [progress.take()],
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
      const report = await this.report(input);
      return this.#hasResigned ? undefined : await this.#summarise(report);
    } catch (error) {
      const isOurs = error instanceof PraisonError;
      return summaryOfError(isOurs ? error : this.#store.server.failure('STORE_FAILED', error));
    } finally {
      leave.removeEventListener('abort', resign);
      this.#ending.abort();
      this.#outbox.close();
    }
  }

  async #summarise(report: RunReport): Promise<string> {
    if (report.usd !== undefined) report.usd = await spentUsd(this.#store);
    const asks = Object.values(await this.#store.readAll('asks')).map((json): [Place, ApprovalRequest] =>
      JSON.parse(json),
    );
    asks.sort(([one], [other]) => one.visit - other.visit || (one.item ?? 0) - (other.item ?? 0));
    if (asks.length > 0) report.approvals = asks.map(([, request]) => request);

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
    if (!cancel || this.#isCancelled) return;
    this.#isCancelled = true;
    void Promise.race([Promise.allSettled(this.#deliveries), sleep(GRACE_MS, null, { ref: false })])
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
    if (item >= 0 || !this.plan.steps[task]!.loops) return;
    shareDigest(this.shown(visit, -1)!, this.#call);
    this.#sender.forgetVariables();
  }

  protected override onOwnNote(note: Note): unknown {
    if (note.type === 'remote') return this.#onRemoteNote(note.note);
    const paths = note.type === 'variables' ? note.paths : note.type === 'openList' ? [note.variable] : [];
    for (const path of paths)
      if (!path.includes('.') || Object.hasOwn(this.variables.values, path)) this.#used.add(path);
    return super.onOwnNote(note);
  }

  #onRemoteNote(note: RemoteNote): unknown {
    switch (note.type) {
      case 'dispatch': {
        const delivery = this.#deliver(note).catch((error: unknown) => this.#halted(error));
        this.#deliveries.add(delivery);
        return delivery.finally(() => this.#deliveries.delete(delivery));
      }
      case 'remembered':
        return this.#outbox.flush(['HSET', 'live', [`remembered:${note.id}`, 1]]);
      case 'stop':
        this.#isStopped = true;
        return this.#outbox.flush(['HSET', 'live', ['stop', 1]]);
      case 'rethrow':
        throw receiveThrown(JSON.parse(note.thrown));
      case 'missingFile':
        return this.#succession
          .lacksFile(this.#store, this.#call, note.task)
          .then((should) => should && this.#resign());
      case 'step':
        return void this.#steps.push(note.step);
      case 'flush':
        return this.#outbox.flush(['HSET', 'state', ['steps', JSON.stringify(this.#steps)]]);
      default:
        return undefined;
    }
  }

  async #deliver({ id: chunk, place, concurrency, model, again, orders }: Dispatch): Promise<Delivery> {
    const [store, call] = [this.#store, this.#call];
    const id = `${call}-${chunk}`;
    const retire = (): unknown => this.plan.options.budget && retireLedger(store, id);
    if (again) {
      const keys = orders.map(({ key }) => key);
      await store.write(call, ['HDEL', 'results', keys], ['HDEL', 'failures', [...keys, id]]);
      this.#sender.forgetVariables();
    }
    if (this.plan.steps[place.task]!.task.options.inputFile)
      await this.#succession.hasFile(store, call, place.task);
    let lost: Failure | undefined;
    for (let sent = 0; ; sent++) {
      const [{ endings, end }, [remembered]] = await Promise.all([
        lookUp(store, call, id, orders),
        store.read('live', [`remembered:${chunk}`]),
      ]);
      const open = orders.filter((_, at) => !endings[at]);
      const isStopped = this.#isStopped && open[0]?.item !== null;
      const cancelled = open.length > 0 && (this.#isCancelled || this.signal.aborted);
      if (open.length === 0 || end || lost || isStopped || cancelled)
        return {
          endings,
          halt: end?.halt ?? (open.length > 0 ? (lost ?? null) : null),
          cancelled,
          remembered: Boolean(remembered) && !again,
        };
      if (sent > 0) {
        this.#sender.forgetAll();
        this.#decisionsAt = undefined;
        await sleep(RESEND_MS);
      }
      const decisions = (this.#decisionsAt ??= this.#blobs.add(this.#decisions));
      const job = { runId: store.runId, call, place, concurrency, model, orders: open, decisions };
      const surroundings = this.#surroundings(place, open);
      await this.#blobs.send();
      const failure = await this.#served.queue.perform(id, { ...job, surroundings }, this.signal, retire);
      if (failure) {
        await retire();
        lost = lostJob(failure);
      }
    }
  }

  #surroundings({ visit, task }: Place, orders: Order[]): Surroundings | undefined {
    const step = this.plan.steps[task]!;
    if (!step.handler) return undefined;
    const visits = orders.flatMap(({ previous, gaps = [] }) => [
      ...(previous && !previous.isPartner ? [previous.visit] : []),
      ...gaps.map((gap) => gap.visit),
    ]);
    const { loopOver } = step.task.options;
    try {
      return {
        variables: this.#sender.variables(this.variables.values),
        results: Object.entries(this.results).map(([name, entry]) => [name, this.#sender.entry(entry)]),
        shown: Array.from(new Set(visits), (shown) => [shown, this.#sender.entry(this.shown(shown, -1)!)]),
        items: loopOver
          ? orders.map(({ item }) => [item!, encode(loopOver, this.listItem(visit, item!))])
          : [],
      };
    } catch (cause) {
      throw new PraisonError('BAD_VARIABLE', describe(cause));
    }
  }

  #halted(thrown: unknown): Delivery {
    const { code, message } =
      thrown instanceof PraisonError ? thrown : this.#store.server.failure('STORE_FAILED', thrown);
    return {
      endings: [],
      halt: { code, message, status: null, cause: null },
      cancelled: false,
      remembered: false,
    };
  }
}

function lostJob(reason: string): Failure {
  const failure = { status: null, cause: null };
  if (!reason.includes('stalled'))
    return { ...failure, code: 'STORE_FAILED', message: `A worker could not finish its job: ${reason}` };
  const message =
    'Its job was lost with every worker that took it. A handler may end the process, or block it for longer than lockDuration allows.';
  return { ...failure, code: 'WORKER_LOST', message };
}
