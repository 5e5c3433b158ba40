//! Decides which task is next. A pure state machine: outcomes in, visits out, with no I/O and no clock.

use std::collections::HashSet;

use super::graph::{Node, OnError};
use super::sequence::{Progress, Sequence};
use super::visits::Visits;
use crate::host::TaskStatus;

pub struct Scheduler<'a> {
    nodes: &'a [Node],
    visits: Visits<'a>,
    progress: Progress<'a>,
}

#[derive(Debug, PartialEq)]
pub struct Released {
    pub visit: usize,
    pub task: usize,
    pub verdict: Verdict,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Run {
        degraded: bool,
    },
    /// It has completed before and does not have `rerun`.
    AlreadyDone,
    /// It needs the result of this visit, which failed.
    Blocked {
        by: usize,
    },
}

impl<'a> Scheduler<'a> {
    pub fn new(nodes: &'a [Node], sequence: &'a Sequence) -> Self {
        let mut visits = Visits::new(nodes);
        let progress = Progress::start(sequence, &mut visits);
        Self { nodes, visits, progress }
    }

    /// The next visit that can start. Whatever its verdict, the caller must [`Self::end`] it.
    pub fn release(&mut self) -> Option<Released> {
        let visit = self.visits.waiting.pop_front()?;
        let task = self.visits.all[visit].task;
        Some(Released { visit, task, verdict: self.judge(visit, task) })
    }

    pub fn end(&mut self, visit: usize, status: TaskStatus) {
        let task = self.task_of(visit);
        self.visits.all[visit].status = Some(status);
        if status != TaskStatus::Skipped {
            self.visits.latest[task] = Some(visit);
        }
        if self.nodes[task].on_error == OnError::Continue {
            self.visits.all[visit].absorbed = true;
        }
        self.progress.after_visit(visit, &mut self.visits);
    }

    /// The visit just before, if it has a result.
    pub fn previous(&self, visit: usize) -> Option<usize> {
        self.visits.all[visit].previous.filter(|&previous| self.visits.has_result(previous))
    }

    /// The visits whose results this one is shown, each once.
    pub fn shown_to(&self, visit: usize) -> impl Iterator<Item = usize> {
        let this = &self.visits.all[visit];
        let mut shown = match self.nodes[this.task].retain_full_context {
            true => self.progress.all_before(visit),
            false => Vec::new(),
        };
        shown.extend(&this.inputs);
        let previous = this.previous.filter(|previous| !shown.contains(previous));
        if shown.len() > 1 {
            let mut seen = HashSet::new();
            shown.retain(|&visit| seen.insert(visit));
        }
        let usable = move |&other: &usize| self.visits.has_result(other) && self.task_of(other) != this.task;
        shown.into_iter().chain(previous).filter(usable)
    }

    pub fn task_of(&self, visit: usize) -> usize {
        self.visits.all[visit].task
    }

    pub fn is_absorbed(&self, visit: usize) -> bool {
        self.visits.all[visit].absorbed
    }

    /// The visits that were released and have not ended.
    pub fn in_flight(&self) -> impl Iterator<Item = usize> {
        (0..self.released()).filter(|&visit| !self.visits.has_ended(visit))
    }

    /// Every released visit, in an order that does not depend on timing.
    pub fn report_order(&self) -> Vec<usize> {
        let mut order = self.progress.report_order();
        order.retain(|&visit| visit < self.released());
        order
    }

    /// Visits are numbered as they are reached and released in the same order.
    fn released(&self) -> usize {
        self.visits.all.len() - self.visits.waiting.len()
    }

    fn judge(&mut self, visit: usize, task: usize) -> Verdict {
        let node = &self.nodes[task];
        if !node.rerun && self.visits.latest[task].is_some_and(|earlier| self.visits.has_result(earlier)) {
            return Verdict::AlreadyDone;
        }
        let inputs = self.visits.all[visit].inputs.iter().copied();
        let failed: Vec<usize> = inputs.filter(|&input| self.visits.has_failed(input)).collect();
        match failed.first() {
            Some(&by) if !node.skip_on_failure => Verdict::Blocked { by },
            _ => {
                failed.iter().for_each(|&input| self.visits.absorb(input));
                Verdict::Run { degraded: !failed.is_empty() }
            }
        }
    }
}
