//! Whether a model's tool calls are only reported, approved one by one or run, and when it is going in circles.

use std::collections::HashSet;

use serde::Deserialize;

use crate::agent::tool_calls::ToolOutcome;
use crate::agent::tool_failures::arguments_of;
use crate::core::error::{Code, Error, Result, SuggestedCall, excerpt};
use crate::core::key::Key;
use crate::host::Callback;
use crate::model::ToolCall;

const DEFAULT_REPEATS: u32 = 3;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(
    test,
    derive(ts_rs::TS),
    ts(export, export_to = "wire.ts", optional_fields, rename = "AutonomySpec")
)]
pub struct Autonomy {
    mode: Mode,
    max_repeats: Option<u32>,
    /// Says yes or no to a call at once, in place of a pause.
    pub approve: Option<Callback<SuggestedCall, bool>>,
}

/// The strictest comes first.
#[derive(Clone, Copy, Deserialize, PartialEq, PartialOrd)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", rename = "AutonomyMode"))]
enum Mode {
    Suggest,
    AutoEdit,
    FullAuto,
}

impl Autonomy {
    /// Work that is passed on to another agent gains no freedom by that.
    pub fn stricter(outer: Option<Self>, own: Option<Self>) -> Option<Self> {
        match outer.zip(own) {
            Some((outer, own)) if outer.mode <= own.mode && outer.mode != Mode::FullAuto => Some(outer),
            _ => own.or(outer),
        }
    }

    pub fn only_suggests(self) -> bool {
        self.mode == Mode::Suggest
    }

    /// Refuses what would run with no chance to hold it back.
    pub fn check_provider_search(self) -> Result<()> {
        let mode = match self.mode {
            Mode::Suggest => "suggest",
            Mode::AutoEdit => "auto_edit",
            Mode::FullAuto => return Ok(()),
        };
        Err(Error::option(format!(
            "web: a provider searches within the request, so autonomy '{mode}' cannot hold that back. Give your own function as web: {{ search }}, or use 'full_auto' and needsApproval on the tools that must wait."
        )))
    }

    pub fn asks_first(self) -> bool {
        self.mode == Mode::AutoEdit
    }
}

impl From<&ToolCall> for SuggestedCall {
    fn from(call: &ToolCall) -> Self {
        Self { tool: call.name.clone(), arguments: call.arguments.clone() }
    }
}

fn written(call: &ToolCall) -> String {
    format!("{}({})", call.name, excerpt(&call.arguments))
}

/// The work is not done, so the calls are reported as its failure.
pub fn suggest(calls: &[ToolCall]) -> Error {
    let list = calls.iter().map(written).collect::<Vec<_>>().join(", ");
    let message = format!("autonomy is 'suggest', so no tool was run. The model would call {list}.");
    let suggested = Some(Box::new(calls.iter().map(SuggestedCall::from).collect()));
    Error { suggested, ..Error::new(Code::CallsSuggested, message) }
}

/// Counts the rounds of tools in a row that brought nothing new.
#[derive(Default)]
pub struct Repeats {
    seen: HashSet<Key>,
    in_a_row: u32,
}

impl Repeats {
    /// Without `autonomy` nothing is counted, since a tool that polls repeats itself by design.
    pub fn check(
        &mut self,
        autonomy: Option<Autonomy>,
        calls: &[ToolCall],
        outcomes: &[ToolOutcome],
    ) -> Result<()> {
        let Some(autonomy) = autonomy else { return Ok(()) };
        let known = self.seen.len();
        self.seen.extend(calls.iter().zip(outcomes).map(|(call, outcome)| {
            let mut arguments = arguments_of(call);
            arguments.sort_all_objects();
            Key::ROOT.with([&*call.name, &arguments.to_string(), &outcome.text()])
        }));
        self.in_a_row = if self.seen.len() > known { 1 } else { self.in_a_row + 1 };
        let is_stuck = self.in_a_row >= autonomy.max_repeats.unwrap_or(DEFAULT_REPEATS);
        let Some((call, outcome)) = calls.first().zip(outcomes.first()).filter(|_| is_stuck) else {
            return Ok(());
        };
        let message = format!(
            "The model keeps calling {} with the same result, and was stopped after {} rounds. If the tool is meant to be polled, raise autonomy.maxRepeats. The result: {}",
            written(call),
            self.in_a_row,
            excerpt(&outcome.text())
        );
        Err(Error::new(Code::RepeatedCall, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The round at which these calls and results are stopped.
    fn stopped_at(rounds: &[(&str, &str)]) -> Option<usize> {
        let autonomy = Some(Autonomy { mode: Mode::FullAuto, max_repeats: None, approve: None });
        let mut repeats = Repeats::default();
        rounds.iter().position(|&(arguments, result)| {
            let call = ToolCall { arguments: arguments.into(), ..ToolCall::default() };
            repeats.check(autonomy, &[call], &[ToolOutcome::Ok(result.into())]).is_err()
        })
    }

    #[test]
    fn only_rounds_with_nothing_new_count() {
        let (one, other) = ((r#"{"a":1,"b":2}"#, "x"), ("{}", "x"));
        assert_eq!(stopped_at(&[one, (r#"{ "b": 2, "a": 1 }"#, "x"), one]), Some(2));
        assert_eq!(stopped_at(&[one, other, one, other]), Some(3));
        assert_eq!(stopped_at(&[one, one, other, one, ("{}", "y"), one]), None);
    }
}
