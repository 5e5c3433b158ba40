//! Which tools an answer had to do without, and how a resumed run tries them again.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::RunContext;
use super::approach::Autonomy;
use super::approval::Checkpoint;
use super::replay::{self, StoredTurn};
use super::tool_calls::{self, ToolOutcome};
use super::tools::{Action, Tool};
use crate::core::error::{Result, excerpt};
use crate::core::key::Key;
use crate::model::{ToolCall, Turn};

/// The calls that failed, and whose tool has not worked in any later turn.
#[derive(Default)]
pub struct ToolFailures(Vec<Failure>);

struct Failure {
    /// `None` for a tool that does not exist, which any working one makes up for.
    tool: Option<String>,
    at: Option<Checkpoint>,
    faults: Vec<String>,
}

impl ToolFailures {
    /// `at` is the turn that made the `calls`.
    pub fn add_turn(
        &mut self,
        tools: &[&Tool],
        at: Option<Checkpoint>,
        calls: &[ToolCall],
        outcomes: &[ToolOutcome],
    ) {
        for (call, _) in calls.iter().zip(outcomes).filter(|(_, outcome)| outcome.is_settled()) {
            self.0.retain(|failure| failure.tool.as_ref().is_some_and(|tool| *tool != call.name));
        }
        for (position, (call, outcome)) in calls.iter().zip(outcomes).enumerate() {
            let faults = match outcome {
                ToolOutcome::Ok(_) | ToolOutcome::Refused(_) => continue,
                ToolOutcome::Err(why) | ToolOutcome::Unfit(why) => {
                    vec![format!("The tool \"{}\" failed: {}", call.name, excerpt(why))]
                }
                ToolOutcome::Degraded { faults, .. } => faults.clone(),
            };
            let tool = tool_calls::find(tools, call).map(|_| call.name.clone());
            self.0.push(Failure {
                tool,
                at: at.map(|at| tool_calls::checkpoint(at, position, call)),
                faults,
            });
        }
    }

    pub fn faults(&self) -> impl DoubleEndedIterator<Item = &String> {
        self.0.iter().flat_map(|failure| &failure.faults)
    }
}

/// What a resumed tool loop does differently from a plain replay.
///
/// A tool that works this time leads the model down a new path. There it may well repeat the calls
/// that it made after the failure, and those that had worked must not act twice.
#[derive(Default)]
pub struct SecondTry {
    failed: HashSet<Key>,
    /// Of every path so far, less those that this one has come to.
    settled: Vec<SettledCall>,
}

#[derive(Deserialize, Serialize)]
struct SettledCall {
    name: String,
    arguments: serde_json::Value,
    outcome: ToolOutcome,
}

impl SecondTry {
    /// Reads the path that is stored from `start` on.
    pub fn plan(
        ctx: &RunContext,
        tools: &[&Tool],
        start: Checkpoint,
        autonomy: Option<Autonomy>,
    ) -> Result<Self> {
        let list_at = Some(start.with(["settled"]));
        let mut plan = Self { settled: replay::find(ctx, list_at)?.unwrap_or_default(), ..Self::default() };
        let (mut failures, mut on_path, mut checkpoint) = (ToolFailures::default(), Vec::new(), start);
        loop {
            let at = replay::turn_after(checkpoint);
            let calls = match replay::find(ctx, Some(at))?.map(StoredTurn::into_turn) {
                Some(Turn::Assistant { calls, .. }) if !calls.is_empty() => calls,
                _ => break,
            };
            let stored = calls.iter().enumerate().map(|(position, call)| {
                replay::find::<ToolOutcome>(ctx, Some(tool_calls::checkpoint(at, position, call)))
            });
            let stored = stored.collect::<Result<Vec<_>>>()?;
            for (call, outcome) in calls.iter().zip(&stored) {
                match outcome {
                    Some(outcome) if outcome.is_settled() => {
                        plan.take_settled(call);
                        let (name, arguments) = (call.name.clone(), arguments_of(call));
                        on_path.push(SettledCall { name, arguments, outcome: outcome.clone() });
                    }
                    // A decision on this call would be void on any other path.
                    None if tool_calls::find(tools, call)
                        .is_some_and(|tool| may_wait_for_approval(tool, autonomy)) =>
                    {
                        failures = ToolFailures::default()
                    }
                    _ => {}
                }
            }
            let Some(outcomes) = stored.into_iter().collect::<Option<Vec<_>>>() else { break };
            failures.add_turn(tools, Some(at), &calls, &outcomes);
            checkpoint = replay::after_results(at, &outcomes);
        }
        // What failed in this very call has had its try.
        let failed = failures.0.iter().filter_map(|failure| failure.at);
        plan.failed = failed.filter(|&at| !ctx.recent_steps.has(at)).map(|at| at.key).collect();
        plan.settled.splice(..0, on_path);
        if !plan.failed.is_empty() && !plan.settled.is_empty() {
            replay::store(ctx, list_at, &plan.settled)?;
        }
        Ok(plan)
    }

    /// For the stage at `place`, which now begins at `start`. If an earlier stage has ended otherwise than
    /// before, this one is on a new path, and takes along the calls that had worked on the last.
    pub fn carry_over(ctx: &RunContext, place: Checkpoint, start: Checkpoint) -> Result<()> {
        match replay::find::<Key>(ctx, Some(place))? {
            Some(key) if key == start.key => return Ok(()),
            Some(key) => {
                let last = Self::plan(ctx, &[], Checkpoint { key, ..start }, None)?;
                replay::store(ctx, Some(start.with(["settled"])), &last.settled)?;
            }
            None => {}
        }
        replay::store(ctx, Some(place), &start.key)
    }

    pub fn covers(&self, at: Option<Checkpoint>) -> bool {
        at.is_some_and(|at| self.failed.contains(&at.key))
    }

    /// How the same call ended on an earlier path, once for each time that it was made.
    pub fn take_settled(&mut self, call: &ToolCall) -> Option<ToolOutcome> {
        let is_same = |known: &SettledCall| known.name == call.name && known.arguments == arguments_of(call);
        self.settled.iter().position(is_same).map(|position| self.settled.remove(position).outcome)
    }
}

/// As a value, since a model may write the same arguments with other spacing or in another order.
pub fn arguments_of(call: &ToolCall) -> serde_json::Value {
    serde_json::from_str(&call.arguments).unwrap_or_else(|_| call.arguments.as_str().into())
}

fn may_wait_for_approval(tool: &Tool, autonomy: Option<Autonomy>) -> bool {
    match &tool.action {
        Action::Run { approval, .. } => *approval || autonomy.is_some_and(Autonomy::asks_first),
        Action::Delegate(member) | Action::Handoff { target: member, .. } => {
            let autonomy = Autonomy::stricter(autonomy, member.approach.autonomy);
            member.tools.iter().any(|tool| may_wait_for_approval(tool, autonomy))
        }
    }
}
