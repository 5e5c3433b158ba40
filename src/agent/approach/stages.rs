//! The requests that one answer is made of. Each is an ordinary one, stored under a checkpoint of its own.

use std::rc::Rc;

use crate::agent::agent_loop::Exchange;
use crate::agent::approval::Checkpoint;
use crate::agent::history::window::History;
use crate::agent::tool_failures::SecondTry;
use crate::agent::{AgentRequest, CallStats, Member, RunContext, StreamMode};
use crate::core::error::Result;
use crate::core::key::Key;
use crate::core::page::Page;
use crate::host::Workings;
use crate::model::{Reuse, Turn};
use crate::output::{Accepted, Expects, Schema};

/// Which tools a stage has. The provider's search is one of them.
#[derive(Clone, Copy, PartialEq)]
pub enum Offer {
    AsAsked,
    /// A `toolChoice` that forces a call has had its effect in an earlier stage.
    Unforced,
    Nothing,
}

/// An answer that has passed the schema and the guardrails, and so may be the result.
pub struct Draft {
    pub answer: Accepted,
    /// The whole conversation, which ends with it.
    pub turns: Vec<Turn>,
    pub offer: Offer,
    model: Option<String>,
    handed_to: Option<String>,
}

pub struct Stages<'a> {
    pub ask: &'a AgentRequest<'a>,
    pub ctx: &'a RunContext,
    pub start: Option<Checkpoint>,
    stats: &'a mut CallStats,
    /// A digest of all that the stages so far have given, on which the next one depends.
    so_far: Key,
    count: u64,
}

const UNCHECKED: Expects = Expects { schema: None, choices: None, guardrails: &[] };

impl<'a> Stages<'a> {
    pub fn new(ask: &'a AgentRequest<'a>, ctx: &'a RunContext, stats: &'a mut CallStats) -> Self {
        stats.attempts += 1;
        Self { ask, ctx, start: stats.checkpoint, stats, so_far: Key::ROOT, count: 0 }
    }

    pub fn workings(&mut self) -> &mut Workings {
        self.stats.workings.get_or_insert_default()
    }

    pub fn sources(&self) -> &[Page] {
        self.stats.sources.as_deref().unwrap_or_default()
    }

    /// The conversation in a form that any model takes, with or without tools.
    pub fn conversation(&self) -> Vec<Turn> {
        let plain = |turn: &Turn| match turn {
            Turn::User { .. } => Some(turn.clone()),
            Turn::Assistant { text, calls, .. } if calls.is_empty() => Some(Turn::assistant(text.clone())),
            _ => None,
        };
        self.ask.turns.iter().filter_map(plain).collect()
    }

    /// Makes the later stages depend on `text`, which no stage gave.
    pub fn depend_on(&mut self, text: &str) {
        self.so_far = self.so_far.with([text]);
    }

    pub async fn draft(
        &mut self,
        mut turns: Vec<Turn>,
        offer: Offer,
        stream_mode: StreamMode,
    ) -> Result<Draft> {
        let request = AgentRequest { stream_mode, ..self.request(turns.clone(), self.ask.expects) };
        let Exchange { answer, turns: added } = self.run(request, offer).await?;
        turns.extend(added);
        Ok(Draft {
            answer,
            turns,
            offer,
            model: self.stats.model.take(),
            handed_to: self.stats.handed_to.take(),
        })
    }

    /// `draft` again, after a `request` to change it.
    pub async fn revise(&mut self, mut draft: Draft, request: String) -> Result<Draft> {
        draft.turns.push(Turn::user(request));
        let offer = if draft.offer == Offer::Nothing { Offer::Nothing } else { Offer::Unforced };
        // A revision that searches again cites its own pages. The results of the user's search stay in its sight.
        let cites_anew = offer != Offer::Nothing && self.ask.member.model.web().is_some();
        let earlier = self.stats.sources.take_if(|_| cites_anew);
        let draft = self.draft(draft.turns, offer, StreamMode::Nobody).await?;
        if cites_anew && self.sources().is_empty() {
            self.stats.sources = earlier;
        }
        Ok(draft)
    }

    /// A piece of the work, in free text.
    pub async fn work(&mut self, turns: Vec<Turn>, offer: Offer) -> Result<Accepted> {
        Ok(self.run(self.request(turns, UNCHECKED), offer).await?.answer)
    }

    /// A critic's or a planner's typed answer.
    pub async fn consult(
        &mut self,
        (member, has_own_model): (&'a Member, bool),
        turns: Vec<Turn>,
        schema: &Schema,
    ) -> Result<Accepted> {
        let request = self.request(turns, Expects { schema: Some(schema), ..UNCHECKED });
        let (history, sources) = (self.stats.history.clone(), self.stats.sources.clone());
        if has_own_model {
            self.stats.history = history.as_deref().map(History::lend);
        }
        let request = AgentRequest { member, reuse: Reuse::default(), ..request };
        let outcome = self.run(request, Offer::Nothing).await;
        (self.stats.history, self.stats.sources) = (history, sources);
        Ok(outcome?.answer)
    }

    pub fn finish(self, draft: Draft) -> Exchange {
        (self.stats.model, self.stats.handed_to) = (draft.model, draft.handed_to);
        // Any other answer that had been given before would have been found whole.
        self.stats.replayed &= self.ctx.storing_run().is_some() || !self.stats.tool_faults.is_empty();
        self.stats.cached = false;
        Exchange::of(draft.answer)
    }

    fn request<'b>(&self, turns: Vec<Turn>, expects: Expects<'b>) -> AgentRequest<'b>
    where
        'a: 'b,
    {
        let ask = self.ask;
        let is_opening = self.count == 0;
        let is_question = |turn: &Turn| match (turn, ask.turns.last()) {
            (Turn::User { text, .. }, Some(Turn::User { text: asked, .. })) => Rc::ptr_eq(text, asked),
            _ => false,
        };
        AgentRequest {
            system: ask.system.clone(),
            later_turns: turns.iter().rev().position(is_question).unwrap_or_default(),
            turns,
            question: ask.question.clone(),
            is_rearranged: is_opening && ask.is_rearranged,
            reuse: if is_opening {
                ask.reuse
            } else {
                Reuse { shared: ask.reuse.shared, ..Reuse::default() }
            },
            expects,
            caching: false,
            stream_mode: StreamMode::Nobody,
            ..*ask
        }
    }

    async fn run(&mut self, request: AgentRequest<'_>, offer: Offer) -> Result<Exchange> {
        self.count += 1;
        let place = self.start.map(|start| start.with([b"stage".as_slice(), &self.count.to_le_bytes()]));
        let at = place.map(|place| place.with([self.so_far]));
        let has_tools = offer != Offer::Nothing && request.member.tools_with(request.tools).next().is_some();
        if let Some((place, at)) = place.zip(at).filter(|_| has_tools && self.count > 1) {
            SecondTry::carry_over(self.ctx, place, at)?;
        }
        let stats = &mut *self.stats;
        let CallStats { attempts, guardrails, keeps_answer, autonomy, .. } = *stats;
        // Only its retries add to the attempts.
        (stats.attempts, stats.checkpoint, stats.keeps_answer, stats.handed_to) =
            (attempts - 1, at, true, None);
        stats.guardrails = guardrails.filter(|_| !request.expects.guardrails.is_empty());
        // An agent that takes the stage over may plan and review too, which is no part of these. Nor is its history.
        let (workings, history) = (stats.workings.take(), stats.history.clone());
        let outcome = Box::pin(request.answer_as(Some(offer), self.ctx, stats)).await;
        stats.workings = workings.or(stats.workings.take());
        (stats.attempts, stats.guardrails) = (stats.attempts.max(attempts), guardrails);
        (stats.keeps_answer, stats.autonomy, stats.history) = (keeps_answer, autonomy, history);
        outcome.inspect(|exchange| self.depend_on(&exchange.answer.raw))
    }
}
