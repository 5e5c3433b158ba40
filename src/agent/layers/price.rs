//! Prices a reply, once, and counts it for its agent, in its run and in those around it.

use std::sync::Arc;

use super::ModelCall;
use crate::agent::budget::Budget;
use crate::agent::{Agent, RunContext};
use crate::core::usage::Usage;
use crate::model::prices::Price;
use crate::model::{Connection, ModelRequest, Reply, SearchCost};

impl RunContext {
    /// The user's price for a model, from its agent or the nearest run that has one, or else the table's.
    pub fn price(&self, agent: &Agent, model: Connection) -> Option<Arc<Price>> {
        let given = |budget: &Option<Box<Budget>>| budget.as_ref()?.spec.given_price(model);
        (given(&agent.budget).or_else(|| given(&self.budget)))
            .or_else(|| self.outer_runs().find_map(|outer| given(&outer.ctx.budget)))
            .or_else(|| model.listed_price())
    }
}

impl ModelCall<'_> {
    pub(super) fn price(&self) -> Option<Arc<Price>> {
        self.ctx.price(self.agent, self.request.model)
    }

    pub(super) fn search_cost(&self, price: Option<&Price>) -> SearchCost {
        let ModelRequest { model, content } = self.request;
        let cost = model.search_cost(price.and_then(|price| price.search)).unwrap_or_default();
        if model.omits_search(content) { SearchCost::default() } else { cost }
    }

    /// A reply that came in a batch must have `Tier::Batch` by now, which few servers say themselves.
    pub(super) fn charge(&mut self, reply: &mut Reply) {
        let price = self.price();
        reply.usage.usd = reply.cost_at(price.as_deref(), self.search_cost(price.as_deref()).usd_each);
        reply.usage.saved = price.and_then(|price| reply.savings_at(&price)).unwrap_or_default();
        self.spend(reply.usage);
    }

    pub(super) fn spend(&mut self, usage: Usage) {
        self.agent.usage.set(self.agent.usage.get() + usage);
        self.ctx.spend(self.stats, usage);
    }
}
