//! Finds how a graph's cycles nest. The cycle of a task holds all that it can reach and return from
//! through tasks that a walk meets after it.
//!
//! The tasks are added from the last to the first, and an edge belongs to the task whose addition puts
//! it on a cycle. Halving finds that moment for all edges in O(e log n), where opening one cycle after
//! another would be quadratic in their depth.

use std::collections::HashMap;
use std::ops::Range;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use petgraph::unionfind::UnionFind;

pub type Edge = (usize, usize);

/// Edges stay in their given order.
#[derive(Debug, PartialEq)]
pub struct Nesting {
    /// Each cycle's first task, and its edges that lie in no cycle within it. Inner cycles come first.
    pub cycles: Vec<(usize, Vec<Edge>)>,
    pub outside: Vec<Edge>,
}

struct Search {
    /// The task that is added at each moment.
    added: Vec<usize>,
    /// By task.
    moments: Vec<usize>,
    /// Each cycle found so far counts as one node.
    merged: UnionFind<usize>,
    cycles: Vec<(usize, Vec<Edge>)>,
}

impl Nesting {
    /// `reached` has the tasks in the order in which a walk first meets them.
    pub fn of(task_count: usize, reached: &[usize], edges: Vec<Edge>) -> Self {
        let added: Vec<usize> = reached.iter().rev().copied().collect();
        let mut moments = vec![0; task_count];
        added.iter().enumerate().for_each(|(moment, &task)| moments[task] = moment);
        let mut search = Search { added, moments, merged: UnionFind::new(task_count), cycles: Vec::new() };
        let (inside, outside) = search.split(edges, reached.len());
        search.place(inside, 0..reached.len());
        Self { cycles: search.cycles, outside }
    }
}

impl Search {
    /// Each of `edges` comes to lie on a cycle at one of `moments`.
    fn place(&mut self, edges: Vec<Edge>, moments: Range<usize>) {
        if edges.is_empty() {
            return;
        }
        if moments.len() == 1 {
            edges.iter().for_each(|&(from, to)| _ = self.merged.union(from, to));
            return self.cycles.push((self.added[moments.start], edges));
        }
        let middle = moments.start.midpoint(moments.end);
        let (sooner, later) = self.split(edges, middle);
        self.place(sooner, moments.start..middle);
        self.place(later, middle..moments.end);
    }

    /// The edges that lie on a cycle before `moment`, and the others.
    fn split(&mut self, edges: Vec<Edge>, moment: usize) -> (Vec<Edge>, Vec<Edge>) {
        let mut graph = DiGraph::<(), ()>::new();
        let mut nodes = HashMap::new();
        let mut add = |&(from, to): &Edge| {
            (self.moments[from].max(self.moments[to]) < moment).then(|| {
                let [from, to] = [from, to].map(|task| {
                    *nodes.entry(self.merged.find_mut(task)).or_insert_with(|| graph.add_node(()))
                });
                graph.add_edge(from, to, ());
                (from.index(), to.index())
            })
        };
        let ends: Vec<Option<Edge>> = edges.iter().map(&mut add).collect();
        let mut components = vec![0; graph.node_count()];
        for (component, members) in kosaraju_scc(&graph).into_iter().enumerate() {
            members.into_iter().for_each(|member| components[member.index()] = component);
        }
        let mut ends = ends.into_iter();
        edges
            .into_iter()
            .partition(|_| ends.next().flatten().is_some_and(|(from, to)| components[from] == components[to]))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::breadth_first;
    use super::*;

    const TASKS: usize = 12;

    /// Straight from the definition.
    fn slowly(reached: &[usize], edges: &[Edge]) -> Nesting {
        let (mut cycles, mut outside) = (Vec::new(), edges.to_vec());
        for (at, &first) in reached.iter().enumerate().rev() {
            let is_added = |&(from, to): &Edge| reached[at..].contains(&from) && reached[at..].contains(&to);
            let next = |task| {
                edges.iter().filter(|edge| is_added(edge) && edge.0 == task).map(|edge| edge.1).collect()
            };
            let is_on_cycle =
                |edge: &mut Edge| is_added(edge) && breadth_first(TASKS, &[edge.1], next).contains(&edge.0);
            let own: Vec<Edge> = outside.extract_if(.., is_on_cycle).collect();
            cycles.extend((!own.is_empty()).then_some((first, own)));
        }
        Nesting { cycles, outside }
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 2000, ..crate::seeded() })]

        #[test]
        fn halving_finds_what_adding_one_task_at_a_time_does(
            reached in Just((0..TASKS).collect::<Vec<_>>()).prop_shuffle(),
            edges in prop::collection::vec((0..TASKS, 0..TASKS), 0..30),
        ) {
            prop_assert_eq!(Nesting::of(TASKS, &reached, edges.clone()), slowly(&reached, &edges));
        }
    }
}
