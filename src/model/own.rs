//! The user's own model object, called through the host.

use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use serde::Deserialize;
use serde_json::json;

use super::{Reply, Request, Settings, failure};
use crate::background;
use crate::error::{Code, Error, Result};
use crate::host::{Callback, Host, Usage};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OwnReply {
    text: String,
    finish_reason: Option<String>,
    usage: Option<Usage>,
}

pub fn encode(settings: &Settings, request: &Request) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&json!({
        "system": request.system,
        "turns": request.turns,
        "schema": request.schema.map(|schema| &schema.json),
        "temperature": settings.temperature,
        "maxTokens": settings.max_tokens,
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
    let usage = reply.usage.unwrap_or_default();
    let mut ended = Reply {
        text: reply.text,
        ending: None,
        usage: Usage::tokens(usage.input_tokens, usage.output_tokens),
    };
    ended.end_for(&reply.finish_reason.unwrap_or_default())?;
    Ok(ended)
}
