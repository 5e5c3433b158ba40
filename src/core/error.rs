//! Every way that a task or a call can fail.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::core::quota::Quotas;
use crate::core::thrown::Thrown;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The longest that a retry waits.
pub const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// The stable name of a kind of failure. `docs/reference/errors.md` explains each.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", rename = "ErrorCode"))]
pub enum Code {
    InvalidOption,
    MissingApiKey,
    Authentication,
    ModelNotFound,
    NoCredit,
    RateLimited,
    ServerError,
    Connection,
    Timeout,
    BadRequest,
    ContextTooLong,
    BadResponse,
    Truncated,
    ContentFiltered,
    EmptyAnswer,
    InvalidOutput,
    InputBlocked,
    OutputBlocked,
    GuardrailFailed,
    MaxRounds,
    RepeatedCall,
    CallsSuggested,
    HandlerFailed,
    DependencyFailed,
    BadImage,
    BadFile,
    WriteFailed,
    ResultsNotKept,
    BadVariable,
    StoreFailed,
    SessionExpired,
    McpFailed,
    MissingPackage,
    BadCondition,
    MaxSteps,
    MemoryFailed,
    KnowledgeFailed,
    BudgetExceeded,
    AwaitingApproval,
    AwaitingBatch,
    BatchCancelled,
    AwaitingCascade,
    Refused,
    RunLocked,
    RunNotFound,
    NoWorker,
    WorkerLost,
    TooLarge,
    Internal,
}

impl Code {
    /// The way to the model failed, so the same request may work a little later.
    pub fn is_transport(self) -> bool {
        matches!(
            self,
            Self::RateLimited | Self::ServerError | Self::Connection | Self::Timeout | Self::BadResponse
        )
    }

    /// The work was put off, not failed: a later call of the same run can do it.
    pub fn is_interruption(self) -> bool {
        matches!(
            self,
            Self::BudgetExceeded
                | Self::AwaitingApproval
                | Self::AwaitingBatch
                | Self::BatchCancelled
                | Self::AwaitingCascade
        )
    }

    /// The model answered, but not acceptably, so asking again may work.
    pub fn is_rejected_answer(self) -> bool {
        matches!(self, Self::EmptyAnswer | Self::InvalidOutput | Self::OutputBlocked)
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, thiserror::Error)]
#[error("{message}")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", rename = "Failure"))]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// The HTTP status, when a server gave one.
    pub status: Option<u16>,
    /// The provider's id for the request. It is in `message` too, so two like failures differ there.
    #[serde(default, rename = "requestId", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub request_id: Option<Box<str>>,
    /// The call during which the user's code threw. The host keeps the thrown value.
    #[cfg_attr(test, ts(type = "number | null"))]
    pub cause: Option<Thrown>,
    /// How long the server asked us to wait.
    #[serde(skip)]
    pub wait: Option<Duration>,
    /// What the server said of its rate limits.
    #[serde(skip)]
    pub quotas: Option<Box<Quotas>>,
    /// A rate limit has been waited for as long as it may be.
    #[serde(skip)]
    pub waited_out: bool,
    /// The server failed, and said not to send this request again. A worker's leader must know that too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(skip))]
    pub is_final: bool,
    /// The code and status of the error that a handler let through from an agent or a team that it called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(skip))]
    pub inner: Option<(Code, Option<u16>)>,
    /// No connection was made, so the server never saw the request.
    #[serde(skip)]
    pub unsent: bool,
    /// What the server's error body said, from which to tell what it refuses.
    #[serde(skip)]
    pub fields: Option<Box<ErrorFields>>,
    /// With [`Code::CallsSuggested`]. Boxed, since every result has room for an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    #[allow(clippy::box_collection)]
    pub suggested: Option<Box<Vec<SuggestedCall>>>,
}

/// A tool call that a model has asked for, and that has not been run.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct SuggestedCall {
    pub tool: String,
    /// As the model wrote them, which is JSON unless it erred.
    pub arguments: String,
}

/// The fields of a server's error, or of the provider's if a gateway wrapped it. Those it lacks are empty.
#[derive(Clone, Debug, Default)]
pub struct ErrorFields {
    pub code: String,
    /// The request's parameter that is at fault.
    pub param: String,
    /// It may quote the prompt or the key.
    pub message: String,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: printable(message.into()),
            status: None,
            request_id: None,
            cause: None,
            wait: None,
            quotas: None,
            waited_out: false,
            is_final: false,
            inner: None,
            unsent: false,
            fields: None,
            suggested: None,
        }
    }

    pub fn option(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidOption, message)
    }

    /// A fault of this package rather than of its user.
    pub fn internal(detail: impl std::fmt::Display) -> Self {
        Self::new(Code::Internal, format!("Internal error in praisonai, please report it: {detail}"))
    }

    /// Another item would fail in just the same way.
    pub fn hits_every_call(&self) -> bool {
        use Code::{
            Authentication, BudgetExceeded, InvalidOption, MissingApiKey, ModelNotFound, NoCredit,
            StoreFailed,
        };
        matches!(
            self.code,
            MissingApiKey
                | Authentication
                | ModelNotFound
                | NoCredit
                | InvalidOption
                | BudgetExceeded
                | StoreFailed
        ) || self.waited_out
            || self.wait.is_some_and(|wait| wait > LONGEST_WAIT)
    }

    pub fn suggests_outage(&self) -> bool {
        self.code.is_transport() && !self.is_final && !self.hits_every_call()
    }

    /// Adds the id by which the provider's support can find the request, unless one is known already.
    pub fn with_request_id(mut self, id: Option<&str>) -> Self {
        const LONGEST: usize = 100;
        let is_id = |id: &&str| (1..=LONGEST).contains(&id.len()) && id.bytes().all(|c| c.is_ascii_graphic());
        if let Some(id) = id.filter(is_id).filter(|_| self.request_id.is_none()) {
            self.message += &format!(" (request id {id})");
            self.request_id = Some(id.into());
        }
        self
    }

    /// Says where the failure happened.
    pub fn within(mut self, place: impl std::fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }
}

/// Drops escape sequences and control characters but for line feeds and tabs, since messages get printed.
pub fn printable(text: String) -> String {
    static CODES: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)|[\p{Cc}--\n\t]").ok()
    });
    if !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        return text;
    }
    CODES.as_ref().map(|codes| codes.replace_all(&text, "").into_owned()).unwrap_or(text)
}

/// The start of `text`, short enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 400;
    let text = text.trim();
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.to_owned(),
    }
}
