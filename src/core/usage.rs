//! Counts of tokens and requests, and what they cost.

use serde::{Deserialize, Serialize};

/// Tokens, requests and dollars spent, failed attempts included.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub total_tokens: u64,
    pub requests: u64,
    /// Those of `inputTokens` that were read from the provider's cache.
    pub cached_input_tokens: u64,
    /// Those of `inputTokens` that were written to it.
    pub cache_write_tokens: u64,
    /// Those of `outputTokens` that the model thought with.
    pub reasoning_tokens: u64,
    /// The provider's own web searches. Absent if there were none.
    #[serde(skip_serializing_if = "is_zero")]
    #[cfg_attr(test, ts(optional, as = "Option<u64>"))]
    pub searches: u64,
    /// US dollars, or `null` if the cost of any reply is not known.
    #[cfg_attr(test, ts(type = "number | null"))]
    pub usd: Cost,
    #[serde(skip)]
    pub saved: Savings,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// What was not paid of the list price, in picodollars. Caching costs more than it saves if little is read back.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Savings {
    /// By the provider's prompt cache.
    pub caching: i64,
    /// By batches and the flex tier.
    pub tier: i64,
}

/// Whole numbers, so that a sum does not depend on the order in which replies came.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(from = "Option<f64>", into = "Option<f64>")]
pub struct Cost {
    picodollars: u64,
    unknown_parts: u64,
}

impl Cost {
    pub fn dollars(self) -> Option<f64> {
        (self.unknown_parts == 0).then(|| self.picodollars as f64 / 1e12)
    }
}

impl From<Option<f64>> for Cost {
    fn from(dollars: Option<f64>) -> Self {
        let picodollars = (dollars.unwrap_or(0.0) * 1e12).round() as u64;
        Self { picodollars, unknown_parts: dollars.is_none().into() }
    }
}

impl From<Cost> for Option<f64> {
    fn from(cost: Cost) -> Self {
        cost.dollars()
    }
}

/// Cached, cache-write and reasoning tokens, and the cost. Stored apart from the counts that came first.
pub type Bill = (u64, u64, u64, Cost);

impl Usage {
    pub const ONE_REQUEST: Self = Self {
        input_tokens: 0,
        output_tokens: 0,
        total_tokens: 0,
        requests: 1,
        cached_input_tokens: 0,
        cache_write_tokens: 0,
        reasoning_tokens: 0,
        searches: 0,
        usd: Cost { picodollars: 0, unknown_parts: 0 },
        saved: Savings { caching: 0, tier: 0 },
    };

    pub fn tokens(input_tokens: u64, output_tokens: u64) -> Self {
        let total_tokens = input_tokens.saturating_add(output_tokens);
        Self { input_tokens, output_tokens, total_tokens, ..Self::default() }
    }

    /// Says which of its tokens were of a special kind. No part can be more than its whole.
    pub fn of_which(self, cached: u64, written: u64, reasoning: u64) -> Self {
        let cached_input_tokens = cached.min(self.input_tokens);
        let cache_write_tokens = written.min(self.input_tokens - cached_input_tokens);
        let reasoning_tokens = reasoning.min(self.output_tokens);
        Self { cached_input_tokens, cache_write_tokens, reasoning_tokens, ..self }
    }

    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub, i64::saturating_sub)
    }

    fn combine(self, other: Self, with: impl Fn(u64, u64) -> u64, signed: impl Fn(i64, i64) -> i64) -> Self {
        Self {
            input_tokens: with(self.input_tokens, other.input_tokens),
            output_tokens: with(self.output_tokens, other.output_tokens),
            total_tokens: with(self.total_tokens, other.total_tokens),
            requests: with(self.requests, other.requests),
            cached_input_tokens: with(self.cached_input_tokens, other.cached_input_tokens),
            cache_write_tokens: with(self.cache_write_tokens, other.cache_write_tokens),
            reasoning_tokens: with(self.reasoning_tokens, other.reasoning_tokens),
            searches: with(self.searches, other.searches),
            usd: Cost {
                picodollars: with(self.usd.picodollars, other.usd.picodollars),
                unknown_parts: with(self.usd.unknown_parts, other.usd.unknown_parts),
            },
            saved: Savings {
                caching: signed(self.saved.caching, other.saved.caching),
                tier: signed(self.saved.tier, other.saved.tier),
            },
        }
    }

    /// As a work item's result holds it.
    pub fn packed(self) -> ([u64; 4], Option<Bill>) {
        let bill = (self.cached_input_tokens, self.cache_write_tokens, self.reasoning_tokens, self.usd);
        let counts = [self.input_tokens, self.output_tokens, self.total_tokens, self.requests];
        (counts, (self != Self::default()).then_some(bill))
    }

    /// Release 0.1.0 stored no bill, so what its tokens cost is not known.
    pub fn unpacked(counts: [u64; 4], bill: Option<Bill>) -> Self {
        let [input_tokens, output_tokens, total_tokens, requests] = counts;
        let (cached, written, reasoning, usd) =
            bill.unwrap_or((0, 0, 0, (total_tokens == 0).then_some(0.0).into()));
        let usage = Self { input_tokens, output_tokens, total_tokens, requests, usd, ..Self::default() };
        usage.of_which(cached, written, reasoning)
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add, i64::saturating_add)
    }
}
