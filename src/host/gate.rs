//! Bounds the calls of the user's own code that a loop's items make at once, however many items are under way.
//!
//! An agent that such code calls is a run of its own, polled outside the gate. So its tools run on
//! their caller's permit, and never wait for one.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::core::background;
use crate::core::ids::TaskId;

/// For so long, one step may hold every place while none of its calls ends.
const LONGEST_STALL: Duration = Duration::from_secs(2);

tokio::task_local! {
    static CURRENT: Gate;
}

#[derive(Clone)]
pub struct Gate {
    code: Arc<Semaphore>,
    /// A request holds its agent's permit and part of a budget, which code may be waiting for. So it has its own.
    model_objects: Arc<Semaphore>,
    /// How many places of `code` each step may hold, if that is limited.
    share: Option<usize>,
    shares: Arc<Mutex<HashMap<TaskId, Share>>>,
    has_spare_place: Arc<AtomicBool>,
}

struct Share {
    places: Arc<Semaphore>,
    /// Cloned by each call that is under way.
    calls: Arc<()>,
    last_entered: Instant,
}

impl Gate {
    /// A gate that `lends` its places has no shares, since a call would keep its share while it does nothing.
    pub fn new(permits: usize, lends: bool) -> Self {
        Self {
            code: Semaphore::new(permits).into(),
            model_objects: Semaphore::new(permits).into(),
            share: (!lends).then_some(permits),
            shares: Arc::default(),
            has_spare_place: Arc::default(),
        }
    }

    /// Every call of the user's code that `future` makes passes this gate.
    ///
    /// The calls of one step may all wait for what a later step of another item gives back, such as a connection
    /// of a pool. So if they stall the loop, the other steps get a place of their own.
    pub async fn around<F: Future>(&self, future: F) -> F::Output {
        let (mut future, mut stall) = (pin!(CURRENT.scope(self.clone(), future)), None);
        std::future::poll_fn(|context| {
            let poll = future.as_mut().poll(context);
            let Some(left) = self.stalls_in().filter(|_| poll.is_pending()) else {
                stall = None;
                return poll;
            };
            if stall.get_or_insert_with(|| Box::pin(background::sleep(left))).poll_unpin(context).is_ready() {
                stall = None;
                if self.stalls_in() == Some(Duration::ZERO) {
                    self.has_spare_place.store(true, Ordering::Relaxed);
                    self.widen();
                }
                context.waker().wake_by_ref();
            }
            poll
        })
        .await
    }

    /// `None` unless one step holds every place.
    fn stalls_in(&self) -> Option<Duration> {
        if self.code.available_permits() > 0 || self.has_spare_place.load(Ordering::Relaxed) {
            return None;
        }
        let shares = self.shares.lock().ok()?;
        let holder = shares.values().find(|share| Some(Arc::strong_count(&share.calls) - 1) == self.share)?;
        Some(LONGEST_STALL.saturating_sub(holder.last_entered.elapsed()))
    }

    pub fn current() -> Option<Self> {
        CURRENT.try_with(Self::clone).ok()
    }

    /// Lends out the place of a call that will do nothing for a long time.
    pub fn widen(&self) {
        self.code.add_permits(1);
    }

    /// Resolves when that call may go on.
    pub async fn take_back(&self) {
        self.code.acquire().await.into_iter().for_each(|permit| permit.forget());
    }

    /// For a call that has ended without taking its place back.
    pub fn narrow(&self) {
        self.code.forget_permits(1);
    }

    /// Whether a call made now would wait.
    pub fn is_full() -> bool {
        CURRENT.try_with(|gate| gate.code.available_permits() == 0).unwrap_or_default()
    }

    /// To be held during a call of a tool, completion hook, guardrail or store.
    pub async fn enter() -> Option<OwnedSemaphorePermit> {
        Box::pin(CURRENT.try_with(|gate| gate.code.clone()).ok()?.acquire_owned()).await.ok()
    }

    /// The same for a step's handler or start hooks.
    pub async fn enter_step(step: TaskId) -> Option<([OwnedSemaphorePermit; 2], Arc<()>)> {
        let gate = Self::current()?;
        let new = || Share {
            places: Semaphore::new(gate.share.unwrap_or(Semaphore::MAX_PERMITS)).into(),
            calls: Arc::default(),
            last_entered: Instant::now(),
        };
        let places = gate.shares.lock().ok()?.entry(step).or_insert_with(new).places.clone();
        let permits = [Box::pin(places.acquire_owned()).await.ok()?, Self::enter().await?];
        let mut shares = gate.shares.lock().ok()?;
        let share = shares.get_mut(&step)?;
        share.last_entered = Instant::now();
        Some((permits, share.calls.clone()))
    }

    /// To be held during a request to a model object.
    pub async fn enter_model_object() -> Option<OwnedSemaphorePermit> {
        CURRENT.try_with(|gate| gate.model_objects.clone()).ok()?.acquire_owned().await.ok()
    }
}
