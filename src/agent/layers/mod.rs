//! What stands between an agent and its model. Each layer has one concern, and wraps the next.
//!
//! ```text
//! stored turn → window → fallback → live or batch? → budget → events → a provider's batch
//!                                                                    → warm-up → rate limit → flex → HTTP or a model object
//! ```
//!
//! Two more layers lie outside the tool loop, since they stand for a whole checked answer: a task's stored
//! answer (`task::stored_answer`), and then the [`cache`]. [`retry`] says which layer repeats what.

pub mod answer_times;
mod batch;
mod budget;
pub mod cache;
mod events;
pub mod fallback;
mod flex;
mod price;
mod provider;
mod rate_limit;
pub mod retry;
mod stored;
mod warm;
mod window;

use std::cell::Cell;

use bytes::Bytes;
use serde::Deserialize;

use self::batch::{BatchRoute, Batched, Routed};
use self::budget::Budgeted;
use self::events::Reported;
use self::fallback::{Failover, FallingBack};
use self::flex::Flex;
use self::provider::Provider;
use self::rate_limit::RateLimited;
use self::stored::Stored;
use self::warm::Warmed;
use self::window::Fitted;
use super::replay::StoredTurn;
use super::{Agent, CallStats, RunContext};
use crate::core::error::Result;
use crate::model::limits::RateLimitSpec;
use crate::model::{ModelRequest, Turn};

/// Who reads an answer as it is written.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum StreamMode {
    Nobody,
    /// Someone who can be told to disregard what they have read.
    Watcher,
    /// A program, from which text cannot be taken back.
    Consumer,
}

/// A request on its way through the layers.
pub struct ModelCall<'a> {
    pub request: ModelRequest<'a>,
    /// The request as [`ModelRequest::encode`] wrote it.
    pub body: Bytes,
    pub agent: &'a Agent,
    /// That of the request's model.
    pub rate_limit: RateLimitSpec,
    pub ctx: &'a RunContext,
    pub stats: &'a mut CallStats,
    pub stream_mode: StreamMode,
    /// Set once some of the answer has gone to its reader.
    pub streamed: &'a Cell<bool>,
    /// Set on the way, if it does not go live.
    pub batch: Option<Box<BatchRoute>>,
}

trait Layer {
    type Output;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Self::Output>;
}

impl ModelCall<'_> {
    /// The bytes by which its tokens are estimated.
    fn weight(&self) -> usize {
        self.request.content.weight(self.body.len())
    }

    /// The model's next turn. `stored` is the one that it gave to this request before, if any.
    pub async fn send(mut self, stored: Option<StoredTurn>, failover: Option<&Failover<'_>>) -> Result<Turn> {
        let next = Budgeted(Reported(Batched(Warmed(RateLimited(Flex(Provider))))));
        let routed = Routed { has_fallback: failover.is_some(), next };
        Stored(stored, Fitted(failover, FallingBack(failover, routed))).send(&mut self).await
    }
}
