//! A loop task: its items go through the task's pipeline, a bounded number at a time, and fail singly.

mod outage;
mod pairing;
mod source;

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Instant;

use self::outage::Outage;
use self::source::Items;
use super::outcome::{Outcome, Trouble};
use super::pool::{Event, Pool};
use crate::background;
use crate::error::{Code, Error, Result};
use crate::host::{Details, TaskStatus};
use crate::output::Accepted;
use crate::task::{Context, Item, ItemOutputs, Loop, Output, SourceId, Trace, Unit, Variables};

pub async fn run(unit: &Unit<'_>, looping: &Loop, team_concurrency: usize) -> Outcome {
    let mut opened = None;
    let outcome = async {
        let variables = unit.variables().await?;
        let items = Items::open(unit, looping, &variables).await?;
        unit.run.scope.emit(Some(unit.place()), || crate::event::Event::LoopStart { total: items.total });
        opened = Some((items.id.clone(), items.total));
        let mut pass = Pass::new(unit, looping, &variables, items)?;
        pass.drive(looping.concurrency.unwrap_or(team_concurrency)).await;
        pass.conclude().await
    };
    let (mut outcome, error) = match outcome.await {
        Ok(outcome) => (outcome, None),
        Err(error) => (Outcome::failed(error.clone()), Some(error)),
    };
    // A failed loop still says what it ran over, so that the next loop over the same does not run unpaired.
    outcome.output = outcome.output.or_else(|| opened.map(|(id, total)| output_of(id, vec![None; total])));
    unit.run.report(unit.place(), Details { status: outcome.status, error, ..Details::default() });
    outcome
}

fn output_of(source: SourceId, outputs: Vec<Option<Rc<str>>>) -> Output {
    Output::Items(Rc::new(ItemOutputs { source, outputs, joined: OnceCell::new() }))
}

/// One pass over a loop's items.
struct Pass<'a> {
    whole: &'a Unit<'a>,
    looping: &'a Loop,
    variables: &'a Variables,
    items: Items,
    /// What every item is shown, before any pairing.
    context: Context<'a>,
    outputs: Vec<Option<Rc<str>>>,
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
        index: usize,
        outcome: Result<Accepted>,
        made_request: bool,
    },
    Held(Box<Held<'a>>),
    /// The run was stopped before it began.
    Unstarted,
}

impl<'a> Pass<'a> {
    fn new(whole: &'a Unit, looping: &'a Loop, variables: &'a Variables, items: Items) -> Result<Self> {
        let context = pairing::shared_context(whole, &items)?;
        Ok(Self {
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
            while pool.has_room() && self.may_start() && (probe_is_due || !self.outage.is_on()) {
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
                Event::Ended(Ended::Reported { index, outcome, made_request }) => {
                    let reached_server = made_request && !outcome.as_ref().is_err_and(Error::suggests_outage);
                    self.record(index, outcome);
                    if reached_server {
                        self.release_held().await;
                    }
                    // An item that made no request told nothing about the server.
                    probe_is_due = !made_request && self.outage.is_probing();
                }
                Event::Ended(Ended::Unstarted) | Event::Room => {}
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

    /// The next item to run, or `None` if it failed without running.
    async fn next(&mut self) -> Result<Option<(Unit<'a>, Attempt)>> {
        if let Some(Held { unit, trace, .. }) = self.second_chances.pop_front() {
            return Ok(Some((unit, Attempt::Last(trace))));
        }
        if self.items.remaining() == 0 {
            return Ok(self.outage.take_oldest().map(|held| (held.unit, Attempt::Probe(held.trace))));
        }
        let (index, value) = self.items.take(self.whole.run.host()).await?;
        self.outputs.push(None);
        let item = Some(Item { index, looping: self.looping, value });
        let mut unit = Unit { item, context: self.context.clone(), ..*self.whole };
        match pairing::pair(&mut unit.context, &self.items.id, index) {
            Ok(()) => Ok(Some((unit, Attempt::First))),
            Err(error) => {
                let details =
                    Details { status: TaskStatus::Failed, error: Some(error.clone()), ..Details::default() };
                unit.run.report(unit.place(), details);
                self.record(index, Err(error));
                Ok(None)
            }
        }
    }

    fn record(&mut self, index: usize, outcome: Result<Accepted>) {
        match outcome {
            Ok(accepted) => self.outputs[index] = Some(accepted.raw),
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
        self.record(unit.place().item.unwrap_or_default(), outcome);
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

    async fn conclude(self) -> Result<Outcome> {
        let Self { whole, items, failures, trouble, .. } = self;
        if let Some(error) = self.halt {
            let left =
                format!("The loop stopped with {} of {} items unattempted", items.remaining(), items.total);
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
            whole
                .run
                .host()
                .warn(format!("Task \"{name}\": {failures} of {total} items failed. Item {index}: {error}"));
        }
        if failures > 0 && failures == items.total {
            return Ok(Outcome { status: TaskStatus::Failed, output: None, route: 0, trouble });
        }
        let output = output_of(items.id, self.outputs);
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
        Attempt::First if unit.run.stopped.get() => return Ended::Unstarted,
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
            Ended::Reported { index: unit.place().item.unwrap_or_default(), outcome, made_request }
        }
    }
}
