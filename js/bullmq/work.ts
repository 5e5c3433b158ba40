// A work job: the engine does a chunk's orders, and their endings go to the run's store.
import type {
  EngineJob,
  Failure,
  JobEnd,
  JournalStep,
  HostRequest,
  JobPayload,
  RemoteRequest,
} from '../generated/wire';
import { replyTo, type CheckedReply } from '../native/protocol';
import type { Listeners, AnswerKind } from '../generated/addon';
import { toWire } from '../shared/json';
import type { Entry } from '../report/report';
import type { Shown } from '../team/inner-run';
import type { Step } from '../team/step';
import { TaskRun } from '../team/task-run';
import { RunVariables } from '../team/variables';
import { fetchBlob } from './blobs';
import { sendEntry, sendThrown } from './entry-codec';
import { actedField, lookUp, stepsField, type WorkJob } from './jobs';
import { LedgerPart, pace } from './limits';
import { joinReadWriteSets, withoutReturned } from './read-write-sets';
import { Outbox } from './outbox';
import { countItems } from './progress';
import { RunStore, type Standing, type Write } from './run-store';
import { Spending } from './spending';
import type { Served } from './work-queue';
import { receiveSurroundings, type Received } from './handler-snapshot';

/** Returns with orders undone if `leave` fires, or if the server has lost what it needs. The leader sends those again. */
export async function work(served: Served, id: string, job: WorkJob, leave: AbortSignal): Promise<void> {
  const store = new RunStore(served.server, job.runId);
  const ledger = served.team.parts.plan.options.budget ? new LedgerPart(store, id) : undefined;
  const [standing, { endings, doubtful }, steps, decisions, surroundings] = await Promise.all([
    store.write(job.call),
    lookUp(store, job.call, id, job.orders),
    store.read(
      'results',
      job.orders.map(({ key }) => stepsField(key)),
    ),
    fetchBlob(store, job.decisions),
    receiveSurroundings(store, job),
    ledger?.take(job.call),
  ]);
  const orders = job.orders.filter((_, at) => !endings[at]);
  if (standing.over || standing.cancel || !decisions || !surroundings || orders.length === 0) return;
  const stepsByItem = new Map(
    job.orders.map(({ item }, at): [number | null, JournalStep[]] => [item, JSON.parse(steps[at] ?? '[]')]),
  );
  const run = new JobRun(served, store, id, job, surroundings, stepsByItem, ledger);
  const { runId, place: workId, concurrency, model } = job;
  try {
    await run.perform(standing, leave, {
      runId,
      workId,
      concurrency,
      model,
      orders,
      steps: [...stepsByItem.values()].flat(),
      endings: doubtful,
      decisions: (decisions.value ??= JSON.parse(decisions.json)) as EngineJob['decisions'],
    });
  } finally {
    await ledger?.retire();
  }
}

class JobRun extends TaskRun<{ Ok: JobEnd } | { Err: Failure }> {
  readonly #store: RunStore;
  readonly #id: string;
  readonly #job: WorkJob;
  readonly #orders: Map<number | null, JobPayload>;
  readonly #received: Received;
  readonly #steps: Map<number | null, JournalStep[]>;
  readonly #ledger: LedgerPart | undefined;
  readonly #cancellation: AbortController;
  readonly #stopping = new AbortController();
  readonly #itemOfCall = new Map<number | null, number | null>();
  /** Of each item's attempts so far. */
  readonly #memos = new Map<number | null, string | undefined>();
  readonly #spending = new Spending();
  #outbox!: Outbox;
  #unsent = { results: [] as string[], failures: [] as string[], asks: [] as string[], ended: 0 };
  #ended = 0;
  #failure: { error: unknown } | undefined;

  constructor(
    { team, variables }: Served,
    store: RunStore,
    id: string,
    job: WorkJob,
    received: Received,
    steps: Map<number | null, JournalStep[]>,
    ledger: LedgerPart | undefined,
  ) {
    const cancellation = new AbortController();
    super(team.parts.plan, new RunVariables(undefined), cancellation.signal);
    if (job.sessionId) this.actFor({ sessionId: job.sessionId });
    this.#cancellation = cancellation;
    this.#store = store;
    this.#id = id;
    this.#job = job;
    this.#orders = new Map(job.orders.map((order) => [order.item, order]));
    this.#received = received;
    this.#steps = steps;
    this.#ledger = ledger;
    this.unshared = variables.unshared;
    if (job.surroundings) received.fill(variables, this.variables.values, this.results);
  }

  async perform(standing: Standing, leave: AbortSignal, job: EngineJob): Promise<void> {
    const stop = (): void => this.#stopping.abort();
    this.#outbox = new Outbox(this.#store, this.#job.call, {
      take: () => this.#take(),
      onStanding: (latest) => this.#heed(latest),
      onFailure: (error) => {
        this.#failure ??= { error };
        stop();
      },
    });
    leave.addEventListener('abort', stop);
    try {
      // A task that the scheduler has released runs, as it would in one process.
      if (standing.stop && job.orders[0]!.item !== null) return;
      if (leave.aborted) return;
      // A team's steps get their keys here.
      if (job.orders[0]!.team) this.plan.fingerprint();
      const outcome = await this.drive((engine, id) => engine.startJob(id, this.plan.handle, toWire(job)));
      if ('Err' in outcome) throw this.toError(outcome.Err);
      const choseToEnd =
        outcome.Ok.halt || (this.#ended < job.orders.length && !this.#stopping.signal.aborted);
      await this.#outbox.flush([
        'HSET',
        'failures',
        choseToEnd ? [this.#id, JSON.stringify(outcome.Ok)] : [],
      ]);
      if (this.#failure) throw this.#failure.error;
    } finally {
      leave.removeEventListener('abort', stop);
      this.#outbox.close();
    }
  }

  #heed({ over, cancel, stop }: Standing): void {
    if (over || cancel) this.#abandon();
    else if (stop) this.#stopping.abort();
  }

  #abandon(): void {
    this.#stopping.abort();
    this.#cancellation.abort();
  }

  #take(): Write[] {
    const { results, failures, asks, ended } = this.#unsent;
    this.#unsent = { results: [], failures: [], asks: [], ended: 0 };
    const writes: Write[] = [
      ['HSET', 'results', results],
      ['HSET', 'failures', failures],
      ['HSET', 'asks', asks],
      ...this.#spending.take(),
    ];
    return ended > 0 ? [...writes, countItems(this.#job.place.visit, ended)] : writes;
  }

  override onHandler(...message: Parameters<Listeners['handler']>): string | undefined {
    const [call, visit, , item] = message;
    if (visit === this.#job.place.visit) this.#itemOfCall.set(call, item);
    return super.onHandler(...message);
  }

  protected override answer(call: number | null, kind: AnswerKind, text: string, memo?: string): void {
    const item = this.#itemOfCall.get(call);
    if (item !== undefined) this.#memos.set(item, (memo = joinReadWriteSets(this.#memos.get(item), memo)));
    super.answer(call, kind, text, memo);
  }

  shown(visit: number, item: number | null): Shown | undefined {
    return item === null ? this.#received.shown(visit) : { raw: this.#orders.get(item)!.previous!.text };
  }

  listItem(_visit: number, index: number): unknown {
    return this.#received.item(index);
  }

  /** The leader makes the report, so here only a hook has a use for the entry. */
  protected add(_visit: number, item: number | null, _step: Step, entry: Entry): boolean {
    if (item !== null) entry.index = item;
    return true;
  }

  protected override onOwnRequest(request: HostRequest, call: number): CheckedReply | void {
    if (request.type === 'remote') return this.#onRemoteRequest(request.request);
    if (request.type !== 'approval') return super.onOwnRequest(request, call);
    return void this.#unsent.asks.push(request.id, JSON.stringify(this.approvalOf(request)));
  }

  #onRemoteRequest(request: RemoteRequest): CheckedReply | void {
    switch (request.type) {
      case 'ended':
        this.#unsent[request.failed ? 'failures' : 'results'].push(
          request.key,
          this.#job.call + (request.failed ? withoutReturned(request.ending) : request.ending),
        );
        // The leader may send a failed item again, and counts it once it has not.
        if (!request.failed) this.#unsent.ended++;
        this.#ended++;
        return this.#outbox.soon();
      case 'spent':
        this.#spending.add(request.usd);
        return this.#outbox.soon();
      case 'acted':
        this.#unsent.results.push(actedField(request.id), '1');
        return this.#outbox.soon();
      case 'step': {
        const { item } = this.outermost(request.workId!);
        const steps = this.#steps.get(item)!;
        steps.push(request.step);
        this.#unsent.results.push(stepsField(this.#orders.get(item)!.key), JSON.stringify(steps));
        return this.#outbox.soon();
      }
      case 'sendSteps': {
        const steps = this.innerRuns!.for(request.workId)!.steps(request.order);
        return replyTo(request, JSON.stringify(steps.map((step) => sendEntry(step))));
      }
      case 'thrown':
        return replyTo(request, JSON.stringify(sendThrown(this.thrownIn(request.call))));
      case 'awaitStop':
        return replyTo(
          request,
          new Promise((resolve) => this.#stopping.signal.addEventListener('abort', () => resolve(null))),
        );
      case 'ledger':
        return replyTo(
          request,
          this.#ledger!.exchange(request.own).then((others) => {
            if (!others) this.#abandon();
            return others ?? [];
          }),
        );
      case 'pace':
        return replyTo(request, pace(this.#store.server, request.model, request.seconds, request.ask));
      default:
        return undefined;
    }
  }
}
