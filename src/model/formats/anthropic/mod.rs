//! Anthropic Messages. This file writes its requests.

mod reader;

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use self::reader::MessageReader;
use crate::core::error::Result;
use crate::io::attachment::Attachment;
use crate::model::attachments::{Data, Pdfs, Rules, USUAL_IMAGE_TYPES, with_text_files};
use crate::model::endpoint::Endpoint;
use crate::model::format::{Format, Reader, with_version};
use crate::model::json::{AnyTool, to_body};
use crate::model::prompt_cache::{Breakpoints, Half, Marked};
use crate::model::quirks::{Quirk, Quirks, claude_version};
use crate::model::{Request, Settings, ToolCall, ToolUse, Turn};
use crate::output::{Dialect, wire_name};

/// A limit is required, and one past the model's own is refused. The first row that the name contains applies.
const TOKEN_LIMITS: [(&str, u64); 5] = [
    ("claude-3", 4096),
    ("claude-opus-4-0", 32_000),
    ("claude-opus-4-1", 32_000),
    ("claude-opus-4-2025", 32_000),
    ("claude", 64_000),
];
const OTHER_MODELS_TOKEN_LIMIT: u64 = 8192;
const MODELS_WITHOUT_SCHEMAS: [&str; 5] =
    ["claude-3", "claude-opus-4-0", "claude-opus-4-2025", "claude-sonnet-4-0", "claude-sonnet-4-2025"];

pub struct Anthropic;

#[derive(Serialize)]
struct MessagesBody<'a> {
    model: &'a str,
    max_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<MessageContent<'a>>,
    messages: Vec<InputMessage<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<AnyTool<MessagesTool<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stream: bool,
}

#[derive(Serialize)]
#[serde(tag = "role", content = "content", rename_all = "snake_case")]
enum InputMessage<'a> {
    User(MessageContent<'a>),
    Assistant(MessageContent<'a>),
}

#[derive(Serialize)]
#[serde(untagged)]
enum MessageContent<'a> {
    Text(&'a str),
    Blocks(Vec<Block<'a>>),
    Marked(Vec<Marked<Block<'a>>>),
    Raw(&'a RawValue),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: Cow<'a, str>,
    },
    #[serde(rename = "text")]
    Cited {
        text: &'a str,
        citations: Vec<&'a Value>,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
        title: &'a str,
    },
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    ToolUse {
        id: String,
        name: String,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: String,
        #[serde(skip_serializing_if = "str::is_empty")]
        content: &'a str,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Raw(&'a RawValue),
    #[serde(untagged)]
    Json(Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Source<'a> {
    Text { media_type: &'a str, data: &'a str },
    Base64 { media_type: &'a str, data: &'a str },
    Url { url: &'a str },
}

#[derive(Serialize)]
struct MessagesTool<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    input_schema: &'a Value,
}

impl Format for Anthropic {
    fn path(&self, base: &str, _model: &str, _stream: bool) -> String {
        format!("{}/messages", with_version(base, "v1"))
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-api-key")
    }

    fn fixed_headers(&self) -> &'static [(&'static str, &'static str)] {
        // The version after this one has no `temperature`.
        &[("anthropic-version", "2023-06-01")]
    }

    fn takes_image_detail(&self) -> bool {
        false
    }

    fn takes_cache_control(&self, endpoint: &Endpoint) -> bool {
        endpoint.model.contains("claude")
    }

    fn attachment_rules(&self, endpoint: &Endpoint) -> Rules {
        if !takes_documents(&endpoint.model) {
            return Rules::open(Pdfs::Refused);
        }
        Rules {
            pdfs: Pdfs::InlineOrUrl,
            most_pages: 600,
            most_pdf_megabytes: 32,
            most_image_megabytes: 10,
            image_types: USUAL_IMAGE_TYPES,
        }
    }

    fn encode(&self, endpoint: &Endpoint, settings: &Settings, request: &Request) -> Result<Vec<u8>> {
        let model = &*endpoint.model;
        let schema = request.schema.filter(|_| !MODELS_WITHOUT_SCHEMAS.iter().any(|old| model.contains(old)));
        // A search always cites, and citations are refused beside a schema.
        let schema = schema.filter(|_| settings.web.is_none());
        let schema = schema.and_then(|schema| schema.lowered(Dialect::Anthropic));
        let tools = request.tools.iter().map(|tool| MessagesTool {
            name: &tool.name,
            description: &tool.description,
            input_schema: tool.parameters.lowered(Dialect::Anthropic),
        });
        let system = request.system_message(schema.is_none() || request.schema_seems_ignored());
        let breakpoints = Breakpoints::of(endpoint, settings);
        to_body(&MessagesBody {
            model,
            max_tokens: token_limit(model, settings),
            system: match breakpoints.after_system(request).only_if(!system.trim().is_empty()) {
                Breakpoints::None => (!system.is_empty()).then_some(MessageContent::Text(&system)),
                breakpoint => {
                    Some(MessageContent::Marked(breakpoint.after(text_block(Cow::Borrowed(&system)))))
                }
            },
            messages: (0..request.turns.len())
                .filter(|&at| !is_blank_answer(&request.turns[at]))
                .map(|at| message((request, at), breakpoints, model))
                .collect::<Result<_>>()?,
            tools: (tools.map(AnyTool::Own))
                .chain(settings.web.iter().map(|web| AnyTool::Hosted(web.anthropic_tool())))
                .collect(),
            output_config: schema
                .map(|schema| json!({ "format": { "type": "json_schema", "schema": schema.json } })),
            temperature: settings.temperature,
            stream: settings.stream,
        })
    }

    fn tuning(&self, endpoint: &Endpoint, settings: &Settings, request: &Request) -> Value {
        let takes_level = claude_version(&endpoint.model).is_none_or(|version| version >= (4, 6));
        let (thinking, effort) = match settings.thinking_budget() {
            None => (Value::Null, None),
            Some(0) => (json!({ "type": "disabled" }), None),
            Some(_) if takes_level => (json!({ "type": "adaptive" }), settings.reasoning.as_deref()),
            Some(tokens) => {
                // It must leave room for the answer, and be at least 1,024.
                let tokens = tokens.min(token_limit(&endpoint.model, settings) * 4 / 5).max(1024);
                (json!({ "type": "enabled", "budget_tokens": tokens }), None)
            }
        };
        json!({
            "thinking": thinking,
            "output_config": { "effort": effort.map(|level| if level == "minimal" { "low" } else { level }) },
            "top_p": settings.top_p,
            "stop_sequences": settings.stop,
            "service_tier": settings.service_tier.as_ref().filter(|tier| *tier == "default").map(|_| "standard_only"),
            "tool_choice": match request.tool_use {
                ToolUse::Free => Value::Null,
                ToolUse::Forbidden => json!({ "type": "none" }),
                ToolUse::Required => json!({ "type": "any" }),
                ToolUse::Of(at) => json!({ "type": "tool", "name": request.tools[at].name }),
            },
        })
    }

    fn lacks(&self) -> Quirks {
        Quirks::from(Quirk::NoSeed) | Quirk::NoServiceTiers
    }

    fn reader(&self, _max_tokens: Option<u64>) -> Box<dyn Reader> {
        Box::<MessageReader>::default()
    }
}

fn token_limit(model: &str, settings: &Settings) -> u64 {
    let limit = TOKEN_LIMITS.iter().find(|(family, _)| model.contains(family)).map(|(_, limit)| *limit);
    settings.max_tokens.or(limit).unwrap_or(OTHER_MODELS_TOKEN_LIMIT)
}

fn is_blank_answer(turn: &Turn) -> bool {
    matches!(turn, Turn::Assistant { text, calls, .. } if calls.is_empty() && text.trim().is_empty())
        && !turn.is_paused()
}

/// Servers that offer this format for other models may drop a `document` block without a word.
fn takes_documents(model: &str) -> bool {
    model.contains("claude")
}

fn user_blocks<'a>(Half { text, files }: Half<'a>, model: &str) -> Result<Vec<Block<'a>>> {
    let has_documents = takes_documents(model);
    let text = with_text_files(text, if has_documents { &[] } else { files });
    let files = files.iter().filter(|one| has_documents || !one.is_text());
    files.map(file_block).chain(text_block(text).map(Ok)).collect()
}

fn message<'a>(
    (request, at): (&Request<'a>, usize),
    breakpoints: Breakpoints,
    model: &str,
) -> Result<InputMessage<'a>> {
    Ok(match &request.turns[at] {
        Turn::User { text, attachments } if attachments.is_empty() && !breakpoints.divides(request, at) => {
            InputMessage::User(MessageContent::Text(text))
        }
        Turn::User { text, attachments } => {
            let whole = Half { text, files: attachments };
            let blocks = breakpoints.user_parts(request, at, whole, |half| user_blocks(half, model))?;
            InputMessage::User(MessageContent::Marked(blocks))
        }
        Turn::Assistant { raw: Some(raw), .. } => InputMessage::Assistant(MessageContent::Raw(raw)),
        Turn::Assistant { text, calls, .. } if calls.is_empty() => {
            InputMessage::Assistant(MessageContent::Text(text))
        }
        Turn::Assistant { text, calls, .. } => InputMessage::Assistant(MessageContent::Blocks(
            text_block(Cow::Borrowed(text)).into_iter().chain(calls.iter().map(tool_use)).collect(),
        )),
        Turn::Tool { results } => {
            let blocks = results.iter().map(|result| Block::ToolResult {
                tool_use_id: wire_name(&result.id),
                content: &result.text,
                is_error: result.failed,
            });
            InputMessage::User(MessageContent::Marked(
                breakpoints.only_if(request.reuse.ends_at(at)).after(blocks),
            ))
        }
    })
}

/// A blank one is refused.
fn text_block(text: Cow<'_, str>) -> Option<Block<'_>> {
    (!text.trim().is_empty()).then_some(Block::Text { text })
}

fn file_block(attachment: &Attachment) -> Result<Block<'_>> {
    let source = |url| {
        Data::of(url).map(|data| match data {
            Data::Inline { media_type, base64 } => Source::Base64 { media_type, data: base64 },
            Data::Remote(url) => Source::Url { url },
        })
    };
    Ok(match attachment {
        Attachment::Image(url) => Block::Image { source: source(url)? },
        Attachment::Pdf { name, url, .. } => Block::Document { source: source(url)?, title: name },
        Attachment::Text { name, text } => {
            Block::Document { source: Source::Text { media_type: "text/plain", data: text }, title: name }
        }
    })
}

/// An id may hold only what a name may, and one from another provider may hold more.
fn tool_use(call: &ToolCall) -> Block<'_> {
    Block::ToolUse { id: wire_name(&call.id), name: wire_name(&call.name), input: call.sendable_arguments() }
}
