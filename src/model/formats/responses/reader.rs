//! Reads a reply in the Responses format, whole or streamed.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::function_call;
use crate::core::error::{Error, Result};
use crate::core::usage::Usage;
use crate::model::finish_reason::FinishReason;
use crate::model::format::{
    Count, Details, Reader, Stream, Text, arguments_text, ended_early, parse, text_of, unreadable,
};
use crate::model::{Findings, Reply, ToolCall, failure};
use crate::output::wire_name;

#[derive(Deserialize)]
struct ResponseEvent<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    delta: Option<Text<'a>>,
    item: Option<&'a RawValue>,
    response: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ResponseObject<'a> {
    #[serde(borrow)]
    status: Option<Text<'a>>,
    output: Option<Vec<&'a RawValue>>,
    error: Option<&'a RawValue>,
    incomplete_details: Option<Incomplete>,
    usage: Option<ResponsesUsage>,
    service_tier: Option<&'a RawValue>,
    tool_usage: Option<Value>,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponsesUsage {
    input_tokens: Count,
    output_tokens: Count,
    #[serde(deserialize_with = "Details::read")]
    input_tokens_details: Details,
    #[serde(deserialize_with = "Details::read")]
    output_tokens_details: Details,
}

#[derive(Deserialize)]
struct OutputItem<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    status: Option<Text<'a>>,
    phase: Option<Text<'a>>,
    content: Option<Vec<OutputContent<'a>>>,
    summary: Option<&'a RawValue>,
    call_id: Option<Text<'a>>,
    name: Option<Text<'a>>,
    arguments: Option<&'a RawValue>,
}

impl OutputItem<'_> {
    /// A message with no phase may be from a model that knows none.
    fn is_commentary(&self) -> bool {
        !self.is_final() && !text_of(&self.phase).is_empty()
    }

    fn is_final(&self) -> bool {
        text_of(&self.phase) == "final_answer"
    }
}

#[derive(Deserialize)]
struct OutputContent<'a> {
    #[serde(borrow)]
    text: Option<Text<'a>>,
    refusal: Option<Text<'a>>,
    annotations: Option<Vec<Value>>,
}

#[derive(Default)]
pub struct ResponseReader {
    items: Vec<Box<RawValue>>,
    /// An item has begun and is not done.
    in_item: bool,
    /// The latest item is a remark on the way to the answer.
    in_commentary: bool,
    max_tokens: Option<u64>,
    /// The searches that are billed, if the server says.
    searches: Option<u64>,
}

impl Reader for ResponseReader {
    fn read_whole(&mut self, body: &str, reply: &mut Reply) -> Result<()> {
        let response: ResponseObject = parse(body)?;
        if response.output.is_none() && response.error.is_none() {
            return Err(unreadable(body));
        }
        let status =
            Some(text_of(&response.status)).filter(|status| !status.is_empty()).unwrap_or("completed");
        self.end(&response, status, reply)
    }

    fn read_event<'a>(&mut self, data: &'a str, reply: &mut Reply) -> Result<Stream<'a>> {
        let event: ResponseEvent = parse(data)?;
        let kind = text_of(&event.kind);
        if kind == "error" || event.error.is_some() {
            return Err(failure::from_body(None, data));
        }
        match kind.strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" if self.in_commentary => reply.other_bytes += text_of(&event.delta).len(),
            "output_text.delta" => {
                self.in_item = true;
                self.add_text(text_of(&event.delta), reply);
                return Ok(Stream::after(&event.delta));
            }
            "output_item.added" => {
                let item = event.item.and_then(|item| parse::<OutputItem>(item.get()).ok());
                (self.in_item, self.in_commentary) = (true, item.is_some_and(|item| item.is_commentary()));
            }
            "output_item.done" => {
                (self.in_item, self.in_commentary) = (false, false);
                reply.other_bytes += data.len();
                self.items.extend(event.item.map(RawValue::to_owned));
            }
            status @ ("completed" | "incomplete" | "failed") => {
                self.end(&parse(event.response.map_or("{}", RawValue::get))?, status, reply)?;
                return Ok(Stream::Ended);
            }
            _ => {}
        }
        Ok(Stream::Open)
    }

    fn finish(mut self: Box<Self>, reply: &mut Reply) -> Result<()> {
        if reply.ending.is_none() && self.in_item {
            return Err(ended_early());
        }
        let streamed = !reply.text.is_empty();
        let (mut calls, mut places) = (Vec::new(), Vec::new());
        let (mut has_message, mut has_commentary, mut answer) = (false, false, String::new());
        let items: Vec<OutputItem> =
            self.items.iter().map(|item| parse(item.get())).collect::<Result<_>>()?;
        let has_final = items.iter().any(OutputItem::is_final);
        for (place, item) in items.into_iter().enumerate() {
            let is_remark = if has_final { !item.is_final() } else { item.is_commentary() };
            match text_of(&item.kind) {
                "message" => {
                    has_message = true;
                    has_commentary |= is_remark;
                    for content in item.content.iter().flatten() {
                        answer.push_str(if is_remark { "" } else { text_of(&content.text) });
                        reply.refuse(text_of(&content.refusal));
                        content.annotations.iter().flatten().for_each(|one| reply.findings().cite(one));
                    }
                }
                "web_search_call" => add_search(&parse(self.items[place].get())?, reply.findings()),
                "reasoning" => {
                    let summary = || parse(item.summary?.get()).ok();
                    let parts: Option<Vec<OutputContent>> =
                        item.content.filter(|parts| !parts.is_empty()).or_else(summary);
                    reply.reasoning.extend(parts.iter().flatten().map(|part| text_of(&part.text)));
                }
                "function_call" => {
                    let arguments = arguments_text(item.arguments)?.into();
                    calls.push(ToolCall {
                        id: text_of(&item.call_id).into(),
                        name: text_of(&item.name).into(),
                        arguments,
                    });
                    places.push(place);
                }
                _ => {}
            }
            let kind = text_of(&item.kind);
            match reply.ending {
                _ if text_of(&item.status) != "incomplete" => {}
                None => return Err(ended_early()),
                Some(FinishReason::Complete)
                    if kind == "function_call" || kind == "message" && !is_remark =>
                {
                    reply.ending = Some(FinishReason::Broken("incomplete".into()));
                }
                Some(_) => {}
            }
        }
        if let Some(searches) = self.searches {
            reply.findings().billed = searches;
        }
        if !streamed {
            reply.text = answer;
        } else if has_commentary {
            // Some servers give the phase only when the message is done, and its text is out.
            reply.answer = Some(answer);
        }
        reply.set_calls(calls.clone());
        for ((place, written), call) in places.into_iter().zip(calls).zip(&reply.calls) {
            let sendable = (&*call.id, wire_name(&call.name), call.sendable_arguments().get());
            if sendable != (&written.id, written.name, &written.arguments) {
                self.items[place] = mend(&self.items[place], call)?;
            }
        }
        if !self.items.is_empty() && (has_message || !streamed) {
            reply.raw = Some(to_raw_value(&self.items).map_err(Error::internal)?);
        }
        Ok(())
    }
}

impl ResponseReader {
    pub fn new(max_tokens: Option<u64>) -> Self {
        Self { max_tokens, ..Self::default() }
    }

    fn end(&mut self, response: &ResponseObject, status: &str, reply: &mut Reply) -> Result<()> {
        if let Some(error) = response.error {
            return Err(failure::from_body(None, error.get()));
        }
        if let Some(counts) = &response.usage {
            reply.usage = Usage::tokens(counts.input_tokens.or_zero(), counts.output_tokens.or_zero())
                .of_which(
                    counts.input_tokens_details.cached_tokens.or_zero(),
                    counts.input_tokens_details.cache_write_tokens.or_zero(),
                    counts.output_tokens_details.reasoning_tokens.or_zero(),
                );
            reply.served_in(response.service_tier);
        }
        self.searches =
            response.tool_usage.as_ref().and_then(|tools| tools["web_search"]["num_requests"].as_u64());
        // Some servers list the items only as they are done, and some give them or their phases only here.
        let has_new_phase = |output: &[&RawValue]| {
            let has_phase = |item: &RawValue| {
                parse::<OutputItem>(item.get()).is_ok_and(|item| !text_of(&item.phase).is_empty())
            };
            output.len() == self.items.len()
                && output.len() > 1
                && output.iter().zip(&self.items).any(|(last, done)| has_phase(last) && !has_phase(done))
        };
        if let Some(output) =
            response.output.as_ref().filter(|output| output.len() > self.items.len() || has_new_phase(output))
        {
            self.items = output.iter().map(|&item| item.to_owned()).collect();
        }
        let reason = response.incomplete_details.as_ref().and_then(|details| details.reason.as_deref());
        let reason = reason.filter(|reason| !reason.is_empty());
        reply.end_for(reason.unwrap_or(status));
        if status != "completed" && matches!(reply.ending, None | Some(FinishReason::Complete)) {
            reply.ending = Some(FinishReason::Broken(reason.unwrap_or(status).into()));
        }
        // llama.cpp calls an answer that it cut off completed.
        if self.max_tokens.is_some_and(|limit| reply.usage.output_tokens >= limit) {
            reply.ending = Some(FinishReason::TokenLimit);
        }
        Ok(())
    }
}

/// Opening a page or looking within one is not billed.
fn add_search(call: &Value, findings: &mut Findings) {
    let action = &call["action"];
    match (call["status"].as_str(), action["type"].as_str()) {
        (Some("failed"), _) => findings.error_code = Some("failed".into()),
        (Some("completed") | None, kind) => {
            findings.has_searched = true;
            findings.billed += u64::from(matches!(kind, Some("search") | None));
            findings.add_results(&action["sources"]);
            findings.add_results(&serde_json::json!([action]));
        }
        _ => {}
    }
}

/// A call that the server would refuse as it was written. It keeps the item's id, which ties it to its reasoning.
fn mend(item: &RawValue, call: &ToolCall) -> Result<Box<RawValue>> {
    let mut mended = serde_json::to_value(function_call(call)).map_err(Error::internal)?;
    if let Some(id) = parse::<Value>(item.get())?.get("id") {
        mended["id"] = id.clone();
    }
    to_raw_value(&mended).map_err(Error::internal)
}
