//! Compiled definitions, owned by the JavaScript objects that they were made from.

use std::rc::Rc;

use napi_derive::napi;

use super::from_json;
use crate::agent::Agent;
use crate::team::Plan;

#[napi]
pub struct AgentHandle {
    pub(super) agent: Rc<Agent>,
}

#[napi]
impl AgentHandle {
    #[napi(constructor, catch_unwind)]
    pub fn new(spec: String) -> napi::Result<Self> {
        Ok(Self { agent: Rc::new(Agent::new(from_json(&spec)?)?) })
    }

    /// The turns so far, as JSON.
    #[napi]
    pub fn history(&self) -> napi::Result<String> {
        Ok(serde_json::to_string(&*self.agent.history.borrow()).map_err(crate::error::Error::internal)?)
    }

    #[napi]
    pub fn clear_history(&self) {
        self.agent.history.take();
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
        let agents = agents.into_iter().map(|handle| handle.agent.clone());
        Ok(Self { plan: Rc::new(Plan::new(from_json(&spec)?, agents)?) })
    }

    #[napi]
    pub fn notices(&self) -> Vec<String> {
        self.plan.notices.clone()
    }
}
