//! Gives a stored turn in place of a paid one, and stores a new turn before its tools run.

use super::{Layer, ModelCall};
use crate::agent::replay::{self, StoredTurn};
use crate::core::error::Result;
use crate::model::Turn;

pub struct Stored<Next>(pub Option<StoredTurn>, pub Next);

impl<Next: Layer<Output = Turn>> Layer for Stored<Next> {
    type Output = Turn;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Turn> {
        if let Some(stored) = &self.0 {
            return Ok(stored.clone().into_turn());
        }
        let turn = self.1.send(call).await?;
        if let (Some(at), Turn::Assistant { text, calls, raw, findings }) = (call.stats.checkpoint, &turn)
            && (!calls.is_empty() || turn.is_paused())
        {
            replay::store(call.ctx, Some(at), &StoredTurn::new(text, calls, raw.as_deref()).with(findings))?;
        }
        Ok(turn)
    }
}
