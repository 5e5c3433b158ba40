//! One row goes live first for each task and model. It shows a bad request at once, and not hours later, and
//! teaches the model's quirks, which a batch cannot negotiate.

use std::cell::RefCell;
use std::collections::HashMap;

use tokio::sync::Notify;

use crate::core::background;
use crate::core::ids::TaskId;
use crate::host::WorkId;

/// More than a loop's longest streak of failures. If the loop still goes on, the fault lies with these rows.
const MOST_ROWS: usize = 64;

/// A task, and the agent and model that it asks.
pub type Kind = (TaskId, String);

#[derive(Default)]
pub struct Probes {
    by_kind: RefCell<HashMap<Kind, State>>,
    ended: Notify,
}

#[derive(Default)]
struct State {
    /// They stay live, since a later call could not go on from a live answer that was never stored.
    rows: Vec<WorkId>,
    is_under_way: bool,
    has_passed: bool,
}

/// The right to send a request live. Others of its kind wait until it is dropped.
pub struct Probe<'a> {
    probes: &'a Probes,
    kind: Kind,
    pub has_passed: bool,
}

impl Probes {
    /// `None` if the request goes in a batch.
    pub async fn take(&self, kind: Kind, row: WorkId) -> Option<Probe<'_>> {
        loop {
            {
                let mut all = self.by_kind.borrow_mut();
                let state = all.entry(kind.clone()).or_default();
                if !state.rows.contains(&row) && (state.has_passed || state.rows.len() >= MOST_ROWS) {
                    return None;
                }
                if state.rows.contains(&row) || !state.is_under_way {
                    state.rows.extend((!state.rows.contains(&row)).then_some(row));
                    state.is_under_way = true;
                    return Some(Probe { probes: self, kind, has_passed: false });
                }
            }
            background::wait(self.ended.notified()).await;
        }
    }
}

impl Drop for Probe<'_> {
    fn drop(&mut self) {
        if let Some(state) = self.probes.by_kind.borrow_mut().get_mut(&self.kind) {
            state.is_under_way = false;
            state.has_passed |= self.has_passed;
        }
        self.probes.ended.notify_waiters();
    }
}
