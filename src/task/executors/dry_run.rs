//! The executor of a dry run, which calls nothing, and what it finds in a run's store.

use std::rc::Rc;

use super::stored::OnMiss;
use crate::agent::approval::Checkpoint;
use crate::agent::batch::turn_key;
use crate::agent::replay;
use crate::core::error::{Code, Result};
use crate::host::WorkResult;
use crate::output::Accepted;
use crate::store::journal::Journal;
use crate::task::prepare::{Inputs, Prepared};
use crate::task::prompt::Prompter;
use crate::task::{ExecutionState, Output, Variables, WorkItem};

/// What an earlier call has left of a work item.
pub enum Kept {
    Nothing,
    Result(Accepted),
    /// An answer that new guardrails or a person have yet to pass.
    Answer(Rc<str>),
    /// Its request has been sent, and a later call collects the answer.
    InBatch,
    /// A model is not known without its API key, and so neither are its answers.
    NoKey,
}

pub fn execute(prepared: &Prepared, state: &mut ExecutionState) -> Result<Accepted> {
    state.skips_memory = true;
    Ok(Accepted::unchecked(prepared.prompt()?))
}

/// What a dry run has in place of a result that is yet to be made.
pub fn stand_in_for(name: &str) -> String {
    format!("[the result of \"{name}\"]")
}

impl WorkItem<'_> {
    /// Whether `name` is part of an earlier result for which nothing stands in.
    pub fn refers_to_stored(&self, name: &str) -> bool {
        let of_task = |task| self.context.earlier.iter().rfind(|earlier| earlier.task == task);
        self.task.reference(name).and_then(|reference| of_task(reference.task)).is_some_and(|earlier| {
            !matches!(earlier.output, Output::File(_))
                && !earlier.output.text().ends_with(&stand_in_for(&earlier.name))
        })
    }

    /// The host is told of a result, since later handlers' records hold only if they would read the same.
    pub async fn find_kept(&self, variables: &Variables) -> Result<Kept> {
        let Some(journal) = self.run.ctx.journal.as_deref() else { return Ok(Kept::Nothing) };
        let mut state = self.new_state();
        let outcome = Box::pin(self.replay_dry(journal, variables, &mut state)).await;
        self.note_former_result(journal, state.replayed);
        match outcome {
            Ok(accepted) => {
                let details = WorkResult { resumed: true, parsed: accepted.parsed, ..WorkResult::default() };
                self.run.report_as(self.id(), accepted.raw.clone(), details);
                Ok(Kept::Result(accepted))
            }
            Err(error) if error.code == Code::StoreFailed => Err(error),
            Err(error) if error.code == Code::MissingApiKey => Ok(Kept::NoKey),
            Err(_) => {
                let key = state.key().filter(|_| self.task.member.is_some());
                let found = key.map(|key| journal.find(key)).transpose()?.flatten();
                Ok(match found {
                    Some(found) => Kept::Answer(found.text.into()),
                    None if self.is_in_batch(&state).await? => Kept::InBatch,
                    None => Kept::Nothing,
                })
            }
        }
    }

    async fn is_in_batch(&self, state: &ExecutionState) -> Result<bool> {
        let (Some(batches), Some(member), Some(keys)) =
            (self.run.ctx.batches.get(), &self.task.member, &state.keys)
        else {
            return Ok(false);
        };
        let at = replay::turn_after(Checkpoint { key: keys.steps(), work_id: self.id() });
        batches.was_sent(turn_key(at, member.model.connect(self.run.host()).await?, 1))
    }

    async fn replay_dry(
        &self,
        journal: &Journal,
        variables: &Variables,
        state: &mut ExecutionState,
    ) -> Result<Accepted> {
        let (mut prepared, prompter) = (self.draft(variables, state).await?, Prompter::new(self, variables));
        let mut inputs = Inputs::default();
        if self.task.member.is_some() {
            inputs.attachments = self.load_attachments(0, &prompter).await?;
        }
        state.keys = Some(self.draft_keys(journal, &prompter, &inputs).await?.into());
        self.number(state)?;
        if let Some((option, keys)) = self.task.cascade.as_ref().zip(state.keys.as_mut())
            && let Some(learnt) = option.find_learnt(journal, keys.record)?
        {
            (keys.record, keys.former) = (learnt, None);
        }
        self.work_once(&mut prepared, state, OnMiss::Fail).await
    }
}
