//! Tells the run's listeners of a request and how it ended. A reply with no whole answer fails here.

use super::{Layer, ModelCall};
use crate::core::error::Result;
use crate::core::usage::Usage;
use crate::host::event::EngineEvent;
use crate::model::{Reply, Turn};

pub struct Reported<Next>(pub Next);

/// A reply has its cost, whether or not it holds a whole answer.
pub struct Received {
    pub usage: Usage,
    pub text_bytes: usize,
    pub turn: Result<Turn>,
}

impl<Next: Layer<Output = Reply>> Layer for Reported<Next> {
    type Output = Received;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Received> {
        let (ctx, model) = (call.ctx, call.request.model);
        let (span, before) = (ctx.next_span(), call.stats.usage);
        ctx.emit_call(call.stats.work_id, || EngineEvent::Request {
            span,
            parent: call.stats.parent_span,
            agent: call.agent.name.clone(),
            provider: model.provider_name().into(),
            model: model.model_name().into(),
        });
        let received = self.0.send(call).await.map(|reply| Received {
            usage: reply.usage,
            text_bytes: reply.text.len(),
            turn: reply.into_turn(),
        });
        ctx.emit_call(call.stats.work_id, || EngineEvent::Response {
            span,
            usage: call.stats.usage.since(before),
            error: received.as_ref().and_then(|received| received.turn.as_ref()).err().cloned(),
        });
        received
    }
}
