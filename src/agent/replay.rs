//! Stores the steps of a tool loop, so that a resumed run repeats neither a paid turn nor a tool.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::RunContext;
use super::approval::Checkpoint;
use super::tool_calls::ToolOutcome;
use crate::core::error::{Error, Result};
use crate::core::key::Key;
use crate::host::WorkId;
use crate::model::{Findings, ToolCall, Turn};
use crate::output::Accepted;

/// The steps of the work items under way. A journal, if there is one, finds only those of earlier calls, but a
/// loop's item starts over within this one after an outage.
#[derive(Default)]
pub struct RecentSteps(RefCell<HashMap<WorkId, Vec<(Key, String)>>>);

impl RecentSteps {
    pub fn forget(&self, work_id: WorkId) {
        let mut steps = self.0.borrow_mut();
        if !steps.is_empty() {
            steps.remove(&work_id);
        }
    }

    pub fn has(&self, at: Checkpoint) -> bool {
        self.find(at).is_some()
    }

    fn find(&self, Checkpoint { key, work_id }: Checkpoint) -> Option<String> {
        let steps = self.0.borrow();
        let (_, text) = steps.get(&work_id)?.iter().rfind(|(known, _)| *known == key)?;
        Some(text.clone())
    }

    fn add(&self, Checkpoint { key, work_id }: Checkpoint, text: String) {
        self.0.borrow_mut().entry(work_id).or_default().push((key, text));
    }
}

/// Where the model's turn is stored that follows `checkpoint`.
pub fn turn_after(checkpoint: Checkpoint) -> Checkpoint {
    checkpoint.with(["turn"])
}

pub fn after_results(turn: Checkpoint, outcomes: &[ToolOutcome]) -> Checkpoint {
    let texts: Vec<Rc<str>> = outcomes.iter().map(ToolOutcome::text).collect();
    turn.with(texts.iter().map(|text| text.as_bytes()))
}

pub fn find<T: DeserializeOwned>(ctx: &RunContext, at: Option<Checkpoint>) -> Result<Option<T>> {
    let Some(at) = at else { return Ok(None) };
    let outer = ctx.storing_run();
    let text = match (ctx.recent_steps.find(at), &outer.as_ref().map_or(ctx, |outer| &outer.ctx).journal) {
        (None, Some(journal)) => journal.find(at.key)?.map(|found| found.text),
        (recent, _) => recent,
    };
    text.map(|text| serde_json::from_str(&text).map_err(Error::internal)).transpose()
}

pub fn store(ctx: &RunContext, at: Option<Checkpoint>, step: &impl Serialize) -> Result<()> {
    let Some(at) = at else { return Ok(()) };
    let text = serde_json::to_string(step).map_err(Error::internal)?;
    if let Some(journal) = &ctx.journal {
        journal.put(at.key, text.clone(), Some(at.work_id));
    } else if let Some(outer) = ctx.storing_run()
        && let Some(journal) = &outer.ctx.journal
    {
        journal.put(at.key, text.clone(), outer.site.work);
    }
    ctx.recent_steps.add(at, text);
    Ok(())
}

/// A turn that was paid for and is not its task's final result: one that calls tools, an answer whose
/// guardrail threw, or an answer that was made without a tool.
#[derive(Clone, Deserialize, Serialize)]
pub struct StoredTurn {
    text: Rc<str>,
    /// Each call's id, name and arguments.
    calls: Vec<[String; 3]>,
    raw: Option<Box<RawValue>>,
    /// It is an answer that has passed its guardrails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    screened: Option<Screened>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    findings: Option<Rc<Findings>>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Screened {
    guardrails: Option<Key>,
    changed: bool,
}

impl StoredTurn {
    pub fn new(text: &Rc<str>, calls: &[ToolCall], raw: Option<&RawValue>) -> Self {
        let calls = calls.iter().map(|call| [call.id.clone(), call.name.clone(), call.arguments.clone()]);
        Self {
            text: text.clone(),
            calls: calls.collect(),
            raw: raw.map(RawValue::to_owned),
            screened: None,
            findings: None,
        }
    }

    pub fn with(self, findings: &Option<Rc<Findings>>) -> Self {
        Self { findings: findings.clone(), ..self }
    }

    pub fn screened(answer: &Accepted, guardrails: Option<Key>) -> Self {
        let screened = Some(Screened { guardrails, changed: answer.unscreened.is_some() });
        Self { screened, ..Self::new(&answer.raw, &[], None) }
    }

    pub fn has_passed(&self, guardrails: Option<Key>) -> bool {
        self.screened.as_ref().is_some_and(|screened| screened.guardrails == guardrails)
    }

    /// Other guardrails than these have changed it, so what the model wrote is lost.
    pub fn is_stale(&self, guardrails: Option<Key>) -> bool {
        self.screened.as_ref().is_some_and(|screened| screened.changed) && !self.has_passed(guardrails)
    }

    pub fn is_answer(&self) -> bool {
        self.calls.is_empty() && !self.findings.as_ref().is_some_and(|findings| findings.is_paused)
    }

    pub fn into_turn(self) -> Turn {
        let calls = self.calls.into_iter().map(|[id, name, arguments]| ToolCall { id, name, arguments });
        Turn::Assistant {
            text: self.text,
            calls: calls.collect(),
            raw: self.raw.map(Rc::from),
            findings: self.findings,
        }
    }
}
