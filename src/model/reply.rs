//! What a model answered, and whether that is a whole answer.

use std::collections::HashSet;
use std::rc::Rc;

use serde_json::value::RawValue;

use super::finish_reason::FinishReason;
use super::format::{is_json, unfenced, unreadable};
use super::prices::Tier;
use super::text_calls::{self, Found};
use super::{Findings, Request, ToolCall, Turn};
use crate::core::error::{Code, Error, Result};
use crate::core::usage::Usage;
use crate::model::limits::Quotas;

/// Mistral takes ids of nine letters and digits only, and everyone else takes those too.
const ID_LENGTH: usize = 9;

#[derive(Debug, Default)]
pub struct Reply {
    pub text: String,
    pub usage: Usage,
    /// The one that its server names. Whoever reads it from a batch sets [`Tier::Batch`].
    pub tier: Tier,
    /// Those of its cache writes that are kept for an hour.
    pub(super) hour_writes: u64,
    /// What the server said of its rate limits.
    pub quotas: Option<Box<Quotas>>,
    pub(super) request_id: Option<String>,
    /// Absent while a stream has not said how it ends.
    pub(super) ending: Option<FinishReason>,
    /// Set by [`Self::set_calls`].
    pub(super) calls: Vec<ToolCall>,
    pub(super) raw: Option<Box<RawValue>>,
    pub(super) findings: Option<Box<Findings>>,
    /// What the model thought, which is no part of its answer.
    pub(super) reasoning: String,
    /// The answer, if the text has proved to hold more. The text only grows, since it is read as it comes.
    pub(super) answer: Option<String>,
    /// Why a reply that ended well is of no use.
    pub(super) fault: Option<Box<Error>>,
    /// Half a character followed the text, and the other half has not come.
    pub(super) ends_in_half: bool,
    /// The size of what a reader holds besides the text.
    pub(super) other_bytes: usize,
}

impl Reply {
    pub(super) fn size(&self) -> usize {
        self.text.len() + self.reasoning.len() + self.other_bytes
    }

    pub(super) fn findings(&mut self) -> &mut Findings {
        self.findings.get_or_insert_default()
    }

    /// Notes the service tier that a server named, if it did.
    pub(super) fn served_in(&mut self, tier: Option<&RawValue>) {
        if let Some(name) = tier.and_then(|tier| tier.get().strip_prefix('"')) {
            self.tier = Tier::named(name.trim_end_matches('"'));
        }
    }

    /// Notes the reason that a server gave for the end of its answer.
    pub(super) fn end_for(&mut self, reason: &str) {
        match FinishReason::of(reason) {
            // A later "stop" does not undo a failure.
            Some(FinishReason::Complete | FinishReason::Calls)
                if !matches!(self.ending, None | Some(FinishReason::Complete)) => {}
            Some(ending) => self.ending = Some(ending),
            None => {}
        }
    }

    /// Adds to the model's own words of refusal.
    pub(super) fn refuse(&mut self, words: &str) {
        self.other_bytes += words.len();
        match &mut self.ending {
            _ if words.is_empty() => {}
            Some(FinishReason::Filtered(refusal)) => refusal.push_str(words),
            ending => *ending = Some(FinishReason::Filtered(words.into())),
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
            } else if call.arguments.starts_with("\"{")
                && let Ok(inner) = serde_json::from_str(&call.arguments)
            {
                // Some servers encode the arguments twice: vllm-project/vllm#54964.
                call.arguments = inner;
            }
        }
        self.calls = calls;
    }

    /// Takes the answer from where it was put, if that is not where it belongs, and notes text that is none.
    pub(super) fn find_answer(&mut self, request: &Request) {
        if let Some(answer) = self.answer.take() {
            self.text = answer;
        }
        if !self.calls.is_empty() {
            return;
        }
        let text = self.text.trim();
        let may_be_preamble = || !(text.is_empty() || request.schema.is_some() && is_json(unfenced(text)));
        if self.ending == Some(FinishReason::Calls) && !request.tools.is_empty() && may_be_preamble() {
            // The text is only a preamble: NousResearch/hermes-agent#69630.
            let message = "The model ended its turn to call a tool, but the server sent no call.";
            self.fault = Some(Box::new(Error::new(Code::InvalidOutput, message)));
        }
        if request.schema.is_none() {
            let is_only_thought =
                |thought: &str| thought.split_once("</think>").is_none_or(|(_, rest)| rest.is_empty());
            if text.strip_prefix("<think>").is_some_and(is_only_thought) {
                self.fault =
                    Some(Box::new(Error::new(Code::EmptyAnswer, "The model thought, but gave no answer.")));
            }
            return;
        }
        if !text.is_empty() {
            return;
        }
        // A server may hold the reasoning to the schema, and stop there: lmstudio-ai/lmstudio-bug-tracker#1773.
        // JSON among other thoughts is only a draft.
        let json = unfenced(&self.reasoning);
        if is_json(json) {
            (self.text, self.raw) = (json.into(), None);
        }
    }

    /// Makes calls of those that were written as text, and says whether the text was such.
    pub(super) fn find_calls(&mut self, request: &Request) -> bool {
        match self.calls.is_empty().then(|| text_calls::find(&self.text, request)).flatten() {
            None => return false,
            Some(Found::Calls { preamble, calls }) => {
                (self.text, self.raw, self.fault) = (preamble.into(), None, None);
                self.set_calls(calls);
            }
            Some(Found::Unreadable) => {
                let message = "The model wrote a tool call as text, and it cannot be read.";
                self.fault = Some(Box::new(Error::new(Code::InvalidOutput, message)));
            }
        }
        true
    }

    /// The assistant's turn, if it is a whole one.
    pub fn into_turn(self) -> Result<Turn> {
        if let Some(error) =
            self.ending.and_then(|ending| ending.failure()).or(self.fault.map(|fault| *fault))
        {
            return Err(error.with_request_id(self.request_id.as_deref()));
        }
        if self.calls.iter().any(|call| call.name.is_empty()) {
            return Err(unreadable("a tool call has no name"));
        }
        let is_paused = self.findings.as_ref().is_some_and(|findings| findings.is_paused);
        if self.calls.is_empty() && self.text.trim().is_empty() && !is_paused {
            return Err(Error::new(Code::EmptyAnswer, "The model's answer was blank."));
        }
        let (raw, findings) = (self.raw.map(Rc::from), self.findings.map(Rc::from));
        Ok(Turn::Assistant { text: self.text.into(), calls: self.calls, raw, findings })
    }
}
