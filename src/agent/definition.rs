//! An agent's options, checked and compiled once, and the state that outlives its calls.

use std::cell::Cell;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::budget::{Budget, BudgetSpec};
use super::follow_ups::FollowUps;
use super::history::Conversations;
use super::history::window::HistoryWindow;
use super::layers::cache::Cache;
use super::recall::Recall;
use crate::core::error::{Code, Error, Result};
use crate::core::retry::{DEFAULT_ATTEMPTS, Policy};
use crate::core::template::{Slot, Template};
use crate::core::usage::Usage;
use crate::host::{Callback, Done};
use crate::io::attachment::Attachment;
use crate::model::limits::RateLimitSpec;
use crate::output::{Guardrails, Schema, SchemaSpec};

/// The one slot that instructions can hold.
pub const PREVIOUS_RESULT: &str = "previous_result";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct AgentSpec {
    name: String,
    instructions: String,
    markdown: Option<bool>,
    schema: Option<SchemaSpec>,
    recall: Option<Recall>,
    guardrails: Option<Guardrails>,
    attempts: Option<u32>,
    retry_delay_ms: Option<f64>,
    /// Takes `{ attempt, failure }`.
    on_retry: Option<Callback<FailedAttempt, Done>>,
    caching: Option<bool>,
    cache_seconds: Option<f64>,
    max_concurrent: Option<u32>,
    rate_limit: Option<RateLimitSpec>,
    max_images: Option<usize>,
    window: Option<HistoryWindow>,
    budget: Option<BudgetSpec>,
}

pub struct Agent {
    pub name: String,
    pub(super) instructions: Template,
    pub schema: Option<Schema>,
    /// For everything but a task, which has its own.
    pub(super) recall: Recall,
    pub guardrails: Guardrails,
    pub retry: Policy,
    pub(super) on_retry: Option<Callback<FailedAttempt, Done>>,
    pub caching: bool,
    pub(super) cache: Cache,
    pub(super) follow_ups: FollowUps,
    /// One for each request that may be in flight.
    pub(super) permits: Option<Semaphore>,
    pub(super) rate_limit: RateLimitSpec,
    max_images: usize,
    pub conversations: Conversations,
    pub(super) window: HistoryWindow,
    /// These are for all its calls, in chats and in teams.
    pub budget: Option<Box<Budget>>,
    pub usage: Cell<Usage>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub(super) struct FailedAttempt {
    pub attempt: u32,
    pub failure: crate::core::error::Error,
}

impl Agent {
    pub fn new(spec: AgentSpec) -> Result<Self> {
        let format = spec.markdown.map(|markdown| match markdown {
            true => "Format your answer in Markdown.",
            false => "Answer in plain text, without Markdown.",
        });
        let parts = [spec.instructions.as_str()].into_iter().chain(format).filter(|part| !part.is_empty());
        Ok(Self {
            name: spec.name,
            instructions: Template::parse(parts.collect::<Vec<_>>().join("\n\n")),
            schema: spec
                .schema
                .map(Schema::compile)
                .transpose()
                .map_err(|error| error.within("outputSchema"))?,
            recall: spec.recall.unwrap_or_default(),
            guardrails: spec.guardrails.unwrap_or_default(),
            retry: Policy {
                attempts: spec.attempts.unwrap_or(DEFAULT_ATTEMPTS),
                delay_ms: spec.retry_delay_ms.unwrap_or(0.0),
            },
            on_retry: spec.on_retry,
            caching: spec.caching == Some(true),
            cache: Cache::new(
                spec.cache_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            ),
            follow_ups: FollowUps::default(),
            permits: spec.max_concurrent.map(|most| Semaphore::new(most as usize)),
            rate_limit: spec.rate_limit.unwrap_or_default(),
            max_images: spec.max_images.unwrap_or(usize::MAX),
            conversations: Conversations::default(),
            window: spec.window.unwrap_or_default(),
            budget: spec.budget.map(|spec| Box::new(Budget::new(spec, None))),
            usage: Cell::default(),
        })
    }

    pub fn clear_cache(&self) {
        self.cache.clear();
    }

    pub fn quotes_previous_result(&self) -> bool {
        self.instructions.slots().any(|slot| slot.name == PREVIOUS_RESULT)
    }

    pub fn system_message(&self, previous_result: &str) -> String {
        self.instructions.fill(|Slot { name, .. }| (name == PREVIOUS_RESULT).then_some(previous_result))
    }

    pub fn check_image_count<'a>(&self, attachments: impl IntoIterator<Item = &'a Attachment>) -> Result<()> {
        let count = attachments.into_iter().filter(|one| one.is_image()).count();
        if count <= self.max_images {
            return Ok(());
        }
        let (name, most) = (&self.name, self.max_images);
        Err(Error::new(
            Code::BadImage,
            format!("The vision option of \"{name}\" allows {most} images, not {count}."),
        ))
    }
}
