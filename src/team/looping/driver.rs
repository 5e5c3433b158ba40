//! Streams a loop's items into its executor's pool, pauses through an outage, and stops at a streak of failures.

use std::collections::VecDeque;
use std::time::Instant;

use futures::FutureExt;
use futures::future::Either;

use super::LoopRun;
use super::circuit_breaker::{self, CircuitBreaker};
use super::streak::{self, Streaks};
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::host::{CallSite, Gate};
use crate::model::limits::Meter;
use crate::output::Accepted;
use crate::task::pool::Event;
use crate::task::{Attempt, Ended, Held, Run, Variables, WorkItem, undecided};

pub async fn drive<'a>(loop_run: &mut LoopRun<'a>, variables: &'a Variables, concurrency: usize) {
    let mut driver = Driver {
        run: loop_run.whole.run,
        outage: CircuitBreaker::new(loop_run.looping.outage_timeout_ms),
        second_chances: VecDeque::new(),
        unstarted: VecDeque::new(),
        streaks: Streaks::new(concurrency),
        width: concurrency,
        halt: None,
        loop_run,
    };
    driver.drive(variables, concurrency).await;
}

struct Driver<'a, 'p> {
    loop_run: &'p mut LoopRun<'a>,
    run: &'a Run,
    outage: CircuitBreaker<Held<'a>>,
    /// Held items to run again, and whether the server is known to be back since they failed.
    second_chances: VecDeque<(Held<'a>, bool)>,
    /// Items that the pool gave back.
    unstarted: VecDeque<Attempt<'a>>,
    streaks: Streaks,
    /// How many items may be under way at the least. Only batches, or a task that `may_widen`, have more.
    width: usize,
    /// Why no more items may start.
    halt: Option<Error>,
}

impl<'a> Driver<'a, '_> {
    async fn drive(&mut self, variables: &'a Variables, concurrency: usize) {
        let mut pool = self.run.executor.item_pool(
            self.loop_run.whole,
            variables,
            self.loop_run.items.remaining(),
            concurrency,
        );
        let mut probe_is_due = false;
        // However wide the loop becomes, the user's own code runs no more often at once than at its start.
        let (whole, batches) = (self.loop_run.whole, self.run.ctx.batches.get());
        let rows =
            batches.filter(|all| all.is_sending() && CallSite::current().row.is_none()).map(|all| &all.rows);
        let gate = (whole.task.may_widen || rows.is_some()).then(|| Gate::new(concurrency, rows.is_some()));
        let (meter, is_metered) = (Meter::default(), whole.task.may_widen && rows.is_none());
        loop {
            let mut awaits_item = false;
            let batch_width = rows.and_then(|rows| rows.width(whole.task_run));
            let width = self.width.max(if is_metered { meter.width() } else { batch_width.unwrap_or(0) });
            pool.set_width(width);
            self.streaks.widen(width);
            while pool.has_room()
                && self.may_start()
                && !self.streaks.is_too_long()
                && (probe_is_due || !self.outage.is_on())
            {
                awaits_item = self.has_only_awaited_item();
                if awaits_item {
                    break;
                }
                match self.next().await {
                    Ok(attempt) => {
                        probe_is_due &= attempt.is_none();
                        pool.start(attempt);
                    }
                    Err(error) => self.halt = Some(error),
                }
            }
            let rise = (is_metered && !pool.has_room() && self.may_start()).then(|| meter.rise()).flatten();
            let _more = rows.filter(|_| awaits_item).map(|rows| rows.expect_more());
            let narrow = rows.filter(|_| batch_width.is_none() && !pool.has_room() && self.may_start());
            let arrival = awaits_item.then(|| self.loop_run.items.arrival(self.run.host()));
            let arrival =
                arrival.map(Either::Left).or(narrow.map(|rows| Either::Right(rows.widened(whole.task_run))));
            let event = match &gate {
                Some(gate) => {
                    let more = arrival.map(Either::Left).or(rise.map(Either::Right));
                    gate.around(meter.around(pool.event(more))).await
                }
                None => pool.event(arrival).await,
            };
            match event {
                Event::Ended(Ended::Held(held)) => self.outage.hold(*held),
                Event::Ended(Ended::Reported { work, outcome, key, tried_server }) => {
                    let reached_server =
                        tried_server.filter(|_| !outcome.as_ref().is_err_and(Error::suggests_outage));
                    if let Err(error) = self.streaks.add(&work, &outcome, key, tried_server.is_some()) {
                        self.halt = Some(error);
                    }
                    if tried_server.is_some() {
                        meter.count(outcome.is_ok());
                    }
                    self.record(work, outcome);
                    if let Some(began) = reached_server {
                        self.release_held(began).await;
                    }
                    // An item that made no request told nothing about the server.
                    probe_is_due = tried_server.is_none() && self.outage.is_probing();
                }
                Event::Ended(Ended::Undecided(attempt)) => {
                    if let Some(cascades) = &mut self.loop_run.cascades {
                        cascades.set_aside(attempt);
                    }
                    probe_is_due = self.outage.is_probing();
                }
                Event::Ended(Ended::Unstarted(attempt)) => self.unstarted.push_back(attempt),
                Event::Ended(Ended::Halted(error)) => self.halt = self.halt.take().or(Some(error)),
                Event::Room => {}
                Event::Empty if self.streaks.is_too_long() => {
                    // Also if a worker has halted the loop already, or this streak would stop the next call.
                    let error = self
                        .streaks
                        .end(self.run.ctx.journal.as_deref(), self.loop_run.whole.id(), self.remaining())
                        .await;
                    self.halt = self.halt.take().or(error);
                }
                Event::Empty if self.may_start() || self.ends_in_outage().await => {
                    probe_is_due = self.wait_to_probe().await;
                }
                Event::Empty if self.loop_run.cascades.is_some() && Box::pin(self.next_wave()).await => {}
                Event::Empty => break,
            }
        }
        self.give_up_on_all().await;
        self.loop_run.halt = self.halt.take();
        if self.loop_run.cascades.is_some() {
            Box::pin(self.give_up_on_undecided()).await;
        }
        self.unstarted.drain(..).for_each(|attempt| self.loop_run.record(attempt.work, None));
    }

    fn remaining(&self) -> usize {
        let undecided = self.loop_run.cascades.as_ref().map_or(0, |cascades| cascades.unfinished());
        self.loop_run.items.remaining() + self.unstarted.len() + undecided
    }

    /// A cascade takes its items a window at a time.
    fn may_take_item(&self) -> bool {
        let LoopRun { items, cascades, .. } = &*self.loop_run;
        items.remaining() > 0 && cascades.as_ref().is_none_or(|cascades| items.taken < cascades.window_end)
    }

    /// The items that have been taken and are to run next.
    fn due(&self) -> usize {
        let wave = self.loop_run.cascades.as_ref().map_or(0, |cascades| cascades.wave_size());
        self.second_chances.len() + self.unstarted.len() + wave
    }

    /// Says whether the cascades have more items to run, now that none is under way.
    /// Items that are held stay so, since only the next ones can show whether they met an outage.
    async fn next_wave(&mut self) -> bool {
        if self.halt.is_some() || self.run.stopped.get() {
            return false;
        }
        self.streaks.restart();
        let LoopRun { items, cascades: Some(cascades), put_off, .. } = &mut *self.loop_run else {
            return false;
        };
        let advanced = cascades.advance(items.remaining() > 0, put_off.is_some()).await;
        advanced.map_err(|error| self.halt = Some(error)) == Ok(true)
    }

    /// They are reported, since the steps that they have done may have been paid for.
    async fn give_up_on_undecided(&mut self) {
        let unfinished = self.loop_run.cascades.as_mut().map(|cascades| cascades.take_unfinished());
        for Attempt { work, state, .. } in unfinished.into_iter().flatten() {
            let Some(state) = state else { continue };
            self.give_up_on(Held { work, state, error: undecided(), since: Instant::now() }).await;
            background::yield_now().await;
        }
    }

    /// During an outage, a held item is tried in its place.
    fn has_only_awaited_item(&self) -> bool {
        self.loop_run.items.is_awaited() && self.may_take_item() && self.due() == 0 && !self.outage.is_on()
    }

    fn may_start(&self) -> bool {
        self.halt.is_none()
            && !self.run.stopped.get()
            && (self.may_take_item() || self.due() > 0 || self.outage.is_probing())
    }

    /// Whether the last items met an outage. With no new item left to tell that from items that the
    /// server chokes on, the errors must say so themselves.
    async fn ends_in_outage(&self) -> bool {
        let is_down =
            |error: &Error| error.code == Code::Connection || matches!(error.status, Some(502..=504 | 529));
        let last =
            self.outage.held().filter(|held| is_down(&held.error) && self.streaks.is_in_latest(&held.work));
        self.halt.is_none()
            && !self.run.stopped.get()
            && last.count() >= circuit_breaker::STRING
            && (self.outage.has_own_patience() || self.run.executor.has_answered(self.loop_run.whole).await)
    }

    /// The next item to run, or `None` if it failed without running.
    async fn next(&mut self) -> Result<Option<Attempt<'a>>> {
        let again = |Held { work, state, .. }, is_last| Attempt { work, state: Some(state), is_last };
        if let Some((held, is_back)) = self.second_chances.pop_front() {
            return Ok(Some(again(held, is_back)));
        }
        if let Some(attempt) = self.loop_run.cascades.as_mut().and_then(|cascades| cascades.next_of_wave()) {
            return Ok(Some(attempt));
        }
        if !self.may_take_item() || self.loop_run.items.is_awaited() || !self.unstarted.is_empty() {
            return Ok(self.unstarted.pop_front().or_else(|| Some(again(self.outage.take_oldest()?, false))));
        }
        Ok(self.loop_run.next().await?.map(|work| Attempt { work, state: None, is_last: false }))
    }

    fn record(&mut self, work: WorkItem<'a>, outcome: Result<Accepted>) {
        if let Some(error) = outcome.as_ref().err().filter(|error| streak::stops_at_once(error)) {
            self.halt.get_or_insert_with(|| error.clone());
        }
        self.loop_run.record(work, Some(outcome));
    }

    /// An item that `began` then has been answered. That says nothing of failures since, as the answers
    /// that are under way when a server goes down still arrive.
    async fn release_held(&mut self, began: Instant) {
        let was_outage = self.outage.is_on();
        for held in self.outage.end() {
            match (was_outage, held.since <= began) {
                (true, is_back) => self.second_chances.push_back((held, is_back)),
                (false, true) => self.give_up_on(held).await,
                (false, false) => self.outage.hold(held),
            }
        }
    }

    async fn give_up_on(&mut self, Held { mut work, mut state, error, .. }: Held<'a>) {
        let outcome = Err(error);
        work.finish(&outcome, &mut state).await;
        self.record(work, outcome);
    }

    async fn give_up_on_all(&mut self) {
        let second_chances = std::mem::take(&mut self.second_chances).into_iter().map(|(held, _)| held);
        for held in self.outage.end().into_iter().chain(second_chances) {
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
        let has_answered = self.run.executor.has_answered(self.loop_run.whole).await;
        let Some(pause) = self.outage.pause(Instant::now(), has_answered) else {
            self.halt = (self.remaining() > 0).then_some(error);
            self.give_up_on_all().await;
            return false;
        };
        if is_first {
            let name = &self.loop_run.whole.task.name;
            self.run.host().warn(format!("Task \"{name}\" pauses until the server answers again: {error}"));
        }
        // An iterable has the pause in which to give a new item to probe with.
        self.loop_run.items.arrival(self.run.host()).now_or_never();
        self.halt = background::sleep(pause).await.err();
        self.loop_run.items.arrival(self.run.host()).now_or_never();
        self.halt.is_none()
    }
}
