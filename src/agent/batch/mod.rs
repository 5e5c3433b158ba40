//! A run whose loops go through their providers' batches.
//!
//! A row's request waits here until [`collector`] sends it with the others. [`job`] follows that batch to its
//! end, and [`store`] keeps enough that a later call can do so instead. The request then goes on as if a server
//! had just answered it, so tools, retries and a row's team know nothing of batches.

mod collector;
mod job;
mod probe;
mod rows;
mod store;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::pin::pin;
use std::rc::{Rc, Weak};

use bytes::Bytes;
use futures::StreamExt;
use futures::channel::{mpsc, oneshot};
use futures::future::{Either, join, select};
use serde::Deserialize;
use tokio::sync::Notify;

use self::collector::Queue;
use self::job::Job;
pub use self::probe::Probes;
pub use self::rows::Rows;
use self::store::Store;
pub use self::store::{Collected, has_had_batches};
use super::approval::Checkpoint;
use super::replay::StoredTurn;
use super::{CallStats, RunContext};
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::host::WorkId;
use crate::model::batch::BatchApi;
use crate::model::prices::{Price, Tier};
use crate::model::{Connection, Turn};

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum BatchMode {
    /// New requests go live. Those that an earlier call put in a batch are still waited for.
    #[default]
    Off,
    Wait,
    /// The call ends once its batches are sent.
    Leave,
    Cancel,
}

/// `None` if the provider did not work on the request, so that it may be sent again.
type Delivery = Result<Option<Collected>>;
type JobSender = mpsc::UnboundedSender<(Rc<Job>, BatchApi)>;

pub struct Batches {
    pub mode: BatchMode,
    pub rows: Rows,
    pub probes: Probes,
    run: Weak<RunContext>,
    store: Store,
    /// One for each model and endpoint.
    queues: RefCell<Vec<Rc<Queue>>>,
    queued: Notify,
    /// By request: the open batch that it is in.
    sent: RefCell<HashMap<Key, Rc<Job>>>,
    waiters: RefCell<HashMap<Key, oneshot::Sender<Delivery>>>,
    /// Given to [`Self::around`], which follows each.
    jobs: RefCell<Option<JobSender>>,
    /// Why some request has no answer in this call.
    put_off: Cell<Option<Code>>,
    told_of_unwanted: Cell<bool>,
}

impl Batches {
    /// Gives `ctx` its batches, if this call or an earlier one uses any.
    pub fn open(ctx: &Rc<RunContext>, mode: BatchMode) -> Result<Option<Rc<Self>>> {
        let Some(store) = Store::open(ctx, mode != BatchMode::Off)? else { return Ok(None) };
        let open = store.open_jobs();
        let sent = open.iter().flat_map(|job| job.requests.iter().map(|&id| (id, job.clone())));
        let batches = Self {
            mode,
            rows: Rows::default(),
            probes: Probes::default(),
            run: Rc::downgrade(ctx),
            sent: RefCell::new(sent.collect()),
            store,
            queues: RefCell::default(),
            queued: Notify::new(),
            waiters: RefCell::default(),
            jobs: RefCell::default(),
            put_off: Cell::new(None),
            told_of_unwanted: Cell::new(false),
        };
        Ok(Some(ctx.batches.get_or_init(|| Rc::new(batches)).clone()))
    }

    /// Sends and follows batches for as long as `run` takes. `models` are those that its loops are known to use.
    pub async fn around(&self, models: &[(String, BatchApi)], run: impl Future<Output = ()>) {
        let (sender, jobs) = mpsc::unbounded();
        self.jobs.replace(Some(sender));
        let api_of = |job: &Job| models.iter().find(|(name, _)| *name == job.model).map(|(_, api)| api);
        // A batch is cancelled even if no row asks for it any more.
        for job in self.store.open_jobs().iter().filter(|_| self.mode == BatchMode::Cancel) {
            if let Some(api) = api_of(job) {
                self.follow(job, api.clone());
            }
        }
        let run = pin!(async {
            run.await;
            self.jobs.take();
        });
        let mut following = pin!(jobs.for_each_concurrent(None, |(job, api)| self.see_through(job, api)));
        if self.mode == BatchMode::Cancel {
            join(run, following).await;
        } else if let Either::Right((_, run)) = select(run, pin!(join(self.gather(), &mut following))).await {
            run.await;
        }
        // What an edit has made obsolete is billed all the same.
        let Ok(ctx) = self.run() else { return };
        for job in self.unwanted() {
            if let Some(api) = api_of(&job) {
                // If it stays open, `close` says so.
                let _ = self.collect_if_ended(&ctx, &job, api).await;
            }
        }
        let unused = self.store.count_unused(&ctx);
        ctx.spend(&mut CallStats::default(), unused);
        ctx.budget.iter().for_each(|budget| budget.charge(unused));
    }

    pub fn has_open(&self) -> bool {
        !self.store.open_jobs().is_empty()
    }

    /// The open batches for which no row of this call has asked.
    fn unwanted(&self) -> Vec<Rc<Job>> {
        self.store.open_jobs().into_iter().filter(|job| !job.is_followed.get()).collect()
    }

    fn warn_of_unwanted(&self) {
        let (jobs, Ok(ctx)) = (self.unwanted(), self.run()) else { return };
        if jobs.is_empty() || self.told_of_unwanted.replace(true) {
            return;
        }
        let requests: usize = jobs.iter().map(|job| job.requests.len()).sum();
        let (count, model) = (jobs.len(), &jobs[0].model);
        ctx.host.warn(format!(
            "No row has asked for {count} of the run's batches ({requests} requests to {model}), as happens after an edit. They go on and are billed, which totalUsd shows once a call with that model has found them ended. batch: {{ cancel: true }} with that model cancels the run's batches."
        ));
    }

    /// Says why the run is not over, if a batch is the reason.
    pub fn close(&self, ctx: &RunContext, is_aborted: bool, is_over_budget: bool) -> Option<Code> {
        self.waiters.take();
        if !is_aborted {
            self.warn_of_unwanted();
        }
        let left = self.store.open_jobs().len() - if is_aborted { 0 } else { self.unwanted().len() };
        let is_waiting = self.put_off.get() == Some(Code::AwaitingBatch);
        if left > 0 && !is_waiting {
            ctx.host.warn(format!(
                "{left} of the run's batches have not been collected, and the provider may still be working on them."
            ));
        }
        // Calls that end waiting for a batch are one piece of work with the call that collects it. They share a
        // budget and each row's attempts, so an answer that was used is given again until the last of them.
        self.store.carry_budget(ctx, is_waiting && !is_over_budget);
        let is_any_wanted = self.store.open_jobs().iter().any(|job| job.is_followed.get());
        if self.put_off.get().is_none() && !is_aborted && !is_any_wanted {
            self.store.retire_used(ctx);
        }
        self.put_off.get()
    }

    /// The id of the next request for `turn`. A call that starts over finds the earlier attempts' answers in order.
    pub fn next_id(&self, turn: Key) -> Key {
        self.store.next_id(turn)
    }

    /// Whether the request is in an open batch, or has an answer from one that has ended.
    pub fn has(&self, id: Key) -> Result<bool> {
        if self.sent.borrow().contains_key(&id) {
            return Ok(true);
        }
        Ok(self.store.find(&*self.run()?, id)?.map(|answer| self.store.hold(answer)).is_some())
    }

    /// Whether the first request for `turn` would cost nothing more.
    pub fn was_sent(&self, turn: Key) -> Result<bool> {
        let (ctx, id) = (self.run()?, self.next_id(turn));
        let is_open = self.sent.borrow().contains_key(&id);
        Ok(is_open || self.store.find(&ctx, id)?.is_some() || self.store.find_live(&ctx, turn)?.is_some())
    }

    /// How the next request for `turn` ended when an earlier call sent it live.
    pub fn take_live(&self, turn: Key) -> Result<Option<Result<Turn>>> {
        let found = self.store.find_live(&*self.run()?, turn)?.inspect(|_| self.store.note_live_used(turn));
        Ok(found.map(|outcome| outcome.map(StoredTurn::into_turn)))
    }

    /// Work that fails has no stored result, so each call that polls would pay for its live requests again.
    pub fn keep_live(&self, turn: Key, outcome: &Result<Turn>) -> Result<()> {
        let kept = match outcome {
            _ if self.mode != BatchMode::Leave => return Ok(()),
            Ok(Turn::Assistant { text, calls, raw, findings }) => {
                Ok(StoredTurn::new(text, calls, raw.as_deref()).with(findings))
            }
            Ok(_) => return Ok(()),
            Err(error) => Err(Error { cause: None, ..error.clone() }),
        };
        self.store.keep_live(&*self.run()?, turn, &kept);
        Ok(())
    }

    /// The answer to a request that has been sent before, once its batch has ended.
    pub async fn collect(&self, id: Key, model: Connection<'_>, row: WorkId) -> Delivery {
        let job = self.sent.borrow().get(&id).cloned();
        let Some(job) = job else { return self.store.find(&*self.run()?, id) };
        job.verdict.borrow().clone().map_or(Ok(()), Err)?;
        job.row.set(job.row.get().or(Some(row)));
        self.follow(&job, model.batch_api()?);
        self.delivery(id).await
    }

    /// Sends a request with the next batch of its model.
    pub async fn send(
        &self,
        id: Key,
        model: String,
        (api, body): (BatchApi, Bytes),
        price: Option<&Price>,
        row: WorkId,
    ) -> Delivery {
        let queue = self.queue(&model, &api);
        if queue.price.borrow().is_none() {
            queue.price.replace(price.and_then(|price| price.in_tier(Tier::Batch)).cloned());
        }
        queue.add(id, body, row);
        self.queued.notify_one();
        self.delivery(id).await
    }

    /// Notes that the request for `turn` has had its answer.
    pub fn note_used(&self, turn: Key, answer: &Collected) -> Result<()> {
        self.store.note_used(&*self.run()?, turn, answer);
        Ok(())
    }

    /// Whether its loops' new requests go in batches.
    pub fn is_sending(&self) -> bool {
        matches!(self.mode, BatchMode::Wait | BatchMode::Leave)
    }

    pub fn note_put_off(&self, code: Code) {
        self.put_off.set(Some(code));
    }

    async fn delivery(&self, id: Key) -> Delivery {
        let (sender, receiver) = oneshot::channel();
        self.waiters.borrow_mut().insert(id, sender);
        background::wait(receiver).await.unwrap_or_else(|_| Err(awaiting()))
    }

    /// Gives it back if nobody waits for it.
    fn deliver(&self, id: Key, delivery: Delivery) -> Option<Delivery> {
        match self.waiters.borrow_mut().remove(&id) {
            Some(waiter) => waiter.send(delivery).err(),
            None => Some(delivery),
        }
    }

    fn follow(&self, job: &Rc<Job>, api: BatchApi) {
        if let Some(jobs) = self.jobs.borrow().as_ref().filter(|_| !job.is_followed.replace(true)) {
            // The receiver outlives the sender.
            let _ = jobs.unbounded_send((job.clone(), api));
        }
    }

    fn run(&self) -> Result<Rc<RunContext>> {
        self.run.upgrade().ok_or_else(awaiting)
    }
}

/// What a request is known by in every call. The body is no part of it: memory, quirks and the layout for a
/// cache all change that between calls.
pub fn turn_key(at: Checkpoint, model: Connection, turns: usize) -> Key {
    at.key.with([model.lasting_name(), turns.to_string()])
}

pub fn awaiting() -> Error {
    Error::new(
        Code::AwaitingBatch,
        "The batch has not been collected yet. Run again with the same runId to go on.",
    )
}

pub fn cancelled() -> Error {
    Error::new(
        Code::BatchCancelled,
        "The run's batches were cancelled. Run again with the same runId to go on.",
    )
}

/// A later call could choose the other model for a row that is still in a batch, and pay for it again.
pub fn no_fallback() -> Error {
    Error::option("batch cannot be used with an agent that has a fallback. Remove one of the two.")
}
