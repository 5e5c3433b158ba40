//! A task whose work is a team. That team has a run of its own for each work item, and its tasks are called steps.
//!
//! The inner run shares the outer one's context, so its steps are budgeted, stored and reported as any task is.

mod files;
mod keys;
mod payload;
mod run;

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::task::Poll;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

pub use self::files::StepFile;
pub use self::keys::StepKeys;
pub use self::payload::TeamPayload;
pub use self::run::InnerRun;
use super::prepare::Prepared;
use super::{ExecutionState, Executor, Run, Source, Task, WorkItem, is_built_in};
use crate::core::error::{Error, Result};
use crate::core::ids::TaskRunId;
use crate::host::Steps;
use crate::output::Accepted;

/// A plan, which only the layer above can run.
pub trait Runnable {
    fn tasks(&self) -> &[Task];
    fn run(self: Rc<Self>, run: Run) -> LocalBoxFuture<'static, TeamEnd>;
}

pub struct TeamEnd {
    /// The last result, or the failure of a step.
    pub outcome: Result<Rc<str>>,
    /// A JSON object of the results that there are, by step.
    pub fields: Rc<str>,
    /// The steps' task runs, as the report lists them.
    pub order: Vec<TaskRunId>,
}

pub struct InnerTeam {
    plan: Rc<dyn Runnable>,
    /// The names that its steps leave to the outer task's item or variables, and whether nothing else could fill each.
    pub open_names: Vec<(String, bool)>,
}

impl InnerTeam {
    /// `variables` are the names of those that the team starts with.
    pub fn new(plan: Rc<dyn Runnable>, variables: &HashSet<String>) -> Self {
        let may_publish = plan.tasks().iter().any(Task::has_handler);
        let mut open_names = Vec::new();
        for step in plan.tasks() {
            let is_own = |name: &str| {
                is_built_in(name)
                    || step.reference(name).is_some()
                    || step.looping.as_ref().is_some_and(|looping| looping.fills(name))
                    || [name, name.split('.').next().unwrap_or(name)]
                        .iter()
                        .any(|key| variables.contains(*key))
            };
            let has_columns = step.looping.as_ref().is_some_and(|own| matches!(own.source, Source::File(..)));
            let required: Vec<_> = step.slots().filter(|(_, is_required)| *is_required).collect();
            let steps_names =
                step.team.iter().flat_map(|team| &team.open_names).map(|(name, _)| name.clone());
            for name in step.names().chain(steps_names).filter(|name| !is_own(name)) {
                let is_required = !may_publish && !has_columns && required.contains(&(&name, true));
                open_names.push((name, is_required));
            }
        }
        open_names.sort_unstable_by(|one, other| one.0.cmp(&other.0).then(other.1.cmp(&one.1)));
        open_names.dedup_by(|next, first| next.0 == first.0);
        Self { plan, open_names }
    }

    pub fn steps(&self) -> &[Task] {
        self.plan.tasks()
    }
}

impl Task {
    /// The failure of this step, or of an item of it, as its team's.
    pub fn as_step_error(&self, item: Option<usize>, error: Error) -> Error {
        let item = item.map(|index| format!(", item {index}")).unwrap_or_default();
        error.within(format_args!("Step \"{}\"{item}", self.own_name))
    }
}

/// How far the team of a work item has come.
#[derive(Clone, Default)]
pub struct TeamProgress {
    pub keys: Option<Rc<StepKeys>>,
    started: Option<Rc<Started>>,
    pub fields: Option<Rc<str>>,
    pub steps: Option<Steps>,
}

/// Kept through an outage, so that no finished step is done again.
struct Started {
    run: Rc<InnerRun>,
    future: RefCell<LocalBoxFuture<'static, TeamEnd>>,
    end: OnceCell<TeamEnd>,
}

impl Started {
    /// Resolves when the team has ended, or to an error that all of its running steps wait on.
    async fn go_on(&self, retry: bool) -> Result<&TeamEnd> {
        self.run.wake_waiting(retry);
        std::future::poll_fn(|context| {
            if let Some(end) = self.end.get() {
                return Poll::Ready(Ok(end));
            }
            match self.future.borrow_mut().poll_unpin(context) {
                Poll::Ready(end) => Poll::Ready(Ok(self.end.get_or_init(|| end))),
                Poll::Pending => self.run.stalled_by().map_or(Poll::Pending, |error| Poll::Ready(Err(error))),
            }
        })
        .await
    }
}

impl WorkItem<'_> {
    /// Its steps go to `executor`.
    pub(super) async fn run_team(
        &self,
        team: &InnerTeam,
        executor: Executor,
        prepared: &Prepared,
        state: &mut ExecutionState,
    ) -> Result<Accepted> {
        let started = match state.team.as_ref().and_then(|progress| progress.started.clone()) {
            Some(started) => started,
            None => {
                let (run, inner) = self.open_inner_run(executor, prepared, state)?;
                let future = RefCell::new(team.plan.clone().run(run));
                let started = Rc::new(Started { run: inner, future, end: OnceCell::new() });
                state.team.get_or_insert_default().started.insert(started).clone()
            }
        };
        started.run.may_wait.set(state.may_wait);
        let end = started.go_on(true).await?;
        take_stock(&started.run, end, state);
        if started.run.lacks_a_result.get() {
            return Err(Error::internal("a step has no stored result"));
        }
        // A team that could have waited, and has ended all the same, cannot go on.
        let outcome = end
            .outcome
            .clone()
            .map_err(|error| Error { is_final: error.is_final || state.may_wait, ..error });
        outcome.map(Accepted::unchecked)
    }

    /// Lets the steps that wait out an outage fail, since their work item has.
    pub(super) async fn give_up_team(state: &mut ExecutionState) {
        let Some(started) = state.team.as_ref().and_then(|progress| progress.started.clone()) else { return };
        if started.end.get().is_none() {
            started.run.may_wait.set(false);
            if let Ok(end) = started.go_on(false).await {
                take_stock(&started.run, end, state);
            }
        }
    }
}

fn take_stock(run: &InnerRun, end: &TeamEnd, state: &mut ExecutionState) {
    let stats = &mut state.stats;
    (stats.attempts, stats.usage) = (1, stats.usage + run.usage.take());
    stats.tool_faults.append(&mut run.faults.borrow_mut());
    state.resumed = run.is_resumed.get() && end.outcome.is_ok();
    let progress = state.team.get_or_insert_default();
    (progress.fields, progress.steps) = (Some(end.fields.clone()), Some(Steps::Order(end.order.clone())));
}
