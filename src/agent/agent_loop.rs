//! Gets one acceptable answer from a model: the cache, then turns of tool calls, then the checks.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;

use bytes::Bytes;

use super::approach::autonomy::{self, Repeats};
use super::approach::{self, Autonomy, Offer};
use super::approval::Checkpoint;
use super::definition::FailedAttempt;
use super::follow_ups::is_worth_keeping;
use super::layers::cache::{self, Cached, Shared};
use super::layers::fallback::Failover;
use super::layers::retry::Retry;
use super::layers::{ModelCall, StreamMode};
use super::nested::OuterRun;
use super::replay::{self, StoredTurn};
use super::tool_calls;
use super::tool_failures::{SecondTry, ToolFailures};
use super::tools::{Action, Tool};
use super::web::{self, Research};
use super::{CallStats, Member, RunContext, chat};
use crate::core::error::{Code, Error, Result};
use crate::core::retry::Policy;
use crate::host::HostRequest;
use crate::model::{Connection, ModelRequest, Request, Reuse, ToolCall, ToolUse, Turn, WireTool};
use crate::output::{Accepted, Expects, Origin};

pub struct AgentRequest<'a> {
    pub member: &'a Member,
    pub system: String,
    /// The conversation, ending with the question.
    pub turns: Vec<Turn>,
    /// The question without what was recalled for it, which is all that a handoff is told.
    pub question: Rc<str>,
    /// How many of the turns come after the question. Only a stage of a planned or reviewed answer has any.
    pub later_turns: usize,
    /// The last turn is the question in another order.
    pub is_rearranged: bool,
    /// What other requests have in common with the first. The latest turn comes first.
    pub reuse: Reuse,
    /// Beside the member's own, and in place of those with the same name.
    pub tools: &'a [Rc<Tool>],
    pub expects: Expects<'a>,
    pub retry: Policy,
    pub caching: bool,
    pub stream_mode: StreamMode,
}

/// An answer, and the turns that followed the question, less any that were refused.
pub struct Exchange {
    pub answer: Accepted,
    pub turns: Vec<Turn>,
}

impl Exchange {
    pub fn of(answer: Accepted) -> Self {
        Self { turns: vec![Turn::assistant(answer.raw.clone())], answer }
    }
}

/// An [`AgentRequest`] under way.
struct AgentLoop<'a> {
    ask: AgentRequest<'a>,
    ctx: &'a RunContext,
    connection: Connection<'a>,
    failover: Option<Box<Failover<'a>>>,
    tools: Vec<&'a Tool>,
    /// A tool is forced only until one has been called, or the model could never answer.
    tool_use: ToolUse,
    spares_search: bool,
    /// How many turns it began with.
    asked: usize,
    /// Where the latest refused answer and its correction are.
    refused_at: Option<usize>,
    /// How many turns there were when the model followed a tool's result with a blank one.
    blank_at: Option<usize>,
    tool_failures: ToolFailures,
    research: Research,
}

impl<'a> AgentRequest<'a> {
    pub fn answer(
        self,
        ctx: &'a RunContext,
        stats: &mut CallStats,
    ) -> impl Future<Output = Result<Exchange>> {
        self.answer_as(None, ctx, stats)
    }

    /// A `stage` is one part of a planned or reviewed answer. Only the whole is cached, or stored as a nested call.
    pub(super) async fn answer_as(
        mut self,
        stage: Option<Offer>,
        ctx: &'a RunContext,
        stats: &mut CallStats,
    ) -> Result<Exchange> {
        stats.autonomy = Autonomy::stricter(stats.autonomy, self.member.approach.autonomy);
        let is_direct = stage.is_some() || !self.member.approach.has_stages();
        if is_direct && self.expects.schema.is_some_and(|schema| schema.wire.is_none()) {
            self.system += "\n\nAnswer with one JSON value and nothing else.";
        }
        // A team's tokens are only a preview of its results, so a schema need not hide them.
        if !self.expects.guardrails.is_empty() || self.expects.schema.is_some() && stats.work_id.is_none() {
            self.stream_mode = StreamMode::Nobody;
        }
        let connection = self.member.model.connect(&*ctx.host).await?;
        // A team has checked its tasks before it began.
        if stats.work_id.is_none() && self.member.may_search() {
            Box::pin(self.member.check_web(self.tools, &*ctx.host)).await?;
        }
        let failover = Failover::new(self.member, &*ctx.host).await?;
        let (mut tools, mut tool_use) = (Vec::new(), ToolUse::Free);
        if stage != Some(Offer::Nothing) {
            tools = self.offered_tools(ctx).await?;
            tool_use = connection.tool_use(tools.iter().map(|tool| &*tool.name))?;
        }
        if self.member.model.web().is_some() {
            connection.check_web(&tools.iter().map(|tool| &tool.wire).collect::<Vec<_>>())?;
        }
        if stage == Some(Offer::Unforced) && tool_use.is_forced() {
            tool_use = ToolUse::Free;
        }
        let (asked, (refused_at, blank_at, tool_failures)) = (self.turns.len(), Default::default());
        let mut agent_loop = AgentLoop {
            ctx,
            connection,
            failover,
            research: Research::begin(self.member, &tools),
            tools,
            tool_use,
            spares_search: stage == Some(Offer::Nothing),
            asked,
            refused_at,
            blank_at,
            tool_failures,
            ask: self,
        };
        agent_loop.place_breakpoints(0);
        let body = agent_loop.encode()?;
        match ctx.storing_run() {
            _ if stage.is_some() => Box::pin(agent_loop.run(body, stats)).await,
            Some(outer) => Box::pin(agent_loop.run_nested(outer, body, stats)).await,
            None => agent_loop.start(body, stats).await,
        }
    }

    pub(super) async fn offered_tools(&self, ctx: &RunContext) -> Result<Vec<&'a Tool>> {
        let mut offered = Vec::new();
        for tool in self.member.tools_with(self.tools) {
            if tool.is_offered(ctx, &self.question).await? {
                offered.push(tool);
            }
        }
        Ok(offered)
    }
}

impl<'a> AgentLoop<'a> {
    async fn start(&mut self, body: Bytes, stats: &mut CallStats) -> Result<Exchange> {
        if self.ask.caching {
            Box::pin(self.run_cached(body, stats)).await
        } else if self.ask.member.approach.has_stages() {
            Box::pin(approach::answer(&self.ask, self.ctx, stats)).await
        } else {
            self.run(body, stats).await
        }
    }

    async fn run_nested(&mut self, outer: OuterRun, body: Bytes, stats: &mut CallStats) -> Result<Exchange> {
        let (turns, tools) = (self.without_recall(), self.wire_tools());
        let content = self.content(&turns[stats.earlier_turns.min(turns.len() - 1)..], &tools);
        let request = ModelRequest { model: self.connection, content: &content }.identity();
        let request = self.ask.member.approach.mark(request.with(&stats.earlier_questions));
        let request = self.ctx.key_in(&outer.ctx, request, !tools.is_empty());
        let (ctx, member) = (self.ctx, self.ask.member);
        ctx.store_in(outer, (&member.agent, request), async |start| {
            stats.checkpoint = start;
            self.start(body, stats).await
        })
        .await
    }

    async fn run_cached(&mut self, body: Bytes, stats: &mut CallStats) -> Result<Exchange> {
        let AgentRequest { member, expects, retry, .. } = self.ask;
        let address = self.connection.address() + &member.approach.cache_mark();
        let scope = self.ctx.cache_scope(address, !self.tools.is_empty());
        let key = cache::key(&scope, &self.plain_body(&body)?);
        let claim = match member.agent.cache.answer(key, &*self.ctx.host, expects, retry.attempts).await? {
            Cached::Answer(answer, sources) => {
                (stats.cached, stats.sources) = (true, sources.or(stats.sources.take()));
                return Ok(Exchange::of(answer));
            }
            Cached::Ask(claim) => claim,
        };
        let outcome = match member.approach.has_stages() {
            true => Box::pin(approach::answer(&self.ask, self.ctx, stats)).await,
            false => self.run(body, stats).await,
        };
        if let Some((claim, shared)) = claim.zip(self.to_share(&outcome, stats)) {
            claim.settle(shared);
        }
        outcome
    }

    /// `None` if those who wait for the same request had better make it themselves.
    fn to_share(&self, outcome: &Result<Exchange>, stats: &CallStats) -> Option<Shared> {
        if !stats.tool_faults.is_empty() || self.tool_failures.faults().next().is_some() {
            return None;
        }
        match outcome {
            // A hit goes through the guardrails like any answer, and must not be changed twice.
            Ok(Exchange { answer, .. }) => Some(Shared::Accepted(
                answer.unscreened.as_ref().unwrap_or(&answer.raw).clone(),
                stats.sources.clone(),
            )),
            // A cause is numbered within its own run, and those waiting may belong to another.
            Err(error) if is_from_provider(error) => Some(Shared::Failed {
                error: Error { cause: None, ..error.clone() },
                attempts: self.ask.retry.attempts,
            }),
            Err(_) => match self.ask.turns.get(self.refused_at?)? {
                Turn::Assistant { text, .. } => {
                    Some(Shared::Rejected(text.clone(), self.research.sources(self.ask.member, stats)))
                }
                _ => None,
            },
        }
    }

    /// A failure repeats only the request that failed, so no tool runs twice. All turns share the attempts.
    async fn run(&mut self, mut body: Bytes, stats: &mut CallStats) -> Result<Exchange> {
        let (mut attempt, mut rounds) = (1, 0);
        let (mut checkpoint, mut repeats) = (stats.checkpoint, Repeats::default());
        let mut second_try = match checkpoint.filter(|_| !self.tools.is_empty()) {
            Some(start) => SecondTry::plan(self.ctx, &self.tools, start, stats.autonomy)?,
            None => SecondTry::default(),
        };
        stats.attempts += 1;
        loop {
            let at = checkpoint.map(replay::turn_after);
            // A stored answer is offered only once, or a refused one would come back for ever.
            let stored = replay::find::<StoredTurn>(self.ctx, at)?.filter(|stored| {
                !stored.is_answer() || self.refused_at.is_none() && !stored.is_stale(stats.guardrails)
            });
            let (new_at, is_screened) =
                stored.as_ref().map_or((at, false), |stored| (None, stored.has_passed(stats.guardrails)));
            stats.checkpoint = at;
            let streamed = Cell::new(false);
            let sent = self.send(body.clone(), stored, &streamed, stats).await;
            sent.iter().for_each(|turn| self.research.add_turn(turn));
            let is_paused = sent.as_ref().is_ok_and(Turn::is_paused);
            if let (Ok(Turn::Assistant { calls, .. }), false) = (&sent, self.tools.is_empty() || is_paused) {
                self.ask.member.agent.follow_ups.note_reply(rounds, !calls.is_empty());
                self.connection.check_tool_use(&*self.ctx.host, self.tool_use, !calls.is_empty())?;
            }
            let error = match sent {
                Ok(Turn::Assistant { text, calls, raw, .. }) if !calls.is_empty() => {
                    if let Some(target) = self.handoff_among(&calls) {
                        stats.tool_faults.extend(self.tool_failures.faults().cloned());
                        let turns = self.without_recall();
                        return Box::pin(chat::take_over(
                            target,
                            self.ctx,
                            stats,
                            turns.split_at(self.question_at()),
                            self.ask.expects,
                            self.ask.stream_mode,
                        ))
                        .await;
                    }
                    if stats.autonomy.is_some_and(Autonomy::only_suggests) {
                        return Err(autonomy::suggest(&calls));
                    }
                    rounds += 1;
                    self.check_rounds(rounds)?;
                    let running = tool_calls::run_all(self.ctx, &self.tools, &calls, &mut second_try, stats);
                    let outcomes = Box::pin(running).await?;
                    repeats.check(stats.autonomy, &calls, &outcomes)?;
                    self.tool_failures.add_turn(&self.tools, at, &calls, &outcomes);
                    self.research.add_results(&self.tools, &calls, &outcomes);
                    checkpoint = at.map(|at| replay::after_results(at, &outcomes));
                    let results =
                        outcomes.iter().zip(&calls).map(|(outcome, call)| outcome.result_of(call)).collect();
                    self.ask.turns.extend([
                        Turn::Assistant { text, calls, raw, findings: None },
                        Turn::Tool { results },
                    ]);
                    self.tool_use = ToolUse::Free;
                    self.place_breakpoints(rounds);
                    body = self.encode()?;
                    continue;
                }
                Ok(turn) if is_paused => {
                    rounds += 1;
                    self.check_rounds(rounds)?;
                    checkpoint = at;
                    self.ask.turns.push(turn);
                    body = self.encode()?;
                    continue;
                }
                Ok(turn) => {
                    match self.judge(turn, new_at, is_screened, attempt >= self.ask.retry.attempts).await {
                        Err(error) if error.code.is_rejected_answer() => {
                            body = self.encode()?;
                            error
                        }
                        Err(error) => return Err(error),
                        Ok(mut exchange) => {
                            web::drop_pauses(&mut exchange.turns);
                            stats.sources = self.research.sources(self.ask.member, stats);
                            let is_stored =
                                is_screened || new_at.is_none() && self.ctx.storing_run().is_some();
                            stats.replayed = is_stored && stats.usage.requests == 0;
                            self.note_tool_failures(&exchange.answer, at.filter(|_| !is_screened), stats)?;
                            if stats.keeps_answer && !is_screened && self.ctx.storing_run().is_none() {
                                self.store_answer(at, &exchange.answer, stats)?;
                            }
                            return Ok(exchange);
                        }
                    }
                }
                Err(error) => {
                    if error.code == Code::BudgetExceeded || error.code.is_transport() {
                        self.store_refused(at)?;
                    }
                    if error.code == Code::EmptyAnswer
                        && matches!(self.ask.turns.last(), Some(Turn::Tool { .. }))
                    {
                        self.blank_at = Some(self.ask.turns.len());
                        body = self.encode()?;
                    }
                    error
                }
            };
            attempt = Box::pin(self.before_retry(attempt, error, streamed.get(), stats)).await?;
            stats.attempts += 1;
        }
    }

    /// The request to correct an answer did not get through. With that answer stored, the work goes on from
    /// the correction, and does not pay for the answer again.
    fn store_refused(&self, at: Option<Checkpoint>) -> Result<()> {
        let Some(Turn::Assistant { text, raw, .. }) = self.refused_at.map(|at| &self.ask.turns[at]) else {
            return Ok(());
        };
        replay::store(self.ctx, at, &StoredTurn::new(text, &[], raw.as_deref()).with(&self.research.0))
    }

    /// A degraded answer is no final result, but it stands for as long as its tools fail in the same way.
    fn note_tool_failures(
        &self,
        answer: &Accepted,
        at: Option<Checkpoint>,
        stats: &mut CallStats,
    ) -> Result<()> {
        stats.tool_faults.extend(self.tool_failures.faults().cloned());
        let Some(fault) = stats.tool_faults.first() else { return Ok(()) };
        if !self.ctx.told_of_failed_tool.replace(true) {
            let agent = &self.ask.member.agent.name;
            self.ctx
                .host
                .warn(format!("\"{agent}\" answered without a tool, so its answer is degraded. {fault}"));
        }
        self.store_answer(at, answer, stats)
    }

    fn store_answer(&self, at: Option<Checkpoint>, answer: &Accepted, stats: &CallStats) -> Result<()> {
        replay::store(self.ctx, at, &StoredTurn::screened(answer, stats.guardrails).with(&self.research.0))
    }

    async fn send(
        &self,
        body: Bytes,
        stored: Option<StoredTurn>,
        streamed: &Cell<bool>,
        stats: &mut CallStats,
    ) -> Result<Turn> {
        let Self { ctx, connection: model, ref ask, .. } = *self;
        let (turns, tools) = (self.turns(), self.wire_tools());
        let request = ModelRequest { model, content: &self.content(&turns, &tools) };
        let (agent, stream_mode) = (&*ask.member.agent, ask.stream_mode);
        let (rate_limit, failover) = (agent.rate_limit, self.failover.as_deref());
        ModelCall { request, body, agent, rate_limit, ctx, stats, stream_mode, streamed, batch: None }
            .send(stored, failover)
            .await
    }

    /// Ends the loop with `turn`, or adds it and the reason why it was refused. If a guardrail
    /// cannot say, the turn is stored `at` its checkpoint, to be judged on resume.
    async fn judge(
        &mut self,
        turn: Turn,
        at: Option<Checkpoint>,
        is_screened: bool,
        last_attempt: bool,
    ) -> Result<Exchange> {
        let Turn::Assistant { text, raw, .. } = &turn else {
            return Err(Error::internal("a reply is not the model's"));
        };
        let (expects, origin) = match is_screened {
            true => (Expects { guardrails: &[], ..self.ask.expects }, Origin::HandlerOrCache),
            false => (self.ask.expects, Origin::Model),
        };
        let verdict = expects.accept(&*self.ctx.host, text, origin, last_attempt || is_screened).await;
        let verdict = self.ctx.check_nested().and(verdict);
        let is_worth_storing = match &verdict {
            // A nested call has no record of its own.
            Ok(_) => self.ctx.storing_run().is_some(),
            Err(error) => error.code == Code::GuardrailFailed || error.code.is_interruption(),
        };
        if is_worth_storing {
            replay::store(self.ctx, at, &StoredTurn::new(text, &[], raw.as_deref()).with(&self.research.0))?;
        }
        self.blank_at = None;
        let turns = &mut self.ask.turns;
        if let Some(at) = self.refused_at.take() {
            turns.drain(at..at + 2);
        }
        match verdict {
            Ok(answer) => {
                turns.push(if answer.raw == *text { turn } else { Turn::assistant(answer.raw.clone()) });
                Ok(Exchange { answer, turns: turns.split_off(self.asked) })
            }
            Err(error) => {
                self.refused_at = Some(turns.len());
                turns.extend([turn, Turn::user(format!("{error}\nAnswer again, with that corrected."))]);
                Err(error)
            }
        }
    }

    /// Resolves to the number of the next attempt. A fallback starts again from 1.
    async fn before_retry(
        &self,
        attempt: u32,
        error: Error,
        streamed: bool,
        stats: &mut CallStats,
    ) -> Result<u32> {
        if streamed && self.ask.stream_mode == StreamMode::Watcher {
            self.ctx.host.notify(HostRequest::DiscardText);
        }
        if streamed && self.ask.stream_mode == StreamMode::Consumer {
            return Err(error);
        }
        let is_last = Retry::of(&error) == Retry::Never
            || self.failover.as_ref().is_some_and(|failover| failover.is_hopeless(&error));
        let pause =
            if is_last { Err(error.clone()) } else { self.ask.retry.pause(attempt, error.clone()).await };
        let next = match (pause, &self.failover) {
            (Err(last), Some(failover)) => failover.give_way(last, &*self.ctx.host).map(|()| 1)?,
            (pause, _) => pause.map(|()| attempt + 1)?,
        };
        self.ctx.retrying(stats, &error);
        if let Some(callback) = self.ask.member.agent.on_retry {
            self.ctx.host.call(callback, FailedAttempt { attempt, failure: error }).await;
        }
        Ok(next)
    }

    fn question_at(&self) -> usize {
        self.asked.saturating_sub(self.ask.later_turns + 1)
    }

    fn without_recall(&self) -> Vec<Turn> {
        let mut turns = self.ask.turns[..self.asked].to_vec();
        if let Some(Turn::User { text, .. }) = turns.get_mut(self.question_at()) {
            *text = self.ask.question.clone();
        }
        turns
    }

    fn handoff_among(&self, calls: &[ToolCall]) -> Option<&'a Member> {
        calls.iter().find_map(|call| {
            match &self.tools.iter().find(|tool| tool.wire.name == call.name)?.action {
                Action::Handoff { target, .. } => Some(&**target),
                _ => None,
            }
        })
    }

    fn check_rounds(&self, rounds: u32) -> Result<()> {
        let (most, option) = self.ask.member.rounds;
        if rounds <= most {
            return Ok(());
        }
        let advice = self.tool_failures.faults().next_back().cloned();
        let advice = advice.unwrap_or_else(|| format!("Raise {option} if it needs more."));
        let message = format!("The model still calls tools after {most} rounds, with no answer. {advice}");
        Err(Error::new(Code::MaxRounds, message))
    }

    /// Adds one at the end if a round of tools is likely to follow, and drops those that come too early.
    fn place_breakpoints(&mut self, rounds: u32) {
        let AgentRequest { member, mut reuse, .. } = self.ask;
        // A change of the tool choice makes Anthropic forget the messages that it has cached.
        let may_go_on = self.tool_use == ToolUse::Free
            && self.tools.iter().any(|tool| !matches!(tool.action, Action::Handoff { .. }));
        let last = self.ask.turns.len().checked_sub(1);
        if may_go_on && member.agent.follow_ups.expects_calls(rounds) && reuse.turns[0] != last {
            reuse.turns = [last, reuse.turns[0]];
        }
        if reuse == Reuse::default() {
            return;
        }
        let (tools, least) = (self.wire_tools(), member.model.least_cached().unwrap_or(usize::MAX));
        let request = self.content(&self.ask.turns, &tools);
        let is_due = |at: &usize| *at < request.turns.len() && is_worth_keeping(&request, *at, least);
        self.ask.reuse = Reuse {
            shared: reuse.shared.filter(|_| request.shared_size() >= least),
            turns: reuse.turns.map(|at| at.filter(is_due)),
        };
    }

    /// `body` as it would be with no thought of the provider's cache and tiers.
    fn plain_body(&self, body: &Bytes) -> Result<Bytes> {
        if !self.ask.is_rearranged && self.ask.reuse == Reuse::default() && !self.connection.has_tier() {
            return Ok(body.clone());
        }
        let turns = if self.ask.is_rearranged { self.without_recall() } else { self.ask.turns.clone() };
        let tools = self.wire_tools();
        let content = &Request { reuse: Reuse::default(), ..self.content(&turns, &tools) };
        ModelRequest { model: self.connection, content }.encode_without_tier()
    }

    fn encode(&self) -> Result<Bytes> {
        ModelRequest { model: self.connection, content: &self.content(&self.turns(), &self.wire_tools()) }
            .encode()
    }

    fn content<'b>(&'b self, turns: &'b [Turn], tools: &'b [&'b WireTool]) -> Request<'b> {
        let schema = self.ask.expects.schema.and_then(|schema| schema.wire.as_ref());
        Request {
            system: &self.ask.system,
            turns,
            schema,
            tools,
            reuse: self.ask.reuse,
            tool_use: self.tool_use,
            spares_search: self.spares_search,
        }
    }

    fn wire_tools(&self) -> Vec<&WireTool> {
        self.tools.iter().map(|tool| &tool.wire).collect()
    }

    /// A model that takes a tool's result for the end of its turn does so again, unless it is asked to go on.
    /// Mistral takes neither a blank turn nor a user's right after a tool's.
    fn turns(&self) -> Cow<'_, [Turn]> {
        if self.blank_at != Some(self.ask.turns.len()) {
            return self.ask.turns.as_slice().into();
        }
        let nudge = [
            Turn::assistant("(no reply)"),
            Turn::user("Your reply was empty. Go on from the results of the tools, and give your answer."),
        ];
        let mut turns = [&self.ask.turns[..], &nudge].concat();
        if self.connection.provider_name() == "google" {
            // Its own signatures can be what silences Gemini: googleapis/js-genai#1769.
            turns.iter_mut().for_each(Turn::drop_reasoning);
        }
        turns.into()
    }
}

fn is_from_provider(error: &Error) -> bool {
    error.status.is_some()
        || error.code.is_transport()
        || matches!(error.code, Code::Truncated | Code::ContentFiltered | Code::ContextTooLong)
}
