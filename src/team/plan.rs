//! A team's definition, checked once and then shared by all its runs.

use std::collections::HashMap;
use std::rc::Rc;

use serde::Deserialize;

use super::graph::{self, Cycle, Node, OnError, Process};
use super::sequence::Sequence;
use crate::agent::Agent;
use crate::error::{Error, Result};
use crate::model::Llm;
use crate::task::{Member, Task, WorkSpec};

const DEFAULT_CONCURRENCY: usize = 16;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct TeamSpec {
    /// Each task once.
    tasks: Vec<TaskSpec>,
    /// Indexes into `tasks`, as the user listed them.
    listed: Vec<usize>,
    process: Option<Process>,
    concurrency: Option<usize>,
    llm: Option<Llm>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct TaskSpec {
    name: String,
    work: WorkSpec,
    depends_on: Option<Vec<String>>,
    async_execution: Option<bool>,
    rerun: Option<bool>,
    skip_on_failure: Option<bool>,
    retain_full_context: Option<bool>,
    on_error: Option<OnError>,
}

pub struct Plan {
    pub tasks: Vec<Task>,
    pub nodes: Vec<Node>,
    pub sequence: Sequence,
    pub concurrency: usize,
}

impl Plan {
    pub fn new(spec: TeamSpec, agents: impl IntoIterator<Item = Rc<Agent>>) -> Result<Self> {
        let names = Names::new(&spec.tasks)?;
        let nodes = spec.tasks.iter().map(|task| node(task, &names)).collect::<Result<Vec<_>>>()?;
        let order = graph::dependencies_first(&nodes, &spec.listed)
            .map_err(|cycle| cycle_error(&spec.tasks, cycle))?;

        let member = |agent: Rc<Agent>| Rc::new(Member { model: agent.model.or(spec.llm.as_ref()), agent });
        let members: Vec<_> = agents.into_iter().map(member).collect();
        let tasks = spec.tasks.into_iter().enumerate();
        Ok(Self {
            tasks: tasks
                .map(|(index, task)| Task::new(index, task.name, task.work, &members))
                .collect::<Result<_>>()?,
            sequence: Sequence::new(&nodes, &spec.listed, &order, spec.process.unwrap_or_default()),
            nodes,
            concurrency: spec.concurrency.unwrap_or(DEFAULT_CONCURRENCY),
        })
    }
}

struct Names<'a>(HashMap<&'a str, usize>);

impl<'a> Names<'a> {
    fn new(tasks: &'a [TaskSpec]) -> Result<Self> {
        let mut indexes = HashMap::with_capacity(tasks.len());
        for (index, TaskSpec { name, .. }) in tasks.iter().enumerate() {
            if indexes.insert(name.as_str(), index).is_some() {
                return Err(Error::option(format!(
                    "Task \"{name}\": name is used by two tasks. Rename one."
                )));
            }
        }
        Ok(Self(indexes))
    }

    fn find(&self, task: &TaskSpec, field: &str, name: &str) -> Result<usize> {
        self.0.get(name).copied().ok_or_else(|| {
            Error::option(format!(
                "Task \"{}\": {field} names \"{name}\", which is not a task of this team.",
                task.name
            ))
        })
    }
}

fn node(task: &TaskSpec, names: &Names) -> Result<Node> {
    let dependencies = task.depends_on.iter().flatten().map(|name| names.find(task, "dependsOn", name));
    Ok(Node {
        dependencies: dependencies.collect::<Result<_>>()?,
        async_execution: task.async_execution == Some(true),
        rerun: task.rerun == Some(true),
        skip_on_failure: task.skip_on_failure == Some(true),
        retain_full_context: task.retain_full_context == Some(true),
        on_error: task.on_error.unwrap_or_default(),
    })
}

fn cycle_error(tasks: &[TaskSpec], Cycle(cycle): Cycle) -> Error {
    let names: Vec<&str> = cycle.iter().chain(cycle.first()).map(|&task| tasks[task].name.as_str()).collect();
    Error::option(format!("Task \"{}\": dependsOn forms a cycle: {}.", names[0], names.join(" → ")))
}
