//! Bounds the calls of the user's own code that a loop's items make at once, however many items are under way.
//!
//! An agent that such code calls is a run of its own, polled outside the gate. So its tools run on
//! their caller's permit, and never wait for one.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

tokio::task_local! {
    static CURRENT: Gate;
}

#[derive(Clone)]
pub struct Gate {
    code: Arc<Semaphore>,
    /// A request holds its agent's permit and part of a budget, which code may be waiting for. So it has its own.
    model_objects: Arc<Semaphore>,
}

impl Gate {
    pub fn new(permits: usize) -> Self {
        Self { code: Semaphore::new(permits).into(), model_objects: Semaphore::new(permits).into() }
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

    /// To be held during a call of a handler, tool, hook, guardrail or store.
    pub async fn enter() -> Option<OwnedSemaphorePermit> {
        Box::pin(CURRENT.try_with(|gate| gate.code.clone()).ok()?.acquire_owned()).await.ok()
    }

    /// To be held during a request to a model object.
    pub async fn enter_model_object() -> Option<OwnedSemaphorePermit> {
        CURRENT.try_with(|gate| gate.model_objects.clone()).ok()?.acquire_owned().await.ok()
    }
}
