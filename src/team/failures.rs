//! What a run's failures add up to: warnings, a status, and whether `start()` rejects.

use std::collections::HashMap;

use super::plan::Plan;
use super::scheduler::Scheduler;
use crate::error::{Code, Error};
use crate::host::Host;

/// Past this many, warnings only bury each other. The report has every failure.
const MOST_WARNINGS: usize = 10;

#[derive(Default)]
pub struct Failures {
    /// For each failed visit, the visit where the trouble began.
    origins: HashMap<usize, usize>,
    /// Why each of those failed, with the task's name.
    errors: HashMap<usize, Error>,
    warnings: usize,
}

pub struct Verdict {
    pub failed: bool,
    /// The visit whose failure makes `start()` reject.
    pub rejection: Option<usize>,
}

impl Failures {
    pub fn add(&mut self, host: &dyn Host, visit: usize, task_name: &str, error: Error) {
        let error = error.within(format_args!("Task \"{task_name}\" failed"));
        if error.code == Code::HandlerFailed {
            self.warn(host, error.message.clone());
        }
        self.origins.insert(visit, visit);
        self.errors.insert(visit, error);
    }

    /// Notes that `visit` could not run for want of `by`, and says so as its error.
    pub fn add_blocked(&mut self, plan: &Plan, scheduler: &Scheduler, visit: usize, by: usize) -> Error {
        self.origins.insert(visit, self.origins.get(&by).copied().unwrap_or(by));
        let name = &plan.tasks[scheduler.task_of(by)].name;
        Error::new(Code::DependencyFailed, format!("It depends on \"{name}\", which failed."))
    }

    /// A handler's failure is the user's own doing and was warned of. Any other must not pass as an
    /// empty answer: it rejects, or is warned of here if the user had planned for it.
    pub fn conclude(mut self, host: &dyn Host, scheduler: &Scheduler, order: &[usize]) -> Verdict {
        let mut verdict = Verdict { failed: false, rejection: None };
        if self.origins.is_empty() {
            return verdict;
        }
        for &visit in order {
            let Some(&origin) = self.origins.get(&visit) else { continue };
            let error = self.errors.get(&origin).filter(|error| error.code != Code::HandlerFailed);
            if !scheduler.is_absorbed(visit) {
                verdict.failed = true;
                verdict.rejection = verdict.rejection.or(error.map(|_| origin));
            } else if let Some(error) = error.filter(|_| origin == visit) {
                self.warn(host, error.message.clone());
            }
        }
        if self.warnings > MOST_WARNINGS {
            host.warn(format!(
                "{} more tasks failed. team.run() reports them all.",
                self.warnings - MOST_WARNINGS
            ));
        }
        verdict
    }

    fn warn(&mut self, host: &dyn Host, text: String) {
        self.warnings += 1;
        if self.warnings <= MOST_WARNINGS {
            host.warn(text);
        }
    }
}
