//! The last layer: sends the request over HTTP or to the user's model object, and passes its text on.

use super::{Layer, ModelCall, StreamMode};
use crate::core::error::Result;
use crate::host::HostRequest;
use crate::model::Reply;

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
        request.model.send(host, request.content, call.body.clone(), on_text).await
    }
}
