//! What a reply costs: the user's price for its model, or that of the bundled table.

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::core::usage::{Cost, Savings, Usage};

/// A line for each model: its provider, its names between spaces, and its [`Price`]. Only the line that is
/// asked for is decoded.
const TABLE: &str = include_str!("table.tsv");

/// US dollars for a million tokens. A cache rate that is left out is the one before it.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Price {
    input: f64,
    output: f64,
    cached_input: Option<f64>,
    cache_write: Option<f64>,
    cache_write_1h: Option<f64>,
    /// US dollars for a thousand web searches.
    pub search: Option<f64>,
    /// For a prompt of more than so many tokens.
    above: Option<(u64, Box<Price>)>,
    /// Between two minutes of the day, in UTC.
    #[serde(default)]
    hours: Vec<(u64, u64, Price)>,
    batch: Option<Box<Price>>,
    flex: Option<Box<Price>>,
    priority: Option<Box<Price>>,
    /// It is the table's, so it holds for no tier that it does not name.
    #[serde(skip)]
    is_listed: bool,
}

/// How a request was served, as far as that changes its price.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tier {
    #[default]
    Standard,
    Batch,
    Flex,
    Priority,
    Other,
}

impl Tier {
    /// From any provider's word for it.
    pub fn named(name: &str) -> Self {
        match name.to_ascii_lowercase().trim_start_matches("service_tier_") {
            "" | "auto" | "default" | "standard" | "standard_only" | "on_demand" | "unspecified" => {
                Self::Standard
            }
            "batch" => Self::Batch,
            "flex" => Self::Flex,
            "priority" | "fast" => Self::Priority,
            _ => Self::Other,
        }
    }
}

impl Price {
    /// The table's price for a model, or for the one of which it is a dated snapshot.
    pub fn listed(provider: &str, model: &str) -> Option<Arc<Self>> {
        let model = model.trim_start_matches("models/").to_ascii_lowercase();
        let find = |name: &str| {
            let name = format!(" {name} ");
            memchr::memmem::find_iter(TABLE.as_bytes(), &name).find_map(|at| {
                let line = TABLE[TABLE[..at].rfind('\n')? + 1..].lines().next()?;
                line.strip_prefix(provider)?.strip_prefix('\t')?.split_once('\t')
            })
        };
        let (_, json) = find(&model).or_else(|| find(undated(&model)?))?;
        Some(Arc::new(Self { is_listed: true, ..serde_json::from_str(json).ok()? }))
    }

    /// The rates of a tier, at this time of day.
    pub fn in_tier(&self, tier: Tier) -> Option<&Self> {
        let own = match tier {
            Tier::Standard => return Some(self.now()),
            Tier::Batch => &self.batch,
            Tier::Flex => &self.flex,
            Tier::Priority => &self.priority,
            Tier::Other => &None,
        };
        own.as_deref().or((!self.is_listed).then_some(self))
    }

    fn now(&self) -> &Self {
        let minute = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / 60 % (24 * 60);
        let current = self.hours.iter().find(|(from, to, _)| match from <= to {
            true => (*from..*to).contains(&minute()),
            false => !(*to..*from).contains(&minute()),
        });
        current.map_or(self, |(.., price)| price)
    }

    fn for_prompt(&self, tokens: u64) -> &Self {
        self.above
            .as_ref()
            .filter(|(start, _)| tokens > *start)
            .map_or(self, |(_, long)| long.for_prompt(tokens))
    }

    /// Dollars at these rates, for one request or several of a size. `hour_writes` of the cache writes are kept for an hour.
    pub fn of(&self, usage: Usage, hour_writes: u64) -> f64 {
        let rates = self.for_prompt(usage.input_tokens / usage.requests.max(1));
        let write = rates.cache_write.unwrap_or(rates.input);
        let hour_writes = hour_writes.min(usage.cache_write_tokens);
        let cached = usage.cached_input_tokens.saturating_add(usage.cache_write_tokens);
        let parts = [
            (usage.input_tokens.saturating_sub(cached), rates.input),
            (usage.cached_input_tokens, rates.cached_input.unwrap_or(rates.input)),
            (usage.cache_write_tokens - hour_writes, write),
            (hour_writes, rates.cache_write_1h.unwrap_or(write)),
            (usage.output_tokens, rates.output),
        ];
        parts.into_iter().map(|(tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6
    }

    /// Dollars for one request of which nothing is cached.
    pub fn of_tokens(&self, input: f64, output: f64) -> f64 {
        self.of(Usage::tokens(input as u64, output as u64), 0)
    }
}

impl super::Reply {
    /// Unknown without a price for its tier, and if its server reported no tokens.
    pub fn cost_at(&self, price: Option<&Price>, usd_per_search: f64) -> Cost {
        let rates = price.filter(|_| self.usage.total_tokens > 0).and_then(|price| price.in_tier(self.tier));
        let searches = self.usage.searches as f64 * usd_per_search;
        rates.map(|rates| rates.of(self.usage, self.hour_writes) + searches).into()
    }

    /// What caching saved is counted at the live rates, so that the two savings add up.
    pub fn savings_at(&self, price: &Price) -> Option<Savings> {
        let paid = price.in_tier(self.tier)?;
        let live = if matches!(self.tier, Tier::Batch | Tier::Flex) { price.now() } else { paid };
        let uncached = live.of(self.usage.of_which(0, 0, 0), 0);
        let [live, paid] = [live, paid].map(|rates| rates.of(self.usage, self.hour_writes));
        let [caching, tier] = [uncached - live, live - paid].map(|usd| (usd * 1e12).round() as i64);
        Some(Savings { caching, tier })
    }
}

/// The name without its `-2026-01-31`, `-20260131` or `-latest`.
fn undated(model: &str) -> Option<&str> {
    let has_shape = |shape: &&str| {
        let end = model.as_bytes().iter().rev().zip(shape.bytes().rev());
        model.len() > shape.len()
            && end.into_iter().all(|(&is, like)| if like == b'#' { is.is_ascii_digit() } else { is == like })
    };
    let shape = ["-####-##-##", "-########", "-latest"].into_iter().find(has_shape)?;
    Some(&model[..model.len() - shape.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_in_the_table_has_a_price() {
        for line in TABLE.lines().filter(|line| !line.starts_with('#')) {
            let [provider, names, _] = line.split('\t').collect::<Vec<_>>()[..] else { unreachable!() };
            assert!(names.split_whitespace().all(|name| Price::listed(provider, name).is_some()), "{line}");
        }
    }

    #[test]
    fn a_snapshot_costs_what_its_model_does_and_no_other_name_is_guessed_at() {
        let input = |provider, model| Price::listed(provider, model).map(|price| price.input);
        assert_eq!(input("anthropic", "claude-sonnet-4-5-20250929"), Some(3.0));
        assert_eq!(input("openai", "gpt-6-luna-2026-09-01"), Some(0.1));
        for unknown in ["gpt-6-luna-next", "gpt", "", "claude-sonnet-4-5", "tokens,"] {
            assert_eq!(input("openai", unknown), None);
        }
    }

    #[test]
    fn a_long_prompt_is_dearer_as_a_whole_and_an_unlisted_tier_has_no_price() {
        let price = Price::listed("openai", "gpt-6-luna").unwrap();
        assert!((price.of_tokens(272_000.0, 0.0) - 0.0272).abs() < 1e-12);
        assert!((price.of_tokens(1e6, 1e6) - 0.95).abs() < 1e-12);
        assert!(price.in_tier(Tier::named("scale")).is_none());
    }
}
