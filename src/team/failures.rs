//! What a run's failures add up to: warnings, a status, and whether `start()` rejects.

use std::collections::HashMap;

use super::outcome::TaskFailure;
use super::plan::Plan;
use super::scheduler::Scheduler;
use crate::core::error::Error;
use crate::core::ids::{TaskId, TaskRunId};
use crate::host::WorkId;
use crate::task::Run;

/// Past this many, warnings only bury each other. The report has every failure.
const MOST_WARNINGS: usize = 10;

pub struct Failures<'a> {
    plan: &'a Plan,
    run: &'a Run,
    /// For each failed task run, the task run where the trouble began.
    origins: HashMap<TaskRunId, TaskRunId>,
    troubles: HashMap<TaskRunId, (WorkId, TaskFailure)>,
    warnings: usize,
}

pub struct Verdict {
    pub failed: bool,
    /// The failure that makes `start()` reject.
    pub rejection: Option<WorkId>,
}

impl<'a> Failures<'a> {
    pub fn new(plan: &'a Plan, run: &'a Run) -> Self {
        Self { plan, run, origins: HashMap::new(), troubles: HashMap::new(), warnings: 0 }
    }

    pub fn add(&mut self, task_run: TaskRunId, task: TaskId, trouble: TaskFailure) {
        let rejects = trouble.rejects(self.plan.task(task));
        self.origins.insert(task_run, task_run);
        self.troubles.insert(task_run, (WorkId { task_run, task, item: trouble.item }, trouble));
        if !rejects {
            self.warn_of(task_run);
        }
    }

    /// Notes that `task_run` could not run for want of `by`.
    pub fn add_blocked(&mut self, task_run: TaskRunId, by: TaskRunId) {
        self.origins.insert(task_run, self.origins.get(&by).copied().unwrap_or(by));
    }

    /// A failure that would reject is only warned of if the user had planned for it.
    pub fn conclude(mut self, scheduler: &Scheduler, order: &[TaskRunId]) -> Verdict {
        let mut verdict = Verdict { failed: false, rejection: None };
        for &task_run in order {
            let Some(&origin) = self.origins.get(&task_run) else { continue };
            let rejects =
                |(work_id, trouble): &&(WorkId, TaskFailure)| trouble.rejects(self.plan.task(work_id.task));
            let rejection = self.troubles.get(&origin).filter(rejects).map(|(work_id, _)| *work_id);
            if !scheduler.is_absorbed(task_run) {
                verdict = Verdict { failed: true, rejection: verdict.rejection.or(rejection) };
            } else if rejection.is_some() && origin == task_run {
                self.warn_of(task_run);
            }
        }
        if self.warnings > MOST_WARNINGS {
            self.run.warn_of_failure(format!(
                "{} more tasks failed. team.run() reports them all.",
                self.warnings - MOST_WARNINGS
            ));
        }
        verdict
    }

    /// For an inner run: the first failure that nobody planned for. Those that were planned for go into `faults`.
    pub fn of_steps(
        &self,
        scheduler: &Scheduler,
        order: &[TaskRunId],
        faults: &mut Vec<String>,
    ) -> Option<Error> {
        let mut first = None;
        for task_run in order {
            let Some(origin) = self.origins.get(task_run) else { continue };
            let Some((work_id, TaskFailure { error, item })) = self.troubles.get(origin) else { continue };
            let error = self.plan.task(work_id.task).as_step_error(*item, error.clone());
            if !scheduler.is_absorbed(*task_run) {
                first.get_or_insert(error);
            } else if origin == task_run {
                faults.push(error.message);
            }
        }
        first
    }

    /// A loop gives its own summary of its items.
    fn warn_of(&mut self, task_run: TaskRunId) {
        let Some((work_id, TaskFailure { error, item: None })) = self.troubles.get(&task_run) else { return };
        self.warnings += 1;
        if self.warnings <= MOST_WARNINGS {
            self.run
                .warn_of_failure(format!("Task \"{}\" failed: {error}", self.plan.task(work_id.task).name));
        }
    }
}
