//! One task's pipeline, from its start hooks to its completion hooks.
//!
//! A work item is prepared (`prepare`), done by the run's executor (`executors`), and finished.
//! The rerun gate and the dependency check come before it, in the scheduler.

mod account;
mod branch;
mod cascade;
mod context;
mod definition;
mod executors;
mod former;
mod inner_team;
mod input_files;
mod item;
mod job_payload;
mod job_result;
mod keys;
mod layout;
mod output_file;
mod paths;
pub mod pool;
mod prepare;
mod prompt;
mod reduce;
mod reference;
mod roster;
mod run;
mod shared_prompt;
mod stored_answer;
mod variables;

use std::cell::OnceCell;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::future::OptionFuture;
use serde_json::json;

pub use self::branch::Branch;
pub use self::cascade::{Arrivals, CascadeOption, Classes, Stage, Ticket, check_cascades, undecided};
pub use self::context::{Context, Earlier, FileOutput, ItemOutputs, Output, SourceId};
pub use self::definition::{Approval, Task, WorkSpec, with_steps};
use self::executors::Effects;
pub use self::executors::{Attempt, Ended, Executor, Held, Kept, stand_in_for};
pub use self::inner_team::{InnerRun, InnerTeam, Runnable, TeamEnd};
use self::inner_team::{TeamPayload, TeamProgress};
pub use self::item::{Globs, Item, ItemValue, Loop, Sampled, Source};
pub use self::job_payload::JobPayload;
pub use self::job_result::JobResult;
pub use self::keys::KeyState;
use self::keys::Keys;
pub use self::output_file::{LoopFile, OutputFile};
use self::prepare::{Inputs, Prepared};
pub use self::prompt::is_built_in;
pub use self::reduce::{Batch, GROUP_SLOT, GroupBy, Reduce, Reducer};
pub use self::reference::{Reference, field_of};
pub use self::run::{Resume, Run, RunInput};
use self::shared_prompt::SharedPrompt;
pub use self::variables::Variables;
use crate::agent::approval::Checkpoint;
use crate::agent::nested::HooksUnderWay;
use crate::agent::{CallStats, replay};
use crate::core::error::{Code, Error, Result};
use crate::core::ids::TaskRunId;
use crate::core::key::Key;
use crate::core::usage::Usage;
use crate::host::event::EngineEvent;
use crate::host::{
    CallSite, Gate, Host, HostMessage, HostRequest, PackedPrompt, Parsed, Record, TaskStatus, WorkId,
    WorkResult, request,
};
use crate::output::Accepted;

/// One piece of work: a run of a task, or one item of a loop.
pub struct WorkItem<'a> {
    pub run: &'a Run,
    pub task: &'a Task,
    pub task_run: TaskRunId,
    pub item: Option<Item>,
    pub context: Context,
    /// An input failed, and the task goes ahead without it.
    pub degraded: bool,
    /// Once its team has ended: a JSON object of the results that there are, by step.
    pub fields: Option<Rc<str>>,
}

/// What is reported of a work item besides its result.
#[derive(Clone)]
pub struct ExecutionState {
    started: Instant,
    /// How long a worker took over it.
    took: Option<Duration>,
    pub stats: CallStats,
    prompt: Option<Rc<str>>,
    shared_prompt: OnceCell<Option<Box<SharedPrompt>>>,
    ran_start_hooks: bool,
    keys: Option<Box<Keys>>,
    /// The result is from an earlier call of the same run.
    resumed: bool,
    /// The record that it came from.
    replayed: Option<i64>,
    /// Kept while it is on a worker, or may have to be tried again after an outage.
    prepared: Option<Box<Prepared>>,
    skips_memory: bool,
    effects: Effects,
    team: Option<Box<TeamProgress>>,
    /// A loop will try it again if it meets an outage.
    may_wait: bool,
    /// Its place among the rows of its task's cascade.
    ticket: Option<Rc<Ticket>>,
    /// The cascade's answer, which is used in place of the model's.
    learnt: Option<Rc<str>>,
}

/// A result whose hooks wait for their turn. It is reported without them if the run is cancelled.
struct Unsent<'a>(&'a dyn Host, Option<HostMessage>);

impl Drop for Unsent<'_> {
    fn drop(&mut self) {
        self.1.take().into_iter().for_each(|finished| self.0.tell(finished));
    }
}

impl ExecutionState {
    pub fn key(&self) -> Option<Key> {
        self.keys.as_ref().map(|keys| keys.record)
    }

    fn keys(&self) -> Result<Keys> {
        self.keys.as_deref().copied().ok_or_else(|| Error::internal("it has no keys"))
    }

    fn fields(&self) -> Option<Rc<str>> {
        self.team.as_ref()?.fields.clone()
    }

    /// A result that was made without a tool that failed is tried again on resume.
    fn is_final(&self) -> bool {
        self.stats.tool_faults.is_empty()
    }
}

impl WorkItem<'_> {
    /// Resolves to the result and the route that it picks.
    pub async fn perform(&mut self) -> Result<(Output, usize)> {
        let mut state = self.begin().await;
        let outcome = async {
            let variables = self.variables().await?;
            self.check_slots(&variables)?;
            let mut accepted = match &self.task.output_file {
                Some(output) => Box::pin(self.produce_into(output, &variables, &mut state)).await?,
                None => self.produce(&variables, &mut state).await?,
            };
            if matches!(self.task.branch.as_deref(), Some(Branch::When(_))) && !self.run.stopped.get() {
                let output = Output::new(accepted.raw.clone(), state.fields());
                accepted.route = Box::pin(self.route_after(&output, accepted.parsed)).await?;
            }
            Ok(accepted)
        }
        .await;
        self.finish(&outcome, &mut state).await;
        outcome.map(|accepted| (Output::new(accepted.raw, self.fields.take()), accepted.route))
    }

    /// In a row, a slot that nothing fills would spoil every prompt. Elsewhere it may be meant as text.
    fn check_slots(&self, variables: &Variables) -> Result<()> {
        let Some(slot) = self.task.member.as_ref().and_then(|_| self.unknown_slots(variables).next()) else {
            return Ok(());
        };
        if let Some(Item { looping, value, .. }) = self.items().next() {
            if matches!(value, ItemValue::Listed(_)) && looping.field(slot).is_none() {
                return Err(looping.no_such_variable(slot));
            }
            let message = format!("{{{{{slot}}}}} is no field of the item, no variable and no result.");
            return Err(Error::new(Code::BadVariable, message));
        }
        let name = &self.task.name;
        self.run
            .host()
            .warn(format!("Task \"{name}\": {{{{{slot}}}}} is no variable, so it is sent as written."));
        Ok(())
    }

    async fn begin(&self) -> ExecutionState {
        if !self.run.executor.only_looks_up() {
            self.run.ctx.emit(Some(self.id()), || EngineEvent::TaskStart);
        }
        let mut state = self.new_state();
        if self.run.executor.starts_at_once() {
            self.run_start_hooks(&mut state).await;
        }
        state
    }

    pub fn new_state(&self) -> ExecutionState {
        ExecutionState {
            started: Instant::now(),
            took: None,
            stats: CallStats { work_id: Some(self.id()), ..CallStats::default() },
            prompt: None,
            // Of the processes that share a run, only its leader keeps prompts.
            shared_prompt: if self.run.ctx.is_shared { None.into() } else { OnceCell::new() },
            ran_start_hooks: false,
            keys: None,
            resumed: false,
            replayed: None,
            prepared: None,
            skips_memory: false,
            effects: Effects::default(),
            team: None,
            may_wait: false,
            ticket: None,
            learnt: None,
        }
    }

    async fn run_start_hooks(&self, state: &mut ExecutionState) {
        let outer = self.run.inner.as_ref().map(|run| run.unstarted.take()).unwrap_or_default();
        let is_due = self.task.start_hooks
            && !self.is_partial()
            && !std::mem::replace(&mut state.ran_start_hooks, true);
        for task in outer.into_iter().chain(is_due.then_some(self.task.id)) {
            let _at_work = self.run.inner.as_ref().map(|run| run.at_work());
            let _permit = Gate::enter_step(task).await;
            let hooks = pin!(async { self.run.host().query(request::Starting { task }).await });
            self.call_site(state).around(hooks).await;
            state.started = Instant::now();
        }
    }

    pub async fn variables(&self) -> Result<Variables> {
        let mut paths = self.run.input.paths_in(self.task.templates());
        if let Some((team, _)) = self.task.team.as_ref().zip(self.task.looping.as_ref()) {
            paths.extend(
                team.open_names.iter().filter(|(_, is_required)| *is_required).map(|(name, _)| name.clone()),
            );
        }
        paths.retain(|path| self.run.input.keys.contains(path) || self.item_slot(path).is_none());
        Variables::fetch(self.run, paths).await
    }

    pub async fn produce(&self, variables: &Variables, state: &mut ExecutionState) -> Result<Accepted> {
        match &self.run.inner {
            None => self.attempt(variables, state).await,
            Some(row) => Box::pin(row.produce(self, variables, state)).await,
        }
    }

    async fn attempt(&self, variables: &Variables, state: &mut ExecutionState) -> Result<Accepted> {
        let mut prepared = match state.prepared.take() {
            Some(prepared) => *prepared,
            None => self.prepare(variables, state).await?,
        };
        let outcome = match &self.task.cascade {
            None => self.run.executor.execute(self, &mut prepared, state).await,
            Some(option) => Box::pin(self.execute_in_cascade(option, &mut prepared, state)).await,
        };
        match &outcome {
            Ok(accepted) if self.task.recall.is_some() => Box::pin(self.remember(accepted, state)).await?,
            Err(error) if error.suggests_outage() || error.code == Code::AwaitingCascade => {
                state.prepared = Some(prepared.into())
            }
            _ => {}
        }
        outcome
    }

    async fn remember(&self, accepted: &Accepted, state: &ExecutionState) -> Result<()> {
        let is_new = !(state.stats.cached || state.resumed || state.skips_memory || self.is_partial());
        let Some(recall) = self.task.recall.as_ref().filter(|_| is_new) else {
            return Ok(());
        };
        recall.remember(self.run.host(), &accepted.raw, "assistant", json!({ "task": self.task.name })).await
    }

    /// The route that the task's `when` picks, or its only one.
    pub async fn route_after(&self, output: &Output, parsed: Option<Parsed>) -> Result<usize> {
        match self.task.branch.as_deref() {
            Some(Branch::When(condition)) => branch::judge(self, condition, output, parsed).await,
            _ => Ok(0),
        }
    }

    pub async fn finish(&mut self, outcome: &Result<Accepted>, state: &mut ExecutionState) {
        let runs_hooks = self.run.executor.runs_completion_hooks(self);
        self.report(outcome, state, runs_hooks).await;
    }

    /// Resolves to what its completion hooks spent.
    async fn report(
        &mut self,
        outcome: &Result<Accepted>,
        state: &mut ExecutionState,
        runs_hooks: bool,
    ) -> Usage {
        if state.team.is_some() {
            Box::pin(Self::give_up_team(state)).await;
            self.fields = state.fields();
        }
        if !self.run.reports(outcome.as_ref().err()) {
            return Usage::default();
        }
        // A start hook may have called agents for work that never began.
        let _ = self.run.ctx.settle_nested(&mut state.stats);
        self.run.ctx.recent_steps.forget(self.id());
        self.degraded |= !state.is_final();
        self.run.executor.record(self, outcome, state);
        self.run.inner.iter().for_each(|run| run.add(self, state));
        let ExecutionState { started, resumed, took, .. } = *state;
        let accepted = outcome.as_ref().ok();
        accepted.inspect(|_| self.note_answered_by(state));
        if let (Some(_), Some(sources), Some(item), Some(_)) =
            (accepted, &state.effects.sources, &self.item, &self.task.output_file)
        {
            self.run
                .files
                .sources
                .borrow_mut()
                .insert((self.task_run, item.index), json!(sources).to_string());
        }
        let details = WorkResult {
            parsed: accepted.and_then(|accepted| accepted.parsed),
            ..self.result(outcome.as_ref().err(), state, |shared| self.run.prompts.for_host(shared))
        };
        let finished = HostMessage::Finished(Box::new(Record {
            work_id: self.id(),
            raw: accepted.map(|accepted| accepted.raw.clone()).unwrap_or_default(),
            start_ms: (started - self.run.started).as_secs_f64() * 1e3,
            duration_ms: took.unwrap_or_else(|| started.elapsed()).as_secs_f64() * 1e3,
            details,
        }));
        // The host runs the completion hooks before it answers.
        if let Some(accepted) =
            accepted.filter(|_| self.task.complete_hooks && runs_hooks && !self.is_partial())
        {
            let are_stored = self.run.executor.stores_hooks();
            let keys = state.keys.as_ref().filter(|_| are_stored);
            let at = keys.map(|keys| Checkpoint { key: keys.hooks(), work_id: self.id() });
            let were_refused = matches!(replay::find(&self.run.ctx, at), Ok(Some(true)));
            if !(resumed && are_stored) || were_refused {
                return Box::pin(self.run_completion_hooks(&accepted.raw, finished, at, were_refused)).await;
            }
        }
        self.run.host().tell(finished);
        Usage::default()
    }

    /// If the budget refuses a call that they make, that is stored `at`, and a resumed run calls them again.
    async fn run_completion_hooks(
        &self,
        raw: &Rc<str>,
        finished: HostMessage,
        at: Option<Checkpoint>,
        were_refused: bool,
    ) -> Usage {
        let (work_id, host) = (self.id(), self.run.host());
        let site = CallSite { key: at.map(|at| at.key), ..CallSite::of(work_id) };
        let _under_way = HooksUnderWay(&self.run.ctx, at);
        let _at_work = self.run.inner.as_ref().map(|run| run.at_work());
        // The result is stored already, so hooks that have to wait are marked as due in case the run ends first.
        let are_due = were_refused || (Gate::is_full() && replay::store(&self.run.ctx, at, &true).is_ok());
        let mut unsent = Unsent(host, Some(finished));
        let hooks = async {
            let _permit = Gate::enter().await;
            OptionFuture::from(unsent.1.take().map(|finished| host.ask(finished))).await
        };
        site.around(pin!(self.await_hooks(raw, hooks))).await;
        let mut stats = CallStats { work_id: Some(work_id), ..CallStats::default() };
        // The result stands, and the run remembers a refusal.
        let are_refused = self.run.ctx.settle_nested(&mut stats).is_err();
        if are_refused != are_due {
            // A boolean always has a JSON form.
            let _ = replay::store(&self.run.ctx, at, &are_refused);
        }
        self.run.ctx.recent_steps.forget(work_id);
        if stats.usage.requests > 0 {
            self.run.inner.iter().for_each(|run| run.spend(stats.usage));
            host.notify(HostRequest::HookUsage { work_id, usage: stats.usage });
        }
        stats.usage
    }

    fn call_site(&self, state: &ExecutionState) -> CallSite {
        CallSite { key: state.keys.as_ref().map(|keys| keys.nested_calls()), ..CallSite::of(self.id()) }
    }

    /// `pack` gives a long prompt as pieces of an earlier one, in the form that its reader needs.
    fn result(
        &self,
        error: Option<&Error>,
        state: &ExecutionState,
        pack: impl FnOnce(&SharedPrompt) -> PackedPrompt,
    ) -> WorkResult {
        let share = |prompt| state.shared_prompt.get_or_init(|| self.run.prompts.share(prompt).map(Box::new));
        let shared = state.prompt.as_ref().and_then(|prompt| share(prompt).as_deref());
        let (stats, (usage, bill)) = (&state.stats, state.stats.usage.packed());
        WorkResult {
            status: error.map_or(TaskStatus::with_result(self.degraded), TaskStatus::without_result),
            attempts: stats.attempts,
            cached: stats.cached,
            resumed: state.resumed,
            usage,
            bill,
            saved: stats.usage.saved,
            searches: stats.usage.searches,
            sources: state.effects.sources.clone().filter(|_| error.is_none()),
            prompt: state.prompt.clone().filter(|_| shared.is_none()),
            shared_prompt: shared.map(|shared| pack(shared).into()),
            handed_to: stats.handed_to.clone(),
            model: state.effects.model.clone(),
            faults: stats.faults.clone(),
            tool_faults: stats.tool_faults.clone(),
            parsed: None,
            error: error.cloned(),
            steps: state.team.as_ref().and_then(|progress| progress.steps.clone()),
            batch: self.batch().map(|batch| batch.role.clone().into()),
            answered_by: self.answered_by(state).filter(|_| error.is_none()),
            cascades: None,
            workings: state.effects.workings.clone(),
        }
    }

    /// Whether its completion hooks must wait for a file, which only a run's leader writes.
    fn hooks_follow_file(&self) -> bool {
        self.task.output_file.is_some() && self.item.is_none()
    }

    /// Of its item.
    pub fn index(&self) -> usize {
        self.item.as_ref().map_or(0, |item| item.index)
    }

    /// Of its item among those that its loop runs.
    pub fn place(&self) -> usize {
        self.item.as_ref().map_or(0, Item::place)
    }

    pub fn id(&self) -> WorkId {
        WorkId {
            task_run: self.task_run,
            task: self.task.id,
            item: self.item.as_ref().map(|item| item.index),
        }
    }
}
