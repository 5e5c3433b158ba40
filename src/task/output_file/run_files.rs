//! The output files of a run so far.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::LoopFile;
use crate::core::ids::{TaskId, TaskRunId};
use crate::core::key::Key;
use crate::host::TaskStatus;
use crate::io::sink::Target;
use crate::task::WorkItem;

type ItemResult = (TaskStatus, Rc<str>);

#[derive(Default)]
pub struct RunFiles {
    written: RefCell<HashMap<PathBuf, Written>>,
    /// Those of loops that were cancelled.
    pub dropped: RefCell<Vec<LoopFile>>,
    /// By task run and index, the results of items whose completion hooks are running. The report has them already.
    pub in_hooks: RefCell<BTreeMap<(TaskRunId, usize), ItemResult>>,
    /// By the same, the sources of items whose rows are yet to be written, as JSON.
    pub sources: RefCell<HashMap<(TaskRunId, usize), String>>,
    /// Whether every loop that has written a file has `overwrite` and tried all its items. `None` before the first.
    pub are_overwritten: Cell<Option<bool>>,
}

#[derive(Clone, Copy)]
struct Written {
    task: TaskId,
    /// Once the file is there: its checksum, if one was taken.
    placed: Option<Option<Key>>,
    has_rows: bool,
}

impl RunFiles {
    pub fn is_output(&self, path: &Path) -> bool {
        self.written.borrow().contains_key(path)
    }

    pub fn has_any(&self) -> bool {
        !self.written.borrow().is_empty()
    }

    pub fn is_placed(&self, path: &Path) -> bool {
        self.written.borrow().get(path).is_some_and(|written| written.placed.is_some())
    }

    /// Whether a loop of this run has put its rows there.
    pub fn has_rows(&self, path: &Path) -> bool {
        self.written.borrow().get(path).is_some_and(|written| written.has_rows)
    }

    /// Says which task writes `target`, and whether it has. That is `task`, unless another came first.
    pub(super) fn reserve(&self, target: &Target, task: TaskId) -> (TaskId, bool) {
        let first = Written { task, placed: None, has_rows: false };
        let written = *self.written.borrow_mut().entry(target.path.clone()).or_insert(first);
        (written.task, written.placed.is_some())
    }

    pub(super) fn was_placed_by(&self, target: &Target, task: TaskId) -> bool {
        self.written.borrow().get(&target.path).is_some_and(|file| file.task == task && file.placed.is_some())
    }

    pub(super) fn placed(&self, target: &Target) -> Option<Option<Key>> {
        self.written.borrow().get(&target.path)?.placed
    }
}

impl WorkItem<'_> {
    /// Waits for the completion hooks. If the run is cancelled meanwhile, an item still gets its row.
    pub(in crate::task) async fn await_hooks(&self, raw: &Rc<str>, hooks: impl Future) {
        let row = self
            .item
            .as_ref()
            .filter(|_| self.task.output_file.is_some())
            .map(|item| (self.task_run, item.index));
        let in_hooks = &self.run.files.in_hooks;
        in_hooks.borrow_mut().extend(row.map(|row| {
            (row, (TaskStatus::with_result(self.degraded), self.fields.as_ref().unwrap_or(raw).clone()))
        }));
        hooks.await;
        row.and_then(|row| in_hooks.borrow_mut().remove(&row));
    }

    pub(super) fn note_placed(&self, target: &Target, checksum: Option<Key>) {
        let written = Written { task: self.task.id, placed: Some(checksum), has_rows: self.task.has_rows() };
        self.run.files.written.borrow_mut().insert(target.path.clone(), written);
    }
}
