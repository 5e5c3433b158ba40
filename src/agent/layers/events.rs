//! Tells the run's listeners of a request and how it ended. A reply with no whole answer fails here.

use super::{Layer, ModelCall};
use crate::core::error::Result;
use crate::host::event::EngineEvent;
use crate::model::{Reply, Turn};

pub struct Reported<Next>(pub Next);

impl<Next: Layer<Output = Reply>> Layer for Reported<Next> {
    type Output = Turn;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Turn> {
        let (ctx, model) = (call.ctx, call.request.model);
        let (span, before) = (ctx.next_span(), call.stats.usage);
        ctx.emit_call(call.stats.work_id, || EngineEvent::Request {
            span,
            parent: call.stats.parent_span,
            agent: call.agent.name.clone(),
            provider: model.provider_name().into(),
            model: model.model_name().into(),
        });
        let turn = self.0.send(call).await.and_then(Reply::into_turn);
        ctx.emit_call(call.stats.work_id, || EngineEvent::Response {
            span,
            usage: call.stats.usage.since(before),
            error: turn.as_ref().err().cloned(),
        });
        turn
    }
}
