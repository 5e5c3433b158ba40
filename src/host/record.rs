//! How a task run or an item ended, which becomes an entry of the report.

use std::rc::Rc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{AnsweredBy, CascadeReport, WorkId};
use crate::core::error::Error;
use crate::core::ids::{CallId, TaskRunId};
use crate::core::page::Sources;
use crate::core::usage::{Bill, Savings, Usage};

/// How a task run or an item ended.
pub struct Record {
    pub work_id: WorkId,
    pub raw: Rc<str>,
    /// From the start of the run.
    pub start_ms: f64,
    pub duration_ms: f64,
    pub details: WorkResult,
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// How a work item went, as the report, the store and the workers have it. One is stored for every row,
/// so what is usual is left out.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct WorkResult {
    #[serde(skip_serializing_if = "is_default")]
    pub status: TaskStatus,
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub cached: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub resumed: bool,
    /// Input, output and all tokens, and requests. A run store lacks the third.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(test, ts(type = "number[]"))]
    pub usage: [u64; 4],
    /// Cached, cache-write and reasoning tokens, and dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(type = "[number, number, number, number | null] | null"))]
    pub bill: Option<Bill>,
    #[serde(skip_serializing_if = "is_default")]
    pub saved: Savings,
    #[serde(skip_serializing_if = "is_default")]
    pub searches: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sources: Sources,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<Rc<str>>,
    /// In place of a long `prompt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_prompt: Option<Box<PackedPrompt>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handed_to: Option<String>,
    /// The one that answered, if there is a fallback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Why each attempt but the last failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<String>,
    /// The failures of the tools that it had to do without.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_faults: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parsed: Option<Parsed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// If its work is a team.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Steps>,
    /// If it is a call of a `reduce`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<Box<BatchRole>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<AnsweredBy>,
    /// Of a loop as a whole, by task.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(as = "Option<std::collections::HashMap<String, CascadeReport>>"))]
    pub cascades: Option<Box<IndexMap<String, CascadeReport>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workings: Option<Box<Workings>>,
}

/// What `planning` and `reflection` wrote on the way to an answer.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Workings {
    pub plan: Vec<PlannedStep>,
    pub critiques: Vec<Critique>,
}

/// One step of a model's plan.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct PlannedStep {
    pub description: String,
    /// `null` if the step has not ended.
    pub result: Option<Rc<str>>,
}

/// One round of `reflection`.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Critique {
    /// The answer that was reviewed.
    pub answer: Rc<str>,
    pub critique: String,
    pub satisfied: bool,
}

/// The part that one call has in a `reduce`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct BatchRole {
    /// With `groupBy`. It is empty for the items that have no value.
    pub group: Option<String>,
    /// A later call is shown its answer.
    pub is_partial: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum Steps {
    /// The host has been told of each.
    Order(Vec<TaskRunId>),
    /// Their entries, in the words of a worker's host.
    Sent(String),
}

impl WorkResult {
    pub fn failed(error: Error) -> Self {
        Self { status: TaskStatus::without_result(&error), error: Some(error), ..Self::default() }
    }

    pub fn spent(&self) -> Usage {
        Usage { saved: self.saved, searches: self.searches, ..Usage::unpacked(self.usage, self.bill) }
    }

    pub fn set_spent(&mut self, usage: Usage) {
        (self.usage, self.bill) = usage.packed();
        (self.saved, self.searches) = (usage.saved, usage.searches);
    }

    pub fn is_plain(&self) -> bool {
        self.status == TaskStatus::Completed
            && self.attempts == 1
            && is_default(&self.usage)
            && self.prompt.is_none()
            && self.shared_prompt.is_none()
            && self.sources.is_none()
            && self.parsed.is_none()
            && self.steps.is_none()
            && self.batch.is_none()
    }
}

/// A prompt as pieces of an earlier one.
#[derive(Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct PackedPrompt {
    /// Names the earlier prompt.
    pub id: String,
    /// That prompt, if the reader does not know it by this name yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub text: Option<Rc<str>>,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", rename = "PromptPiece"))]
pub enum Piece {
    Own(String),
    /// A range of the earlier prompt, in UTF-16 code units.
    Shared(usize, usize),
}

/// How a task ended. A `degraded` one has a result, but made without an input that failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum TaskStatus {
    #[default]
    Completed,
    Degraded,
    Failed,
    Skipped,
    Cancelled,
}

impl TaskStatus {
    pub fn without_result(error: &Error) -> Self {
        if error.code.is_interruption() { Self::Skipped } else { Self::Failed }
    }

    pub fn with_result(degraded: bool) -> Self {
        if degraded { Self::Degraded } else { Self::Completed }
    }

    pub fn has_result(self) -> bool {
        matches!(self, Self::Completed | Self::Degraded)
    }
}

/// Where the host finds an answer's typed value.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum Parsed {
    /// In the raw text, which is JSON.
    Raw,
    /// The user's validator made it during this call, and the host kept it.
    Kept(CallId),
}
