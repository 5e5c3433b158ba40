//! What a run tells those who watch it. With no listener, none of these is even built.
//!
//! The end of a task is not here: the host is told of that whether or not anyone listens.

use serde::{Deserialize, Serialize};

use crate::core::error::Error;
use crate::core::ids::{SpanId, TaskId};
use crate::core::usage::Usage;
use crate::host::WorkId;

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum Listening {
    #[default]
    No,
    /// Events, but none about a loop's items or an inner team's steps.
    Tasks,
    Events,
    /// Events, and each answer's text as it is written.
    Tokens,
}

impl Listening {
    pub fn covers(self, work_id: Option<WorkId>) -> bool {
        match self {
            Self::No => false,
            Self::Tasks => {
                work_id.is_none_or(|work_id| work_id.item.is_none() && !work_id.task_run.is_step())
            }
            Self::Events | Self::Tokens => true,
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum EngineEvent {
    TaskStart,
    /// A loop has opened its list or file. An iterable has no total.
    LoopStart {
        total: Option<usize>,
    },
    /// News of a batch that holds a loop's requests. One that its provider refused has no `id`.
    Batch {
        id: Option<String>,
        state: BatchState,
        requests: usize,
        finished: Option<u64>,
    },
    /// `parent` is the tool call by which a manager gave out this work.
    Request {
        span: SpanId,
        parent: Option<SpanId>,
        agent: String,
        provider: String,
        model: String,
    },
    Response {
        span: SpanId,
        usage: Usage,
        error: Option<Error>,
    },
    ToolCall {
        span: SpanId,
        parent: Option<SpanId>,
        id: String,
        tool: String,
        arguments: String,
    },
    ToolResult {
        span: SpanId,
        text: String,
        failed: bool,
    },
    /// `attempt` failed, and another follows.
    Retry {
        attempt: u32,
        error: Error,
    },
    /// The tasks that a task run leads to.
    Route {
        to: Vec<TaskId>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum BatchState {
    Sent,
    Running,
    QueueFull,
    Ended,
}
