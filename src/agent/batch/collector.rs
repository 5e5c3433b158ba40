//! Gathers requests by model, and cuts them into batches when no more are coming.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use indexmap::IndexMap;

use super::job::Job;
use super::{BatchMode, Batches, awaiting};
use crate::core::background;
use crate::core::key::Key;
use crate::host::WorkId;
use crate::model::batch::BatchApi;
use crate::model::prices::Price;

const TICK: Duration = Duration::from_millis(100);
/// A row that is busy for this long with no sign of life may be waiting for the rows that are queued.
const LONGEST_QUIET: Duration = Duration::from_secs(5);
/// What a request takes in a batch besides its body.
const LINE_BYTES: usize = 200;
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A call that does not wait leaves a queue that is full this often to the next call.
const MOST_REFUSALS: u32 = 4;

/// The requests that wait to go to one model.
pub struct Queue {
    model: String,
    api: BatchApi,
    pub price: RefCell<Option<Price>>,
    requests: RefCell<IndexMap<Key, (Bytes, WorkId)>>,
    bytes: Cell<usize>,
    /// The size of a batch for which the provider's queue may have room.
    most_requests: Cell<usize>,
    /// How often in a row the provider had no room, and until when that is believed.
    refusals: Cell<u32>,
    paused_until: Cell<Option<Instant>>,
}

impl Queue {
    pub fn add(&self, id: Key, body: Bytes, row: WorkId) {
        self.bytes.set(self.bytes.get() + body.len() + LINE_BYTES);
        self.requests.borrow_mut().insert(id, (body, row));
    }

    /// A batch of `size` was refused. If others of the run are in the provider's queue, their end makes room.
    pub fn note_full(&self, size: usize, has_others: bool) {
        let refusals = self.refusals.replace(self.refusals.get() + 1);
        let pause = match has_others {
            true => LONGEST_PAUSE,
            false => (TICK * 2_u32.pow(refusals.min(12))).min(LONGEST_PAUSE),
        };
        self.paused_until.set(Some(Instant::now() + pause));
        if !has_others {
            self.most_requests.set(size.div_ceil(2));
        }
    }

    /// True once, when the provider has had no room for about a minute.
    pub fn has_just_stalled(&self) -> bool {
        self.refusals.get() == 10
    }

    /// A batch of `size` has left the provider's queue.
    pub fn note_room(&self, size: usize) {
        self.refusals.set(0);
        self.paused_until.set(None);
        // Someone else may have filled the queue for a while, so a small size is not kept for good.
        self.most_requests.set(self.most_requests.get().max(size + size.div_ceil(4)));
    }

    fn pause(&self) -> Duration {
        self.paused_until.get().map_or(Duration::ZERO, |end| end.saturating_duration_since(Instant::now()))
    }

    fn is_full(&self) -> bool {
        let (requests, bytes) = self.api.limits();
        self.requests.borrow().len() >= requests || self.bytes.get() >= bytes
    }

    /// As many as one batch takes, and at least one.
    fn take(&self) -> Vec<(Key, (Bytes, WorkId))> {
        let (most_requests, most_bytes) = self.api.limits();
        let (mut requests, mut bytes) = (self.requests.borrow_mut(), 0);
        let fitting =
            requests.values().take(most_requests.min(self.most_requests.get())).take_while(|(body, _)| {
                let (is_first, size) = (bytes == 0, body.len() + LINE_BYTES);
                let fits = is_first || bytes + size <= most_bytes;
                bytes += if fits { size } else { 0 };
                fits
            });
        let count = fitting.count();
        self.bytes.set(if count == requests.len() { 0 } else { self.bytes.get() - bytes });
        requests.drain(..count).collect()
    }
}

impl Batches {
    pub(super) fn queue(&self, model: &str, api: &BatchApi) -> Rc<Queue> {
        let mut queues = self.queues.borrow_mut();
        let known = queues.iter().find(|queue| queue.model == model && queue.api.is_same(api)).cloned();
        known.unwrap_or_else(|| {
            let queue = Rc::new(Queue {
                model: model.into(),
                api: api.clone(),
                price: RefCell::default(),
                requests: RefCell::default(),
                bytes: Cell::new(0),
                most_requests: Cell::new(usize::MAX),
                refusals: Cell::new(0),
                paused_until: Cell::new(None),
            });
            queues.push(queue.clone());
            queue
        })
    }

    /// A model has more than one if it is reached with several keys, or at several endpoints.
    pub(super) fn queues_of(&self, model: &str) -> Vec<Rc<Queue>> {
        self.queues.borrow().iter().filter(|queue| queue.model == model).cloned().collect()
    }

    /// Never ends, unless timers fail.
    pub(super) async fn gather(&self) {
        let mut quiet = Duration::ZERO;
        loop {
            while self.queues.borrow().iter().all(|queue| queue.requests.borrow().is_empty()) {
                self.queued.notified().await;
            }
            let before = self.rows.activity();
            if background::sleep(TICK).await.is_err() {
                return;
            }
            quiet = if self.rows.activity() == before { quiet + TICK } else { Duration::ZERO };
            let is_due = quiet >= if self.rows.all_wait() { TICK } else { LONGEST_QUIET };
            for queue in self.queues.borrow().iter() {
                self.send_from(queue, is_due);
            }
        }
    }

    /// One batch a tick, so that a full queue shows before all are sent.
    fn send_from(&self, queue: &Queue, is_due: bool) {
        let pause = queue.pause();
        if !pause.is_zero() {
            if self.mode == BatchMode::Leave
                && (pause > LONGEST_QUIET || queue.refusals.get() > MOST_REFUSALS)
            {
                queue.bytes.set(0);
                queue.requests.take().into_keys().for_each(|id| drop(self.deliver(id, Err(awaiting()))));
            }
            return;
        }
        if !is_due && !queue.is_full() {
            return;
        }
        let mut requests = queue.take();
        requests.retain(|(id, _)| self.waiters.borrow().get(id).is_some_and(|waiter| !waiter.is_canceled()));
        let Some(&(_, (_, row))) = requests.first() else { return };
        let (ids, bodies) = requests.into_iter().map(|(id, (body, _))| (id, body)).unzip();
        let mut job = Job::new(&queue.model, queue.api.path(), ids, bodies, row);
        job.price = queue.price.borrow().clone();
        let job = Rc::new(job);
        // A call that waits may not end for a day, which is too late to tell.
        if is_due && self.mode == BatchMode::Wait {
            self.warn_of_unwanted();
        }
        self.sent.borrow_mut().extend(job.requests.iter().map(|&id| (id, job.clone())));
        self.follow(&job, queue.api.clone());
    }
}
