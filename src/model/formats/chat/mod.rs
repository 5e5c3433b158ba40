//! OpenAI Chat Completions, which most other servers speak too. This file writes its requests.

mod call_pieces;
mod reader;

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use self::reader::ChatReader;
use crate::core::error::Result;
use crate::io::attachment::Attachment;
use crate::model::attachments::{Pdfs, Rules, with_text_files};
use crate::model::endpoint::Endpoint;
use crate::model::format::{Format, Reader};
use crate::model::json::to_body;
use crate::model::prompt_cache::{Breakpoints, Half, Marked};
use crate::model::providers::PdfPart;
use crate::model::quirks::Quirk;
use crate::model::{Request, Settings, ToolCall, ToolUse, Turn};
use crate::output::{Dialect, Lowered, wire_name};

pub struct Chat;

#[derive(Serialize)]
struct ChatBody<'a> {
    model: &'a str,
    messages: Vec<ChatMessage<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ChatTool<'a>>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_options: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    web_search_options: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum ChatMessage<'a> {
    System {
        content: Content<'a>,
    },
    User {
        content: Content<'a>,
    },
    Assistant(Assistant<'a>),
    Tool {
        tool_call_id: &'a str,
        content: Content<'a>,
    },
    #[serde(untagged)]
    Raw(&'a RawValue),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Marked<ChatPart<'a>>>),
}

impl<'a> Content<'a> {
    /// Only a part can be a breakpoint.
    fn of(text: &'a str, breakpoint: Breakpoints) -> Self {
        match breakpoint.only_if(!text.is_empty()) {
            Breakpoints::None => Self::Text(text.into()),
            _ => Self::Parts(breakpoint.after([ChatPart::Text { text: text.into() }])),
        }
    }
}

#[derive(Serialize)]
struct Assistant<'a> {
    content: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<SentToolCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    reasoning: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct SentToolCall<'a> {
    id: &'a str,
    function: SentFunction<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Box<RawValue>>,
}

#[derive(Serialize)]
struct SentFunction<'a> {
    name: String,
    arguments: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ChatPart<'a> {
    Text { text: Cow<'a, str> },
    ImageUrl { image_url: ImageUrl<'a> },
    File { file: File<'a> },
    DocumentUrl { document_url: &'a str, document_name: &'a str },
}

#[derive(Serialize)]
struct File<'a> {
    filename: &'a str,
    file_data: &'a str,
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
enum ChatTool<'a> {
    Function {
        name: &'a str,
        #[serde(skip_serializing_if = "str::is_empty")]
        description: &'a str,
        parameters: &'a Value,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", content = "json_schema", rename_all = "snake_case")]
enum ResponseFormat<'a> {
    JsonSchema { name: &'a str, schema: &'a Value, strict: bool },
    JsonObject,
}

impl Format for Chat {
    fn path(&self, base: &str, _model: &str, _stream: bool) -> String {
        format!("{base}/chat/completions")
    }

    fn takes_cache_control(&self, endpoint: &Endpoint) -> bool {
        endpoint.provider.names[0] == "openrouter" && endpoint.model.contains("claude")
    }

    fn attachment_rules(&self, endpoint: &Endpoint) -> Rules {
        let pdfs = match endpoint.provider.pdf_part {
            None => Pdfs::Refused,
            Some(PdfPart::File) => Pdfs::Inline,
            Some(PdfPart::FileOrUrl | PdfPart::DocumentUrl) => Pdfs::InlineOrUrl,
        };
        Rules::of_openai(&endpoint.model, pdfs)
    }

    fn encode(&self, endpoint: &Endpoint, settings: &Settings, request: &Request) -> Result<Vec<u8>> {
        let provider = endpoint.provider;
        let (schema, system) = request.place_schema(provider.takes_schema_in(request));
        let mut messages = Vec::with_capacity(request.turns.len() + 1);
        let breakpoints = Breakpoints::of(endpoint, settings);
        let content = Content::of(&system, breakpoints.after_system(request));
        messages.extend((!system.is_empty()).then_some(ChatMessage::System { content }));
        for at in 0..request.turns.len() {
            add_messages((request, at), breakpoints, settings, provider.pdf_part, &mut messages)?;
        }
        if provider.needs_reasoning_content && !request.tools.is_empty() {
            for message in &mut messages {
                if let ChatMessage::Assistant(assistant) = message {
                    assistant.reasoning_content = Some("");
                }
            }
        }
        let any_json = (request.schema.is_some() && request.tools.is_empty() && settings.web.is_none())
            .then_some(ResponseFormat::JsonObject);
        let tools = request.tools.iter().map(|tool| ChatTool::Function {
            name: &tool.name,
            description: &tool.description,
            parameters: tool.parameters.lowered(Dialect::OpenAi),
        });
        let counts_completion_tokens =
            endpoint.counts_completion_tokens || settings.quirks.has(Quirk::CompletionTokens);
        let takes_stream_options =
            provider.takes_stream_options && !settings.quirks.has(Quirk::NoStreamOptions);
        to_body(&ChatBody {
            model: &endpoint.model,
            messages,
            tools: tools.collect(),
            temperature: settings.temperature,
            max_tokens: settings.max_tokens.filter(|_| !counts_completion_tokens),
            max_completion_tokens: settings.max_tokens.filter(|_| counts_completion_tokens),
            response_format: schema
                .and_then(|schema| {
                    let Lowered { json, strict } = schema.lowered(Dialect::OpenAi)?;
                    Some(ResponseFormat::JsonSchema { name: &schema.name, schema: json, strict: *strict })
                })
                .or(any_json),
            stream: settings.stream,
            stream_options: (settings.stream && takes_stream_options)
                .then(|| json!({ "include_usage": true })),
            prompt_cache_options: breakpoints.options(request),
            web_search_options: settings.web.as_ref().map(|_| json!({})),
        })
    }

    fn tuning(&self, endpoint: &Endpoint, settings: &Settings, request: &Request) -> Value {
        let seed = if endpoint.provider.names[0] == "mistral" { "random_seed" } else { "seed" };
        json!({
            "reasoning_effort": settings.reasoning,
            "top_p": settings.top_p,
            seed: settings.seed,
            "stop": settings.stop,
            "service_tier": settings.service_tier,
            "tool_choice": match request.tool_use {
                ToolUse::Free => Value::Null,
                ToolUse::Forbidden => json!("none"),
                ToolUse::Required => json!("required"),
                ToolUse::Of(at) => json!({ "type": "function", "function": { "name": request.tools[at].name } }),
            },
        })
    }

    fn reader(&self, _max_tokens: Option<u64>) -> Box<dyn Reader> {
        Box::<ChatReader>::default()
    }
}

fn user_parts<'a>(
    Half { text, files }: Half<'a>,
    settings: &'a Settings,
    pdf_part: Option<PdfPart>,
) -> impl Iterator<Item = ChatPart<'a>> {
    let (text, detail) = (with_text_files(text, files), settings.image_detail.as_deref());
    let files = files.iter().filter_map(move |attachment| match attachment {
        Attachment::Image(url) => Some(ChatPart::ImageUrl { image_url: ImageUrl { url, detail } }),
        Attachment::Pdf { name, url, .. } if pdf_part == Some(PdfPart::DocumentUrl) => {
            Some(ChatPart::DocumentUrl { document_url: url, document_name: name })
        }
        Attachment::Pdf { name, url, .. } => {
            Some(ChatPart::File { file: File { filename: name, file_data: url } })
        }
        Attachment::Text { .. } => None,
    });
    (!text.is_empty()).then_some(ChatPart::Text { text }).into_iter().chain(files)
}

fn add_messages<'a>(
    (request, at): (&Request<'a>, usize),
    breakpoints: Breakpoints,
    settings: &'a Settings,
    pdf_part: Option<PdfPart>,
    messages: &mut Vec<ChatMessage<'a>>,
) -> Result<()> {
    match &request.turns[at] {
        // Servers for models that read only text may refuse a list of parts.
        Turn::User { text, attachments }
            if attachments.iter().all(Attachment::is_text) && !breakpoints.divides(request, at) =>
        {
            messages
                .push(ChatMessage::User { content: Content::Text(request.text_of(at, text, attachments)) })
        }
        Turn::User { text, attachments } => {
            let whole = Half { text, files: attachments };
            let parts = breakpoints
                .user_parts(request, at, whole, |half| Ok(user_parts(half, settings, pdf_part)))?;
            messages.push(ChatMessage::User { content: Content::Parts(parts) });
        }
        // A list is from Responses, to which a model's requests may have moved.
        Turn::Assistant { raw: Some(raw), .. } if raw.get().starts_with('{') => {
            messages.push(ChatMessage::Raw(raw))
        }
        Turn::Assistant { text, calls, .. } => {
            messages.push(ChatMessage::Assistant(Assistant::new(text, calls)))
        }
        Turn::Tool { results } => {
            messages.extend(results.iter().enumerate().map(|(nth, result)| {
                let breakpoint = breakpoints.only_if(request.reuse.ends_at(at) && nth + 1 == results.len());
                ChatMessage::Tool { tool_call_id: &result.id, content: Content::of(&result.text, breakpoint) }
            }));
        }
    }
    Ok(())
}

impl<'a> Assistant<'a> {
    fn new(text: &'a str, calls: &'a [ToolCall]) -> Self {
        let sent = calls.iter().map(|call| SentToolCall {
            id: &call.id,
            function: SentFunction {
                name: wire_name(&call.name),
                arguments: call.sendable_arguments().get(),
            },
            extra_content: None,
        });
        Self {
            content: (calls.is_empty() || !text.is_empty()).then_some(text),
            tool_calls: sent.collect(),
            reasoning_content: None,
            reasoning: "",
            reasoning_details: Vec::new(),
        }
    }
}
