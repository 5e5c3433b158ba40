//! Which task waits for which, so that a join runs once, after every path that can still lead to it.
//!
//! The routes may have cycles; this graph has none. Each cycle gets one extra node, its end, which
//! waits for all the cycle's tasks. A route back to the cycle's first task goes to its end instead,
//! and whatever lies outside the cycle waits for that end too.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

type Edge = (usize, usize);

pub struct Waits {
    /// For each task and then each cycle's end, those that wait for it.
    pub waiters: Vec<Vec<usize>>,
    /// The first task of each cycle, by its end.
    first_tasks: HashMap<usize, usize>,
    /// The end of the cycle that each backward edge closes.
    closings: HashMap<Edge, usize>,
}

/// Tasks in the order in which a walk first meets them, and the edges among them.
struct Region {
    tasks: Vec<usize>,
    edges: Vec<Edge>,
    /// The end of the cycle that it is, unless it is the whole graph.
    end: Option<usize>,
}

impl Waits {
    pub fn new(task_count: usize, reached: &[usize], edges: Vec<Edge>) -> Self {
        let mut waits = Self {
            waiters: vec![Vec::new(); task_count],
            first_tasks: HashMap::new(),
            closings: HashMap::new(),
        };
        let mut regions = vec![Region { tasks: reached.to_vec(), edges, end: None }];
        while let Some(region) = regions.pop() {
            regions.extend(waits.split(region));
        }
        waits
    }

    pub fn cycle_closed_by(&self, from: usize, to: usize) -> Option<usize> {
        self.closings.get(&(from, to)).copied()
    }

    pub fn first_task_of(&self, node: usize) -> Option<usize> {
        self.first_tasks.get(&node).copied()
    }

    /// Orders a region's parts, and returns those that are cycles, each opened at its first task.
    fn split(&mut self, Region { tasks, edges, end }: Region) -> Vec<Region> {
        let mut graph = DiGraph::<usize, ()>::new();
        let index: HashMap<usize, NodeIndex> =
            tasks.iter().map(|&task| (task, graph.add_node(task))).collect();
        graph.extend_with_edges(edges.iter().map(|(from, to)| (index[from], index[to])));

        let mut parts = Vec::new();
        let mut part_of = HashMap::new();
        for mut members in kosaraju_scc(&graph) {
            members.sort_unstable();
            let tasks: Vec<usize> = members.iter().map(|&member| graph[member]).collect();
            part_of.extend(tasks.iter().map(|&task| (task, parts.len())));
            let is_cycle = members.len() > 1 || graph.contains_edge(members[0], members[0]);
            parts.push(Region { end: is_cycle.then(|| self.add_cycle(tasks[0])), tasks, edges: Vec::new() });
        }
        let last_node = |part: &Region| part.end.unwrap_or(part.tasks[0]);
        for (from, to) in edges {
            let part = &mut parts[part_of[&from]];
            match part.end {
                Some(end) if to == part.tasks[0] => _ = self.closings.insert((from, to), end),
                Some(_) if part_of[&from] == part_of[&to] => part.edges.push((from, to)),
                _ => self.waiters[last_node(part)].push(to),
            }
        }
        parts.iter().for_each(|part| self.waiters[last_node(part)].extend(end));
        parts.retain(|part| part.end.is_some());
        parts
    }

    fn add_cycle(&mut self, first_task: usize) -> usize {
        self.first_tasks.insert(self.waiters.len(), first_task);
        self.waiters.push(Vec::new());
        self.waiters.len() - 1
    }
}
