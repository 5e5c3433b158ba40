//! How a work item ended on a worker: what its worker stores, and what the leader makes its own.

use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Effects, ExecutionState, WorkItem};
use crate::agent::RunContext;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::core::usage::Usage;
use crate::host::{Host, RemoteRequest, Steps, WorkResult, is_default, remote};
use crate::output::Accepted;
use crate::store::journal::JournalStep;

/// One is stored for every row, so what is usual is left out.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Rc<str>>,
    #[serde(skip_serializing_if = "is_default")]
    effects: Effects,
    /// A team's results by step, which it has even if it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<Rc<str>>,
    /// The error's cause, in the host's own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    thrown: Option<String>,
    /// What an error's JSON leaves out, and a loop needs to judge it.
    #[serde(skip_serializing_if = "is_default")]
    wait: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    waited_out: bool,
    /// Milliseconds of Unix time.
    at: u64,
    /// Microseconds.
    took: u64,
    /// It has a prompt only if that was not the payload's.
    #[serde(flatten)]
    details: WorkResult,
    /// The budget has refused a call that was made in its job's handlers or hooks.
    #[serde(skip_serializing_if = "is_default")]
    over_budget: bool,
}

fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl JobResult {
    pub(super) fn of(work: &WorkItem, outcome: &Result<Accepted>, state: &ExecutionState) -> Self {
        let (error, took) = (outcome.as_ref().err(), state.started.elapsed());
        let details = work.result(error, state, |shared| work.run.prompts.for_host(shared));
        let may_differ = work.task.approval.is_some() || !work.task.guardrails.input.is_empty();
        Self {
            text: outcome.as_ref().ok().map(|accepted| accepted.raw.clone()),
            effects: state.effects.clone(),
            fields: state.team.as_ref().and_then(|progress| progress.fields.clone()),
            thrown: None,
            wait: error.and_then(|error| error.wait),
            waited_out: error.is_some_and(|error| error.waited_out),
            at: unix_time().saturating_sub(took).as_millis() as u64,
            took: took.as_micros() as u64,
            details: WorkResult { prompt: details.prompt.filter(|_| may_differ), workings: None, ..details },
            over_budget: false,
        }
    }

    /// Puts the entries of a team's steps in place of their ids, which only this host knows.
    pub(super) async fn with_steps(mut self, work: &WorkItem<'_>) -> Self {
        if let Some(Steps::Order(order)) = self.details.steps.take() {
            let sent = work.run.host().query(remote::SendSteps { work_id: work.id(), order }).await;
            self.details.steps = sent.into_json(Code::Internal).ok().map(Steps::Sent);
        }
        self
    }

    pub(super) fn after_hooks(mut self, spent: Usage, ctx: &RunContext) -> Self {
        self.details.set_spent(self.details.spent() + spent);
        Self { over_budget: ctx.link.refused.get(), ..self }
    }

    pub(super) async fn send(mut self, host: &dyn Host, key: Key) {
        if let Some(cause) = self.details.error.as_mut().and_then(|error| error.cause.take()) {
            let call = cause.call();
            self.thrown = host.query(remote::Thrown { call }).await.into_json(Code::Internal).ok();
        }
        // Numbers and text always have a JSON form.
        let result = serde_json::to_string(&self).unwrap_or_default();
        let failed = self.details.error.is_some() || !self.details.tool_faults.is_empty();
        host.notify(RemoteRequest::Ended { key, ending: result, failed }.into());
    }

    pub(super) fn decode(json: &str, is_earlier: bool) -> Result<Self> {
        let mut result: Self = serde_json::from_str(json).map_err(Error::internal)?;
        if is_earlier {
            (result.details.resumed, result.over_budget) = (true, false);
            result.details.set_spent(Usage::default());
        }
        Ok(result)
    }

    /// Whether a model gave it tokens or a result in this call.
    pub(super) fn was_answered(&self) -> bool {
        let [.., tokens, requests] = self.details.usage;
        !self.details.resumed && (tokens > 0 || requests > 0 && self.details.error.is_none())
    }

    pub fn has_effects(&self) -> bool {
        self.effects.stop || self.effects.variables.is_some()
    }

    pub fn stops_the_run(&self) -> bool {
        self.effects.stop
    }

    /// As a journal's record, for a worker to replay if it still holds.
    pub fn into_step(self, key: Key) -> Option<JournalStep> {
        Some(JournalStep { key, text: self.text?.to_string(), memo: self.effects.memo() })
    }
}

impl WorkItem<'_> {
    /// `None` if the result does not hold here, since a variable or a result that its handler read has changed.
    pub(super) async fn adopt(
        &self,
        result: JobResult,
        state: &mut ExecutionState,
    ) -> Option<Result<Accepted>> {
        let JobResult { text, effects, thrown, details, .. } = result;
        let usage = details.spent();
        let WorkResult { error, resumed, .. } = details;
        let outcome = match error {
            Some(mut error) => match self.apply(&effects, state).await {
                Ok(false) => return None,
                Ok(true) => {
                    state.effects.workings = effects.workings;
                    if let Some(thrown) = thrown {
                        error.cause = self.run.host().query(remote::Rethrow { thrown }).await.answer.thrown;
                    }
                    Err(Error { wait: result.wait, waited_out: result.waited_out, ..error })
                }
                Err(error) => Err(error),
            },
            None => self.take_over(&text.unwrap_or_default(), effects, state).await.transpose()?,
        };
        if let Some(progress) = &mut state.team {
            (progress.fields, progress.steps) = (result.fields, details.steps);
        }
        (state.resumed, state.stats.tool_faults) = (resumed, details.tool_faults);
        (state.started, state.took) = (Instant::now(), Some(Duration::ZERO));
        // A replayed result can cost something too, in its completion hooks or a new guardrail.
        self.run.ctx.count(usage);
        self.run.ctx.link.refused.set(self.run.ctx.link.refused.get() || result.over_budget);
        state.stats.usage = state.stats.usage + usage;
        if !resumed {
            // The clocks of two machines differ, and nothing began before the run.
            let ago = unix_time().saturating_sub(Duration::from_millis(result.at));
            state.started -= ago.min(self.run.started.elapsed());
            state.took = Some(Duration::from_micros(result.took));
            let asked_a_model = self.task.member.is_some() && (details.attempts > 0 || details.cached);
            let sent = state.prepared.as_ref().filter(|_| asked_a_model);
            state.prompt = details.prompt.or_else(|| sent?.prompt().ok().map(Rc::from));
            state.ran_start_hooks = true;
            // An item that met an outage has been on a worker before.
            let stats = &mut state.stats;
            stats.attempts += details.attempts;
            (stats.cached, stats.handed_to) = (details.cached, details.handed_to);
            stats.faults.extend(details.faults);
        }
        Some(outcome)
    }
}
