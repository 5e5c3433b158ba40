//! Decides how many items a loop has under way. It has no clock: times are seconds, given by the caller.
//!
//! The width rises evenly towards a target, and keeps only a little ahead of the requests in flight. So
//! whatever holds requests back, be it the pacer, a budget or the user's own code, holds the width back.
//! The target moves with the latency of a sample of requests, against that at the starting width.

/// Where a loop starts, and the least that it comes back to.
const NARROWEST: f64 = 16.0;
const WIDEST: f64 = 4096.0;
/// Of the requests in flight together.
const MOST_BYTES: f64 = 128e6;
/// A loop is not widened to send more requests a second than this.
const FASTEST: f64 = 2000.0;
/// Latency up to this many times the base may be chance.
const CALM: f64 = 1.5;
/// At a server that queues, the width settles where latency is this many times the base.
const TOLERATED: f64 = 2.0;
const CAUTIOUS_STEP: f64 = 1.25;
/// The fastest rise in a second, as a logarithm. What is on its way when a limit is met is then a small share of all.
const STEEPEST: f64 = 3.0;
/// The seconds for which one step may make a request wait, if the server turns out to queue.
const LONGEST_QUEUE: f64 = 60.0;
/// Items that must succeed before the loop widens at all.
const PROOF: usize = 8;
/// Seconds between looks at a width that is rising.
pub const TICK: f64 = 0.01;

pub struct Width {
    target: f64,
    /// How far the rise has come, and when.
    allowed: f64,
    at: f64,
    /// The factor by which the target may next grow.
    step: f64,
    in_flight: f64,
    /// The size of a recent large request.
    bytes: f64,
    successes: usize,
    /// The share of failures among recent outcomes.
    failing: f64,
    is_provider: bool,
    base: Option<Latency>,
    /// The width and the slowdown at which it began to shrink.
    shrinking_from: Option<(f64, f64)>,
    sample: Sample,
}

/// Medians. Only a rise in both is a queue: longer answers raise the first alone, and shorter ones the second.
#[derive(Clone, Copy)]
struct Latency {
    whole: f64,
    per_token: f64,
}

/// Requests that were sent one after another, at one width.
#[derive(Default)]
struct Sample {
    number: u64,
    /// How many it is to have, from when it opens.
    size: usize,
    sent: usize,
    last_sent: f64,
    width: f64,
    /// The quickest first.
    answers: Vec<Latency>,
}

/// A request in flight.
#[derive(Clone, Copy)]
pub struct Flight {
    sent_at: f64,
    sample: Option<u64>,
}

impl Latency {
    fn times(self, base: Self) -> f64 {
        (self.whole / base.whole).min(self.per_token / base.per_token)
    }
}

impl Default for Width {
    fn default() -> Self {
        Self {
            target: NARROWEST,
            allowed: NARROWEST,
            at: 0.0,
            step: f64::INFINITY,
            in_flight: 0.0,
            bytes: 1.0,
            successes: 0,
            failing: 0.0,
            is_provider: false,
            base: None,
            shrinking_from: None,
            sample: Sample::default(),
        }
    }
}

impl Width {
    /// How many items may be under way.
    pub fn at(&mut self, now: f64) -> usize {
        self.judge(now);
        let elapsed = (now - std::mem::replace(&mut self.at, now)).min(5.0 * TICK);
        if let Some(base) = self.base.filter(|_| self.is_rising() && self.allowed < self.usable()) {
            // Spread over most of a round trip, the first refusal comes back before many more have gone.
            let rise = (1.5 * self.target / base.whole).min(STEEPEST * self.allowed);
            self.allowed = (self.allowed + elapsed * rise).min(self.target);
        }
        self.current() as usize
    }

    /// Whether the width may grow with no further answer, and so should be asked for every [`TICK`].
    pub fn is_rising(&self) -> bool {
        self.current() < self.target && self.successes >= PROOF && self.failing < 0.3
    }

    pub fn sent(&mut self, now: f64, bytes: usize) -> Flight {
        let is_level = !self.is_rising() || self.allowed >= self.target.min(self.usable());
        self.in_flight += 1.0;
        self.bytes = (self.bytes * 0.99).max(bytes as f64);
        let (width, sample) = (self.current(), &mut self.sample);
        if sample.size == 0 && is_level {
            sample.size = (width / 8.0).clamp(NARROWEST, 64.0) as usize;
        }
        let is_sampled = sample.sent < sample.size;
        if is_sampled {
            (sample.sent, sample.last_sent, sample.width) = (sample.sent + 1, now, width);
        }
        Flight { sent_at: now, sample: is_sampled.then_some(sample.number) }
    }

    /// `is_provider` says that the server is one that refuses what it has no room for, and does not queue it.
    pub fn answered(&mut self, now: f64, flight: Flight, output_tokens: f64, is_provider: bool) {
        self.in_flight -= 1.0;
        self.is_provider = is_provider;
        if flight.sample == Some(self.sample.number) {
            let (whole, answers) = ((now - flight.sent_at).max(1e-6), &mut self.sample.answers);
            let place = answers.partition_point(|other| other.whole < whole);
            answers.insert(place, Latency { whole, per_token: whole / output_tokens.max(1.0) });
        }
        self.judge(now);
    }

    /// The request was refused, failed or was dropped. Another takes its place in the sample.
    pub fn unanswered(&mut self, flight: Flight) {
        self.in_flight -= 1.0;
        self.sample.sent -= usize::from(flight.sample == Some(self.sample.number));
    }

    /// An item that asked the model has succeeded, or an item or a request has failed.
    pub fn count(&mut self, is_success: bool) {
        self.successes += usize::from(is_success);
        self.failing += (f64::from(!is_success) - self.failing) / 16.0;
        if self.failing > 0.5 {
            (self.target, self.allowed) = (NARROWEST, NARROWEST);
            self.next_sample();
        }
    }

    fn usable(&self) -> f64 {
        (1.1 * self.in_flight + NARROWEST).min(MOST_BYTES / self.bytes).max(NARROWEST)
    }

    fn current(&self) -> f64 {
        self.allowed.min(self.usable())
    }

    fn next_sample(&mut self) {
        self.sample = Sample { number: self.sample.number + 1, ..Sample::default() };
    }

    /// Moves the target, once the sample's median is known: no request that is still out can be much quicker.
    fn judge(&mut self, now: f64) {
        let Sample { size, sent, last_sent, width, ref answers, .. } = self.sample;
        let Some(quicker @ [quickest, .., middle]) = answers.get(..size / 2) else { return };
        if sent < size || (now - last_sent < 0.9 * middle.whole && answers.len() < size) {
            return;
        }
        let mut per_token: Vec<f64> = quicker.iter().map(|answer| answer.per_token).collect();
        per_token.sort_by(f64::total_cmp);
        let latency = Latency { whole: middle.whole, per_token: per_token[per_token.len() / 2] };
        // Requests that were sent together and answered in turn have met a queue already.
        let took_turns = middle.times(*quickest) > CALM;
        if self.base.is_none() && took_turns && !self.is_provider {
            self.step = CAUTIOUS_STEP;
        }
        self.aim(latency, width);
        self.allowed = self.allowed.min(self.target);
        self.next_sample();
    }

    fn aim(&mut self, latency: Latency, width: f64) {
        // If half the width is as slow, the slowness is not of this loop's making.
        let is_in_vain = self.base.zip(self.shrinking_from).is_some_and(|(base, (from, slowdown))| {
            width <= from / 2.0 && latency.times(base) > 0.8 * slowdown
        });
        let base =
            *self.base.insert(self.base.filter(|_| width > NARROWEST && !is_in_vain).unwrap_or(latency));
        let slowdown = latency.times(base);
        if is_in_vain {
            self.step = f64::INFINITY;
        }
        let target = if slowdown < CALM {
            let step = self.step.min(self.boldest_step(base.whole));
            // Only a width that was used has been tested.
            self.step = if width >= self.target { step * step } else { self.step };
            self.target.max(width * step)
        } else {
            self.step = CAUTIOUS_STEP;
            width * TOLERATED / slowdown
        };
        self.shrinking_from =
            self.shrinking_from.or(Some((width, slowdown))).filter(|_| slowdown > TOLERATED);
        self.target = target.min(FASTEST * base.whole.max(latency.whole)).clamp(NARROWEST, WIDEST);
    }

    /// Each step takes a round trip, so slow answers call for longer steps.
    fn boldest_step(&self, latency: f64) -> f64 {
        match self.is_provider {
            true => 2.0 + 8.0 * latency * latency,
            false => (2.0 + 4.0 * latency).min(8.0).min(LONGEST_QUEUE / latency).max(CAUTIOUS_STEP),
        }
    }
}
