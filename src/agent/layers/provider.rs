//! The last layer: sends the request over HTTP or to the user's model object, and passes its text on.

use std::time::{Duration, Instant};

use super::answer_times::QUICK;
use super::{Layer, ModelCall, StreamMode};
use crate::core::error::Result;
use crate::host::HostRequest;
use crate::model::{Reply, demands_stream};

pub struct Provider;

impl Layer for Provider {
    type Output = Reply;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Reply> {
        let (host, request) = (&*call.ctx.host, call.request);
        let on_text = |text: String| {
            if !text.is_empty() {
                call.streamed.set(true);
                host.notify(HostRequest::Text { work_id: call.stats.work_id, text });
            }
        };
        let on_text = (call.stream_mode != StreamMode::Nobody).then_some(&on_text as &dyn Fn(String));
        let send = |whole| request.model.send(host, request.content, call.body.clone(), on_text, whole);
        let is_quick = call.stats.is_quick && call.stats.slowest <= Some(QUICK);
        let mut whole = is_quick && on_text.is_none() && request.model.may_come_whole();
        let mut slowest = call.stats.slowest;
        loop {
            let began = Instant::now();
            let outcome = send(whole).await;
            if whole && outcome.as_ref().is_err_and(demands_stream) {
                (whole, slowest) = (false, Some(Duration::MAX));
                continue;
            }
            call.stats.slowest = slowest.max(Some(began.elapsed()));
            return outcome;
        }
    }
}
