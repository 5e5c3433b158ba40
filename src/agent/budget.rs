//! A run's limits on tokens, requests and money.
//!
//! Calls run side by side only while the most that they could cost still fits, so concurrency never
//! overshoots. Near the limit they go one at a time, for as long as a call like the earlier ones fits.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Notify;

use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::usage::Usage;
use crate::host::{Host, remote};
use crate::model::prices::{Price, Tier};
use crate::model::{Connection, SearchCost, may_be_billed};

/// Reserved for an answer when the agent has no `maxTokens`.
pub const ASSUMED_LONGEST_ANSWER: f64 = 4096.0;
/// From this many answers on, what they have shown bounds a request in a batch: its input with this margin,
/// and its output at twice the longest.
const ENOUGH_ANSWERS: usize = 16;
const MARGIN: f64 = 1.25;
pub const TOKENS_PER_BYTE: f64 = 0.25;

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct BudgetSpec {
    tokens: Option<f64>,
    pub requests: Option<f64>,
    usd: Option<f64>,
    /// By model name, with `*` for any.
    #[cfg_attr(test, ts(type = "Record<string, unknown>"))]
    prices: HashMap<String, Arc<Price>>,
    /// The agent whose `maxCostUsd` and `prices` these are, unless they are a team's.
    agent: Option<String>,
}

impl BudgetSpec {
    /// The user's own price for a model.
    pub fn given_price(&self, model: Connection) -> Option<Arc<Price>> {
        let (provider, name) = (model.provider_name(), model.model_name());
        // A provider has several names, so any may stand before the slash. Its own is best, and then the dearest.
        let prefixed = self.prices.iter().filter_map(|(key, price)| {
            let (prefix, _) = key.split_once('/').filter(|(_, bare)| *bare == name)?;
            Some(((prefix == provider, price.of_tokens(1.0, 1.0).to_bits()), price))
        });
        let best = || prefixed.max_by_key(|(rank, _)| *rank).map(|(_, price)| price);
        // A single price was written for the first model, and a fallback may cost many times as much.
        let any = self.prices.get("*").filter(|_| !model.is_fallback() || self.prices.len() > 1);
        self.prices.get(name).or_else(best).or(any).cloned()
    }

    pub fn limits_usd(&self) -> bool {
        self.usd.is_some()
    }

    /// It has a limit in dollars, and no prices of the user's.
    pub fn rests_on_table(&self) -> bool {
        self.limits_usd() && self.prices.is_empty()
    }

    /// Refuses a model whose calls could not be counted against a limit in dollars.
    pub fn check_price(&self, model: &str, price: Option<&Price>) -> Result<()> {
        if self.usd.is_none() || price.is_some() {
            return Ok(());
        }
        let (limit, place) = match self.agent {
            Some(_) => ("maxCostUsd", "Give the agent prices"),
            None => ("budget.usd", "Add it to budget.prices"),
        };
        Err(Error::option(format!(
            "{limit} needs a price for \"{model}\", and none is known for it on its server. {place}."
        )))
    }
}

/// Tokens, requests and dollars.
type Amounts = [f64; 3];
const UNITS: [&str; 3] = ["tokens", "requests", "usd"];

fn cost(price: Option<&Price>, input_tokens: f64, output_tokens: f64) -> Amounts {
    [
        input_tokens + output_tokens,
        1.0,
        price.map_or(0.0, |price| price.of_tokens(input_tokens, output_tokens)),
    ]
}

fn sum(amounts: Amounts, more: Amounts, sign: f64) -> Amounts {
    std::array::from_fn(|at| amounts[at] + sign * more[at])
}

/// What has been spent, and what may yet be.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    spent: Amounts,
    reserved: Amounts,
    in_flight: usize,
    /// The most input tokens per byte of request and the most output tokens that any call has had.
    worst: Option<(f64, f64)>,
    /// How many calls that is of.
    answers: usize,
    /// The most web searches that any has made.
    most_searches: u64,
}

impl Ledger {
    fn and(self, other: Self) -> Self {
        Self {
            spent: sum(self.spent, other.spent, 1.0),
            reserved: sum(self.reserved, other.reserved, 1.0),
            in_flight: self.in_flight + other.in_flight,
            answers: self.answers + other.answers,
            most_searches: self.most_searches.max(other.most_searches),
            worst: self.worst.into_iter().chain(other.worst).reduce(|a, b| (a.0.max(b.0), a.1.max(b.1))),
        }
    }
}

pub struct Budget {
    pub spec: BudgetSpec,
    own: Cell<Ledger>,
    /// For a worker's job: who exchanges ledgers with the run's other jobs, and theirs as last seen.
    host: Option<Rc<dyn Host>>,
    others: Cell<Ledger>,
    released: Notify,
    /// Set aside for requests that are left in a batch, for a later call to collect.
    promised: Cell<Amounts>,
    /// How to go on once it is spent, which depends on what the run stores.
    pub advice: &'static str,
}

/// How a request is on its way.
#[derive(Clone, Copy, PartialEq)]
pub enum Admission {
    Live,
    Batch,
    /// An earlier call has put it in a batch, so it can no longer be refused.
    Sent,
}

/// A call that wants to start.
#[derive(Clone, Copy)]
pub struct Demand<'a> {
    model: &'a str,
    price: Option<&'a Price>,
    bytes: f64,
    max_tokens: Option<f64>,
    admission: Admission,
    search: SearchCost,
}

/// One call's share of the budget. Dropped unsettled, it costs a request and no tokens.
pub struct Reservation<'a> {
    budget: &'a Budget,
    demand: Demand<'a>,
    most: Amounts,
    likely: Amounts,
}

impl<'a> Demand<'a> {
    pub fn new(model: &'a str, price: Option<&'a Price>, bytes: usize, max_tokens: Option<u64>) -> Self {
        let price = price.and_then(|price| price.in_tier(Tier::Standard));
        Self {
            model,
            price,
            bytes: bytes as f64,
            max_tokens: max_tokens.map(|tokens| tokens as f64),
            admission: Admission::Live,
            search: SearchCost::default(),
        }
    }

    pub fn searching(self, search: SearchCost) -> Self {
        Self { search, ..self }
    }

    /// `in_tier` is the price of the tier that it is sent in, if that has one.
    pub fn admitted(self, admission: Admission, in_tier: Option<&'a Price>) -> Self {
        Self { admission, price: in_tier.or(self.price), ..self }
    }

    /// What it would cost if it were like the earlier calls, and the most that it could.
    fn estimate(self, ledger: Ledger) -> (Amounts, Amounts) {
        let SearchCost { usd_each, most, is_bounded, .. } = self.search;
        let (seen, most) = (ledger.most_searches as f64, f64::from(most));
        let (likely, most) = match is_bounded {
            true => (seen.clamp(1.0, most.max(1.0)), most),
            false => (seen.max(1.0), most.max(2.0 * seen)),
        };
        let of_tokens = self.estimate_tokens(ledger);
        (sum(of_tokens.0, [0.0, 0.0, usd_each], likely), sum(of_tokens.1, [0.0, 0.0, usd_each], most))
    }

    fn estimate_tokens(self, Ledger { worst, answers, .. }: Ledger) -> (Amounts, Amounts) {
        let Self { price, bytes, max_tokens, .. } = self;
        let (per_byte, longest) = worst.unwrap_or((TOKENS_PER_BYTE, 1.0));
        let likely = cost(price, (bytes * per_byte).ceil(), max_tokens.unwrap_or(longest));
        // A batch has as many requests as can be reserved for at once, and may take a day.
        if self.admission != Admission::Live && answers >= ENOUGH_ANSWERS {
            let output = max_tokens.unwrap_or(2.0 * longest);
            return (likely, cost(price, (bytes * per_byte * MARGIN).ceil(), output));
        }
        // No token is shorter than a byte, but images by URL cost more than their bytes.
        let most = cost(
            price,
            bytes * (2.0 * per_byte).max(1.0),
            max_tokens.unwrap_or(ASSUMED_LONGEST_ANSWER.max(2.0 * longest)),
        );
        (likely, most)
    }
}

impl Budget {
    pub fn new(spec: BudgetSpec, host: Option<Rc<dyn Host>>) -> Self {
        Self {
            spec,
            own: Cell::default(),
            host,
            others: Cell::default(),
            released: Notify::new(),
            promised: Cell::default(),
            advice: "Run again with the same runId to go on.",
        }
    }

    /// What a later call can [`Self::add`], to go on with this budget.
    pub fn carried(&self) -> Ledger {
        Ledger { reserved: Amounts::default(), in_flight: 0, ..self.own.get() }
    }

    pub async fn reserve<'a>(&'a self, demand: Demand<'a>) -> Result<Reservation<'a>> {
        self.spec.check_price(demand.model, demand.price)?;
        loop {
            let before = self.own.get();
            if self.admits(demand, before)? {
                let (likely, most) = demand.estimate(before.and(self.others.get()));
                self.add(Ledger { reserved: most, in_flight: 1, ..Ledger::default() });
                // The claim is published before the others' are read, so of two jobs that race, one sees both.
                match self.exchange().await.and_then(|()| self.admits(demand, before)) {
                    Ok(true) => return Ok(Reservation { budget: self, demand, most, likely }),
                    refusal => {
                        self.release(most);
                        refusal?;
                    }
                }
            }
            self.await_change().await?;
        }
    }

    /// Fails if there will never be room.
    fn admits(&self, demand: Demand, own: Ledger) -> Result<bool> {
        let all = own.and(self.others.get());
        let (likely, most) = demand.estimate(all);
        let promised = self.promised.get();
        if demand.admission == Admission::Sent {
            return Ok(true);
        }
        if all.in_flight == 0 {
            self.check(all, likely)?;
            // There may be room once it is known what the batches have cost.
            let is_held_up =
                promised != Amounts::default() && self.check(all, sum(most, promised, 1.0)).is_err();
            return if is_held_up { Err(super::batch::awaiting()) } else { Ok(true) };
        }
        // Until one call has ended, nothing is known of what they cost.
        let is_known = all.worst.is_some() || self.spec.tokens.or(self.spec.usd).is_none();
        Ok(is_known && self.check(all, sum(most, promised, 1.0)).is_ok())
    }

    fn check(&self, Ledger { spent, reserved, .. }: Ledger, call: Amounts) -> Result<()> {
        for (at, limit) in [self.spec.tokens, self.spec.requests, self.spec.usd].into_iter().enumerate() {
            if let Some(limit) =
                limit.filter(|limit| spent[at] + reserved[at] + call[at] > limit * (1.0 + 1e-12))
            {
                let (unit, spent) = (UNITS[at], (spent[at] * 1e6).round() / 1e6);
                let message = if let Some(agent) = &self.spec.agent {
                    format!(
                        "The maxCostUsd of \"{agent}\" ({limit}) leaves no room for a call, with {spent} spent."
                    )
                } else if call[at] > limit {
                    format!("budget.{unit} ({limit}) is too small for a single call. Raise it.")
                } else {
                    format!(
                        "budget.{unit} ({limit}) leaves no room for another call, with {spent} spent. {}",
                        self.advice
                    )
                };
                return Err(Error::new(Code::BudgetExceeded, message));
            }
        }
        Ok(())
    }

    pub fn add(&self, more: Ledger) {
        self.own.set(self.own.get().and(more));
    }

    /// Counts what was spent with no reservation.
    pub fn charge(&self, usage: Usage) {
        self.spend([
            usage.total_tokens as f64,
            usage.requests as f64,
            usage.usd.dollars().unwrap_or_default(),
        ]);
    }

    fn spend(&self, spent: Amounts) {
        self.add(Ledger { spent, ..Ledger::default() });
    }

    fn release(&self, most: Amounts) {
        let own = self.own.get();
        let in_flight = own.in_flight - 1;
        // Rounding must leave nothing behind.
        let reserved = if in_flight == 0 { Amounts::default() } else { sum(own.reserved, most, -1.0) };
        self.own.set(Ledger { reserved, in_flight, ..own });
        match &self.host {
            Some(host) => host.notify(self.publication().into()),
            None => self.released.notify_waiters(),
        }
    }

    async fn await_change(&self) -> Result<()> {
        if self.host.is_none() {
            self.released.notified().await;
            return Ok(());
        }
        // Uneven, so that two jobs that met do not meet again.
        background::sleep(Duration::from_millis(fastrand::u64(5..50))).await?;
        self.exchange().await
    }

    async fn exchange(&self) -> Result<()> {
        if let Some(host) = &self.host {
            let others = host.query(self.publication()).await.into_json(Code::StoreFailed)?;
            let others: Vec<Ledger> = serde_json::from_value(json!(others)).map_err(Error::internal)?;
            self.others.set(others.into_iter().fold(Ledger::default(), Ledger::and));
        }
        Ok(())
    }

    fn publication(&self) -> remote::Ledger {
        remote::Ledger { own: remote::Opaque(json!(self.own.get())) }
    }
}

impl Reservation<'_> {
    /// A server that reports no usage is charged by the length of the texts.
    pub fn settle(self, usage: Usage, answer_bytes: usize) {
        let Demand { price, bytes, .. } = self.demand;
        let (input, output) = match usage.total_tokens {
            0 => ((bytes * TOKENS_PER_BYTE).ceil(), (answer_bytes as f64 * TOKENS_PER_BYTE).ceil()),
            // Some servers count reasoning in the total alone.
            total => (
                usage.input_tokens as f64,
                usage.output_tokens.max(total.saturating_sub(usage.input_tokens)) as f64,
            ),
        };
        let [tokens, _, usd] = cost(price, input, output);
        let usd = usage.usd.dollars().unwrap_or(usd + usage.searches as f64 * self.demand.search.usd_each);
        let (spent, worst) = ([tokens, 0.0, usd], Some((input / bytes, output)));
        self.budget.add(Ledger {
            spent,
            worst,
            answers: 1,
            most_searches: usage.searches,
            ..Ledger::default()
        });
    }

    /// The request counts where its answer is used, which is not here.
    pub fn waive_request(&self) {
        self.budget.spend([0.0, -1.0, 0.0]);
    }

    /// An answer that broke off or never came may still be billed, so it is charged like the earlier ones.
    pub fn settle_failure(&self, error: &Error) {
        if error.code == Code::AwaitingBatch {
            self.budget.promised.set(sum(self.budget.promised.get(), self.most, 1.0));
            self.waive_request();
        } else if may_be_billed(error) {
            let [tokens, _, usd] = self.likely;
            self.budget.spend([tokens, 0.0, usd]);
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.budget.spend([0.0, 1.0, 0.0]);
        self.budget.release(self.most);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use proptest::prelude::*;

    use super::*;

    const MAX_TOKENS: u64 = 50;

    proptest! {
        #![proptest_config(crate::seeded())]

        /// Each step starts a call if the budget lets it, and may then end any of those in flight.
        #[test]
        fn no_order_of_calls_overshoots(
            limits in (0.0..20_000.0, 0.0..60.0, 0.0..0.05),
            steps in prop::collection::vec((1..100_u64, 1..=MAX_TOKENS, any::<Option<prop::sample::Index>>()), 0..200),
        ) {
            let (tokens, requests, usd) = (Some(limits.0), Some(limits.1), Some(limits.2));
            let price: Price = serde_json::from_value(json!({ "input": 2, "output": 8 })).unwrap();
            let budget = Budget::new(BudgetSpec { tokens, requests, usd, ..BudgetSpec::default() }, None);
            let (mut billed, mut in_flight) = (Amounts::default(), Vec::new());
            for (input_tokens, output_tokens, ending) in steps {
                match budget.reserve(Demand::new("any", Some(&price), input_tokens as usize * 4, Some(MAX_TOKENS))).now_or_never() {
                    Some(Ok(reservation)) => {
                        billed = sum(billed, cost(Some(&price), input_tokens as f64, output_tokens as f64), 1.0);
                        let usage = Usage::tokens(input_tokens, output_tokens);
                        in_flight.push((reservation, Usage { usd: Some(price.of(usage, 0)).into(), ..usage }));
                    }
                    Some(Err(_)) => prop_assert!(in_flight.is_empty(), "refused while room could still come free"),
                    None => prop_assert!(!in_flight.is_empty(), "waits for nothing"),
                }
                if let Some(ending) = ending.filter(|_| !in_flight.is_empty()) {
                    let (reservation, usage) = in_flight.swap_remove(ending.index(in_flight.len()));
                    reservation.settle(usage, 0);
                }
            }
            let [tokens, requests, usd] = billed;
            prop_assert!(tokens <= limits.0 && requests <= limits.1 && usd <= limits.2 + 1e-12);
        }
    }
}
