//! Rate limits: one queue and one pacer for all in the process who share an endpoint, key and model.

mod meter;
mod pacer;
mod quota;
mod search;
mod shared;
#[cfg(test)]
mod simulation;
mod width;

use std::cell::Cell;
use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use futures::future::select;
use serde::Deserialize;
use sha2::{Digest, Sha256};

pub use self::meter::Meter;
use self::pacer::{Demand, Pacer, Ticket};
pub use self::quota::{Quota, Quotas};
use self::shared::SharedClocks;
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::lock;
use crate::core::usage::Usage;
use crate::host::Host;

/// Seconds without an answer that would look like a hang if nothing were said.
pub const NOTABLE_WAIT: f64 = 20.0;
/// A request that is refused this often while others get through is itself the trouble.
const MOST_REFUSALS: u32 = 8;
const DEFAULT_MAX_WAIT_MS: f64 = 600_000.0;
/// Past this many limiters, those that no agent holds are forgotten.
const MOST_KEPT: usize = 1024;
/// Seconds between looks at a wait, which an answer to another request may have shortened.
const RECHECK: f64 = 0.1;

type Registry = HashMap<[u8; 32], Arc<Limiter>>;
static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);
static START: LazyLock<Instant> = LazyLock::new(Instant::now);

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct RateLimitSpec {
    requests_per_minute: Option<f64>,
    tokens_per_minute: Option<f64>,
    pub max_wait_ms: Option<f64>,
}

#[derive(Default)]
pub struct Limiter {
    pacer: Mutex<Pacer>,
    /// Held by the first in line. It is fair, so calls go in the order in which they came.
    line: tokio::sync::Mutex<()>,
    last_refusal: Mutex<Option<Error>>,
}

/// One call's dealings with a limiter, over all the times that it is sent.
pub struct Call<'a> {
    limiter: Arc<Limiter>,
    shared: Option<SharedClocks<'a>>,
    demand: Demand,
    began: f64,
    max_wait: f64,
    refusals: u32,
}

impl Limiter {
    /// The limiter of all who give the same `names`, of which only a hash is kept.
    pub fn shared<'a>(names: impl IntoIterator<Item = &'a str>) -> Arc<Self> {
        let hash =
            names.into_iter().fold(Sha256::new(), |hash, name| hash.chain_update(name).chain_update([0]));
        let key: [u8; 32] = hash.finalize().into();
        let mut registry = lock(&REGISTRY);
        if registry.len() >= MOST_KEPT && !registry.contains_key(&key) {
            registry.retain(|_, limiter| Arc::strong_count(limiter) > 1);
        }
        registry.entry(key).or_default().clone()
    }
}

impl<'a> Call<'a> {
    pub fn new(limiter: Arc<Limiter>, spec: RateLimitSpec, bytes: usize, max_tokens: Option<u64>) -> Self {
        let demand = Demand {
            bytes: bytes as f64,
            max_tokens: max_tokens.map(|tokens| tokens as f64),
            per_minute: [spec.requests_per_minute, spec.tokens_per_minute],
            is_metered: Meter::current().is_some(),
        };
        Self {
            limiter,
            shared: None,
            demand,
            began: now(),
            max_wait: spec.max_wait_ms.unwrap_or(DEFAULT_MAX_WAIT_MS) / 1e3,
            refusals: 0,
        }
    }

    /// Makes the user's limits hold for all the workers that call `model`, and not just this process.
    pub fn share(&mut self, host: &'a dyn Host, model: String) {
        let is_limited = self.demand.per_minute.iter().any(Option::is_some);
        self.shared = is_limited.then_some(SharedClocks { host, model, demand: self.demand });
    }

    /// Waits until the request may be sent.
    pub async fn turn(&self) -> Result<Ticket> {
        if self.shared.is_none()
            && let Some(ticket) = self.limiter.line.try_lock().ok().and_then(|_first| self.admit().ok())
        {
            return Ok(ticket);
        }
        Box::pin(async { select(pin!(self.give_up()), pin!(self.queue())).await.factor_first().0 }).await
    }

    pub fn answered(&self, ticket: Ticket, usage: Usage, quotas: Option<&Quotas>) {
        let tokens =
            (usage.total_tokens > 0).then_some((usage.input_tokens as f64, usage.output_tokens as f64));
        lock(&self.limiter.pacer).answered(now(), ticket, tokens, quotas);
        if let Some((input, output)) = tokens {
            self.correct_shared(ticket, input + output);
        }
    }

    /// After the request has failed with `error`: its next turn if the limit refused it, or else the error.
    /// `told` says whether the user knows of the wait already.
    pub async fn wait_out(
        &mut self,
        ticket: Ticket,
        error: Error,
        has_begun: bool,
        host: &dyn Host,
        told: &Cell<bool>,
    ) -> Result<Ticket> {
        if !may_lift(&error) {
            // An answer that had begun has used tokens.
            if !has_begun {
                lock(&self.limiter.pacer).correct(now(), ticket, 0.0);
                self.correct_shared(ticket, 0.0);
            }
            return Err(error);
        }
        self.refused(ticket, &error)?;
        self.refusals += 1;
        // Text that has been read can only be taken back by a new attempt.
        if has_begun || self.is_singled_out() {
            return Err(error);
        }
        if self.throttled_for().is_some_and(|seconds| seconds > NOTABLE_WAIT) && !told.replace(true) {
            host.warn(format!("{error} Waiting for the limit to lift."));
        }
        self.turn().await
    }

    fn correct_shared(&self, ticket: Ticket, tokens: f64) {
        if let Some(shared) = &self.shared {
            shared.correct(ticket, tokens);
        }
    }

    /// Seconds that the server's headers hold this call back. Fails if it cannot wait that long.
    pub fn stated_wait(&self) -> Result<f64> {
        let seconds = lock(&self.limiter.pacer).stated_wait(now(), self.demand);
        if seconds <= self.max_wait {
            return Ok(seconds);
        }
        let message = format!("The server's rate limit is used up for the next {} s.", seconds.ceil());
        Err(self.waited_out(Error::new(Code::RateLimited, message)))
    }

    /// Pauses everyone. Fails if this call cannot wait that long.
    fn refused(&self, ticket: Ticket, error: &Error) -> Result<()> {
        // A thrown value belongs to its own run.
        *lock(&self.limiter.last_refusal) = Some(Error { cause: None, ..error.clone() });
        self.correct_shared(ticket, 0.0);
        let hint = error.wait.map(|wait| wait.as_secs_f64());
        lock(&self.limiter.pacer).refused(now(), ticket, hint, error.quotas.as_deref());
        if self.is_hopeless() { Err(self.waited_out(error.clone())) } else { Ok(()) }
    }

    /// How long the server will have refused everything by the end of the current pause.
    fn throttled_for(&self) -> Option<f64> {
        lock(&self.limiter.pacer).throttled_for(now(), self.began)
    }

    /// This request has been refused for too long, though others get through.
    fn is_singled_out(&self) -> bool {
        self.refusals >= MOST_REFUSALS && now() - self.began > self.max_wait
    }

    fn is_hopeless(&self) -> bool {
        self.throttled_for().is_some_and(|seconds| seconds > self.max_wait)
    }

    fn admit(&self) -> Result<Ticket, f64> {
        let mut pacer = lock(&self.limiter.pacer);
        pacer.admit(now(), self.demand)
    }

    async fn queue(&self) -> Result<Ticket> {
        let _first = background::wait(self.limiter.line.lock()).await;
        loop {
            self.check_hope()?;
            match (self.admit(), &self.shared) {
                (Ok(ticket), Some(shared)) => return shared.turn(ticket).await.map(|()| ticket),
                (Ok(ticket), None) => return Ok(ticket),
                (Err(ready_at), _) => sleep((ready_at - now()).min(RECHECK)).await?,
            }
        }
    }

    /// Keeps the bound for a call that is in line behind a more patient one.
    async fn give_up(&self) -> Result<Ticket> {
        loop {
            self.check_hope()?;
            sleep((self.began + self.max_wait - now()).clamp(RECHECK, 60.0)).await?;
        }
    }

    fn check_hope(&self) -> Result<()> {
        if !self.is_hopeless() {
            return self.stated_wait().map(drop);
        }
        let refusal = lock(&self.limiter.last_refusal).clone();
        Err(self.waited_out(
            refusal.unwrap_or_else(|| Error::new(Code::RateLimited, "The rate limit was reached.")),
        ))
    }

    fn waited_out(&self, refusal: Error) -> Error {
        let message = format!(
            "{refusal} No request can get through within rateLimit.maxWait ({} ms). Raise it to wait longer.",
            (self.max_wait * 1e3).round()
        );
        Error { message, waited_out: true, ..refusal }
    }
}

/// The server had no room for the request, and may have later.
pub fn may_lift(error: &Error) -> bool {
    error.code == Code::RateLimited && !error.hits_every_call()
}

fn now() -> f64 {
    START.elapsed().as_secs_f64()
}

async fn sleep(seconds: f64) -> Result<()> {
    background::sleep(Duration::from_secs_f64(seconds.max(0.0))).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_registry_keeps_what_is_held_and_forgets_the_rest() {
        let held = Limiter::shared(["url", "key"]);
        for key in 0..3 * MOST_KEPT {
            Limiter::shared(["url", &key.to_string()]);
        }
        assert!(lock(&REGISTRY).len() <= MOST_KEPT);
        assert!(Arc::ptr_eq(&held, &Limiter::shared(["url", "key"])));
        assert!(!Arc::ptr_eq(&held, &Limiter::shared(["urlk", "ey"])));
    }
}
