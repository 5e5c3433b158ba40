//! One run of a team: starts what the scheduler releases and feeds the outcomes back.

use std::cell::Cell;
use std::rc::Rc;

use serde::Serialize;

use super::failures::Failures;
use super::graph::OnError;
use super::plan::Plan;
use super::pool::{Event, Pool};
use super::scheduler::{Released, Scheduler, Verdict};
use crate::agent::Scope;
use crate::error::{Error, Result};
use crate::host::{Details, Message, Record, TaskStatus, Usage};
use crate::task::{Context, Earlier, Run, RunInput, Unit};

/// How a run ended.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum RunStatus {
    Completed,
    Stopped,
    Failed,
    Cancelled,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct RunEnd {
    status: RunStatus,
    /// The visits, as the report lists them.
    order: Vec<usize>,
    usage: Usage,
    /// The visit whose failure makes `start()` reject.
    rejection: Option<usize>,
}

pub async fn run(plan: Rc<Plan>, scope: Scope, input: RunInput) -> RunEnd {
    let run = Run { scope, input, stopped: Cell::new(false) };
    let mut driver = Driver {
        plan: &plan,
        run: &run,
        scheduler: Scheduler::new(&plan.nodes, &plan.sequence),
        outputs: Vec::with_capacity(plan.tasks.len()),
        failures: Failures::default(),
    };
    let cancelled = run.host().unless_cancelled(driver.drive()).await.is_none();
    driver.conclude(cancelled)
}

struct Driver<'a> {
    plan: &'a Plan,
    run: &'a Run,
    scheduler: Scheduler<'a>,
    /// By visit.
    outputs: Vec<Option<Rc<str>>>,
    failures: Failures,
}

impl<'a> Driver<'a> {
    async fn drive(&mut self) {
        let mut pool = Pool::new(self.plan.concurrency);
        loop {
            while pool.has_room()
                && !self.run.stopped.get()
                && let Some(released) = self.scheduler.release()
            {
                match self.admit(released) {
                    Some(unit) => {
                        pool.start(async move { (unit.visit, unit.degraded, unit.perform().await) })
                    }
                    None => pool.count_start(),
                }
            }
            match pool.event().await {
                Event::Ended((visit, degraded, outcome)) => self.end(visit, degraded, outcome),
                Event::Room => {}
                Event::Empty => return,
            }
        }
    }

    /// The work of a visit, or `None` if it has ended without any.
    fn admit(&mut self, Released { visit, task, verdict }: Released) -> Option<Unit<'a>> {
        self.outputs.push(None);
        let (status, error) = match verdict {
            Verdict::Run { degraded } => {
                let (task, context) = (&self.plan.tasks[task], self.context(visit));
                return Some(Unit { run: self.run, task, visit, context, degraded });
            }
            Verdict::AlreadyDone => (TaskStatus::Skipped, None),
            Verdict::Blocked { by } => {
                (TaskStatus::Failed, Some(self.failures.add_blocked(self.plan, &self.scheduler, visit, by)))
            }
        };
        self.report_without_work(visit, status, error);
        self.scheduler.end(visit, status);
        None
    }

    fn context(&self, visit: usize) -> Context<'a> {
        let earlier = self.scheduler.shown_to(visit).filter_map(|visit| {
            let name = &self.plan.tasks[self.scheduler.task_of(visit)].name;
            Some(Earlier { visit, name, text: self.outputs[visit].clone()? })
        });
        Context { earlier: earlier.collect(), previous: self.scheduler.previous(visit) }
    }

    fn end(&mut self, visit: usize, degraded: bool, outcome: Result<Rc<str>>) {
        let status = match outcome {
            Ok(output) => {
                self.outputs[visit] = Some(output);
                if degraded { TaskStatus::Degraded } else { TaskStatus::Completed }
            }
            Err(error) => {
                let task = self.scheduler.task_of(visit);
                self.failures.add(self.run.host(), visit, &self.plan.tasks[task].name, error);
                if self.plan.nodes[task].on_error == OnError::Stop {
                    self.run.stopped.set(true);
                }
                TaskStatus::Failed
            }
        };
        self.scheduler.end(visit, status);
    }

    fn report_without_work(&self, visit: usize, status: TaskStatus, error: Option<Error>) {
        self.run.host().tell(Message::Finished(Box::new(Record {
            visit,
            task: self.scheduler.task_of(visit),
            raw: Rc::default(),
            duration_ms: 0.0,
            details: Details { status, error, ..Details::default() },
        })));
    }

    fn conclude(self, cancelled: bool) -> RunEnd {
        if cancelled {
            self.scheduler
                .in_flight()
                .for_each(|visit| self.report_without_work(visit, TaskStatus::Cancelled, None));
        }
        let order = self.scheduler.report_order();
        let verdict = self.failures.conclude(self.run.host(), &self.scheduler, &order);
        let status = if cancelled {
            RunStatus::Cancelled
        } else if verdict.failed {
            RunStatus::Failed
        } else if self.run.stopped.get() {
            RunStatus::Stopped
        } else {
            RunStatus::Completed
        };
        RunEnd { status, order, usage: self.run.scope.usage(), rejection: verdict.rejection }
    }
}
