//! Bounds the calls of the user's own code that a loop's items make at once, however many items are under way.
//!
//! An agent that such code calls is a run of its own, polled outside the gate. So its tools run on
//! their caller's permit, and never wait for one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::core::ids::TaskId;

tokio::task_local! {
    static CURRENT: Gate;
}

#[derive(Clone)]
pub struct Gate {
    code: Arc<Semaphore>,
    /// A request holds its agent's permit and part of a budget, which code may be waiting for. So it has its own.
    model_objects: Arc<Semaphore>,
    /// How many places of `code` each step may hold, if it may not hold them all.
    share: Option<usize>,
    shares: Arc<Mutex<HashMap<TaskId, Arc<Semaphore>>>>,
}

impl Gate {
    /// A gate that `lends` its places has no shares, since a call would keep its share while it does nothing.
    pub fn new(permits: usize, lends: bool) -> Self {
        Self {
            code: Semaphore::new(permits).into(),
            model_objects: Semaphore::new(permits).into(),
            share: (!lends && permits > 1).then(|| permits - 1),
            shares: Arc::default(),
        }
    }

    /// Every call of the user's code that `future` makes passes this gate.
    pub fn around<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), future)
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

    /// The same for a step's handler or start hooks. They may wait for what a later step or hook of another
    /// item gives back, such as a connection of a pool, so they leave a place free.
    pub async fn enter_step(step: TaskId) -> Option<[OwnedSemaphorePermit; 2]> {
        let share = CURRENT.try_with(|gate| {
            let (share, mut shares) =
                (gate.share.unwrap_or(Semaphore::MAX_PERMITS), gate.shares.lock().ok()?);
            Some(shares.entry(step).or_insert_with(|| Semaphore::new(share).into()).clone())
        });
        let share = Box::pin(share.ok()??.acquire_owned()).await.ok()?;
        Some([share, Self::enter().await?])
    }

    /// To be held during a request to a model object.
    pub async fn enter_model_object() -> Option<OwnedSemaphorePermit> {
        CURRENT.try_with(|gate| gate.model_objects.clone()).ok()?.acquire_owned().await.ok()
    }
}
