//! Holds a request back until the budgets of its agent, of its run and of those around it have room, and charges what it cost.

use futures::future::OptionFuture;

use super::events::Received;
use super::{Layer, ModelCall};
use crate::agent::budget::{Admission, Demand};
use crate::core::background;
use crate::core::error::Result;
use crate::model::Turn;
use crate::model::prices::{Price, Tier};

pub struct Budgeted<Next>(pub Next);

impl<'a> ModelCall<'a> {
    pub(super) fn demand<'b>(&self, price: Option<&'b Price>, admission: Admission) -> Demand<'b>
    where
        'a: 'b,
    {
        let model = self.request.model;
        let tier = match admission {
            Admission::Live if model.is_priority() => Tier::Priority,
            // A provider may serve a flex request in its standard tier.
            Admission::Live => Tier::Standard,
            Admission::Batch | Admission::Sent => Tier::Batch,
        };
        Demand::new(model.model_name(), price, self.weight(), model.max_tokens())
            .searching(self.search_cost(price))
            .admitted(admission, price.and_then(|price| price.in_tier(tier)))
    }
}

impl<Next: Layer<Output = Received>> Layer for Budgeted<Next> {
    type Output = Turn;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Turn> {
        let outer: Vec<_> = call.ctx.outer_runs().collect();
        let price = call.price();
        let demand = call.demand(price.as_deref(), call.admission());
        let own =
            OptionFuture::from(call.agent.budget.as_ref().map(|own| background::wait(own.reserve(demand))));
        let own = own.await.transpose()?;
        let mut held = call.ctx.reserve(&outer, demand).await?;
        held.extend(own);
        let reply = self.0.send(call).await;
        let reply = reply.inspect_err(|error| held.iter().for_each(|one| one.settle_failure(error)))?;
        held.into_iter().for_each(|one| one.settle(reply.usage, reply.text_bytes));
        reply.turn
    }
}
