//! Gets one acceptable answer from a model: cache, then attempts, each one checked.

use std::cell::Cell;

use bytes::Bytes;

use super::cache::{self, Lookup};
use super::retry::Policy;
use super::{Agent, Scope};
use crate::error::{Code, Result};
use crate::host::{Note, Usage};
use crate::model::{Connection, Model, Request, Turn};
use crate::output::{Accepted, Expects, Origin};

pub struct Ask<'a> {
    pub agent: &'a Agent,
    pub model: &'a Model,
    pub system: String,
    pub turns: Vec<Turn>,
    pub expects: Expects<'a>,
    pub retry: Policy,
    pub caching: bool,
    /// Someone is reading the answer as it is written.
    pub echo: bool,
}

/// What an answer cost, whether or not one came.
#[derive(Default)]
pub struct Tally {
    pub attempts: u32,
    pub cached: bool,
    pub usage: Usage,
}

impl Ask<'_> {
    pub async fn answer(mut self, scope: &Scope, tally: &mut Tally) -> Result<Accepted> {
        if self.expects.schema.is_some_and(|schema| schema.wire.is_none()) {
            self.system += "\n\nAnswer with one JSON value and nothing else.";
        }
        let connection = self.model.connect(&*scope.host).await?;
        let body = self.encode(connection)?;
        let mut claim = None;
        if self.caching {
            match self.agent.cache.look_up(cache::key(&connection.identity(), &body)).await? {
                Lookup::Miss(miss) => claim = Some(miss),
                // Two tasks can send the same request and still check the answer differently.
                Lookup::Hit(text) => {
                    if let Ok(accepted) =
                        self.expects.accept(&*scope.host, &text, Origin::HandlerOrCache, true).await
                    {
                        tally.cached = true;
                        return Ok(accepted);
                    }
                }
            }
        }
        let outcome = self.attempt_until_accepted(scope, connection, body, tally).await;
        if let Some(claim) = claim {
            claim.settle(outcome.as_ref().map(|accepted| &accepted.raw));
        }
        outcome
    }

    async fn attempt_until_accepted(
        &mut self,
        scope: &Scope,
        connection: Connection<'_>,
        mut body: Bytes,
        tally: &mut Tally,
    ) -> Result<Accepted> {
        let asked = self.turns.len();
        let echoed = Cell::new(false);
        let echo = |text| {
            echoed.set(true);
            scope.host.notify(Note::Text { text });
        };
        let mut made = 0;
        loop {
            made += 1;
            tally.attempts += 1;
            scope.spend(tally, Usage::ONE_REQUEST);
            let reply = connection.send(&*scope.host, body.clone(), self.echo.then_some(&echo)).await;
            let error = match reply
                .inspect(|reply| scope.spend(tally, reply.usage))
                .and_then(|r| r.into_turn())
            {
                Err(error) => error,
                Ok(Turn::Tool { .. }) => crate::error::Error::internal("a reply is not a turn of the model"),
                Ok(Turn::User { text, .. } | Turn::Assistant { text, .. }) => match self
                    .expects
                    .accept(&*scope.host, &text, Origin::Model, made >= self.retry.attempts)
                    .await
                {
                    Err(error) if error.code == Code::InvalidOutput => {
                        let correction =
                            Turn::user(format!("{}\nAnswer again, with that corrected.", error.message));
                        self.turns.truncate(asked);
                        self.turns.extend([Turn::assistant(text), correction]);
                        body = self.encode(connection)?;
                        error
                    }
                    outcome => return outcome,
                },
            };
            if echoed.take() {
                scope.host.notify(Note::DiscardText);
            }
            if !error.code.is_transport() && !error.code.is_rejected_answer() {
                return Err(error);
            }
            self.retry.pause(made, error).await?;
        }
    }

    fn encode(&self, connection: Connection) -> Result<Bytes> {
        let schema = self.expects.schema.and_then(|schema| schema.wire.as_ref());
        connection.encode(&Request { system: &self.system, turns: &self.turns, schema, tools: &[] })
    }
}
