//! Sends one request ahead of those that share its start, since they can read it from the provider's cache
//! only once that one is answered. It is for live requests only.

use std::num::NonZeroUsize;
use std::pin::pin;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use futures::future::{Either, select};
use lru::LruCache;

use super::{Layer, ModelCall};
use crate::core::error::Result;
use crate::core::{background, lock};

/// A little less than the five minutes for which the briefest caches keep what is not read.
const LIFETIME: Duration = Duration::from_secs(280);
/// By then a slow answer has begun, which is enough, and a server that hangs must not get its requests singly.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const MOST_REMEMBERED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(1023);

/// By the model's limiter, which stands for its server and key, and the hash of the start.
type Starts = LruCache<(usize, u64), Arc<Start>>;
static STARTS: LazyLock<Mutex<Starts>> = LazyLock::new(|| Mutex::new(LruCache::new(MOST_REMEMBERED)));

#[derive(Default)]
struct Start {
    last_answer: Mutex<Option<Instant>>,
    /// Held by the request that goes ahead. If that fails or is dropped, the next in line goes.
    duty: tokio::sync::Mutex<()>,
}

impl Start {
    fn is_warm(&self, now: Instant) -> bool {
        lock(&self.last_answer).is_some_and(|at| now.duration_since(at) < LIFETIME)
    }

    /// Waits until a request may go. It has the duty if it is the one that goes ahead.
    async fn turn(&self) -> Option<tokio::sync::MutexGuard<'_, ()>> {
        if self.is_warm(Instant::now()) {
            return None;
        }
        match select(pin!(background::wait(self.duty.lock())), pin!(background::sleep(LONGEST_WAIT))).await {
            Either::Left((duty, _)) => (!self.is_warm(Instant::now())).then_some(duty),
            Either::Right(_) => None,
        }
    }
}

pub struct Warmed<Next>(pub Next);

impl<Next: Layer> Layer for Warmed<Next> {
    type Output = Next::Output;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Self::Output> {
        let start = call.request.content.reuse.shared.map(|_| {
            let key = (Arc::as_ptr(&call.request.model.limiter()).addr(), call.request.shared_hash());
            lock(&STARTS).get_or_insert(key, Arc::default).clone()
        });
        let _duty = match &start {
            Some(start) => Box::pin(start.turn()).await,
            None => None,
        };
        let outcome = self.0.send(call).await;
        if let Some(start) = start.as_ref().filter(|_| outcome.is_ok()) {
            *lock(&start.last_answer) = Some(Instant::now());
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_goes_cold_before_the_provider_forgets_it() {
        let (start, now) = (Start::default(), Instant::now());
        assert!(!start.is_warm(now));
        *lock(&start.last_answer) = Some(now);
        assert_eq!([60, 300].map(|seconds| start.is_warm(now + Duration::from_secs(seconds))), [true, false]);
    }
}
