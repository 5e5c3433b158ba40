//! Compiled definitions, owned by the JavaScript objects that they were made from.

use std::rc::Rc;

use napi_derive::napi;

use super::from_json;
use crate::agent::Member;
use crate::agent::chat::{self, Message};
use crate::core::error::Error;
use crate::host::request::Environment;
use crate::io::attachment::Source;
use crate::model::{MODEL_VARIABLES, Turn};
use crate::task::with_steps;
use crate::team::Plan;

#[napi]
pub struct AgentHandle {
    pub(super) member: Rc<Member>,
}

#[napi]
impl AgentHandle {
    #[napi(constructor, catch_unwind)]
    pub fn new(spec: String, handoff_targets: Vec<&AgentHandle>) -> napi::Result<Self> {
        let targets = handoff_targets.into_iter().map(|handle| handle.member.clone()).collect();
        Ok(Self { member: Rc::new(Member::new(from_json(&spec)?, targets)?) })
    }

    /// A digest of the model, settings, instructions, tools and schema that shape its answers.
    #[napi]
    pub fn identity(&self) -> String {
        self.member.identity().to_string()
    }

    /// The JSON of its `Usage` so far.
    #[napi]
    pub fn usage(&self) -> napi::Result<String> {
        Ok(serde_json::to_string(&self.member.agent.usage.get()).map_err(Error::internal)?)
    }

    /// The JSON of each `Message` so far, in a session or in its own conversation.
    #[napi]
    pub fn history(&self, session: Option<String>) -> napi::Result<String> {
        let all = &self.member.agent.conversations;
        let messages: Vec<_> =
            all.read(&session, |turns| turns.iter().filter_map(Message::from_turn).collect());
        Ok(serde_json::to_string(&messages).map_err(Error::internal)?)
    }

    #[napi]
    pub fn adopt_history(&self, stored: Vec<GivenTurn>, session: Option<String>) {
        let stored = stored.into_iter().map(|turn| turn.into_unread().0).collect();
        self.member.agent.conversations.adopt(session, stored);
    }

    #[napi]
    pub fn has_history(&self, session: Option<String>) -> bool {
        self.member.agent.conversations.read(&session, |turns| !turns.is_empty())
    }

    #[napi]
    pub fn forget_session(&self, session: String) {
        self.member.agent.conversations.forget(session);
    }

    #[napi]
    pub fn clear_cache(&self) {
        self.member.agent.clear_cache();
    }
}

/// The variables that name the model of an agent that has none, in the order in which they are read.
#[napi]
pub fn model_variables() -> Vec<String> {
    MODEL_VARIABLES.map(str::to_owned).into()
}

/// The model of an agent that has none, given the JSON of an `Environment` with those variables.
#[napi]
pub fn default_model(environment: String) -> napi::Result<String> {
    Ok(from_json::<Environment>(&environment)?.default_model().to_owned())
}

/// A `Message` on its way in. As JSON, its texts would be escaped only to be unescaped.
#[napi(object, object_to_js = false)]
pub struct GivenTurn {
    pub role: String,
    pub text: String,
    pub sources: Option<Vec<GivenSource>>,
}

/// An attachment's path or URL.
#[napi(object, object_to_js = false)]
pub struct GivenSource {
    pub location: String,
    pub is_image: bool,
}

impl GivenTurn {
    pub(super) fn into_unread(self) -> chat::Unread {
        let turn = if self.role == "assistant" { Turn::assistant(self.text) } else { Turn::user(self.text) };
        let sources = self.sources.into_iter().flatten();
        (turn, sources.map(|GivenSource { location, is_image }| Source { location, is_image }).collect())
    }
}

#[napi]
pub struct PlanHandle {
    pub(super) plan: Rc<Plan>,
}

#[napi]
impl PlanHandle {
    #[napi(constructor, catch_unwind)]
    pub fn new(spec: String, agents: Vec<&AgentHandle>) -> napi::Result<Self> {
        let agents = agents.into_iter().map(|handle| handle.member.clone());
        Ok(Self { plan: Rc::new(Plan::new(from_json(&spec)?, agents)?) })
    }

    /// For each task, a digest of what only JavaScript can see of it. Needed before a run with a journal.
    #[napi]
    pub fn set_fingerprints(&self, fingerprints: Vec<String>) -> napi::Result<()> {
        for (task, json) in with_steps(&self.plan.tasks).into_iter().zip(fingerprints) {
            task.fingerprint.replace(from_json(&json)?);
        }
        Ok(())
    }

    #[napi]
    pub fn to_mermaid(&self) -> String {
        crate::team::to_mermaid(&self.plan)
    }

    #[napi]
    pub fn notices(&self) -> Vec<String> {
        self.plan.notices.clone()
    }
}
