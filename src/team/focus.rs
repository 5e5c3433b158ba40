//! Narrows a plan for an evaluation: one task, its variants beside it, and only what they need.

use std::rc::Rc;

use serde::Deserialize;

use super::graph::{Node, Process};
use super::plan::Plan;
use super::routing::Routes;
use super::scheduler::Flow;
use super::sequence::Sequence;
use crate::core::error::{Error, Result};
use crate::core::ids::TaskId;
use crate::core::template::Template;
use crate::io::rows::same_name;
use crate::task::{Source, Task};

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", rename = "FocusSpec"))]
pub struct Focus {
    /// The position of the task.
    task: usize,
    /// How many variants of it follow it in the list. No other task refers to them.
    variants: usize,
    /// The slots that would show a label, and what is within them.
    forbidden: Vec<String>,
    /// The variable whose items hold the labels, if one does.
    list: Option<String>,
    /// The attachments that hold the labels, as tasks name them.
    files: Vec<String>,
}

/// One task must run for the sake of another. `reads` says that the other sees its result or its file.
struct Need {
    task: usize,
    by: usize,
    reads: bool,
}

impl Focus {
    fn holds(&self, task: usize) -> bool {
        (self.task..=self.task + self.variants).contains(&task)
    }

    pub fn narrow(&self, plan: &mut Plan) -> Result<()> {
        let (flow, needs) = match &plan.flow {
            Flow::Fixed(sequence) => self.narrow_sequence(sequence, &plan.tasks, &plan.nodes),
            Flow::Routed(routes) => self.narrow_routes(routes, &plan.tasks, &mut plan.nodes)?,
        };
        // They are about the whole team, which has given them already.
        (plan.flow, plan.notices, plan.is_narrowed) = (flow, Vec::new(), true);
        let rows = self.list.as_deref().and_then(|list| plan.tasks[self.task].reference(list));
        let source = rows.map(|rows| rows.task);
        for at in
            (0..plan.tasks.len()).filter(|&at| self.holds(at) || needs.iter().any(|need| need.task == at))
        {
            let task = &plan.tasks[at];
            // A narrowed team has checked the steps that it still runs.
            let steps = plan.inner.get(&task.id).filter(|team| !team.is_narrowed).map(|_| task.all_steps());
            [task]
                .into_iter()
                .chain(steps.into_iter().flatten())
                .try_for_each(|task| self.check(task, source))?;
        }
        self.check_readers(&plan.tasks, &needs, source)?;
        plan.tasks[self.task + 1..][..self.variants].iter_mut().for_each(|task| task.is_variant = true);
        self.share_sample(&mut plan.tasks, &needs)
    }

    /// `source` is the task whose result holds the rows, if one does.
    fn check(&self, task: &Task, source: Option<TaskId>) -> Result<()> {
        let is_label = |slot: &str| {
            let mut starts = slot.match_indices('.').map(|(dot, _)| &slot[..dot]).chain([slot]);
            starts.any(|start| self.forbidden.iter().any(|name| same_name(name, start)))
                || task.reference(slot).is_some_and(|own| Some(own.task) == source && own.field.is_none())
        };
        let shows_rows = |slot: &str| {
            self.list.as_deref().is_some_and(|list| {
                path_within(list, slot).is_some()
                    || path_within(slot, list).is_some_and(|rest| rest != "length")
            })
        };
        let mut slots = task.templates().flat_map(Template::slots);
        if let Some(slot) = slots.find(|slot| slot.doubled && is_label(slot.name) || shows_rows(slot.name)) {
            let (open, close) = if slot.doubled { ("{{", "}}") } else { ("{", "}") };
            return Err(shows_labels(task, &format!("{open}{}{close}", slot.name), "Take that slot out"));
        }
        let file = task.attachments.iter().find(|path| self.files.iter().any(|file| file == path.text()));
        file.map_or(Ok(()), |_| Err(shows_labels(task, "an attachment", "Attach a copy without them")))
    }

    /// A loop over the rows of a result is not shown that result, but any other task is.
    fn check_readers(&self, tasks: &[Task], needs: &[Need], source: Option<TaskId>) -> Result<()> {
        let is_shown = |need: &&Need| {
            let by = &tasks[need.by];
            let is_previous = needs.iter().all(|other| other.by != need.by || other.task <= need.task);
            Some(tasks[need.task].id) == source
                && need.reads
                && !by.is_handler()
                && (!has_same_source(by, &tasks[self.task]) || is_previous && by.quotes_previous())
        };
        needs.iter().find(is_shown).map_or(Ok(()), |need| {
            let result = format!("the result of \"{}\"", tasks[need.task].name);
            Err(shows_labels(&tasks[need.by], &result, "Publish the rows as a variable instead"))
        })
    }

    fn narrow_sequence(&self, sequence: &Sequence, tasks: &[Task], nodes: &[Node]) -> (Flow, Vec<Need>) {
        let steps = &sequence.steps;
        let first_of = |task| steps.iter().position(|step| step.task == task);
        let mut kept: Vec<bool> = (0..steps.len())
            .map(|at| self.holds(steps[at].task) && first_of(steps[at].task) == Some(at))
            .collect();
        let own = first_of(self.task).unwrap_or_default();
        // A variant waits for what the task waits for, and so never sees another.
        let after = |at: usize| steps[if self.holds(steps[at].task) { own } else { at }].after;
        let mut needs = Vec::new();
        for at in (0..steps.len()).rev() {
            let (by, dependencies) = (steps[at].task, &steps[at].dependencies);
            for before in (0..if kept[at] { after(at) } else { 0 }).chain(dependencies.clone()) {
                let (task, earlier) = (&tasks[by], &tasks[steps[before].task]);
                let is_previous = before + 1 == after(at) && sequence.process != Process::Parallel;
                let reads = dependencies.contains(&before)
                    || nodes[by].retain_full_context
                    || task.has_handler()
                    || is_previous && is_shown(earlier, task)
                    || reads_file_of(task, earlier);
                // A handler may publish any variable.
                if kept[at] && (reads || earlier.has_handler()) {
                    kept[before] = true;
                    needs.push(Need { task: steps[before].task, by, reads });
                }
            }
        }
        (Flow::Fixed(sequence.only(&kept, after)), needs)
    }

    fn narrow_routes(
        &self,
        routes: &Routes,
        tasks: &[Task],
        nodes: &mut [Node],
    ) -> Result<(Flow, Vec<Need>)> {
        let all = self.task..=self.task + self.variants;
        let (mut kept, mut needs): (Vec<usize>, _) = (all.clone().collect(), Vec::new());
        let mut next = 0;
        while let Some(&by) = kept.get(next) {
            next += 1;
            let target = if self.holds(by) { self.task } else { by };
            for task in (0..tasks.len()).filter(|&task| !self.holds(task)) {
                if nodes[by].dependencies.contains(&task)
                    || routes.targets[task].iter().flatten().any(|&to| to == target)
                        && !routes.unreachable.contains(&task)
                {
                    needs.push(Need { task, by, reads: true });
                    kept.extend((!kept.contains(&task)).then_some(task));
                }
            }
        }
        let targets_for = |&to: &usize| match to == self.task {
            true => all.clone().collect(),
            false => Vec::from_iter((kept.contains(&to) && !self.holds(to)).then_some(to)),
        };
        let mut starts: Vec<usize> = routes.starts.iter().flat_map(targets_for).collect();
        if routes.unreachable.contains(&self.task) {
            return Err(Error::option(format!("Task \"{}\": no route leads to it.", tasks[self.task].name)));
        } else if routes.is_on_demand(self.task) {
            starts.extend(all.clone());
        }
        for (at, node) in nodes.iter_mut().enumerate() {
            let leads_on = kept.contains(&at) && !self.holds(at);
            let narrowed =
                |route: &Vec<usize>| route.iter().filter(|_| leads_on).flat_map(targets_for).collect();
            node.routes = routes.targets[at].iter().map(narrowed).collect();
            node.is_start = starts.contains(&at);
            // With a route, even one to nowhere, it does not fall through.
            if node.routes.is_empty() && node.is_start {
                node.routes.push(Vec::new());
            }
        }
        let narrowed = Routes::new(nodes, routes.max_repeats).map_err(|_| {
            let name = &tasks[self.task].name;
            Error::option(format!(
                "Task \"{name}\" cannot be evaluated apart from the tasks that it leads to."
            ))
        })?;
        Ok((Flow::Routed(narrowed), needs))
    }

    /// An earlier loop runs on the same sample, unless some task is shown all its results.
    fn share_sample(&self, tasks: &mut [Task], needs: &[Need]) -> Result<()> {
        let Some(size) = tasks[self.task].looping.as_ref().and_then(|looping| looping.sample) else {
            return Ok(());
        };
        let mut sampled: Vec<usize> = (0..tasks.len()).filter(|&at| self.holds(at)).collect();
        let has_same_rows =
            |task: &Task, earlier: &Task| has_same_source(task, earlier) || loops_over_file_of(task, earlier);
        loop {
            let may_join = |&at: &usize| {
                let own = || needs.iter().filter(move |need| need.task == at);
                let is_by_row =
                    |need: &Need| sampled.contains(&need.by) && has_same_rows(&tasks[need.by], &tasks[at]);
                !sampled.contains(&at)
                    && own().any(is_by_row)
                    && own().filter(|need| need.reads).all(is_by_row)
            };
            let Some(at) = (0..tasks.len()).find(may_join) else { return Ok(()) };
            let looping = tasks[at].looping.as_mut().and_then(Rc::get_mut);
            let looping = looping.ok_or_else(|| Error::internal("the loop is shared already"))?;
            (looping.sample, looping.limit) = (Some(size), None);
            sampled.push(at);
        }
    }
}

fn shows_labels(task: &Task, what: &str, advice: &str) -> Error {
    let name = &task.name;
    Error::option(format!(
        "Task \"{name}\": {what} would show it the labels that it is evaluated by. {advice}."
    ))
}

/// What is left of `path` within `outer`, if it is that or a part of it.
fn path_within<'a>(path: &'a str, outer: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(outer)?;
    rest.strip_prefix('.').or(rest.is_empty().then_some(rest))
}

/// Whether `task` may see the result of the task just before it. A loop's items do not see another source's.
fn is_shown(previous: &Task, task: &Task) -> bool {
    !(task.has_rows() && previous.has_rows()) || has_same_source(task, previous) || task.quotes_previous()
}

fn has_same_source(task: &Task, other: &Task) -> bool {
    let loops = task.looping.as_deref().zip(other.looping.as_deref());
    loops.is_some_and(|(one, other)| one.source.is_written_like(&other.source))
}

fn loops_over_file_of(task: &Task, writer: &Task) -> bool {
    let (source, output) = (task.looping.as_deref().map(|own| &own.source), writer.output_file.as_deref());
    writer.has_rows()
        && matches!((source, output), (Some(Source::File(path, _)), Some(output)) if path.text() == output.path.text())
}

fn reads_file_of(task: &Task, writer: &Task) -> bool {
    let Some(output) = &writer.output_file else { return false };
    [task].into_iter().chain(task.all_steps()).any(|task| {
        let input = match task.looping.as_deref().map(|own| &own.source) {
            Some(Source::File(path, _)) => Some(path),
            _ => None,
        };
        task.attachments.iter().chain(input).any(|path| path.text() == output.path.text())
    })
}
