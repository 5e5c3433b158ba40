//! Finds the pace that a server allows from nothing but its refusals.
//!
//! Each refusal ends a stretch of requests, and shows two paces: one that the server has taken, and one that
//! it has not. The next stretch starts at the first and climbs nearly to the second. It then stays
//! level for long, since every refusal costs a pause, and at last rises steeply in case the limit has lifted.

use std::collections::VecDeque;

/// How far below a pace that was taken the next stretch starts.
const CAUTION: f64 = 0.978;
/// A stretch climbs towards this share of the pace that was refused.
const UNDER_REFUSED: f64 = 0.94;
/// The first refusal shows no pace that is too fast. As a logarithm.
const FIRST_CLIMB: f64 = 8.0;
/// Most of a climb is over after this many pauses, each at least a third of a window.
const PAUSES_PER_CLIMB: f64 = 6.0;
/// A stretch has made up for [`CAUTION`] after about 33 units, and is `e` times as fast after this many.
const LEVEL_UNITS: f64 = 45.0;
/// So that few requests are refused at a low rate too.
const FEWEST_IN_UNIT: f64 = 6.0;
/// A first estimate rests on too little to go slower than this many requests in a window.
const FEWEST_AT_FIRST: f64 = 5.0;
/// After this much growth with no refusal, as a logarithm, the limit is taken to be gone.
const LIFTED: f64 = 9.0;
/// Seconds without a request after which all is forgotten.
const MEMORY: f64 = 120.0;
const MOST_LOGGED: usize = 1 << 16;
/// The usual windows. A pause of over five seconds points to the longer.
const SECOND: f64 = 1.0;
const MINUTE: f64 = 60.0;

#[derive(Default)]
pub struct Search {
    /// When the latest requests were sent, less those that were refused.
    log: VecDeque<f64>,
    /// The same for the requests before the first refusal, which show how large a burst may be.
    first_log: VecDeque<f64>,
    /// In this stretch.
    accepted: f64,
    last_sent: f64,
    latency: f64,
    is_by_minute: bool,
    stretch: Option<Stretch>,
    /// When the latest stretch was refused, until the next begins.
    refused_at: Option<f64>,
}

#[derive(Clone, Copy)]
struct Stretch {
    start: f64,
    /// Seconds of sending at its pace. Time in which no request wanted to go has tested nothing.
    age: f64,
    /// Requests a second at the start.
    base: f64,
    /// How far it climbs before it is level, as a logarithm.
    climb: f64,
    climb_seconds: f64,
    /// What a refusal costs, in seconds.
    unit: f64,
}

impl Stretch {
    fn growth(&self, age: f64) -> f64 {
        let climbed = self.climb * (1.0 - (-age / self.climb_seconds).exp());
        (climbed + (age / self.unit / LEVEL_UNITS).powi(12)).min(LIFTED)
    }

    fn pace(&self, age: f64) -> f64 {
        self.base * self.growth(age).exp()
    }
}

/// For each request: how many were sent from then on, and in how many seconds.
fn tails(log: &VecDeque<f64>) -> impl Iterator<Item = (f64, f64)> {
    let end = log.back().copied().unwrap_or_default();
    log.iter().rev().zip(1..).map(move |(at, count)| (f64::from(count), end - at))
}

impl Search {
    /// Counts a request, and gives the requests a second to keep to from here on, if any.
    pub fn send(&mut self, now: f64) -> Option<f64> {
        if let Some(refused_at) = self.refused_at.take() {
            self.is_by_minute |= now - refused_at > 5.0 * SECOND;
            self.stretch = Some(self.next_stretch(now - refused_at, now));
            self.accepted = 0.0;
        } else if now - self.last_sent > MEMORY || self.stretch.is_some_and(|it| it.growth(it.age) >= LIFTED)
        {
            *self = Self::default();
        }
        if self.log.len() == MOST_LOGGED {
            self.log.pop_front();
        }
        self.log.push_back(now);
        (self.accepted, self.last_sent) = (self.accepted + 1.0, now);
        let pace = self.pace()?;
        self.stretch.as_mut()?.age += 1.0 / pace;
        Some(pace)
    }

    pub fn pace(&self) -> Option<f64> {
        self.stretch.map(|stretch| stretch.pace(stretch.age))
    }

    /// Takes back a request that was sent at `sent_at`. One that is refused after its pause has ended starts no other.
    pub fn refuse(&mut self, now: f64, sent_at: f64, is_paused: bool) {
        if is_paused {
            self.refused_at.get_or_insert(now);
        } else if self.stretch.is_none_or(|stretch| sent_at < stretch.start) {
            return;
        }
        self.accepted = (self.accepted - 1.0).max(0.0);
        self.log.pop_back();
    }

    pub fn answered_after(&mut self, seconds: f64) {
        self.latency += (seconds - self.latency) / if self.latency == 0.0 { 1.0 } else { 16.0 };
    }

    /// Requests a second that got through in the `seconds` up to `end`.
    fn rate_over(&self, seconds: f64, end: f64) -> f64 {
        (self.log.len() - self.log.partition_point(|at| *at < end - seconds)) as f64 / seconds
    }

    fn next_stretch(&mut self, pause: f64, now: f64) -> Stretch {
        let window = pause.max(if self.is_by_minute { MINUTE } else { SECOND });
        let (unit, climb_seconds) = (pause.max(SECOND / 4.0), PAUSES_PER_CLIMB * pause.max(window / 3.0));
        let Some(last) = self.stretch else {
            self.first_log = self.log.clone();
            let base = (CAUTION * self.rate_over(window, self.last_sent)).max(FEWEST_AT_FIRST / window);
            return Stretch { start: now, age: 0.0, base, climb: FIRST_CLIMB, climb_seconds, unit };
        };
        // The pause was too short, which tells nothing of the pace.
        if self.accepted == 0.0 {
            return Stretch { age: 0.0, unit: last.unit.max(now - last.start), ..last };
        }
        // The server had just made room at both ends of this span, so it gives at least this much.
        let given = self.accepted / (now - last.start).max(1e-3);
        let held_until = last.age - 1.8 * window;
        let held = if held_until > 0.0 { last.pace(held_until) } else { 0.0 };
        let refused = last.pace(last.age);
        let mut taken = self.rate_of_bucket(given).max(held).min(refused.max(given));
        // It was too fast from its start, so the last estimate was wrong.
        if last.growth(last.age) < (1.0 - CAUTION) / 2.0 {
            taken = taken.min((given * last.base).sqrt());
        }
        // A short stretch may have had only what the one before it left of a window.
        // A cap on requests at once is a window as long as an answer.
        let lately = |span: f64| self.rate_over(1.2 * span, now).min(last.base);
        taken = taken.max(lately(window)).max(lately(window.max(self.latency)));
        // Refused at the same count twice, at different paces: that is a window's allowance.
        let is_window = last.climb == FIRST_CLIMB
            && (CAUTION * self.accepted / (last.base * window) - 1.0).abs() < 0.05
            && pause > SECOND / 4.0;
        let base = if is_window { last.base } else { taken * CAUTION };
        let climb = if is_window { 0.0 } else { (UNDER_REFUSED * refused / base).ln().max(0.0) };
        Stretch { start: now, age: 0.0, base, climb, climb_seconds, unit: unit.max(FEWEST_IN_UNIT / base) }
    }

    /// The lowest rate from `rate` up at which one token bucket explains both the first stretch and the latest.
    /// A small bucket overflows during a pause, so what got through says too little of its rate.
    fn rate_of_bucket(&self, rate: f64) -> f64 {
        (0..8).fold(rate, |rate, _| {
            let burst =
                tails(&self.first_log).map(|(count, seconds)| count - rate * seconds).fold(1.0, f64::max);
            let tested = tails(&self.log)
                .take(self.accepted as usize)
                .filter(|(count, seconds)| *count > 1.5 * burst && *seconds > 0.0);
            tested.map(|(count, seconds)| (count - burst - 1.0) / seconds).fold(rate, f64::max)
        })
    }
}
