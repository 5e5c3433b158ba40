//! The user's own model object, called through the host.

use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use serde::Deserialize;
use serde_json::json;

use super::format::to_body;
use super::{Reply, Request, Settings, ToolCall, failure};
use crate::background;
use crate::error::{Code, Error, Result};
use crate::host::{Callback, Host, Usage};
use crate::output::tool_parameters;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OwnReply {
    text: String,
    calls: Vec<ToolCall>,
    finish_reason: Option<String>,
    usage: Usage,
}

pub fn encode(settings: &Settings, request: &Request) -> Result<Vec<u8>> {
    let tools = request.tools.iter().map(|tool| {
        let parameters = tool_parameters(&tool.parameters);
        json!({ "name": tool.name, "description": tool.description, "parameters": parameters })
    });
    to_body(&json!({
        "system": request.system,
        "turns": request.turns,
        "tools": tools.collect::<Vec<_>>(),
        "schema": request.schema.map(|schema| &schema.json),
        "temperature": settings.temperature,
        "maxTokens": settings.max_tokens,
        "imageDetail": settings.image_detail,
        "timeout": settings.timeout,
    }))
}

pub async fn send(host: &dyn Host, callback: Callback, settings: &Settings, body: &[u8]) -> Result<Reply> {
    let call = host.call(callback, serde_json::from_slice(body).map_err(Error::internal)?);
    let answer = match settings.timeout.map(|ms| Duration::from_millis(ms as u64)) {
        None => call.await,
        Some(limit) => match select(call, pin!(background::sleep(limit))).await {
            Either::Left((answer, _)) => answer,
            Either::Right(_) => return Err(failure::timed_out(limit)),
        },
    };
    let reply: OwnReply =
        answer.into_json(Code::ServerError).map_err(|error| error.within("The llm object failed"))?;
    let usage = Usage::tokens(reply.usage.input_tokens, reply.usage.output_tokens);
    let mut ended = Reply { text: reply.text, usage, ..Reply::default() };
    ended.set_calls(reply.calls);
    ended.end_for(&reply.finish_reason.unwrap_or_default());
    Ok(ended)
}
