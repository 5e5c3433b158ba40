//! A dry run: what each task would be sent, found without calling or writing anything.

mod estimate;
mod price;
mod steps;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use serde::Serialize;

use self::estimate::{Awaited, Sizes};
use self::price::UsdRange;
use super::looping::{Items, Slots, output_of, pair, reduce, shared_context};
use super::plan::Plan;
use super::scheduler::{Flow, Released, Verdict};
use crate::agent::RunContext;
use crate::agent::batch::{BatchMode, Batches};
use crate::agent::budget::Budget;
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::ids::TaskRunId;
use crate::host::{TaskStatus, WorkResult};
use crate::io::sink::{Format, Target};
use crate::store::journal::Journal;
use crate::task::{
    Branch, Context, Earlier, Executor, FileOutput, KeyState, Loop, Output, Resume, Run, RunInput, Source,
    SourceId, Task, Variables, WorkItem, stand_in_for, with_steps,
};

const ITEMS_PER_TURN: usize = 64;
const SAMPLES: usize = 3;

/// What one task would do.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct TaskEstimate {
    name: String,
    rows: Option<usize>,
    /// Its work items that have a stored result, and are in no other figure.
    stored: usize,
    /// The requests that equal an earlier one of the task.
    duplicates: usize,
    /// `None` where it cannot be known, as with all the figures.
    requests: Option<usize>,
    samples: Vec<String>,
    input_tokens: Option<f64>,
    max_output_tokens: Option<f64>,
    input_usd: Option<f64>,
    max_output_usd: Option<f64>,
    usd: Option<UsdRange>,
    cached_usd: Option<UsdRange>,
    batch_usd: Option<UsdRange>,
    unknown: Vec<String>,
    errors: Vec<Error>,
    #[serde(skip)]
    task: usize,
    /// `None` if its work items are not known.
    #[serde(skip)]
    sizes: Option<Sizes>,
}

/// `None` if it was cancelled. Fails only if the run's store cannot be read.
pub async fn dry_run(
    plan: Rc<Plan>,
    mut ctx: RunContext,
    mut input: RunInput,
) -> Result<Option<Vec<TaskEstimate>>> {
    let (tasks, mut keys) = (with_steps(&plan.tasks), KeyState::default());
    ctx.budget = plan.budget.clone().map(|spec| Box::new(Budget::new(spec, None)));
    let refusal = Executor::check_new_id(&*ctx.host, &input, &plan.tasks).await.err();
    let journal = match &input.resume {
        Some(Resume { run_id, path: Some(path), .. }) => Journal::view(path.into(), run_id).await?,
        Some(_) => None,
        None => Executor::view_unfinished(&*ctx.host, &input, &plan.tasks).await,
    };
    if let Some(journal) = journal {
        ctx.claim(&journal)?;
        let redo = input.resume.as_mut().and_then(|resume| resume.redo.take());
        keys = KeyState::open(&*ctx.host, &journal, &tasks, redo).await?;
        ctx.journal = Some(Box::new(journal));
    }
    let mut run = Run::new(ctx, input, Executor::DryRun);
    run.keys = keys.into();
    Batches::open(&run.ctx, BatchMode::Off)?;
    let awaited = RefCell::default();
    let estimate = async {
        let mut estimates = DryRun::new(&plan, &run, &awaited).all().await;
        for estimate in &mut estimates {
            let priced = estimate.add_figures(tasks[estimate.task], &run.ctx).await;
            estimate.errors.extend(priced.err());
        }
        estimates.iter_mut().take(1).for_each(|first| first.errors.extend(refusal.clone()));
        if let Some(most) = plan.budget.as_ref().and_then(|budget| budget.requests) {
            note_overrun(&mut estimates, most);
        }
        estimates
    };
    Ok(run.host().unless_cancelled(estimate).await)
}

/// Not an error, since routes may spare some of the requests.
fn note_overrun(estimates: &mut [TaskEstimate], most: f64) {
    let mut total = 0;
    for estimate in estimates {
        total += estimate.requests.unwrap_or_default();
        if total as f64 > most {
            estimate.unknown.push(format!(
                "It brings the run to {total} requests, and budget.requests is {most}, so the run may stop early."
            ));
            return;
        }
    }
}

struct DryRun<'a> {
    plan: &'a Plan,
    run: &'a Run,
    /// By task, in this team or one around it: its results that are yet to be made.
    awaited: &'a RefCell<HashMap<usize, Awaited>>,
    /// By task run, its stored result or what stands in for it.
    outputs: Vec<Option<Earlier>>,
    /// A handler may have run by now, and set any variable or made any file.
    after_handler: bool,
    /// A route decides whether the task at hand runs.
    may_be_skipped: bool,
    /// Every work item so far has a stored result.
    is_stored: bool,
    /// The output files of the tasks that have nothing left to do.
    finished_files: Vec<PathBuf>,
}

/// What is known of a task run's results.
#[derive(Default)]
struct Results {
    /// For each work item, its stored result.
    stored: Vec<Option<Output>>,
    /// The route that a stored result picks.
    route: Option<usize>,
    /// A loop's items.
    items: Option<Items>,
}

impl<'a> DryRun<'a> {
    fn new(plan: &'a Plan, run: &'a Run, awaited: &'a RefCell<HashMap<usize, Awaited>>) -> Self {
        let (outputs, finished_files, after_handler, may_be_skipped) = Default::default();
        let is_stored = run.ctx.journal.is_some();
        Self { plan, run, awaited, outputs, after_handler, may_be_skipped, is_stored, finished_files }
    }

    async fn all(&mut self) -> Vec<TaskEstimate> {
        let (plan, mut estimates) = (self.plan, Vec::new());
        let Flow::Routed(routes) = &plan.flow else { return self.follow().await.0 };
        let (was_after_handler, could_be_skipped) = (self.after_handler, self.may_be_skipped);
        if self.is_stored {
            let has_ended;
            (estimates, has_ended) = self.follow().await;
            if has_ended {
                return estimates;
            }
        }
        self.is_stored = false;
        let outer = self.run.inner.as_ref().map(|run| &run.context);
        let handlers = plan.tasks.iter().filter(|task| task.is_handler()).count();
        for (at, task) in plan.tasks.iter().enumerate() {
            if estimates.iter().any(|reached| reached.task == task.id.0) {
                continue;
            }
            let is_start = routes.starts.contains(&at);
            self.after_handler = was_after_handler || handlers > usize::from(task.is_handler());
            self.may_be_skipped = could_be_skipped || !is_start;
            let context = outer.filter(|_| is_start).cloned().unwrap_or_default();
            let (mut own, _) = self.estimate_task(task, context).await;
            let why = "Routes decide whether it runs, how often, and which results it is shown. It is counted once, with none.";
            own[0].unknown.push(why.into());
            estimates.append(&mut own);
        }
        estimates
    }

    /// Goes through the tasks as a run would, and along routes as far as stored results pick them. Says whether
    /// that is to the end.
    async fn follow(&mut self) -> (Vec<TaskEstimate>, bool) {
        let (plan, mut estimates, mut has_ended) = (self.plan, Vec::new(), true);
        let outer = self.run.inner.as_ref().map(|run| &run.context);
        let mut scheduler = plan.scheduler(self.run.first_run());
        while !self.run.stopped.get()
            && let Some(Released { task_run, task, verdict }) = scheduler.release()
        {
            if !matches!(verdict, Verdict::Run { .. }) {
                self.outputs.push(None);
                continue;
            }
            let result_of = |task_run| self.outputs[scheduler.position(task_run)].clone();
            let earlier = scheduler.shown_to(task_run).filter_map(result_of).collect();
            let (task, mut context) =
                (plan.task(task), Context { earlier, previous: scheduler.previous(task_run) });
            context.follow(outer.filter(|_| scheduler.is_first(task_run)));
            plan.add_named(task, &mut context, outer, |named| result_of(scheduler.latest(named)?));
            let (mut own, route) = self.estimate_task(task, context).await;
            estimates.append(&mut own);
            self.after_handler |= task.is_handler() && route.is_none();
            match route {
                None if matches!(plan.flow, Flow::Routed(_)) => has_ended = false,
                route => scheduler.end(task_run, TaskStatus::Completed, route.unwrap_or_default(), false),
            }
        }
        (estimates, has_ended)
    }

    /// Its own and then those of its steps, and the route that it picks if its results are all stored.
    async fn estimate_task(
        &mut self,
        task: &'a Task,
        context: Context,
    ) -> (Vec<TaskEstimate>, Option<usize>) {
        let task_run = TaskRunId(self.run.first_run().0 + self.outputs.len());
        let work =
            WorkItem { run: self.run, task, task_run, item: None, context, degraded: false, fields: None };
        let mut estimate =
            TaskEstimate { name: task.name.clone(), task: task.id.0, ..TaskEstimate::default() };
        let mut steps = Vec::new();
        let measured = self.measure(&work, &mut estimate, &mut steps).await;
        let Results { stored, route, items } = measured.unwrap_or_else(|error| {
            estimate.errors.push(error);
            Results::default()
        });
        let is_known = items.is_some() || !stored.is_empty();
        let is_stored = is_known && self.run.ctx.journal.is_some() && estimate.stored == stored.len();
        let left = if is_known { stored.iter().filter(|output| output.is_none()).count() } else { 1 };
        self.awaited.borrow_mut().insert(task.id.0, Awaited::of(task, left, estimate.rows));
        self.is_stored &= is_stored;
        let target = self.check_output(&work, &mut estimate).await.unwrap_or_else(|error| {
            estimate.errors.push(error);
            None
        });
        self.finished_files.extend(target.iter().filter(|_| is_stored).map(|target| target.path.clone()));
        if is_stored && task.looping.as_ref().is_some_and(|looping| looping.keep_results) {
            self.run.report(work.id(), WorkResult::default());
        }
        let output = match target
            .filter(|_| task.looping.as_ref().is_some_and(|looping| !looping.keep_results))
        {
            Some(target) => {
                Output::File(Rc::new(FileOutput { task: task.name.clone(), target, digest: String::new() }))
            }
            None => output_with_stand_ins(task, items, stored),
        };
        self.outputs.push(Some(Earlier::new(task_run, task, output.clone())));
        if self.run.inner.is_none() {
            background::yield_now().await;
        }
        let route = match task.branch.as_deref() {
            _ if !is_stored => None,
            Some(Branch::When(_)) => work.route_after(&output, None).await.ok(),
            _ => Some(route.unwrap_or_default()),
        };
        ([estimate].into_iter().chain(steps).collect(), route)
    }

    async fn check_output(&self, work: &WorkItem<'a>, estimate: &mut TaskEstimate) -> Result<Option<Target>> {
        let Some(output) = &work.task.output_file else { return Ok(None) };
        if let Some(slot) = self.run.fill_path(&output.path).await?.1.filter(|_| self.after_handler) {
            estimate.unknown.push(format!("Its outputFile is not checked. {}", left_to_handler(&slot)));
            return Ok(None);
        }
        let target = work.choose_target(output).await?;
        if work.task.has_rows() {
            Format::of(&target.given)?;
        }
        work.check_target(output, &target).await?;
        Ok(Some(target))
    }

    async fn measure(
        &self,
        whole: &WorkItem<'a>,
        estimate: &mut TaskEstimate,
        steps: &mut Vec<TaskEstimate>,
    ) -> Result<Results> {
        let (task, variables) = (whole.task, whole.variables().await?);
        if let Some((looping, own)) = task.looping.as_ref().zip(task.reduce()) {
            let call =
                reduce::sample_call(whole, looping, self.plan, &format!("[the results of \"{}\"]", own.of))
                    .await?;
            estimate.samples.push(call.produce(&variables, &mut call.new_state()).await?.raw.to_string());
            estimate
                .unknown
                .push(format!("Its requests depend on how long the results of \"{}\" are.", own.of));
            return match reduce::check(&call, &variables) {
                Err(error) if !(self.after_handler && error.code == Code::BadVariable) => Err(error),
                room => {
                    let bytes = estimate.samples[0].len();
                    estimate.sizes = room.ok().and_then(|room| self.sizes_of_reduce(task, bytes, room));
                    Ok(Results::default())
                }
            };
        }
        if !task.asks_a_model() {
            estimate.sizes = Some(Sizes::default());
        }
        let (mut sizes, mut results) = (Sizes::default(), Results::default());
        let mut add = async |work: &WorkItem<'_>, estimate: &mut TaskEstimate| {
            let (output, route) = match task.team {
                Some(_) => self.add_steps(work, &variables, steps).await?,
                None => sizes.add(self, work, &variables, estimate).await?,
            };
            estimate.stored += usize::from(route.is_some());
            results.route = route;
            Ok::<_, Error>(output)
        };
        let mut stored = Vec::new();
        match &task.looping {
            None => stored.push(add(whole, estimate).await?),
            Some(looping) => {
                let Some(mut items) = self.open(whole, looping, &variables, estimate).await? else {
                    return Ok(Results::default());
                };
                estimate.rows = Some(items.total);
                let shared = shared_context(whole, &items, self.plan).await?;
                whole.note_former_context(&shared, &items.id, items.publisher);
                let mut faults = (0, None);
                while items.remaining() > 0 {
                    let item = Some(items.take(whole, looping).await?);
                    let mut work = WorkItem { item, context: shared.clone(), fields: None, ..*whole };
                    let index = work.index();
                    work.count_item();
                    pair(&mut work.context, &items.id, index, false)?;
                    let added = match work.item.iter().try_for_each(|item| item.value.check()) {
                        Ok(()) => add(&work, estimate).await,
                        Err(unreadable) => Err(unreadable),
                    };
                    stored.push(added.as_ref().ok().cloned().flatten());
                    if let Err(error) = added {
                        faults = (faults.0 + 1, faults.1.or(Some((index, error))));
                    }
                    if work.place().is_multiple_of(ITEMS_PER_TURN) {
                        background::yield_now().await;
                    }
                }
                if let (count, Some((index, error))) = faults {
                    estimate.errors.push(
                        error.within(format!("{count} of {} items would fail. Item {index}", items.total)),
                    );
                }
                results.items = Some(items);
            }
        }
        if sizes.prompts > 0 {
            estimate.unknown.extend(self.doubts(task));
        }
        estimate.sizes = Some(sizes);
        Ok(Results { stored, ..results })
    }

    /// `None` if the items will exist only once the run is under way.
    async fn open(
        &self,
        whole: &WorkItem<'a>,
        looping: &Loop,
        variables: &Variables,
        estimate: &mut TaskEstimate,
    ) -> Result<Option<Items>> {
        if let Some(why) = self.why_absent(whole, looping).await? {
            estimate.unknown.push(format!("Its items are not known. {why}"));
            return Ok(None);
        }
        let items = match Items::open(whole, looping, variables, Slots::AllFilled).await {
            Err(error) if self.after_handler && matches!(error.code, Code::BadFile | Code::BadVariable) => {
                Items::open(whole, looping, variables, Slots::SomeToCome).await
            }
            items => items,
        };
        let may_make_files =
            |error: &Error| self.after_handler || error.code == Code::BadFile && self.run.files.has_any();
        let items = match items {
            Err(error) if matches!(looping.source, Source::Files(_)) && may_make_files(&error) => {
                estimate
                    .unknown
                    .push(format!("Its items are not known. An earlier task must make them. {error}"));
                return Ok(None);
            }
            items => items?,
        };
        if items.is_iterable() {
            estimate.unknown.push("Its items are not known. A dry run does not read an iterable.".into());
            return Ok(None);
        }
        if self.after_handler && matches!(items.id, SourceId::List(_)) {
            estimate.unknown.push("An earlier handler may change its list.".into());
        }
        Ok(Some(items))
    }

    async fn why_absent(&self, whole: &WorkItem<'_>, looping: &Loop) -> Result<Option<String>> {
        let task = whole.task;
        let path = match &looping.source {
            Source::Results(_) => return Ok(None),
            Source::List(name) if !self.after_handler && task.reference(name).is_none() => return Ok(None),
            Source::List(name) if whole.refers_to_stored(name) => return Ok(None),
            Source::List(name) => {
                let found = Variables::fetch(self.run, vec![name.clone()]).await;
                let why = || match task.reference(name) {
                    Some(_) => format!("\"{name}\" is part of an earlier result."),
                    None => left_to_handler(name),
                };
                let is_of_item =
                    self.run.inner.iter().flat_map(|run| &run.items).any(|item| item.slot(name).is_some());
                return Ok(found.is_ok_and(|found| found.get(name).is_none() && !is_of_item).then(why));
            }
            Source::Files(_) => return Ok(None),
            Source::File(path, _) => match self.run.fill_path(path).await? {
                (_, Some(slot)) if self.after_handler => return Ok(Some(left_to_handler(&slot))),
                (path, _) => path,
            },
        };
        let (exists, file) =
            background::blocking(|| (std::path::Path::new(&path).exists(), Target::new(path))).await?;
        let is_finished = exists && self.finished_files.contains(&file.path);
        Ok(if self.run.files.is_output(&file.path) && !is_finished {
            Some(format!("An earlier task writes \"{}\".", file.given))
        } else {
            (self.after_handler && !exists)
                .then(|| format!("\"{}\" does not exist, so an earlier handler must make it.", file.given))
        })
    }
}

/// A task run's output, with a placeholder for each result that is not `stored`.
fn output_with_stand_ins(task: &Task, items: Option<Items>, mut stored: Vec<Option<Output>>) -> Output {
    let stand_in: Rc<str> = stand_in_for(&task.own_name).into();
    let Some(items) = items else { return stored.pop().flatten().unwrap_or(Output::Text(stand_in)) };
    let texts =
        stored.iter().map(|own| Some(own.as_ref().map_or_else(|| stand_in.clone(), Output::shared_text)));
    let fields = stored.iter().filter(|_| task.team.is_some()).map(|own| match own {
        Some(Output::Team(_, fields)) => Some(fields.clone()),
        _ => None,
    });
    let output = output_of((items.id, items.available, items.picks), texts.collect(), fields.collect());
    if let Output::Items(items) = &output
        && stored.iter().any(Option::is_none)
    {
        let known = stored.iter().flatten().map(Output::text);
        items.joined.get_or_init(|| known.chain([&*stand_in]).collect::<Vec<_>>().join("\n\n"));
    }
    output
}

fn left_to_handler(name: &str) -> String {
    format!("\"{name}\" has no value yet, so an earlier handler must publish it.")
}
