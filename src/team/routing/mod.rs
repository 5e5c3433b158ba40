//! Routed teams, where each task's outcome decides what comes next.
//!
//! [`Routes`] is the graph, [`waits`] says which task must wait for which, and [`Walk`] is one run's
//! way through both.

mod cycles;
mod waits;
mod walk;

use std::collections::VecDeque;

use self::waits::Waits;
pub use self::walk::Walk;
use super::graph::{Node, dependencies_first};

pub struct Routes {
    pub starts: Vec<usize>,
    /// For each task, the targets of each of its routes.
    pub targets: Vec<Vec<Vec<usize>>>,
    /// No route leads to these tasks, so they run when a dependant is reached.
    on_demand: Vec<bool>,
    waits: Waits,
    pub unreachable: Vec<usize>,
    pub max_repeats: usize,
}

/// A graph that could only run by ignoring something that the user wrote.
#[derive(Debug)]
pub enum Flaw {
    /// The task comes before its dependency, which never leads back to it.
    DependencyComesLater { task: usize, dependency: usize },
    /// Only a dependant asks for this task, so its routes would never be followed.
    RoutesOffThePath { task: usize },
}

impl Routes {
    /// The nodes are in declared order, and their dependencies form no cycle.
    pub fn new(nodes: &[Node], max_repeats: usize) -> Result<Self, Flaw> {
        let order = fall_through_order(nodes);
        let mut starts: Vec<usize> = (0..nodes.len()).filter(|&task| nodes[task].is_start).collect();
        let mut targets: Vec<_> = nodes.iter().map(|node| node.routes.clone()).collect();
        if starts.iter().all(|&start| nodes[start].routes.is_empty()) {
            add_fall_throughs(nodes, &order, &mut targets);
        }
        if starts.is_empty() {
            starts.extend(order.first());
        }

        let mut reached = breadth_first(nodes.len(), &starts, |task| targets[task].concat());
        let on_path = reached.len();
        reached = breadth_first(nodes.len(), &reached, |task| nodes[task].dependencies.clone());
        let mut on_demand = vec![false; nodes.len()];
        for &task in &reached[on_path..] {
            if !nodes[task].routes.is_empty() {
                return Err(Flaw::RoutesOffThePath { task });
            }
            on_demand[task] = true;
            targets[task].clear();
        }

        let by_route =
            reached.iter().flat_map(|&from| targets[from].iter().flatten().map(move |&to| (from, to)));
        let by_need =
            || reached.iter().flat_map(|&to| nodes[to].dependencies.iter().map(move |&from| (from, to)));
        let waits = Waits::new(nodes.len(), &reached, by_route.chain(by_need()).collect());
        for (dependency, task) in by_need().filter(|&(from, to)| waits.cycle_closed_by(from, to).is_some()) {
            if !breadth_first(nodes.len(), &[dependency], |from| targets[from].concat()).contains(&task) {
                return Err(Flaw::DependencyComesLater { task, dependency });
            }
        }
        let mut is_reached = vec![false; nodes.len()];
        reached.iter().for_each(|&task| is_reached[task] = true);
        let unreachable = (0..nodes.len()).filter(|&task| !is_reached[task]).collect();
        Ok(Self { starts, targets, on_demand, waits, unreachable, max_repeats })
    }

    pub fn is_on_demand(&self, task: usize) -> bool {
        self.on_demand[task]
    }
}

/// Declared order, but a dependency that no route names is moved before its dependant.
fn fall_through_order(nodes: &[Node]) -> Vec<usize> {
    let mut is_target = vec![false; nodes.len()];
    nodes.iter().flat_map(|node| node.routes.iter().flatten()).for_each(|&target| is_target[target] = true);
    let movable = |node: &Node| Node {
        dependencies: node.dependencies.iter().copied().filter(|&task| !is_target[task]).collect(),
        ..Node::default()
    };
    let declared: Vec<usize> = (0..nodes.len()).collect();
    dependencies_first(&nodes.iter().map(movable).collect::<Vec<_>>(), &declared).unwrap_or(declared)
}

/// Leads each task that has no routes to the next one that is neither a start nor a branch of an earlier task.
fn add_fall_throughs(nodes: &[Node], order: &[usize], targets: &mut [Vec<Vec<usize>>]) {
    let mut is_branch: Vec<bool> = nodes.iter().map(|node| node.is_start).collect();
    let mut waiting: Vec<usize> = Vec::new();
    for &task in order {
        if !is_branch[task] {
            waiting.drain(..).for_each(|earlier| targets[earlier].push(vec![task]));
        }
        targets[task].iter().flatten().for_each(|&target| is_branch[target] = true);
        if targets[task].is_empty() {
            waiting.push(task);
        }
    }
}

/// `from`, then everything that can be reached from it, nearest first.
fn breadth_first(count: usize, from: &[usize], next: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
    let mut seen = vec![false; count];
    let mut queue: VecDeque<usize> = from.iter().copied().collect();
    let mut order = Vec::new();
    while let Some(node) = queue.pop_front() {
        if !std::mem::replace(&mut seen[node], true) {
            order.push(node);
            queue.extend(next(node));
        }
    }
    order
}
