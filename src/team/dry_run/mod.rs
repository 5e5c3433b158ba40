//! A dry run: what each task would be sent, found without calling or writing anything.

mod estimate;
mod steps;

use std::rc::Rc;

use serde::Serialize;

use self::estimate::Sizes;
use super::looping::{Items, Slots, output_of, pair, reduce, shared_context};
use super::plan::Plan;
use super::scheduler::{Flow, Released, Verdict};
use crate::agent::RunContext;
use crate::agent::budget::BudgetSpec;
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::ids::TaskRunId;
use crate::host::TaskStatus;
use crate::io::sink::{Format, Target};
use crate::task::{
    Context, Earlier, Executor, FileOutput, Item, Loop, Output, Run, RunInput, Source, SourceId, Task,
    Variables, WorkItem,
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
    /// `None` where it cannot be known, as with all the figures.
    requests: Option<usize>,
    samples: Vec<String>,
    input_tokens: Option<f64>,
    max_output_tokens: Option<f64>,
    input_usd: Option<f64>,
    max_output_usd: Option<f64>,
    unknown: Vec<String>,
    errors: Vec<Error>,
}

/// `None` if it was cancelled.
pub async fn dry_run(plan: Rc<Plan>, ctx: RunContext, input: RunInput) -> Option<Vec<TaskEstimate>> {
    let run = Run::new(ctx, input, Executor::DryRun);
    let budget = plan.budget.as_ref();
    let mut dry_run = DryRun { plan: &plan, run: &run, budget, outputs: Vec::new(), after_handler: false };
    let mut estimates = run.host().unless_cancelled(dry_run.all()).await?;
    if let Some(most) = budget.and_then(|budget| budget.requests) {
        note_overrun(&mut estimates, most);
    }
    Some(estimates)
}

/// Not an error, since routes and stored results may spare some of the requests.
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
    /// That of the outermost team.
    budget: Option<&'a BudgetSpec>,
    /// By task run, what stands in for its result.
    outputs: Vec<Option<Earlier>>,
    /// A handler may have run by now, and set any variable or made any file.
    after_handler: bool,
}

impl<'a> DryRun<'a> {
    async fn all(&mut self) -> Vec<TaskEstimate> {
        let (plan, mut estimates) = (self.plan, Vec::new());
        let outer = self.run.inner.as_ref().map(|run| &run.context);
        if let Flow::Routed(routes) = &plan.flow {
            let handlers = plan.tasks.iter().filter(|task| task.is_handler()).count();
            let after_outer_handler = self.after_handler;
            for (at, task) in plan.tasks.iter().enumerate() {
                self.after_handler = after_outer_handler || handlers > usize::from(task.is_handler());
                let context = outer.filter(|_| routes.starts.contains(&at)).cloned().unwrap_or_default();
                let mut own = self.estimate_task(task, context).await;
                let why = "Routes decide whether it runs, how often, and which results it is shown. It is counted once, with none.";
                own[0].unknown.push(why.into());
                estimates.append(&mut own);
            }
            return estimates;
        }
        let mut scheduler = plan.scheduler(self.run.first_run());
        while let Some(Released { task_run, task, verdict }) = scheduler.release() {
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
            estimates.append(&mut self.estimate_task(task, context).await);
            self.after_handler |= task.is_handler();
            scheduler.end(task_run, TaskStatus::Completed, 0, false);
        }
        estimates
    }

    /// Its own, and then those of its steps.
    async fn estimate_task(&mut self, task: &'a Task, context: Context) -> Vec<TaskEstimate> {
        let task_run = TaskRunId(self.run.first_run().0 + self.outputs.len());
        let work =
            WorkItem { run: self.run, task, task_run, item: None, context, degraded: false, fields: None };
        let mut estimate = TaskEstimate { name: task.name.clone(), ..TaskEstimate::default() };
        let stand_in: Rc<str> = format!("[the result of \"{}\"]", task.own_name).into();
        let mut steps = Vec::new();
        let measured = self.measure(&work, &mut estimate, &mut steps).await;
        let items = measured.unwrap_or_else(|error| {
            estimate.errors.push(error);
            None
        });
        let target = self.check_output(&work, &mut estimate).await.unwrap_or_else(|error| {
            estimate.errors.push(error);
            None
        });
        let output = match target
            .filter(|_| task.looping.as_ref().is_some_and(|looping| !looping.keep_results))
        {
            Some(target) => {
                Output::File(Rc::new(FileOutput { task: task.name.clone(), target, digest: String::new() }))
            }
            None => items.map_or(Output::Text(stand_in.clone()), |items| stand_in_for(items, stand_in)),
        };
        self.outputs.push(Some(Earlier::new(task_run, task, output)));
        if self.run.inner.is_none() {
            background::yield_now().await;
        }
        [estimate].into_iter().chain(steps).collect()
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
        let input = &self.run.input;
        match input.resume.is_some() || Executor::would_go_on(self.run.host(), input, &self.plan.tasks).await
        {
            true => estimate.unknown.extend(work.doubt_target(output, &target).await?),
            false => work.check_target(output, &target).await.map(drop)?,
        }
        Ok(Some(target))
    }

    /// Resolves to a loop's items, if they are known.
    async fn measure(
        &self,
        whole: &WorkItem<'a>,
        estimate: &mut TaskEstimate,
        steps: &mut Vec<TaskEstimate>,
    ) -> Result<Option<Items>> {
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
                _ => Ok(None),
            };
        }
        if !task.asks_a_model() {
            self.estimate(task, Sizes::default(), estimate).await?;
        }
        let (mut sizes, mut opened) = (Sizes::default(), None);
        let mut add = async |work: &WorkItem<'_>, estimate: &mut TaskEstimate| match task.team {
            Some(_) => self.add_steps(work, &variables, steps).await,
            None => sizes.add(work, &variables, self.after_handler, estimate).await,
        };
        match &task.looping {
            None => add(whole, estimate).await?,
            Some(looping) => {
                let Some(mut items) = self.open(whole, looping, &variables, estimate).await? else {
                    return Ok(None);
                };
                estimate.rows = Some(items.total);
                let shared = shared_context(whole, &items, self.plan).await?;
                let mut faults = (0, None);
                while items.remaining() > 0 {
                    let (index, value) = items.take(self.run.host()).await?;
                    let item =
                        Some(Item { index, has_others: items.total > 1, looping: looping.clone(), value });
                    let mut work = WorkItem { item, context: shared.clone(), fields: None, ..*whole };
                    pair(&mut work.context, &items.id, index, false)?;
                    let added = match work.item.iter().try_for_each(|item| item.value.check()) {
                        Ok(()) => add(&work, estimate).await,
                        unreadable => unreadable,
                    };
                    if let Err(error) = added {
                        faults = (faults.0 + 1, faults.1.or(Some((index, error))));
                    }
                    if index % ITEMS_PER_TURN == 0 {
                        background::yield_now().await;
                    }
                }
                if let (count, Some((index, error))) = faults {
                    estimate.errors.push(
                        error.within(format!("{count} of {} items would fail. Item {index}", items.total)),
                    );
                }
                opened = Some(items);
            }
        }
        self.estimate(task, sizes, estimate).await.map(|()| opened)
    }

    /// `None` if the items will exist only once the run is under way.
    async fn open(
        &self,
        whole: &WorkItem<'a>,
        looping: &Loop,
        variables: &Variables,
        estimate: &mut TaskEstimate,
    ) -> Result<Option<Items>> {
        if let Some(why) = self.why_absent(whole.task, looping).await? {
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

    async fn why_absent(&self, task: &Task, looping: &Loop) -> Result<Option<String>> {
        let path = match &looping.source {
            Source::Results(_) => return Ok(None),
            Source::List(name) if !self.after_handler && task.reference(name).is_none() => return Ok(None),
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
        Ok(if self.run.files.is_output(&file.path) {
            Some(format!("An earlier task writes \"{}\".", file.given))
        } else {
            (self.after_handler && !exists)
                .then(|| format!("\"{}\" does not exist, so an earlier handler must make it.", file.given))
        })
    }
}

/// A loop's output in which `text` stands for each item's result, and for all of them together.
fn stand_in_for(items: Items, text: Rc<str>) -> Output {
    let output = output_of(items.id, items.available, vec![Some(text.clone()); items.total], Vec::new());
    if let Output::Items(items) = &output {
        items.joined.get_or_init(|| text.to_string());
    }
    output
}

fn left_to_handler(name: &str) -> String {
    format!("\"{name}\" has no value yet, so an earlier handler must publish it.")
}
