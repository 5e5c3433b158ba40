//! Stores the steps of a tool loop, so that a resumed run repeats neither a paid turn nor a tool.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Scope;
use super::approval::Checkpoint;
use crate::error::{Error, Result};
use crate::host::Place;
use crate::model::{ToolCall, Turn};
use crate::store::journal::Key;

/// The steps of the units under way. The journal finds only those of earlier calls, but a loop's item
/// starts over within this one after an outage.
#[derive(Default)]
pub struct RecentSteps(RefCell<HashMap<UnitId, Vec<(Key, String)>>>);

/// A visit and an item.
type UnitId = (usize, Option<usize>);

impl RecentSteps {
    pub fn forget(&self, place: Place) {
        self.0.borrow_mut().remove(&(place.visit, place.item));
    }

    fn find(&self, Checkpoint { key, place }: Checkpoint) -> Option<String> {
        let units = self.0.borrow();
        let (_, text) = units.get(&(place.visit, place.item))?.iter().find(|(known, _)| *known == key)?;
        Some(text.clone())
    }

    fn add(&self, Checkpoint { key, place }: Checkpoint, text: String) {
        self.0.borrow_mut().entry((place.visit, place.item)).or_default().push((key, text));
    }
}

pub fn find<T: DeserializeOwned>(scope: &Scope, at: Option<Checkpoint>) -> Result<Option<T>> {
    let (Some(journal), Some(at)) = (&scope.journal, at) else { return Ok(None) };
    let text = scope.recent_steps.find(at).or(journal.find(at.key)?.map(|found| found.text));
    text.map(|text| serde_json::from_str(&text).map_err(Error::internal)).transpose()
}

pub fn store(
    scope: &Scope,
    at: Option<Checkpoint>,
    step: impl FnOnce() -> serde_json::Result<String>,
) -> Result<()> {
    if let (Some(journal), Some(at)) = (&scope.journal, at) {
        let text = step().map_err(Error::internal)?;
        scope.recent_steps.add(at, text.clone());
        journal.put(at.key, text, at.place.item);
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
