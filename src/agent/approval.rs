//! A person's yes, no or edit, which arrives in a later call of the same run.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::Scope;
use crate::error::{Code, Error, Result};
use crate::host::{Note, Place};
use crate::store::journal::{Journal, Key};

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", rename = "WireDecision"))]
pub enum Decision {
    Yes,
    /// With the reason.
    No(String),
    Edit(String),
}

/// What a person is asked to decide.
pub struct Question<'a> {
    /// `input`, `result` or `tool`.
    pub kind: &'static str,
    pub tool: Option<&'a str>,
    pub text: &'a str,
}

/// Where a unit stands in its run's journal.
#[derive(Clone, Copy)]
pub struct Checkpoint {
    pub key: Key,
    pub place: Place,
}

impl Checkpoint {
    pub fn with<Part: AsRef<[u8]>>(self, parts: impl IntoIterator<Item = Part>) -> Self {
        Self { key: self.key.with(parts), ..self }
    }
}

/// The decisions that came with this call.
#[derive(Default)]
pub struct Decisions(HashMap<String, Decision>);

const UNDECIDED: &str = "null";

impl Decisions {
    /// Stores them at once, so that a crash does not lose them. One already stored stands: it may have been acted on.
    pub fn store(journal: &Journal, mut given: HashMap<String, Decision>) -> Result<Self> {
        let mut decided = Vec::new();
        for id in given.keys() {
            let unknown =
                || Error::option(format!("approvals names \"{id}\", which this run has not asked for."));
            if journal.find(journal.root.with([id]))?.ok_or_else(unknown)?.text != UNDECIDED {
                decided.push(id.clone());
            }
        }
        given.retain(|id, _| !decided.contains(id));
        for (id, decision) in &given {
            journal.put(journal.root.with([id]), serde_json::to_string(decision).map_err(Error::internal)?);
        }
        Ok(Self(given))
    }
}

/// The decision on `question`. Until there is one, it is reported and the unit waits.
pub fn decide(scope: &Scope, checkpoint: Option<Checkpoint>, question: Question) -> Result<Decision> {
    let (Some(journal), Some(checkpoint)) = (&scope.journal, checkpoint) else {
        return Err(Error::option(
            "needsApproval works only in a team's run with a runId, which can pause and resume.",
        ));
    };
    let id = checkpoint.key.with([question.kind, question.text]).to_string();
    let key = journal.root.with([&id]);
    let stored = journal.find(key)?;
    let given = scope.decisions.0.get(&id).cloned();
    if let Some(decision) = given.or_else(|| serde_json::from_str(&stored.as_ref()?.text).ok()) {
        return Ok(decision);
    }
    if stored.is_none() {
        journal.put(key, UNDECIDED.into());
    }
    let message = format!(
        "It waits for approval \"{id}\". Run again with the same runId, and a decision in approvals."
    );
    let Question { kind, tool, text } = question;
    scope.host.notify(Note::Approval {
        id,
        place: checkpoint.place,
        kind,
        tool: tool.map(Into::into),
        text: text.into(),
    });
    Err(Error::new(Code::AwaitingApproval, message))
}

pub fn refusal(reason: &str) -> String {
    format!("A person refused it{}{reason}", if reason.is_empty() { "." } else { ": " })
}
