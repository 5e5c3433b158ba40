//! Where a run's work items are done. A run has one executor, and the pipeline never asks which.

mod checkpointed;
mod chunks;
mod dry_run;
mod item_pool;
mod local;
mod remote;
mod stored;

pub use self::dry_run::{Kept, stand_in_for};
pub use self::item_pool::{Attempt, Ended, Held};
use self::remote::Remote;
use self::stored::OnMiss;
pub use self::stored::{Effects, is_stored};
use super::keys::{KeyState, Keys};
use super::prepare::{Inputs, Prepared};
use super::prompt::Prompter;
use super::{ExecutionState, Resume, Run, Task, Variables, WorkItem, with_steps};
use crate::agent::RunContext;
use crate::core::error::Result;
use crate::output::Accepted;

pub enum Executor {
    /// In this process.
    Local,
    /// As `Stored` for a model's answers, and as `Local` for handlers and hooks. It needs no `runId`.
    Checkpointed,
    /// As `Local`, unless the run's journal has the result.
    Stored,
    /// As `Stored`, but nothing is done. It is for the steps of a row that a loop did not reach.
    LookUp,
    /// On workers, each of which does its part as `Stored`.
    Remote(Remote),
    /// Nowhere: the result is the prompt that would be sent.
    DryRun,
}

/// A loop's item, and its outcome if an earlier call stored one.
pub type LookedUp<'a> = (WorkItem<'a>, Option<Result<Accepted>>);

impl Executor {
    /// Chooses that of a run with a `runId`, and opens the run's journal.
    pub async fn open(ctx: &mut RunContext, resume: Resume, tasks: &[Task]) -> Result<(Self, KeyState)> {
        let tasks = &with_steps(tasks);
        let Resume { run_id, path, steps, version, decisions, redo, .. } = resume;
        let (executor, journal) = match path {
            Some(path) => (Self::Stored, stored::open(ctx, path, run_id, decisions, tasks).await?),
            None => (Self::Remote(Remote::default()), remote::open(ctx, &run_id, steps, version)?),
        };
        Ok((executor, KeyState::open(&*ctx.host, ctx.journal.insert(Box::new(journal)), tasks, redo).await?))
    }

    /// The others run the start hooks only once they know that there is work to start.
    pub(super) fn starts_at_once(&self) -> bool {
        matches!(self, Self::Local | Self::Checkpointed)
    }

    /// Whether a result that an earlier call stored has had its completion hooks for good.
    pub(super) fn stores_hooks(&self) -> bool {
        !matches!(self, Self::Checkpointed)
    }

    /// Whether to search memory and knowledge, read attachments, and leave out of a prompt what the host has.
    pub(super) fn is_real(&self) -> bool {
        !matches!(self, Self::DryRun)
    }

    /// A worker is sent the results that a prompt refers to, but not the request.
    pub(super) fn handlers_have_request(&self) -> bool {
        !matches!(self, Self::Remote(_))
    }

    /// What the result is stored under, if it is stored. These do not yet tell equal work items apart.
    pub(super) async fn draft_keys(
        &self,
        work: &WorkItem<'_>,
        prompter: &Prompter<'_>,
        inputs: &Inputs,
    ) -> Result<Option<Box<Keys>>> {
        Ok(match self {
            Self::Local | Self::DryRun => None,
            Self::Checkpointed if work.task.member.is_none() => None,
            Self::Checkpointed | Self::Stored | Self::LookUp | Self::Remote(_) => {
                Some(Box::pin(work.draft_keys(work.run.journal()?, prompter, inputs)).await?.into())
            }
        })
    }

    pub(super) async fn execute(
        &self,
        work: &WorkItem<'_>,
        prepared: &mut Prepared,
        state: &mut ExecutionState,
    ) -> Result<Accepted> {
        if let Some((team, executor)) = work.task.team.as_deref().zip(self.for_steps()) {
            return Box::pin(work.run_team(team, executor, prepared, state)).await;
        }
        // The rarer ones are boxed, so that a plain handler step does not carry their state.
        match self {
            Self::Local => work.work(prepared, state).await,
            Self::Checkpointed if work.task.member.is_none() => work.work(prepared, state).await,
            Self::Checkpointed | Self::Stored => {
                Box::pin(work.work_once(prepared, state, OnMiss::Work)).await
            }
            Self::LookUp => Box::pin(work.work_once(prepared, state, OnMiss::Fail)).await,
            Self::Remote(remote) => Box::pin(remote.execute(work, prepared, state)).await,
            Self::DryRun => dry_run::execute(prepared, state),
        }
    }

    /// That of an inner team's steps, if the team runs in this process.
    fn for_steps(&self) -> Option<Self> {
        match self {
            Self::Local => Some(Self::Local),
            Self::Checkpointed => Some(Self::Checkpointed),
            Self::Stored => Some(Self::Stored),
            Self::LookUp => Some(Self::LookUp),
            Self::Remote(_) | Self::DryRun => None,
        }
    }

    pub(super) fn only_looks_up(&self) -> bool {
        matches!(self, Self::LookUp)
    }

    /// Keeps how a work item ended, for those who look at the run later.
    pub(super) fn record(&self, work: &WorkItem, outcome: &Result<Accepted>, state: &ExecutionState) {
        if let Self::Stored | Self::LookUp = self {
            work.store_outcome(outcome, state);
        }
    }

    pub(super) fn runs_completion_hooks(&self, work: &WorkItem) -> bool {
        !matches!(self, Self::Remote(_)) || work.hooks_follow_file()
    }

    /// Nothing new may start.
    pub(super) fn stop(&self, run: &Run) {
        if let Self::Remote(_) = self {
            remote::stop(run);
        }
    }

    /// Resolves when a loop may try to open the file at `path`.
    pub async fn locate_input(&self, work: &WorkItem<'_>, path: &str) {
        if let Self::Remote(_) = self {
            remote::locate_input(work, path).await;
        }
    }

    /// Whether the task's model has answered in this run.
    pub async fn has_answered(&self, work: &WorkItem<'_>) -> bool {
        match self {
            Self::Remote(remote) => remote.has_answered(work).await,
            _ => work.has_answered().await,
        }
    }

    /// The index from which no item of a loop has a stored result, if that can be known.
    pub async fn end_of_stored(&self, whole: &WorkItem<'_>) -> Option<usize> {
        match self {
            Self::Local | Self::Checkpointed | Self::DryRun => Some(0),
            Self::Stored | Self::LookUp => Some(whole.end_of_stored().await),
            Self::Remote(_) => None,
        }
    }

    /// Finishes those of a loop's items that an earlier call did, with no model, handler or hook.
    pub async fn look_up<'a>(&'a self, items: Vec<WorkItem<'a>>, variables: &Variables) -> Vec<LookedUp<'a>> {
        match self {
            Self::Remote(remote) => remote.look_up(items, variables).await,
            _ => stored::look_up(items, variables).await,
        }
    }
}
