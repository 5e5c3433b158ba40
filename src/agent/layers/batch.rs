//! In a run with batches: whether a request goes live, joins a batch, or has been sent in one already.
//!
//! [`Routed`] decides that before the budget is asked, and [`Batched`] acts on it in place of the rate limit and HTTP.

use std::rc::Rc;

use super::{Layer, ModelCall};
use crate::agent::batch::{self, BatchMode, Batches, Collected};
use crate::agent::budget::{Admission, Reservation};
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::core::usage::Usage;
use crate::host::{CallSite, WorkId};
use crate::model::{Reply, Turn};

pub struct Routed<Next> {
    pub has_fallback: bool,
    pub next: Next,
}

pub struct Batched<Live>(pub Live);

/// A request's place in its run's batches.
pub struct BatchRoute {
    batches: Rc<Batches>,
    row: WorkId,
    /// The same in every call of the run, and for every attempt at this turn.
    turn: Key,
    /// If it has been sent before.
    outcome: Option<Result<Collected>>,
}

impl ModelCall<'_> {
    pub(super) fn admission(&self) -> Admission {
        match &self.batch {
            None => Admission::Live,
            Some(route) if route.outcome.is_none() => Admission::Batch,
            Some(_) => Admission::Sent,
        }
    }
}

impl<Next: Layer<Output = Turn>> Layer for Routed<Next> {
    type Output = Turn;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Turn> {
        let own = call.ctx.batches.get().map(|batches| (batches.clone(), CallSite::current(), 0));
        let outer = || {
            let mut runs = call.ctx.outer_runs().zip(1..);
            runs.find_map(|(outer, depth)| Some((outer.ctx.batches.get()?.clone(), outer.site, depth)))
        };
        let Some((batches, site, depth)) = own.or_else(outer) else { return self.next.send(call).await };
        let outcome = Box::pin(self.route(call, &batches, site, depth > 0)).await;
        if let Err(error @ Error { code: Code::AwaitingBatch | Code::BatchCancelled, .. }) = &outcome {
            batches.note_put_off(error.code);
            call.ctx.outer_runs().take(depth).for_each(|caller| caller.refuse(error));
        }
        outcome
    }
}

impl<Next: Layer<Output = Turn>> Routed<Next> {
    async fn route(
        &self,
        call: &mut ModelCall<'_>,
        batches: &Rc<Batches>,
        site: CallSite,
        is_in_code: bool,
    ) -> Result<Turn> {
        let (request, rows) = (call.request, &batches.rows);
        let turns = request.content.turns.len().saturating_sub(call.stats.earlier_turns);
        let turn = call.stats.checkpoint.map(|at| batch::turn_key(at, request.model, turns));
        if let Some(outcome) = turn.map(|turn| batches.take_live(turn)).transpose()?.flatten() {
            return outcome;
        }
        let Some((row, turn)) = site.row.zip(turn) else {
            return if batches.mode == BatchMode::Cancel {
                Err(batch::cancelled())
            } else {
                self.send_live(call, batches, turn).await
            };
        };
        if batches.mode == BatchMode::Leave && call.agent.budget.is_some() {
            let message = "An agent's maxCostUsd cannot hold across calls with batch: { wait: false }. Use the team's budget.";
            return Err(Error::option(message));
        }
        let (id, mut outcome) = (batches.next_id(turn), None);
        if batches.has(id)? {
            rows.note_request(row, call.body.len());
            // Its cost is still to be charged, and new requests must not take that room meanwhile.
            let (outer, price): (Vec<_>, _) = (call.ctx.outer_runs().collect(), call.price());
            let held = call.ctx.reserve(&outer, call.demand(price.as_deref(), Admission::Sent)).await?;
            outcome = rows.wait(row, is_in_code, batches.collect(id, request.model, row)).await.transpose();
            held.iter().for_each(Reservation::waive_request);
        }
        if let Some(Ok(collected @ Collected { is_counted: true, .. })) = &outcome {
            batches.note_used(turn, collected)?;
            return request
                .model
                .read_batch_answer(request.content, &collected.path, &collected.answer)?
                .into_turn();
        }
        let is_new = outcome.is_none();
        let route = BatchRoute { batches: batches.clone(), row, turn, outcome };
        match batches.mode {
            _ if !is_new => {
                call.batch = Some(route.into());
                return self.next.send(call).await;
            }
            BatchMode::Off => return self.next.send(call).await,
            BatchMode::Cancel => return Err(batch::cancelled()),
            _ if self.has_fallback => return Err(batch::no_fallback()),
            BatchMode::Wait | BatchMode::Leave => request.model.batch_api()?,
        };
        let kind =
            (site.work.unwrap_or(row).task, format!("{} {}", call.agent.name, request.model.lasting_name()));
        if let Some(mut probe) = batches.probes.take(kind, row).await {
            let outcome = self.send_live(call, batches, Some(turn)).await;
            probe.has_passed = outcome.is_ok();
            return outcome;
        }
        rows.note_request(row, call.body.len());
        call.batch = Some(route.into());
        rows.wait(row, is_in_code, self.next.send(call)).await
    }

    async fn send_live(
        &self,
        call: &mut ModelCall<'_>,
        batches: &Batches,
        turn: Option<Key>,
    ) -> Result<Turn> {
        let before = call.stats.usage.total_tokens;
        let outcome = self.next.send(call).await;
        // A request that got no reply is worth another try in the next call.
        let has_reply = call.stats.usage.total_tokens > before
            || outcome.as_ref().err().is_none_or(|error| {
                matches!(error.code, Code::Truncated | Code::ContentFiltered | Code::EmptyAnswer)
            });
        if let Some(turn) = turn.filter(|_| has_reply) {
            batches.keep_live(turn, &outcome)?;
        }
        outcome
    }
}

impl<Live: Layer<Output = Reply>> Layer for Batched<Live> {
    type Output = Reply;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Reply> {
        match call.batch.take() {
            None => self.0.send(call).await,
            Some(route) => Box::pin(route.reply(call)).await,
        }
    }
}

impl BatchRoute {
    async fn reply(self, call: &mut ModelCall<'_>) -> Result<Reply> {
        let Self { batches, row, turn, mut outcome } = self;
        let (model, content, id) = (call.request.model, call.request.content, batches.next_id(turn));
        let collected = loop {
            match outcome {
                Some(outcome) => break outcome?,
                // It is new, or its batch ended before it was worked on.
                None => {
                    let request = model.encode_for_batch(content)?;
                    let price = call.price();
                    outcome = batches
                        .send(id, model.lasting_name(), request, price.as_deref(), row)
                        .await
                        .transpose();
                }
            }
        };
        batches.note_used(turn, &collected)?;
        call.ctx.spend(call.stats, Usage::ONE_REQUEST);
        let mut reply = model.read_batch_answer(content, &collected.path, &collected.answer)?;
        call.charge(&mut reply);
        call.ctx.note_answer(model.limiter());
        Ok(reply)
    }
}
