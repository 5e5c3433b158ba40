//! OpenAI Responses.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::endpoint::Endpoint;
use super::format::{Format, Reader, Stream, Text, arguments_text, ended_early, parse, text_of, unreadable};
use super::json::{long, to_body};
use super::reply::Ending;
use super::{Reply, Request, Settings, ToolCall, Turn, failure, openai_models};
use crate::error::{Error, Result};
use crate::host::Usage;
use crate::output::{tool_parameters, wire_name};

pub struct Responses;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "str::is_empty", serialize_with = "long")]
    instructions: &'a str,
    input: Vec<Input<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<TextConfig<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    /// The server keeps every conversation unless this is false.
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'a str; 1]>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stream: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Input<'a> {
    Message {
        role: &'a str,
        #[serde(serialize_with = "long")]
        content: &'a str,
    },
    #[serde(rename = "message")]
    Parts {
        role: &'a str,
        content: Vec<Part<'a>>,
    },
    FunctionCall {
        call_id: &'a str,
        name: String,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        #[serde(serialize_with = "long")]
        output: &'a str,
    },
    #[serde(untagged)]
    Raw(&'a RawValue),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText {
        #[serde(serialize_with = "long")]
        text: &'a str,
    },
    InputImage {
        #[serde(serialize_with = "long")]
        image_url: &'a str,
        detail: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    parameters: Value,
    /// Left out, it would make every optional parameter required.
    strict: bool,
}

#[derive(Serialize)]
struct TextConfig<'a> {
    format: TextFormat<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "json_schema")]
struct TextFormat<'a> {
    name: &'a str,
    schema: &'a Value,
    strict: bool,
}

impl Format for Responses {
    fn path(&self, base: &str, _model: &str, _stream: bool) -> String {
        format!("{base}/responses")
    }

    fn encode(&self, endpoint: &Endpoint, settings: &Settings, request: &Request) -> Result<Vec<u8>> {
        let mut input = Vec::with_capacity(request.turns.len());
        for turn in request.turns {
            add_input(turn, settings, &mut input)?;
        }
        let tools = request.tools.iter().map(|tool| Tool {
            name: &tool.name,
            description: &tool.description,
            parameters: tool_parameters(&tool.parameters),
            strict: false,
        });
        let schema = request.schema.filter(|_| endpoint.provider.takes_schema_in(request));
        to_body(&Body {
            model: &endpoint.model,
            instructions: &request.system_message(schema.is_none() || request.schema_seems_ignored()),
            input,
            tools: tools.collect(),
            text: schema.map(|schema| TextConfig {
                format: TextFormat { name: &schema.name, schema: &schema.json, strict: schema.strict },
            }),
            temperature: settings.temperature,
            max_output_tokens: settings.max_tokens,
            store: false,
            include: openai_models::reasons(&endpoint.model).then_some(["reasoning.encrypted_content"]),
            stream: settings.stream,
        })
    }

    fn reader(&self, max_tokens: Option<u64>) -> Box<dyn Reader> {
        Box::new(ResponseReader { max_tokens, ..ResponseReader::default() })
    }
}

fn add_input<'a>(turn: &'a Turn, settings: &'a Settings, input: &mut Vec<Input<'a>>) -> Result<()> {
    match turn {
        Turn::User { text, images } if images.is_empty() => {
            input.push(Input::Message { role: "user", content: text })
        }
        Turn::User { text, images } => {
            let detail = settings.image_detail.as_deref().unwrap_or("auto");
            let images = images.iter().map(|image_url| Part::InputImage { image_url, detail });
            let content = [Part::InputText { text }].into_iter().chain(images).collect();
            input.push(Input::Parts { role: "user", content });
        }
        Turn::Assistant { raw: Some(raw), .. } => {
            input.extend(parse::<Vec<&RawValue>>(raw.get())?.into_iter().map(Input::Raw));
        }
        Turn::Assistant { text, calls, .. } => {
            input.extend((!text.is_empty()).then_some(Input::Message { role: "assistant", content: text }));
            input.extend(calls.iter().map(function_call));
        }
        Turn::Tool { results } => {
            input.extend(
                results.iter().map(|one| Input::FunctionCallOutput { call_id: &one.id, output: &one.text }),
            );
        }
    }
    Ok(())
}

fn function_call(call: &ToolCall) -> Input<'_> {
    Input::FunctionCall {
        call_id: &call.id,
        name: wire_name(&call.name),
        arguments: call.sendable_arguments().get(),
    }
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    delta: Option<Text<'a>>,
    item: Option<&'a RawValue>,
    response: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Response<'a> {
    #[serde(borrow)]
    status: Option<Text<'a>>,
    output: Option<Vec<&'a RawValue>>,
    error: Option<&'a RawValue>,
    incomplete_details: Option<Incomplete>,
    usage: Option<TokenCounts>,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Deserialize)]
struct TokenCounts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    status: Option<Text<'a>>,
    content: Option<Vec<Content<'a>>>,
    call_id: Option<Text<'a>>,
    name: Option<Text<'a>>,
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    text: Option<Text<'a>>,
    refusal: Option<Text<'a>>,
}

#[derive(Default)]
struct ResponseReader {
    items: Vec<Box<RawValue>>,
    /// An item has begun and is not done.
    in_item: bool,
    max_tokens: Option<u64>,
}

impl Reader for ResponseReader {
    fn read_whole(&mut self, body: &str, reply: &mut Reply) -> Result<()> {
        let response: Response = parse(body)?;
        if response.output.is_none() && response.error.is_none() {
            return Err(unreadable(body));
        }
        let status = response.status.as_ref().map_or("completed", |status| &status.0);
        self.end(&response, status, reply)
    }

    fn read_event<'a>(&mut self, data: &'a str, reply: &mut Reply) -> Result<Stream<'a>> {
        let event: Event = parse(data)?;
        let kind = text_of(&event.kind);
        if kind == "error" || event.error.is_some() {
            return Err(failure::from_body(None, data));
        }
        match kind.strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" => {
                self.in_item = true;
                self.add_text(text_of(&event.delta), reply);
                return Ok(Stream::after(&event.delta));
            }
            "output_item.added" => self.in_item = true,
            "output_item.done" => {
                self.in_item = false;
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
        let mut has_message = false;
        for (place, item) in self.items.iter().enumerate() {
            let item: Item = parse(item.get())?;
            match text_of(&item.kind) {
                "message" => {
                    has_message = true;
                    for content in item.content.iter().flatten() {
                        reply.text.push_str(if streamed { "" } else { text_of(&content.text) });
                        reply.refuse(text_of(&content.refusal));
                    }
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
            if reply.ending.is_none() && text_of(&item.status) == "incomplete" {
                return Err(ended_early());
            }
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
    fn end(&mut self, response: &Response, status: &str, reply: &mut Reply) -> Result<()> {
        if let Some(error) = response.error {
            return Err(failure::from_body(None, error.get()));
        }
        if let Some(counts) = &response.usage {
            reply.usage = Usage::tokens(counts.input_tokens.unwrap_or(0), counts.output_tokens.unwrap_or(0));
        }
        // Some servers list the items only as they are done, and some only here.
        if let Some(output) = response.output.as_ref().filter(|output| output.len() > self.items.len()) {
            self.items = output.iter().map(|&item| item.to_owned()).collect();
        }
        let reason = response.incomplete_details.as_ref().and_then(|details| details.reason.as_deref());
        reply.end_for(reason.unwrap_or(status));
        if status != "completed" && reply.ending == Some(Ending::Complete) {
            reply.ending = Some(Ending::Broken(reason.unwrap_or(status).into()));
        }
        // llama.cpp calls an answer that it cut off completed.
        if self.max_tokens.is_some_and(|limit| reply.usage.output_tokens >= limit) {
            reply.ending = Some(Ending::TokenLimit);
        }
        Ok(())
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
