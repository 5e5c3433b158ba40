//! One request to the model, within the agent's limits and counted against the run.

use std::cell::Cell;

use bytes::Bytes;
use serde::Deserialize;

use super::{Agent, Scope, Tally};
use crate::background;
use crate::error::{Error, Result};
use crate::host::{Note, Usage};
use crate::model::{Connection, Turn};

/// Who reads an answer as it is written.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum Echo {
    Nobody,
    /// Someone who can be told to disregard what they have read.
    Watcher,
    /// A program, from which text cannot be taken back.
    Consumer,
}

pub struct Attempt {
    pub turn: Result<Turn>,
    /// Some of its text has gone to the reader.
    pub echoed: bool,
}

pub async fn send(
    agent: &Agent,
    scope: &Scope,
    connection: Connection<'_>,
    body: Bytes,
    echo: Echo,
    tally: &mut Tally,
) -> Attempt {
    let (echoed, place) = (Cell::new(false), tally.place);
    let on_text = |text: String| {
        if !text.is_empty() {
            echoed.set(true);
            scope.host.notify(Note::Text { place, text });
        }
    };
    let turn = async {
        let _permit = match &agent.permits {
            Some(permits) => Some(background::wait(permits.acquire()).await.map_err(Error::internal)?),
            None => None,
        };
        let reservation = match &scope.budget {
            Some(budget) => {
                Some(budget.reserve(connection.model_name(), body.len(), connection.max_tokens()).await?)
            }
            None => None,
        };
        scope.spend(tally, Usage::ONE_REQUEST);
        let reply = connection.send(&*scope.host, body, (echo != Echo::Nobody).then_some(&on_text)).await?;
        scope.spend(tally, reply.usage);
        if let Some(reservation) = reservation {
            reservation.settle(reply.usage, reply.text.len());
        }
        reply.into_turn()
    }
    .await;
    Attempt { turn, echoed: echoed.get() }
}
