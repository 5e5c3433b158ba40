//! A person's yes, no or edit, which arrives in a later call of the same run.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::RunContext;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::host::{HostRequest, RemoteRequest, WorkId};
use crate::store::journal::Journal;

#[derive(Clone, Deserialize, Serialize, PartialEq)]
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
    /// `input`, `result`, `tool` or `plan`.
    pub kind: &'static str,
    pub tool: Option<&'a str>,
    pub text: &'a str,
}

/// Where a work item stands in its run's journal.
#[derive(Clone, Copy)]
pub struct Checkpoint {
    pub key: Key,
    pub work_id: WorkId,
}

impl Checkpoint {
    pub fn with<Part: AsRef<[u8]>>(self, parts: impl IntoIterator<Item = Part>) -> Self {
        Self { key: self.key.with(parts), ..self }
    }
}

/// The decisions that came with this call.
#[derive(Default)]
pub struct Decisions(pub HashMap<String, Decision>);

const UNDECIDED: &str = "null";
const FINAL: &str = "final";

impl Decisions {
    /// Stores them at once, so that a crash does not lose them. Each replaces an earlier one that is not final.
    pub fn store(journal: &Journal, given: HashMap<String, Decision>) -> Result<Self> {
        let mut changed = Vec::new();
        for (id, decision) in &given {
            let refuse = |why: &str| Error::option(format!("approvals names \"{id}\", {why}."));
            let key = journal.root.with([id]);
            let stored = journal.find(key)?.ok_or_else(|| refuse("which this run has not asked for"))?;
            if serde_json::from_str(&stored.text).ok().as_ref() == Some(decision) {
                continue;
            }
            if journal.find(key.with([FINAL]))?.is_some() {
                return Err(refuse("which was decided otherwise, and the run has acted on that"));
            }
            changed.push((key, serde_json::to_string(decision).map_err(Error::internal)?));
        }
        changed.into_iter().for_each(|(key, decision)| journal.put(key, decision, None));
        Ok(Self(given))
    }
}

/// A question at one point of one run.
pub struct Request<'a> {
    ctx: &'a RunContext,
    journal: &'a Journal,
    question: Question<'a>,
    work_id: WorkId,
    id: String,
    key: Key,
}

impl<'a> Request<'a> {
    pub fn new(ctx: &'a RunContext, checkpoint: Option<Checkpoint>, question: Question<'a>) -> Result<Self> {
        let (Some(journal), Some(Checkpoint { key, work_id })) = (ctx.lasting_journal(), checkpoint) else {
            return Err(cannot_pause("needsApproval"));
        };
        let id = key.with([question.kind, question.text]).to_string();
        Ok(Self { ctx, journal, question, work_id, key: journal.root.with([&id]), id })
    }

    /// Until there is one, the question is reported and the work item waits.
    pub fn decision(&self) -> Result<Decision> {
        let stored = self.journal.find(self.key)?;
        let given = self.ctx.decisions.0.get(&self.id).cloned();
        if let Some(decision) = given.or_else(|| serde_json::from_str(&stored.as_ref()?.text).ok()) {
            return Ok(decision);
        }
        if stored.is_none() {
            self.journal.put(self.key, UNDECIDED.into(), Some(self.work_id));
        }
        Err(self.ask())
    }

    pub fn ask_again(&self, fault_of_edit: &str) -> Error {
        self.ask().within(format_args!("The edit cannot be used ({})", fault_of_edit.trim_end_matches('.')))
    }

    /// Whether an earlier call has acted on the decision.
    pub fn is_final(&self) -> Result<bool> {
        Ok(self.journal.find(self.key.with([FINAL]))?.is_some())
    }

    /// Notes that the run has acted on the decision, and says whether an earlier call had done so.
    pub fn make_final(&self) -> Result<bool> {
        let was_final = self.is_final()?;
        if !was_final {
            self.journal.put(self.key.with([FINAL]), String::new(), Some(self.work_id));
        }
        // A client takes the next decisions, and has no journal to ask.
        if self.ctx.is_shared {
            self.ctx.host.notify(RemoteRequest::Acted { id: self.id.clone() }.into());
        }
        Ok(was_final)
    }

    fn ask(&self) -> Error {
        let Self { id, work_id, question: Question { kind, tool, text }, .. } = self;
        let (tool, text) = (tool.map(Into::into), (*text).into());
        self.ctx.host.notify(HostRequest::Approval { id: id.clone(), work_id: *work_id, kind, tool, text });
        let message = format!(
            "It waits for approval \"{id}\". Run again with the same runId, and a decision in approvals."
        );
        Error::new(Code::AwaitingApproval, message)
    }
}

pub fn cannot_pause(option: &str) -> Error {
    Error::option(format!("{option} works only in a team's run with a runId, which can pause and resume."))
}

pub fn refusal(reason: &str) -> String {
    format!("A person refused it{}{reason}", if reason.is_empty() { "." } else { ": " })
}
