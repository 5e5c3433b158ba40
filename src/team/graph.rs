//! The shape of a team's work: which tasks there are and how they bear on each other.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum Process {
    #[default]
    Sequential,
    Parallel,
    Workflow,
    Hierarchical,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum OnError {
    #[default]
    Fail,
    /// The failure does not fail the run.
    Continue,
    /// Nothing new starts after the failure.
    Stop,
    /// As `Continue`.
    Skip,
    /// As `Fail`, but a handler is tried as often as a model.
    Retry,
}

/// All that the scheduler knows of a task. Tasks are named by their index.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub dependencies: Vec<usize>,
    /// Those of them that it has only by naming their results, which it is not shown whole.
    pub only_named: Vec<usize>,
    /// The targets of each way on from it. With none, it falls through.
    pub routes: Vec<Vec<usize>>,
    pub is_start: bool,
    pub async_execution: bool,
    pub rerun: bool,
    pub skip_on_failure: bool,
    pub retain_full_context: bool,
    pub on_error: OnError,
}

impl Node {
    pub fn plans_for_failure(&self) -> bool {
        matches!(self.on_error, OnError::Continue | OnError::Skip)
    }
}

/// A dependency cycle, each task depending on the next and the last on the first.
#[derive(Debug)]
pub struct Cycle(pub Vec<usize>);

/// The positions in `listed`, reordered so that every task comes after its dependencies.
pub fn dependencies_first(nodes: &[Node], listed: &[usize]) -> Result<Vec<usize>, Cycle> {
    let mut first_position = vec![0; nodes.len()];
    for (position, &task) in listed.iter().enumerate().rev() {
        first_position[task] = position;
    }
    let mut order = Vec::with_capacity(listed.len());
    let mut placed = vec![false; listed.len()];
    let mut on_path = vec![false; nodes.len()];
    // An explicit stack, since a chain can be 100,000 deep.
    let mut path = Vec::new();
    for position in 0..listed.len() {
        if !placed[position] {
            path.push((position, nodes[listed[position]].dependencies.iter()));
        }
        while let Some((position, dependencies)) = path.last_mut() {
            let position = *position;
            on_path[listed[position]] = true;
            match dependencies.find(|&&task| !placed[first_position[task]]) {
                Some(&task) if on_path[task] => {
                    let tasks = path.iter().map(|(position, _)| listed[*position]);
                    return Err(Cycle(tasks.skip_while(|&other| other != task).collect()));
                }
                Some(&task) => path.push((first_position[task], nodes[task].dependencies.iter())),
                None => {
                    on_path[listed[position]] = false;
                    placed[position] = true;
                    order.push(position);
                    path.pop();
                }
            }
        }
    }
    Ok(order)
}
