//! Which task waits for which, so that a join runs once, after every path that can still lead to it.
//!
//! The routes may have cycles; this graph has none. Each cycle gets one extra node, its end, which
//! waits for all the cycle's tasks. A route back to the cycle's first task goes to its end instead,
//! and whatever lies outside the cycle waits for that end too.

use std::collections::HashMap;

use petgraph::unionfind::UnionFind;

use super::cycles::{Edge, Nesting};

pub struct Waits {
    /// For each task and then each cycle's end, those that wait for it.
    pub waiters: Vec<Vec<usize>>,
    /// The first task of each cycle, by its end.
    first_tasks: HashMap<usize, usize>,
    /// The end of the cycle that each backward edge closes.
    closings: HashMap<Edge, usize>,
}

impl Waits {
    /// `reached` has the tasks in the order in which a walk first meets them.
    pub fn new(task_count: usize, reached: &[usize], edges: Vec<Edge>) -> Self {
        let mut waits = Self {
            waiters: vec![Vec::new(); task_count],
            first_tasks: HashMap::new(),
            closings: HashMap::new(),
        };
        let Nesting { cycles, outside } = Nesting::of(task_count, reached, edges);
        // A part is a task or a cycle, and its last node is that task or the cycle's end.
        let mut parts = UnionFind::new(task_count);
        let mut last_nodes: Vec<usize> = (0..task_count).collect();
        for (first, edges) in cycles {
            let end = waits.add_cycle(first);
            let left: Vec<usize> = edges.iter().map(|&(from, _)| last_nodes[parts.find_mut(from)]).collect();
            for (&(from, to), &last) in edges.iter().zip(&left) {
                if to == first {
                    waits.closings.insert((from, to), end);
                } else {
                    waits.waiters[last].push(to);
                }
                parts.union(from, first);
            }
            // Some edge leaves each of a cycle's parts.
            for last in left {
                if waits.waiters[last].last() != Some(&end) {
                    waits.waiters[last].push(end);
                }
            }
            last_nodes[parts.find_mut(first)] = end;
        }
        for (from, to) in outside {
            waits.waiters[last_nodes[parts.find_mut(from)]].push(to);
        }
        waits
    }

    pub fn cycle_closed_by(&self, from: usize, to: usize) -> Option<usize> {
        self.closings.get(&(from, to)).copied()
    }

    pub fn first_task_of(&self, node: usize) -> Option<usize> {
        self.first_tasks.get(&node).copied()
    }

    fn add_cycle(&mut self, first_task: usize) -> usize {
        self.first_tasks.insert(self.waiters.len(), first_task);
        self.waiters.push(Vec::new());
        self.waiters.len() - 1
    }
}
