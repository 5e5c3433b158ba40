//! The executor of a run with a `runId`: a work item is found in the journal, or done and then stored, with approvals around it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Executor, LookedUp};
use crate::agent::RunContext;
use crate::agent::approval::{self, Checkpoint, Decision, Decisions, Question, Request};
use crate::agent::replay;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::core::page::Sources;
use crate::host::event::EngineEvent;
use crate::host::{HostRequest, request};
use crate::output::{Accepted, Expects, Origin};
use crate::store::journal::{Entry, Found, Journal, TaskResult};
use crate::task::account::begin_call;
use crate::task::keys::Keys;
use crate::task::prepare::Prepared;
use crate::task::stored_answer::Screened;
use crate::task::{Approval, ExecutionState, Task, Variables, WorkItem};

/// What a record holds besides its text: what a handler did, or what an answer has passed.
#[derive(Clone, Default, Deserialize, Serialize, PartialEq)]
#[serde(default)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Effects {
    pub stop: bool,
    /// The host's note of all that it read, and the variables that it set.
    pub variables: Option<String>,
    /// For a model's answer, in place of the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(skip))]
    pub screened: Option<Box<Screened>>,
    /// The model that answered, if its agent has a fallback.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(skip))]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(skip))]
    pub workings: Option<Box<crate::host::Workings>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(skip))]
    pub sources: Sources,
}

impl Effects {
    /// As a record holds them.
    pub fn memo(&self) -> Option<String> {
        (*self != Self::default()).then(|| json!(self).to_string())
    }
}

/// What to do about a work item that has no stored result.
#[derive(Clone, Copy)]
pub enum OnMiss {
    Work,
    Fail,
}

impl OnMiss {
    fn check(self) -> Result<()> {
        match self {
            Self::Work => Ok(()),
            Self::Fail => Err(Error::internal("it has no stored result")),
        }
    }
}

pub async fn open(
    ctx: &mut RunContext,
    path: String,
    run_id: String,
    decisions: HashMap<String, Decision>,
    tasks: &[&Task],
) -> Result<Journal> {
    let journal = Journal::open(path.into(), run_id).await?;
    if let Some(file) = journal.file() {
        ctx.decisions = match ctx.claim(&journal).and_then(|()| Decisions::store(&journal, decisions)) {
            Ok(decisions) => decisions,
            Err(error) => return file.close_unused().await.and(Err(error)),
        };
        begin_call(file, tasks);
    }
    Ok(journal)
}

/// Whether work that was only looked up can rightly end so.
pub fn is_stored(error: &Error) -> bool {
    matches!(error.code, Code::AwaitingApproval | Code::Refused)
}

pub async fn look_up<'a>(items: Vec<WorkItem<'a>>, variables: &Variables) -> Vec<LookedUp<'a>> {
    let mut found = Vec::new();
    for mut work in items {
        let mut state = work.new_state();
        let outcome = async {
            let mut prepared = work.prepare(variables, &mut state).await?;
            let accepted = Executor::LookUp.execute(&work, &mut prepared, &mut state).await?;
            work.remember(&accepted, &state).await.map(|()| accepted)
        };
        let outcome = Some(outcome.await).filter(|outcome| outcome.as_ref().err().is_none_or(is_stored));
        if let Some(outcome) = &outcome {
            work.run.ctx.emit(Some(work.id()), || EngineEvent::TaskStart);
            work.finish(outcome, &mut state).await;
        } else if work.task.team.is_some() {
            work.run.host().notify(HostRequest::TeamDropped { work_id: work.id() });
        }
        found.push((work, outcome));
    }
    found
}

impl WorkItem<'_> {
    pub(super) async fn work_once(
        &self,
        prepared: &mut Prepared,
        state: &mut ExecutionState,
        on_miss: OnMiss,
    ) -> Result<Accepted> {
        let (journal, keys) = (self.run.journal()?, state.keys()?);
        if self.task.approval == Some(Approval::Input) {
            return Box::pin(self.work_if_approved(journal, keys, prepared, state, on_miss)).await;
        }
        let accepted = match self.replay_any(journal, keys.records(), prepared, state, on_miss).await? {
            Some(accepted) => accepted,
            None => self.work_and_store(keys.steps(), &[keys.record], prepared, state, on_miss).await?,
        };
        match self.task.approval.filter(|_| !self.is_partial()) {
            None => Ok(accepted),
            Some(_) => Box::pin(self.approve_result(self.at(keys.steps()), accepted, state)).await,
        }
    }

    pub(super) async fn end_of_stored(&self) -> usize {
        let Some(store) = self.run.ctx.journal.as_deref().and_then(Journal::file) else { return 0 };
        match store.last_item(&self.task.name).await {
            _ if self.task.team.is_some() => usize::MAX,
            Ok(None) if self.task.member.is_none() => 0,
            // An item's key takes a search, which may cost a call for its embedding.
            Ok(last) if self.task.recall.is_some() => last.map_or(0, |last| last + 1),
            // The rows may have moved since, and a model's answers outlast a change of their task's name.
            _ => usize::MAX,
        }
    }

    fn at(&self, key: Key) -> Checkpoint {
        Checkpoint { key, work_id: self.id() }
    }

    /// The first record under one of `keys` that still holds.
    async fn replay_any(
        &self,
        journal: &Journal,
        keys: impl Iterator<Item = Key>,
        prepared: &Prepared,
        state: &mut ExecutionState,
        on_miss: OnMiss,
    ) -> Result<Option<Accepted>> {
        for key in keys {
            if let Some(found) = journal.find(key)?
                && let Some(accepted) = self.replay((key, found), prepared, state, on_miss).await?
            {
                return Ok(Some(accepted));
            }
        }
        Ok(None)
    }

    /// The steps on the way are stored under `steps`, and the result under each of `records`.
    async fn work_and_store(
        &self,
        steps: Key,
        records: &[Key],
        prepared: &mut Prepared,
        state: &mut ExecutionState,
        on_miss: OnMiss,
    ) -> Result<Accepted> {
        on_miss.check()?;
        self.run.journal()?.ready().await?;
        state.stats.checkpoint = Some(self.at(steps));
        self.run_start_hooks(state).await;
        let accepted = self.work(prepared, state).await?;
        state.resumed = state.stats.replayed;
        self.store(records, &accepted, state).map(|()| accepted)
    }

    fn store(&self, records: &[Key], accepted: &Accepted, state: &ExecutionState) -> Result<()> {
        let journal = self.run.journal()?;
        // What a worker sends its leader is its record, unless it is a step's or a person has yet to judge it.
        if state.is_final()
            && (journal.file().is_some() || self.task.approval.is_some() || self.run.inner.is_some())
        {
            for &key in records {
                journal.append(self.entry(key, accepted, state)?, self.id());
            }
        }
        Ok(())
    }

    async fn work_if_approved(
        &self,
        journal: &Journal,
        keys: Keys,
        prepared: &Prepared,
        state: &mut ExecutionState,
        on_miss: OnMiss,
    ) -> Result<Accepted> {
        // A handler that has finished needs no new yes for a change to a prompt that it never read.
        let own_record = keys.handler.map(|_| keys.record);
        if let Some(accepted) =
            self.replay_any(journal, own_record.into_iter(), prepared, state, on_miss).await?
        {
            return Ok(accepted);
        }
        let (mut asked_at, mut steps) = (self.at(keys.prompt()), keys.steps());
        let text = self.first_prompt(asked_at, prepared.prompt()?.into())?;
        loop {
            let request = self.request(asked_at, "input", &text)?;
            let edit = edit_of(&request)?;
            let [approved, own_steps] =
                [asked_at.key, steps].map(|key| edit.as_ref().map_or(key, |edit| key.with([edit])));
            let records: Vec<Key> = [approved].into_iter().chain(own_record).collect();
            let (edited, prompt) = (edit.is_some(), edit.unwrap_or_else(|| text.clone()));
            let mut prepared = Prepared { edited, ..prepared.with_prompt(prompt) };
            let accepted = match journal.find(approved)? {
                Some(found) => self.replay((approved, found), &prepared, state, on_miss).await?,
                None => Some(self.work_and_store(own_steps, &records, &mut prepared, state, on_miss).await?),
            };
            request.make_final()?;
            match accepted {
                Some(accepted) => return Ok(accepted),
                // An approval covers one execution, and that one's record no longer holds, so ask again.
                None => (asked_at, steps) = (asked_at.with(["again"]), steps.with(["again"])),
            }
        }
    }

    /// Memory changes between calls, and the prompt that is sent must be the one that was shown.
    fn first_prompt(&self, at: Checkpoint, prompt: String) -> Result<String> {
        let at = self.task.recall.is_some().then(|| at.with(["prompt"]));
        match replay::find(&self.run.ctx, at)? {
            Some(first) => Ok(first),
            None => replay::store(&self.run.ctx, at, &prompt).map(|()| prompt),
        }
    }

    /// `None` if the record no longer holds.
    async fn replay(
        &self,
        (key, found): (Key, Found),
        prepared: &Prepared,
        state: &mut ExecutionState,
        on_miss: OnMiss,
    ) -> Result<Option<Accepted>> {
        let Found { id, mut text, memo } = found;
        let effects = memo.map(|memo| serde_json::from_str(&memo)).transpose().map_err(Error::internal)?;
        let mut effects: Effects = effects.unwrap_or_default();
        let was_screened = self.is_screened(&effects, state);
        if !was_screened {
            on_miss.check()?;
            let mut screened = effects.screened.take().unwrap_or_default();
            let screening = self.screen_stored(text, &mut screened, prepared);
            let passed = self.call_site(state).around(Box::pin(screening).as_mut()).await;
            let Some(passed) = self.run.ctx.settle_nested(&mut state.stats).and(passed)? else {
                return Ok(None);
            };
            (text, effects.screened) = (passed, Some(screened).filter(|kept| **kept != Screened::default()));
        }
        let Some(accepted) = self.take_over(&text, effects, state).await? else { return Ok(None) };
        (state.resumed, state.replayed) = (true, was_screened.then_some(id));
        if !was_screened {
            self.store(&[key], &accepted, state)?;
        }
        Ok(Some(accepted))
    }

    /// Makes a result of another call or process this one's. `None` if what its handler read has changed.
    pub(in crate::task) async fn take_over(
        &self,
        text: &str,
        effects: Effects,
        state: &mut ExecutionState,
    ) -> Result<Option<Accepted>> {
        if !self.is_screened(&effects, state) {
            return Ok(None);
        }
        // The guardrails have seen this text, and may cost a call. The schema gives its value back.
        let expects = Expects { guardrails: &[], ..self.expects_of_handler(effects.stop) };
        let Ok(accepted) = expects.accept(self.run.host(), text, Origin::HandlerOrCache, true).await else {
            return Ok(None);
        };
        if !self.apply(&effects, state).await? {
            return Ok(None);
        }
        state.effects = effects;
        Ok(Some(accepted))
    }

    /// Does what a handler did elsewhere, if all that it read is the same here. Says whether it was.
    pub(in crate::task) async fn apply(&self, effects: &Effects, state: &ExecutionState) -> Result<bool> {
        if let Some((memo, given)) = effects.variables.clone().zip(self.given(state)) {
            let answer = self.run.host().query(request::Restore { work_id: self.id(), memo, given }).await;
            if !answer.into_json(Code::BadVariable)? {
                return Ok(false);
            }
        }
        if effects.stop {
            self.run.stop();
        }
        Ok(true)
    }

    fn entry(&self, key: Key, accepted: &Accepted, state: &ExecutionState) -> Result<Entry> {
        // Nobody looks at a run that has no id.
        let details = self.account(state).map(|account| serde_json::to_string(&account));
        let details = details.transpose().map_err(Error::internal)?;
        Ok(Entry {
            key,
            text: accepted.raw.to_string(),
            memo: state.effects.memo(),
            result: details.map(|details| TaskResult {
                task: self.task.name.clone(),
                item: self.row(),
                details,
            }),
        })
    }

    /// The result is stored before anyone is asked, so that it is not paid for again when they answer.
    async fn approve_result(
        &self,
        at: Checkpoint,
        mut accepted: Accepted,
        state: &mut ExecutionState,
    ) -> Result<Accepted> {
        let text = accepted.raw.clone();
        let request = self.request(at, "result", &text)?;
        if let Some(edit) = edit_of(&request)? {
            let expects = Expects { guardrails: &[], ..self.task.expects() };
            let edited = expects.accept(self.run.host(), &edit, Origin::HandlerOrCache, true).await;
            accepted = edited.map_err(|error| request.ask_again(&error.message))?;
        }
        // It is new to the hooks and to memory the first time that it gets this far.
        state.resumed &= request.make_final()?;
        if self.task.member.is_none() {
            self.run.host().notify(HostRequest::Approved { work_id: self.id() });
        }
        Ok(accepted)
    }

    fn request<'a>(&'a self, at: Checkpoint, kind: &'static str, text: &'a str) -> Result<Request<'a>> {
        Request::new(&self.run.ctx, Some(at), Question { kind, tool: None, text })
    }
}

/// The edited text, if there is one. A refusal fails the task.
fn edit_of(request: &Request) -> Result<Option<String>> {
    match request.decision()? {
        Decision::Yes => Ok(None),
        Decision::Edit(text) => Ok(Some(text)),
        Decision::No(reason) => Err(Error::new(Code::Refused, approval::refusal(&reason))),
    }
}
