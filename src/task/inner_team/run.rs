//! What the run of an inner team knows of the work item that it is for, and gathers for it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use futures::channel::oneshot;

use super::StepKeys;
use super::files::SentFiles;
use crate::core::error::{Code, Error, Result};
use crate::core::ids::{TaskId, TaskRunId};
use crate::core::key::Key;
use crate::core::usage::Usage;
use crate::host::{HostRequest, WorkId};
use crate::output::Accepted;
use crate::task::layout::Layout;
use crate::task::prepare::Prepared;
use crate::task::{Context, ExecutionState, Executor, Item, Run, RunInput, Variables, WorkItem};

pub struct InnerRun {
    /// The id of its first task run.
    pub first_run: TaskRunId,
    /// The work item that it is for.
    pub parent: WorkId,
    /// The work item of the outermost run that it is part of.
    pub outermost: WorkId,
    /// The items that it is for, the nearest first.
    pub items: Vec<Item>,
    /// What its first steps are shown, and the results of the outer teams that any step names.
    pub context: Context,
    /// How much of its request other rows have too.
    pub(in crate::task) layout: Layout,
    /// A handler may give a variable another value for each row.
    pub(in crate::task) has_handler: bool,
    pub(super) keys: Option<Rc<StepKeys>>,
    pub(super) sent: Rc<SentFiles>,
    /// How often each key has come in this run.
    pub(super) seen: RefCell<HashMap<Key, u64>>,
    /// The outer tasks whose start hooks are due before the first step that does any work.
    pub(in crate::task) unstarted: RefCell<Vec<TaskId>>,
    pub(super) usage: Cell<Usage>,
    /// Every step so far has had a stored result.
    pub(super) is_resumed: Cell<bool>,
    /// Only stored results were asked for, and a step had none.
    pub lacks_a_result: Cell<bool>,
    /// The failures that its result is made in spite of.
    pub faults: RefCell<Vec<String>>,
    /// A loop will try its work item again if a step meets an outage.
    pub(super) may_wait: Cell<bool>,
    /// How many steps and items of theirs are at work.
    running: Cell<usize>,
    waiting: RefCell<Vec<(Error, oneshot::Sender<bool>)>>,
}

impl InnerRun {
    /// Does a step or an item of one. In an outage, or for a cascade, it waits until the loop over the rows says whether to go on.
    pub(in crate::task) async fn produce(
        &self,
        work: &WorkItem<'_>,
        variables: &Variables,
        state: &mut ExecutionState,
    ) -> Result<Accepted> {
        loop {
            state.may_wait = self.may_wait.get() && !work.task.may_fail;
            let at_work = self.at_work();
            let outcome = work.attempt(variables, state).await;
            drop(at_work);
            let error = match outcome {
                Err(error) if state.may_wait && error.suggests_outage() => error,
                Err(error) if error.code == Code::AwaitingCascade => error,
                outcome => return outcome,
            };
            let (decide, decision) = oneshot::channel();
            self.waiting.borrow_mut().push((work.task.as_step_error(work.id().item, error.clone()), decide));
            if decision.await != Ok(true) {
                work.run.stop();
                return Err(error);
            }
        }
    }

    /// Held by a step for as long as it may have a permit.
    pub(in crate::task) fn at_work(&self) -> impl Drop + use<'_> {
        struct AtWork<'a>(&'a Cell<usize>);
        impl Drop for AtWork<'_> {
            fn drop(&mut self) {
                self.0.set(self.0.get() - 1);
            }
        }
        self.running.set(self.running.get() + 1);
        AtWork(&self.running)
    }

    /// A run may be left unpolled only while no step is at work, since that may hold permits.
    pub(super) fn stalled_by(&self) -> Option<Error> {
        let waiting = self.waiting.borrow();
        waiting.first().filter(|_| self.running.get() == 0).map(|(error, _)| error.clone())
    }

    pub(super) fn wake_waiting(&self, retry: bool) {
        for (_, decide) in self.waiting.take() {
            let _ = decide.send(retry);
        }
    }

    /// Counts a step, or an item of one, that has ended.
    pub(in crate::task) fn add(&self, work: &WorkItem, state: &ExecutionState) {
        self.spend(state.stats.usage);
        self.is_resumed.set(self.is_resumed.get() && state.resumed);
        let faults = state.stats.tool_faults.iter();
        self.faults
            .borrow_mut()
            .extend(faults.map(|fault| format!("Step \"{}\": {fault}", work.task.own_name)));
    }

    pub(in crate::task) fn spend(&self, usage: Usage) {
        self.usage.set(self.usage.get() + usage);
    }
}

impl WorkItem<'_> {
    /// A run for this work item's team.
    pub(super) fn open_inner_run(
        &self,
        executor: Executor,
        prepared: &Prepared,
        state: &mut ExecutionState,
    ) -> Result<(Run, Rc<InnerRun>)> {
        let outer = self.run;
        let request = prepared.prompt()?.to_owned();
        let first_run = TaskRunId::first_of_inner_run(outer.inner_runs.replace(outer.inner_runs.get() + 1));
        outer.host().notify(HostRequest::TeamStart { work_id: self.id(), first_run });
        let mut unstarted = outer.inner.as_ref().map(|run| run.unstarted.take()).unwrap_or_default();
        let has_started = std::mem::replace(&mut state.ran_start_hooks, true);
        unstarted.extend((self.task.start_hooks && !has_started).then_some(self.task.id));
        let sent = outer.inner.as_ref().map(|run| run.sent.clone());
        let inner = Rc::new(InnerRun {
            first_run,
            parent: self.id(),
            outermost: self.outermost_id(),
            items: self.items().cloned().collect(),
            context: self.context.clone(),
            layout: prepared.layout.as_deref().cloned().unwrap_or_default(),
            has_handler: self.task.has_handler() || outer.inner.as_ref().is_some_and(|run| run.has_handler),
            keys: state.team.as_ref().and_then(|progress| progress.keys.clone()),
            sent: sent.unwrap_or_else(|| SentFiles::new(&prepared.step_files).into()),
            seen: RefCell::default(),
            unstarted: unstarted.into(),
            usage: Cell::default(),
            is_resumed: Cell::new(true),
            lacks_a_result: Cell::new(false),
            faults: RefCell::default(),
            may_wait: Cell::new(false),
            running: Cell::new(0),
            waiting: RefCell::default(),
        });
        let run = Run {
            ctx: outer.ctx.clone(),
            input: RunInput { request, keys: prepared.keys.clone(), ..RunInput::default() },
            stopped: Cell::new(false),
            executor,
            // A row's files are of no concern to other rows.
            inputs: if self.item.is_some() { Rc::default() } else { outer.inputs.clone() },
            files: outer.files.clone(),
            keys: outer.keys.clone(),
            prompts: outer.prompts.clone(),
            spools: RefCell::default(),
            started: outer.started,
            inner: Some(inner.clone()),
            inner_runs: outer.inner_runs.clone(),
        };
        Ok((run, inner))
    }

    /// The run in which a dry run finds what its team's steps would be sent.
    pub async fn dry_inner_run(&self, variables: &Variables) -> Result<Run> {
        let mut state = self.new_state();
        let prepared = self.prepare(variables, &mut state).await?;
        Ok(self.open_inner_run(Executor::DryRun, &prepared, &mut state)?.0)
    }

    /// Its own item, and then those that the teams around it run for.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.item.iter().chain(self.run.inner.iter().flat_map(|run| &run.items))
    }

    pub fn outermost_id(&self) -> WorkId {
        self.run.inner.as_ref().map_or_else(|| self.id(), |run| run.outermost)
    }
}
