//! A loop task: its items are given their context, fail singly, and are gathered in input order.

mod cascade;
mod circuit_breaker;
mod driver;
mod input_log;
mod output_sink;
mod pairing;
pub mod reduce;
mod rest;
mod source;
pub mod streak;

use std::cell::OnceCell;

use std::rc::Rc;

use self::cascade::Cascades;
use self::input_log::InputLog;
use self::output_sink::{OutputSink, RowOutcome};
use self::reduce::{Answers, Collector};

pub use self::pairing::{pair, shared_context};
use self::source::Closer;
pub use self::source::{Items, Slots};
use super::missing::{FlawedItems, InheritedFlaws, Upstream};
use super::outcome::{Outcome, TaskFailure};
use crate::core::error::{Code, Error, Result};
use crate::core::sample::Picks;
use crate::host::{TaskStatus, WorkResult};
use crate::output::Accepted;
use crate::task::{
    Context, FileOutput, Item, ItemOutputs, ItemValue, Loop, Output, SourceId, Variables, WorkItem,
};

pub async fn run(work: &mut WorkItem<'_>, looping: &Rc<Loop>, upstream: &Upstream<'_>) -> Outcome {
    let (plan, mut opened) = (upstream.plan, None);
    let (mut closer, mut cascades) = (None, None);
    work.run
        .spools
        .borrow_mut()
        .retain(|task, _| work.task.reducers.iter().all(|reducer| reducer.task != *task));
    let outcome = async {
        let variables = work.variables().await?;
        let check = upstream.check_file(work, &looping.source).await;
        upstream.enforce(work, check)?;
        let mut items = open(work, looping, &variables, upstream).await?;
        opened = Some((items.id.clone(), items.available));
        if items.is_iterable() {
            closer = Some(Closer::new(work));
            source::check_executor(&work.run.executor)?;
            Box::pin(items.draw(work.run.host(), looping.sample)).await?;
        }
        let total = (!items.is_iterable() || items.picks.is_sample()).then_some(items.total);
        let context = shared_context(work, &items, plan).await?;
        work.note_former_context(&context, &items.id, items.publisher);
        upstream.enforce(work, upstream.check_shown(work, &variables))?;
        let inherited = upstream.flaws(work, &items, &context).await?;
        work.run.ctx.emit(Some(work.id()), || crate::host::event::EngineEvent::LoopStart { total });
        let skip_on_failure = plan.node(work.task.id).skip_on_failure;
        let mut loop_run = LoopRun::new(work, looping, items, context, inherited, skip_on_failure).await?;
        let concurrency = looping.concurrency.unwrap_or(plan.concurrency);
        driver::drive(&mut loop_run, &variables, concurrency).await;
        cascades = loop_run.cascades.as_mut().map(|all| all.reports().into());
        loop_run.conclude(&variables).await
    };
    let outcome = outcome.await;
    if let Some(closer) = closer {
        closer.close().await;
    }
    let (mut outcome, error) = match outcome {
        Ok(outcome) => (outcome, None),
        Err(error) => {
            // A `when` is judged only once every item has its result.
            let broke_off = opened.is_some() && error.code != Code::BadCondition;
            (Outcome { broke_off, ..Outcome::failed(error.clone()) }, Some(error))
        }
    };
    // A failed loop still says what it ran over, so that the next loop over the same does not run unpaired.
    outcome.output = outcome.output.or_else(|| {
        opened.map(|(id, all)| output_of((id, all, Picks::default()), vec![None; all], Vec::new()))
    });
    let raw = match &outcome.output {
        Some(Output::File(filed)) => filed.target.given.as_str().into(),
        _ => Rc::default(),
    };
    let details = WorkResult { status: outcome.status, error, cascades, ..WorkResult::default() };
    work.run.report_as(work.id(), raw, details);
    outcome
}

async fn open(
    work: &WorkItem<'_>,
    looping: &Loop,
    variables: &Variables,
    upstream: &Upstream<'_>,
) -> Result<Items> {
    let error = match Items::open(work, looping, variables, Slots::AllFilled).await {
        Err(error) if work.task.asks_a_model() && !upstream.failed.is_empty() => error,
        items => return items,
    };
    let lacks_only_a_slot = Items::open(work, looping, variables, Slots::SomeToCome).await.is_ok();
    Err(if lacks_only_a_slot { upstream.explain_slot(error) } else { error })
}

pub fn output_of(
    (source, available, picks): (SourceId, usize, Picks),
    outputs: Vec<Option<Rc<str>>>,
    fields: Vec<Option<Rc<str>>>,
) -> Output {
    Output::Items(Rc::new(ItemOutputs { source, available, picks, outputs, fields, joined: OnceCell::new() }))
}

/// One run of a loop over its items.
struct LoopRun<'a> {
    whole: &'a WorkItem<'a>,
    looping: &'a Rc<Loop>,
    items: Items,
    /// What every item is shown, before any pairing.
    context: Context,
    inherited: InheritedFlaws<'a>,
    /// An item runs without a partner that failed.
    skip_on_failure: bool,
    /// Empty if results are not kept.
    outputs: Vec<Option<Rc<str>>>,
    /// Also empty unless its work is a team.
    fields: Vec<Option<Rc<str>>>,
    sink: Option<OutputSink<'a>>,
    input_log: Option<Box<InputLog<'a>>>,
    cascades: Option<Box<Cascades<'a>>>,
    /// One for each task that reduces it.
    collectors: Vec<Collector<'a>>,
    /// For a level of a `reduce` but the last: takes the results, in place of `outputs`.
    answers: Option<Answers>,
    /// For the last level of one with `groupBy`: the group of each of `outputs`.
    labels: Vec<String>,
    flawed: FlawedItems,
    /// Items that wait for a person.
    awaiting: usize,
    /// Items that a batch has yet to answer, and the error of one.
    put_off: Option<(usize, Error)>,
    /// Items that were taken, but never began.
    unstarted: usize,
    /// The failure that says most: the first that is not a handler's.
    trouble: Option<TaskFailure>,

    /// Why no more items may start.
    halt: Option<Error>,
}

impl<'a> LoopRun<'a> {
    async fn new(
        whole: &'a WorkItem<'a>,
        looping: &'a Rc<Loop>,
        mut items: Items,
        context: Context,
        inherited: InheritedFlaws<'a>,
        skip_on_failure: bool,
    ) -> Result<Self> {
        let cascades = Cascades::of(whole);
        let answered_by = cascades.as_ref().map(|all| all.columns()).unwrap_or_default();
        let sink = match whole.task.output_file.as_ref().filter(|_| items.columns.is_some()) {
            Some(output) => Some(OutputSink::open(whole, output, &mut items, answered_by).await?),
            None => None,
        };
        Ok(Self {
            sink,
            input_log: InputLog::open(whole, looping, &items),
            cascades,
            collectors: Collector::all_of(whole),
            answers: None,
            labels: Vec::new(),
            skip_on_failure,
            whole,
            looping,
            outputs: Vec::new(),
            fields: Vec::new(),
            items,
            context,
            inherited,
            flawed: FlawedItems::default(),
            awaiting: 0,
            put_off: None,
            unstarted: 0,
            trouble: None,

            halt: None,
        })
    }

    async fn take(&mut self) -> Result<Item> {
        if let Some(sink) = &self.sink {
            sink.ready().await?;
        }
        let cascades = self.cascades.as_ref().map(|all| all.arrivals.clone());
        let item = Item { cascades, ..self.items.take(self.whole, self.looping).await? };
        if let Some(sink) = &mut self.sink {
            sink.begin(&mut self.items, &item);
        }
        if let Some(log) = &mut self.input_log {
            log.add(&item, self.items.remaining() == 0).await;
        }
        Ok(item)
    }

    fn file(&mut self, index: usize, outcome: RowOutcome, fields: Option<&str>) {
        let answered_by = self.cascades.as_ref().map(|all| all.take_answered_by(index)).unwrap_or_default();
        if let Some(sink) = &mut self.sink {
            sink.end(index, outcome, fields, answered_by);
        }
    }

    fn skip(&mut self, index: usize) {
        self.unstarted += 1;
        self.file(index, RowOutcome::Unrun(self.halt.as_ref().map(|error| error.code)), None);
    }

    fn keeps_results(&self) -> bool {
        self.looping.keep_results && self.answers.is_none()
    }

    fn unattempted(&self) -> usize {
        self.items.remaining() + self.unstarted
    }

    async fn conclude(mut self, variables: &Variables) -> Result<Outcome> {
        if let Err(error) = Box::pin(self.file_the_rest(variables)).await {
            self.halt = Some(error);
        }
        let Some(sink) = self.sink.take() else { return self.sum_up(None).await };
        let all_failed = self.items.total > 0 && self.flawed.failed.len() == self.items.total;
        let is_through = self.halt.is_none()
            && self.put_off.is_none()
            && self.unattempted() + self.awaiting == 0
            && !all_failed;
        let (filed, place) = Box::pin(sink.close(is_through)).await;
        let outcome = match filed {
            Ok(filed) => self.sum_up(Some(filed)).await,
            Err(error) if self.unattempted() == 0 => Err(error),
            Err(error) => Self { halt: Some(error), ..self }.sum_up(None).await,
        };
        outcome.map_err(|mut error| {
            error.message.extend(place.iter().flat_map(|place| [" ", place]));
            error
        })
    }

    async fn sum_up(self, filed: Option<FileOutput>) -> Result<Outcome> {
        let unattempted = self.unattempted();
        let Self { whole, items, mut flawed, trouble, .. } = self;
        let failures = flawed.failed.len();
        if let Some(error) = self.halt {
            let left = match items.is_open() {
                true => {
                    format!("The loop stopped after {} items of its iterable", items.taken - self.unstarted)
                }
                false => format!("The loop stopped with {unattempted} of {} items unattempted", items.total),
            };
            return Err(error.within(left));
        }
        if let Some((count, error)) = self.put_off {
            return Err(error.within(format_args!("{count} of {} items have no answer", items.total)));
        }
        if self.awaiting > 0 {
            let message = format!(
                "{} of {} items wait for approval. The report's approvals lists them.",
                self.awaiting, items.total
            );
            return Err(Error::new(Code::AwaitingApproval, message));
        }
        if let Some(TaskFailure { error, item: Some(index) }) = &trouble {
            let (name, total) = (&whole.task.name, items.total);
            whole.run.warn_of_failure(format!(
                "Task \"{name}\": {failures} of {total} items failed. Item {index}: {error}"
            ));
        }
        if failures > 0 && failures == items.total {
            return Ok(Outcome { trouble, ..Outcome::new(TaskStatus::Failed, None, 0) });
        }
        let output = match filed.filter(|_| !self.looping.keep_results) {
            Some(filed) => Output::File(Rc::new(filed)),
            None => output_of((items.id, items.available, items.picks.clone()), self.outputs, self.fields),
        };
        self.collectors.into_iter().for_each(|collector| collector.hand_over(whole));
        reduce::label_groups(&output, &self.labels);
        // No route is followed after a stop, and what `when` names may never have been published.
        let route = if whole.run.stopped.get() { 0 } else { whole.route_after(&output, None).await? };
        flawed.picks = items.picks;
        flawed.failed.sort_unstable();
        flawed.degraded.sort_unstable();
        let flawed_items = (failures + flawed.degraded.len() > 0).then(|| Rc::new(flawed));
        let status = TaskStatus::with_result(whole.degraded || flawed_items.is_some());
        Ok(Outcome { trouble, flawed_items, ..Outcome::new(status, Some(output), route) })
    }

    /// `None` if the next item failed without running. One must remain.
    async fn next(&mut self) -> Result<Option<WorkItem<'a>>> {
        let item = self.take().await?;
        let (index, readable) = (item.index, item.value.check());
        if self.keeps_results() {
            self.outputs.push(None);
            if let ItemValue::Batch(batch) = &item.value {
                self.labels.extend(batch.role.label().map(Into::into));
            }
            self.fields.extend(self.whole.task.team.as_ref().map(|_| None));
        }
        let mut work =
            WorkItem { item: Some(item), context: self.context.clone(), fields: None, ..*self.whole };
        work.count_item();
        let paired = pairing::pair(&mut work.context, &self.items.id, index, self.skip_on_failure);
        match readable.and(paired).and_then(|()| self.inherited.check(index)) {
            Ok(degraded) => Ok(Some(WorkItem { degraded, ..work })),
            Err(error) => {
                let batch = work.batch().map(|batch| batch.role.clone().into());
                work.run.report(work.id(), WorkResult { batch, ..WorkResult::failed(error.clone()) });
                self.record(work, Some(Err(error)));
                Ok(None)
            }
        }
    }

    /// An item that never began has no outcome.
    fn record(&mut self, work: WorkItem<'a>, outcome: Option<Result<Accepted>>) {
        let (index, place) = (work.index(), work.place());
        let Some(outcome) = outcome else { return self.skip(index) };
        let status = TaskStatus::with_result(work.degraded);
        self.flawed.degraded.extend((work.degraded && outcome.is_ok()).then_some(index));
        self.file(
            index,
            outcome
                .as_ref()
                .map_or_else(RowOutcome::Error, |accepted| RowOutcome::Result(status, &accepted.raw)),
            work.fields.as_deref(),
        );
        self.answers.iter_mut().for_each(|answers| answers.add(&work, &outcome));
        if let Ok(accepted) = &outcome {
            self.collectors.iter_mut().for_each(|collector| collector.add(&work, &accepted.raw));
        }
        if let Some(fields) = self.fields.get_mut(place) {
            *fields = work.fields;
        }
        match outcome {
            Ok(accepted) if self.keeps_results() => self.outputs[place] = Some(accepted.raw),
            Ok(_) => {}
            Err(error) if error.code == Code::AwaitingCascade => self.unstarted += 1,
            Err(error) if error.code == Code::AwaitingApproval => self.awaiting += 1,
            Err(error) if matches!(error.code, Code::AwaitingBatch | Code::BatchCancelled) => {
                self.put_off.get_or_insert((0, error)).0 += 1;
            }
            Err(error) => {
                self.flawed.failed.push(index);
                let trouble = TaskFailure { error, item: Some(index) };
                let rank = |trouble: &TaskFailure| (!trouble.rejects(self.whole.task), trouble.item);
                if self.trouble.as_ref().is_none_or(|known| rank(&trouble) < rank(known)) {
                    self.trouble = Some(trouble);
                }
            }
        }
    }
}
