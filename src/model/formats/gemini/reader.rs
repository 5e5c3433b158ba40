//! Reads a reply in the Gemini format, whole or streamed.

use std::collections::HashSet;
use std::ops::Range;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{GeminiPart, call_part};
use crate::core::error::Result;
use crate::core::usage::Usage;
use crate::model::finish_reason::FinishReason;
use crate::model::format::{
    Count, Reader, Stream, Text, arguments_text, ended_early, parse, text_of, unreadable,
};
use crate::model::json::to_raw;
use crate::model::surrogates::Surrogates;
use crate::model::{Reply, ToolCall, failure};

/// A whole reply or one chunk of a stream.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GeminiChunk<'a> {
    #[serde(borrow)]
    candidates: Option<Vec<Candidate<'a>>>,
    prompt_feedback: Option<Feedback>,
    usage_metadata: Option<UsageMetadata>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<'a> {
    #[serde(borrow)]
    content: Option<Parts<'a>>,
    finish_reason: Option<Text<'a>>,
    continuation_token: Option<IgnoredAny>,
    grounding_metadata: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Parts<'a> {
    #[serde(borrow)]
    parts: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReadPart<'a> {
    #[serde(borrow)]
    text: Option<Text<'a>>,
    thought: Option<bool>,
    thought_signature: Option<Text<'a>>,
    function_call: Option<ReadCall<'a>>,
    /// A search that the provider ran, and its result. Both must be sent back.
    tool_call: Option<&'a RawValue>,
    tool_response: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ReadCall<'a> {
    #[serde(borrow)]
    id: Option<Text<'a>>,
    name: Option<Text<'a>>,
    args: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UsageMetadata {
    prompt_token_count: Count,
    tool_use_prompt_token_count: Count,
    candidates_token_count: Count,
    thoughts_token_count: Count,
    cached_content_token_count: Count,
    service_tier: Option<Box<RawValue>>,
}

enum Kept {
    /// A stretch of the reply's text.
    Text(Range<usize>),
    Raw(Box<RawValue>),
}

#[derive(Default)]
pub struct CandidateReader {
    parts: Vec<Kept>,
    calls: Vec<ToolCall>,
    /// The latest chunk had a token with which the answer could be continued.
    may_continue: bool,
    /// The latest part was of the answer's text.
    ends_in_text: bool,
    /// Each is billed once, though several chunks may list it.
    queries: HashSet<String>,
}

impl Reader for CandidateReader {
    fn read_whole(&mut self, body: &str, reply: &mut Reply) -> Result<()> {
        if !body.starts_with('[') {
            return if self.add(body, reply)? { Ok(()) } else { Err(unreadable(body)) };
        }
        // A stream is an array of chunks when a proxy drops the query.
        let mut surrogates = Surrogates::default();
        for chunk in parse::<Vec<&RawValue>>(body)? {
            self.add(&surrogates.rejoin(chunk.get()), reply)?;
        }
        if reply.ending.is_some() { Ok(()) } else { Err(ended_early()) }
    }

    fn read_event<'a>(&mut self, data: &'a str, reply: &mut Reply) -> Result<Stream<'a>> {
        self.ends_in_text = false;
        self.add(data, reply).map(|_| if self.ends_in_text { Stream::Text("") } else { Stream::Open })
    }

    fn finish(self: Box<Self>, reply: &mut Reply) -> Result<()> {
        if self.may_continue && reply.ending.is_none() {
            reply.end_for("CONTINUATION");
        }
        reply.set_calls(self.calls);
        if self.parts.iter().any(|part| matches!(part, Kept::Raw(_))) {
            let parts = self.parts.iter().map(|part| match part {
                Kept::Text(range) => GeminiPart::Text(reply.text[range.clone()].into()),
                Kept::Raw(raw) => GeminiPart::Raw(raw),
            });
            reply.raw = Some(to_raw(&parts.collect::<Vec<_>>())?);
        }
        Ok(())
    }
}

impl CandidateReader {
    /// Says whether the chunk held a candidate, or the reason for none.
    fn add(&mut self, json: &str, reply: &mut Reply) -> Result<bool> {
        let chunk: GeminiChunk = parse(json)?;
        if chunk.error.is_some() {
            return Err(failure::from_body(None, json));
        }
        if let Some(counts) = chunk.usage_metadata {
            let sum = |one: Count, other: Count| one.or_zero().saturating_add(other.or_zero());
            let input = sum(counts.prompt_token_count, counts.tool_use_prompt_token_count);
            let output = sum(counts.candidates_token_count, counts.thoughts_token_count);
            // The counts are running totals, but some chunks have none.
            let known = reply.usage;
            reply.usage = Usage::tokens(input.max(known.input_tokens), output.max(known.output_tokens))
                .of_which(
                    counts.cached_content_token_count.or_zero().max(known.cached_input_tokens),
                    0,
                    counts.thoughts_token_count.or_zero().max(known.reasoning_tokens),
                );
            reply.served_in(counts.service_tier.as_deref());
        }
        if let Some(reason) = chunk.prompt_feedback.and_then(|feedback| feedback.block_reason) {
            reply.ending = Some(FinishReason::Filtered(format!("the prompt was blocked ({reason})")));
            return Ok(true);
        }
        let Some(candidate) = chunk.candidates.into_iter().flatten().next() else { return Ok(false) };
        for part in candidate.content.and_then(|content| content.parts).into_iter().flatten() {
            self.add_part(part, reply)?;
        }
        if let Some(grounding) = candidate.grounding_metadata {
            reply.other_bytes += grounding.get().len();
            self.add_grounding(&parse(grounding.get())?, reply);
        }
        reply.end_for(text_of(&candidate.finish_reason));
        self.may_continue = candidate.continuation_token.is_some();
        Ok(true)
    }

    fn add_grounding(&mut self, grounding: &Value, reply: &mut Reply) {
        let list = |name: &str| grounding[name].as_array().into_iter().flatten();
        let queries = list("webSearchQueries").filter_map(Value::as_str).filter(|query| !query.is_empty());
        self.queries.extend(queries.map(str::to_owned));
        reply.findings().billed = self.queries.len() as u64;
        list("groundingChunks").for_each(|chunk| reply.findings().cite(&chunk["web"]));
    }

    fn add_part(&mut self, raw: &RawValue, reply: &mut Reply) -> Result<()> {
        let part: ReadPart = parse(raw.get())?;
        let (start, is_thought) = (reply.text.len(), part.thought == Some(true));
        if is_thought { &mut reply.reasoning } else { &mut reply.text }.push_str(text_of(&part.text));
        self.ends_in_text = !is_thought && part.text.is_some();
        let kept = if let Some(ReadCall { id, name, args }) = &part.function_call {
            let arguments = arguments_text(*args)?.into();
            let call = ToolCall { id: text_of(id).into(), name: text_of(name).into(), arguments };
            let kept = if args.is_none_or(|args| args.get().starts_with('{')) {
                raw.to_owned()
            } else {
                let signature = part.thought_signature.as_ref().map(|signature| &*signature.0);
                to_raw(&call_part(&call, signature))?
            };
            self.calls.push(call);
            kept
        } else if is_thought
            || part.thought_signature.is_some()
            || part.tool_call.or(part.tool_response).is_some()
        {
            raw.to_owned()
        } else {
            match self.parts.last_mut() {
                _ if reply.text.len() == start => {}
                Some(Kept::Text(range)) => range.end = reply.text.len(),
                _ => self.parts.push(Kept::Text(start..reply.text.len())),
            }
            return Ok(());
        };
        reply.other_bytes += kept.get().len();
        self.parts.push(Kept::Raw(kept));
        Ok(())
    }
}
