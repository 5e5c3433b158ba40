//! Keeps a task from running on inputs that an earlier failure left missing.
//!
//! The scheduler checks the dependencies that a task names. These are the ones that it has without
//! naming them: a slot, the result just before, or the file that it loops over.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::looping::Items;
use super::outcome::Outcome;
use super::plan::Plan;
use crate::core::error::{Code, Error, Result};
use crate::core::ids::TaskId;
use crate::core::sample::Picks;
use crate::host::TaskStatus;
use crate::task::{Context, Output, Source, Task, Variables, WorkItem};

/// The tasks whose latest run failed, or has items that failed or are degraded.
#[derive(Default)]
pub struct FailedTasks(RefCell<BTreeMap<TaskId, Extent>>);

#[derive(Clone)]
enum Extent {
    Whole,
    Items(Rc<FlawedItems>),
}

/// Indexes, in order.
#[derive(Default)]
pub struct FlawedItems {
    pub failed: Vec<usize>,
    pub degraded: Vec<usize>,
    pub picks: Picks,
}

impl FlawedItems {
    /// By their rows in the loop's output file.
    fn in_file(&self) -> Self {
        let places = |indexes: &[usize]| indexes.iter().map(|&index| self.picks.before(index)).collect();
        Self { failed: places(&self.failed), degraded: places(&self.degraded), picks: Picks::default() }
    }
}

impl Extent {
    fn has_failure(&self) -> bool {
        !matches!(self, Self::Items(items) if items.failed.is_empty())
    }
}

impl FailedTasks {
    pub fn add(&self, task: TaskId) {
        self.0.borrow_mut().insert(task, Extent::Whole);
    }

    pub fn update(&self, task: TaskId, outcome: &Outcome) {
        let mut tasks = self.0.borrow_mut();
        match &outcome.flawed_items {
            _ if outcome.status == TaskStatus::Failed => tasks.insert(task, Extent::Whole),
            Some(items) => tasks.insert(task, Extent::Items(items.clone())),
            None => tasks.remove(&task),
        };
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }
}

/// What has failed before one run of a task.
pub struct Upstream<'a> {
    pub plan: &'a Plan,
    pub failed: &'a FailedTasks,
    /// The task just before, if it failed.
    pub previous: Option<TaskId>,
    /// The other failed tasks whose results `retainFullContext` would have shown.
    pub retained: Vec<TaskId>,
}

/// What earlier failures mean for each item of a loop. An item is degraded only if its own input was.
#[derive(Default)]
pub struct InheritedFlaws<'a> {
    /// All the items are shown something that is incomplete.
    is_shared: bool,
    /// The earlier loops that have one item for each of this one's, and whether a failure there is fatal here.
    loops: Vec<(&'a str, Rc<FlawedItems>, bool)>,
}

impl InheritedFlaws<'_> {
    pub fn of_all(is_degraded: bool) -> Self {
        Self { is_shared: is_degraded, loops: Vec::new() }
    }

    /// Says whether the item at `index` is degraded, if it can run.
    pub fn check(&self, index: usize) -> Result<bool> {
        let mut is_degraded = self.is_shared;
        for (name, items, is_fatal) in &self.loops {
            let has_failed = items.failed.binary_search(&index).is_ok();
            if has_failed && *is_fatal {
                return Err(item_failed_in(name));
            }
            is_degraded |= has_failed || items.degraded.binary_search(&index).is_ok();
        }
        Ok(is_degraded)
    }
}

pub fn item_failed_in(task: &str) -> Error {
    Error::new(Code::DependencyFailed, format!("This item failed in \"{task}\"."))
}

fn missing(what: std::fmt::Arguments, failed: &Task) -> Error {
    let message = format!("{what} \"{}\", which failed. To run without it, set skipOnFailure.", failed.name);
    Error::new(Code::DependencyFailed, message)
}

impl<'a> Upstream<'a> {
    /// Passes on the failure of a check, unless the task has `skipOnFailure`. It then runs degraded.
    pub fn enforce(&self, work: &mut WorkItem, check: Result<()>) -> Result<()> {
        match check {
            Err(error)
                if error.code == Code::DependencyFailed && self.plan.node(work.task.id).skip_on_failure =>
            {
                work.degraded = true;
                Ok(())
            }
            check => check,
        }
    }

    /// For a model's task that is no loop.
    pub async fn check_slots(&self, work: &WorkItem<'_>) -> Result<()> {
        let variables = work.variables().await?;
        if let Some(previous) = self.previous.filter(|_| work.quotes_previous_given(&variables)) {
            return Err(missing(format_args!("Its prompt quotes the result of"), self.plan.task(previous)));
        }
        match work.unknown_slots(&variables).next().zip(self.possible_publisher()) {
            Some((slot, task)) => {
                Err(missing(format_args!("{{{{{slot}}}}} has no value. It may be from"), task))
            }
            None => Ok(()),
        }
    }

    /// A failed task that may be why a variable is missing. A model's task publishes none, but its
    /// failure can keep a run from reaching the handler that does.
    pub fn possible_publisher(&self) -> Option<&'a Task> {
        let failed = self.failed.0.borrow();
        let failures = || failed.iter().rev().filter(|(_, extent)| extent.has_failure());
        let tasks = || failures().map(|(&task, _)| self.plan.task(task));
        tasks().find(|task| task.is_handler()).or_else(|| tasks().next())
    }

    /// For a loop, which would multiply the cost of a missing result by its items.
    pub fn check_shown(&self, whole: &WorkItem, variables: &Variables) -> Result<()> {
        let (task, node) = (whole.task, self.plan.node(whole.task.id));
        let is_needed = |failed: &&Task| match failed.looping.as_deref().zip(task.looping.as_deref()) {
            Some((theirs, ours)) if theirs.source.is_written_like(&ours.source) => true,
            _ if !task.asks_a_model() => false,
            Some(_) => node.retain_full_context || whole.quotes_previous_given(variables),
            None => true,
        };
        match self.previous.iter().chain(&self.retained).map(|&at| self.plan.task(at)).find(is_needed) {
            Some(failed) => Err(missing(format_args!("Its items would be shown the result of"), failed)),
            None => Ok(()),
        }
    }

    /// For a loop over the `outputFile` of a task that failed. The file is missing, or from another run.
    pub async fn check_file(&self, whole: &WorkItem<'_>, source: &Source) -> Result<()> {
        let Source::File(path, _) = source else { return Ok(()) };
        let failed = self.failed.0.borrow().clone();
        for (task, _) in failed.into_iter().filter(|(_, extent)| matches!(extent, Extent::Whole)) {
            let writer = self.plan.task(task);
            if whole.run.writes(writer, whole.run.fill_path(path).await?.0.into()).await? {
                return Err(missing(format_args!("Its inputFile is the outputFile of"), writer));
            }
        }
        Ok(())
    }

    /// `shared` is what the items of the loop `whole` are shown.
    pub async fn flaws(
        &self,
        whole: &WorkItem<'_>,
        items: &Items,
        shared: &Context,
    ) -> Result<InheritedFlaws<'a>> {
        let skip_on_failure = self.plan.node(whole.task.id).skip_on_failure;
        let (failed, mut flaws) = (self.failed.0.borrow().clone(), InheritedFlaws::default());
        for (id, extent) in failed {
            let task = self.plan.task(id);
            let Extent::Items(flawed) = extent else {
                flaws.is_shared |= whole.degraded && skip_on_failure;
                continue;
            };
            let shown =
                shared.earlier.iter().find(|earlier| earlier.task == id).map(|earlier| &earlier.output);
            if matches!(shown, Some(Output::Items(partner)) if partner.source == items.id) {
                // `pair` has refused the items that cannot go without their partner.
                flaws.loops.push((&task.name, flawed, false));
            } else if items.are_written_by(whole.run, task).await? {
                // A handler is given failed rows too, since it can read their status.
                flaws.loops.push((
                    &task.name,
                    flawed.in_file().into(),
                    !skip_on_failure && whole.task.asks_a_model(),
                ));
            } else {
                flaws.is_shared |= whole.degraded && (shown.is_some() || whole.task.has_handler());
            }
        }
        Ok(flaws)
    }

    /// `error` says that a loop has a slot which nothing fills.
    pub fn explain_slot(&self, error: Error) -> Error {
        let Some(task) = self.possible_publisher() else { return error };
        let message = format!("{error} It may be a variable from \"{}\", which failed.", task.name);
        Error::new(Code::DependencyFailed, message)
    }
}
