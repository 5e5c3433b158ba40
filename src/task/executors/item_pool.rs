//! The bounded pool that a loop's driver streams its items into, whatever the executor.

use std::time::Instant;

use super::Executor;
use super::chunks::Chunks;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::host::CallSite;
use crate::output::Accepted;
use crate::task::pool::{Event, Pool};
use crate::task::{ExecutionState, Variables, WorkItem};

/// One go at an item, with all of its task's retries.
pub struct Attempt<'a> {
    pub work: WorkItem<'a>,
    /// `None` if it has not been in the pool before.
    pub state: Option<Box<ExecutionState>>,
    /// A failure on the network is final.
    pub is_last: bool,
}

/// An item whose failure on the network has not been reported yet.
pub struct Held<'a> {
    pub work: WorkItem<'a>,
    pub state: Box<ExecutionState>,
    pub error: Error,
    pub since: Instant,
}

pub enum Ended<'a> {
    Reported {
        work: WorkItem<'a>,
        outcome: Result<Accepted>,
        key: Option<Key>,
        /// When it began, if it made a request.
        tried_server: Option<Instant>,
    },
    Held(Box<Held<'a>>),
    /// It waits for a cascade to say who is to answer it.
    Undecided(Attempt<'a>),
    /// The run was stopped, or its job ended, before it began.
    Unstarted(Attempt<'a>),
    /// The executor can do no more items.
    Halted(Error),
}

impl<'a> Ended<'a> {
    /// Finishes an item, unless it may have met an outage or waits for a cascade.
    pub(super) async fn with(
        mut work: WorkItem<'a>,
        mut state: ExecutionState,
        outcome: Result<Accepted>,
        is_last: bool,
        began: Instant,
    ) -> Self {
        match outcome {
            Err(error) if error.code == Code::AwaitingCascade => {
                Self::Undecided(Attempt { work, state: Some(state.into()), is_last: false })
            }
            Err(error) if !is_last && error.suggests_outage() => {
                Self::Held(Box::new(Held { work, state: state.into(), error, since: Instant::now() }))
            }
            outcome => {
                let (key, tried_server) = (state.key(), (state.stats.usage.requests > 0).then_some(began));
                work.finish(&outcome, &mut state).await;
                Self::Reported { work, outcome, key, tried_server }
            }
        }
    }
}

pub enum ItemPool<'a, F> {
    Singly { pool: Pool<'a, F>, variables: &'a Variables, perform: fn(Attempt<'a>, &'a Variables) -> F },
    InChunks(Box<Chunks<'a>>),
}

impl Executor {
    /// For the `total` items of the loop `whole`.
    pub fn item_pool<'a>(
        &'a self,
        whole: &'a WorkItem<'a>,
        variables: &'a Variables,
        total: usize,
        concurrency: usize,
    ) -> ItemPool<'a, impl Future<Output = Ended<'a>>> {
        match self {
            Self::Remote(remote) => {
                ItemPool::InChunks(Box::new(Chunks::new(remote, variables, total, concurrency)))
            }
            _ => ItemPool::Singly { pool: Pool::new(concurrency, whole.run.host()), variables, perform },
        }
    }
}

impl<'a, F: Future<Output = Ended<'a>>> ItemPool<'a, F> {
    /// Whether to offer the pool another item before the next [`Self::event`].
    pub fn has_room(&self) -> bool {
        match self {
            Self::Singly { pool, .. } => pool.has_room(),
            Self::InChunks(chunks) => chunks.has_room(),
        }
    }

    /// How many items may be under way from now on. On workers it stays as it began.
    pub fn set_width(&mut self, width: usize) {
        if let Self::Singly { pool, .. } = self {
            pool.set_limit(width);
        }
    }

    /// `None` counts an item that failed without running.
    pub fn start(&mut self, attempt: Option<Attempt<'a>>) {
        match (self, attempt) {
            (Self::Singly { pool, variables, perform }, Some(attempt)) => {
                pool.start(perform(attempt, variables))
            }
            (Self::Singly { pool, .. }, None) => pool.count_start(),
            (Self::InChunks(chunks), attempt) => chunks.offer(attempt),
        }
    }

    /// `arrival` is that of an iterable's next item. Workers are given no iterable.
    pub async fn event(&mut self, arrival: Option<impl Future<Output = ()>>) -> Event<Ended<'a>> {
        match self {
            Self::Singly { pool, .. } => pool.event_or(arrival).await,
            Self::InChunks(chunks) => chunks.event().await,
        }
    }
}

async fn perform<'a>(attempt: Attempt<'a>, variables: &'a Variables) -> Ended<'a> {
    match attempt.work.run.ctx.batches.get().filter(|_| CallSite::current().row.is_none()) {
        Some(batches) => {
            let row = attempt.work.id();
            Box::pin(batches.rows.run(row, Box::pin(try_item(attempt, variables)))).await
        }
        None => try_item(attempt, variables).await,
    }
}

async fn try_item<'a>(attempt: Attempt<'a>, variables: &'a Variables) -> Ended<'a> {
    let Attempt { work, state, is_last } = attempt;
    let mut state = match state {
        Some(state) => *state,
        // It was queued behind the item that stopped the run.
        None if work.run.stopped.get() => return Ended::Unstarted(Attempt { work, state: None, is_last }),
        None => work.begin().await,
    };
    let began = if !work.task.is_handler() { Instant::now() } else { state.started };
    state.may_wait = !is_last;
    let outcome = work.produce(variables, &mut state).await;
    Ended::with(work, state, outcome, is_last, began).await
}
