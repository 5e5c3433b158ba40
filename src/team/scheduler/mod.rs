//! Decides which task is next. A pure state machine: outcomes in, task runs out, with no I/O and no clock.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use super::graph::Node;
use super::routing::{Routes, Walk};
use super::sequence::{Progress, Sequence};
use super::task_runs::TaskRuns;
use crate::core::ids::{TaskId, TaskRunId};
use crate::host::TaskStatus;

/// What decides the order of a team's tasks.
pub enum Flow {
    Fixed(Sequence),
    Routed(Routes),
}

enum Way<'a> {
    Fixed(Progress<'a>),
    Routed(Walk<'a>),
}

/// Within, it counts tasks and task runs from 0. An inner team's ids begin elsewhere.
pub struct Scheduler<'a> {
    first_task: TaskId,
    first_run: TaskRunId,
    nodes: &'a [Node],
    task_runs: TaskRuns<'a>,
    way: Way<'a>,
    repeats: usize,
}

#[derive(Debug, PartialEq)]
pub struct Released {
    pub task_run: TaskRunId,
    pub task: TaskId,
    pub verdict: Verdict,
}

/// Only a task run that is to run is left for the caller to [`Scheduler::end`].
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Run {
        degraded: bool,
    },
    /// Skipped: it has completed before and does not have `rerun`.
    AlreadyDone,
    /// Skipped: its dependencies lie on branches that were not taken.
    Stranded,
    /// Failed: it needs the result of this task run, which failed.
    Blocked {
        by: TaskRunId,
    },
    /// Failed: the walk has gone round too often, most lately by these tasks.
    TooManyRepeats {
        cycle: Vec<TaskId>,
        limit: usize,
    },
}

impl<'a> Scheduler<'a> {
    pub fn new(nodes: &'a [Node], flow: &'a Flow) -> Self {
        let mut task_runs = TaskRuns::new(nodes);
        let way = match flow {
            Flow::Fixed(sequence) => Way::Fixed(Progress::start(sequence, &mut task_runs)),
            Flow::Routed(routes) => Way::Routed(Walk::start(nodes, routes, &mut task_runs)),
        };
        Self { first_task: TaskId(0), first_run: TaskRunId(0), nodes, task_runs, way, repeats: 0 }
    }

    pub fn numbered_from(self, first_task: TaskId, first_run: TaskRunId) -> Self {
        Self { first_task, first_run, ..self }
    }

    /// How many task runs were released before this one.
    pub fn position(&self, task_run: TaskRunId) -> TaskRunId {
        TaskRunId(task_run.0 - self.first_run.0)
    }

    fn id_at(&self, position: TaskRunId) -> TaskRunId {
        TaskRunId(self.first_run.0 + position.0)
    }

    fn task_at(&self, position: TaskRunId) -> TaskId {
        TaskId(self.first_task.0 + self.task_runs.all[position].task)
    }

    /// The next task run that can start.
    pub fn release(&mut self) -> Option<Released> {
        let task_run = self.task_runs.waiting.pop_front()?;
        let (id, verdict) = (self.id_at(task_run), self.judge(task_run, self.task_runs.all[task_run].task));
        match verdict {
            Verdict::Run { .. } => {}
            Verdict::AlreadyDone => self.close(task_run, TaskStatus::Skipped, None),
            Verdict::Stranded => self.close(task_run, TaskStatus::Skipped, Some(0)),
            Verdict::Blocked { .. } => self.end(id, TaskStatus::Failed, 0, false),
            Verdict::TooManyRepeats { .. } => {
                self.make_fatal(id);
                self.close(task_run, TaskStatus::Failed, None);
            }
        }
        Some(Released { task_run: id, task: self.task_at(task_run), verdict })
    }

    /// `incomplete` is for a loop in which some items failed.
    pub fn end(&mut self, task_run: TaskRunId, status: TaskStatus, route: usize, incomplete: bool) {
        let task_run = self.position(task_run);
        let this = &mut self.task_runs.all[task_run];
        this.incomplete = incomplete;
        this.absorbed = self.nodes[this.task].plans_for_failure();
        self.close(task_run, status, Some(route));
    }

    /// The task run just before, if it has a result.
    pub fn previous(&self, task_run: TaskRunId) -> Option<TaskRunId> {
        let previous = self.task_runs.all[self.position(task_run)].previous;
        previous.filter(|&previous| self.task_runs.has_result(previous)).map(|previous| self.id_at(previous))
    }

    /// Whether no task run comes just before it.
    pub fn is_first(&self, task_run: TaskRunId) -> bool {
        self.task_runs.all[self.position(task_run)].previous.is_none()
    }

    /// The latest run of `task` that ran or failed, if it is one of this team's.
    pub fn latest(&self, task: TaskId) -> Option<TaskRunId> {
        let latest = self.task_runs.latest.get(task.0.checked_sub(self.first_task.0)?)?;
        latest.map(|position| self.id_at(position))
    }

    /// The task runs whose results this one is shown, each once. The one just before is among them even if
    /// it failed, so that a loop can tell that its items have no partners.
    pub fn shown_to(&self, task_run: TaskRunId) -> impl Iterator<Item = TaskRunId> {
        let task_run = self.position(task_run);
        let this = &self.task_runs.all[task_run];
        let mut shown = self.retained_by(task_run);
        shown.extend(&this.inputs);
        let previous = this.previous.filter(|previous| !shown.contains(previous));
        // Only an input can be there twice.
        if shown.len() > 1 && !this.inputs.is_empty() {
            let mut is_listed: BTreeMap<TaskRunId, bool> =
                this.inputs.iter().map(|&input| (input, false)).collect();
            shown.retain(|task_run| {
                is_listed.get_mut(task_run).is_none_or(|listed| !std::mem::replace(listed, true))
            });
        }
        let partner = this.previous.filter(|_| !self.nodes[this.task].skip_on_failure);
        let usable = move |&other: &TaskRunId| {
            (self.task_runs.has_result(other) || Some(other) == partner)
                && self.task_runs.all[other].task != this.task
        };
        shown.into_iter().chain(previous).filter(usable).map(|shown| self.id_at(shown))
    }

    /// The task just before, if it failed, and the failed tasks among those that `retainFullContext` shows.
    pub fn failed_before(&self, task_run: TaskRunId) -> (Option<TaskId>, Vec<TaskId>) {
        let failed_task = |other: TaskRunId| {
            let is_latest = self.task_runs.latest[self.task_runs.all[other].task] == Some(other);
            (self.task_runs.has_failed(other) && is_latest).then(|| self.task_at(other))
        };
        let task_run = self.position(task_run);
        let retained = self.retained_by(task_run).into_iter().filter_map(failed_task);
        (self.task_runs.all[task_run].previous.and_then(failed_task), retained.collect())
    }

    fn retained_by(&self, task_run: TaskRunId) -> Vec<TaskRunId> {
        match &self.way {
            _ if !self.nodes[self.task_runs.all[task_run].task].retain_full_context => Vec::new(),
            Way::Fixed(progress) => progress.all_before(task_run),
            Way::Routed(walk) => walk.all_before(task_run, &self.task_runs),
        }
    }

    /// The failure of this task run fails the run, whatever was planned for it.
    pub fn make_fatal(&mut self, task_run: TaskRunId) {
        let task_run = self.position(task_run);
        self.task_runs.all[task_run].fatal = true;
    }

    pub fn task_of(&self, task_run: TaskRunId) -> TaskId {
        self.task_at(self.position(task_run))
    }

    pub fn has_result(&self, task_run: TaskRunId) -> bool {
        self.task_runs.has_result(self.position(task_run))
    }

    pub fn is_absorbed(&self, task_run: TaskRunId) -> bool {
        let this = &self.task_runs.all[self.position(task_run)];
        this.absorbed && !this.fatal
    }

    /// The task runs that were released and have not ended.
    pub fn in_flight(&self) -> impl Iterator<Item = TaskRunId> {
        let released = (0..self.released()).map(TaskRunId);
        released.filter(|&task_run| !self.task_runs.has_ended(task_run)).map(|task_run| self.id_at(task_run))
    }

    /// Every released task run, in an order that does not depend on timing.
    pub fn report_order(&self) -> Vec<TaskRunId> {
        let mut order = match &self.way {
            Way::Fixed(progress) => progress.report_order(),
            Way::Routed(walk) => walk.report_order(&self.task_runs),
        };
        order.retain(|&task_run| task_run.0 < self.released());
        order.iter_mut().for_each(|task_run| *task_run = self.id_at(*task_run));
        order
    }

    /// Task runs are numbered as they are reached and released in the same order.
    fn released(&self) -> usize {
        self.task_runs.all.len() - self.task_runs.waiting.len()
    }

    fn close(&mut self, task_run: TaskRunId, status: TaskStatus, route: Option<usize>) {
        let task = self.task_runs.all[task_run].task;
        self.task_runs.all[task_run].status = Some(status);
        if status != TaskStatus::Skipped {
            self.task_runs.latest[task] = Some(task_run);
        }
        match &mut self.way {
            Way::Fixed(progress) => progress.after_task_run(task_run, &mut self.task_runs),
            Way::Routed(walk) => walk.after_task_run(task_run, route, &mut self.task_runs),
        }
    }

    fn judge(&mut self, task_run: TaskRunId, task: usize) -> Verdict {
        let node = &self.nodes[task];
        let earlier = self.task_runs.latest[task];
        if !node.rerun && earlier.is_some_and(|earlier| self.task_runs.has_result(earlier)) {
            return Verdict::AlreadyDone;
        }
        if let Way::Routed(walk) = &self.way {
            if walk.is_stranded(task, &self.task_runs) {
                return Verdict::Stranded;
            }
            self.repeats += usize::from(earlier.is_some());
            let limit = walk.routes.max_repeats;
            if earlier.is_some() && self.repeats > limit {
                return Verdict::TooManyRepeats {
                    cycle: walk
                        .cycle_of(task_run, &self.task_runs)
                        .into_iter()
                        .map(|task| TaskId(self.first_task.0 + task))
                        .collect(),
                    limit,
                };
            }
        }
        let this = &self.task_runs.all[task_run];
        let flawed: Vec<TaskRunId> =
            this.inputs.iter().copied().filter(|&input| self.task_runs.is_flawed(input)).collect();
        let previous = this.previous.filter(|&previous| self.task_runs.has_result(previous));
        let after_incomplete = previous.is_some_and(|previous| self.task_runs.is_flawed(previous));
        if node.skip_on_failure {
            let previous = previous.filter(|_| after_incomplete);
            flawed.iter().copied().chain(previous).for_each(|input| self.task_runs.absorb(input));
        } else if let Some(&by) = flawed.iter().find(|&&input| self.task_runs.has_failed(input)) {
            return Verdict::Blocked { by: self.id_at(by) };
        }
        Verdict::Run { degraded: after_incomplete || !flawed.is_empty() }
    }
}
