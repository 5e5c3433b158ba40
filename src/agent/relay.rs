//! Passes a request that was meant for a model object on to an agent's model, once and as it is.
//! This is how the test kit records real answers.

use std::cell::Cell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::layers::ModelCall;
use super::{CallStats, Member, RunContext, StreamMode};
use crate::core::error::{Error, Result};
use crate::core::usage::Usage;
use crate::io::attachment::Attachment;
use crate::model::{ModelRequest, Request, ToolCall, ToolResult, Turn, WireTool};
use crate::output::WireSchema;

/// What `model::own` wrote.
#[derive(Deserialize)]
pub struct Relayed {
    system: String,
    turns: Vec<AnyTurn>,
    tools: Vec<WireTool>,
    schema: Option<NamedSchema>,
}

#[derive(Deserialize)]
struct NamedSchema {
    name: String,
    json: Value,
    #[serde(default)]
    closable: bool,
}

impl From<NamedSchema> for WireSchema {
    fn from(NamedSchema { name, json, closable }: NamedSchema) -> Self {
        let declared = closable.then(|| json.clone());
        Self::new(Some(&name), json, declared)
    }
}

/// Flat, since serde cannot read a `RawValue` within a tagged enum.
#[derive(Default, Deserialize)]
#[serde(default)]
struct AnyTurn {
    role: String,
    text: Rc<str>,
    attachments: Vec<Attachment>,
    calls: Vec<ToolCall>,
    raw: Option<Box<RawValue>>,
    results: Vec<ToolResult>,
}

impl From<AnyTurn> for Turn {
    fn from(AnyTurn { role, text, attachments, calls, raw, results }: AnyTurn) -> Self {
        match role.as_str() {
            "user" => Self::User { text, attachments },
            "tool" => Self::Tool { results },
            _ => Self::Assistant { text, calls, raw: raw.map(Rc::from), findings: None },
        }
    }
}

#[derive(Serialize)]
pub struct Relay {
    turn: Turn,
    usage: Usage,
}

/// Ends with `None` if it is cancelled.
pub async fn run(member: Rc<Member>, ctx: RunContext, request: Relayed) -> Option<Result<Relay, Error>> {
    let host = &*ctx.host;
    let relay = async {
        let model = member.model.connect(host).await?;
        let turns: Vec<_> = request.turns.into_iter().map(Turn::from).collect();
        let (schema, tools) =
            (request.schema.map(WireSchema::from), request.tools.iter().collect::<Vec<_>>());
        let content = &Request {
            system: &request.system,
            turns: &turns,
            schema: schema.as_ref(),
            tools: &tools,
            reuse: Default::default(),
            spares_search: false,
            tool_use: model.tool_use(tools.iter().map(|tool| &*tool.name))?,
        };
        let (request, mut stats) = (ModelRequest { model, content }, CallStats::default());
        let call = ModelCall {
            request,
            body: request.encode()?,
            agent: &member.agent,
            rate_limit: member.agent.rate_limit,
            ctx: &ctx,
            stats: &mut stats,
            stream_mode: StreamMode::Nobody,
            batch: None,
            streamed: &Cell::new(false),
        };
        Ok(Relay { turn: call.send(None, None).await?, usage: stats.usage })
    };
    host.unless_cancelled(relay).await
}
