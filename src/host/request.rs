//! The messages that cross to the host as JSON, and their replies.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::protocol::requests;
use super::{Done, Given, RemoteRequest, WorkId};
use crate::core::error::Code;
use crate::core::ids::{CallId, TaskId, TaskRunId};
use crate::core::usage::Usage;
use crate::host::event::EngineEvent;

requests! {
    enum HostRequest, HostReplies;
    queries {
        /// Those of these variables that exist in the run of `visit`, each as prompt text or as JSON text.
        /// The fields of the `kept` value come before variables.
        Variables { visit: TaskRunId, paths: Vec<String>, json: bool, kept: Option<CallId> } -> BTreeMap<String, String>;
        /// Take a copy of the list in `variable` for a loop that needs `paths` of each item.
        /// An item may lack those that are also `optional`.
        /// If there is no such variable, `otherwise` may have the list.
        OpenList { visit: TaskRunId, variable: String, paths: Vec<String>, optional: Vec<String>, otherwise: Option<GivenList> } -> OpenedList;
        /// The next items of a task run's list, until either limit is reached.
        Items { visit: TaskRunId, from: usize, items: usize, bytes: usize } -> Vec<ListedItem>;
        /// The same, with each whole item as JSON text.
        JsonItems { visit: TaskRunId, from: usize, items: usize, bytes: usize } -> Vec<String>;
        /// The next item of a task run's iterable, if it has one. The item at `unwanted` will never run.
        Pull { visit: TaskRunId, json: bool, unwanted: Option<usize> } -> Option<PulledItem>;
        /// The JSON of what the run's page shows of one item of a list.
        PlainFields { visit: TaskRunId, index: usize } -> String;
        /// No more of it will be taken.
        CloseIterable { visit: TaskRunId } -> Done;
        ReadEnvironment { names: Vec<&'static str> } -> Environment;
        /// Every trusted root certificate, as PEM.
        Certificates {} -> String;
        /// Set the variables that a stored handler set, if all that it read is the same. The reply says whether it was.
        Restore { work_id: WorkId, memo: String, given: Given } -> bool;
        /// A digest of the model object and the tools' code of the run's agent of this name.
        AgentCode { agent: String } -> String;
        /// For each task: its fingerprint in a run of version 1, and whether its handler cannot read its prompt.
        FormerFingerprints {} -> Vec<(String, bool)>;
        /// The code and status of what was thrown during `call`, if it is an error of this package.
        InnerFailure { call: CallId } -> Option<(Code, Option<u16>)>;
        /// Run a task's start hooks.
        Starting { task: TaskId } -> Done;
    }
    others {
        /// Run one of the user's functions. Its `Callback` has the types of the argument and the reply.
        Call {
            callback: u32,
            #[cfg_attr(test, ts(type = "unknown"))]
            argument: serde_json::Value,
        },
        /// What a handler returned has passed its checks, so its variables may be published.
        Accepted {
            call: CallId,
            #[serde(rename = "visit")]
            task_run: TaskRunId,
        },
        /// A person has approved a handler's result, so the variables that it returned may be published.
        Approved { work_id: WorkId },
        /// The run cannot finish until a person decides this.
        Approval {
            id: String,
            work_id: WorkId,
            kind: &'static str,
            tool: Option<String>,
            text: String,
        },
        /// A run of the team of this work item begins.
        TeamStart { work_id: WorkId, first_run: TaskRunId },
        /// In an evaluation: this item is in the sample, out of so many. A file's `row` still has its labels.
        SampledItem { work_id: WorkId, row: Option<String>, available: usize },
        /// Nothing will be reported of that work item.
        TeamDropped { work_id: WorkId },
        /// Some items of a loop, for the run's page: the JSON of a list of `[index, item]`.
        Inputs { visit: TaskRunId, json: String },
        /// More of the answer that is being written.
        Text { work_id: Option<WorkId>, text: String },
        /// Those of a chat with `web`, just before its answer.
        Sources { sources: Vec<crate::core::page::Page> },
        /// The whole answer of a chat, just before its end.
        Answer { text: String },
        /// What a chat that has listeners has spent, with the agents that its tools called.
        ChatUsage { usage: Usage },
        /// `work_id` is absent outside a team.
        Event { work_id: Option<WorkId>, event: EngineEvent },
        /// Of an agent or a team that was called in the work at `work_id`.
        NestedEvent { work_id: WorkId, event: EngineEvent },
        /// What the agents that a work item's completion hooks called have spent.
        HookUsage { work_id: WorkId, usage: Usage },
        /// The text so far belonged to an attempt that failed.
        DiscardText,
        Warning {
            text: String,
            /// It only repeats a failure that the report has.
            failure: bool,
        },
        Remote { request: Box<RemoteRequest> },
    }
}

/// A list in an earlier result or in an item.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct GivenList {
    pub json: String,
    /// The task run whose result holds it.
    pub publisher: Option<TaskRunId>,
}

/// What the host knows of a list.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct OpenedList {
    /// `None` for an iterable, whose items are pulled.
    pub length: Option<usize>,
    /// The same for two lists of the same items.
    pub id: TaskRunId,
    /// The task run whose handler published it.
    pub publisher: Option<TaskRunId>,
    /// The optional paths that none of its items has.
    pub absent: Vec<String>,
}

/// One item of a list: the text of each path asked for, or why it has none.
#[derive(Deserialize)]
#[serde(untagged)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum ListedItem {
    Texts(Vec<Option<String>>),
    Fault(String),
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct PulledItem {
    pub item: ListedItem,
    /// The whole item, if that was asked for.
    pub json: Option<String>,
}

/// The variables that were asked for and are set, by where they came from.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Environment {
    pub process: HashMap<String, String>,
    /// From `.env` in the working folder.
    pub file: HashMap<String, String>,
}

impl HostRequest {
    /// Takes out the text that may be long, for the host to be given as it is.
    pub fn take_text(&mut self) -> Option<String> {
        match self {
            Self::Call { argument: serde_json::Value::String(text), .. }
            | Self::Text { text, .. }
            | Self::Answer { text } => Some(std::mem::take(text)),
            _ => None,
        }
    }
}
