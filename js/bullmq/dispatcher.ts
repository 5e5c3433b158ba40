// Sends a leader's orders out as work jobs, and gives the engine their endings.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Delivery, Failure, JobPayload, WorkId, RemoteRequest } from '../generated/wire';
import type { Blobs, Reference } from './blobs';
import { lookUp, type Lookup, type HandlerSnapshot } from './jobs';
import { retireLedger } from './limits';
import type { RunStore } from './run-store';
import type { Served } from './work-queue';
import type { LeaderHandoff } from './leader-handoff';
import type { Sender } from './handler-snapshot';

const RESEND_MS = 100;

type Dispatch = RemoteRequest & { type: 'dispatch' };

interface Leader {
  served: Served;
  store: RunStore;
  call: string;
  sessionId: string | undefined;
  leaderHandoff: LeaderHandoff;
  blobs: Blobs;
  sender: Sender;
  /** The run's approvals, as JSON. */
  decisions: string;
  signal: AbortSignal;
  snapshotOf: (workId: WorkId, orders: JobPayload[]) => HandlerSnapshot | undefined;
}

export class Dispatcher {
  /** No more of a loop's items are sent. */
  isStopped = false;
  /** Nothing more is sent. */
  isCancelled = false;
  readonly #leader: Leader;
  readonly #deliveries = new Set<Promise<unknown>>();
  #decisionsAt: Reference | undefined;

  constructor(leader: Leader) {
    this.#leader = leader;
  }

  deliver(dispatch: Dispatch): Promise<Delivery> {
    const delivery = this.#sendUntilDone(dispatch).catch((error: unknown) => this.#halted(error));
    this.#deliveries.add(delivery);
    return delivery.finally(() => this.#deliveries.delete(delivery));
  }

  /** Resolves when the deliveries that are now under way have ended. */
  settled(): Promise<unknown> {
    return Promise.allSettled(this.#deliveries);
  }

  async #sendUntilDone({
    id: chunk,
    workId,
    concurrency,
    model,
    round,
    orders,
  }: Dispatch): Promise<Delivery> {
    const { served, store, call, sessionId, leaderHandoff, blobs, sender, signal, snapshotOf } = this.#leader;
    const { plan } = served.team.parts;
    const id = `${call}-${chunk}`;
    const retire = (): unknown => plan.options.budget && retireLedger(store, id);
    if (round === 'redo' || round === 'retry') {
      const keys = orders.map(({ key }) => key);
      const stale = round === 'redo' ? keys : [];
      await store.write(call, ['HDEL', 'results', stale], ['HDEL', 'failures', [...keys, id]]);
      sender.forgetVariables();
    }
    if (plan.steps[workId.task]!.readsFile) await leaderHandoff.hasFile(store, call, workId.task);
    let lost: Failure | undefined;
    for (let sent = 0; ; sent++) {
      const [{ endings, doubtful, end }, [remembered]] = await Promise.all([
        lookUp(store, call, id, orders),
        store.read('live', [`remembered:${chunk}`]),
      ]);
      if (round === 'lookUp') return onlyStored(orders, endings, doubtful);
      const open = orders.filter((_, at) => !endings[at]);
      const isStopped = this.isStopped && open[0]?.item !== null;
      const cancelled = open.length > 0 && (this.isCancelled || signal.aborted);
      if (open.length === 0 || end || lost || isStopped || cancelled)
        return {
          endings,
          halt: end?.halt ?? (open.length > 0 ? (lost ?? null) : null),
          cancelled,
          remembered: Boolean(remembered) && round === 'first',
        };
      if (sent > 0) {
        sender.forgetAll();
        this.#decisionsAt = undefined;
        await sleep(RESEND_MS);
      }
      const decisions = (this.#decisionsAt ??= blobs.add(this.#leader.decisions));
      const job = { runId: store.runId, call, place: workId, concurrency, model, orders: open, decisions };
      const surroundings = snapshotOf(workId, open);
      await blobs.send();
      const failure = await served.queue.perform(id, { ...job, sessionId, surroundings }, signal, retire);
      if (failure) {
        await retire();
        lost = lostJob(failure);
      }
    }
  }

  #halted(thrown: unknown): Delivery {
    const { code, message } = this.#leader.store.server.blame(thrown);
    return {
      endings: [],
      halt: { code, message, status: null, cause: null },
      cancelled: false,
      remembered: false,
    };
  }
}

/** The answer when no order may run. The engine checks whether what a handler read still holds. */
function onlyStored(orders: JobPayload[], found: Lookup['endings'], doubtful: Lookup['doubtful']): Delivery {
  const endings = orders.map(({ key }, at): Lookup['endings'][number] =>
    doubtful[key] ? [doubtful[key], true] : found[at]!,
  );
  return { endings, halt: null, cancelled: false, remembered: true };
}

function lostJob(reason: string): Failure {
  const failure = { status: null, cause: null };
  // BullMQ has no field for this. The text is from its script `moveStalledJobsToWait`.
  if (!reason.includes('job stalled more than allowable limit'))
    return { ...failure, code: 'STORE_FAILED', message: `A worker could not finish its job: ${reason}` };
  const message =
    'Its job was lost with every worker that took it. A handler may end the process, or block it for longer than lockDuration allows.';
  return { ...failure, code: 'WORKER_LOST', message };
}
