//! Runs a bounded number of futures at once, without ever keeping the thread for long.

use std::task::Poll;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use crate::core::background;
use crate::host::Host;

/// How many futures start, and how many end, between two chances for the event loop to turn.
const BATCH: usize = 32;

pub struct Pool<'a, F> {
    host: &'a dyn Host,
    /// Nothing starts until this ends. What is running is still polled, so that it gives its permits back.
    backpressure: Option<LocalBoxFuture<'static, ()>>,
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

impl<'a, F: Future> Pool<'a, F> {
    pub fn new(limit: usize, host: &'a dyn Host) -> Self {
        Self {
            host,
            backpressure: None,
            running: FuturesUnordered::new(),
            limit,
            started_in_batch: 0,
            ended_in_batch: 0,
        }
    }

    /// Whether to offer the pool more work before the next [`Self::event`].
    pub fn has_room(&self) -> bool {
        self.running.len() < self.limit && self.started_in_batch < BATCH && self.backpressure.is_none()
    }

    /// What is running beyond a lower limit goes on to its end.
    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
    }

    pub fn start(&mut self, future: F) {
        self.running.push(future);
        self.count_start();
    }

    /// Counts work that needed no future.
    pub fn count_start(&mut self) {
        self.started_in_batch += 1;
        self.backpressure = self.host.backpressure();
    }

    pub async fn event(&mut self) -> Event<F::Output> {
        self.event_or(None::<std::future::Pending<()>>).await
    }

    /// While `arrival` brings more work, the pool is not empty, and what is running goes on.
    pub async fn event_or(&mut self, arrival: Option<impl Future<Output = ()>>) -> Event<F::Output> {
        let mut arrival = std::pin::pin!(arrival);
        let batch_was_full = std::mem::take(&mut self.started_in_batch) >= BATCH;
        self.ended_in_batch += 1;
        if batch_was_full || self.ended_in_batch >= BATCH {
            self.ended_in_batch = 0;
            background::yield_now().await;
        }
        std::future::poll_fn(|context| {
            let caught_up = self.backpressure.take_if(|wait| wait.poll_unpin(context).is_ready()).is_some();
            match (self.running.poll_next_unpin(context), arrival.as_mut().as_pin_mut()) {
                (Poll::Ready(Some(output)), _) => Poll::Ready(Event::Ended(output)),
                _ if (batch_was_full || caught_up) && self.has_room() => Poll::Ready(Event::Room),
                (_, Some(arrival)) => arrival.poll(context).map(|()| Event::Room),
                (Poll::Ready(None), None) if self.backpressure.is_none() => Poll::Ready(Event::Empty),
                _ => Poll::Pending,
            }
        })
        .await
    }
}
