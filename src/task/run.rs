//! What all the tasks of one run share.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use serde::Deserialize;

use super::input_files::InputFiles;
use super::keys::KeyState;
use super::output_file::RunFiles;
use super::reduce::Spools;
use super::roster::Redo;
use super::shared_prompt::SharedPrompts;
use super::{Executor, InnerRun};
use crate::agent::RunContext;
use crate::agent::approval::Decision;
use crate::agent::batch::BatchMode;
use crate::core::error::{Error, Result};
use crate::core::ids::TaskRunId;
use crate::core::template::{Slot, Template};
use crate::host::event::Listening;
use crate::host::{Host, HostMessage, Record, WorkId, WorkResult};
use crate::store::journal::{Journal, JournalStep};

/// What a run was started with.
#[derive(Default, Deserialize)]
#[serde(default)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct RunInput {
    /// Shown to every task.
    pub request: String,
    /// The variables that may be written with single braces.
    pub keys: Rc<HashSet<String>>,
    #[cfg_attr(test, ts(optional))]
    pub resume: Option<Resume>,
    #[cfg_attr(test, ts(optional, as = "Option<Listening>"))]
    pub listening: Listening,
}

/// Where a run is stored, and what has been decided since it paused.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Resume {
    pub run_id: String,
    /// Of the store. A run on workers has none.
    #[cfg_attr(test, ts(optional))]
    pub path: Option<String>,
    /// For the leader of such a run: the steps that it stored before.
    #[serde(default)]
    #[cfg_attr(test, ts(optional, as = "Option<Vec<JournalStep>>"))]
    pub steps: Vec<JournalStep>,
    /// For that leader: the version of the run's keys.
    #[cfg_attr(test, ts(optional))]
    pub version: Option<u32>,
    pub decisions: HashMap<String, Decision>,
    #[cfg_attr(test, ts(optional))]
    pub redo: Option<Redo>,
    #[serde(default)]
    #[cfg_attr(test, ts(optional, as = "Option<BatchMode>"))]
    pub batch: BatchMode,
}

impl RunInput {
    /// The variables that these templates may refer to.
    pub fn paths_in<'a>(&self, templates: impl Iterator<Item = &'a Template>) -> Vec<String> {
        let slots = templates.flat_map(Template::slots);
        slots.filter(|slot| self.may_name_variable(*slot)).map(|slot| slot.name.to_owned()).collect()
    }

    pub(super) fn may_name_variable(&self, slot: Slot) -> bool {
        slot.doubled || self.keys.contains(slot.name)
    }
}

pub struct Run {
    pub ctx: Rc<RunContext>,
    pub input: RunInput,
    /// Nothing new may start.
    pub stopped: Cell<bool>,
    pub executor: Executor,
    pub inputs: Rc<InputFiles>,
    pub files: Rc<RunFiles>,
    pub keys: Rc<KeyState>,
    pub prompts: Rc<SharedPrompts>,
    pub spools: Spools,
    pub started: Instant,
    /// If it is the work of another run's task.
    pub inner: Option<Rc<InnerRun>>,
    /// How many such runs have begun within the outermost.
    pub(super) inner_runs: Rc<Cell<usize>>,
}

impl Run {
    pub fn new(ctx: RunContext, input: RunInput, executor: Executor) -> Self {
        Self {
            ctx: ctx.open(),
            input,
            stopped: Cell::new(false),
            executor,
            started: Instant::now(),
            inputs: Rc::default(),
            files: Rc::default(),
            keys: Rc::default(),
            prompts: Rc::default(),
            spools: Spools::default(),
            inner: None,
            inner_runs: Rc::default(),
        }
    }

    pub fn host(&self) -> &dyn Host {
        &*self.ctx.host
    }

    /// The id of its first task run, by which the host knows it.
    pub fn first_run(&self) -> TaskRunId {
        self.inner.as_ref().map_or_else(TaskRunId::default, |inner| inner.first_run)
    }

    /// Whether the host that calls its handlers has its request.
    pub(super) fn handlers_have_request(&self) -> bool {
        self.inner.is_none() && self.executor.handlers_have_request()
    }

    /// An inner run's failures are those of its work item, and are warned of there.
    pub fn warn_of_failure(&self, text: String) {
        if self.inner.is_none() {
            self.host().warn_of_failure(text);
        }
    }

    /// Says whether to report work that has ended with `error`. A look-up ends at a step that has no stored result.
    pub(super) fn reports(&self, error: Option<&Error>) -> bool {
        let Some(inner) = self.inner.as_ref().filter(|_| self.executor.only_looks_up()) else { return true };
        if error.is_some_and(|error| !super::executors::is_stored(error)) {
            inner.lacks_a_result.set(true);
            self.stop();
        }
        !inner.lacks_a_result.get()
    }

    pub(super) fn journal(&self) -> Result<&Journal> {
        self.ctx.journal.as_deref().ok_or_else(|| Error::internal("the run has no journal"))
    }

    pub fn stop(&self) {
        if !self.stopped.replace(true) {
            self.executor.stop(self);
        }
    }

    /// Reports a task run or an item that has no result of its own.
    pub fn report(&self, work_id: WorkId, details: WorkResult) {
        self.report_as(work_id, Rc::default(), details);
    }

    /// The same, with a text that stands for it.
    pub fn report_as(&self, work_id: WorkId, raw: Rc<str>, details: WorkResult) {
        if !self.reports(details.error.as_ref()) {
            return;
        }
        self.store_outcome(work_id, &raw, &details);
        self.host().tell(HostMessage::Finished(Box::new(Record {
            work_id,
            raw,
            start_ms: self.started.elapsed().as_secs_f64() * 1e3,
            duration_ms: 0.0,
            details,
        })));
    }
}
