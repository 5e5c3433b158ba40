//! Runs a bounded number of futures at once, without ever keeping the thread for long.

use std::task::Poll;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::background;

/// How many futures start, and how many end, between two chances for the event loop to turn.
const BATCH: usize = 32;

pub struct Pool<F> {
    running: FuturesUnordered<F>,
    limit: usize,
    started_in_batch: usize,
    ended_in_batch: usize,
}

pub enum Event<T> {
    Ended(T),
    /// Nothing has ended, but there is room for more.
    Room,
    Empty,
}

impl<F: Future> Pool<F> {
    pub fn new(limit: usize) -> Self {
        Self { running: FuturesUnordered::new(), limit, started_in_batch: 0, ended_in_batch: 0 }
    }

    /// Whether to offer the pool more work before the next [`Self::event`].
    pub fn has_room(&self) -> bool {
        self.running.len() < self.limit && self.started_in_batch < BATCH
    }

    pub fn start(&mut self, future: F) {
        self.running.push(future);
        self.count_start();
    }

    /// Counts work that needed no future.
    pub fn count_start(&mut self) {
        self.started_in_batch += 1;
    }

    pub async fn event(&mut self) -> Event<F::Output> {
        let batch_was_full = std::mem::take(&mut self.started_in_batch) >= BATCH;
        self.ended_in_batch += 1;
        if batch_was_full || self.ended_in_batch >= BATCH {
            self.ended_in_batch = 0;
            background::yield_now().await;
        }
        std::future::poll_fn(|context| match self.running.poll_next_unpin(context) {
            Poll::Ready(Some(output)) => Poll::Ready(Event::Ended(output)),
            _ if batch_was_full && self.has_room() => Poll::Ready(Event::Room),
            Poll::Ready(None) => Poll::Ready(Event::Empty),
            Poll::Pending => Poll::Pending,
        })
        .await
    }
}
