//! Stores the steps of a tool loop, so that a resumed run repeats neither a paid turn nor a tool.

use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Scope;
use super::approval::Checkpoint;
use crate::error::{Error, Result};
use crate::model::{ToolCall, Turn};

pub fn find<T: DeserializeOwned>(scope: &Scope, at: Option<Checkpoint>) -> Result<Option<T>> {
    let (Some(journal), Some(at)) = (&scope.journal, at) else { return Ok(None) };
    journal.find(at.key)?.map(|found| serde_json::from_str(&found.text).map_err(Error::internal)).transpose()
}

pub fn store(
    scope: &Scope,
    at: Option<Checkpoint>,
    step: impl FnOnce() -> serde_json::Result<String>,
) -> Result<()> {
    if let (Some(journal), Some(at)) = (&scope.journal, at) {
        journal.put(at.key, step().map_err(Error::internal)?);
    }
    Ok(())
}

/// A turn in which the model called tools.
#[derive(Deserialize, Serialize)]
pub struct CallingTurn {
    text: Rc<str>,
    /// Each call's id, name and arguments.
    calls: Vec<[String; 3]>,
    raw: Option<Box<RawValue>>,
}

impl CallingTurn {
    pub fn new(text: &Rc<str>, calls: &[ToolCall], raw: Option<&RawValue>) -> Self {
        let calls = calls.iter().map(|call| [call.id.clone(), call.name.clone(), call.arguments.clone()]);
        Self { text: text.clone(), calls: calls.collect(), raw: raw.map(RawValue::to_owned) }
    }

    pub fn into_turn(self) -> Turn {
        let calls = self.calls.into_iter().map(|[id, name, arguments]| ToolCall { id, name, arguments });
        Turn::Assistant { text: self.text, calls: calls.collect(), raw: self.raw.map(Rc::from) }
    }
}
