//! An agent with the model and tools that it has in one place: alone, in a team, or as its manager.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::json;

use super::approach::{Approach, ApproachSpec};
use super::definition::{Agent, AgentSpec};
use super::layers::fallback::{FallbackSpec, Fallbacks};
use super::tools::{self, Action, HandoffSpec, Tool, ToolSpec};
use crate::core::error::{Error, Result};
use crate::core::key::Key;
use crate::host::Host;
use crate::model::{Llm, Model, Settings};

const DEFAULT_ROUNDS: u32 = 25;
const LONGEST_HANDOFF_CHAIN: u32 = 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct MemberSpec {
    agent: AgentSpec,
    llm: Option<Llm>,
    settings: Settings,
    fallback: Option<Vec<FallbackSpec>>,
    tools: Vec<ToolSpec>,
    /// One for each agent that is passed along with this.
    handoffs: Vec<HandoffSpec>,
    max_tool_rounds: Option<u32>,
    approach: Option<ApproachSpec>,
}

pub struct Member {
    pub agent: Rc<Agent>,
    pub model: Rc<Model>,
    pub(super) fallback: Fallbacks,
    pub tools: Vec<Rc<Tool>>,
    pub approach: Approach,
    /// The most turns that may call tools, and the option that says so.
    pub(super) rounds: (u32, &'static str),
    /// The most handoffs in a row that can start here. They form no cycle, since a target exists first.
    chain: u32,
}

impl Member {
    pub fn new(spec: MemberSpec, targets: Vec<Rc<Self>>) -> Result<Self> {
        let chain = targets.iter().map(|target| target.chain + 1).max().unwrap_or(0);
        if chain > LONGEST_HANDOFF_CHAIN {
            return Err(Error::option(format!(
                "handoffs form a chain longer than the limit of {LONGEST_HANDOFF_CHAIN}."
            )));
        }
        let handoffs =
            spec.handoffs.into_iter().zip(targets).map(|(spec, target)| Tool::handoff(spec, target));
        Ok(Self {
            agent: Rc::new(Agent::new(spec.agent)?),
            model: Rc::new(Model::new(spec.llm, spec.settings)?),
            fallback: Fallbacks::new(spec.fallback.unwrap_or_default())?,
            tools: tools::compile(spec.tools, handoffs)?,
            rounds: (spec.max_tool_rounds.unwrap_or(DEFAULT_ROUNDS), "maxToolRounds"),
            approach: Approach::default().with(spec.approach.unwrap_or_default())?,
            chain,
        })
    }

    /// The same, on a team's `llm` wherever it or those it hands off to name none.
    pub fn or_on(self: &Rc<Self>, llm: Option<&Llm>) -> Rc<Self> {
        if llm.is_none() {
            return self.clone();
        }
        let tool = |tool: &Rc<Tool>| match &tool.action {
            Action::Handoff { target, condition } => {
                let action = Action::Handoff { target: target.or_on(llm), condition: *condition };
                Rc::new(Tool { name: tool.name.clone(), wire: tool.wire.clone(), action })
            }
            _ => tool.clone(),
        };
        Rc::new(Self {
            agent: self.agent.clone(),
            model: self.model.or(llm),
            fallback: self.fallback.clone(),
            tools: self.tools.iter().map(tool).collect(),
            approach: self.approach.clone(),
            ..**self
        })
    }

    /// The same, with a task's `fallback` in place of its own.
    pub fn with_fallback(&self, specs: Vec<FallbackSpec>) -> Result<Rc<Self>> {
        let (agent, model, tools) = (self.agent.clone(), self.model.clone(), self.tools.clone());
        Ok(Rc::new(Self {
            agent,
            model,
            tools,
            fallback: Fallbacks::new(specs)?,
            approach: self.approach.clone(),
            ..*self
        }))
    }

    /// The same, with what a task says of reflection, planning and autonomy.
    pub fn with_approach(&self, own: ApproachSpec) -> Result<Rc<Self>> {
        let (agent, model, tools) = (self.agent.clone(), self.model.clone(), self.tools.clone());
        let (fallback, approach) = (self.fallback.clone(), self.approach.with(own)?);
        Ok(Rc::new(Self { agent, model, tools, fallback, approach, ..*self }))
    }

    /// Its critic or its planner. One with an `llm` of its own has none of this member's fallbacks.
    pub(super) fn adviser(&self, llm: Option<&FallbackSpec>) -> Self {
        Self {
            agent: self.agent.clone(),
            model: Rc::new(self.model.adviser(llm.map(|spec| (&spec.llm, &spec.settings)))),
            fallback: if llm.is_some() { Fallbacks::default() } else { self.fallback.clone() },
            tools: Vec::new(),
            approach: Approach::default(),
            ..*self
        }
    }

    /// The same with a task's `own` settings. Those that it hands off to keep theirs.
    pub fn with(&self, own: Settings) -> Result<Self> {
        let is_kept = |tool: &&Rc<Tool>| own.web.is_none() || !tool.is_search();
        let tools = self.tools.iter().filter(is_kept).cloned().collect();
        let model = Rc::new(self.model.with(own)?);
        Ok(Self {
            agent: self.agent.clone(),
            model,
            fallback: self.fallback.clone(),
            tools,
            approach: self.approach.clone(),
            ..*self
        })
    }

    /// Its tools, with a task's `extra` ones beside them and in place of those with the same name.
    pub fn tools_with<'a>(&'a self, extra: &'a [Rc<Tool>]) -> impl Iterator<Item = &'a Tool> {
        let is_kept = |tool: &&Rc<Tool>| extra.iter().all(|other| other.wire.name != tool.wire.name);
        self.tools.iter().filter(is_kept).chain(extra).map(|tool| &**tool)
    }

    /// A digest of what all its requests share, for a stored result that it may have had a part in.
    pub fn identity(&self) -> Key {
        let tools: Vec<_> = self.tools.iter().map(|tool| tool.wire.declared()).collect();
        let schema = self.agent.schema.as_ref().and_then(|schema| Some(&schema.wire.as_ref()?.json));
        let shared = json!([self.model.given_name(), self.agent.instructions.text(), schema, tools]);
        self.approach.mark(self.model.identity().with([shared.to_string()]))
    }

    /// The models that may take part in its answers.
    pub async fn models(&self, host: &dyn Host) -> Result<String> {
        let mut names = self.model.connect(host).await?.lasting_name();
        for tool in &self.tools {
            if let Action::Delegate(other) | Action::Handoff { target: other, .. } = &tool.action {
                names += &format!(" ({})", Box::pin(other.models(host)).await?);
            }
        }
        Ok(names)
    }

    /// The same, able to give work to each of `members`.
    pub fn managing(&self, members: &[Rc<Self>], max_rounds: Option<u32>) -> Self {
        let mut tools = self.tools.clone();
        members.iter().for_each(|member| tools::add_apart(&mut tools, Tool::delegation(member.clone())));
        let rounds = (max_rounds.unwrap_or(self.rounds.0), "maxRounds");
        Self {
            agent: self.agent.clone(),
            model: self.model.clone(),
            fallback: self.fallback.clone(),
            tools,
            rounds,
            approach: self.approach.clone(),
            chain: self.chain,
        }
    }
}
