//! What the journal keeps for those who look at a run. Resuming needs none of it.

use std::time::Instant;

use serde::Serialize;
use serde_json::json;

use super::{ExecutionState, Run, Task, WorkItem};
use crate::core::error::{Error, Result};
use crate::core::ids::{TaskId, TaskRunId};
use crate::host::{WorkId, WorkResult, is_default};
use crate::output::Accepted;
use crate::store::journal::{Change, File, Journal};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
struct StoredTask<'a> {
    name: &'a str,
    agent: Option<&'a str>,
    loops: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub(super) struct StoredResult {
    visit: TaskRunId,
    task: TaskId,
    /// For a step of an inner team: the visit and the item that the team ran for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    within: Option<(TaskRunId, Option<usize>)>,
    start_us: u64,
    duration_us: u64,
    /// Input tokens, output tokens and requests, as the manual describes the store.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(test, ts(skip))]
    usage: [u64; 3],
    #[serde(flatten)]
    #[cfg_attr(test, ts(skip))]
    result: WorkResult,
}

/// From here on, the run is shown as this call leaves it.
pub fn begin_call(journal: &File, tasks: &[&Task]) {
    let tasks = tasks.iter().map(|task| StoredTask {
        name: &task.name,
        agent: task.member.as_ref().map(|member| member.agent.name.as_str()),
        loops: task.looping.is_some(),
    });
    journal.change(Change::Begin { tasks: json!(tasks.collect::<Vec<_>>()).to_string() });
}

impl WorkItem<'_> {
    fn stored_result(
        &self,
        journal: &Journal,
        error: Option<&Error>,
        state: &ExecutionState,
    ) -> StoredResult {
        let mut result = self.result(error, state, |shared| shared.for_store(journal));
        // Each step has its own account, with what it spent.
        if result.steps.take().is_some() {
            result.set_spent(Default::default());
        }
        self.run.stored_result(self.id(), state.started, result)
    }

    /// Of its own item, or of the nearest that its team runs for.
    pub(super) fn row(&self) -> Option<usize> {
        self.items().next().map(|item| item.index)
    }

    /// For its record.
    pub(super) fn account(&self, state: &ExecutionState) -> Option<StoredResult> {
        Some(self.stored_result(self.run.ctx.lasting_journal()?, None, state))
    }

    /// Stores how the work item ended, unless its new record says it all.
    pub(super) fn store_outcome(&self, outcome: &Result<Accepted>, state: &ExecutionState) {
        let Some(journal) = self.run.ctx.journal.as_deref() else { return };
        if outcome.is_ok() {
            self.note_former_result(journal, state.replayed);
        }
        let Some(file) = journal.file() else { return };
        // A person may have edited it, or it has no record.
        let needs_text = self.task.approval.is_some() || self.task.team.is_some() || !state.is_final();
        if outcome.is_ok() && state.replayed.is_none() && !needs_text {
            return;
        }
        let text = outcome.as_ref().ok().filter(|_| needs_text).map(|accepted| accepted.raw.to_string());
        let details = self.stored_result(journal, outcome.as_ref().err(), state).json();
        file.change(Change::Outcome { item: self.row(), record: state.replayed, text, details });
    }
}

impl Run {
    /// Stores the end of a task run or an item that did no work of its own.
    pub(super) fn store_outcome(&self, work_id: WorkId, text: &str, result: &WorkResult) {
        let Some(file) = self.ctx.lasting_journal().and_then(Journal::file) else { return };
        let result = WorkResult {
            status: result.status,
            error: result.error.clone(),
            batch: result.batch.clone(),
            cascades: result.cascades.clone(),
            ..WorkResult::default()
        };
        let details = self.stored_result(work_id, Instant::now(), result).json();
        file.change(Change::Outcome { item: work_id.item, record: None, text: Some(text.into()), details });
    }

    fn stored_result(&self, work_id: WorkId, started: Instant, mut result: WorkResult) -> StoredResult {
        let [start_us, duration_us] =
            [started - self.started, started.elapsed()].map(|time| time.as_micros() as u64);
        let [input, output, _, requests] = std::mem::take(&mut result.usage);
        result.faults.append(&mut result.tool_faults);
        let usage = [input, output, requests];
        let within = self.inner.as_ref().map(|run| (run.parent.task_run, run.parent.item));
        let (visit, task) = (work_id.task_run, work_id.task);
        StoredResult { visit, task, within, start_us, duration_us, usage, result }
    }
}

impl StoredResult {
    fn json(&self) -> String {
        // Numbers and text always have a JSON form.
        serde_json::to_string(self).unwrap_or_default()
    }
}
