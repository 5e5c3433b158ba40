//! What the engine says to the program that embeds it, and what it gets back.
//!
//! The host owns everything with an identity (functions, variables, thrown values). The engine
//! refers to those by number.

use std::rc::Rc;

use futures::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::event::Event;

mod remote;

pub use self::remote::RemoteNote;

/// Numbers one message that awaits an answer, within a run.
pub type CallId = u32;

/// One of the user's functions.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Callback(pub u32);

pub trait Host {
    /// Sends a message that needs no answer.
    fn tell(&self, message: Message);
    /// Sends a message and resolves to its answer.
    fn ask(&self, message: Message) -> LocalBoxFuture<'static, Answer>;
    fn is_cancelled(&self) -> bool;
}

/// The two messages sent for every task have their own variants, so they cross without JSON.
pub enum Message {
    Handler(Box<HandlerCall>),
    Finished(Box<Record>),
    Other(Note),
}

/// A visit to a task, or one item of it if it is a loop.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Place {
    pub visit: usize,
    pub task: usize,
    pub item: Option<usize>,
}

/// A place in a prompt where a visit's output belongs.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Gap {
    pub at: usize,
    pub visit: usize,
}

impl Gap {
    /// In place of a visit, for the run's request. No run has so many visits.
    pub const REQUEST: usize = u32::MAX as usize;
}

pub struct HandlerCall {
    pub place: Place,
    /// The visit whose output is the handler's `previousResult`.
    pub previous: Option<usize>,
    /// Only that visit's output for the same item is meant.
    pub previous_is_partner: bool,
    /// The prompt, or why there is none. A handler that never reads it can still run.
    pub input: Result<String>,
    pub gaps: Vec<Gap>,
    /// The item as JSON, if it comes from a file.
    pub row: Option<String>,
    /// In a run with a journal.
    pub idempotency_key: Option<String>,
    /// A person replaced the input.
    pub edited: bool,
}

/// How a visit or an item ended.
pub struct Record {
    pub place: Place,
    pub raw: Rc<str>,
    /// From the start of the run.
    pub start_ms: f64,
    pub duration_ms: f64,
    pub details: Details,
}

/// The part of a [`Record`] that a plain handler step leaves at its defaults.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Details {
    pub status: TaskStatus,
    pub attempts: u32,
    pub cached: bool,
    pub resumed: bool,
    pub usage: Usage,
    pub prompt: Option<Rc<str>>,
    pub handed_to: Option<String>,
    /// Why each attempt but the last failed.
    pub faults: Vec<String>,
    pub parsed: Option<Parsed>,
    pub error: Option<Error>,
}

impl Details {
    pub fn is_plain(&self) -> bool {
        self.status == TaskStatus::Completed
            && self.attempts == 1
            && self.prompt.is_none()
            && self.parsed.is_none()
    }
}

/// How a task ended. A `degraded` one has a result, but made without an input that failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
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
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum Parsed {
    /// In the raw text, which is JSON.
    Raw,
    /// The user's validator made it during this call, and the host kept it.
    Kept(CallId),
}

/// Tokens and requests spent, failed attempts included.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub total_tokens: u64,
    pub requests: u64,
}

impl Usage {
    pub const ONE_REQUEST: Self = Self { input_tokens: 0, output_tokens: 0, total_tokens: 0, requests: 1 };

    pub fn since(self, earlier: Self) -> Self {
        let tokens = Self::tokens(
            self.input_tokens - earlier.input_tokens,
            self.output_tokens - earlier.output_tokens,
        );
        Self { requests: self.requests - earlier.requests, ..tokens }
    }

    pub fn tokens(input_tokens: u64, output_tokens: u64) -> Self {
        let total_tokens = input_tokens.saturating_add(output_tokens);
        Self { input_tokens, output_tokens, total_tokens, requests: 0 }
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            total_tokens: self.total_tokens.saturating_add(other.total_tokens),
            requests: self.requests + other.requests,
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum Note {
    /// Run one of the user's functions. The answer is its result as JSON.
    Call {
        callback: Callback,
        #[cfg_attr(test, ts(type = "unknown"))]
        argument: serde_json::Value,
    },
    /// Look up run variables. The answer is a JSON object of those that exist, each as prompt text or as JSON text.
    /// The fields of the `kept` value come before variables.
    Variables {
        paths: Vec<String>,
        json: bool,
        kept: Option<CallId>,
    },
    /// Take a copy of the list in `variable` for a loop that needs `paths` of each item. The answer
    /// is an `OpenedList`.
    OpenList {
        visit: usize,
        variable: String,
        paths: Vec<String>,
    },
    /// The answer is the next `ListedItem`s of a visit's list, until either limit is reached.
    Items {
        visit: usize,
        from: usize,
        items: usize,
        bytes: usize,
        /// Give each whole item's JSON text instead.
        json: bool,
    },
    /// Look up environment variables. The answer is a JSON `Environment`.
    Environment {
        names: Vec<&'static str>,
    },
    /// The answer is every trusted root certificate, as one JSON string of PEM.
    Certificates,
    /// What a handler returned has passed its checks, so its variables may be published.
    Accepted {
        call: CallId,
        visit: usize,
    },
    /// Set the variables that a stored handler set, if all that it read is the same. The answer says whether it was.
    Restore {
        place: Place,
        memo: String,
    },
    /// The run cannot finish until a person decides this.
    Approval {
        id: String,
        place: Place,
        kind: &'static str,
        tool: Option<String>,
        text: String,
    },
    /// The answer is the text that a visit's handler withheld, not as JSON.
    Withheld {
        visit: usize,
    },
    /// Run a task's start hooks.
    Starting {
        task: usize,
    },
    /// More of the answer that is being written.
    Text {
        place: Option<Place>,
        text: String,
    },
    /// The whole answer of a chat, just before its end.
    Answer {
        text: String,
    },
    /// `place` is absent outside a team.
    Event {
        place: Option<Place>,
        event: Event,
    },
    /// The text so far belonged to an attempt that failed.
    DiscardText,
    Warning {
        text: String,
        /// It only repeats a failure that the report has.
        failure: bool,
    },
    Remote {
        note: Box<RemoteNote>,
    },
}

impl Note {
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

#[derive(Default)]
pub struct Answer {
    pub call: CallId,
    /// The result, or the reason if `failed`.
    pub text: String,
    pub failed: bool,
    /// A handler asked to end the run.
    pub stop: bool,
    /// The host's note of what a handler read and set, in a run with a journal.
    pub memo: Option<String>,
    /// In place of `text`: the length, in UTF-16 units, of a handler's long result that stays with the host.
    pub withheld: Option<usize>,
}

impl Answer {
    /// The result, or what the user's code threw as a failure of the given kind.
    pub fn into_text(self, code: Code) -> Result<String> {
        if self.failed {
            return Err(Error { cause: Some(self.call), ..Error::new(code, self.text) });
        }
        Ok(self.text)
    }

    pub fn into_json<T: DeserializeOwned>(self, code: Code) -> Result<T> {
        serde_json::from_str(&self.into_text(code)?).map_err(|error| Error::new(code, error.to_string()))
    }
}

impl dyn Host + '_ {
    pub fn query(&self, note: Note) -> LocalBoxFuture<'static, Answer> {
        self.ask(Message::Other(note))
    }

    pub fn call(&self, callback: Callback, argument: serde_json::Value) -> LocalBoxFuture<'static, Answer> {
        self.query(Note::Call { callback, argument })
    }

    pub fn notify(&self, note: Note) {
        self.tell(Message::Other(note));
    }

    pub fn warn(&self, text: String) {
        self.notify(Note::Warning { text, failure: false });
    }

    pub fn warn_of_failure(&self, text: String) {
        self.notify(Note::Warning { text, failure: true });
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
