//! Decides when the next request may go. It has no clock: times are seconds, given by the caller.

use super::quota::{Gauge, Quotas, Reading};
use super::search::Search;

/// The share of the user's limit that is used. The rest absorbs uneven delays on the way.
const HEADROOM: f64 = 0.95;
/// Timers fire late, and this much of that is made up for.
const CATCH_UP: f64 = 0.02;
/// A request later than this was not waiting, so there is nothing to make up for.
const IDLE: f64 = 0.25;
/// How long a limit binds other agents after the last call of the one that set it.
const SET_LIMIT_LASTS: f64 = 60.0;
const PAUSE_WITHOUT_HINT: f64 = 0.5;
const SHORTEST_PAUSE: f64 = 0.01;
const LONGEST_BACKOFF: f64 = 15.0;
/// A loop sends this many to a server that has not replied yet, and gives it this long to refuse one.
const FIRST_BURST: f64 = 8.0;
const FIRST_LOOK: f64 = 0.2;
const FIRST_TOKENS_PER_BYTE: f64 = 0.25;
const FIRST_ANSWER_TOKENS: f64 = 256.0;

/// A request that wants to go.
#[derive(Clone, Copy, Default)]
pub struct Demand {
    pub bytes: f64,
    pub max_tokens: Option<f64>,
    /// The user's limits on requests and on tokens.
    pub per_minute: [Option<f64>; 2],
    /// It is from a loop that finds its own width, so nobody asked for a burst.
    pub is_metered: bool,
}

/// A request that has gone.
#[derive(Clone, Copy)]
pub struct Ticket {
    sent_at: f64,
    bytes: f64,
    /// In the order of [`Quotas`].
    cost: [f64; 4],
    /// The cost of all requests up to and with this one.
    total: [f64; 4],
    pauses_before: u64,
}

impl Demand {
    /// How much of the user's limits on requests and on tokens these amounts take, in seconds.
    pub fn seconds_for(&self, amounts: [f64; 2]) -> [f64; 2] {
        std::array::from_fn(|kind| {
            self.per_minute[kind].map_or(0.0, |limit| amounts[kind] / per_second(limit))
        })
    }
}

impl Ticket {
    pub fn estimated_tokens(&self) -> f64 {
        self.cost[1]
    }
}

fn per_second(per_minute: f64) -> f64 {
    per_minute * HEADROOM / 60.0
}

/// Keeps requests evenly apart.
#[derive(Default)]
struct Spacing {
    next: f64,
}

impl Spacing {
    fn advance(&mut self, now: f64, seconds: f64) {
        self.next = if now - self.next > IDLE { now } else { self.next.max(now - CATCH_UP) };
        self.next += seconds;
    }
}

struct SetLimit {
    per_second: f64,
    until: f64,
    spacing: Spacing,
}

#[derive(Default)]
pub struct Pacer {
    set: [Option<SetLimit>; 2],
    gauges: [Option<Gauge>; 4],
    /// The number of the request whose headers were read last.
    last_read: f64,
    search: Search,
    found: Spacing,
    total: [f64; 4],
    /// Recent means of input tokens per byte and of output tokens.
    typical: Option<(f64, f64)>,
    /// Until then, the rest of a loop's first burst waits for a reply.
    looks_until: Option<f64>,
    paused_until: f64,
    pauses: u64,
    is_paused: bool,
    resumed_at: Option<f64>,
    /// Pauses in a row after which the first requests were refused.
    futile_pauses: i32,
    /// When the server began to refuse everything.
    throttled_since: Option<f64>,
}

impl Pacer {
    /// Lets a request go, or says when to ask again.
    pub fn admit(&mut self, now: f64, demand: Demand) -> Result<Ticket, f64> {
        self.adopt(now, demand.per_minute);
        let cost = self.estimate(demand);
        let stated = self.stated_ready_at(now, cost);
        let set = self.set.iter().flatten().map(|limit| limit.spacing.next);
        let is_looking = now < *self.looks_until.get_or_insert(now + FIRST_LOOK);
        let held =
            if is_looking && demand.is_metered && self.total[0] >= FIRST_BURST { now + 1e-3 } else { now };
        let ready_at = set.chain([self.paused_until, self.found.next, stated]).fold(held, f64::max);
        if ready_at > now + 1e-6 {
            return Err(ready_at);
        }
        if std::mem::take(&mut self.is_paused) {
            self.resumed_at = Some(now);
        }
        if let Some(pace) = self.search.send(now) {
            self.found.advance(now, 1.0 / pace);
        }
        for (kind, cost) in cost.into_iter().enumerate() {
            self.total[kind] += cost;
            if let Some(gauge) = &mut self.gauges[kind] {
                gauge.spend(cost);
            }
            if let Some(Some(limit)) = self.set.get_mut(kind) {
                limit.spacing.advance(now, cost / limit.per_second);
            }
        }
        Ok(Ticket { sent_at: now, bytes: demand.bytes, cost, total: self.total, pauses_before: self.pauses })
    }

    /// The server answered, with these input and output tokens if it counts them.
    pub fn answered(
        &mut self,
        now: f64,
        ticket: Ticket,
        tokens: Option<(f64, f64)>,
        quotas: Option<&Quotas>,
    ) {
        (self.throttled_since, self.looks_until) = (None, Some(now));
        self.search.answered_after(now - ticket.sent_at);
        self.read(now, ticket, quotas.unwrap_or(&[None; 4]), None);
        let Some((input, output)) = tokens else { return };
        self.correct(now, ticket, input + output);
        let per_byte = input / ticket.bytes.max(1.0);
        let blend = |mean: f64, new: f64| mean + (new - mean) / 8.0;
        let (mean_per_byte, mean_output) = self.typical.unwrap_or((per_byte, output));
        self.typical = Some((blend(mean_per_byte, per_byte), blend(mean_output, output)));
    }

    /// The server refused for its rate limit, so everyone pauses.
    pub fn refused(&mut self, now: f64, ticket: Ticket, hint: Option<f64>, quotas: Option<&Quotas>) {
        self.correct(now, ticket, 0.0);
        if let Some(quotas) = quotas {
            self.read(now, ticket, quotas, hint);
        }
        self.throttled_since.get_or_insert(now);
        // Requests that were already on their way are one refusal, however many they are.
        let is_news = ticket.pauses_before == self.pauses;
        if is_news {
            self.pauses += 1;
            self.is_paused = true;
            let was_futile = self.resumed_at.is_some_and(|at| ticket.sent_at < at + SHORTEST_PAUSE);
            self.futile_pauses = if was_futile { self.futile_pauses + 1 } else { 0 };
            self.paused_until = now + self.backoff(hint);
        }
        self.search.refuse(now, ticket.sent_at, self.is_paused);
        self.paused_until = self.paused_until.max(now + hint.unwrap_or(0.0));
    }

    /// The least that a pause lasts.
    fn backoff(&self, hint: Option<f64>) -> f64 {
        let first = match (hint, self.search.pace()) {
            // Gemini rounds its hints down to whole seconds, so one of zero comes after a pause that was too short.
            (Some(0.0), _) if self.futile_pauses > 0 => PAUSE_WITHOUT_HINT / 4.0,
            (Some(_), _) => SHORTEST_PAUSE,
            // At a known pace, room for a few requests is soon there again.
            (None, Some(pace)) => (10.0 / pace).clamp(5.0 * SHORTEST_PAUSE, PAUSE_WITHOUT_HINT),
            (None, None) => PAUSE_WITHOUT_HINT,
        };
        (first * 2f64.powi(self.futile_pauses)).min(LONGEST_BACKOFF)
    }

    /// During a pause: how long the server will have refused everything when it ends, counting from
    /// `began` at the earliest.
    pub fn throttled_for(&self, now: f64, began: f64) -> Option<f64> {
        let since = self.throttled_since.filter(|_| self.paused_until > now)?;
        Some(self.paused_until - since.max(began))
    }

    /// How long the server's headers say that this request must wait.
    pub fn stated_wait(&mut self, now: f64, demand: Demand) -> f64 {
        self.stated_ready_at(now, self.estimate(demand)) - now
    }

    fn stated_ready_at(&mut self, now: f64, cost: [f64; 4]) -> f64 {
        self.gauges
            .iter_mut()
            .zip(cost)
            .filter_map(|(gauge, cost)| Some(gauge.as_mut()?.ready_at(now, cost)))
            .fold(now, f64::max)
    }

    /// The lowest limit in use binds everyone.
    fn adopt(&mut self, now: f64, per_minute: [Option<f64>; 2]) {
        for (set, wanted) in self.set.iter_mut().zip(per_minute) {
            set.take_if(|limit| now > limit.until);
            let Some(per_second) = wanted.map(per_second) else { continue };
            if set.as_ref().is_none_or(|limit| per_second <= limit.per_second) {
                let spacing = set.take().map_or(Spacing { next: now }, |limit| limit.spacing);
                *set = Some(SetLimit { per_second, until: now + SET_LIMIT_LASTS, spacing });
            }
        }
    }

    fn estimate(&self, Demand { bytes, max_tokens, .. }: Demand) -> [f64; 4] {
        let (per_byte, output) =
            self.typical.unwrap_or((FIRST_TOKENS_PER_BYTE, max_tokens.unwrap_or(FIRST_ANSWER_TOKENS)));
        let (input, output) = (bytes * per_byte, output.min(max_tokens.unwrap_or(output)));
        [1.0, input + output, input, output]
    }

    /// Puts the `tokens` that a request used in place of its estimate.
    pub fn correct(&mut self, now: f64, ticket: Ticket, tokens: f64) {
        if let Some(limit) = &mut self.set[1] {
            let next = &mut limit.spacing.next;
            // A refund shortens the wait, but earns no burst.
            *next = (*next + (tokens - ticket.cost[1]) / limit.per_second).max(next.min(now));
        }
    }

    fn read(&mut self, now: f64, ticket: Ticket, quotas: &Quotas, hint: Option<f64>) {
        if ticket.total[0] < self.last_read {
            return;
        }
        self.last_read = ticket.total[0];
        for (kind, quota) in quotas.iter().enumerate() {
            let known = self.gauges[kind].take();
            self.gauges[kind] = quota.map(|quota| {
                let spent_since = self.total[kind] - ticket.total[kind];
                let wait = hint.filter(|_| quota.remaining < ticket.cost[kind]);
                Gauge::after(known, quota, Reading { sent_at: ticket.sent_at, now, spent_since, wait })
            });
        }
    }
}
