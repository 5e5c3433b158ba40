//! One run of a team: starts what the scheduler releases and feeds the outcomes back.

use std::rc::Rc;

use serde::Serialize;

use super::failures::Failures;
use super::graph::OnError;
use super::looping;
use super::missing::{FailedTasks, Upstream};
use super::outcome::{Outcome, TaskFailure};
use super::plan::Plan;
use super::scheduler::{Flow, Released, Scheduler, Verdict};
use crate::agent::RunContext;
use crate::agent::batch::{BatchMode, Batches};
use crate::agent::budget::{Budget, BudgetSpec};
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::ids::{TaskId, TaskRunId};
use crate::core::usage::{Savings, Usage};
use crate::host::event;
use crate::host::{TaskStatus, WorkId, WorkResult};
use crate::task::pool::{Event, Pool};
use crate::task::{
    Context, Earlier, Executor, KeyState, Output, Run, RunInput, Task, WorkItem, check_cascades,
};

/// How a run ended.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum RunStatus {
    Completed,
    Stopped,
    Failed,
    Cancelled,
    Paused,
    BudgetExceeded,
    AwaitingBatch,
}

impl RunStatus {
    /// Of a run that was interrupted with `code`.
    fn after(code: Code) -> Self {
        match code {
            Code::BudgetExceeded => Self::BudgetExceeded,
            Code::AwaitingBatch => Self::AwaitingBatch,
            Code::BatchCancelled => Self::Cancelled,
            _ => Self::Paused,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct RunEnd {
    status: RunStatus,
    /// The task runs, as the report lists them.
    order: Vec<TaskRunId>,
    usage: Usage,
    saved: Savings,
    /// What the earlier calls of a run in a file cost, if that is known.
    earlier_usd: Option<f64>,
    /// The failure or interruption that makes `start()` reject.
    rejection: Option<WorkId>,
    /// Results were made that could not be stored.
    unstored: Option<Error>,
}

/// Fails only if the run cannot begin.
pub async fn run(plan: Rc<Plan>, mut ctx: RunContext, mut input: RunInput) -> Result<RunEnd> {
    check_cascades(&plan.tasks, 0, input.resume.as_ref().is_some_and(|resume| resume.path.is_none()))?;
    ctx.listening = input.listening;
    ctx.budget = plan.budget.clone().map(|spec| Box::new(Budget::new(spec, None)));
    if plan.tasks.iter().flat_map(crate::task::Task::members).any(|member| member.may_search()) {
        Box::pin(check_web(&plan, &ctx)).await?;
    }
    if let Some(budget) = plan.budget.as_ref().filter(|budget| budget.limits_usd()) {
        Box::pin(check_prices(&plan, budget, &ctx)).await?;
    }
    let batch = input.resume.as_ref().map(|resume| resume.batch).unwrap_or_default();
    if let Some(resume) = input.resume.as_ref().filter(|_| batch == BatchMode::Cancel) {
        Box::pin(super::batch::check_cancel(resume)).await?;
    }
    if input.resume.is_some() && plan.tasks.iter().any(Task::files_answers) {
        Box::pin(Executor::check_new_id(&*ctx.host, &input, &plan.tasks)).await?;
    }
    let mut batch_apis = match batch {
        BatchMode::Off => None,
        _ => Box::pin(ctx.host.unless_cancelled(super::batch::apis(&plan, &*ctx.host))).await.transpose()?,
    };
    let (executor, keys) = match input.resume.take() {
        Some(resume) => Box::pin(Executor::open(&mut ctx, resume, &plan.tasks)).await?,
        None if plan.tasks.iter().any(Task::files_answers) => {
            Box::pin(Executor::without_id(&mut ctx, &input, &plan.tasks)).await?
        }
        None => (Executor::Local, KeyState::default()),
    };
    fit_budget_advice(&mut ctx);
    let mut run = Run::new(ctx, input, executor);
    run.keys = keys.into();
    let failed_tasks = FailedTasks::default();
    let mut driver = Driver::new(&plan, &run, &failed_tasks);
    let batches = Batches::open(&run.ctx, batch)?;
    let driving = async {
        if batch == BatchMode::Off && batches.as_ref().is_some_and(|batches| batches.has_open()) {
            // They serve only to collect batches that no row asks for, so a failure need not stop a live run.
            batch_apis = Box::pin(super::batch::apis(&plan, run.host())).await.ok();
        }
        match &batches {
            Some(batches) => Box::pin(batches.around(&batch_apis.unwrap_or_default(), driver.drive())).await,
            None => driver.drive().await,
        }
    };
    let cancelled = run.host().unless_cancelled(driving).await.is_none();
    let is_over_budget = run.ctx.close();
    if cancelled {
        Box::pin(run.close_dropped_files()).await;
    }
    // Summing up a large run and handing it over each take milliseconds, so the event loop may turn between them.
    background::yield_now().await;
    let mut end = driver.conclude(cancelled, is_over_budget);
    let is_over_budget = matches!(end.status, RunStatus::BudgetExceeded);
    let put_off = batches.and_then(|batches| batches.close(&run.ctx, cancelled, is_over_budget));
    if let Some(code) = put_off.filter(|_| !cancelled && !is_over_budget) {
        end.status = RunStatus::after(code);
    }
    background::yield_now().await;
    if let Some(journal) = run.ctx.journal.as_deref() {
        end.earlier_usd = journal.file().map_or(Some(0.0), |file| file.earlier_usd);
        let status = serde_json::json!(end.status).as_str().unwrap_or_default().to_owned();
        let is_over = match end.status {
            RunStatus::Completed | RunStatus::Stopped => true,
            // A job that overwrites is run again for new answers, and one row that always fails must not freeze them.
            RunStatus::Failed => run.files.are_overwritten.get() == Some(true),
            _ => false,
        };
        if let Err(error) = journal.close(status, is_over).await {
            end = RunEnd { status: RunStatus::Failed, unstored: Some(error), ..end };
        }
    }
    Ok(end)
}

fn fit_budget_advice(ctx: &mut RunContext) {
    let outer = ctx.storing_run();
    let advice = match &outer.as_ref().map_or(&*ctx, |outer| &outer.ctx).journal {
        None => "Raise it. Nothing is stored without a runId, so another run starts over.",
        Some(journal) if journal.is_temporary() => {
            "Run the same program again, still with no runId, to go on."
        }
        Some(_) => return,
    };
    ctx.budget.iter_mut().for_each(|budget| budget.advice = advice);
}

/// So that a run does not pay for its first tasks only to be refused a later one.
async fn check_prices(plan: &Plan, budget: &BudgetSpec, ctx: &RunContext) -> Result<()> {
    for member in crate::task::with_steps(&plan.tasks).iter().filter_map(|task| task.member.as_ref()) {
        // With prices of the user's, a task's own model fails that task. A fallback would show only in an outage.
        let models = member.all_models().skip(usize::from(!budget.rests_on_table()));
        for model in models.chain(member.advisers().map(|adviser| &*adviser.model)) {
            // A model that cannot be reached fails its own task.
            let Ok(model) = model.connect(&*ctx.host).await else { continue };
            budget.check_price(model.model_name(), ctx.price(&member.agent, model).as_deref())?;
        }
    }
    Ok(())
}

async fn check_web(plan: &Plan, ctx: &RunContext) -> Result<()> {
    for task in crate::task::with_steps(&plan.tasks) {
        let Some(member) = &task.member else { continue };
        let checked = member.check_web(&task.tools, &*ctx.host).await;
        checked.map_err(|error| error.within(format_args!("Task \"{}\"", task.name)))?;
    }
    Ok(())
}

pub(super) struct Driver<'a> {
    plan: &'a Plan,
    run: &'a Run,
    pub scheduler: Scheduler<'a>,
    /// By task run.
    outputs: Vec<Option<Output>>,
    failures: Failures<'a>,
    failed_tasks: &'a FailedTasks,
    /// Why the run cannot finish in this call, and where that was found.
    interruption: Option<(RunStatus, WorkId, Error)>,
}

impl<'a> Driver<'a> {
    pub fn new(plan: &'a Plan, run: &'a Run, failed_tasks: &'a FailedTasks) -> Self {
        Self {
            plan,
            run,
            scheduler: plan.scheduler(run.first_run()),
            outputs: Vec::with_capacity(plan.tasks.len()),
            failures: Failures::new(plan, run),
            failed_tasks,
            interruption: None,
        }
    }

    pub async fn drive(&mut self) {
        let mut pool = Pool::new(self.plan.concurrency, self.run.host());
        loop {
            while pool.has_room()
                && !self.run.stopped.get()
                && let Some(released) = self.scheduler.release()
            {
                match self.admit(released) {
                    Some(work) => pool.start(perform(self.upstream_of(work.task_run), work)),
                    None => pool.count_start(),
                }
            }
            match pool.event().await {
                Event::Ended((task_run, outcome)) => self.end(task_run, outcome),
                Event::Room => {}
                Event::Empty => return,
            }
        }
    }

    /// The work of a task run, or `None` if it has ended without any.
    fn admit(&mut self, Released { task_run, task, verdict }: Released) -> Option<WorkItem<'a>> {
        self.outputs.push(None);
        let name = |task: TaskId| self.plan.task(task).name.as_str();
        let error = match verdict {
            Verdict::Run { degraded } => {
                let (task, context) = (self.plan.task(task), self.context(task_run));
                return Some(WorkItem {
                    run: self.run,
                    task,
                    task_run,
                    item: None,
                    context,
                    degraded,
                    fields: None,
                });
            }
            Verdict::AlreadyDone if matches!(self.plan.flow, Flow::Routed(_)) => {
                let why =
                    "it has run already, so the route back to it ends here. Set rerun: true to run it again";
                self.run.host().warn(format!("Task \"{}\": {why}.", name(task)));
                None
            }
            Verdict::AlreadyDone | Verdict::Stranded => None,
            Verdict::Blocked { by } => {
                self.failures.add_blocked(task_run, by);
                self.failed_tasks.add(task);
                self.stop_if_asked(task);
                let message =
                    format!("It depends on \"{}\", which failed.", name(self.scheduler.task_of(by)));
                Some(Error::new(Code::DependencyFailed, message))
            }
            Verdict::TooManyRepeats { cycle, limit } => {
                let cycle: Vec<&str> = cycle.into_iter().chain([task]).map(name).collect();
                let message = format!(
                    "The run made more than maxSteps ({limit}) repeat visits, in the cycle {}. Give it a way out, or raise maxSteps.",
                    cycle.join(" → ")
                );
                let error = Error::new(Code::MaxSteps, message);
                self.failures.add(task_run, task, TaskFailure { error: error.clone(), item: None });
                Some(error)
            }
        };
        self.report_without_work(
            task_run,
            if error.is_some() { TaskStatus::Failed } else { TaskStatus::Skipped },
            error,
        );
        None
    }

    fn context(&self, task_run: TaskRunId) -> Context {
        let shown = self.scheduler.shown_to(task_run);
        let mut earlier = Vec::with_capacity(shown.size_hint().1.unwrap_or_default());
        earlier.extend(shown.filter_map(|task_run| {
            Some(Earlier::new(task_run, self.task_of(task_run), self.output_of(task_run)?.clone()))
        }));
        let mut context = Context { earlier, previous: self.scheduler.previous(task_run) };
        let (task, outer) = (self.task_of(task_run), self.run.inner.as_ref().map(|run| &run.context));
        context.follow(outer.filter(|_| self.scheduler.is_first(task_run)));
        self.plan.add_named(task, &mut context, outer, |named| {
            let (task_run, output) = self.latest_result(named)?;
            Some(Earlier::new(task_run, self.plan.task(named), output.clone()))
        });
        context
    }

    pub fn task_of(&self, task_run: TaskRunId) -> &'a Task {
        self.plan.task(self.scheduler.task_of(task_run))
    }

    pub fn output_of(&self, task_run: TaskRunId) -> Option<&Output> {
        self.outputs[self.scheduler.position(task_run)].as_ref()
    }

    /// `None` if the task's latest run failed.
    pub fn latest_result(&self, task: TaskId) -> Option<(TaskRunId, &Output)> {
        let task_run = self.scheduler.latest(task)?;
        Some((task_run, self.output_of(task_run)?))
    }

    /// Why an inner run has no result.
    pub fn failure(&self, order: &[TaskRunId]) -> Option<Error> {
        let failure =
            self.failures.of_steps(&self.scheduler, order, &mut self.run.inner.as_ref()?.faults.borrow_mut());
        let interruption = self.interruption.clone();
        interruption.map(|(_, at, error)| self.plan.task(at.task).as_step_error(None, error)).or(failure)
    }

    fn upstream_of(&self, task_run: TaskRunId) -> Upstream<'a> {
        let (previous, retained) = if self.failed_tasks.is_empty() {
            Default::default()
        } else {
            self.scheduler.failed_before(task_run)
        };
        Upstream { plan: self.plan, failed: self.failed_tasks, previous, retained }
    }

    fn end(&mut self, task_run: TaskRunId, outcome: Outcome) {
        self.failed_tasks.update(self.scheduler.task_of(task_run), &outcome);
        let Outcome { status, output, route, trouble, broke_off, .. } = outcome;
        if let Some(trouble) = trouble.as_ref().filter(|trouble| trouble.error.code.is_interruption()) {
            return self.interrupt(task_run, trouble.error.clone());
        }
        if broke_off {
            self.scheduler.make_fatal(task_run);
        }
        self.scheduler.end(task_run, status, route, output.is_some() && trouble.is_some());
        self.announce_route(task_run, status, route);
        self.outputs[self.scheduler.position(task_run)] = output;
        if let Some(trouble) = trouble {
            let task = self.scheduler.task_of(task_run);
            self.failures.add(task_run, task, trouble);
            self.stop_if_asked(task);
        }
    }

    fn announce_route(&self, task_run: TaskRunId, status: TaskStatus, route: usize) {
        let task = self.scheduler.task_of(task_run);
        if let Some(to) =
            self.plan.node(task).routes.get(route).filter(|_| status.has_result() && !self.run.stopped.get())
        {
            self.run.ctx.emit(Some(WorkId { task_run, task, item: None }), || event::EngineEvent::Route {
                to: to.iter().map(|&at| self.plan.tasks[at].id).collect(),
            });
        }
    }

    /// The task run never ends, so nothing that waits for it starts.
    fn interrupt(&mut self, task_run: TaskRunId, error: Error) {
        let work_id = WorkId { task_run, task: self.scheduler.task_of(task_run), item: None };
        let status = RunStatus::after(error.code);
        self.interruption.take_if(|(known, ..)| {
            matches!(
                (known, status),
                (RunStatus::Paused | RunStatus::AwaitingBatch, RunStatus::BudgetExceeded)
            )
        });
        self.interruption.get_or_insert((status, work_id, error));
    }

    fn stop_if_asked(&self, failed_task: TaskId) {
        let node = self.plan.node(failed_task);
        // A failure fails a whole inner run, so its later steps would be paid for in vain.
        let is_in_vain = self.run.inner.is_some()
            && !node.plans_for_failure()
            && !self.plan.nodes.iter().any(|node| node.skip_on_failure);
        if node.on_error == OnError::Stop || is_in_vain {
            self.run.stop();
        }
    }

    fn report_without_work(&self, task_run: TaskRunId, status: TaskStatus, error: Option<Error>) {
        let work_id = WorkId { task_run, task: self.scheduler.task_of(task_run), item: None };
        self.run.report(work_id, WorkResult { status, error, ..WorkResult::default() });
    }

    fn conclude(self, cancelled: bool, is_over_budget: bool) -> RunEnd {
        if cancelled {
            self.scheduler
                .in_flight()
                .for_each(|task_run| self.report_without_work(task_run, TaskStatus::Cancelled, None));
        }
        let order = self.scheduler.report_order();
        let verdict = self.failures.conclude(&self.scheduler, &order);
        let status = if cancelled {
            RunStatus::Cancelled
        } else if is_over_budget {
            RunStatus::BudgetExceeded
        } else if let Some((status, ..)) = self.interruption {
            status
        } else if verdict.failed {
            RunStatus::Failed
        } else if self.run.stopped.get() {
            RunStatus::Stopped
        } else {
            RunStatus::Completed
        };
        RunEnd {
            status,
            order,
            usage: self.run.ctx.usage(),
            saved: self.run.ctx.usage().saved,
            earlier_usd: Some(0.0),
            rejection: self.interruption.map(|(_, work_id, _)| work_id).or(verdict.rejection),
            unstored: None,
        }
    }
}

async fn perform(upstream: Upstream<'_>, mut work: WorkItem<'_>) -> (TaskRunId, Outcome) {
    let task = work.task;
    if let Some(looping) = &task.looping {
        work.run.ctx.emit(Some(work.id()), || event::EngineEvent::TaskStart);
        if task.reduce().is_some() {
            return (work.task_run, Box::pin(looping::reduce::run(&mut work, looping, &upstream)).await);
        }
        return (work.task_run, Box::pin(looping::run(&mut work, looping, &upstream)).await);
    }
    if task.member.is_some() && !upstream.failed.is_empty() {
        let check = Box::pin(upstream.check_slots(&work)).await;
        if let Err(error) = upstream.enforce(&mut work, check) {
            work.run.report(work.id(), WorkResult::failed(error.clone()));
            return (work.task_run, Outcome::failed(error));
        }
    }
    let outcome = work.perform().await.map_or_else(Outcome::failed, |(output, route)| {
        Outcome::new(TaskStatus::with_result(work.degraded), Some(output), route)
    });
    (work.task_run, outcome)
}
