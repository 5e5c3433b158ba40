//! Which work a call of the user's code is made for, so that an agent which that code calls can join it.

use std::cell::Cell;
use std::pin::Pin;

use serde::Serialize;

use super::WorkId;
use crate::core::ids::SpanId;
use crate::core::key::Key;

#[derive(Clone, Copy, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct CallSite {
    /// Absent outside a team.
    pub work: Option<WorkId>,
    /// The tool call, if it is one.
    pub span: Option<SpanId>,
    /// What the answers of the agents that it calls are stored under.
    #[serde(skip)]
    pub key: Option<Key>,
    /// In a run with batches: the outermost loop's item that the work is part of.
    #[serde(skip)]
    pub row: Option<WorkId>,
}

thread_local! {
    static CURRENT: Cell<CallSite> = const { Cell::new(CallSite { work: None, span: None, key: None, row: None }) };
}

impl CallSite {
    pub fn of(work: WorkId) -> Self {
        Self { work: Some(work), row: Self::current().row, ..Self::default() }
    }

    /// That of the future which is being polled.
    pub fn current() -> Self {
        CURRENT.get()
    }

    /// Every call that `future` asks of the host is made at this site.
    pub fn around<F: Future>(self, mut future: Pin<&mut F>) -> impl Future<Output = F::Output> {
        std::future::poll_fn(move |context| {
            let outer = CURRENT.replace(self);
            let poll = future.as_mut().poll(context);
            CURRENT.set(outer);
            poll
        })
    }
}
