//! A loop task: its items go through the task's pipeline, a bounded number at a time, and fail singly.

mod filing;
mod outage;
mod pairing;
mod source;

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Instant;

use self::filing::{Ending, Filing};
use self::outage::Outage;
pub use self::pairing::shared_context;
pub use self::source::{Items, Slots};
use super::outcome::{Outcome, Trouble};
use super::plan::Plan;
use super::pool::{Event, Pool};
use crate::background;
use crate::error::{Code, Error, Result};
use crate::host::{Details, TaskStatus};
use crate::output::Accepted;
use crate::task::{Context, Filed, Item, ItemOutputs, Loop, Output, SourceId, Trace, Unit, Variables};

pub async fn run(unit: &Unit<'_>, looping: &Loop, plan: &Plan) -> Outcome {
    let mut opened = None;
    let outcome = async {
        let variables = unit.variables().await?;
        let items = Items::open(unit, looping, &variables, Slots::AllFilled).await?;
        opened = Some((items.id.clone(), items.available));
        unit.run.scope.emit(Some(unit.place()), || crate::event::Event::LoopStart { total: items.total });
        let skip_on_failure = plan.nodes[unit.task.index].skip_on_failure;
        let mut pass = Pass::new(unit, looping, &variables, items, skip_on_failure).await?;
        pass.drive(looping.concurrency.unwrap_or(plan.concurrency)).await;
        pass.conclude().await
    };
    let (mut outcome, error) = match outcome.await {
        Ok(outcome) => (outcome, None),
        Err(error) => (Outcome::failed(error.clone()), Some(error)),
    };
    // A failed loop still says what it ran over, so that the next loop over the same does not run unpaired.
    outcome.output = outcome.output.or_else(|| opened.map(|(id, all)| output_of(id, all, vec![None; all])));
    let raw = match &outcome.output {
        Some(Output::Filed(filed)) => filed.target.given.as_str().into(),
        _ => Rc::default(),
    };
    let details = Details { status: outcome.status, error, ..Details::default() };
    unit.run.report_as(unit.place(), raw, details);
    outcome
}

fn output_of(source: SourceId, available: usize, outputs: Vec<Option<Rc<str>>>) -> Output {
    Output::Items(Rc::new(ItemOutputs { source, available, outputs, joined: OnceCell::new() }))
}

/// One pass over a loop's items.
struct Pass<'a> {
    whole: &'a Unit<'a>,
    looping: &'a Loop,
    variables: &'a Variables,
    items: Items,
    /// What every item is shown, before any pairing.
    context: Context<'a>,
    /// An item runs without a partner that failed.
    skip_on_failure: bool,
    /// Empty if results are not kept.
    outputs: Vec<Option<Rc<str>>>,
    filing: Option<Filing>,
    failures: usize,
    /// Items that wait for a person.
    awaiting: usize,
    /// The failure that says most: the first that is not a handler's.
    trouble: Option<Trouble>,
    outage: Outage<Held<'a>>,
    second_chances: VecDeque<Held<'a>>,
    /// Why no more items may start.
    halt: Option<Error>,
}

/// An item whose failure on the network has not been reported yet.
struct Held<'a> {
    unit: Unit<'a>,
    trace: Trace,
    error: Error,
}

enum Attempt {
    First,
    /// A held item tests the server, and may be held again.
    Probe(Trace),
    /// A held item runs once more, now that the server is back.
    Last(Trace),
}

enum Ended<'a> {
    Reported {
        unit: Unit<'a>,
        outcome: Result<Accepted>,
        made_request: bool,
    },
    Held(Box<Held<'a>>),
    /// The run was stopped before it began.
    Unstarted(Unit<'a>),
}

impl<'a> Pass<'a> {
    async fn new(
        whole: &'a Unit<'a>,
        looping: &'a Loop,
        variables: &'a Variables,
        mut items: Items,
        skip_on_failure: bool,
    ) -> Result<Self> {
        let context = shared_context(whole, &items, skip_on_failure)?;
        let filing = match &whole.task.output_file {
            Some(output) => Some(Filing::open(whole, output, &mut items).await?),
            None => None,
        };
        Ok(Self {
            filing,
            skip_on_failure,
            whole,
            looping,
            variables,
            outputs: Vec::new(),
            items,
            context,
            failures: 0,
            awaiting: 0,
            trouble: None,
            outage: Outage::new(looping.outage_timeout_ms),
            second_chances: VecDeque::new(),
            halt: None,
        })
    }

    async fn drive(&mut self, concurrency: usize) {
        let mut pool = Pool::new(concurrency);
        let mut probe_is_due = false;
        loop {
            while pool.has_room()
                && self.may_start()
                && !self.is_held_up()
                && (probe_is_due || !self.outage.is_on())
            {
                match self.next().await {
                    Ok(Some((unit, attempt))) => {
                        probe_is_due = false;
                        pool.start(perform(unit, attempt, self.variables));
                    }
                    Ok(None) => pool.count_start(),
                    Err(error) => self.halt = Some(error),
                }
            }
            match pool.event().await {
                Event::Ended(Ended::Held(held)) => self.outage.hold(*held),
                Event::Ended(Ended::Reported { unit, outcome, made_request }) => {
                    let reached_server = made_request && !outcome.as_ref().is_err_and(Error::suggests_outage);
                    self.record(unit, outcome);
                    if reached_server {
                        self.release_held().await;
                    }
                    // An item that made no request told nothing about the server.
                    probe_is_due = !made_request && self.outage.is_probing();
                }
                Event::Ended(Ended::Unstarted(unit)) => self.file(unit.item, Ending::Unrun(None)),
                Event::Room => {}
                // The file waits for a held item, and that for an answer which no later item can now bring.
                Event::Empty if self.is_held_up() && !self.outage.is_on() && self.may_start() => {
                    self.give_up_on_all().await
                }
                Event::Empty if self.may_start() => probe_is_due = self.wait_to_probe().await,
                Event::Empty => break,
            }
        }
        self.give_up_on_all().await;
    }

    fn may_start(&self) -> bool {
        self.halt.is_none()
            && !self.whole.run.stopped.get()
            && (self.items.remaining() + self.second_chances.len() > 0 || self.outage.is_probing())
    }

    fn file_is_held_up(&self) -> bool {
        self.filing.as_ref().is_some_and(|filing| filing.writer.is_held_up())
    }

    /// Only new items are left to start, and they would pile up behind one that has not ended.
    fn is_held_up(&self) -> bool {
        self.file_is_held_up() && self.second_chances.is_empty() && !self.outage.is_probing()
    }

    /// The next item to run, or `None` if it failed without running.
    async fn next(&mut self) -> Result<Option<(Unit<'a>, Attempt)>> {
        if let Some(Held { unit, trace, .. }) = self.second_chances.pop_front() {
            return Ok(Some((unit, Attempt::Last(trace))));
        }
        if self.items.remaining() == 0 || self.file_is_held_up() {
            return Ok(self.outage.take_oldest().map(|held| (held.unit, Attempt::Probe(held.trace))));
        }
        let item = self.take().await?;
        let index = item.index;
        if self.looping.keep_results {
            self.outputs.push(None);
        }
        let mut unit = Unit { item: Some(item), context: self.context.clone(), ..*self.whole };
        if self.skip_on_failure {
            unit.degraded |= pairing::drop_failed_partners(&mut unit.context, &self.items.id, index);
        }
        match pairing::pair(&mut unit.context, &self.items.id, index) {
            Ok(()) => Ok(Some((unit, Attempt::First))),
            Err(error) => {
                let details =
                    Details { status: TaskStatus::Failed, error: Some(error.clone()), ..Details::default() };
                unit.run.report(unit.place(), details);
                self.record(unit, Err(error));
                Ok(None)
            }
        }
    }

    async fn take(&mut self) -> Result<Item<'a>> {
        if let Some(filing) = &self.filing {
            filing.writer.ready().await?;
        }
        let (index, value) = self.items.take(self.whole.run.host()).await?;
        Ok(Item { index, looping: self.looping, value })
    }

    fn file(&mut self, item: Option<Item>, ending: Ending) {
        if let Some((filing, item)) = self.filing.as_mut().zip(item) {
            filing.add(&mut self.items, item, ending);
        }
    }

    /// Gives each item that never ran its row too, so that the file always lines up with the input.
    async fn close_file(&mut self) -> Result<Option<Filed>> {
        let why = self.halt.as_ref().map(|error| error.code);
        let rest = async {
            while self.filing.is_some() && self.items.remaining() > 0 {
                let item = self.take().await?;
                self.file(Some(item), Ending::Unrun(why));
                background::yield_now().await;
            }
            Ok(())
        };
        let rest: Result<()> = rest.await;
        let Some(filing) = self.filing.take() else { return Ok(None) };
        let filed = filing.close(&self.whole.task.name).await?;
        rest.map(|()| Some(filed))
    }

    fn record(&mut self, unit: Unit, outcome: Result<Accepted>) {
        let index = unit.place().item.unwrap_or_default();
        let status = TaskStatus::with_result(unit.degraded);
        self.file(
            unit.item,
            outcome.as_ref().map_or_else(Ending::Error, |accepted| Ending::Result(status, &accepted.raw)),
        );
        match outcome {
            Ok(accepted) if self.looping.keep_results => self.outputs[index] = Some(accepted.raw),
            Ok(_) => {}
            Err(error) if error.code == Code::AwaitingApproval => self.awaiting += 1,
            Err(error) => {
                self.failures += 1;
                if error.hits_every_call() {
                    self.halt.get_or_insert_with(|| error.clone());
                }
                let trouble = Trouble { error, item: Some(index) };
                let rank = |trouble: &Trouble| (!trouble.rejects(), trouble.item);
                if self.trouble.as_ref().is_none_or(|known| rank(&trouble) < rank(known)) {
                    self.trouble = Some(trouble);
                }
            }
        }
    }

    async fn release_held(&mut self) {
        let was_outage = self.outage.is_on();
        for held in self.outage.end() {
            if was_outage { self.second_chances.push_back(held) } else { self.give_up_on(held).await }
        }
    }

    async fn give_up_on(&mut self, Held { unit, trace, error }: Held<'a>) {
        let outcome = Err(error);
        unit.complete(&outcome, trace).await;
        self.record(unit, outcome);
    }

    async fn give_up_on_all(&mut self) {
        for held in self.outage.end().into_iter().chain(std::mem::take(&mut self.second_chances)) {
            self.give_up_on(held).await;
        }
    }

    /// Says whether to try another item. When time is up, it halts a loop that has items unattempted.
    async fn wait_to_probe(&mut self) -> bool {
        let Some(error) =
            self.outage.last_held().filter(|_| self.outage.is_on()).map(|held| held.error.clone())
        else {
            return false;
        };
        let is_first = !self.outage.is_probing();
        let Some(pause) = self.outage.pause(Instant::now()) else {
            self.halt = (self.items.remaining() > 0).then_some(error);
            self.give_up_on_all().await;
            return false;
        };
        if is_first {
            let Unit { run, task, .. } = self.whole;
            run.host().warn(format!("Task \"{}\" pauses until the server answers again: {error}", task.name));
        }
        self.halt = background::sleep(pause).await.err();
        self.halt.is_none()
    }

    async fn conclude(mut self) -> Result<Outcome> {
        let unattempted = self.items.remaining();
        let filed = match self.close_file().await {
            Ok(filed) => filed,
            Err(error) if unattempted == 0 => return Err(error),
            Err(error) => {
                self.halt = Some(error);
                None
            }
        };
        let Self { whole, items, failures, trouble, .. } = self;
        if let Some(error) = self.halt {
            let left = format!("The loop stopped with {unattempted} of {} items unattempted", items.total);
            return Err(error.within(left));
        }
        if self.awaiting > 0 {
            let message = format!(
                "{} of {} items wait for approval. The report's approvals lists them.",
                self.awaiting, items.total
            );
            return Err(Error::new(Code::AwaitingApproval, message));
        }
        if let Some(Trouble { error, item: Some(index) }) = &trouble {
            let (name, total) = (&whole.task.name, items.total);
            whole.run.host().warn_of_failure(format!(
                "Task \"{name}\": {failures} of {total} items failed. Item {index}: {error}"
            ));
        }
        if failures > 0 && failures == items.total {
            return Ok(Outcome { status: TaskStatus::Failed, output: None, route: 0, trouble });
        }
        let output = match filed.filter(|_| !self.looping.keep_results) {
            Some(filed) => Output::Filed(Rc::new(filed)),
            None => output_of(items.id, items.available, self.outputs),
        };
        // No route is followed after a stop, and what `when` names may never have been published.
        let route = if whole.run.stopped.get() { 0 } else { whole.route_after(&output, None).await? };
        Ok(Outcome {
            status: TaskStatus::with_result(whole.degraded || failures > 0),
            output: Some(output),
            route,
            trouble,
        })
    }
}

async fn perform<'a>(unit: Unit<'a>, attempt: Attempt, variables: &Variables) -> Ended<'a> {
    let may_be_held = !matches!(attempt, Attempt::Last(_));
    let mut trace = match attempt {
        // It was queued behind the item that stopped the run.
        Attempt::First if unit.run.stopped.get() => return Ended::Unstarted(unit),
        Attempt::First => unit.begin().await,
        Attempt::Probe(trace) | Attempt::Last(trace) => trace,
    };
    match unit.produce(variables, &mut trace).await {
        Err(error) if may_be_held && error.suggests_outage() => {
            Ended::Held(Box::new(Held { unit, trace, error }))
        }
        outcome => {
            let made_request = trace.tally.usage.requests > 0;
            unit.complete(&outcome, trace).await;
            Ended::Reported { unit, outcome, made_request }
        }
    }
}
