//! A loop task: its items go through the task's pipeline, a bounded number at a time, and fail singly.

mod outage;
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
use crate::task::{Context, Item, ItemOutputs, Loop, Output, Trace, Unit, Variables};

pub async fn run(unit: &Unit<'_>, looping: &Loop, team_concurrency: usize) -> Outcome {
    let outcome = async {
        let variables = unit.variables().await?;
        let items = Items::open(unit, looping, &variables).await?;
        let mut pass = Pass::new(unit, looping, &variables, items)?;
        pass.drive(looping.concurrency.unwrap_or(team_concurrency)).await;
        pass.conclude().await
    };
    let (outcome, error) = match outcome.await {
        Ok(outcome) => (outcome, None),
        Err(error) => (Outcome::failed(error.clone()), Some(error)),
    };
    unit.run.report(unit.place(), Details { status: outcome.status, error, ..Details::default() });
    outcome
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

enum Ended<'a> {
    Reported { index: usize, outcome: Result<Accepted>, reached_server: bool },
    Held(Box<Held<'a>>),
}

impl<'a> Pass<'a> {
    fn new(whole: &'a Unit, looping: &'a Loop, variables: &'a Variables, items: Items) -> Result<Self> {
        let mut context = whole.context.clone();
        // The publisher's result is usually the whole list, which every item would pay for again.
        context.earlier.retain(|earlier| Some(earlier.visit) != items.publisher);
        context.previous = context.previous.filter(|&previous| Some(previous) != items.publisher);
        for earlier in &context.earlier {
            let Output::Items(partner) = &earlier.output else { continue };
            if partner.source == items.id && partner.outputs.len() != items.total {
                let message = format!(
                    "It reads {} items where \"{}\" read {}, so they cannot be paired. Give both the same header option.",
                    items.total,
                    earlier.name,
                    partner.outputs.len()
                );
                return Err(Error::new(Code::BadFile, message));
            }
        }
        Ok(Self {
            whole,
            looping,
            variables,
            outputs: Vec::new(),
            items,
            context,
            failures: 0,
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
                && (std::mem::take(&mut probe_is_due) || !self.outage.is_on())
            {
                match self.next().await {
                    Ok(Some((unit, trace))) => pool.start(perform(unit, trace, self.variables)),
                    Ok(None) => pool.count_start(),
                    Err(error) => self.halt = Some(error),
                }
            }
            match pool.event().await {
                Event::Ended(Ended::Held(held)) => self.outage.hold(*held),
                Event::Ended(Ended::Reported { index, outcome, reached_server }) => {
                    self.record(index, outcome);
                    if reached_server {
                        self.release_held().await;
                    }
                }
                Event::Room => {}
                Event::Empty if self.may_start() => probe_is_due = self.wait_to_probe().await,
                Event::Empty => break,
            }
        }
        for held in self.outage.end().into_iter().chain(std::mem::take(&mut self.second_chances)) {
            self.give_up_on(held).await;
        }
    }

    fn may_start(&self) -> bool {
        self.halt.is_none()
            && !self.whole.run.stopped.get()
            && self.items.remaining() + self.second_chances.len() > 0
    }

    /// The next item to run, or `None` if it failed without running.
    async fn next(&mut self) -> Result<Option<(Unit<'a>, Option<Trace>)>> {
        if let Some(Held { unit, trace, .. }) = self.second_chances.pop_front() {
            return Ok(Some((unit, Some(trace))));
        }
        let (index, value) = self.items.take(self.whole.run.host()).await?;
        self.outputs.push(None);
        let item = Some(Item { index, looping: self.looping, value });
        let mut unit = Unit { item, context: self.context.clone(), ..*self.whole };
        match self.pair(&mut unit, index) {
            Ok(()) => Ok(Some((unit, None))),
            Err(error) => {
                let details =
                    Details { status: TaskStatus::Failed, error: Some(error.clone()), ..Details::default() };
                unit.run.report(unit.place(), details);
                self.record(index, Err(error));
                Ok(None)
            }
        }
    }

    /// Of an earlier loop over the same items, shows this item only its own output.
    fn pair(&self, unit: &mut Unit, index: usize) -> Result<()> {
        for earlier in &mut unit.context.earlier {
            let Output::Items(partner) = &earlier.output else { continue };
            if partner.source == self.items.id {
                let failed = || {
                    Error::new(Code::DependencyFailed, format!("This item failed in \"{}\".", earlier.name))
                };
                earlier.output = Output::Text(partner.outputs[index].clone().ok_or_else(failed)?);
                unit.context.previous_is_partner |= unit.context.previous == Some(earlier.visit);
            }
        }
        Ok(())
    }

    fn record(&mut self, index: usize, outcome: Result<Accepted>) {
        match outcome {
            Ok(accepted) => self.outputs[index] = Some(accepted.raw),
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

    /// Says whether to try another item, and halts the loop if not.
    async fn wait_to_probe(&mut self) -> bool {
        let Some(error) =
            self.outage.last_held().filter(|_| self.outage.is_on()).map(|held| held.error.clone())
        else {
            return false;
        };
        if !self.outage.is_probing() {
            let name = &self.whole.task.name;
            self.whole
                .run
                .host()
                .warn(format!("Task \"{name}\" pauses until the server answers again: {error}"));
        }
        self.halt = match self.outage.pause(Instant::now()) {
            Some(pause) => background::sleep(pause).await.err(),
            None => Some(error),
        };
        self.halt.is_none()
    }

    async fn conclude(self) -> Result<Outcome> {
        let Self { whole, items, failures, trouble, .. } = self;
        if let Some(error) = self.halt {
            let left =
                format!("The loop stopped with {} of {} items unattempted", items.remaining(), items.total);
            return Err(error.within(left));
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
        let output = Output::Items(Rc::new(ItemOutputs {
            source: items.id,
            outputs: self.outputs,
            joined: OnceCell::new(),
        }));
        let route = whole.route_after(&output).await?;
        Ok(Outcome {
            status: TaskStatus::with_result(whole.degraded || failures > 0),
            output: Some(output),
            route,
            trouble,
        })
    }
}

/// Runs an item. It has a `trace` already if this is its second chance, and then gets no third.
async fn perform<'a>(unit: Unit<'a>, trace: Option<Trace>, variables: &Variables) -> Ended<'a> {
    let may_be_held = trace.is_none();
    let mut trace = match trace {
        Some(trace) => trace,
        None => unit.begin().await,
    };
    match unit.produce(variables, &mut trace).await {
        Err(error) if may_be_held && error.suggests_outage() => {
            Ended::Held(Box::new(Held { unit, trace, error }))
        }
        outcome => {
            let reached_server =
                trace.tally.usage.requests > 0 && !outcome.as_ref().is_err_and(Error::suggests_outage);
            unit.complete(&outcome, trace).await;
            Ended::Reported { index: unit.place().item.unwrap_or_default(), outcome, reached_server }
        }
    }
}
