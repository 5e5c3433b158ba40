//! Finds the names in a team's slots, conditions and lists that stand for results, and what they make each task wait for.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::graph::{Node, Process, dependencies_first};
use super::plan::Plan;
use super::scheduler::Flow;
use crate::core::error::{Error, Result};
use crate::core::ids::TaskId;
use crate::io::rows::same_name;
use crate::task::{Context, Earlier, Reference, Task};

/// The field that stands for a result's text, unless its schema has one of that name.
pub const TEXT: &str = "output";

/// What a task can name: the tasks of its team, and then those of each team that its own runs in.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub tasks: &'a [Task],
    pub positions: &'a HashMap<String, usize>,
    /// The position of the task that does the naming, or whose team does.
    pub at: usize,
    pub variables: &'a HashSet<String>,
    pub is_routed: bool,
    pub is_parallel: bool,
    pub outer: Option<&'a Scope<'a>>,
}

impl Scope<'_> {
    /// Those of the task at hand.
    pub fn references(&self) -> Result<Vec<Reference>> {
        let mut references: Vec<Reference> = Vec::new();
        for name in self.tasks[self.at].names().filter(|name| name.contains('.')) {
            if references.iter().all(|known| known.name != *name) {
                references.extend(self.resolve(&name, true)?);
            }
        }
        Ok(references)
    }

    fn resolve(&self, name: &str, is_own_team: bool) -> Result<Option<Reference>> {
        let splits = || name.match_indices('.').map(|(dot, _)| (&name[..dot], &name[dot + 1..]));
        let is_of_item = self.tasks[self.at].looping.as_ref().is_some_and(|own| own.field(name).is_some());
        if is_of_item
            || self.variables.contains(name)
            || splits().any(|(first, _)| self.variables.contains(first))
        {
            return Ok(None);
        }
        let Some((at, path)) =
            splits().filter_map(|(task, path)| Some((*self.positions.get(task)?, path))).next_back()
        else {
            return self.outer.map_or(Ok(None), |outer| outer.resolve(name, false));
        };
        let task = &self.tasks[at];
        let declared = declares(task, path);
        let field = (path != TEXT || declared == Ok(true)).then(|| path.to_owned());
        let is_declared = field.is_none() || declared == Ok(true);
        // Only a cycle leads back from a later task. In a sequence the name must be a variable's.
        let can_come_first =
            at < self.at || self.is_routed && is_own_team || self.is_parallel && is_declared && at != self.at;
        match declared {
            Err(_) if field.is_some() && at >= self.at => Ok(None),
            Err(fields) if field.is_some() => {
                let (task, fields) = (&task.own_name, fields.join(", "));
                Err(Error::option(format!(
                    "\"{task}\" has no field for {{{{{name}}}}}. It has {TEXT}, {fields}."
                )))
            }
            _ => {
                Ok(can_come_first.then(|| Reference { name: name.into(), task: task.id, field, is_declared }))
            }
        }
    }
}

/// Whether the task's results are known to have a value at `path`. If they are known not to, the fields that they have there.
pub fn declares(task: &Task, path: &str) -> std::result::Result<bool, Vec<String>> {
    if let Some(team) = &task.team {
        let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
        let steps = team.steps();
        return match steps.iter().find(|step| *step.own_name == *path || *step.own_name == *name) {
            Some(step) => {
                rest.filter(|_| *step.own_name != *path).map_or(Ok(true), |rest| declares(step, rest))
            }
            None => Err(steps.iter().map(|step| step.own_name.to_string()).collect()),
        };
    }
    task.declared_fields().map_or(Ok(false), |fields| has_path(fields, path))
}

fn has_path(fields: &serde_json::Map<String, Value>, path: &str) -> std::result::Result<bool, Vec<String>> {
    let find = |name| fields.iter().find(|(known, _)| same_name(known, name)).map(|(_, schema)| schema);
    match path.split_once('.').and_then(|(first, rest)| Some((find(first)?, rest))) {
        _ if find(path).is_some() => Ok(true),
        Some((schema, rest)) => {
            schema["properties"].as_object().map_or(Ok(true), |inner| has_path(inner, rest))
        }
        None => Err(fields.keys().cloned().collect()),
    }
}

/// Makes each task depend on those of its team that it names.
pub fn add_dependencies(tasks: &[Task], nodes: &mut [Node], listed: &[usize], is_routed: bool) {
    let first = tasks.first().map_or(0, |task| task.id.0);
    let mut edges = Vec::new();
    for (at, task) in tasks.iter().enumerate() {
        for Reference { task: named, is_declared, .. } in &task.references {
            let Some(named) = named.0.checked_sub(first) else { continue };
            // In a routed team, a dependency that is not reached makes its dependant skipped.
            let is_needed = !is_routed || *is_declared && named < at;
            edges.extend(is_needed.then_some((at, named)));
        }
    }
    // Those on earlier tasks can only close a cycle with a `dependsOn` that points ahead.
    let is_in_order = nodes.iter().enumerate().all(|(at, node)| node.dependencies.iter().all(|&on| on < at));
    edges.sort_by_key(|&(at, named)| named > at);
    for (at, named) in edges {
        if nodes[at].dependencies.contains(&named) {
            continue;
        }
        // First, since in a parallel team the last dependency gives the previous result.
        nodes[at].dependencies.insert(0, named);
        if (named < at && is_in_order) || dependencies_first(nodes, listed).is_ok() {
            nodes[at].only_named.push(named);
        } else {
            nodes[at].dependencies.remove(0);
        }
    }
}

impl Plan {
    /// Adds the results that `task` names to its context, for its slots alone. `latest` finds those of this team.
    pub fn add_named(
        &self,
        task: &Task,
        context: &mut Context,
        outer: Option<&Context>,
        latest: impl Fn(TaskId) -> Option<Earlier>,
    ) {
        let node = self.node(task.id);
        let is_parallel =
            matches!(&self.flow, Flow::Fixed(sequence) if sequence.process == Process::Parallel);
        for earlier in context.earlier.iter_mut().filter(|_| !node.retain_full_context) {
            let is_only_named = self.position(earlier.task).is_some_and(|at| node.only_named.contains(&at));
            context
                .previous
                .take_if(|previous| is_parallel && is_only_named && *previous == earlier.task_run);
            earlier.only_if_quoted |= is_only_named && Some(earlier.task_run) != context.previous;
        }
        for &Reference { task: named, .. } in &task.references {
            let of_outer = || outer?.earlier.iter().rfind(|earlier| earlier.task == named).cloned();
            if let Some(found) = latest(named).or_else(of_outer)
                && context.earlier.iter().all(|earlier| earlier.task_run != found.task_run)
            {
                context.earlier.push(Earlier { only_if_quoted: true, ..found });
            }
        }
    }
}
