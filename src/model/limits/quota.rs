//! How much of each limit that a server has reported is left by now.

pub use crate::core::quota::{Quota, Quotas};

/// Seconds by which a request may reach the server earlier than its forerunners suggest.
const MARGIN: f64 = 0.03;
/// Seconds' worth of a bucket that is left in it, for requests that cost more than their estimates.
const RESERVE: f64 = 1.0;
const MOST_RESERVED_SHARE: f64 = 0.03;

/// Follows one quota between readings.
pub struct Gauge {
    limit: f64,
    level: f64,
    at: f64,
    refill: Refill,
}

#[derive(Clone, Copy)]
enum Refill {
    /// As OpenAI and Anthropic do it.
    Evenly {
        per_second: f64,
    },
    AllAtOnce {
        next: f64,
        every: f64,
    },
}

/// When a quota was read, and what has happened since.
pub struct Reading {
    pub sent_at: f64,
    pub now: f64,
    pub spent_since: f64,
    /// The wait that came with it, if this quota is why the request was refused.
    pub wait: Option<f64>,
}

impl Gauge {
    pub fn after(known: Option<Self>, quota: Quota, reading: Reading) -> Self {
        let Reading { sent_at, now, spent_since, wait } = reading;
        let Quota { limit, remaining, reset } = quota;
        let mut level = remaining - spent_since;
        // A refusal comes straight back, while an answer may have been long in the writing.
        let next = if wait.is_some() { now } else { now.min(sent_at + MARGIN) } + reset;
        let refill = match known.filter(|known| known.limit == limit).map(|known| (known.refill, known)) {
            Some((Refill::AllAtOnce { .. }, known)) if next <= now => return known,
            Some((Refill::AllAtOnce { next: expected, every }, known)) => {
                // Requests overtake each other, so within a window the lowest reading is the latest.
                if next < expected + reset / 2.0 {
                    level = level.min(known.level);
                }
                Refill::AllAtOnce { next, every: every.max(reset) }
            }
            _ if wait.is_some_and(|wait| wait >= 0.9 * reset) => Refill::AllAtOnce { next, every: reset },
            known => {
                let per_second = (limit - remaining) / reset;
                // Since so old a reading the bucket may have overflowed, which only the running count shows.
                if let Some((_, known)) = known.filter(|_| (now - sent_at) * per_second > limit) {
                    // A sliding window's headers give the rate in use, so room that was left means that more may go.
                    let per_second = per_second * (0.75 * limit / (limit - remaining)).max(1.0);
                    return Self { refill: Refill::Evenly { per_second }, ..known };
                }
                Refill::Evenly { per_second }
            }
        };
        Self { limit, level, at: sent_at, refill }
    }

    /// When `cost` will be there.
    pub fn ready_at(&mut self, now: f64, cost: f64) -> f64 {
        let elapsed = now - std::mem::replace(&mut self.at, now);
        match &mut self.refill {
            Refill::Evenly { per_second } => {
                self.level = (self.level + *per_second * elapsed).min(self.limit);
                let reserve = (*per_second * RESERVE).min(self.limit * MOST_RESERVED_SHARE);
                let needed = (cost + reserve).min(self.limit);
                now + (needed - self.level) / *per_second
            }
            Refill::AllAtOnce { next, every } => {
                if now >= *next {
                    (self.level, *next) = (self.limit, now + *every);
                }
                // Tokens are estimated, and a few too many must not cost a whole request of each window.
                if self.level >= (0.9 * cost).min(self.limit) { now } else { *next }
            }
        }
    }

    pub fn spend(&mut self, cost: f64) {
        self.level -= cost.min(self.limit);
    }
}
