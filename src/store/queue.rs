//! Gives callers their turns at a value in the order they asked, whether they block or await.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use futures::channel::oneshot;

use crate::core::background;
use crate::core::error::{Error, Result};
use crate::core::lock;

type QueuedJob<T> = Box<dyn FnOnce(&mut T) + Send>;

pub struct Queue<T>(Arc<QueueState<T>>);

struct QueueState<T> {
    jobs: Mutex<Jobs<T>>,
    /// Locked before a job is taken, so that jobs run in order.
    value: Mutex<T>,
}

struct Jobs<T> {
    waiting: VecDeque<QueuedJob<T>>,
    /// One thread does them all, with no wait for a busy event loop between them.
    has_thread: bool,
}

impl<T: Send + 'static> Queue<T> {
    pub fn new(value: T) -> Self {
        let jobs = Mutex::new(Jobs { waiting: VecDeque::new(), has_thread: false });
        Self(Arc::new(QueueState { jobs, value: Mutex::new(value) }))
    }

    /// Does `work` on this thread, after all the work that was asked for before it.
    pub fn now<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let mut value = lock(&self.0.value);
        while let Some(job) = self.0.next_job() {
            job(&mut value);
        }
        work(&mut value)
    }

    /// Does `work` on another thread. Its place in the order is taken now, not at the first poll.
    pub fn later<R: Send + 'static, W: FnOnce(&mut T) -> Result<R> + Send + 'static>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<R>> + use<T, R, W> {
        let (sender, outcome) = oneshot::channel();
        lock(&self.0.jobs).waiting.push_back(Box::new(move |value| _ = sender.send(work(value))));
        let shared = self.0.clone();
        async move {
            shared.start_thread()?;
            background::wait(outcome).await.map_err(|_| Error::internal("a store's job panicked"))?
        }
    }
}

impl<T: Send + 'static> QueueState<T> {
    fn next_job(&self) -> Option<QueuedJob<T>> {
        lock(&self.jobs).waiting.pop_front()
    }

    fn start_thread(self: &Arc<Self>) -> Result<()> {
        let mut jobs = lock(&self.jobs);
        if !jobs.has_thread {
            let shared = self.clone();
            background::detach(move || shared.work_until_idle())?;
            jobs.has_thread = true;
        }
        Ok(())
    }

    fn work_until_idle(&self) {
        loop {
            let (mut value, mut jobs) = (lock(&self.value), lock(&self.jobs));
            let Some(job) = jobs.waiting.pop_front() else {
                jobs.has_thread = false;
                return;
            };
            drop(jobs);
            // Its caller learns of a panic, and the jobs after it must still run.
            _ = catch_unwind(AssertUnwindSafe(|| job(&mut value)));
        }
    }
}
