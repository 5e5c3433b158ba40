//! OpenAI Responses. This file writes its requests.

mod reader;

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use self::reader::ResponseReader;
use crate::core::error::Result;
use crate::io::attachment::{Attachment, is_data_url};
use crate::model::attachments::{Pdfs, Rules, with_text_files};
use crate::model::endpoint::Endpoint;
use crate::model::format::{Format, Reader, parse};
use crate::model::json::{AnyTool, to_body};
use crate::model::prompt_cache::{Breakpoints, Half, Marked};
use crate::model::quirks::{Quirk, Quirks};
use crate::model::{Request, Settings, ToolCall, ToolResult, ToolUse, Turn, openai_models};
use crate::output::{Dialect, Lowered, wire_name};

pub struct Responses;

#[derive(Serialize)]
struct ResponsesBody<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: Vec<Input<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<AnyTool<ResponsesTool<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<TextConfig<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    /// The server keeps every conversation unless this is false.
    store: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    include: Vec<&'a str>,
    /// It counts only the tools that the provider runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tool_calls: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_options: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Input<'a> {
    Message {
        role: &'a str,
        content: &'a str,
    },
    #[serde(rename = "message")]
    Parts {
        role: &'a str,
        content: Vec<Marked<InputPart<'a>>>,
    },
    FunctionCall {
        call_id: &'a str,
        name: String,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: &'a str,
    },
    #[serde(rename = "function_call_output")]
    OutputParts {
        call_id: &'a str,
        output: Vec<Marked<InputPart<'a>>>,
    },
    #[serde(untagged)]
    Raw(&'a RawValue),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum InputPart<'a> {
    InputText {
        text: Cow<'a, str>,
    },
    InputImage {
        image_url: &'a str,
        detail: &'a str,
    },
    InputFile {
        filename: &'a str,
        file_data: &'a str,
    },
    #[serde(rename = "input_file")]
    RemoteFile {
        file_url: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ResponsesTool<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    parameters: &'a Value,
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

    fn attachment_rules(&self, endpoint: &Endpoint) -> Rules {
        let pdfs = if endpoint.provider.pdf_part.is_some() { Pdfs::InlineOrUrl } else { Pdfs::Refused };
        Rules::of_openai(&endpoint.model, pdfs)
    }

    fn encode(&self, endpoint: &Endpoint, settings: &Settings, request: &Request) -> Result<Vec<u8>> {
        let schema = request.schema.filter(|_| endpoint.provider.takes_schema_in(request));
        let system = request.system_message(schema.is_none() || request.schema_seems_ignored());
        let breakpoints = Breakpoints::of(endpoint, settings);
        let (mut instructions, mut input) = (&*system, Vec::with_capacity(request.turns.len()));
        // `instructions` cannot be a breakpoint.
        if breakpoints.after_system(request) != Breakpoints::None && !system.is_empty() {
            let text = std::mem::take(&mut instructions).into();
            input.push(Input::Parts {
                role: "developer",
                content: breakpoints.after([InputPart::InputText { text }]),
            });
        }
        for at in 0..request.turns.len() {
            add_input((request, at), breakpoints, settings, &mut input)?;
        }
        let tools = request.tools.iter().map(|tool| ResponsesTool {
            name: &tool.name,
            description: &tool.description,
            parameters: tool.parameters.lowered(Dialect::OpenAi),
            strict: false,
        });
        let reasons = openai_models::reasons(&endpoint.model) || settings.quirks.has(Quirk::NeedsResponses);
        to_body(&ResponsesBody {
            model: &endpoint.model,
            instructions,
            input,
            tools: (tools.map(AnyTool::Own))
                .chain(settings.web.iter().map(|web| AnyTool::Hosted(web.responses_tool())))
                .collect(),
            text: schema.and_then(|schema| {
                let Lowered { json, strict } = schema.lowered(Dialect::OpenAi)?;
                Some(TextConfig { format: TextFormat { name: &schema.name, schema: json, strict: *strict } })
            }),
            temperature: settings.temperature,
            max_output_tokens: settings.max_tokens,
            store: false,
            include: (reasons.then_some("reasoning.encrypted_content").into_iter())
                .chain(settings.web.as_ref().map(|_| "web_search_call.action.sources"))
                .collect(),
            max_tool_calls: settings.web.as_ref().and_then(|web| web.max_results),
            stream: settings.stream,
            prompt_cache_options: breakpoints.options(request),
        })
    }

    fn tuning(&self, _endpoint: &Endpoint, settings: &Settings, request: &Request) -> Value {
        json!({
            "reasoning": { "effort": settings.reasoning },
            "top_p": settings.top_p,
            "service_tier": settings.service_tier,
            "tool_choice": match request.tool_use {
                ToolUse::Free => Value::Null,
                ToolUse::Forbidden => json!("none"),
                ToolUse::Required => json!("required"),
                ToolUse::Of(at) => json!({ "type": "function", "name": request.tools[at].name }),
            },
        })
    }

    fn lacks(&self) -> Quirks {
        Quirks::from(Quirk::NoSeed) | Quirk::NoStop
    }

    fn reader(&self, max_tokens: Option<u64>) -> Box<dyn Reader> {
        Box::new(ResponseReader::new(max_tokens))
    }
}

fn user_parts<'a>(
    Half { text, files }: Half<'a>,
    settings: &'a Settings,
) -> impl Iterator<Item = InputPart<'a>> {
    let (text, detail) = (with_text_files(text, files), settings.image_detail.as_deref().unwrap_or("auto"));
    let files = files.iter().filter_map(move |attachment| match attachment {
        Attachment::Image(image_url) => Some(InputPart::InputImage { image_url, detail }),
        Attachment::Pdf { name, url, .. } if is_data_url(url) => {
            Some(InputPart::InputFile { filename: name, file_data: url })
        }
        Attachment::Pdf { url, .. } => Some(InputPart::RemoteFile { file_url: url }),
        // As an `input_file`, a CSV file would be cut to its first 1,000 rows.
        Attachment::Text { .. } => None,
    });
    (!text.is_empty()).then_some(InputPart::InputText { text }).into_iter().chain(files)
}

fn add_input<'a>(
    (request, at): (&Request<'a>, usize),
    breakpoints: Breakpoints,
    settings: &'a Settings,
    input: &mut Vec<Input<'a>>,
) -> Result<()> {
    match &request.turns[at] {
        Turn::User { text, attachments } if attachments.is_empty() && !breakpoints.divides(request, at) => {
            input.push(Input::Message { role: "user", content: text })
        }
        Turn::User { text, attachments } => {
            let whole = Half { text, files: attachments };
            let content =
                breakpoints.user_parts(request, at, whole, |half| Ok(user_parts(half, settings)))?;
            input.push(Input::Parts { role: "user", content });
        }
        // An object is from Chat Completions, where the conversation may have begun.
        Turn::Assistant { raw: Some(raw), .. } if raw.get().starts_with('[') => {
            input.extend(parse::<Vec<&RawValue>>(raw.get())?.into_iter().map(Input::Raw));
        }
        Turn::Assistant { text, calls, .. } => {
            input.extend((!text.is_empty()).then_some(Input::Message { role: "assistant", content: text }));
            input.extend(calls.iter().map(function_call));
        }
        Turn::Tool { results } => {
            input.extend(results.iter().enumerate().map(|(nth, ToolResult { id, text, .. })| {
                if !breakpoints.divides(request, at) || nth + 1 < results.len() {
                    return Input::FunctionCallOutput { call_id: id, output: text };
                }
                let output = breakpoints.after([InputPart::InputText { text: Cow::Borrowed(text) }]);
                Input::OutputParts { call_id: id, output }
            }));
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
