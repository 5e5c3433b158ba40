//! Carries a streamed answer from tokio to the JavaScript thread, in batches.

use std::pin::pin;

use tokio::sync::mpsc;

pub type Sender = mpsc::UnboundedSender<String>;

/// Runs `exchange`, and gives `on_text` whatever it has sent since the last poll as one string.
pub async fn relay<F: Future>(on_text: &dyn Fn(String), exchange: impl FnOnce(Sender) -> F) -> F::Output {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let mut exchange = pin!(exchange(sender));
    let mut pieces = Vec::new();
    std::future::poll_fn(|context| {
        // Polled first, so that no text can arrive between the last batch and the end.
        let outcome = exchange.as_mut().poll(context);
        while let std::task::Poll::Ready(1..) = receiver.poll_recv_many(context, &mut pieces, usize::MAX) {}
        if !pieces.is_empty() {
            on_text(pieces.drain(..).collect());
        }
        outcome
    })
    .await
}
