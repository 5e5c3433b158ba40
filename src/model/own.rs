//! The user's own model object, called through the host. `js/model/model-exchange.ts` is the other half.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures::future::{Either, select};
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::json::to_body;
use super::progress::{IdleLimits, Timeouts};
use super::prompt_cache::Half;
use super::tuning::{ToolChoice, ToolUse};
use super::{Reply, Request, Settings, ToolCall, Turn, failure};
use crate::core::background;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::usage::Usage;
use crate::host::{Callback, Host};
use crate::io::attachment::Attachment;
use crate::output::Dialect;

static LAST_EXCHANGE: AtomicU32 = AtomicU32::new(0);

pub type ModelObject = Callback<ModelCommand, ModelStep>;

/// What the engine wants of the exchange `id`. The reply to `Abort` is not read.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum ModelCommand {
    Begin {
        id: u32,
        #[cfg_attr(test, ts(type = "unknown"))]
        request: Box<RawValue>,
        live: bool,
        idle: Option<IdleLimits>,
    },
    Next {
        id: u32,
    },
    Abort {
        id: u32,
    },
}

/// The host's answer each time that it is asked for more.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum ModelStep {
    Text(String),
    Reply(ModelReply),
    /// What is known of the error that the next step throws.
    Fault(ModelFault),
    /// The model has made no progress for this many milliseconds.
    Idle(f64),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct ModelReply {
    text: String,
    reasoning: Option<String>,
    #[cfg_attr(test, ts(type = "{ id: string, name: string, arguments: string }[]"))]
    calls: Vec<ToolCall>,
    finish_reason: Option<String>,
    #[cfg_attr(test, ts(type = "Partial<Usage>"))]
    usage: Usage,
    #[cfg_attr(test, ts(type = "unknown", optional))]
    raw: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct ModelFault {
    status: Option<u16>,
    retryable: Option<bool>,
    missing_key: Option<bool>,
    headers: Option<BTreeMap<String, String>>,
    body: Option<String>,
    request_id: Option<String>,
}

pub fn encode(settings: &Settings, request: &Request) -> Result<Vec<u8>> {
    let tools = request.tools.iter().map(|tool| {
        let parameters = tool.parameters.lowered(settings.dialect);
        json!({ "name": tool.name, "description": tool.description, "parameters": parameters })
    });
    let schema = request.schema.and_then(|schema| {
        let form = schema.lowered(settings.dialect)?;
        Some(json!({ "name": schema.name, "json": form.json, "strict": form.strict, "closable": schema.closable }))
    });
    // Only a recording reads this, and it is never a model of the AI SDK.
    let declared = (settings.dialect == Dialect::Plain).then(|| {
        let parameters: Vec<_> = request.tools.iter().map(|tool| &tool.parameters.declared).collect();
        json!({ "schema": request.schema.map(|schema| &schema.declared), "parameters": parameters })
    });
    // Every model object can read a text file that is part of its message.
    let turns = request.turns.iter().enumerate().map(|(at, turn)| match turn {
        Turn::User { text, attachments } if attachments.iter().any(Attachment::is_text) => {
            Cow::Owned(Turn::User {
                text: request.text_of(at, text, attachments).into(),
                attachments: attachments.iter().filter(|one| !one.is_text()).cloned().collect(),
            })
        }
        turn => Cow::Borrowed(turn),
    });
    let mut generation = settings.generation();
    let choice = match request.tool_use {
        ToolUse::Free => None,
        ToolUse::Forbidden => Some(ToolChoice::None),
        ToolUse::Required => Some(ToolChoice::Required),
        ToolUse::Of(at) => Some(ToolChoice::Tool(request.tools[at].name.clone())),
    };
    generation.shift_remove("toolChoice");
    generation.extend(choice.map(|choice| ("toolChoice".into(), json!(choice))));
    to_body(&json!({
        "declared": declared,
        "system": request.system_message(schema.is_none()),
        "turns": turns.collect::<Vec<_>>(),
        "tools": tools.collect::<Vec<_>>(),
        "schema": schema,
        "settings": generation,
        "stream": settings.stream,
        "breakpoints": breakpoints(request),
    }))
}

/// For `js/model/ai-sdk-prompt.ts`, which counts in UTF-16.
fn breakpoints(request: &Request) -> serde_json::Value {
    let shared = request.halves(0).map(|(shared, _)| shared);
    let length = |shared: Half| request.text_of(0, shared.text, shared.files).encode_utf16().count();
    json!({
        "shared": request.reuse.shared.map(|_| shared.map_or(0, length)),
        "files": shared.is_some_and(|shared| !shared.files.is_empty()),
        "turns": request.reuse.turns,
        "isLong": request.may_mention_cache(),
    })
}

pub async fn send(
    host: &dyn Host,
    callback: ModelObject,
    settings: &Settings,
    body: &[u8],
    on_text: Option<&dyn Fn(String)>,
) -> Result<Reply> {
    let request = serde_json::from_slice(body).map_err(Error::internal)?;
    let exchange =
        ModelExchange { host, callback, id: LAST_EXCHANGE.fetch_add(1, Ordering::Relaxed), open: true };
    let timeouts = Timeouts::of(settings);
    let outcome = pin!(exchange.run(request, timeouts.idle, on_text));
    match timeouts.whole {
        None => outcome.await,
        Some(limit) => match select(outcome, pin!(background::sleep(limit))).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Err(failure::timed_out(limit)),
        },
    }
}

struct ModelExchange<'a> {
    host: &'a dyn Host,
    callback: ModelObject,
    id: u32,
    open: bool,
}

impl ModelExchange<'_> {
    async fn run(
        mut self,
        request: Box<RawValue>,
        idle: Option<IdleLimits>,
        on_text: Option<&dyn Fn(String)>,
    ) -> Result<Reply> {
        let _permit = crate::host::Gate::enter_model_object().await;
        let mut command = ModelCommand::Begin { id: self.id, request, live: on_text.is_some(), idle };
        let (mut fault, mut streamed) = (ModelFault::default(), false);
        let own = loop {
            let step = self.host.call_at_once(self.callback, command).await;
            self.open = !step.answer.failed;
            match step.into_json(Code::ServerError) {
                Ok(ModelStep::Text(text)) => streamed = on_text.map(|on_text| on_text(text)).is_some(),
                Ok(ModelStep::Fault(known)) => fault = known,
                Ok(ModelStep::Idle(ms)) => return Err(failure::idle_for(Duration::from_millis(ms as u64))),
                Ok(ModelStep::Reply(reply)) => break reply,
                Err(thrown) => return Err(fault.explain(thrown).within("The llm object failed")),
            }
            command = ModelCommand::Next { id: self.id };
        };
        self.open = false;
        if let Some(on_text) = on_text.filter(|_| !streamed && !own.text.is_empty()) {
            on_text(own.text.clone());
        }
        let Usage { cached_input_tokens: cached, cache_write_tokens: written, .. } = own.usage;
        let usage = Usage::tokens(own.usage.input_tokens, own.usage.output_tokens);
        let usage = usage.of_which(cached, written, own.usage.reasoning_tokens);
        let mut reply = Reply { text: own.text, usage, raw: own.raw, ..Reply::default() };
        reply.set_calls(own.calls);
        reply.reasoning = own.reasoning.unwrap_or_default();
        // The AI SDK's word for a reply that gave no reason.
        reply.end_for(&own.finish_reason.filter(|reason| reason != "unknown").unwrap_or_default());
        Ok(reply)
    }
}

impl Drop for ModelExchange<'_> {
    fn drop(&mut self) {
        if self.open {
            self.host.notify(self.callback.with(ModelCommand::Abort { id: self.id }));
        }
    }
}

impl ModelFault {
    /// Gives what the model threw the code, status and wait that the same reply from a server would have.
    fn explain(self, thrown: Error) -> Error {
        let headers = self.headers.iter().flatten();
        let headers: HeaderMap =
            headers.filter_map(|(name, value)| name.parse().ok().zip(value.parse().ok())).collect();
        let like = match (self.status, &self.body) {
            (Some(status), body) => {
                failure::from_response(status, &headers, body.as_ref().unwrap_or(&thrown.message))
            }
            (None, Some(body)) => failure::from_body(None, body),
            (None, None) => Error::new(Code::ServerError, ""),
        };
        let code = match self.retryable {
            _ if self.missing_key == Some(true) => Code::MissingApiKey,
            Some(false) if like.code.is_transport() => Code::BadRequest,
            // A 429 is often called retryable whatever its body says.
            Some(true) if !like.code.is_transport() && like.code != Code::NoCredit => Code::ServerError,
            _ => like.code,
        };
        // An SDK's message leaves out the reason that a gateway passed on.
        let said = like.fields.as_ref().map_or("", |fields| &fields.message);
        let message = match self.body {
            Some(_) if !thrown.message.contains(said) => format!("{}: \"{}\"", thrown.message, excerpt(said)),
            _ => thrown.message,
        };
        let request_id = like.request_id.clone();
        Error { code, message, cause: thrown.cause, request_id: None, ..like }
            .with_request_id(request_id.or(self.request_id.map(Box::from)).as_deref())
    }
}
