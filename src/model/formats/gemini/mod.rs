//! Google's Gemini API. This file writes its requests.

mod reader;

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use self::reader::CandidateReader;
use crate::core::error::Result;
use crate::io::attachment::{Attachment, media_type_of};
use crate::model::attachments::{Data, Pdfs, Rules, with_text_files};
use crate::model::endpoint::Endpoint;
use crate::model::format::{Format, Reader, with_version};
use crate::model::json::{AnyTool, to_body};
use crate::model::{Request, Settings, ToolCall, ToolResult, ToolUse, Turn};
use crate::output::Dialect;

/// Google's stand-in for the signature of a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub struct Gemini;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GeminiBody<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<GeminiContent<'a>>,
    contents: Vec<GeminiContent<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<AnyTool<Tools<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_config: Option<Value>,
    generation_config: Config,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_mime_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_json_schema: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    media_resolution: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(tag = "role", content = "parts", rename_all = "camelCase")]
enum GeminiContent<'a> {
    User(Vec<GeminiPart<'a>>),
    Model(Vec<GeminiPart<'a>>),
    #[serde(rename = "model")]
    Raw(&'a RawValue),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum GeminiPart<'a> {
    Text(Cow<'a, str>),
    InlineData {
        mime_type: &'a str,
        data: &'a str,
    },
    FileData {
        file_uri: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        mime_type: Option<&'a str>,
    },
    FunctionResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: &'a str,
        response: FunctionOutcome<'a>,
    },
    #[serde(untagged)]
    Call {
        function_call: SentCall<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        thought_signature: Option<&'a str>,
    },
    #[serde(untagged)]
    Raw(&'a RawValue),
}

#[derive(Serialize)]
struct SentCall<'a> {
    name: &'a str,
    args: &'a RawValue,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum FunctionOutcome<'a> {
    Output(&'a str),
    Error(&'a str),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tools<'a> {
    function_declarations: Vec<Declaration<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    parameters_json_schema: &'a Value,
}

impl Format for Gemini {
    fn path(&self, base: &str, model: &str, stream: bool) -> String {
        let base = with_version(base.strip_suffix("/openai").unwrap_or(base), "v1beta");
        let has_collection = model.starts_with("models/") || model.starts_with("tunedModels/");
        let collection = if has_collection { "" } else { "models/" };
        let method = if stream { "streamGenerateContent" } else { "generateContent" };
        format!("{base}/{collection}{model}:{method}")
    }

    fn stream_query(&self) -> Option<(&'static str, &'static str)> {
        Some(("alt", "sse"))
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-goog-api-key")
    }

    fn attachment_rules(&self, _endpoint: &Endpoint) -> Rules {
        Rules { most_pages: 1000, most_pdf_megabytes: 100, ..Rules::open(Pdfs::InlineOrUrl) }
    }

    fn encode(&self, endpoint: &Endpoint, settings: &Settings, request: &Request) -> Result<Vec<u8>> {
        // From version 3 on, models want a signature on each call, and take a schema beside tools.
        let is_recent = !["gemini-1.", "gemini-2.", "gemma"].iter().any(|old| endpoint.model.contains(old));
        let (schema, system) =
            request.place_schema(is_recent || request.tools.is_empty() && settings.web.is_none());
        let contents = (0..request.turns.len()).map(|at| content(request, at, is_recent));
        let declarations = request.tools.iter().map(|tool| Declaration {
            name: &tool.name,
            description: &tool.description,
            parameters_json_schema: tool.parameters.lowered(Dialect::Gemini),
        });
        let has_images = request.attachments().any(Attachment::is_image);
        to_body(&GeminiBody {
            system_instruction: (!system.is_empty())
                .then(|| GeminiContent::User(vec![GeminiPart::Text(Cow::Borrowed(&system))])),
            contents: contents.filter_map(Result::transpose).collect::<Result<_>>()?,
            tools: (!request.tools.is_empty())
                .then(|| AnyTool::Own(Tools { function_declarations: declarations.collect() }))
                .into_iter()
                .chain(settings.web.as_ref().map(|_| AnyTool::Hosted(json!({ "googleSearch": {} }))))
                .collect(),
            // Without it, a search is refused beside functions.
            tool_config: (settings.web.is_some() && !request.tools.is_empty())
                .then(|| json!({ "includeServerSideToolInvocations": true })),
            generation_config: Config {
                temperature: settings.temperature,
                max_output_tokens: settings.max_tokens,
                response_mime_type: schema.map(|_| "application/json"),
                response_json_schema: schema
                    .and_then(|schema| Some(schema.lowered(Dialect::Gemini)?.json.clone())),
                media_resolution: match settings.image_detail.as_deref().filter(|_| has_images) {
                    Some("low") => Some("MEDIA_RESOLUTION_LOW"),
                    Some("high") => Some("MEDIA_RESOLUTION_HIGH"),
                    _ => None,
                },
            },
        })
    }

    fn tuning(&self, endpoint: &Endpoint, settings: &Settings, request: &Request) -> Value {
        let thinking = settings.reasoning.as_deref().map(|level| match level {
            _ if level == "none" || endpoint.model.contains("gemini-2.") => {
                json!({ "thinkingBudget": settings.thinking_budget() })
            }
            "max" => json!({ "thinkingLevel": "XHIGH" }),
            _ => json!({ "thinkingLevel": level.to_uppercase() }),
        });
        let calling = match request.tool_use {
            ToolUse::Free => Value::Null,
            ToolUse::Forbidden => json!({ "mode": "NONE" }),
            ToolUse::Required => json!({ "mode": "ANY" }),
            ToolUse::Of(at) => json!({ "mode": "ANY", "allowedFunctionNames": [request.tools[at].name] }),
        };
        json!({
            "generationConfig": {
                "thinkingConfig": thinking,
                "topP": settings.top_p,
                "seed": settings.seed,
                "stopSequences": settings.stop,
            },
            "serviceTier": settings.service_tier.as_deref().map(|tier| if tier == "default" { "standard" } else { tier }),
            "toolConfig": { "functionCallingConfig": calling },
        })
    }

    fn reader(&self, _max_tokens: Option<u64>) -> Box<dyn Reader> {
        Box::<CandidateReader>::default()
    }
}

/// Nothing for a turn with no parts, which would be refused.
fn content<'a>(
    request: &Request<'a>,
    at: usize,
    wants_signatures: bool,
) -> Result<Option<GeminiContent<'a>>> {
    let text_part = |text: Cow<'a, str>| (!text.is_empty()).then_some(GeminiPart::Text(text));
    let before = request.turns[..at].last();
    let content = match &request.turns[at] {
        Turn::User { text, attachments } => {
            let files = attachments.iter().filter(|one| !one.is_text()).map(|one| file(one.content()));
            // A row's own files must not come before the text that it shares.
            let (first, last) = match request.halves(at) {
                Some((shared, own)) if !own.files.iter().all(Attachment::is_text) => {
                    (shared.text, with_text_files(own.text, own.files))
                }
                _ => ("", request.text_of(at, text, attachments)),
            };
            let parts = text_part(first.into()).map(Ok).into_iter().chain(files);
            GeminiContent::User(parts.chain(text_part(last).map(Ok)).collect::<Result<_>>()?)
        }
        Turn::Assistant { raw: Some(raw), .. } => GeminiContent::Raw(raw),
        Turn::Assistant { text, calls, .. } => {
            let calls = calls.iter().map(|call| call_part(call, wants_signatures.then_some(NO_SIGNATURE)));
            GeminiContent::Model(text_part(Cow::Borrowed(text)).into_iter().chain(calls).collect())
        }
        Turn::Tool { results } => {
            GeminiContent::User(results.iter().map(|result| response(result, before)).collect())
        }
    };
    Ok(Some(content).filter(
        |content| !matches!(content, GeminiContent::User(parts) | GeminiContent::Model(parts) if parts.is_empty()),
    ))
}

fn file(url: &str) -> Result<GeminiPart<'_>> {
    Ok(match Data::of(url)? {
        Data::Inline { media_type, base64 } => GeminiPart::InlineData { mime_type: media_type, data: base64 },
        Data::Remote(url) => GeminiPart::FileData { file_uri: url, mime_type: media_type_of(url) },
    })
}

fn call_part<'a>(call: &'a ToolCall, thought_signature: Option<&'a str>) -> GeminiPart<'a> {
    GeminiPart::Call {
        function_call: SentCall { name: &call.name, args: call.sendable_arguments() },
        thought_signature,
    }
}

fn response<'a>(result: &'a ToolResult, asked: Option<&Turn>) -> GeminiPart<'a> {
    // Only an id that the model gave is sent back. Without one, the order matches results to calls.
    let is_own =
        matches!(asked, Some(Turn::Assistant { raw: Some(raw), .. }) if raw.get().contains(&result.id));
    GeminiPart::FunctionResponse {
        id: is_own.then_some(&result.id),
        name: &result.name,
        response: if result.failed {
            FunctionOutcome::Error(&result.text)
        } else {
            FunctionOutcome::Output(&result.text)
        },
    }
}
