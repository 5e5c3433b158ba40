//! Prices a reply, once, and counts it in its run and in those around it.

use std::sync::Arc;

use super::ModelCall;
use crate::model::Reply;
use crate::model::prices::Price;

impl ModelCall<'_> {
    /// The user's price for its model, in the nearest run that has one, or else the table's.
    pub(super) fn price(&self) -> Option<Arc<Price>> {
        let model = self.request.model;
        let given = |ctx: &super::RunContext| ctx.budget.as_ref()?.spec.given_price(model);
        (given(self.ctx).or_else(|| self.ctx.outer_runs().find_map(|outer| given(&outer.ctx))))
            .or_else(|| model.listed_price())
    }

    /// A reply that came in a batch must have `Tier::Batch` by now, which few servers say themselves.
    pub(super) fn charge(&mut self, reply: &mut Reply) {
        reply.usage.usd = reply.cost_at(self.price().as_deref());
        self.ctx.spend(self.stats, reply.usage);
    }
}
