//! Turns the prompts that a task has left into requests, tokens and dollars.

use serde::Serialize;

use super::TaskEstimate;
use super::estimate::{Awaited, Sizes};
use crate::agent::budget::TOKENS_PER_BYTE;
use crate::agent::{Member, RunContext};
use crate::core::error::Result;
use crate::core::usage::Usage;
use crate::model::SearchCost;
use crate::model::prices::{Price, Tier};
use crate::task::Task;

/// US dollars.
#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct UsdRange {
    /// If no request is sent that may be spared, and answers and earlier results have no length.
    low: f64,
    /// If all are sent, and each answer is as long as it may be. `null` if how many there are is not known.
    high: Option<f64>,
}

/// Requests and tokens at the two ends of a range, and the most of those requests that may search.
struct Bounds([Usage; 2], SearchCost, u64);

impl Bounds {
    /// With `shared` tokens of each prompt written to the cache once, and read from then on.
    fn at(&self, price: &Price, shared: u64) -> UsdRange {
        let [low, high] = self.0.map(|usage| match usage.requests {
            0 | 1 => price.of(usage, 0),
            requests => price.of(usage.of_which(shared * (requests - 1), shared, 0), 0),
        });
        let SearchCost { usd_each, fewest, most, .. } = self.1;
        let searches = |requests: u64, each: u32| requests as f64 * f64::from(each) * usd_each;
        UsdRange {
            low: low + searches(self.0[0].requests, fewest),
            high: Some(high + searches(self.2, most)),
        }
    }
}

fn tokens(bytes: usize) -> u64 {
    (bytes as f64 * TOKENS_PER_BYTE).ceil() as u64
}

/// The bytes of the instructions, schema and tools.
fn sent_with_each(task: &Task, member: &Member) -> usize {
    let schema = task.expects().schema.and_then(|schema| schema.wire.as_ref());
    let tools = member.tools_with(&task.tools).map(|tool| &tool.wire);
    let tools =
        tools.map(|tool| tool.name.len() + tool.description.len() + tool.parameters.json.to_string().len());
    member.agent.system_message("").len()
        + schema.map_or(0, |schema| schema.json.to_string().len())
        + tools.sum::<usize>()
}

impl TaskEstimate {
    pub(super) async fn add_figures(&mut self, task: &Task, ctx: &RunContext) -> Result<()> {
        if let Some(member) = task.member.as_ref().filter(|member| member.may_search()) {
            member.check_web(&task.tools, &*ctx.host).await?;
        }
        self.add_up(task, ctx).await?;
        if task.reduce().is_some() {
            // Its sizes are the most that they can be, so they give only the ranges.
            (self.requests, self.input_tokens, self.max_output_tokens, self.input_usd, self.max_output_usd) =
                Default::default();
        }
        Ok(())
    }

    async fn add_up(&mut self, task: &Task, ctx: &RunContext) -> Result<()> {
        let Some(sizes) = self.sizes.take() else {
            self.set_usd(UsdRange { low: 0.0, high: None });
            return Ok(());
        };
        if sizes.in_batches > 0 {
            self.unknown.push(format!(
                "{} of its requests are in a batch already. They are not counted, and their cost shows once they are collected.",
                sizes.in_batches
            ));
        }
        if task.cascade.is_some() && self.stored > 0 {
            let why = "Rows that its cascade answered count as stored. With other rows or settings, the model may be asked for them.";
            self.unknown.push(why.into());
        }
        let Some(member) = task.member.as_ref().filter(|_| sizes.prompts > 0) else {
            (self.requests, self.input_tokens, self.max_output_tokens) = (Some(0), Some(0.0), Some(0.0));
            (self.input_usd, self.max_output_usd) = (Some(0.0), Some(0.0));
            self.set_usd(UsdRange { low: 0.0, high: Some(0.0) });
            return Ok(());
        };
        let Sizes { doubtful, repeated, .. } = sizes;
        let saved = if task.caching { repeated } else { (0, 0) };
        let (prompts, bytes) = (sizes.prompts - saved.0, sizes.bytes.saturating_sub(saved.1));
        let with_each = sent_with_each(task, member);
        // Each of the `stages` of an answer is sent the whole prompt.
        let usage = |stages: usize, prompts: usize, bytes: usize, more_input: f64, answer: f64| Usage {
            requests: (stages * prompts) as u64,
            ..Usage::tokens(
                stages as u64 * (tokens(bytes + prompts * with_each) + more_input as u64),
                (answer * (stages * prompts) as f64) as u64,
            )
        };
        let (fewest, most) = member.approach.requests();
        let longest = Awaited::of(task, 0, None).tokens;
        let longest =
            member.advisers().filter_map(|one| one.model.max_tokens()).fold(longest, |a, b| a.max(b as f64));
        let known = usage(fewest, prompts, bytes, 0.0, longest);
        let has_bound = member.model.max_tokens().is_some();
        (self.requests, self.duplicates) = (Some(fewest * prompts), repeated.0);
        self.input_tokens = Some(known.input_tokens as f64);
        self.max_output_tokens = has_bound.then_some(known.output_tokens as f64);

        let model = member.model.without_key()?;
        let model = model.connect(&*ctx.host).await?;
        let price = ctx.price(&member.agent, model);
        let search = model.search_cost(price.as_ref().and_then(|price| price.search));
        self.unknown.extend(search.map(|SearchCost { most, is_bounded, .. }| {
            let pages = "The tokens of the pages that its searches find are not counted.";
            match is_bounded {
                true => pages.into(),
                false => {
                    format!("{pages} Nothing limits its searches, so {most} are assumed for each request.")
                }
            }
        }));
        for budget in ctx.budget.iter().chain(&member.agent.budget) {
            budget.spec.check_price(model.model_name(), price.as_deref())?;
        }
        let Some(price) = price.as_deref() else { return Ok(()) };
        let tier = match model {
            _ if model.is_priority() => Tier::Priority,
            _ if model.is_flex() => Tier::Flex,
            _ => Tier::Standard,
        };
        let Some(live) = price.in_tier(tier) else {
            self.unknown.push("Its model has no known price in its serviceTier.".into());
            return Ok(());
        };
        let input_usd = live.of(Usage { output_tokens: 0, ..known }, 0);
        self.input_usd = Some(input_usd);
        self.max_output_usd = has_bound.then(|| live.of(known, 0) - input_usd);
        let search = search.unwrap_or_default();
        let searching = if search.fewest > 0 { most } else { member.approach.requests_with_tools() };
        let bounds = Bounds(
            [
                usage(fewest, prompts.saturating_sub(doubtful.0), bytes.saturating_sub(doubtful.1), 0.0, 0.0),
                // A stage is also shown what those before it wrote: on average, half of the others.
                usage(
                    most,
                    prompts,
                    bytes,
                    sizes.awaited_tokens + longest * (prompts * (most - 1)) as f64 / 2.0,
                    longest,
                ),
            ],
            search,
            (searching * prompts) as u64,
        );
        self.set_usd(bounds.at(live, 0));
        let shared = with_each + sizes.shared.map_or(0, |shared| shared.len());
        if member.model.least_cached().is_some_and(|least| shared >= least) {
            self.cached_usd = Some(bounds.at(live, tokens(shared)));
        }
        // Only the rows of loops go in batches, and a step of a row's team has a name of two parts.
        if task.looping.is_some() || task.name != *task.own_name {
            self.batch_usd = price.in_tier(Tier::Batch).map(|rates| bounds.at(rates, 0));
        }
        for adviser in member.advisers() {
            let other = adviser.model.without_key()?;
            let other = other.connect(&*ctx.host).await?;
            if other.address() != model.address() || other.model_name() != model.model_name() {
                let price = ctx.price(&member.agent, other);
                self.widen(
                    price
                        .as_deref()
                        .and_then(|price| price.in_tier(Tier::Standard))
                        .map(|live| bounds.at(live, 0)),
                );
            }
        }
        Ok(())
    }

    /// Some of the requests go to another model, at which all would cost `other`, if that is known.
    fn widen(&mut self, other: Option<UsdRange>) {
        let UsdRange { low, high } = other.unwrap_or(UsdRange { low: 0.0, high: None });
        for range in [&mut self.usd, &mut self.cached_usd, &mut self.batch_usd].into_iter().flatten() {
            *range = UsdRange {
                low: range.low.min(low),
                high: range.high.zip(high).map(|(own, other)| own.max(other)),
            };
        }
    }

    fn set_usd(&mut self, usd: UsdRange) {
        (self.usd, self.cached_usd, self.batch_usd) = (Some(usd), Some(usd), Some(usd));
    }
}
