//! Carries a streamed answer from tokio to the JavaScript thread, in batches.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

pub type Sender = mpsc::UnboundedSender<String>;

/// Each piece wakes the JavaScript thread, so tokens that come closer together than this share one.
const GATHERING: Duration = Duration::from_millis(10);

/// Passes on the new part of a growing text, if anyone reads it.
pub struct Feed {
    sender: Option<Sender>,
    sent: usize,
    next_at: Instant,
}

impl Feed {
    pub fn new(sender: Option<Sender>) -> Self {
        Self { sender, sent: 0, next_at: Instant::now() }
    }

    /// Sends what is new, or says when to [`Self::flush`] if the last piece has only just gone.
    pub fn offer(&mut self, text: &str) -> Option<Instant> {
        if self.sender.is_some() && text.len() > self.sent && Instant::now() < self.next_at {
            return Some(self.next_at);
        }
        self.flush(text);
        None
    }

    pub fn flush(&mut self, text: &str) {
        if let Some(sender) = self.sender.as_ref().filter(|_| text.len() > self.sent) {
            let _ = sender.send(text[self.sent..].to_owned());
            (self.sent, self.next_at) = (text.len(), Instant::now() + GATHERING);
        }
    }
}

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
