//! A team's definition, checked once and then shared by all its runs.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde::Deserialize;

use super::edges::EdgesSpec;
use super::focus::Focus;
use super::graph::{self, Cycle, Node, OnError, Process};
use super::looping::reduce;
use super::references::{self, Scope};
use super::routing::{Flaw, Routes};
use super::scheduler::{Flow, Scheduler};
use super::sequence::Sequence;
use crate::agent::Member;
use crate::agent::budget::BudgetSpec;
use crate::core::error::{Error, Result};
use crate::core::ids::{TaskId, TaskRunId};
use crate::model::Llm;
use crate::task::{Branch, InnerTeam, OutputFile, Task, WorkSpec};

const DEFAULT_CONCURRENCY: usize = 16;
const DEFAULT_MAX_STEPS: usize = 100;
/// Far fewer than the task runs that an inner run has ids for.
const MOST_INNER_STEPS: usize = TaskRunId::BLOCK / 256;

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
    max_steps: Option<usize>,
    llm: Option<Llm>,
    hierarchy: Option<Hierarchy>,
    budget: Option<BudgetSpec>,
    /// The names of those that each run starts with.
    variables: Option<HashSet<String>>,
    /// In an evaluation.
    focus: Option<Focus>,
}

/// Agents are named by their index.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct Hierarchy {
    manager: usize,
    members: Vec<usize>,
    max_rounds: Option<u32>,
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
    is_start: Option<bool>,
    edges: Option<Box<EdgesSpec>>,
    team: Option<Box<TeamSpec>>,
}

pub struct Plan {
    /// The id of the first task. The others follow, and then the steps of their teams.
    first: TaskId,
    pub tasks: Vec<Task>,
    /// The plans of the tasks whose work is a team.
    pub inner: HashMap<TaskId, Rc<Plan>>,
    pub nodes: Vec<Node>,
    pub flow: Flow,
    /// By task, for those that have routes.
    pub route_labels: HashMap<usize, Vec<String>>,
    pub concurrency: usize,
    /// The user has set one: on the team, or on any task or team within it.
    sets_concurrency: bool,
    pub budget: Option<BudgetSpec>,
    /// What the user should know about the plan, though it can run.
    pub notices: Vec<String>,
    /// It runs only what an evaluation needs.
    pub is_narrowed: bool,
}

/// Where in the outermost team a plan is being compiled.
#[derive(Clone, Copy)]
struct Nesting<'a> {
    agents: &'a [Rc<Member>],
    first: TaskId,
    /// What the names of its tasks begin with.
    prefix: &'a str,
    outer: Option<&'a Scope<'a>>,
    /// It runs once for each item of a loop.
    is_looped: bool,
}

impl Plan {
    pub fn new(spec: TeamSpec, agents: impl IntoIterator<Item = Rc<Member>>) -> Result<Self> {
        let agents: Vec<_> = agents.into_iter().collect();
        Self::compile(
            spec,
            Nesting { agents: &agents, first: TaskId(0), prefix: "", outer: None, is_looped: false },
        )
    }

    fn compile(mut spec: TeamSpec, nesting: Nesting) -> Result<Self> {
        let positions = positions(&spec.tasks)?;
        let compile =
            |task: &TaskSpec| node(task, &positions).map_err(|error| error.within(label(&task.name)));
        let (mut nodes, branches): (Vec<_>, Vec<_>) =
            spec.tasks.iter().map(compile).collect::<Result<_>>()?;
        let labels = |(index, task): (usize, &TaskSpec)| Some((index, task.edges.as_ref()?.labels()));
        let route_labels = spec.tasks.iter().enumerate().filter_map(labels).collect();

        let mut members: Vec<_> =
            nesting.agents.iter().map(|member| member.clone().or_on(spec.llm.as_ref())).collect();
        if let Some(Hierarchy { manager, members: managed, max_rounds }) = &spec.hierarchy {
            let managed: Vec<_> = managed.iter().map(|&at| members[at].clone()).collect();
            members[*manager] = Rc::new(members[*manager].managing(&managed, *max_rounds));
        }
        let task = |(index, (mut task, branch)): (usize, (TaskSpec, _))| {
            if task.on_error == Some(OnError::Retry) {
                task.work.retry_handler();
            }
            let id = TaskId(nesting.first.0 + index);
            Ok((Task::new(id, (nesting.prefix, task.name), task.work, branch, &members)?, task.team))
        };
        let given = std::mem::take(&mut spec.tasks).into_iter().zip(branches).enumerate();
        let (mut tasks, teams): (Vec<_>, Vec<_>) = given.map(task).collect::<Result<_>>()?;

        let is_routed = spec.process == Some(Process::Workflow)
            || nodes.iter().any(|node| node.is_start || !node.routes.is_empty());
        let is_parallel = spec.process == Some(Process::Parallel);
        let variables = spec.variables.take().unwrap_or_default();
        let (mut inner, mut notices) = (HashMap::new(), Vec::new());
        let mut sets_concurrency = false;
        let mut next = TaskId(nesting.first.0 + tasks.len());
        for (at, team) in teams.into_iter().enumerate() {
            let (task, outer) = (&tasks[at], nesting.outer);
            let scope = Scope {
                tasks: &tasks,
                positions: &positions,
                at,
                variables: &variables,
                is_routed,
                is_parallel,
                outer,
            };
            let about = |error: Error| error.within(label(&task.own_name));
            let mut references = scope.references().map_err(about)?;
            if nesting.is_looped && task.output_file.is_some() {
                return Err(about(Error::option(
                    "every row would write its outputFile. Give that to the task with the team.",
                )));
            }
            if let Some(team) = team {
                let (prefix, is_looped) =
                    (format!("{}.", task.name), nesting.is_looped || task.looping.is_some());
                let nesting =
                    Nesting { first: next, prefix: &prefix, outer: Some(&scope), is_looped, ..nesting };
                let (plan, team) = Self::compile_inner(*team, nesting).map_err(about)?;
                let of_steps = plan.tasks.iter().flat_map(|step| &step.references);
                references.extend(of_steps.filter(|reference| reference.task < next).cloned());
                notices
                    .extend(plan.notices.iter().map(|notice| format!("{}: {notice}", label(&task.own_name))));
                inner.insert(task.id, plan);
                tasks[at].team = Some(team.into());
                next.0 += tasks[at].all_steps().len();
            }
            (tasks[at].references, tasks[at].may_fail) = (references, nodes[at].plans_for_failure());
            let is_set = spec.concurrency.is_some()
                || tasks[at].looping.as_ref().is_some_and(|looping| looping.concurrency.is_some())
                || inner.get(&tasks[at].id).is_some_and(|plan| plan.sets_concurrency);
            sets_concurrency |= is_set;
            // A loop within a row would multiply the width of the loop around it.
            tasks[at].may_widen = !is_set
                && !nesting.is_looped
                && tasks[at].asks_a_model()
                && !tasks[at].members().any(|member| member.model.is_object());
        }
        reduce::link(&mut tasks, &positions)?;
        references::add_dependencies(&tasks, &mut nodes, &spec.listed, is_routed);
        let flow = flow(&spec, &tasks, &nodes, is_routed, &mut notices)?;
        OutputFile::link(&mut tasks)?;
        let mut plan = Self {
            first: nesting.first,
            tasks,
            inner,
            nodes,
            flow,
            route_labels,
            budget: spec.budget,
            concurrency: spec.concurrency.unwrap_or(DEFAULT_CONCURRENCY),
            sets_concurrency,
            notices,
            is_narrowed: false,
        };
        spec.focus.iter().try_for_each(|focus| focus.narrow(&mut plan))?;
        Ok(plan)
    }

    fn compile_inner(spec: TeamSpec, nesting: Nesting) -> Result<(Rc<Self>, InnerTeam)> {
        if spec.max_steps.is_some_and(|steps| steps > MOST_INNER_STEPS) {
            return Err(Error::option(format!("its team's maxSteps can be {MOST_INNER_STEPS} at most.")));
        }
        let variables = spec.variables.clone().unwrap_or_default();
        let plan = Rc::new(Self::compile(spec, nesting)?);
        Ok((plan.clone(), InnerTeam::new(plan, &variables)))
    }

    /// `None` for a task of another team.
    pub fn position(&self, task: TaskId) -> Option<usize> {
        task.0.checked_sub(self.first.0).filter(|&at| at < self.tasks.len())
    }

    pub fn task(&self, task: TaskId) -> &Task {
        &self.tasks[task.0 - self.first.0]
    }

    pub fn node(&self, task: TaskId) -> &Node {
        &self.nodes[task.0 - self.first.0]
    }

    pub fn scheduler(&self, first_run: TaskRunId) -> Scheduler<'_> {
        Scheduler::new(&self.nodes, &self.flow).numbered_from(self.first, first_run)
    }
}

fn flow(
    spec: &TeamSpec,
    tasks: &[Task],
    nodes: &[Node],
    is_routed: bool,
    notices: &mut Vec<String>,
) -> Result<Flow> {
    let order = graph::dependencies_first(nodes, &spec.listed).map_err(|cycle| cycle_error(tasks, cycle))?;
    let process = spec.process.unwrap_or_default();
    if !is_routed {
        return Ok(Flow::Fixed(Sequence::new(nodes, &spec.listed, &order, process)));
    }
    let about = |task: usize, text: &str| format!("{}: {text}", label(&tasks[task].own_name));
    if let Some((_, &twice)) = spec.listed.iter().enumerate().find(|&(position, &task)| position != task) {
        return Err(Error::option(about(
            twice,
            "a routed team lists each task once. Route back to it, with rerun.",
        )));
    }
    let routes = Routes::new(nodes, spec.max_steps.unwrap_or(DEFAULT_MAX_STEPS)).map_err(|flaw| match flaw {
        Flaw::DependencyComesLater { task, dependency } => {
            let name = &tasks[dependency].own_name;
            about(task, &format!("dependsOn names \"{name}\", which the routes reach only after it."))
        }
        Flaw::RoutesOffThePath { task } => {
            about(task, "no route leads to it, so its own would never be followed. Set isStart.")
        }
    });
    let routes = routes.map_err(Error::option)?;
    notices.extend(
        routes.unreachable.iter().map(|&task| about(task, "it is unreachable, since no route leads to it.")),
    );
    if process == Process::Parallel {
        notices.push("Team: process 'parallel' has no effect, since its tasks have routes. The targets of one route start together.".into());
    }
    let batched = nodes.iter().position(|node| node.async_execution);
    notices.extend(batched.map(|task| {
        about(task, "asyncExecution has no effect in a routed team. The targets of one route start together.")
    }));
    Ok(Flow::Routed(routes))
}

fn label(name: &str) -> String {
    format!("Task \"{name}\"")
}

fn positions(tasks: &[TaskSpec]) -> Result<HashMap<String, usize>> {
    let mut positions = HashMap::with_capacity(tasks.len());
    for (index, TaskSpec { name, .. }) in tasks.iter().enumerate() {
        if positions.insert(name.clone(), index).is_some() {
            return Err(Error::option(format!("Task \"{name}\": name is used by two tasks. Rename one.")));
        }
    }
    Ok(positions)
}

fn node(task: &TaskSpec, positions: &HashMap<String, usize>) -> Result<(Node, Option<Branch>)> {
    let find = |field: &str, name: &str| {
        let unknown =
            || Error::option(format!("{field} names \"{name}\", which is not a task of this team."));
        positions.get(name).copied().ok_or_else(unknown)
    };
    let (routes, branch) =
        task.edges.as_ref().map(|edges| edges.compile(&find)).transpose()?.unwrap_or_default();
    let mut node = Node {
        dependencies: task
            .depends_on
            .iter()
            .flatten()
            .map(|name| find("dependsOn", name))
            .collect::<Result<_>>()?,
        only_named: Vec::new(),
        routes,
        is_start: task.is_start == Some(true),
        async_execution: task.async_execution == Some(true),
        rerun: task.rerun == Some(true),
        skip_on_failure: task.skip_on_failure == Some(true),
        retain_full_context: task.retain_full_context == Some(true),
        on_error: task.on_error.unwrap_or_default(),
    };
    let reduced = task.work.reduced().map(|name| find("reduce", name)).transpose()?;
    node.dependencies.extend(reduced.filter(|reduced| !node.dependencies.contains(reduced)));
    Ok((node, branch))
}

fn cycle_error(tasks: &[Task], Cycle(cycle): Cycle) -> Error {
    let names: Vec<&str> = cycle.iter().chain(cycle.first()).map(|&task| &*tasks[task].own_name).collect();
    Error::option(format!("Task \"{}\": dependsOn forms a cycle: {}.", names[0], names.join(" → ")))
}
