//! What a model may call: the user's functions, a team's members, and agents that can take over.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Member, RunContext};
use crate::core::error::{Code, Error, Result, excerpt};
use crate::host::Callback;
use crate::model::WireTool;
use crate::output::CheckedJson;
use crate::output::{Checker, Parameters, wire_name};

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct ToolSpec {
    name: String,
    description: String,
    #[cfg_attr(test, ts(type = "unknown"))]
    parameters: Value,
    /// A Standard Schema's own description of itself. With one, `run` validates the arguments.
    #[cfg_attr(test, ts(type = "unknown", optional))]
    declared: Option<Value>,
    approval: bool,
    /// It is `web.search`, and gives a list of pages.
    #[serde(rename = "isSearch")]
    #[cfg_attr(test, ts(optional))]
    is_search: Option<bool>,
    /// Takes the arguments as JSON text, and gives text.
    run: Callback<CheckedJson, ToolReturn>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct HandoffSpec {
    name: Option<String>,
    description: Option<String>,
    /// Takes the prompt, and says whether the handoff is offered.
    condition: Option<Callback<String, bool>>,
}

pub struct Tool {
    /// As the user wrote it.
    pub name: String,
    pub wire: WireTool,
    pub action: Action,
}

pub enum Action {
    Run {
        callback: Callback<CheckedJson, ToolReturn>,
        checker: Checker,
        approval: bool,
        is_search: bool,
    },
    /// The member does a piece of work, and the model goes on with its answer.
    Delegate(Rc<Member>),
    /// The target answers in the model's place.
    Handoff {
        target: Rc<Member>,
        condition: Option<Callback<String, bool>>,
    },
}

pub fn compile(specs: Vec<ToolSpec>, handoffs: impl Iterator<Item = Tool>) -> Result<Vec<Rc<Tool>>> {
    let mut tools = compile_beside(specs, &[])?;
    handoffs.for_each(|handoff| add_apart(&mut tools, handoff));
    Ok(tools)
}

/// Tools that are offered along with `others`, and in place of those with the same name.
pub fn compile_beside(specs: Vec<ToolSpec>, others: &[Rc<Tool>]) -> Result<Vec<Rc<Tool>>> {
    let mut tools: Vec<Rc<Tool>> = Vec::new();
    let names: Vec<String> = specs.iter().map(|spec| spec.name.clone()).collect();
    for ToolSpec { name, mut description, parameters, declared, approval, is_search, run } in specs {
        let refuse = |why: &str| Error::option(format!("tools: \"{name}\" {why}"));
        if tools.iter().any(|tool| tool.name == name) {
            return Err(refuse("has the name of another tool. Rename one."));
        }
        let stem = wire_name(&name);
        let sent_as = match others.iter().find(|other| other.name == name) {
            Some(replaced) => replaced.wire.name.clone(),
            // A name that needs no change stays with its own tool.
            None => free_name(&stem, |free| {
                tools.iter().chain(others).any(|tool| tool.wire.name == free)
                    || free != name && names.iter().any(|other| other == free)
            }),
        };
        let is_like_another = names.iter().any(|other| *other != name && wire_name(other) == stem);
        if sent_as != name && (sent_as != stem || is_like_another) {
            // What told it apart is lost from its name.
            description = format!("{name}: {description}");
        }
        let (parameters, checker) = Parameters::compile(parameters, declared).map_err(|why| refuse(&why))?;
        let wire = WireTool { name: sent_as, description, parameters: Rc::new(parameters) };
        tools.push(Rc::new(Tool {
            name,
            wire,
            action: Action::Run { callback: run, checker, approval, is_search: is_search == Some(true) },
        }));
    }
    Ok(tools)
}

fn free_name(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|count| format!("{stem:.58}_{count}"));
    [stem.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

/// Adds a tool that is named after an agent. Two agents' names may differ only in what the wire drops.
pub fn add_apart(tools: &mut Vec<Rc<Tool>>, mut tool: Tool) {
    tool.wire.name = free_name(&tool.wire.name, |free| tools.iter().any(|other| other.wire.name == free));
    tool.name.clone_from(&tool.wire.name);
    tools.push(Rc::new(tool));
}

/// What the host gives for a call that did not throw.
#[derive(Deserialize)]
#[serde(untagged)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum ToolReturn {
    Text(Rc<str>),
    /// From an agent or a team in `tools`.
    Degraded {
        text: Rc<str>,
        faults: Vec<String>,
    },
    /// The tool's own validator refused the arguments, for these reasons.
    Unfit {
        unfit: Vec<String>,
    },
}

impl Tool {
    pub fn handoff(spec: HandoffSpec, target: Rc<Member>) -> Self {
        let wire = WireTool {
            name: wire_name(&spec.name.unwrap_or_else(|| format!("transfer_to_{}", target.agent.name))),
            description: spec.description.unwrap_or_else(|| introduce("Hand the conversation to", &target)),
            parameters: Rc::new(json!({ "type": "object", "properties": {} }).into()),
        };
        Self { name: wire.name.clone(), wire, action: Action::Handoff { target, condition: spec.condition } }
    }

    pub fn delegation(member: Rc<Member>) -> Self {
        let task = json!({ "type": "string", "description": "The work, with all that it needs. The member sees nothing else." });
        let wire = WireTool {
            name: wire_name(&format!("delegate_to_{}", member.agent.name)),
            description: introduce("Get a piece of work done by", &member),
            parameters: Rc::new(
                json!({ "type": "object", "properties": { "task": task }, "required": ["task"] }).into(),
            ),
        };
        Self { name: wire.name.clone(), wire, action: Action::Delegate(member) }
    }

    /// Whether the model is told of it, for this prompt.
    pub async fn is_offered(&self, ctx: &RunContext, prompt: &str) -> Result<bool> {
        let Action::Handoff { condition: Some(condition), .. } = self.action else { return Ok(true) };
        let answer = ctx.host.call(condition, prompt.into()).await;
        answer.into_json(Code::InvalidOption).map_err(|error| error.within("A handoff's condition threw"))
    }
}

fn introduce(action: &str, member: &Member) -> String {
    format!("{action} {}. Its instructions: {}", member.agent.name, excerpt(member.agent.instructions.text()))
}
