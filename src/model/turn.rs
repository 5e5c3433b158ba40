//! A conversation, in no provider's form.

use std::borrow::Cow;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Findings, Reuse, ToolUse};
use crate::io::attachment::Attachment;
use crate::output::{Parameters, WireSchema};

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "role", rename_all = "camelCase")]
pub enum Turn {
    User {
        text: Rc<str>,
        attachments: Vec<Attachment>,
    },
    Assistant {
        text: Rc<str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        calls: Vec<ToolCall>,
        /// The turn in its provider's own form, which is sent back in place of `text` and `calls`.
        /// Only the model that wrote it can read it.
        #[serde(skip_serializing_if = "Option::is_none")]
        raw: Option<Rc<RawValue>>,
        /// Of the provider's own searches.
        #[serde(skip)]
        findings: Option<Rc<Findings>>,
    },
    /// One result for each call of the turn before, in order.
    Tool {
        results: Vec<ToolResult>,
    },
}

impl Turn {
    pub fn user(text: impl Into<Rc<str>>) -> Self {
        Self::User { text: text.into(), attachments: Vec::new() }
    }

    pub fn attachments(&self) -> &[Attachment] {
        if let Self::User { attachments, .. } = self { attachments } else { &[] }
    }

    /// It is half an answer, which its provider finishes in the next request.
    pub fn is_paused(&self) -> bool {
        matches!(self, Self::Assistant { findings: Some(findings), .. } if findings.is_paused)
    }

    pub fn drop_reasoning(&mut self) {
        if let Self::Assistant { raw, .. } = self {
            *raw = None;
        }
    }

    pub fn assistant(text: impl Into<Rc<str>>) -> Self {
        Self::Assistant { text: text.into(), calls: Vec::new(), raw: None, findings: None }
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
}

impl ToolCall {
    /// The arguments if they are a JSON object, else an empty one: servers refuse a history with anything else.
    pub(super) fn sendable_arguments(&self) -> &RawValue {
        let as_object =
            |json| serde_json::from_str::<&RawValue>(json).ok().filter(|raw| raw.get().starts_with('{'));
        as_object(&self.arguments).or_else(|| as_object("{}")).unwrap_or(RawValue::NULL)
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ToolResult {
    pub id: String,
    pub name: String,
    pub text: Rc<str>,
    pub failed: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct WireTool {
    /// One that providers allow.
    pub name: String,
    pub description: String,
    pub parameters: Rc<Parameters>,
}

pub struct Request<'a> {
    pub system: &'a str,
    pub turns: &'a [Turn],
    pub schema: Option<&'a WireSchema>,
    pub tools: &'a [&'a WireTool],
    pub reuse: Reuse,
    /// What the `toolChoice` setting means for this request.
    pub tool_use: ToolUse,
    /// It is offered no search, even if the `web` setting is on.
    pub spares_search: bool,
}

impl<'a> Request<'a> {
    /// The schema to send and the system message, which spells out a schema that the provider cannot take.
    pub(super) fn place_schema(&self, can_send: bool) -> (Option<&'a WireSchema>, Cow<'a, str>) {
        (self.schema.filter(|_| can_send), self.system_message(!can_send))
    }

    pub(super) fn system_message(&self, with_schema: bool) -> Cow<'a, str> {
        let Some(schema) = self.schema.filter(|_| with_schema) else { return self.system.into() };
        let rule = "Your final answer is one JSON value that fits this JSON Schema, and nothing else:";
        let gap = if self.system.is_empty() { "" } else { "\n\n" };
        format!("{}{gap}{rule}\n{}", self.system, schema.json).into()
    }

    /// The last answer is no JSON object, so the server may be one that drops schemas without a word.
    /// llama.cpp does, in every format but Chat Completions.
    pub(super) fn schema_seems_ignored(&self) -> bool {
        let last_answer = self.turns.iter().rev().find_map(|turn| match turn {
            Turn::Assistant { text, calls, .. } if calls.is_empty() => Some(text),
            _ => None,
        });
        self.schema.is_some() && last_answer.is_some_and(|text| !text.trim_start().starts_with('{'))
    }

    pub(super) fn attachments(&self) -> impl Iterator<Item = &'a Attachment> + use<'a> {
        self.turns.iter().flat_map(Turn::attachments)
    }
}
