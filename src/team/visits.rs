//! The record of each time a run has reached a task.

use std::collections::VecDeque;

use super::graph::Node;
use crate::host::TaskStatus;

pub struct Visit {
    pub task: usize,
    /// The visit just before, if there is one.
    pub previous: Option<usize>,
    /// The visits whose results it asked for.
    pub inputs: Vec<usize>,
    /// `None` until it ends.
    pub status: Option<TaskStatus>,
    /// It failed, and the user had planned for that.
    pub absorbed: bool,
    /// Its failure fails the run, whatever was planned.
    pub fatal: bool,
    /// It is a loop with a result, but some of its items failed.
    pub incomplete: bool,
    /// The latest visit to the same task that had run or failed when this one was reached.
    earlier: Option<usize>,
}

pub struct Visits<'a> {
    nodes: &'a [Node],
    pub all: Vec<Visit>,
    /// For each task, its latest visit that ran or failed.
    pub latest: Vec<Option<usize>>,
    /// Reached but not started.
    pub waiting: VecDeque<usize>,
}

impl<'a> Visits<'a> {
    pub fn new(nodes: &'a [Node]) -> Self {
        Self {
            nodes,
            all: Vec::with_capacity(nodes.len()),
            latest: vec![None; nodes.len()],
            waiting: VecDeque::new(),
        }
    }

    /// Queues a visit to `task` and returns its number.
    pub fn reach(&mut self, task: usize, mut previous: Option<usize>, inputs: Vec<usize>) -> usize {
        // A skipped visit passes its own context on, and a task's earlier answer is not its context.
        while let Some(before) = previous.map(|visit| &self.all[visit])
            && (before.status == Some(TaskStatus::Skipped) || before.task == task)
        {
            previous = before.previous;
        }
        let earlier = self.latest[task];
        self.all.push(Visit {
            task,
            previous,
            inputs,
            status: None,
            absorbed: false,
            fatal: false,
            incomplete: false,
            earlier,
        });
        self.waiting.push_back(self.all.len() - 1);
        self.all.len() - 1
    }

    pub fn dependencies_of(&self, task: usize) -> impl Iterator<Item = usize> {
        self.nodes[task].dependencies.iter().filter_map(|&dependency| self.latest[dependency])
    }

    pub fn has_ended(&self, visit: usize) -> bool {
        self.all[visit].status.is_some()
    }

    pub fn has_result(&self, visit: usize) -> bool {
        self.all[visit].status.is_some_and(TaskStatus::has_result)
    }

    pub fn has_failed(&self, visit: usize) -> bool {
        self.all[visit].status == Some(TaskStatus::Failed)
    }

    pub fn is_flawed(&self, visit: usize) -> bool {
        self.has_failed(visit) || self.all[visit].incomplete
    }

    /// The visit itself, or the one whose result made it needless.
    pub fn standing_for(&self, visit: usize) -> usize {
        let this = &self.all[visit];
        this.earlier.filter(|_| this.status == Some(TaskStatus::Skipped)).unwrap_or(visit)
    }

    /// Marks a failure as planned for, and with it the failures that caused it.
    pub fn absorb(&mut self, visit: usize) {
        let mut pending = vec![visit];
        while let Some(visit) = pending.pop() {
            if self.is_flawed(visit) && !std::mem::replace(&mut self.all[visit].absorbed, true) {
                pending.extend(&self.all[visit].inputs);
            }
        }
    }
}
