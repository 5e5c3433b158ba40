//! What a model answered, and whether that is a whole answer.

use std::collections::HashSet;
use std::rc::Rc;

use serde_json::value::RawValue;

use super::format::unreadable;
use super::{ToolCall, Turn};
use crate::error::{Code, Error, Result};
use crate::host::Usage;
use crate::limits::Quotas;

/// Mistral takes ids of nine letters and digits only, and everyone else takes those too.
const ID_LENGTH: usize = 9;

#[derive(Debug, Default)]
pub struct Reply {
    pub text: String,
    pub usage: Usage,
    /// What the server said of its rate limits.
    pub quotas: Option<Box<Quotas>>,
    /// Absent while a stream has not said how it ends.
    pub(super) ending: Option<Ending>,
    /// Set by [`Self::set_calls`].
    pub(super) calls: Vec<ToolCall>,
    pub(super) raw: Option<Box<RawValue>>,
    /// The size of what a reader holds besides the text.
    pub(super) other_bytes: usize,
}

#[derive(Debug, PartialEq)]
pub enum Ending {
    Complete,
    TokenLimit,
    /// Withheld or cut by the provider, for the reason given.
    Filtered(String),
    /// Given up by the server, for the reason given.
    Broken(String),
}

impl Reply {
    pub(super) fn size(&self) -> usize {
        self.text.len() + self.other_bytes
    }

    /// Notes the reason that a server gave for the end of its answer.
    pub(super) fn end_for(&mut self, reason: &str) {
        if reason.is_empty() {
            return;
        }
        // A gateway may pass on Gemini's reasons, which are in upper case.
        self.ending = Some(match &*reason.to_ascii_lowercase() {
            "length"
            | "max_tokens"
            | "max_output_tokens"
            | "model_length"
            | "model_context_window_exceeded" => Ending::TokenLimit,
            "content_filter" | "content-filter" | "refusal" | "safety" | "recitation" => {
                Ending::Filtered(reason.into())
            }
            "error"
            | "abort"
            | "interrupted"
            | "insufficient_system_resource"
            | "pause_turn"
            | "schema_enforcement_failed" => Ending::Broken(reason.into()),
            _ => self.ending.take().unwrap_or(Ending::Complete),
        });
    }

    /// Adds to the model's own words of refusal.
    pub(super) fn refuse(&mut self, words: &str) {
        self.other_bytes += words.len();
        match &mut self.ending {
            _ if words.is_empty() => {}
            Some(Ending::Filtered(refusal)) => refusal.push_str(words),
            ending => *ending = Some(Ending::Filtered(words.into())),
        }
    }

    /// Gives each call an id of its own, and an object in place of no arguments.
    pub(super) fn set_calls(&mut self, mut calls: Vec<ToolCall>) {
        let mut ids = HashSet::new();
        for call in &mut calls {
            while call.id.is_empty() || !ids.insert(call.id.clone()) {
                call.id = std::iter::repeat_with(fastrand::alphanumeric).take(ID_LENGTH).collect();
            }
            if matches!(call.arguments.trim(), "" | "null") {
                call.arguments = "{}".into();
            }
        }
        self.calls = calls;
    }

    /// The assistant's turn, if it is a whole one.
    pub fn into_turn(self) -> Result<Turn> {
        match self.ending {
            Some(Ending::TokenLimit) => Err(Error::new(
                Code::Truncated,
                "The answer was cut off by the token limit. Raise maxTokens or ask for less.",
            )),
            Some(Ending::Filtered(reason)) => Err(Error::new(
                Code::ContentFiltered,
                format!("The provider's content filter stopped the answer: {reason}"),
            )),
            Some(Ending::Broken(reason)) => {
                Err(Error::new(Code::ServerError, format!("The server broke off its answer: \"{reason}\".")))
            }
            _ if self.calls.iter().any(|call| call.name.is_empty()) => {
                Err(unreadable("a tool call has no name"))
            }
            _ if self.calls.is_empty() && self.text.trim().is_empty() => {
                Err(Error::new(Code::EmptyAnswer, "The model's answer was blank."))
            }
            _ => {
                Ok(Turn::Assistant { text: self.text.into(), calls: self.calls, raw: self.raw.map(Rc::from) })
            }
        }
    }
}
