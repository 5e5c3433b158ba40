//! Web search within an agent's loop: the check before any call, and the sources of an answer.

use std::rc::Rc;

use super::approach::Autonomy;
use super::tool_calls::{self, ToolOutcome};
use super::tools::{Action, Tool};
use super::{CallStats, Member};
use crate::core::error::{Error, Result};
use crate::core::page::Sources;
use crate::host::Host;
use crate::model::{Findings, ToolCall, Turn};

impl Tool {
    /// It is the user's `web.search`.
    pub(super) fn is_search(&self) -> bool {
        matches!(self.action, Action::Run { is_search: true, .. })
    }
}

impl Member {
    /// Whether it, or an agent that it may give work to, uses a provider's search.
    pub fn may_search(&self) -> bool {
        self.model.web().is_some() || self.others().any(Self::may_search)
    }

    /// Whether it searches in either way, with a task's `extra` tools, or may hand off to one that does.
    pub fn has_web(&self, extra: &[Rc<Tool>]) -> bool {
        let searches = |tool: &Tool| match &tool.action {
            Action::Handoff { target, .. } => target.has_web(&[]),
            _ => tool.is_search(),
        };
        self.model.web().is_some() || self.tools_with(extra).any(searches)
    }

    fn others(&self) -> impl Iterator<Item = &Self> {
        self.tools.iter().filter_map(|tool| match &tool.action {
            Action::Delegate(other) | Action::Handoff { target: other, .. } => Some(&**other),
            _ => None,
        })
    }

    /// Refuses a search that any of their models could not make, so that a fallback does not fail only in an outage.
    pub async fn check_web(&self, extra: &[Rc<Tool>], host: &dyn Host) -> Result<()> {
        self.check_web_under(None, extra, host).await
    }

    /// `outer` is the autonomy of the work that is passed on to it.
    async fn check_web_under(
        &self,
        outer: Option<Autonomy>,
        extra: &[Rc<Tool>],
        host: &dyn Host,
    ) -> Result<()> {
        let autonomy = Autonomy::stricter(outer, self.approach.autonomy);
        let within = |error: Error| error.within(format_args!("Agent \"{}\"", self.agent.name));
        if let Some(autonomy) = autonomy.filter(|_| self.model.web().is_some()) {
            autonomy.check_provider_search().map_err(within)?;
        }
        let tools: Vec<_> = self.tools_with(extra).map(|tool| &tool.wire).collect();
        for model in self.all_models().filter(|model| model.web().is_some()) {
            // A model that cannot be reached fails with its own error.
            if let Ok(model) = model.without_key()?.connect(host).await {
                model.check_web(&tools).map_err(within)?;
            }
        }
        for other in self.others() {
            Box::pin(other.check_web_under(autonomy, &[], host)).await?;
        }
        Ok(())
    }
}

/// All that the searches for one answer have turned up. It stays empty without `web`.
#[derive(Default)]
pub struct Research(pub Option<Rc<Findings>>);

impl Research {
    pub fn begin(member: &Member, tools: &[&Tool]) -> Self {
        Self((member.model.web().is_some() || tools.iter().any(|tool| tool.is_search())).then(Rc::default))
    }

    pub fn add_turn(&mut self, turn: &Turn) {
        if let (Some(all), Turn::Assistant { findings: Some(more), .. }) = (&mut self.0, turn) {
            Rc::make_mut(all).add(more);
        }
    }

    /// The pages are read from what the model reads, which a resumed run has too.
    pub fn add_results(&mut self, tools: &[&Tool], calls: &[ToolCall], outcomes: &[ToolOutcome]) {
        let Some(all) = &mut self.0 else { return };
        for (call, outcome) in calls.iter().zip(outcomes) {
            if tool_calls::find(tools, call).is_some_and(Tool::is_search) {
                Rc::make_mut(all).add_results(&serde_json::from_str(&outcome.text()).unwrap_or_default());
            }
        }
    }

    pub fn sources(&self, member: &Member, stats: &CallStats) -> Sources {
        let Some(all) = &self.0 else { return stats.sources.clone() };
        let most = member.model.web().and_then(|web| web.max_results);
        Some(all.sources(stats.sources.as_deref().unwrap_or_default(), most))
    }
}

/// A history holds no half turns. The provider's form of the others goes too, since it refers to those.
pub fn drop_pauses(turns: &mut Vec<Turn>) {
    if turns.iter().any(Turn::is_paused) {
        turns.retain(|turn| !turn.is_paused());
        turns.iter_mut().for_each(Turn::drop_reasoning);
    }
}
