//! What the engine says only in a run that is spread over workers.
//!
//! One worker leads: it schedules the run and writes each work item's order. Any worker does a job of
//! such orders. The host carries all that passes between them.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::protocol::requests;
use super::{Done, HostRequest, WorkId};
use crate::core::error::Error;
use crate::core::ids::{CallId, TaskId, TaskRunId};
use crate::core::key::Key;

/// A record, as the host is given it and gives it back.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct JournalStep {
    pub key: Key,
    pub text: String,
    pub memo: Option<String>,
}

/// JSON that the host passes on unread.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", type = "unknown"))]
pub struct Opaque(pub Value);

requests! {
    enum RemoteRequest, RemoteReplies;
    queries {
        /// Have workers do the payloads that have no result yet.
        Dispatch {
            id: Key,
            /// That of the task run.
            work_id: WorkId,
            concurrency: usize,
            /// The one that the leader would ask.
            model: Option<String>,
            round: Round,
            #[cfg_attr(test, ts(type = "Array<JobPayload>"))]
            orders: Box<RawValue>,
        } -> Delivery;
        /// A loop's file is not on this machine. The reply comes if no other worker has it either.
        MissingFile { task: TaskId } -> Done;
        /// What the user's code threw during `call`, as text that can travel.
        Thrown { call: CallId } -> String;
        /// The entries of these steps of a work item, as text that can travel.
        SendSteps { work_id: WorkId, order: Vec<TaskRunId> } -> String;
        /// Throw here what a worker's host gave for `Thrown`.
        Rethrow { thrown: String } -> Done;
        /// The reply comes when this job must start no more items.
        AwaitStop {} -> Done;
        /// The reply comes when all steps are stored.
        Flush {} -> Done;
        /// Publish this job's part of the budget, and get the other jobs' parts.
        Ledger { own: Opaque } -> Vec<Opaque>;
        /// Move the clocks that all workers share for a model's requests and tokens on by `seconds`. With
        /// `ask`, only if both are due: the reply is then 0, and else the seconds until they are.
        Pace { model: String, seconds: [f64; 2], ask: bool } -> f64;
    }
    others {
        /// A chunk's results are in memory, and a later leader must not add them again.
        Remembered { id: Key },
        /// The run is stopping, so jobs must start no more items.
        Stop,
        /// Store the JSON of a `JobResult`. If it or a tool of its `failed`, a later call does it again.
        Ended { key: Key, ending: String, failed: bool },
        /// A reply has cost this many dollars, if that is known.
        Spent { usd: Option<f64> },
        /// The run has acted on the decision on this request, which therefore cannot be changed.
        Acted { id: String },
        /// Store a journal's record with the other steps of its work item.
        Step { work_id: Option<WorkId>, step: JournalStep },
    }
}

/// Why payloads are sent.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum Round {
    First,
    /// The results that they have no longer hold.
    Redo,
    /// They met an outage, or their job ended before it reached them.
    Retry,
    /// Only for the results that they have. No job is made.
    LookUp,
}

/// What came of a chunk that was sent to the workers.
#[derive(Default, Deserialize)]
#[serde(default)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Delivery {
    /// For each order that has one: its ending as JSON, and whether an earlier call made it.
    pub endings: Vec<Option<(String, bool)>>,
    /// Why the job left some undone.
    pub halt: Option<Error>,
    pub cancelled: bool,
    /// An earlier leader of this call has written these endings to memory.
    pub remembered: bool,
}

impl From<RemoteRequest> for HostRequest {
    fn from(request: RemoteRequest) -> Self {
        Self::Remote { request: Box::new(request) }
    }
}
