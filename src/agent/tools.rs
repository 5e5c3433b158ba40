//! What a model may call: the user's functions, a team's members, and agents that can take over.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::approval::{self, Decision, Question, Request};
use super::{Member, Scope, Tally, chat, replay};
use crate::error::{Code, Error, Result, excerpt};
use crate::event::Event;
use crate::host::Callback;
use crate::model::{ToolCall, ToolResult, WireTool};
use crate::output::{JsonValidator, wire_name};

const NOT_AN_OBJECT: &str = "the arguments are not a valid JSON object";
/// The host begins with the same words when the user's own validator refuses them.
const UNFIT: &str = "the arguments do not fit the parameters";

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct ToolSpec {
    name: String,
    description: String,
    #[cfg_attr(test, ts(type = "unknown"))]
    parameters: Value,
    /// `run` checks the arguments itself, with the user's own validator.
    validates: bool,
    approval: bool,
    /// Takes the arguments as JSON text, and gives text.
    run: Callback,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct HandoffSpec {
    name: Option<String>,
    description: Option<String>,
    /// Takes the prompt, and says whether the handoff is offered.
    condition: Option<Callback>,
}

pub struct Tool {
    pub wire: WireTool,
    pub action: Action,
}

pub enum Action {
    Run {
        callback: Callback,
        validator: Option<JsonValidator>,
        approval: bool,
    },
    /// The member does a piece of work, and the model goes on with its answer.
    Delegate(Rc<Member>),
    /// The target answers in the model's place.
    Handoff {
        target: Rc<Member>,
        condition: Option<Callback>,
    },
}

pub fn compile(specs: Vec<ToolSpec>, handoffs: impl Iterator<Item = Tool>) -> Result<Vec<Rc<Tool>>> {
    let mut tools: Vec<Rc<Tool>> = Vec::new();
    for ToolSpec { name, description, mut parameters, validates, approval, run } in specs {
        let refuse = |why: &str| Error::option(format!("tools: \"{name}\" {why}"));
        let wire_name = wire_name(&name);
        if tools.iter().any(|tool| tool.wire.name == wire_name) {
            return Err(refuse("has the name of another tool. Rename one."));
        }
        let validator = (!validates).then(|| JsonValidator::of(&parameters)).transpose();
        let validator = validator.map_err(|error| refuse(&format!("has bad parameters: {error}")))?;
        match parameters.as_object_mut().map(|root| root.entry("type").or_insert("object".into())) {
            Some(kind) if kind == "object" => {}
            _ => return Err(refuse("must take an object of parameters.")),
        }
        let wire = WireTool { name: wire_name, description, parameters };
        tools.push(Rc::new(Tool { wire, action: Action::Run { callback: run, validator, approval } }));
    }
    handoffs.for_each(|handoff| add_apart(&mut tools, handoff));
    Ok(tools)
}

/// Adds a tool that is named after an agent. Two agents' names may differ only in what the wire drops.
pub fn add_apart(tools: &mut Vec<Rc<Tool>>, mut tool: Tool) {
    let (stem, mut count) = (tool.wire.name.clone(), 1);
    while tools.iter().any(|other| other.wire.name == tool.wire.name) {
        count += 1;
        tool.wire.name = format!("{stem:.58}_{count}");
    }
    tools.push(Rc::new(tool));
}

impl Tool {
    pub fn handoff(spec: HandoffSpec, target: Rc<Member>) -> Self {
        let wire = WireTool {
            name: wire_name(&spec.name.unwrap_or_else(|| format!("transfer_to_{}", target.agent.name))),
            description: spec.description.unwrap_or_else(|| introduce("Hand the conversation to", &target)),
            parameters: json!({ "type": "object", "properties": {} }),
        };
        Self { wire, action: Action::Handoff { target, condition: spec.condition } }
    }

    pub fn delegation(member: Rc<Member>) -> Self {
        let task = json!({ "type": "string", "description": "The work, with all that it needs. The member sees nothing else." });
        let wire = WireTool {
            name: wire_name(&format!("delegate_to_{}", member.agent.name)),
            description: introduce("Get a piece of work done by", &member),
            parameters: json!({ "type": "object", "properties": { "task": task }, "required": ["task"] }),
        };
        Self { wire, action: Action::Delegate(member) }
    }

    fn needs_approval(&self) -> bool {
        matches!(self.action, Action::Run { approval: true, .. })
    }

    /// Whether the model is told of it, for this prompt.
    pub async fn is_offered(&self, scope: &Scope, prompt: &str) -> Result<bool> {
        let Action::Handoff { condition: Some(condition), .. } = self.action else { return Ok(true) };
        let answer = scope.host.call(condition, prompt.into()).await;
        answer.into_json(Code::InvalidOption).map_err(|error| error.within("A handoff's condition threw"))
    }
}

fn introduce(action: &str, member: &Member) -> String {
    format!("{action} {}. Its instructions: {}", member.agent.name, excerpt(member.agent.instructions.text()))
}

/// Runs one turn's calls together. What a tool throws goes back to the model; a member's failure is ours.
pub async fn run_all(
    scope: &Scope,
    tools: &[&Tool],
    calls: &[ToolCall],
    tally: &mut Tally,
) -> Result<Vec<ToolResult>> {
    let Tally { checkpoint, place, parent_span: parent, .. } = *tally;
    let outcomes = futures::future::join_all(calls.iter().enumerate().map(async |(position, call)| {
        let checkpoint = checkpoint
            .map(|checkpoint| checkpoint.with([&position.to_string(), &call.name, &call.arguments]));
        let span = scope.next_span();
        let ToolCall { id, name, arguments } = call;
        scope.emit(place, || Event::ToolCall {
            span,
            parent,
            id: id.clone(),
            tool: name.clone(),
            arguments: arguments.clone(),
        });
        let mut own = Tally { checkpoint, place, parent_span: Some(span), ..Tally::default() };
        let outcome = run_once(scope, tools, call, &mut own).await;
        scope.emit(place, || match &outcome {
            Ok(Ok(text)) => Event::ToolResult { span, text: text.to_string(), failed: false },
            Ok(Err(why)) | Err(Error { message: why, .. }) => {
                Event::ToolResult { span, text: why.clone(), failed: true }
            }
        });
        (outcome, own.usage)
    }))
    .await;
    tally.usage = outcomes.iter().fold(tally.usage, |sum, (_, usage)| sum + *usage);
    let mut results = Vec::with_capacity(calls.len());
    for (call, (outcome, _)) in calls.iter().zip(outcomes) {
        let outcome = outcome?;
        let failed = outcome.is_err();
        let text = outcome.unwrap_or_else(|why| format!("Error: {why}").into());
        results.push(ToolResult { id: call.id.clone(), name: call.name.clone(), text, failed });
    }
    Ok(results)
}

async fn run_once(
    scope: &Scope,
    tools: &[&Tool],
    call: &ToolCall,
    tally: &mut Tally,
) -> Result<Result<Rc<str>, String>> {
    let at = tally.checkpoint;
    if let Some(stored) = replay::find(scope, at)? {
        return Ok(stored);
    }
    let outcome = if tools.iter().any(|tool| tool.wire.name == call.name && tool.needs_approval()) {
        Box::pin(run_if_approved(scope, tools, call, tally)).await?
    } else {
        run(scope, tools, call, tally).await?
    };
    replay::store(scope, at, || serde_json::to_string(&outcome))?;
    Ok(outcome)
}

async fn run_if_approved(
    scope: &Scope,
    tools: &[&Tool],
    call: &ToolCall,
    tally: &mut Tally,
) -> Result<Result<Rc<str>, String>> {
    let question = Question { kind: "tool", tool: Some(&call.name), text: &call.arguments };
    let request = Request::new(scope, tally.checkpoint, question)?;
    let outcome = match request.decision()? {
        Decision::Yes => run(scope, tools, call, tally).await?,
        Decision::No(reason) => Err(approval::refusal(&reason)),
        Decision::Edit(arguments) => {
            let changed = format!("A person changed the arguments to {arguments}.");
            match run(scope, tools, &ToolCall { arguments, ..call.clone() }, tally).await? {
                Ok(text) => Ok(format!("{changed} The result:\n{text}").into()),
                // The tool has not run, and it is not for the model to correct a person.
                Err(why) if why.starts_with(NOT_AN_OBJECT) || why.starts_with(UNFIT) => {
                    return Err(request.ask_again(&why));
                }
                Err(why) => Err(format!("{why}\n{changed}")),
            }
        }
    };
    request.make_final()?;
    Ok(outcome)
}

/// The inner error is for the model to read.
async fn run(
    scope: &Scope,
    tools: &[&Tool],
    call: &ToolCall,
    tally: &mut Tally,
) -> Result<Result<Rc<str>, String>> {
    let Some(tool) = tools.iter().find(|tool| tool.wire.name == call.name) else {
        let names: Vec<&str> = tools.iter().map(|tool| tool.wire.name.as_str()).collect();
        return Ok(Err(format!("there is no tool \"{}\". The tools are: {}.", call.name, names.join(", "))));
    };
    let arguments = match serde_json::from_str::<Value>(&call.arguments) {
        Ok(arguments) if arguments.is_object() => arguments,
        _ => {
            return Ok(Err(format!("{NOT_AN_OBJECT}: {}", excerpt(&call.arguments))));
        }
    };
    let unfit = |faults: &str| Ok(Err(format!("{UNFIT}: {faults}")));
    match &tool.action {
        Action::Run { callback, validator, .. } => {
            let faults =
                validator.as_ref().map(|validator| validator.faults(&call.arguments)).unwrap_or_default();
            if !faults.is_empty() {
                return unfit(&faults.join("; "));
            }
            let answer = scope.host.call(*callback, call.arguments.as_str().into()).await;
            Ok(answer.into_json(Code::HandlerFailed).map_err(|error| error.message))
        }
        Action::Delegate(member) => {
            let Some(task) = arguments["task"].as_str().filter(|task| !task.trim().is_empty()) else {
                return unfit("\"task\" must be text");
            };
            let exchange = Box::pin(chat::respond(member, scope, tally, chat::Question::alone(task))).await;
            Ok(Ok(exchange
                .map_err(|error| error.within(format_args!("Member \"{}\"", member.agent.name)))?
                .answer
                .raw))
        }
        Action::Handoff { .. } => Err(Error::internal("a handoff was run as a tool")),
    }
}
