//! One run's way through a routed team.
//!
//! A node is live while it has been reached and has not ended, or waits for a node that is live.
//! A reached node starts when none that it waits for is live.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};

use super::{Routes, breadth_first};
use crate::host::TaskStatus;
use crate::team::graph::Node;
use crate::team::visits::Visits;

pub struct Walk<'a> {
    nodes: &'a [Node],
    pub routes: &'a Routes,
    states: Vec<State>,
    /// Nodes that may have become free to start.
    candidates: VecDeque<usize>,
    /// By visit.
    trails: Vec<Trail>,
}

#[derive(Clone, Default)]
struct State {
    phase: Phase,
    live_ahead: usize,
    arrivals: Vec<Arrival>,
    latest_visit: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Idle,
    Reached,
    Running,
}

#[derive(Clone, Copy)]
struct Arrival {
    from: usize,
    /// The target's place in the route.
    rank: usize,
}

/// How a visit came about.
struct Trail {
    /// Every visit that it had to follow, those that led to it first.
    parents: Vec<Arrival>,
    /// The visits whose results came with the arrivals.
    carried: Vec<usize>,
    depth: usize,
}

impl<'a> Walk<'a> {
    pub fn start(nodes: &'a [Node], routes: &'a Routes, visits: &mut Visits) -> Self {
        let states = vec![State::default(); routes.waits.waiters.len()];
        let mut walk = Self { nodes, routes, states, candidates: VecDeque::new(), trails: Vec::new() };
        routes.starts.iter().for_each(|&start| walk.arrive(start, None));
        walk.start_free_nodes(visits);
        walk
    }

    /// Follows `route`, or after a failure only what may run without it. `None` ends the path.
    pub fn after_visit(&mut self, visit: usize, route: Option<usize>, visits: &mut Visits) {
        let task = visits.all[visit].task;
        let routes = &self.routes.targets[task];
        let falls_through = self.nodes[task].routes.is_empty();
        let targets = match route {
            None => Vec::new(),
            Some(route) if falls_through || visits.has_result(visit) => {
                routes.get(route).cloned().unwrap_or_default()
            }
            Some(_) if visits.has_failed(visit) => routes
                .iter()
                .flatten()
                .copied()
                .filter(|&target| self.nodes[target].skip_on_failure)
                .collect(),
            Some(_) => Vec::new(),
        };
        for (rank, target) in targets.into_iter().enumerate() {
            let node = self.routes.waits.cycle_closed_by(task, target).unwrap_or(target);
            self.arrive(node, Some(Arrival { from: visit, rank }));
        }
        self.set_phase(task, Phase::Idle);
        self.start_free_nodes(visits);
    }

    /// Whether the task has dependencies, and all lie on branches that were not taken.
    pub fn is_stranded(&self, task: usize, visits: &Visits) -> bool {
        let dependencies = self.nodes[task].dependencies.iter();
        // One further round a cycle cannot have run before the first visit.
        let mut ahead = dependencies.filter(|&&from| self.routes.waits.cycle_closed_by(from, task).is_none());
        ahead.next().is_some() && visits.dependencies_of(task).next().is_none()
    }

    /// The visits that led to this one, earliest first.
    pub fn all_before(&self, visit: usize, visits: &Visits) -> Vec<usize> {
        let parents = |visit: usize| self.trails[visit].parents.iter().map(|parent| parent.from).collect();
        let mut before = breadth_first(self.trails.len(), &[visit], parents).split_off(1);
        before.sort_by_key(|&visit| (self.trails[visit].depth, visits.all[visit].task));
        before
    }

    /// The tasks of the way round that has brought the walk back to this visit's task.
    pub fn cycle_of(&self, visit: usize, visits: &Visits) -> Vec<usize> {
        let task = visits.all[visit].task;
        let back =
            std::iter::successors(Some(visit), |&visit| Some(self.trails[visit].parents.first()?.from));
        let others = back.skip(1).map(|visit| visits.all[visit].task).take_while(|&other| other != task);
        let mut cycle: Vec<usize> = others.chain([task]).collect();
        cycle.reverse();
        cycle
    }

    /// Breadth first, in edge order, each visit after all its parents.
    pub fn report_order(&self, visits: &Visits) -> Vec<usize> {
        let mut children = vec![Vec::new(); self.trails.len()];
        let mut unlisted: Vec<usize> = self.trails.iter().map(|trail| trail.parents.len()).collect();
        for (visit, trail) in self.trails.iter().enumerate() {
            trail
                .parents
                .iter()
                .for_each(|parent| children[parent.from].push((parent.rank, visits.all[visit].task, visit)));
        }
        let mut order: Vec<usize> = (0..unlisted.len()).filter(|&visit| unlisted[visit] == 0).collect();
        order.sort_by_key(|&visit| visits.all[visit].task);
        let mut listed = 0;
        while let Some(&visit) = order.get(listed) {
            listed += 1;
            children[visit].sort_unstable();
            for &(_, _, child) in &children[visit] {
                unlisted[child] -= 1;
                order.extend((unlisted[child] == 0).then_some(child));
            }
        }
        order
    }

    fn arrive(&mut self, node: usize, arrival: Option<Arrival>) {
        self.states[node].arrivals.extend(arrival);
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            self.set_phase(node, Phase::Reached);
            self.candidates.push_back(node);
            let needed = self.nodes.get(node).into_iter().flat_map(|node| &node.dependencies);
            let untouched = |state: &State| state.phase == Phase::Idle && state.latest_visit.is_none();
            pending
                .extend(needed.filter(|&&task| self.routes.on_demand[task] && untouched(&self.states[task])));
        }
    }

    fn set_phase(&mut self, node: usize, phase: Phase) {
        let is_live = |state: &State| state.phase != Phase::Idle || state.live_ahead > 0;
        let was_live = is_live(&self.states[node]);
        self.states[node].phase = phase;
        let live = is_live(&self.states[node]);
        let mut changed = if live == was_live { Vec::new() } else { vec![node] };
        while let Some(node) = changed.pop() {
            for &waiter in &self.routes.waits.waiters[node] {
                let state = &mut self.states[waiter];
                let was_live = is_live(state);
                state.live_ahead = if live { state.live_ahead + 1 } else { state.live_ahead - 1 };
                if is_live(state) != was_live {
                    changed.push(waiter);
                } else if state.live_ahead == 0 {
                    self.candidates.push_back(waiter);
                }
            }
        }
    }

    fn start_free_nodes(&mut self, visits: &mut Visits) {
        while let Some(node) = self.candidates.pop_front() {
            let state = &mut self.states[node];
            if state.phase != Phase::Reached || state.live_ahead > 0 {
                continue;
            }
            let arrivals = std::mem::take(&mut state.arrivals);
            match self.routes.waits.first_task_of(node) {
                Some(first) => {
                    arrivals.into_iter().for_each(|arrival| self.arrive(first, Some(arrival)));
                    self.set_phase(node, Phase::Idle);
                }
                None => self.visit(node, arrivals, visits),
            }
        }
    }

    fn visit(&mut self, task: usize, mut arrivals: Vec<Arrival>, visits: &mut Visits) {
        let order = |visit: usize| (visits.all[visit].task, visit);
        arrivals.sort_by_key(|arrival| order(arrival.from));
        let mut carried = Vec::new();
        for &Arrival { from, .. } in &arrivals {
            match visits.all[from].status {
                Some(TaskStatus::Skipped) => carried.extend(&self.trails[from].carried),
                _ => carried.push(from),
            }
        }
        // Of a task that a cycle ran several times, the last visit to lead here holds. It gives way to a
        // later one that failed, or that this task depends on.
        carried.sort_by_key(|&from| (visits.all[from].task, Reverse(from)));
        carried.dedup_by_key(|from| visits.all[*from].task);
        carried.retain(|&from| {
            let sender = visits.all[from].task;
            visits.latest[sender].is_none_or(|latest| {
                latest == from
                    || visits.has_result(latest) && !self.nodes[task].dependencies.contains(&sender)
            })
        });

        let mut inputs: Vec<usize> = visits.dependencies_of(task).collect();
        let previous = carried.last().or(inputs.last()).copied();
        let state = &mut self.states[task];
        let also_after = inputs.iter().copied().chain(state.latest_visit);
        arrivals.extend(also_after.map(|from| Arrival { from, rank: usize::MAX }));
        // A failure that only fell through to this task is no input of it.
        let is_input =
            |&&from: &&usize| visits.has_result(from) || !self.nodes[visits.all[from].task].routes.is_empty();
        inputs.extend(carried.iter().filter(is_input));
        state.latest_visit = Some(visits.reach(task, previous, inputs));
        state.phase = Phase::Running;

        let mut parents = HashSet::new();
        arrivals.retain(|arrival| parents.insert(arrival.from));
        let depth = arrivals.iter().map(|parent| self.trails[parent.from].depth + 1).max().unwrap_or(0);
        self.trails.push(Trail { parents: arrivals, carried, depth });
    }
}
