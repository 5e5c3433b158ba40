//! What the engine says to the program that embeds it, and what it gets back.
//!
//! The host owns everything with an identity (functions, variables, thrown values). The engine
//! refers to those by number.

use std::marker::PhantomData;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::core::error::{Code, Error, Result};
use crate::core::ids::{CallId, TaskId, TaskRunId};
use crate::core::key::Key;

mod cascade;
pub mod event;
mod gate;
mod protocol;
mod record;
pub mod remote;
pub mod request;
#[cfg(test)]
pub mod scripted;
mod site;

pub use self::cascade::{AnsweredBy, CascadeClass, CascadeCounts, CascadeReport};
pub use self::gate::Gate;
use self::protocol::Query;
pub use self::protocol::{Callback, Done};
pub use self::record::{
    BatchRole, Critique, PackedPrompt, Parsed, Piece, PlannedStep, Record, Steps, TaskStatus, WorkResult,
    Workings, is_default,
};
pub use self::remote::{JournalStep, RemoteRequest};
pub use self::request::HostRequest;
pub use self::site::CallSite;
pub use crate::core::thrown::{Released, Thrown};

pub trait Host {
    /// Sends a message that needs no answer.
    fn tell(&self, message: HostMessage);
    /// Sends a message and resolves to its answer.
    fn ask(&self, message: HostMessage) -> LocalBoxFuture<'static, Answer>;
    fn is_cancelled(&self) -> bool;
    /// While the run's reader is far behind: a wait that ends when it has caught up.
    fn backpressure(&self) -> Option<LocalBoxFuture<'static, ()>>;
}

/// The two messages sent for every task have their own variants, so they cross without JSON.
pub enum HostMessage {
    Handler(Box<HandlerCall>),
    Finished(Box<Record>),
    Other(Box<HostRequest>),
}

/// A run of a task, or one item of it if it is a loop.
#[derive(Clone, Copy, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct WorkId {
    #[serde(rename = "visit")]
    pub task_run: TaskRunId,
    pub task: TaskId,
    pub item: Option<usize>,
}

/// A place in a prompt where a task run's output belongs.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Gap {
    pub at: usize,
    /// `None` for the run's request.
    #[serde(rename = "visit")]
    pub task_run: Option<TaskRunId>,
}

/// What stands for a handler's `input` and `previousResult`, in the record of one that reads them.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Given {
    /// A digest of the prompt.
    pub input: Key,
    pub previous: Option<TaskRunId>,
    pub is_partner: bool,
}

pub struct HandlerCall {
    pub work_id: WorkId,
    /// The task run whose output is the handler's `previousResult`.
    pub previous: Option<TaskRunId>,
    /// Only that task run's output for the same item is meant.
    pub previous_is_partner: bool,
    /// The prompt, or why there is none. A handler that never reads it can still run.
    pub input: Result<String>,
    pub gaps: Vec<Gap>,
    /// The item as JSON, if it comes from a file.
    pub row: Option<String>,
    /// In a run with a journal.
    pub idempotency_key: Option<String>,
    pub given: Option<Given>,
    /// A person replaced the input.
    pub edited: bool,
}

#[derive(Default)]
pub struct Answer {
    pub call: CallId,
    /// The result, or the reason if `failed`.
    pub text: String,
    pub failed: bool,
    pub thrown: Option<Thrown>,
    /// A handler asked to end the run.
    pub stop: bool,
    /// The host's note of what a handler read and set, in a run with a journal.
    pub memo: Option<String>,
}

impl Answer {
    /// The result, or what the user's code threw as a failure of the given kind.
    pub fn into_text(self, code: Code) -> Result<String> {
        if self.failed {
            return Err(Error { cause: self.thrown, ..Error::new(code, self.text) });
        }
        Ok(self.text)
    }
}

/// The answer to a request whose reply is a `T`.
pub struct Typed<T> {
    pub answer: Answer,
    reply: PhantomData<T>,
}

impl<T: DeserializeOwned> Typed<T> {
    /// The reply, or what the host threw as a failure of the given kind.
    pub fn into_json(self, code: Code) -> Result<T> {
        serde_json::from_str(&self.answer.into_text(code)?)
            .map_err(|error| Error::new(code, error.to_string()))
    }
}

impl dyn Host + '_ {
    pub fn query<Q: Query>(&self, query: Q) -> impl Future<Output = Typed<Q::Reply>> + use<Q> {
        typed(self.ask(HostMessage::Other(Box::new(query.into()))))
    }

    /// Calls one of the user's functions, once the [`Gate`] of the loop at hand has room.
    pub async fn call<A: Serialize, R>(&self, callback: Callback<A, R>, argument: A) -> Typed<R> {
        let _permit = Gate::enter().await;
        self.call_at_once(callback, argument).await
    }

    /// For a call in the midst of a model request, which the code inside the gate may be waiting for.
    pub fn call_at_once<A: Serialize, R>(
        &self,
        callback: Callback<A, R>,
        argument: A,
    ) -> impl Future<Output = Typed<R>> + use<A, R> {
        typed(self.ask(HostMessage::Other(callback.with(argument).into())))
    }

    pub fn notify(&self, request: HostRequest) {
        self.tell(HostMessage::Other(request.into()));
    }

    pub fn warn(&self, text: String) {
        self.notify(HostRequest::Warning { text, failure: false });
    }

    pub fn warn_of_failure(&self, text: String) {
        self.notify(HostRequest::Warning { text, failure: true });
    }

    /// Drives `work` until it ends, or drops it when the run is cancelled.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        std::future::poll_fn(|context| {
            if self.is_cancelled() { None.into() } else { work.as_mut().poll(context).map(Some) }
        })
        .await
    }
}

fn typed<T>(answer: LocalBoxFuture<'static, Answer>) -> impl Future<Output = Typed<T>> {
    answer.map(|answer| Typed { answer, reply: PhantomData })
}
