//! Runs the pacer and a loop's width against simulated servers, with seeded delays and no real time.

use std::collections::{BTreeMap, VecDeque};

use super::pacer::{Demand, Pacer, Ticket};
use super::quota::Quota;
use super::width::{Flight, TICK, Width};

/// A request's input tokens, and its output tokens on average.
const TOKENS: (f64, f64) = (40.0, 60.0);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Bucket,
    Fixed,
    Sliding,
    /// Refuses a request beyond a number at once.
    Cap,
    /// Works on a number at once, and has the others wait.
    Queue,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tells {
    /// As OpenAI: quotas with their reset times, and an exact hint.
    Headers,
    /// As Anthropic: no reset time that can be used, tokens to the nearest thousand, and whole seconds.
    RoundedHeaders,
    ExactHint,
    WholeSeconds,
    /// As Gemini, whose hint leaves out the fraction of a second.
    SecondsRoundedDown,
    /// Always this hint.
    Milliseconds(u16),
    Nothing,
}

const KINDS: [Kind; 3] = [Kind::Bucket, Kind::Fixed, Kind::Sliding];
const TELLS: [Tells; 4] = [Tells::Headers, Tells::ExactHint, Tells::WholeSeconds, Tells::Nothing];

#[derive(Clone, Copy, Debug)]
struct Case {
    kind: Kind,
    tells: Tells,
    /// Requests of the usual size in a second.
    rate: f64,
    /// The seconds' worth of that which may come at once.
    window: f64,
    /// Its headers tell of a bucket of a minute, whatever the window.
    states_minute: bool,
    /// The seconds' worth that was used just before the start.
    spent: f64,
    by_tokens: bool,
    latency: f64,
    /// Answers are up to this many times shorter or longer than the median, and take as long.
    spread: f64,
    /// `None` leaves it to the loop.
    concurrency: Option<usize>,
    /// It is known for a provider even without headers.
    is_provider: bool,
    seconds: f64,
    lifts_at: f64,
    /// From then on, answers take three times as long.
    slows_at: f64,
    /// From then on, items fail once they are paid for.
    fails_at: f64,
    set: [Option<f64>; 2],
}

const USUAL: Case = Case {
    kind: Kind::Bucket,
    tells: Tells::Nothing,
    rate: 100.0,
    window: 1.0,
    states_minute: false,
    spent: 0.0,
    by_tokens: false,
    latency: 0.2,
    spread: 1.25,
    concurrency: None,
    is_provider: true,
    seconds: 60.0,
    lifts_at: f64::INFINITY,
    slows_at: f64::INFINITY,
    fails_at: f64::INFINITY,
    set: [None; 2],
};
const FIXED_WIDTH: Case = Case { concurrency: Some(256), ..USUAL };

struct Server {
    case: Case,
    phase: f64,
    full_at: f64,
    /// When each request in the window came, and its cost.
    recent: VecDeque<(f64, f64)>,
    used: f64,
    /// When each of the places for a request is free.
    places: Vec<f64>,
}

impl Server {
    /// The seconds until the answer, or else the wait, and the quota after it.
    fn receive(&mut self, now: f64, cost: f64, work: f64) -> (Result<f64, f64>, Option<Quota>) {
        let Case { kind, tells, rate, window, states_minute, lifts_at, by_tokens, .. } = self.case;
        if now >= lifts_at {
            return (Ok(work), None);
        }
        if let Some(free_at) = self.places.iter_mut().min_by(|one, other| one.total_cmp(other)) {
            if kind == Kind::Cap && *free_at > now {
                return (Err(*free_at - now), None);
            }
            *free_at = free_at.max(now) + work;
            return (Ok(*free_at - now), None);
        }
        let start = if kind == Kind::Fixed { now - (now + self.phase) % window } else { now - window };
        while let Some((_, cost)) = self.recent.pop_front_if(|(at, _)| *at < start) {
            self.used -= cost;
        }
        self.full_at = self.full_at.max(now);
        let limit = rate * window;
        let mut left = limit - if kind == Kind::Bucket { rate * (self.full_at - now) } else { self.used };
        let wait = match kind {
            Kind::Bucket => (cost - left) / rate,
            Kind::Fixed => start + window - now,
            _ => self.recent.front().map_or(now, |(at, _)| *at) - start,
        };
        let fits = left + 1e-9 >= cost;
        if fits {
            self.recent.push_back((now, cost));
            (self.used, self.full_at, left) = (self.used + cost, self.full_at + cost / rate, left - cost);
        }
        let reset = match kind {
            Kind::Bucket => self.full_at - now,
            Kind::Fixed => wait,
            _ => self.recent.back().map_or(now, |(at, _)| *at) - start,
        };
        let unit = if by_tokens { TOKENS.0 + TOKENS.1 } else { 1.0 };
        let unseen = if states_minute { 60.0 * rate - limit } else { 0.0 };
        let (limit, left) = ((limit + unseen) * unit, ((left + unseen) * unit + 1e-6).max(0.0).floor());
        let quota = match tells {
            Tells::Headers => Quota::new(limit, left, Some(reset)),
            Tells::RoundedHeaders if by_tokens => Quota::new(limit, (left / 1e3).round() * 1e3, None),
            Tells::RoundedHeaders => Quota::new(limit, left, None),
            _ => None,
        };
        (if fits { Ok(work) } else { Err(wait) }, quota)
    }
}

enum SimulatedEvent {
    Wake,
    Tick,
    Arrive(Ticket, Flight),
    /// With the answer's tokens, or else the wait.
    Return(Ticket, Flight, Result<f64, f64>, Option<Quota>),
}

#[derive(Default)]
struct Record {
    accepted: Vec<f64>,
    refused: usize,
    /// The most items under way, and how many at the end.
    widest: usize,
    last_width: usize,
}

fn simulate(case: Case, seed: u64) -> Record {
    let mut random = fastrand::Rng::with_seed(seed);
    let has_places = matches!(case.kind, Kind::Cap | Kind::Queue);
    let places = vec![0.0; if has_places { (case.rate * case.latency).round() as usize } else { 0 }];
    let phase = random.f64() * case.window;
    let mut server = Server { case, phase, full_at: case.spent, recent: VecDeque::new(), used: 0.0, places };
    let (mut pacer, mut width, mut record) = (Pacer::default(), Width::default(), Record::default());
    let (mut under_way, mut waiting, mut is_asleep, mut awaits_tick) = (0, 0, false, false);
    let mean_length = (case.spread - 1.0 / case.spread) / (2.0 * case.spread.ln());
    let is_metered = case.concurrency.is_none();
    let demand = Demand { bytes: 200.0, max_tokens: None, per_minute: case.set, is_metered };
    // Positive floats sort as their bits do.
    let mut events = BTreeMap::from([((0, 0), SimulatedEvent::Wake)]);
    let mut count = 0;
    while let Some(((bits, _), event)) = events.pop_first() {
        let now = f64::from_bits(bits);
        if now > case.seconds {
            break;
        }
        let mut after = |delay: f64, event| {
            count += 1;
            events.insert(((now + delay).to_bits(), count), event);
        };
        match event {
            SimulatedEvent::Wake => is_asleep = false,
            SimulatedEvent::Tick => awaits_tick = false,
            SimulatedEvent::Arrive(ticket, flight) => {
                let length = case.spread.powf(2.0 * random.f64() - 1.0) / mean_length;
                let (output, slowdown) = (TOKENS.1 * length, if now > case.slows_at { 3.0 } else { 1.0 });
                let cost = if case.by_tokens { (TOKENS.0 + output) / (TOKENS.0 + TOKENS.1) } else { 1.0 };
                let (outcome, quota) = server.receive(now, cost, case.latency * length * slowdown);
                record.accepted.extend(outcome.is_ok().then_some(now));
                record.refused += usize::from(outcome.is_err());
                let event = SimulatedEvent::Return(ticket, flight, outcome.map(|_| output), quota);
                after(outcome.unwrap_or(0.005), event);
            }
            SimulatedEvent::Return(ticket, flight, outcome, quota) => {
                let quotas =
                    if case.by_tokens { [None, quota, None, None] } else { [quota, None, None, None] };
                let quotas = quota.and(Some(&quotas));
                match outcome {
                    Ok(output) => {
                        pacer.answered(now, ticket, Some((TOKENS.0, output)), quotas);
                        width.answered(now, flight, output, case.is_provider);
                        width.count(now < case.fails_at);
                        under_way -= 1;
                    }
                    Err(wait) => {
                        let hint = match case.tells {
                            Tells::Nothing => None,
                            Tells::WholeSeconds | Tells::RoundedHeaders => Some(wait.ceil()),
                            Tells::SecondsRoundedDown => Some(wait.floor()),
                            Tells::Milliseconds(ms) => Some(f64::from(ms) / 1e3),
                            Tells::Headers | Tells::ExactHint => Some(wait),
                        };
                        pacer.refused(now, ticket, hint, quotas);
                        width.unanswered(flight);
                        waiting += 1;
                    }
                }
            }
        }
        let starting = case.concurrency.unwrap_or_else(|| width.at(now)).saturating_sub(under_way);
        (under_way, waiting) = (under_way + starting, waiting + starting);
        (record.widest, record.last_width) = (record.widest.max(under_way), under_way);
        while waiting > 0 && !is_asleep {
            match pacer.admit(now, demand) {
                Ok(ticket) => {
                    waiting -= 1;
                    after(0.002 + random.f64() * 0.006, SimulatedEvent::Arrive(ticket, width.sent(now, 200)));
                }
                Err(ready_at) => {
                    is_asleep = true;
                    after((ready_at - now).min(super::RECHECK) + random.f64() * 0.002, SimulatedEvent::Wake);
                }
            }
        }
        if is_metered && width.is_rising() && !std::mem::replace(&mut awaits_tick, true) {
            after(TICK, SimulatedEvent::Tick);
        }
    }
    record
}

/// The worst of some seeds: the share of the allowed rate that was used, and of requests refused.
fn measure(case: Case) -> (f64, f64) {
    (0..2).map(|seed| simulate(case, seed)).fold((f64::INFINITY, 0.0), |(used, share), record| {
        let counted = record.accepted.len() as f64;
        let refused = record.refused as f64 / (record.refused + record.accepted.len()) as f64;
        (used.min(counted / (case.seconds * case.rate)), refused.max(share))
    })
}

fn check(cases: impl IntoIterator<Item = Case>, least_used: f64, most_refused: f64) {
    let miss = |case| {
        let (used, share) = measure(case);
        (used < least_used || share > most_refused)
            .then(|| format!("{used:.3} used, {share:.3} refused: {case:?}"))
    };
    let misses: Vec<_> = cases.into_iter().filter_map(miss).collect();
    assert!(misses.is_empty(), "\n{}", misses.join("\n"));
}

fn every_server(case: Case) -> impl Iterator<Item = Case> {
    KINDS.into_iter().flat_map(move |kind| TELLS.map(|tells| Case { kind, tells, ..case }))
}

#[test]
fn finds_the_pace_of_a_limit_by_the_second() {
    let cases = [0.02, 1.5].into_iter().flat_map(|latency| every_server(Case { latency, ..FIXED_WIDTH }));
    check(cases, 0.9, 0.05);
}

#[test]
fn finds_the_pace_of_a_limit_by_the_minute() {
    let case = Case { window: 60.0, latency: 2.0, seconds: 1800.0, ..FIXED_WIDTH };
    check(
        [200.0, 500.0].into_iter().flat_map(|limit| every_server(Case { rate: limit / 60.0, ..case })),
        0.8,
        0.05,
    );
}

#[test]
fn finds_the_pace_of_a_server_that_allows_no_bursts() {
    check(every_server(Case { window: 0.1, seconds: 180.0, ..FIXED_WIDTH }), 0.75, 0.05);
}

/// From five to five hundred a second, with quick and with slow answers, by requests and by tokens.
fn grid(case: Case) -> impl Iterator<Item = Case> {
    let cells = [
        (5.0, 0.2),
        (5.0, 1.0),
        (5.0, 5.0),
        (50.0, 0.2),
        (50.0, 1.0),
        (50.0, 5.0),
        (500.0, 0.2),
        (500.0, 5.0),
    ];
    cells.into_iter().flat_map(move |(rate, latency)| {
        [false, true].map(|by_tokens| Case { rate, latency, by_tokens, ..case })
    })
}

fn telling(tells: &[Tells], case: Case) -> impl Iterator<Item = Case> {
    tells.iter().map(move |&tells| Case { tells, ..case })
}

/// A bucket of a minute that is full or nearly empty, and one that is enforced by the second.
fn buckets(tells: Tells) -> impl Iterator<Item = Case> {
    let minute = Case { tells, window: 60.0, ..USUAL };
    [minute, Case { spent: 59.0, ..minute }, Case { tells, states_minute: true, ..USUAL }].into_iter()
}

#[test]
fn a_loop_fills_the_limits_of_openai() {
    check(buckets(Tells::Headers).flat_map(grid), 0.9, 0.05);
}

#[test]
fn a_loop_fills_the_limits_of_anthropic() {
    check(buckets(Tells::RoundedHeaders).flat_map(grid), 0.9, 0.05);
}

#[test]
fn a_loop_fills_the_limits_of_gemini() {
    let case = Case { tells: Tells::SecondsRoundedDown, window: 60.0, ..USUAL };
    check([Kind::Fixed, Kind::Sliding].into_iter().flat_map(|kind| grid(Case { kind, ..case })), 0.9, 0.05);
}

/// With exact or whole-second hints it is the same as the providers' bucket of a second.
#[test]
fn a_loop_fills_other_token_buckets() {
    check(telling(&[Tells::Headers, Tells::Nothing], USUAL).flat_map(grid), 0.9, 0.05);
    check(
        grid(Case { window: 0.1, tells: Tells::Headers, ..USUAL })
            .filter(|case| case.rate > 5.0 && !case.by_tokens),
        0.9,
        0.05,
    );
    check(telling(&TELLS, Case { window: 60.0, rate: 50.0, by_tokens: true, ..USUAL }), 0.9, 0.05);
}

/// Time that is lost in a pause cannot be made up here.
#[test]
fn a_loop_nearly_fills_a_window_or_a_cap() {
    let of = |kind| telling(&TELLS[1..], Case { kind, rate: 50.0, ..USUAL });
    let slow = |case| [case, Case { latency: 5.0, ..case }];
    check([Kind::Fixed, Kind::Sliding].into_iter().flat_map(of).flat_map(slow), 0.8, 0.05);
    check(of(Kind::Cap).flat_map(slow), 0.65, 0.05);
}

#[test]
fn a_small_burst_and_a_short_hint_cost_little() {
    let case = Case { rate: 200.0, window: 0.1, latency: 0.5, tells: Tells::Milliseconds(50), ..USUAL };
    check([case, Case { concurrency: Some(256), ..case }], 0.95, 0.05);
    check([Case { seconds: 5.0, concurrency: Some(256), ..case }], 0.8, 0.25);
}

#[test]
fn a_server_that_queues_is_kept_busy_and_not_flooded() {
    for (places, spread) in [1, 4, 16, 64].into_iter().flat_map(|places| [(places, 1.25), (places, 10.0)]) {
        let (kind, rate) = (Kind::Queue, places as f64 / 5.0);
        let case = Case { kind, rate, latency: 5.0, spread, is_provider: false, seconds: 1500.0, ..USUAL };
        let (Record { widest, last_width, .. }, full) = (simulate(case, 1), places.max(16));
        assert!(widest <= 8 * full && last_width <= 4 * full, "{widest}, {last_width}: {case:?}");
        check([case], 0.9, 0.0);
    }
}

#[test]
fn answers_of_many_lengths_are_no_queue() {
    let case = Case { rate: 200.0, latency: 1.0, spread: 10.0, tells: Tells::ExactHint, ..USUAL };
    check([case, Case { is_provider: false, ..case }], 0.9, 0.05);
}

#[test]
fn a_provider_that_slows_down_is_no_queue() {
    check([Case { latency: 1.0, slows_at: 20.0, seconds: 120.0, tells: Tells::Headers, ..USUAL }], 0.9, 0.05);
}

#[test]
fn only_successes_widen_a_loop() {
    let case = Case { rate: 500.0, latency: 2.0, seconds: 30.0, ..USUAL };
    assert_eq!(simulate(Case { fails_at: 0.0, ..case }, 1).widest, 16);
    let Record { widest, last_width, .. } = simulate(Case { fails_at: 20.0, ..case }, 1);
    assert!(widest >= 1000 && last_width == 16, "{widest}, {last_width}");
}

#[test]
fn few_items_wait_for_the_pacer() {
    let case = Case { rate: 5.0, latency: 5.0, tells: Tells::Headers, ..USUAL };
    assert!(simulate(case, 1).widest < 64);
}

#[test]
fn a_limit_that_is_set_is_never_refused() {
    for rate in [1.0, 10.0, 100.0] {
        let by_requests = [Some(rate * 60.0), None];
        let by_tokens = [None, Some(rate * 60.0 * (TOKENS.0 + TOKENS.1))];
        let case = Case { rate, spread: 1.001, ..FIXED_WIDTH };
        check(
            [by_requests, by_tokens].into_iter().flat_map(|set| every_server(Case { set, ..case })),
            0.9,
            0.0,
        );
    }
}

#[test]
fn speeds_up_when_the_limit_lifts() {
    for case in every_server(Case { lifts_at: 20.0, seconds: 90.0, latency: 0.5, ..FIXED_WIDTH }) {
        let in_the_last_ten_seconds = simulate(case, 1).accepted.iter().filter(|at| **at > 80.0).count();
        assert!(in_the_last_ten_seconds > 4500, "{in_the_last_ten_seconds}: {case:?}");
    }
}

#[test]
fn nothing_waits_until_a_limit_is_set_or_seen() {
    let mut pacer = Pacer::default();
    assert!((0..100_000).all(|_| pacer.admit(1.0, Demand::default()).is_ok()));
}
