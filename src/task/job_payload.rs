//! A prepared work item as it travels to a worker, and how the worker does it.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::keys::{HandlerKeys, Keys};
use super::prepare::Prepared;
use super::{
    Batch, Context, Earlier, Ended, ExecutionState, Item, ItemValue, JobResult, Output, Run, Task,
    TeamPayload, WorkItem,
};
use crate::core::error::{Error, Result};
use crate::core::ids::TaskRunId;
use crate::core::key::Key;
use crate::host::BatchRole;
use crate::output::GuardrailIds;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct JobPayload {
    key: Key,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    handler: Option<HandlerKeys>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    former: Option<Key>,
    /// Those that a stored answer must have passed, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    guardrails: Option<GuardrailIds>,
    item: Option<usize>,
    #[serde(flatten)]
    prepared: Prepared,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    previous: Option<Previous>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(optional, as = "Option<bool>"))]
    degraded: bool,
    /// Its start hooks ran before it met an outage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(optional, as = "Option<bool>"))]
    started: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    team: Option<Box<TeamPayload>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    batch: Option<BatchRole>,
}

/// The result of the task just before.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
struct Previous {
    #[serde(rename = "visit")]
    task_run: TaskRunId,
    is_partner: bool,
    text: Rc<str>,
}

impl WorkItem<'_> {
    /// Empty unless it is this item's own, or the instructions quote it. The worker's host has the others.
    pub(super) fn previous_for_worker(&self) -> &str {
        let travels = match &self.task.member {
            Some(member) => member.agent.quotes_previous_result(),
            None => self.context.previous_is_partner(),
        };
        if travels { self.context.previous_text() } else { "" }
    }
}

impl JobPayload {
    pub(super) fn of(work: &WorkItem, state: &ExecutionState) -> Result<Self> {
        let Keys { record: key, handler, former } = state.keys()?;
        let prepared = state.prepared.as_deref().ok_or_else(|| Error::internal("it is not prepared"))?;
        let (is_handler, text) = (work.task.member.is_none(), work.previous_for_worker());
        let previous = work.context.previous.filter(|_| is_handler || !text.is_empty()).map(|task_run| {
            Previous { task_run, is_partner: work.context.previous_is_partner(), text: text.into() }
        });
        Ok(Self {
            key,
            handler,
            former,
            guardrails: Some(work.guardrail_ids()).filter(|ids| *ids != GuardrailIds::default()),
            item: work.id().item,
            prepared: prepared.clone(),
            previous,
            degraded: work.degraded,
            started: state.ran_start_hooks,
            team: work.task.team.as_ref().map(|_| TeamPayload::of(work, state).into()),
            batch: work.batch().map(|batch| batch.role.clone()),
        })
    }

    /// Does the work, and sends its result to the leader.
    pub async fn perform<'a>(mut self, run: &'a Run, task: &'a Task, task_run: TaskRunId) -> Ended<'a> {
        task.fingerprint.borrow_mut().guardrails = self.guardrails.unwrap_or_default();
        let previous = self.previous.as_ref().map(|previous| previous.task_run);
        let earlier = self.previous.into_iter().map(|Previous { task_run, is_partner, text }| Earlier {
            is_partner,
            ..Earlier::new(task_run, task, Output::Text(text))
        });
        let context = Context { earlier: earlier.collect(), previous };
        // The prepared data and the host have the item's value.
        let item = self.item.zip(task.looping.clone());
        let batch = self.batch.map(|role| ItemValue::Batch(Batch { role, ..Batch::default() }.into()));
        let value = batch.unwrap_or(ItemValue::Listed(Ok(Vec::new())));
        let item = item.map(|(index, looping)| Item {
            index,
            has_others: false,
            looping,
            value,
            sampled: None,
            cascades: None,
        });
        let mut work = WorkItem { run, task, task_run, item, context, degraded: self.degraded, fields: None };
        let mut state = ExecutionState {
            keys: Some(Keys { record: self.key, handler: self.handler, former: self.former }.into()),
            ran_start_hooks: self.started,
            ..work.new_state()
        };
        if let Some(team) = self.team {
            team.unpack(&mut work, &mut state);
        }
        let outcome = run.executor.execute(&work, &mut self.prepared, &mut state).await;
        let result = JobResult::of(&work, &outcome, &state).with_steps(&work).await;
        let tried_server = (state.stats.usage.requests > 0).then_some(state.started);
        let runs_hooks = !work.hooks_follow_file();
        let result = result.after_hooks(work.report(&outcome, &mut state, runs_hooks).await, &run.ctx);
        // Last, so that a worker's death cannot lose the hooks.
        result.send(run.host(), self.key).await;
        Ended::Reported { work, outcome, key: Some(self.key), tried_server }
    }
}
