//! Reads a reply in the Anthropic Messages format, whole or streamed.

use std::ops::Range;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Block, text_block, tool_use};
use crate::core::error::Result;
use crate::core::usage::Usage;
use crate::model::format::{Count, Details, Reader, Stream, Text, parse, text_of, unreadable};
use crate::model::json::to_raw;
use crate::model::{Reply, ToolCall, failure};

#[derive(Deserialize)]
struct MessageEvent<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    index: Option<u64>,
    delta: Option<BlockPiece<'a>>,
    content_block: Option<&'a RawValue>,
    message: Option<&'a RawValue>,
    usage: Option<MessagesUsage>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Whole<'a> {
    #[serde(borrow)]
    content: Option<Vec<&'a RawValue>>,
    stop_reason: Option<Text<'a>>,
    stop_details: Option<StopDetails>,
    usage: Option<MessagesUsage>,
    error: Option<IgnoredAny>,
}

/// A content block, or a delta to one or to the message.
#[derive(Deserialize)]
struct BlockPiece<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    text: Option<Text<'a>>,
    thinking: Option<Text<'a>>,
    signature: Option<Text<'a>>,
    id: Option<Text<'a>>,
    name: Option<Text<'a>>,
    input: Option<&'a RawValue>,
    partial_json: Option<Text<'a>>,
    citation: Option<Value>,
    citations: Option<Vec<Value>>,
    stop_reason: Option<Text<'a>>,
    stop_details: Option<StopDetails>,
}

#[derive(Deserialize)]
struct StopDetails {
    explanation: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MessagesUsage {
    input_tokens: Count,
    cache_creation_input_tokens: Count,
    cache_read_input_tokens: Count,
    output_tokens: Count,
    #[serde(deserialize_with = "Details::read")]
    cache_creation: Details,
    #[serde(deserialize_with = "Details::read")]
    output_tokens_details: Details,
    server_tool_use: Value,
    service_tier: Option<Box<RawValue>>,
}

enum BlockDraft {
    /// A stretch of the reply's text.
    Text(Range<usize>),
    Thinking {
        thinking: String,
        signature: String,
    },
    /// With the number of the call.
    ToolUse(usize),
    /// A search that the provider runs, and the input that a stream gives it.
    ServerToolUse(Value, String),
    Other(Box<RawValue>),
}

#[derive(Default)]
pub struct MessageReader {
    /// Each with the index that its deltas give.
    blocks: Vec<(Option<u64>, BlockDraft)>,
    calls: Vec<ToolCall>,
    counts: MessagesUsage,
    /// Each with the place of its block.
    citations: Vec<(usize, Value)>,
    /// Where the text begins that follows the latest search. What comes before only leads up to it.
    answer_at: usize,
}

impl Reader for MessageReader {
    fn read_whole(&mut self, body: &str, reply: &mut Reply) -> Result<()> {
        if self.add_message(body, reply)? { Ok(()) } else { Err(unreadable(body)) }
    }

    fn read_event<'a>(&mut self, data: &'a str, reply: &mut Reply) -> Result<Stream<'a>> {
        let event: MessageEvent = parse(data)?;
        if event.error.is_some() {
            return Err(failure::from_body(None, data));
        }
        let mut stream = Stream::Open;
        match (text_of(&event.kind), event.delta, event.content_block.or(event.message)) {
            ("content_block_delta", Some(delta), _) => {
                self.extend(event.index, &delta, reply)?;
                stream = Stream::after(&delta.text);
            }
            ("content_block_start", _, Some(block)) => self.open(event.index, block, reply)?,
            ("message_start", _, Some(message)) => {
                // A gateway that falls back to another model starts again, after text that is already out.
                if !self.blocks.is_empty() {
                    return Err(unreadable("a second message began inside the first"));
                }
                self.add_message(message.get(), reply)?;
            }
            ("message_delta", Some(delta), _) => end(&delta.stop_reason, delta.stop_details, reply),
            ("message_stop", ..) => return Ok(Stream::Ended),
            _ => {}
        }
        if let Some(counts) = event.usage {
            self.count(counts, reply);
        }
        Ok(stream)
    }

    fn add_text(&mut self, text: &str, reply: &mut Reply) {
        let start = reply.text.len();
        reply.text.push_str(text);
        match self.blocks.last_mut() {
            Some((_, BlockDraft::Text(range))) => range.end = reply.text.len(),
            _ => self.blocks.push((None, BlockDraft::Text(start..reply.text.len()))),
        }
    }

    fn finish(self: Box<Self>, reply: &mut Reply) -> Result<()> {
        reply.set_calls(self.calls);
        for (_, citation) in &self.citations {
            reply.findings().cite(citation);
        }
        if self.answer_at > 0 {
            reply.answer = Some(reply.text[self.answer_at..].trim_start().into());
        }
        if self.blocks.iter().all(|(_, draft)| matches!(draft, BlockDraft::Text(_) | BlockDraft::ToolUse(_)))
        {
            return Ok(());
        }
        for (_, draft) in &self.blocks {
            if let BlockDraft::Thinking { thinking, .. } = draft {
                reply.reasoning.push_str(thinking);
            }
        }
        let blocks = self.blocks.iter().enumerate().filter_map(|(place, (_, draft))| match draft {
            BlockDraft::Text(range) => {
                let text = &reply.text[range.clone()];
                let citations: Vec<_> =
                    self.citations.iter().filter(|(at, _)| *at == place).map(|(_, one)| one).collect();
                let block = text_block(text.into())?;
                Some(if citations.is_empty() { block } else { Block::Cited { text, citations } })
            }
            BlockDraft::ServerToolUse(block, input) => {
                let mut block = block.clone();
                if let Ok(input) = serde_json::from_str(input) {
                    block["input"] = input;
                }
                Some(Block::Json(block))
            }
            BlockDraft::Thinking { thinking, signature } => Some(Block::Thinking { thinking, signature }),
            BlockDraft::ToolUse(number) => Some(tool_use(&reply.calls[*number])),
            BlockDraft::Other(raw) => Some(Block::Raw(raw)),
        });
        reply.raw = Some(to_raw(&blocks.collect::<Vec<_>>())?);
        Ok(())
    }
}

impl MessageReader {
    /// Says whether it had content.
    fn add_message(&mut self, json: &str, reply: &mut Reply) -> Result<bool> {
        let message: Whole = parse(json)?;
        if message.error.is_some() {
            return Err(failure::from_body(None, json));
        }
        for block in message.content.iter().flatten() {
            self.open(None, block, reply)?;
        }
        self.count(message.usage.unwrap_or_default(), reply);
        end(&message.stop_reason, message.stop_details, reply);
        Ok(message.content.is_some())
    }

    fn open(&mut self, index: Option<u64>, raw: &RawValue, reply: &mut Reply) -> Result<()> {
        let block: BlockPiece = parse(raw.get())?;
        reply.other_bytes += raw.get().len();
        let draft = match text_of(&block.kind) {
            "text" => {
                self.citations
                    .extend(block.citations.into_iter().flatten().map(|one| (self.blocks.len(), one)));
                let start = reply.text.len();
                reply.text.push_str(text_of(&block.text));
                BlockDraft::Text(start..reply.text.len())
            }
            "thinking" => BlockDraft::Thinking {
                thinking: text_of(&block.thinking).into(),
                signature: text_of(&block.signature).into(),
            },
            "tool_use" => {
                // A stream opens each call with an empty object, which its deltas replace.
                let arguments =
                    block.input.map(RawValue::get).filter(|input| *input != "{}").unwrap_or_default().into();
                self.calls.push(ToolCall {
                    id: text_of(&block.id).into(),
                    name: text_of(&block.name).into(),
                    arguments,
                });
                BlockDraft::ToolUse(self.calls.len() - 1)
            }
            "server_tool_use" => BlockDraft::ServerToolUse(parse(raw.get())?, String::new()),
            "web_search_tool_result" => {
                self.answer_at = reply.text.len();
                let (content, findings) = (&parse::<Value>(raw.get())?["content"], reply.findings());
                findings.add_results(content);
                if content.is_array() {
                    findings.has_searched = true;
                } else if findings.error_code.as_deref().is_none_or(|code| code == "max_uses_exceeded") {
                    findings.error_code = Some(content["error_code"].as_str().unwrap_or("no results").into());
                }
                BlockDraft::Other(raw.to_owned())
            }
            _ => BlockDraft::Other(raw.to_owned()),
        };
        self.blocks.push((index, draft));
        Ok(())
    }

    fn extend(&mut self, index: Option<u64>, delta: &BlockPiece, reply: &mut Reply) -> Result<()> {
        if let Some(Text(text)) = &delta.text {
            self.add_text(text, reply);
            return Ok(());
        }
        if let Some(citation) = &delta.citation {
            reply.other_bytes += citation.to_string().len();
            self.citations.push((self.blocks.len().saturating_sub(1), citation.clone()));
        }
        let [json, thought, signed] = [&delta.partial_json, &delta.thinking, &delta.signature].map(text_of);
        reply.other_bytes += json.len() + thought.len() + signed.len();
        match self.blocks.iter_mut().rfind(|(at, _)| index.is_none() || *at == index) {
            Some((_, BlockDraft::ToolUse(number))) => self.calls[*number].arguments.push_str(json),
            Some((_, BlockDraft::ServerToolUse(_, input))) => input.push_str(json),
            Some((_, BlockDraft::Thinking { thinking, signature })) => {
                thinking.push_str(thought);
                signature.push_str(signed);
            }
            None if !json.is_empty() => {
                return Err(unreadable("arguments came for a tool call that never began"));
            }
            _ => {}
        }
        Ok(())
    }

    /// Each count is a running total, and may be left out when it has not changed.
    fn count(&mut self, new: MessagesUsage, reply: &mut Reply) {
        let counts = &mut self.counts;
        let latest = |known: &mut Count, new: Count| *known.0.insert(new.or_zero().max(known.or_zero()));
        let input @ [_, written, cached] = [
            latest(&mut counts.input_tokens, new.input_tokens),
            latest(&mut counts.cache_creation_input_tokens, new.cache_creation_input_tokens),
            latest(&mut counts.cache_read_input_tokens, new.cache_read_input_tokens),
        ];
        let output = latest(&mut counts.output_tokens, new.output_tokens);
        let thought = new.output_tokens_details.reasoning_tokens.or_zero().max(reply.usage.reasoning_tokens);
        reply.usage = Usage::tokens(input.into_iter().fold(0, u64::saturating_add), output)
            .of_which(cached, written, thought);
        reply.hour_writes = reply.hour_writes.max(new.cache_creation.ephemeral_1h_input_tokens.or_zero());
        if let Some(searches) = new.server_tool_use["web_search_requests"].as_u64().filter(|count| *count > 0)
        {
            reply.findings().billed = searches;
        }
        reply.served_in(new.service_tier.as_deref());
    }
}

fn end(reason: &Option<Text>, details: Option<StopDetails>, reply: &mut Reply) {
    match (text_of(reason), details.and_then(|details| details.explanation)) {
        ("refusal", Some(explanation)) if !explanation.is_empty() => reply.refuse(&explanation),
        (reason, _) => reply.end_for(reason),
    }
}
