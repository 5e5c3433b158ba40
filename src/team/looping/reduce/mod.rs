//! `reduce`: a model is shown all of a loop's results, in batches that fit, and then its own answers.
//!
//! Each level is one run of a loop over batches. The last has one call for each group, and those are the task's
//! items, numbered from 0. The partial calls before it take the numbers after theirs.

mod collect;
mod cut;
mod level;
mod link;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use self::collect::{Answers, Collector, no_such_group};
use self::level::{Level, Room};
pub use self::link::link;
use super::{Items, LoopRun, driver, shared_context};
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::host::event::EngineEvent;
use crate::host::{BatchRole, TaskStatus, WorkResult};
use crate::io::rows::Row;
use crate::io::sink::{Format, InputColumns};
use crate::store::spool::{Spool, Spooled};
use crate::task::{
    Batch, Context, GROUP_SLOT, Item, ItemValue, Loop, Output, SourceId, Task, Variables, WorkItem,
};
use crate::team::missing::{InheritedFlaws, Upstream};
use crate::team::outcome::Outcome;
use crate::team::plan::Plan;

/// With its answer, it fits the window of a small model.
const DEFAULT_MAX_INPUT_TOKENS: usize = 8000;
/// Fewer than in English prose, since JSON, digits and other scripts take more tokens.
const BYTES_PER_TOKEN: usize = 3;

type Faults = BTreeMap<String, (usize, Error)>;

/// The supply of one level's items.
pub struct Batches {
    spool: Spool,
    /// The index of the first.
    first: usize,
    is_grouped: bool,
    /// For partial calls: whether their lines are answers. Each final one says so itself.
    of_answers: Option<bool>,
    faults: Faults,
}

impl Batches {
    pub fn get(&self, index: usize) -> Result<ItemValue> {
        let Spooled { group, place, items, text } = self.spool.get(index - self.first)?;
        Ok(ItemValue::Batch(Box::new(Batch {
            fault: self.faults.get(&group).map(|(_, error)| error.clone()),
            role: BatchRole {
                group: self.is_grouped.then_some(group),
                is_partial: self.of_answers.is_some(),
            },
            lines: text,
            place,
            items,
            of_answers: self.of_answers.unwrap_or(place > 0),
        })))
    }
}

/// What an output file has for a group in place of an input row.
pub fn row_of(batch: &Batch) -> Row {
    Row::of_json(serde_json::json!({ GROUP_SLOT: batch.role.group, "items": batch.items }).to_string())
}

/// Puts its group before each result, in the text that later tasks are shown. `js/report/entries.ts` does the same.
pub fn label_groups(output: &Output, labels: &[String]) {
    let (Output::Items(items), false) = (output, labels.is_empty()) else { return };
    let results = labels.iter().zip(&items.outputs);
    let texts: Vec<_> =
        results.filter_map(|(label, text)| Some(format!("{label}:\n{}", text.as_ref()?))).collect();
    items.joined.get_or_init(|| texts.join("\n\n"));
}

pub async fn run(work: &mut WorkItem<'_>, looping: &Rc<Loop>, upstream: &Upstream<'_>) -> Outcome {
    let outcome = async {
        let variables = work.variables().await?;
        let call = sample_call(work, looping, upstream.plan, "").await?;
        let (room, context) = (room_in(&call, &variables)?, call.context);
        let concurrency = looping.concurrency.unwrap_or(upstream.plan.concurrency);
        Reduction { whole: work, looping, variables: &variables, context, room, concurrency }.run().await
    };
    let (outcome, error) = match outcome.await {
        Ok(outcome) => (outcome, None),
        Err(error) => (Outcome::failed(error.clone()), Some(error)),
    };
    work.run.report(work.id(), WorkResult { status: outcome.status, error, ..WorkResult::default() });
    outcome
}

/// A call of the task `whole` that is shown `lines`.
pub async fn sample_call<'a>(
    whole: &WorkItem<'a>,
    looping: &Rc<Loop>,
    plan: &Plan,
    lines: &str,
) -> Result<WorkItem<'a>> {
    let mut items = Items::of_batches(SourceId::List(whole.task_run), None, 0..0);
    let is_reduced = |task: &Task| task.reducers.iter().any(|reducer| reducer.task == whole.task.id);
    let mut earlier = whole.context.earlier.iter();
    let reduced = earlier.rfind(|one| plan.position(one.task).is_some_and(|at| is_reduced(&plan.tasks[at])));
    items.publisher = reduced.map(|earlier| earlier.task_run);
    let role = BatchRole { group: whole.task.group_by().map(|_| "[group]".into()), is_partial: false };
    let value = ItemValue::Batch(Box::new(Batch { role, lines: lines.into(), items: 1, ..Batch::default() }));
    let item = Some(Item {
        index: 0,
        has_others: false,
        looping: looping.clone(),
        value,
        sampled: None,
        cascades: None,
    });
    Ok(WorkItem { item, context: shared_context(whole, &items, plan).await?, fields: None, ..*whole })
}

/// What `maxInputTokens` leaves for results, beside all else that is in the prompt of `call`.
fn room_in(call: &WorkItem, variables: &Variables) -> Result<Room> {
    if let Some(slot) = call.unknown_slots(variables).next() {
        let message =
            format!("{{{{{slot}}}}} is no variable and no result. With groupBy there is {{{{group}}}}.");
        return Err(Error::new(Code::BadVariable, message));
    }
    let role =
        BatchRole { is_partial: true, ..call.batch().map(|batch| batch.role.clone()).unwrap_or_default() };
    let wordiest = Batch { role, lines: " ".into(), items: usize::MAX, of_answers: true, ..Batch::default() };
    let item = call.item.clone().map(|item| Item { value: ItemValue::Batch(wordiest.into()), ..item });
    let taken =
        WorkItem { item, context: call.context.clone(), fields: None, ..*call }.prompt_size(variables)?;
    let limit = call.task.reduce().and_then(|own| own.max_input_tokens).unwrap_or(DEFAULT_MAX_INPUT_TOKENS);
    let bytes = limit.saturating_mul(BYTES_PER_TOKEN).checked_sub(taken).ok_or_else(|| {
        let taken = taken / BYTES_PER_TOKEN;
        let message = format!(
            "Its prompt has about {taken} tokens before any result, and maxInputTokens is {limit}. Raise it."
        );
        Error::new(Code::TooLarge, message)
    })?;
    Ok(Room { bytes, mentions: 1 + call.task.slots().filter(|(name, _)| *name == GROUP_SLOT).count() })
}

/// Fails as a run would, before its first call. Gives the bytes of results that one call takes.
pub fn check(call: &WorkItem, variables: &Variables) -> Result<usize> {
    room_in(call, variables).map(|room| room.bytes)
}

struct Reduction<'a> {
    whole: &'a WorkItem<'a>,
    looping: &'a Rc<Loop>,
    variables: &'a Variables,
    context: Context,
    room: Room,
    concurrency: usize,
}

impl Reduction<'_> {
    async fn run(&self) -> Result<Outcome> {
        let (whole, is_grouped) = (self.whole, self.whole.task.has_rows());
        let mut file = None;
        if let Some(output) = &whole.task.output_file {
            let target = whole.try_target(output).await?;
            is_grouped.then(|| Format::of(&target.given)).transpose()?;
            file = Some((output, target));
        }
        let Some((finals, is_degraded)) = self.partial_levels().await? else { return Ok(stopped()) };
        let count = finals.spool.count()?;
        let mut items = Items::of_batches(SourceId::List(whole.task_run), Some(finals), 0..count);
        if is_grouped && file.is_some() {
            items.columns.insert(InputColumns::new(GROUP_SLOT)).add(&row_of(&Batch::default()))?;
        }
        let whole = &WorkItem {
            item: None,
            context: whole.context.clone(),
            degraded: is_degraded,
            fields: None,
            ..*whole
        };
        let mut last = self.drive(whole, items, None).await?;
        if is_grouped {
            return last.conclude(self.variables).await;
        }
        if !is_through(&mut last)? {
            return Ok(stopped());
        }
        if let Some(trouble) = last.trouble {
            return Err(trouble.error);
        }
        let text = last.outputs.pop().flatten().unwrap_or_default();
        if let Some((output, target)) = file {
            whole.write_result(output, &target, text.to_string()).await?;
        }
        let output = Output::Text(text);
        let route = if whole.run.stopped.get() { 0 } else { whole.route_after(&output, None).await? };
        Ok(Outcome::new(
            TaskStatus::with_result(is_degraded || !last.flawed.degraded.is_empty()),
            Some(output),
            route,
        ))
    }

    /// Resolves to each group's last batch and whether they are degraded, unless the run was stopped.
    async fn partial_levels(&self) -> Result<Option<(Batches, bool)>> {
        let Self { whole, room, .. } = *self;
        let spooled = whole.run.spools.borrow().get(&whole.task.id).cloned();
        let (mut lines, finals) = (spooled.unwrap_or_else(Spool::new)?, Spool::new()?);
        let (is_grouped, mut is_degraded) = (whole.task.has_rows(), whole.degraded);
        let (mut faults, mut next_index, mut has_warned) = (Faults::new(), None, false);
        for of_answers in std::iter::once(false).chain(std::iter::repeat(true)) {
            let into = finals.clone();
            let level = background::blocking(move || Level::of(&lines, room, of_answers, &into)).await??;
            if level.overflows && !std::mem::replace(&mut has_warned, true) {
                whole.run.host().warn(format!(
                    "Task \"{}\": a call goes past maxInputTokens, since no result or answer is cut.",
                    whole.task.name
                ));
            }
            let count = level.batches.count()?;
            if count == 0 {
                break;
            }
            // There are no more groups than this, since each has a batch in one of the two.
            let first = next_index.unwrap_or(finals.count()? + count);
            next_index = Some(first + count);
            let (spool, of_answers) = (level.batches, Some(of_answers));
            let batches = Batches { spool, first, is_grouped, of_answers, faults: Faults::new() };
            let items =
                Items::of_batches(SourceId::List(whole.task_run), Some(batches), first..first + count);
            let answers = Answers { spool: level.answers.clone(), faults: Faults::new() };
            let mut run = self.drive(whole, items, Some(answers)).await?;
            if !is_through(&mut run)? {
                return Ok(None);
            }
            is_degraded |= !run.flawed.degraded.is_empty();
            let failed = run.answers.map(|answers| answers.faults).unwrap_or_default();
            lines = without_groups(level.answers, &failed, &finals).await?;
            faults.extend(failed);
        }
        let spool = sorted(finals).await?;
        Ok(Some((Batches { spool, first: 0, is_grouped, of_answers: None, faults }, is_degraded)))
    }

    async fn drive<'a>(
        &'a self,
        whole: &'a WorkItem<'a>,
        items: Items,
        answers: Option<Answers>,
    ) -> Result<LoopRun<'a>> {
        whole.run.ctx.emit(Some(whole.id()), || EngineEvent::LoopStart { total: Some(items.remaining()) });
        let inherited = InheritedFlaws::of_all(whole.degraded);
        let mut run =
            LoopRun::new(whole, self.looping, items, self.context.clone(), inherited, false).await?;
        run.answers = answers;
        driver::drive(&mut run, self.variables, self.concurrency).await;
        Ok(run)
    }
}

/// A result is made from all of its group's items or not at all, so a group with a failed call goes no further.
async fn without_groups(lines: Spool, failed: &Faults, finals: &Spool) -> Result<Spool> {
    if failed.is_empty() {
        return Ok(lines);
    }
    let mut sizes: BTreeMap<String, usize> = failed.keys().map(|group| (group.clone(), 0)).collect();
    let (kept, finals) = (Spool::new()?, finals.clone());
    background::blocking(move || {
        lines.in_order(|line| match sizes.get_mut(&line.group) {
            Some(size) => {
                *size += line.items;
                Ok(())
            }
            None => kept.add(&line),
        })?;
        sizes
            .into_iter()
            .try_for_each(|(group, items)| finals.add(&Spooled { group, items, ..Spooled::default() }))?;
        Ok(kept)
    })
    .await?
}

async fn sorted(spool: Spool) -> Result<Spool> {
    let copy = Spool::new()?;
    background::blocking(move || spool.in_order(|one| copy.add(&one)).map(|()| copy)).await?
}

/// Whether every call of a level has ended. If not, and it is no failure, the run was stopped.
fn is_through(level: &mut LoopRun) -> Result<bool> {
    if let Some(error) = level.halt.take() {
        return Err(error);
    }
    if level.awaiting > 0 {
        let message =
            format!("{} of its calls wait for approval. The report's approvals lists them.", level.awaiting);
        return Err(Error::new(Code::AwaitingApproval, message));
    }
    Ok(level.unattempted() == 0)
}

fn stopped() -> Outcome {
    Outcome::new(TaskStatus::Skipped, None, 0)
}
