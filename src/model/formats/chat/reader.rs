//! Reads a reply in the Chat Completions format, whole or streamed.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::call_pieces::{CallPiece, Drafts};
use super::{Assistant, ChatMessage};
use crate::core::error::Result;
use crate::core::usage::Usage;
use crate::model::finish_reason::FinishReason;
use crate::model::format::{
    Count, Details, Reader, Stream, Text, arguments_text, parse, text_of, unreadable,
};
use crate::model::json::to_raw;
use crate::model::{Reply, failure};

/// A whole reply or one chunk of a stream.
#[derive(Deserialize)]
struct Completion<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<ChatUsage>,
    service_tier: Option<&'a RawValue>,
    x_groq: Option<GroqExtras>,
    error: Option<IgnoredAny>,
    /// Some servers put an error's fields at the top, and say so here.
    object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<ChatContent<'a>>,
    #[serde(borrow)]
    message: Option<ChatContent<'a>>,
    finish_reason: Option<Cow<'a, str>>,
    /// OpenRouter's, from the provider behind it.
    native_finish_reason: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ChatContent<'a> {
    #[serde(borrow)]
    content: Option<Text<'a>>,
    refusal: Option<Text<'a>>,
    tool_calls: Option<Vec<ReadToolCall<'a>>>,
    reasoning_content: Option<Text<'a>>,
    /// Text, unless the server means something else by it.
    reasoning: Option<&'a RawValue>,
    reasoning_details: Option<Vec<&'a RawValue>>,
    annotations: Option<&'a RawValue>,
}

impl ChatContent<'_> {
    fn is_only_text(&self) -> bool {
        let Self {
            content: _,
            refusal,
            tool_calls,
            reasoning_content,
            reasoning,
            reasoning_details,
            annotations,
        } = self;
        [refusal, reasoning_content].into_iter().all(|text| text_of(text).is_empty())
            && reasoning.is_none_or(|reasoning| reasoning.get() == "\"\"")
            && annotations.is_none_or(|list| list.get() == "[]")
            && tool_calls.as_ref().is_none_or(Vec::is_empty)
            && reasoning_details.as_ref().is_none_or(Vec::is_empty)
    }
}

#[derive(Deserialize)]
struct ReadToolCall<'a> {
    index: Option<i64>,
    #[serde(borrow)]
    id: Option<Text<'a>>,
    function: Option<Function<'a>>,
    extra_content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    name: Option<Text<'a>>,
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct GroqExtras {
    usage: Option<ChatUsage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChatUsage {
    prompt_tokens: Count,
    completion_tokens: Count,
    total_tokens: Count,
    #[serde(deserialize_with = "Details::read")]
    prompt_tokens_details: Details,
    #[serde(deserialize_with = "Details::read")]
    completion_tokens_details: Details,
    /// DeepSeek's name for cached tokens.
    prompt_cache_hit_tokens: Count,
}

impl ChatUsage {
    fn usage(&self) -> Usage {
        // xAI counts reasoning in the total alone.
        let rest =
            self.total_tokens.0.zip(self.prompt_tokens.0).map(|(total, input)| total.saturating_sub(input));
        Usage::tokens(self.prompt_tokens.or_zero(), self.completion_tokens.0.max(rest).unwrap_or(0)).of_which(
            self.prompt_tokens_details.cached_tokens.or_zero().max(self.prompt_cache_hit_tokens.or_zero()),
            self.prompt_tokens_details.cache_write_tokens.or_zero(),
            self.completion_tokens_details.reasoning_tokens.or_zero(),
        )
    }
}

#[derive(Default)]
pub struct ChatReader {
    drafts: Drafts,
    /// DeepSeek wants this back with the calls that it led to.
    reasoning_content: Option<String>,
    /// vLLM and Ollama this: vllm-project/vllm#27755.
    reasoning: String,
    /// And OpenRouter these.
    reasoning_details: Vec<Box<RawValue>>,
}

impl Reader for ChatReader {
    fn read_whole(&mut self, body: &str, reply: &mut Reply) -> Result<()> {
        self.add(body, reply, true)?.map(drop).ok_or_else(|| unreadable(body))
    }

    fn read_event<'a>(&mut self, data: &'a str, reply: &mut Reply) -> Result<Stream<'a>> {
        Ok(self.add(data, reply, false)?.unwrap_or(Stream::Open))
    }

    fn finish(self: Box<Self>, reply: &mut Reply) -> Result<()> {
        let (calls, extras): (Vec<_>, Vec<_>) =
            self.drafts.0.into_iter().map(|draft| (draft.call, draft.extra_content)).unzip();
        reply.set_calls(calls);
        let has_reasoning = self.reasoning_content.is_some()
            || !self.reasoning.is_empty()
            || !self.reasoning_details.is_empty();
        if extras.iter().any(|extra| has_reasoning || extra.is_some()) {
            let mut message = Assistant::new(&reply.text, &reply.calls);
            message.reasoning_content = self.reasoning_content.as_deref();
            message.reasoning = &self.reasoning;
            message.reasoning_details = join_details(&self.reasoning_details)?;
            message.tool_calls.iter_mut().zip(extras).for_each(|(call, extra)| call.extra_content = extra);
            reply.raw = Some(to_raw(&ChatMessage::Assistant(message))?);
        }
        reply.reasoning = self.reasoning_content.filter(|text| !text.is_empty()).unwrap_or(self.reasoning);
        Ok(())
    }
}

impl ChatReader {
    /// Adds a completion or chunk to `reply`. Gives `None` if it held no choice.
    fn add<'a>(&mut self, json: &'a str, reply: &mut Reply, whole: bool) -> Result<Option<Stream<'a>>> {
        let completion: Completion = parse(json)?;
        if completion.error.is_some() || completion.object.is_some_and(|kind| kind.get() == "\"error\"") {
            return Err(failure::from_body(None, json));
        }
        reply.served_in(completion.service_tier);
        if let Some(counts) = completion.usage.or(completion.x_groq.and_then(|extras| extras.usage)) {
            reply.usage = counts.usage();
        }
        let Some(choice) = completion.choices.into_iter().flatten().next() else { return Ok(None) };
        if let Some(error) = choice.error {
            return Err(failure::from_body(None, error.get()));
        }
        let only_text =
            choice.delta.as_ref().filter(|delta| delta.is_only_text() && choice.finish_reason.is_none());
        let stream = only_text.map_or(Stream::Open, |delta| Stream::after(&delta.content));
        // Some servers repeat the whole message in a stream's last chunk.
        let message = choice.message.filter(|_| reply.text.is_empty() && self.drafts.0.is_empty());
        if let Some(content) = if whole { message.or(choice.delta) } else { choice.delta.or(message) } {
            self.add_content(content, reply, whole)?;
        }
        reply.end_for(choice.finish_reason.as_deref().unwrap_or_default());
        // OpenRouter gives "stop" for a reason that it does not know.
        if choice.finish_reason.is_some()
            && let Some(native) = choice.native_finish_reason.map(|reason| reason.get().trim_matches('"'))
            && !matches!(FinishReason::of(native), Some(FinishReason::Unknown(_)))
        {
            reply.end_for(native);
        }
        Ok(Some(stream))
    }

    fn add_content(&mut self, content: ChatContent, reply: &mut Reply, whole: bool) -> Result<()> {
        reply.text.push_str(text_of(&content.content));
        reply.refuse(text_of(&content.refusal));
        if let Some(list) = content.annotations.filter(|list| list.get() != "[]") {
            reply.other_bytes += list.get().len();
            let list: Vec<Value> = serde_json::from_str(list.get()).unwrap_or_default();
            list.iter().for_each(|one| reply.findings().cite(&one["url_citation"]));
        }
        if let Some(Text(more)) = content.reasoning_content {
            reply.other_bytes += more.len();
            self.reasoning_content.get_or_insert_default().push_str(&more);
        }
        if let Some(more) = content.reasoning.filter(|more| more.get().starts_with('"')) {
            let Text(more) = parse(more.get())?;
            reply.other_bytes += more.len();
            self.reasoning.push_str(&more);
        }
        for detail in content.reasoning_details.into_iter().flatten() {
            reply.other_bytes += detail.get().len();
            self.reasoning_details.push(detail.to_owned());
        }
        for ReadToolCall { index, id, function, extra_content } in content.tool_calls.into_iter().flatten() {
            let Function { name, arguments } = function.unwrap_or_default();
            let arguments = &*arguments_text(arguments)?;
            let piece = CallPiece { index, id: text_of(&id), name: text_of(&name), arguments, extra_content };
            reply.other_bytes += piece.id.len() + piece.name.len() + arguments.len();
            if whole { self.drafts.open(&piece) } else { self.drafts.add(&piece) }
        }
        Ok(())
    }
}

/// A stream splits each reasoning block, and a block's signature holds only for the whole of it.
fn join_details(pieces: &[Box<RawValue>]) -> Result<Vec<Value>> {
    let mut blocks: Vec<Value> = Vec::new();
    for piece in pieces {
        let piece: Value = parse(piece.get())?;
        let continues = |last: &&mut Value| {
            matches!(piece["type"].as_str(), Some("reasoning.text" | "reasoning.summary"))
                && (&last["type"], &last["index"]) == (&piece["type"], &piece["index"])
                && last["signature"].as_str().is_none_or(str::is_empty)
        };
        let Some(last) = blocks.last_mut().filter(continues) else {
            blocks.push(piece);
            continue;
        };
        for (key, value) in piece.as_object().into_iter().flatten() {
            match (key.as_str(), &mut last[key], value) {
                (_, _, Value::Null) => {}
                ("text" | "summary", Value::String(text), Value::String(more)) => text.push_str(more),
                (_, field, _) => *field = value.clone(),
            }
        }
    }
    Ok(blocks)
}
