//! Finds the pace that a server allows from nothing but its refusals.
//!
//! Each refusal ends a stretch of requests. The next starts at a pace that the server has been seen to
//! take, and speeds up: quickly while the estimate is rough, else hardly at all for as long as twenty
//! pauses, since every refusal costs one, and then ever faster in case the limit has lifted.

use std::collections::VecDeque;

/// How far below a pace that has held the next stretch starts.
const CAUTION: f64 = 0.975;
/// A first estimate rests on too little to go slower than this many requests in a pause.
const FEWEST_AT_FIRST: f64 = 5.0;
/// An estimate this far below the refused pace, as a logarithm, is rough.
const ROUGH: f64 = 0.35;
const FIRST_CLIMB: Climb = Climb { factor: 1.5, power: 1 };
/// Makes up for [`CAUTION`] in 20 units, and reaches five times the pace in 45.
const PLATEAU: Climb = Climb { factor: 8.5e-9, power: 5 };
/// After this much growth with no refusal, as a logarithm, the limit is taken to be gone.
const LIFTED: f64 = 9.0;
/// Seconds without a request after which all is forgotten.
const MEMORY: f64 = 120.0;
/// Requests that are on their way when one is refused are refused too, so a pause that was futile slows the next few.
const MOST_BRAKING: f64 = 3.0;
const EASING: f64 = 1.0 / 16.0;
/// In a unit. With a probe every twenty, about one request in two hundred is refused.
const REQUESTS_PER_REFUSAL: f64 = 10.0;
const MOST_LOGGED: usize = 4096;
/// The shortest of the usual windows, in seconds.
const WINDOW: f64 = 1.0;

#[derive(Default)]
pub struct Search {
    /// When the latest requests were sent, less those that were refused.
    log: VecDeque<f64>,
    /// The same for the requests before the first refusal, which show how large a burst may be.
    first_log: VecDeque<f64>,
    accepted: f64,
    refused: f64,
    /// The pauses of this stretch before which something got through.
    pauses: u32,
    accepted_at_pause: f64,
    /// How far the pace is held down for the moment, as a logarithm. Each request that gets through eases it.
    brake: f64,
    last_sent: f64,
    latency: f64,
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
    /// What a refusal costs, in seconds.
    unit: f64,
    climb: Climb,
}

/// The logarithm of the pace grows by `factor` times the stretch's age in units to this `power`.
#[derive(Clone, Copy, PartialEq)]
struct Climb {
    factor: f64,
    power: i32,
}

impl Stretch {
    fn growth(&self, age: f64) -> f64 {
        (self.climb.factor * (age / self.unit).powi(self.climb.power)).min(LIFTED)
    }

    fn is_level(&self) -> bool {
        self.growth(self.age) < -CAUTION.ln() / 2.0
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
            self.resume(now - refused_at, now);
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
        self.brake = (self.brake - EASING).max(0.0);
        Some(pace / self.brake.exp())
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
        (self.accepted, self.refused) = ((self.accepted - 1.0).max(0.0), self.refused + 1.0);
        self.log.pop_back();
        self.brake += if self.brake > 0.0 { EASING } else { 0.0 };
    }

    fn resume(&mut self, pause: f64, now: f64) {
        self.pauses += u32::from(self.accepted > self.accepted_at_pause);
        let was_futile = self.refused >= 2.0 && self.accepted - self.accepted_at_pause < 4.0 * self.refused;
        self.brake +=
            if was_futile && self.stretch.is_some() { self.refused.ln().min(MOST_BRAKING) } else { 0.0 };
        self.accepted_at_pause = self.accepted;
        let window = self.window();
        match &mut self.stretch {
            // The pause was too short, or the server still counts what came before it. Neither tells of this pace.
            Some(last) if self.accepted == 0.0 || (now - last.start < window && last.is_level()) => {
                last.age = 0.0;
                last.unit = last.unit.max(if self.accepted == 0.0 { now - last.start } else { pause });
            }
            _ => {
                self.stretch = Some(self.next_stretch(pause, now));
                (self.accepted, self.accepted_at_pause, self.pauses) = (0.0, 0.0, 0);
            }
        }
        self.refused = 0.0;
    }

    /// How long a pace must last to have been tested. A cap on requests at once is a window as long as an answer.
    fn window(&self) -> f64 {
        self.latency.max(WINDOW)
    }

    /// Refused again and again, it has taken all that the server gives.
    fn is_saturated(&self) -> bool {
        self.pauses >= 4
    }

    fn accepted_since(&self, time: f64) -> f64 {
        (self.log.len() - self.log.partition_point(|at| *at < time)) as f64
    }

    pub fn answered_after(&mut self, seconds: f64) {
        self.latency += (seconds - self.latency) / if self.latency == 0.0 { 1.0 } else { 16.0 };
    }

    fn next_stretch(&mut self, pause: f64, now: f64) -> Stretch {
        let Some(last) = self.stretch else {
            self.first_log = self.log.clone();
            let span = pause.max(WINDOW);
            let recent = self.accepted_since(self.last_sent - span);
            let base = (CAUTION * recent).max(FEWEST_AT_FIRST) / span;
            return Stretch { start: now, age: 0.0, base, unit: pause.max(WINDOW / 4.0), climb: FIRST_CLIMB };
        };
        // The server had just made room at both ends of this span, so it gives at least this much.
        let given = self.accepted / (now - last.start).max(1e-3);
        let held_until = last.age - 1.2 * last.unit.max(WINDOW);
        let held = if held_until > 0.0 { last.pace(held_until) } else { 0.0 };
        let refused = last.pace(last.age);
        let mut rate = self.rate_of_bucket(given).max(held);
        // It was too fast from its start, so the last estimate was wrong.
        if last.is_level() {
            rate = rate.min((given * last.base).sqrt());
        }
        // A short stretch may have had only what the one before it left of a window.
        let rate_over = |seconds: f64| self.accepted_since(now - seconds) / seconds;
        let lately = rate_over(1.2 * WINDOW).max(rate_over(1.2 * self.window()));
        rate = rate.min(refused.max(given)).max(lately.min(last.base));
        if self.is_saturated() && now - last.start >= self.window() {
            rate = given;
        }
        // Refused at the same count twice, at different paces: that is a window's allowance.
        let allowance = last.base * last.unit.max(WINDOW) / CAUTION;
        let is_window = last.climb == FIRST_CLIMB
            && self.pauses == 1
            && (self.accepted / allowance - 1.0).abs() < 0.05
            && pause > WINDOW / 4.0;
        let base = if is_window { last.base } else { rate * CAUTION };
        let gap = if is_window { 0.0 } else { (refused / base).ln() };
        let climb = if gap > ROUGH { Climb { factor: gap.min(1.0) / 10.0, power: 1 } } else { PLATEAU };
        let cost = REQUESTS_PER_REFUSAL * self.refused / if gap > ROUGH { refused } else { base };
        Stretch { start: now, age: 0.0, base, unit: pause.max(cost).max(WINDOW / 4.0), climb }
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
