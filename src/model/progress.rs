//! Tells a model that is at work from a server that only keeps its connection alive.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use tokio::time::Instant;

use super::{Settings, failure};
use crate::core::error::Result;

/// Anthropic and OpenAI say when reasoning begins and ends, but may send only keep-alives in between.
const DEFAULT: IdleLimits = IdleLimits { usual: 600_000, reasoning: 3_600_000 };
/// A request on the flex tier may be queued for a quarter of an hour before anything comes.
const FLEX: IdleLimits = IdleLimits { usual: 1_800_000, ..DEFAULT };

/// Where the four formats put what a model writes, and the names of its strings there.
const ROOTS: [&str; 4] = ["choices", "delta", "content_block", "candidates"];
const WRITTEN: [&str; 14] = [
    "arguments",
    "content",
    "data",
    "delta",
    "name",
    "partial_json",
    "reasoning",
    "reasoning_content",
    "refusal",
    "signature",
    "summary",
    "text",
    "thinking",
    "thoughtSignature",
];

/// How long an attempt may go without progress, in milliseconds.
#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct IdleLimits {
    #[cfg_attr(test, ts(type = "number"))]
    usual: u64,
    #[cfg_attr(test, ts(type = "number"))]
    reasoning: u64,
}

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// For the whole attempt.
    pub whole: Option<Duration>,
    pub idle: Option<IdleLimits>,
}

impl Timeouts {
    /// A `timeout` for the whole attempt replaces the default idle limits.
    pub fn of(settings: &Settings) -> Self {
        let whole = settings.timeout.map(|ms| Duration::from_millis(ms as u64));
        let own = settings
            .idle_timeout
            .map(|ms| ms.ceil() as u64)
            .map(|ms| IdleLimits { usual: ms, reasoning: ms });
        Self {
            whole,
            idle: own.or(whole.is_none().then_some(if settings.is_flex() { FLEX } else { DEFAULT })),
        }
    }
}

impl IdleLimits {
    pub fn usual(self) -> Duration {
        Duration::from_millis(self.usual)
    }
}

/// What a stream has brought since it was last looked at. Once one event has shown progress, the rest
/// are not examined until the next look, so that a healthy stream pays next to nothing.
pub struct Progress {
    has_bytes: bool,
    has_progress: bool,
    is_reasoning: bool,
    last_bytes: Instant,
    last_progress: Instant,
}

impl Progress {
    pub fn new() -> Self {
        let now = Instant::now();
        Self { has_bytes: true, has_progress: true, is_reasoning: false, last_bytes: now, last_progress: now }
    }

    pub fn note_bytes(&mut self) {
        self.has_bytes = true;
    }

    /// Notes a piece of the answer's text.
    pub fn note_text(&mut self, text: &str) {
        self.has_progress = self.has_progress || !text.trim().is_empty();
        self.is_reasoning = false;
    }

    /// Notes an event whose data is a JSON object.
    pub fn note_event(&mut self, data: &str) {
        // With their quotes, these cannot be a part of a model's text.
        let has = |token: &str| data.contains(token);
        self.is_reasoning = if self.is_reasoning {
            !has(r#""content_block_stop""#) && !has(r#""response.output_item.done""#)
        } else {
            has(r#""content_block_start""#) && has(r#""thinking""#)
                || has(r#""response.output_item.added""#) && has(r#""reasoning""#)
        };
        // What fails to parse here is text with a lone surrogate, or ends the attempt in the format's reader.
        self.has_progress = self.has_progress
            || serde_json::from_str::<Value>(data).ok().is_none_or(|event| {
                event["item"].is_object() || ROOTS.iter().any(|root| holds_writing(root, &event[root]))
            });
    }

    /// Fails if the stream has been idle for too long by `now`.
    pub fn check(&mut self, now: Instant, limits: IdleLimits) -> Result<()> {
        if std::mem::take(&mut self.has_bytes) {
            self.last_bytes = now;
        }
        if std::mem::take(&mut self.has_progress) {
            self.last_progress = now;
        }
        let is_kept_alive = now - self.last_bytes < limits.usual();
        let limit = if self.is_reasoning && is_kept_alive { limits.reasoning } else { limits.usual };
        let limit = Duration::from_millis(limit);
        if now - self.last_progress < limit { Ok(()) } else { Err(failure::idle_for(limit)) }
    }
}

fn holds_writing(name: &str, value: &Value) -> bool {
    match value {
        Value::String(text) => WRITTEN.contains(&name) && !text.trim().is_empty(),
        Value::Array(items) => items.iter().any(|item| holds_writing(name, item)),
        Value::Object(fields) => fields.iter().any(|(name, value)| holds_writing(name, value)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The minute at which a stream is given up that sends `first`, and then `then` every minute.
    fn given_up_at(first: &[&str], then: Option<&str>) -> Option<u64> {
        let (mut progress, limits) = (Progress::new(), Timeouts::of(&Settings::default()).idle.unwrap());
        first.iter().for_each(|event| progress.note_event(event));
        let start = Instant::now();
        (0..100).find(|minute| {
            if let Some(event) = then {
                progress.note_bytes();
                progress.note_event(event);
            }
            progress.check(start + Duration::from_secs(60 * minute), limits).is_err()
        })
    }

    const PING: Option<&str> = Some(r#"{"type":"ping","text":"still here"}"#);

    #[test]
    fn by_default_ten_minutes_without_progress_end_a_stream() {
        assert_eq!(given_up_at(&[], PING), Some(10));
        assert_eq!(given_up_at(&[], Some(r#"{"choices":[{"delta":{"reasoning":"Hm"}}]}"#)), None);
    }

    #[test]
    fn reasoning_that_is_not_shown_has_an_hour_while_the_server_is_there() {
        for [start, stop] in [
            [
                r#"{"type":"content_block_start","content_block":{"type":"thinking"}}"#,
                r#"{"type":"content_block_stop"}"#,
            ],
            [
                r#"{"type":"response.output_item.added","item":{"type":"reasoning"}}"#,
                r#"{"type":"response.output_item.done"}"#,
            ],
        ] {
            assert_eq!(given_up_at(&[start], PING), Some(60));
            assert_eq!(given_up_at(&[start], None), Some(10));
            assert_eq!(given_up_at(&[start, stop], PING), Some(10));
        }
    }
}
