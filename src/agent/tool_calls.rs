//! Runs the calls of one model turn: replayed, approved or live.

use std::pin::pin;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::approach::Autonomy;
use super::approval::{self, Checkpoint, Decision, Question, Request};
use super::tool_failures::SecondTry;
use super::tools::{Action, Tool, ToolReturn};
use super::{CallStats, RunContext, chat, replay};
use crate::core::error::{Code, Error, Result, excerpt};
use crate::host::CallSite;
use crate::host::event::EngineEvent;
use crate::model::{ToolCall, ToolResult};

/// How a call ended. The names of the variants are in stored runs.
#[derive(Clone, Deserialize, Serialize)]
pub enum ToolOutcome {
    Ok(Rc<str>),
    /// The tool threw, or is unknown.
    Err(String),
    /// The arguments were bad, so the tool has not run.
    Unfit(String),
    /// By a person.
    Refused(String),
    /// A member, or an agent or a team in `tools`, answered, but without a tool of its own that failed.
    Degraded {
        text: Rc<str>,
        faults: Vec<String>,
    },
}

impl ToolOutcome {
    /// There is nothing to gain from making the call again.
    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Ok(_) | Self::Refused(_))
    }

    /// What the model reads.
    pub fn text(&self) -> Rc<str> {
        match self {
            Self::Ok(text) | Self::Degraded { text, .. } => text.clone(),
            Self::Err(why) | Self::Unfit(why) | Self::Refused(why) => format!("Error: {why}").into(),
        }
    }

    pub fn result_of(&self, call: &ToolCall) -> ToolResult {
        let failed = matches!(self, Self::Err(_) | Self::Unfit(_) | Self::Refused(_));
        ToolResult { id: call.id.clone(), name: call.name.clone(), text: self.text(), failed }
    }
}

pub fn find<'a>(tools: &[&'a Tool], call: &ToolCall) -> Option<&'a Tool> {
    tools.iter().find(|tool| tool.wire.name == call.name).copied()
}

/// Where the outcome of a call of the turn `at` is stored.
pub fn checkpoint(at: Checkpoint, position: usize, call: &ToolCall) -> Checkpoint {
    at.with([&position.to_string(), &call.name, &call.arguments])
}

/// Runs one turn's calls together. What a tool throws goes back to the model; a member's failure is ours.
pub async fn run_all(
    ctx: &RunContext,
    tools: &[&Tool],
    calls: &[ToolCall],
    second_try: &mut SecondTry,
    stats: &mut CallStats,
) -> Result<Vec<ToolOutcome>> {
    let CallStats { checkpoint: turn_at, work_id, parent_span: parent, autonomy, .. } = *stats;
    let outcomes = futures::future::join_all(calls.iter().enumerate().map(|(position, call)| {
        let at = turn_at.map(|at| checkpoint(at, position, call));
        let (is_retry, settled) = (second_try.covers(at), second_try.take_settled(call));
        async move {
            let span = ctx.next_span();
            let ToolCall { id, name, arguments } = call;
            ctx.emit_call(work_id, || EngineEvent::ToolCall {
                span,
                parent,
                id: id.clone(),
                tool: name.clone(),
                arguments: arguments.clone(),
            });
            let mut own = CallStats {
                checkpoint: at,
                work_id,
                parent_span: Some(span),
                autonomy,
                ..CallStats::default()
            };
            let site =
                CallSite { work: work_id, span: Some(span), key: at.map(|at| at.key), ..CallSite::current() };
            let outcome = site.around(pin!(run_once(ctx, tools, call, is_retry, settled, &mut own))).await;
            ctx.emit_call(work_id, || match &outcome {
                Ok(ToolOutcome::Ok(text) | ToolOutcome::Degraded { text, .. }) => {
                    EngineEvent::ToolResult { span, text: text.to_string(), failed: false }
                }
                Ok(ToolOutcome::Err(why) | ToolOutcome::Unfit(why) | ToolOutcome::Refused(why))
                | Err(Error { message: why, .. }) => {
                    EngineEvent::ToolResult { span, text: why.clone(), failed: true }
                }
            });
            (outcome, own.usage)
        }
    }))
    .await;
    stats.usage = outcomes.iter().fold(stats.usage, |sum, (_, usage)| sum + *usage);
    outcomes.into_iter().map(|(outcome, _)| outcome).collect()
}

/// `settled` is how the same call ended on a path that a second try has left.
async fn run_once(
    ctx: &RunContext,
    tools: &[&Tool],
    call: &ToolCall,
    is_retry: bool,
    settled: Option<ToolOutcome>,
    stats: &mut CallStats,
) -> Result<ToolOutcome> {
    let at = stats.checkpoint;
    if let Some(stored) = replay::find(ctx, at)?.filter(|_| !is_retry) {
        return Ok(stored);
    }
    let outcome = match (settled, find(tools, call)) {
        (Some(outcome), _) => outcome,
        (None, Some(tool @ Tool { action: Action::Run { approval: true, .. }, .. })) => {
            Box::pin(run_if_approved(ctx, tool, call, is_retry, stats)).await?
        }
        (None, Some(tool @ Tool { action: Action::Run { .. }, .. }))
            if stats.autonomy.is_some_and(Autonomy::asks_first) =>
        {
            Box::pin(run_in_auto_edit(ctx, tool, call, is_retry, stats)).await?
        }
        (None, Some(tool)) => run(ctx, tool, call, stats).await?,
        (None, None) => {
            let names: Vec<&str> = tools.iter().map(|tool| tool.wire.name.as_str()).collect();
            ToolOutcome::Err(format!(
                "there is no tool \"{}\". The tools are: {}.",
                call.name,
                names.join(", ")
            ))
        }
    };
    replay::store(ctx, at, &outcome)?;
    Ok(outcome)
}

async fn run_in_auto_edit(
    ctx: &RunContext,
    tool: &Tool,
    call: &ToolCall,
    is_retry: bool,
    stats: &mut CallStats,
) -> Result<ToolOutcome> {
    let Some(approve) = stats.autonomy.and_then(|autonomy| autonomy.approve) else {
        if ctx.lasting_journal().is_none() {
            return Err(approval::cannot_pause("Without an approve function, autonomy 'auto_edit'"));
        }
        return run_if_approved(ctx, tool, call, is_retry, stats).await;
    };
    let answer = ctx.host.call(approve, call.into()).await;
    ctx.check_nested()?;
    match answer.into_json(Code::HandlerFailed).map_err(|error| error.within("autonomy.approve threw"))? {
        true => run(ctx, tool, call, stats).await,
        false => Ok(ToolOutcome::Refused(approval::refusal(""))),
    }
}

async fn run_if_approved(
    ctx: &RunContext,
    tool: &Tool,
    call: &ToolCall,
    is_retry: bool,
    stats: &mut CallStats,
) -> Result<ToolOutcome> {
    let ask =
        |at| Request::new(ctx, at, Question { kind: "tool", tool: Some(&call.name), text: &call.arguments });
    let (mut at, mut request) = (stats.checkpoint, ask(stats.checkpoint)?);
    // An approval covers one execution, so ask again before a failed call is repeated.
    while is_retry && request.is_final()? && !matches!(request.decision()?, Decision::No(_)) {
        at = at.map(|at| at.with(["again"]));
        request = ask(at)?;
    }
    let outcome = match request.decision()? {
        Decision::Yes => run(ctx, tool, call, stats).await?,
        Decision::No(reason) => ToolOutcome::Refused(approval::refusal(&reason)),
        Decision::Edit(arguments) => {
            let changed = format!("A person changed the arguments to {arguments}.");
            match run(ctx, tool, &ToolCall { arguments, ..call.clone() }, stats).await? {
                // It is not for the model to correct a person.
                ToolOutcome::Unfit(why) => return Err(request.ask_again(&why)),
                ToolOutcome::Err(why) => ToolOutcome::Err(format!("{why}\n{changed}")),
                outcome => ToolOutcome::Ok(format!("{changed} The result:\n{}", outcome.text()).into()),
            }
        }
    };
    request.make_final()?;
    Ok(outcome)
}

async fn run(ctx: &RunContext, tool: &Tool, call: &ToolCall, stats: &mut CallStats) -> Result<ToolOutcome> {
    let arguments = match serde_json::from_str::<Value>(&call.arguments) {
        Ok(arguments) if arguments.is_object() => arguments,
        _ => {
            let shown = excerpt(&call.arguments);
            return Ok(ToolOutcome::Unfit(format!("the arguments are not a valid JSON object: {shown}")));
        }
    };
    let unfit =
        |faults: &str| Ok(ToolOutcome::Unfit(format!("the arguments do not fit the parameters: {faults}")));
    match &tool.action {
        Action::Run { callback, checker, .. } => {
            let mut checked = checker.check_arguments(&call.arguments).await?;
            if !checked.faults.is_empty() {
                return unfit(&checked.faults.join("; "));
            }
            let answer = ctx.host.call(*callback, checked.argument()).await;
            ctx.check_nested()?;
            Ok(match answer.into_json(Code::HandlerFailed) {
                Ok(ToolReturn::Text(text)) => ToolOutcome::Ok(text),
                Ok(ToolReturn::Degraded { text, faults }) => ToolOutcome::Degraded { text, faults },
                Ok(ToolReturn::Unfit { unfit: faults }) => return unfit(&faults.join("; ")),
                Err(error) => ToolOutcome::Err(error.message),
            })
        }
        Action::Delegate(member) => {
            let Some(task) = arguments["task"].as_str().filter(|task| !task.trim().is_empty()) else {
                return unfit("\"task\" must be text");
            };
            let response = Box::pin(chat::respond(member, ctx, stats, chat::Question::alone(task))).await;
            let within = |error: Error| error.within(format_args!("Member \"{}\"", member.agent.name));
            let (text, faults) =
                (response.map_err(within)?.answer.raw, std::mem::take(&mut stats.tool_faults));
            Ok(if faults.is_empty() { ToolOutcome::Ok(text) } else { ToolOutcome::Degraded { text, faults } })
        }
        Action::Handoff { .. } => Err(Error::internal("a handoff was run as a tool")),
    }
}
