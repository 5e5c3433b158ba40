//! What all the tasks of one run share.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use serde::Deserialize;

use super::Executor;
use super::input_files::InputFiles;
use super::keys::KeyState;
use super::output_file::RunFiles;
use super::roster::Redo;
use super::shared_prompt::SharedPrompts;
use crate::agent::RunContext;
use crate::agent::approval::Decision;
use crate::core::error::{Error, Result};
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
    pub keys: HashSet<String>,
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
    pub inputs: InputFiles,
    pub files: RunFiles,
    pub keys: KeyState,
    pub prompts: SharedPrompts,
    pub started: Instant,
}

impl Run {
    pub fn new(ctx: RunContext, input: RunInput, executor: Executor) -> Self {
        Self {
            ctx: ctx.open(),
            input,
            stopped: Cell::new(false),
            executor,
            started: Instant::now(),
            inputs: InputFiles::default(),
            files: RunFiles::default(),
            keys: KeyState::default(),
            prompts: SharedPrompts::default(),
        }
    }

    pub fn host(&self) -> &dyn Host {
        &*self.ctx.host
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
