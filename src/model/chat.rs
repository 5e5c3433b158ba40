//! OpenAI Chat Completions, which most other servers speak too.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::format::{Format, Stream, Text, parse, unreadable};
use super::{Ending, Reply, Request, Settings, Turn, failure};
use crate::error::Result;
use crate::host::Usage;

pub struct Chat;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<ResponseFormat<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "role", content = "content", rename_all = "snake_case")]
enum Message<'a> {
    System(&'a str),
    User(&'a str),
    #[serde(rename = "user")]
    UserParts(Vec<Part<'a>>),
    Assistant(&'a str),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: ImageUrl<'a> },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "json_schema", rename_all = "snake_case")]
enum ResponseFormat<'a> {
    JsonSchema { name: &'a str, schema: &'a Value, strict: bool },
}

/// A whole reply or one chunk of a stream.
#[derive(Deserialize)]
struct Completion<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<TokenCounts>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Content<'a>>,
    #[serde(borrow)]
    message: Option<Content<'a>>,
    finish_reason: Option<Cow<'a, str>>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    content: Option<Text<'a>>,
    refusal: Option<String>,
}

#[derive(Deserialize)]
struct TokenCounts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
}

impl Format for Chat {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn encode(
        &self,
        endpoint: &Endpoint,
        settings: &Settings,
        request: &Request,
    ) -> serde_json::Result<Vec<u8>> {
        let system = (!request.system.is_empty()).then_some(Message::System(request.system));
        serde_json::to_vec(&Body {
            model: &endpoint.model,
            messages: system.into_iter().chain(request.turns.iter().map(message)).collect(),
            temperature: settings.temperature,
            max_tokens: settings.max_tokens.filter(|_| !endpoint.counts_completion_tokens),
            max_completion_tokens: settings.max_tokens.filter(|_| endpoint.counts_completion_tokens),
            response_format: request.schema.map(|schema| ResponseFormat::JsonSchema {
                name: &schema.name,
                schema: &schema.json,
                strict: schema.strict,
            }),
            stream: settings.stream,
            stream_options: settings.stream.then(|| json!({ "include_usage": true })),
        })
    }

    fn read_whole(&self, body: &str) -> Result<Reply> {
        let mut reply = Reply::default();
        if add(body, &mut reply, true)? { Ok(reply) } else { Err(unreadable(body)) }
    }

    fn read_event(&self, data: &str, reply: &mut Reply) -> Result<Stream> {
        if data == "[DONE]" {
            return Ok(Stream::Ended);
        }
        // Anything but an object is one of the many spellings of a keep-alive.
        if data.starts_with('{') {
            add(data, reply, false)?;
        }
        Ok(Stream::Open)
    }
}

fn message(turn: &Turn) -> Message<'_> {
    match turn {
        Turn::User { text, images } if images.is_empty() => Message::User(text),
        Turn::User { text, images } => {
            let images = images.iter().map(|url| Part::ImageUrl { image_url: ImageUrl { url } });
            Message::UserParts([Part::Text { text }].into_iter().chain(images).collect())
        }
        Turn::Assistant { text } => Message::Assistant(text),
    }
}

/// Adds a completion or chunk to `reply`, and says whether it held a choice.
fn add(json: &str, reply: &mut Reply, whole: bool) -> Result<bool> {
    let completion: Completion = parse(json)?;
    if completion.error.is_some() {
        return Err(failure::from_body(None, json));
    }
    if let Some(counts) = completion.usage {
        reply.usage = Usage::tokens(counts.prompt_tokens.unwrap_or(0), counts.completion_tokens.unwrap_or(0));
    }
    let Some(choice) = completion.choices.into_iter().flatten().next() else { return Ok(false) };
    // Some servers repeat the whole message in a stream's last chunk.
    let message = choice.message.filter(|_| reply.text.is_empty());
    if let Some(content) = if whole { message.or(choice.delta) } else { choice.delta.or(message) } {
        reply.text.push_str(&content.content.unwrap_or_default().0);
        match (content.refusal.filter(|refusal| !refusal.is_empty()), &mut reply.ending) {
            (Some(more), Some(Ending::Filtered(refusal))) => refusal.push_str(&more),
            (Some(refusal), ending) => *ending = Some(Ending::Filtered(refusal)),
            (None, _) => {}
        }
    }
    reply.end_for(choice.finish_reason.as_deref().unwrap_or_default())?;
    Ok(true)
}
