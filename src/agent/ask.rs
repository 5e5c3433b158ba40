//! Gets one acceptable answer from a model: the cache, then turns of tool calls, then the checks.

use std::rc::Rc;

use bytes::Bytes;
use serde_json::json;

use super::cache::{self, Lookup};
use super::replay::{self, CallingTurn};
use super::request::{self, Attempt, Echo};
use super::retry::Policy;
use super::tools::{self, Action, Tool};
use super::{Member, Scope, Tally, chat};
use crate::error::{Code, Error, Result};
use crate::event::Event;
use crate::host::Note;
use crate::model::{Connection, Request, ToolCall, Turn};
use crate::output::{Accepted, Expects, Origin};

pub struct Ask<'a> {
    pub member: &'a Member,
    pub system: String,
    /// The conversation, ending with the question.
    pub turns: Vec<Turn>,
    /// The question without what was recalled for it, which is all that a handoff is told.
    pub question: Rc<str>,
    /// Beside the member's own, and in place of those with the same name.
    pub tools: &'a [Rc<Tool>],
    pub expects: Expects<'a>,
    pub retry: Policy,
    pub caching: bool,
    pub echo: Echo,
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

/// An [`Ask`] under way.
struct Dialogue<'a> {
    ask: Ask<'a>,
    scope: &'a Scope,
    connection: Connection<'a>,
    tools: Vec<&'a Tool>,
    /// How many turns it began with.
    asked: usize,
    /// Where the latest refused answer and its correction are.
    refused_at: Option<usize>,
}

impl<'a> Ask<'a> {
    pub async fn answer(mut self, scope: &'a Scope, tally: &mut Tally) -> Result<Exchange> {
        if self.expects.schema.is_some_and(|schema| schema.wire.is_none()) {
            self.system += "\n\nAnswer with one JSON value and nothing else.";
        }
        // A team's tokens are only a preview of its results, so a schema need not hide them.
        if !self.expects.guardrails.is_empty() || self.expects.schema.is_some() && tally.place.is_none() {
            self.echo = Echo::Nobody;
        }
        let connection = self.member.model.connect(&*scope.host).await?;
        let tools = self.offered_tools(scope).await?;
        let mut dialogue =
            Dialogue { scope, connection, tools, asked: self.turns.len(), refused_at: None, ask: self };
        let body = dialogue.encode()?;
        if dialogue.ask.caching {
            Box::pin(dialogue.hold_cached(body, tally)).await
        } else {
            dialogue.hold(body, tally).await
        }
    }

    async fn offered_tools(&self, scope: &Scope) -> Result<Vec<&'a Tool>> {
        let is_replaced = |tool: &Tool| self.tools.iter().any(|other| other.wire.name == tool.wire.name);
        let mut offered = Vec::new();
        for tool in self.member.tools.iter().filter(|tool| !is_replaced(tool)).chain(self.tools) {
            if tool.is_offered(scope, &self.question).await? {
                offered.push(&**tool);
            }
        }
        Ok(offered)
    }
}

impl<'a> Dialogue<'a> {
    async fn hold_cached(&mut self, body: Bytes, tally: &mut Tally) -> Result<Exchange> {
        let member = self.ask.member;
        let claim = match member.agent.cache.look_up(cache::key(&self.connection.identity(), &body)).await? {
            Lookup::Miss(claim) => Some(claim),
            // Two tasks can send the same request and still check the answer differently.
            Lookup::Hit(text) => {
                match self.ask.expects.accept(&*self.scope.host, &text, Origin::HandlerOrCache, true).await {
                    Ok(answer) => {
                        tally.cached = true;
                        return Ok(Exchange::of(answer));
                    }
                    Err(_) => None,
                }
            }
        };
        let outcome = self.hold(body, tally).await;
        if let Some(claim) = claim {
            // A hit goes through the guardrails like any answer, and must not be changed twice.
            let answer = outcome.as_ref().map(|exchange| &exchange.answer);
            claim.settle(answer.map(|answer| answer.unscreened.as_ref().unwrap_or(&answer.raw)));
        }
        outcome
    }

    /// A failure repeats only the request that failed, so no tool runs twice. All turns share the attempts.
    async fn hold(&mut self, mut body: Bytes, tally: &mut Tally) -> Result<Exchange> {
        let (mut attempt, mut rounds) = (1, 0);
        let mut checkpoint = tally.checkpoint;
        tally.attempts += 1;
        loop {
            let at = checkpoint.map(|checkpoint| checkpoint.with(["turn"]));
            let stored = replay::find::<CallingTurn>(self.scope, at)?;
            let is_new = stored.is_none();
            let Attempt { turn, echoed } = match stored {
                Some(turn) => Attempt { turn: Ok(turn.into_turn()), echoed: false },
                None => self.send(body.clone(), tally).await,
            };
            let error = match turn {
                Ok(Turn::Assistant { text, calls, raw }) if !calls.is_empty() => {
                    let turn = || serde_json::to_string(&CallingTurn::new(&text, &calls, raw.as_deref()));
                    replay::store(self.scope, at.filter(|_| is_new), turn)?;
                    tally.checkpoint = at;
                    if let Some(target) = self.handoff_among(&calls) {
                        let turns = &self.without_recall();
                        return Box::pin(chat::take_over(
                            target,
                            self.scope,
                            tally,
                            turns,
                            self.ask.expects,
                            self.ask.echo,
                        ))
                        .await;
                    }
                    rounds += 1;
                    self.check_rounds(rounds)?;
                    let results = Box::pin(tools::run_all(self.scope, &self.tools, &calls, tally)).await?;
                    checkpoint = at.map(|at| at.with(results.iter().map(|result| result.text.as_bytes())));
                    self.ask.turns.extend([Turn::Assistant { text, calls, raw }, Turn::Tool { results }]);
                    body = self.encode()?;
                    continue;
                }
                Ok(turn) => match self.judge(turn, attempt >= self.ask.retry.attempts).await {
                    Err(error) if error.code.is_rejected_answer() => {
                        body = self.encode()?;
                        error
                    }
                    outcome => return outcome,
                },
                Err(error) => error,
            };
            Box::pin(self.before_retry(attempt, error, echoed, tally)).await?;
            attempt += 1;
            tally.attempts += 1;
        }
    }

    async fn send(&self, body: Bytes, tally: &mut Tally) -> Attempt {
        let Self { scope, connection, ask, .. } = self;
        let (span, before) = (scope.next_span(), tally.usage);
        scope.emit(tally.place, || Event::Request {
            span,
            parent: tally.parent_span,
            agent: ask.member.agent.name.clone(),
            provider: connection.provider_name().into(),
            model: connection.model_name().into(),
        });
        let attempt = request::send(&ask.member.agent, scope, *connection, body, ask.echo, tally).await;
        scope.emit(tally.place, || Event::Response {
            span,
            usage: tally.usage.since(before),
            error: attempt.turn.as_ref().err().cloned(),
        });
        attempt
    }

    /// Ends the dialogue with `turn`, or adds it and the reason why it was refused.
    async fn judge(&mut self, turn: Turn, last_attempt: bool) -> Result<Exchange> {
        let Turn::Assistant { text, .. } = &turn else {
            return Err(Error::internal("a reply is not the model's"));
        };
        let verdict = self.ask.expects.accept(&*self.scope.host, text, Origin::Model, last_attempt).await;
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

    async fn before_retry(&self, attempt: u32, error: Error, echoed: bool, tally: &mut Tally) -> Result<()> {
        if echoed && self.ask.echo == Echo::Watcher {
            self.scope.host.notify(Note::DiscardText);
        }
        let may_help = error.code.is_transport() || error.code.is_rejected_answer();
        if !may_help || echoed && self.ask.echo == Echo::Consumer {
            return Err(error);
        }
        let retry = json!({ "attempt": attempt, "failure": error });
        self.ask.retry.pause(attempt, error.clone()).await?;
        self.scope.retrying(tally, &error);
        if let Some(callback) = self.ask.member.agent.on_retry {
            self.scope.host.call(callback, retry).await;
        }
        Ok(())
    }

    fn without_recall(&self) -> Vec<Turn> {
        let mut turns = self.ask.turns[..self.asked].to_vec();
        if let Some(Turn::User { text, .. }) = turns.last_mut() {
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
        let message = format!(
            "The model still calls tools after {most} rounds, with no answer. Raise {option} if it needs more."
        );
        Err(Error::new(Code::MaxRounds, message))
    }

    fn encode(&self) -> Result<Bytes> {
        let schema = self.ask.expects.schema.and_then(|schema| schema.wire.as_ref());
        let tools: Vec<_> = self.tools.iter().map(|tool| &tool.wire).collect();
        self.connection.encode(&Request {
            system: &self.ask.system,
            turns: &self.ask.turns,
            schema,
            tools: &tools,
        })
    }
}
