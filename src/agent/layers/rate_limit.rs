//! Keeps requests within the agent's `maxConcurrent` and the server's rate limit, and counts those that go out.

use futures::future::OptionFuture;

use super::{Layer, ModelCall};
use crate::core::background;
use crate::core::error::{Error, Result};
use crate::core::usage::Usage;
use crate::model::Reply;
use crate::model::limits::{Call, Meter, NOTABLE_WAIT};

pub struct RateLimited<Next>(pub Next);

impl<Next: Layer<Output = Reply>> Layer for RateLimited<Next> {
    type Output = Reply;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Reply> {
        let (ctx, agent, model) = (call.ctx, call.agent, call.request.model);
        let _permit = match &agent.permits {
            Some(permits) => Some(background::wait(permits.acquire()).await.map_err(Error::internal)?),
            None => None,
        };
        let limiter = model.limiter();
        let outer_job = ctx.outer_runs().find(|outer| outer.ctx.is_shared);
        let mut pace = Call::new(limiter.clone(), call.rate_limit, call.weight(), model.max_tokens());
        if let Some(job) = ctx.is_shared.then_some(ctx).or(outer_job.as_ref().map(|outer| &*outer.ctx)) {
            pace.share(&*job.host, format!("{}/{}", model.provider_name(), model.model_name()));
        }
        let (wait, told) = (pace.stated_wait()?, &ctx.told_of_rate_limit);
        if wait > NOTABLE_WAIT && !told.replace(true) {
            ctx.host.warn(format!(
                "The server's rate limit is used up. Waiting {} s for it to lift.",
                wait.ceil()
            ));
        }
        let meter = Meter::current();
        let _socket = OptionFuture::from(meter.as_ref().map(Meter::socket)).await;
        let mut ticket = pace.turn().await?;
        call.spend(Usage::ONE_REQUEST);
        let mut reply = loop {
            let metered = meter.as_ref().map(|meter| meter.sent(call.body.len()));
            let outcome = self.0.send(call).await;
            if let Some(metered) = metered {
                metered.end(&outcome, model.provider_name());
            }
            ticket = match outcome {
                Ok(reply) => break reply,
                Err(error) => pace.wait_out(ticket, error, call.streamed.get(), &*ctx.host, told).await?,
            };
        };
        pace.answered(ticket, model.limited_usage(reply.usage), reply.quotas.as_deref());
        call.charge(&mut reply);
        ctx.note_answer(limiter);
        Ok(reply)
    }
}
