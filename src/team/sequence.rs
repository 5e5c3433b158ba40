//! The order of a sequential or parallel team, which is known before the run.
//!
//! A step waits for the first `after` steps and for its own dependencies. That one rule covers
//! plain sequences, `asyncExecution` batches and parallel teams, in linear space.

use super::graph::{Node, Process};
use super::task_runs::TaskRuns;
use crate::core::ids::TaskRunId;

pub struct Sequence {
    /// In the order of running: every dependency comes before its dependant.
    pub steps: Vec<Step>,
    /// Steps, sorted by `after`.
    by_after: Vec<usize>,
    /// Steps, in the order in which the user listed them.
    declared: Vec<usize>,
    pub process: Process,
}

pub struct Step {
    pub task: usize,
    pub after: usize,
    /// The last of those steps gives its previous result.
    follows: bool,
    /// How many things it waits for: the first `after` steps, and each dependency past them.
    waits: u32,
    pub dependencies: Vec<usize>,
    dependants: Vec<usize>,
}

impl Sequence {
    /// `order` holds the positions in `listed`, dependencies first.
    pub fn new(nodes: &[Node], listed: &[usize], order: &[usize], process: Process) -> Self {
        let mut steps: Vec<Step> = Vec::with_capacity(order.len());
        let mut declared = vec![0; order.len()];
        let mut latest_step: Vec<Option<usize>> = vec![None; nodes.len()];
        for (at, &position) in order.iter().enumerate() {
            let task = listed[position];
            let node = &nodes[task];
            let batch = steps.last().filter(|last| node.async_execution && nodes[last.task].async_execution);
            let after = match process {
                Process::Parallel if !node.retain_full_context => 0,
                Process::Parallel => at,
                _ => batch.map_or(at, |last| last.after),
            };
            let dependencies: Vec<usize> =
                node.dependencies.iter().filter_map(|&task| latest_step[task]).collect();
            let step = Step { task, after, follows: true, waits: 1, dependencies, dependants: Vec::new() };
            step.join(&mut steps, latest_step[task].replace(at));
            declared[position] = at;
        }
        Self::of(steps, declared, process)
    }

    /// With only the steps that are `kept`, which include their dependencies. Each waits for those that are
    /// left of the first `after` steps.
    pub fn only(&self, kept: &[bool], after: impl Fn(usize) -> usize) -> Self {
        let place = |at: usize| kept[..at].iter().filter(|&&is_kept| is_kept).count();
        let mut steps: Vec<Step> = Vec::new();
        for (at, Step { task, dependencies, .. }) in self.steps.iter().enumerate().filter(|(at, _)| kept[*at])
        {
            let first_run = steps.iter().rposition(|step| step.task == *task);
            let step = Step {
                task: *task,
                after: place(after(at)),
                follows: kept[..after(at)].last() == Some(&true),
                waits: 1,
                dependencies: dependencies.iter().map(|&on| place(on)).collect(),
                dependants: Vec::new(),
            };
            step.join(&mut steps, first_run);
        }
        Self::of(
            steps,
            self.declared.iter().filter(|&&at| kept[at]).map(|&at| place(at)).collect(),
            self.process,
        )
    }

    fn of(steps: Vec<Step>, declared: Vec<usize>, process: Process) -> Self {
        let mut by_after: Vec<usize> = (0..steps.len()).collect();
        by_after.sort_by_key(|&step| steps[step].after);
        Self { steps, by_after, declared, process }
    }
}

impl Step {
    /// A second task run also waits for the `first_run`, whose outcome decides whether it runs.
    fn join(mut self, steps: &mut Vec<Self>, first_run: Option<usize>) {
        let at = steps.len();
        for earlier in self.dependencies.iter().copied().chain(first_run) {
            if earlier >= self.after {
                steps[earlier].dependants.push(at);
                self.waits += 1;
            }
        }
        steps.push(self);
    }
}

/// One run's way through a [`Sequence`].
pub struct Progress<'a> {
    sequence: &'a Sequence,
    waits: Vec<u32>,
    run_of_step: Vec<Option<TaskRunId>>,
    step_of_run: Vec<usize>,
    /// All steps before this one have ended.
    ended: usize,
    /// How far into `by_after` that has released steps.
    released: usize,
}

impl<'a> Progress<'a> {
    pub fn start(sequence: &'a Sequence, task_runs: &mut TaskRuns) -> Self {
        let mut progress = Self {
            sequence,
            waits: sequence.steps.iter().map(|step| step.waits).collect(),
            run_of_step: vec![None; sequence.steps.len()],
            step_of_run: Vec::with_capacity(sequence.steps.len()),
            ended: 0,
            released: 0,
        };
        progress.release(task_runs);
        progress
    }

    pub fn after_task_run(&mut self, task_run: TaskRunId, task_runs: &mut TaskRuns) {
        for &dependant in &self.sequence.steps[self.step_of_run[task_run]].dependants {
            self.count_down(dependant, task_runs);
        }
        while self
            .run_of_step
            .get(self.ended)
            .is_some_and(|task_run| task_run.is_some_and(|v| task_runs.has_ended(v)))
        {
            self.ended += 1;
        }
        self.release(task_runs);
    }

    /// Every task run that had to end before this one, in order.
    pub fn all_before(&self, task_run: TaskRunId) -> Vec<TaskRunId> {
        let after = self.sequence.steps[self.step_of_run[task_run]].after;
        self.run_of_step[..after].iter().flatten().copied().collect()
    }

    pub fn report_order(&self) -> Vec<TaskRunId> {
        self.sequence.declared.iter().filter_map(|&step| self.run_of_step[step]).collect()
    }

    fn release(&mut self, task_runs: &mut TaskRuns) {
        while let Some(&step) = self.sequence.by_after.get(self.released)
            && self.sequence.steps[step].after <= self.ended
        {
            self.released += 1;
            self.count_down(step, task_runs);
        }
    }

    fn count_down(&mut self, step: usize, task_runs: &mut TaskRuns) {
        self.waits[step] -= 1;
        if self.waits[step] > 0 {
            return;
        }
        let Step { task, after, follows, ref dependencies, .. } = self.sequence.steps[step];
        let inputs = dependencies.iter().filter_map(|&step| self.run_of_step[step]);
        let inputs: Vec<TaskRunId> = inputs.map(|task_run| task_runs.standing_for(task_run)).collect();
        let previous = match self.sequence.process {
            Process::Parallel => inputs.last().copied(),
            _ => after.checked_sub(1).filter(|_| follows).and_then(|before| self.run_of_step[before]),
        };
        self.run_of_step[step] = Some(task_runs.reach(task, previous, inputs));
        self.step_of_run.push(step);
    }
}
