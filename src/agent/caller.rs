//! Whom a run is for. What was cached or stored for one user is never served to another.

use serde::Deserialize;

use super::RunContext;
use crate::core::error::{Error, Result};
use crate::core::key::Key;
use crate::store::journal::Journal;

/// A call's `sessionId` and `context`, its own or those of the run that it was made in.
#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct CallerSpec {
    session_id: Option<String>,
    /// Stands for the `context` of one call. The value itself never comes here.
    context_id: Option<String>,
}

impl RunContext {
    pub fn session_id(&self) -> Option<&str> {
        self.link.caller.get()?.session_id.as_deref()
    }

    fn context_id(&self) -> Option<&str> {
        self.link.caller.get()?.context_id.as_deref()
    }

    /// Its tools act for someone, and no `sessionId` says for whom.
    pub fn is_for_unknown_user(&self) -> bool {
        self.context_id().is_some() && self.session_id().is_none()
    }

    /// `name` within the run's session. With no session it is unchanged, as stored keys need.
    pub fn in_session(&self, name: String) -> String {
        self.session_id().map_or_else(|| name.clone(), |id| Key::ROOT.with([&*name, id]).to_string())
    }

    /// The part of an agent's cache that a request to `address` belongs in. Tools may answer by the context.
    pub(super) fn cache_scope(&self, address: String, has_tools: bool) -> String {
        let scope = self.in_session(address);
        match self.context_id().filter(|_| has_tools) {
            Some(context) => Key::ROOT.with([&*scope, context]).to_string(),
            None => scope,
        }
    }

    /// What a nested call's `request` is stored under in `outer`. Only a session says whom a context is for, so
    /// what tools did with a context that has no session of its own is never found again.
    pub(super) fn key_in(&self, outer: &Self, request: Key, has_tools: bool) -> Key {
        match (self.session_id(), self.context_id()) {
            (Some(session), _) if Some(session) != outer.session_id() => request.with(["session", session]),
            (_, Some(context)) if has_tools && Some(context) != outer.context_id() => request.with([context]),
            _ => request,
        }
    }

    /// A stored run belongs to the session that began it, or to none.
    pub fn claim(&self, journal: &Journal) -> Result<()> {
        let (key, own) =
            (journal.root.with(["session"]), self.session_id().map(|id| journal.root.with([id])));
        let (own, owner) = (own.map(String::from), journal.find(key)?.map(|found| found.text));
        let why = match (own, owner) {
            (own, owner) if own == owner => return Ok(()),
            (Some(own), None) if journal.file().is_some_and(|file| file.is_new()) => {
                journal.put(key, own, None);
                return Ok(());
            }
            (_, None) => "with no sessionId",
            (None, _) => "with a sessionId, and this call has none",
            _ => "with another sessionId",
        };
        Err(Error::option(format!(
            "The run with this runId was begun {why}. Resume it as it was begun, or use another runId."
        )))
    }
}
