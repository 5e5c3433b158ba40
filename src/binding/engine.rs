//! Polls runs on the JavaScript thread and delivers their messages. `js/native/bridge.ts` is the other half.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use napi::bindgen_prelude::Function;
use napi::{Either, Env};
use napi_derive::napi;
use serde::Serialize;

use super::from_json;
use super::handles::{AgentHandle, GivenTurn, PlanHandle};
use super::listeners::Listeners;
use super::mailbox::Mailbox;
use super::wakeups::{RunWaker, Wakeups};
use crate::agent::nested::Link;
use crate::agent::nested::Partner;
use crate::agent::{RunContext, chat, relay};
use crate::core::background;
use crate::core::error::{Error, Result};
use crate::core::ids::CallId;
use crate::host::Answer;
use crate::team;

/// How long all runs together may keep the thread before the event loop gets a turn.
const SLICE: Duration = Duration::from_millis(3);

/// Why `advance` returned, when the run has not ended.
#[napi]
pub enum Pause {
    /// It will be woken, or it awaits an answer.
    Parked,
    /// It can go on, but the time slice is spent.
    Yielded,
}

/// What an answer means.
#[napi]
pub enum AnswerKind {
    Result,
    Failure,
    ResultAndStop,
    FailureAndStop,
}

struct PolledRun {
    state: RefCell<RunState>,
    mailbox: Rc<Mailbox>,
    link: Rc<Link>,
    signal: Arc<RunWaker>,
    waker: Waker,
    /// How many waits it has open on anything but JavaScript.
    waits: Cell<isize>,
    /// How many of those the engine's sum includes.
    counted_waits: Cell<isize>,
}

enum RunState {
    Running(LocalBoxFuture<'static, Result<String>>),
    /// With its last word as JSON, which is given once the mailbox is empty.
    Ended(Result<String>),
}

#[napi]
pub struct Engine {
    runs: RefCell<BTreeMap<u32, Rc<PolledRun>>>,
    listeners: Listeners,
    wakeups: Arc<Wakeups>,
    slice_ends: Cell<Instant>,
    /// The sum of all runs' `waits`.
    waits: Cell<isize>,
}

#[napi]
impl Engine {
    #[napi(constructor)]
    pub fn new(listeners: Listeners, on_wake: Function<(), ()>) -> napi::Result<Self> {
        Ok(Self {
            runs: RefCell::default(),
            listeners,
            wakeups: Wakeups::new(on_wake)?,
            slice_ends: Cell::new(Instant::now()),
            waits: Cell::new(0),
        })
    }

    #[napi]
    pub fn start_team(&self, id: u32, plan: &PlanHandle, input: Option<String>) -> napi::Result<()> {
        let input = input.as_deref().map(from_json).transpose()?.unwrap_or_default();
        self.start(id, |ctx| team::run(plan.plan.clone(), ctx, input));
        Ok(())
    }

    #[napi]
    pub fn start_dry_run(&self, id: u32, plan: &PlanHandle, input: String) -> napi::Result<()> {
        let input = from_json(&input)?;
        self.start(id, |ctx| team::dry_run(plan.plan.clone(), ctx, input));
        Ok(())
    }

    #[napi]
    pub fn start_job(&self, id: u32, plan: &PlanHandle, job: String) -> napi::Result<()> {
        let job = from_json(&job)?;
        self.start(id, |ctx| team::work(plan.plan.clone(), ctx, job));
        Ok(())
    }

    #[napi]
    pub fn start_chat(
        &self,
        id: u32,
        agent: &AgentHandle,
        turns: Vec<GivenTurn>,
        input: String,
    ) -> napi::Result<()> {
        let (turns, input) = (turns.into_iter().map(GivenTurn::into_unread).collect(), from_json(&input)?);
        self.start(id, |ctx| chat::run(agent.member.clone(), ctx, turns, input));
        Ok(())
    }

    #[napi]
    pub fn start_relay(&self, id: u32, agent: &AgentHandle, request: String) -> napi::Result<()> {
        let request = from_json(&request)?;
        self.start(id, |ctx| relay::run(agent.member.clone(), ctx, request));
        Ok(())
    }

    /// Makes a run that has yet to advance part of `outer`, whose `call` it was started in.
    #[napi]
    pub fn join(&self, id: u32, outer: u32, call: u32) {
        let runs = self.runs.borrow();
        if let Some((run, outer)) = runs.get(&id).zip(runs.get(&outer)) {
            run.link.join(outer.link.clone(), outer.mailbox.site_of(CallId(call)));
        }
    }

    /// Says whom a run that has yet to advance is for, with the JSON of a `CallerSpec`.
    #[napi]
    pub fn set_caller(&self, id: u32, caller: String) -> napi::Result<()> {
        let caller = from_json(&caller)?;
        self.runs.borrow().get(&id).map(|run| run.link.caller.get_or_init(|| caller));
        Ok(())
    }

    /// Whether `call` is for a loop's item or an inner team's step.
    #[napi]
    pub fn is_in_item(&self, id: u32, call: u32) -> bool {
        let work = self.runs.borrow().get(&id).and_then(|run| run.mailbox.site_of(CallId(call)).work);
        work.is_some_and(|work| work.item.is_some() || work.task_run.is_step())
    }

    /// The JSON of each `Message` between `agent` and the loop's item that `call` is for, if it is for one.
    #[napi]
    pub fn item_history(
        &self,
        id: u32,
        call: u32,
        agent: &AgentHandle,
        forget: bool,
        session: Option<String>,
    ) -> Option<String> {
        let runs = self.runs.borrow();
        let run = runs.get(&id)?;
        let item = run.mailbox.site_of(CallId(call)).work.filter(|work| work.item.is_some())?;
        let turns = run.link.turns_of(item, &Partner(agent.member.agent.clone(), session), forget);
        let messages: Vec<_> = turns.iter().filter_map(chat::Message::from_turn).collect();
        Some(serde_json::json!(messages).to_string())
    }

    /// The JSON of a `CallSite`.
    #[napi]
    pub fn site_of(&self, id: u32, call: u32) -> String {
        serde_json::json!(self.runs.borrow().get(&id).map(|run| run.mailbox.site_of(CallId(call))))
            .to_string()
    }

    /// The caller must `advance` the run afterwards.
    #[napi]
    pub fn answer(&self, id: u32, call: u32, kind: AnswerKind, text: String, memo: Option<String>) {
        let failed = matches!(kind, AnswerKind::Failure | AnswerKind::FailureAndStop);
        let stop = matches!(kind, AnswerKind::ResultAndStop | AnswerKind::FailureAndStop);
        if let Some(run) = self.runs.borrow().get(&id) {
            run.signal.unpark();
            run.mailbox.answer(Answer { call: CallId(call), text, failed, stop, memo, ..Answer::default() });
        }
    }

    /// Both in one call, since a call costs a tenth of an async handler's step.
    #[napi]
    pub fn answer_and_advance(
        &self,
        env: &Env,
        id: u32,
        call: u32,
        kind: AnswerKind,
        text: String,
        memo: Option<String>,
    ) -> napi::Result<Either<Pause, String>> {
        self.answer(id, call, kind, text, memo);
        self.advance(env, id)
    }

    /// The caller must `advance` the run afterwards.
    #[napi]
    pub fn cancel(&self, id: u32) {
        if let Some(run) = self.runs.borrow().get(&id) {
            run.signal.unpark();
            run.mailbox.cancelled.set(true);
            run.mailbox.hold(false);
        }
    }

    /// The calls whose thrown values the run has no more use for.
    #[napi]
    pub fn take_released(&self, id: u32) -> Vec<u32> {
        let runs = self.runs.borrow();
        // Once it has ended, its last word is JSON, which may refer to any of them.
        let running = runs.get(&id).filter(|run| matches!(*run.state.borrow(), RunState::Running(_)));
        running
            .map(|run| run.mailbox.released.take().into_iter().map(|call| call.0).collect())
            .unwrap_or_default()
    }

    #[napi]
    pub fn take_woken(&self) -> Vec<u32> {
        self.wakeups.take()
    }

    #[napi]
    pub fn begin_slice(&self) {
        self.slice_ends.set(Instant::now() + SLICE);
    }

    /// A held run starts no more tasks or items, and finishes those that it has begun.
    #[napi]
    pub fn hold(&self, id: u32, held: bool) {
        if let Some(run) = self.runs.borrow().get(&id) {
            run.mailbox.hold(held);
        }
    }

    /// Takes a run as far as it can go, and returns its last word as JSON if it ends.
    #[napi]
    pub fn advance(&self, env: &Env, id: u32) -> napi::Result<Either<Pause, String>> {
        let run = self.runs.borrow().get(&id).cloned().ok_or_else(|| Error::internal("no such run"))?;
        let outcome = self.advance_run(env, &run);
        let goes_on = matches!(outcome, Ok(Either::A(_)));
        if !goes_on {
            self.runs.borrow_mut().remove(&id);
            run.link.close();
            run.mailbox.close();
        }
        self.count_waits(env, &run, if goes_on { run.waits.get() } else { 0 })?;
        outcome
    }
}

impl Engine {
    pub(super) fn start<F: Future<Output: Serialize> + 'static>(
        &self,
        id: u32,
        work: impl FnOnce(RunContext) -> F,
    ) {
        let mailbox = Rc::new(Mailbox::default());
        let ctx = RunContext::new(mailbox.clone());
        let link = ctx.link.clone();
        let future = work(ctx).map(|end| serde_json::to_string(&end).map_err(Error::internal));
        let signal = RunWaker::new(id, self.wakeups.clone());
        let run = PolledRun {
            state: RefCell::new(RunState::Running(future.boxed_local())),
            mailbox,
            link,
            waker: signal.clone().into(),
            signal,
            waits: Cell::new(0),
            counted_waits: Cell::new(0),
        };
        self.runs.borrow_mut().insert(id, Rc::new(run));
    }

    fn count_waits(&self, env: &Env, run: &PolledRun, waits: isize) -> napi::Result<()> {
        let before = self.waits.get();
        self.waits.set(before + waits - run.counted_waits.replace(waits));
        if (before == 0) == (self.waits.get() == 0) {
            Ok(())
        } else {
            self.wakeups.keep_alive(env, before == 0)
        }
    }

    fn advance_run(&self, env: &Env, run: &PolledRun) -> napi::Result<Either<Pause, String>> {
        let mut polled = false;
        loop {
            if Instant::now() >= self.slice_ends.get() {
                return Ok(Either::A(Pause::Yielded));
            }
            if run.mailbox.is_empty() {
                if let RunState::Ended(last_word) = &mut *run.state.borrow_mut() {
                    return Ok(Either::B(std::mem::replace(last_word, Ok(String::new()))?));
                }
                if std::mem::replace(&mut polled, true) && run.signal.park() {
                    return Ok(Either::A(Pause::Parked));
                }
                run.poll();
            }
            if let Some((call, message)) = run.mailbox.next() {
                self.listeners.deliver(env, &run.mailbox, call, message)?;
            }
        }
    }
}

impl PolledRun {
    fn poll(&self) {
        let mut state = self.state.borrow_mut();
        let RunState::Running(future) = &mut *state else { return };
        self.signal.before_poll();
        let waits_before = background::open_waits();
        match catch_unwind(AssertUnwindSafe(|| future.poll_unpin(&mut Context::from_waker(&self.waker)))) {
            Ok(Poll::Pending) => {}
            Ok(Poll::Ready(last_word)) => *state = RunState::Ended(last_word),
            Err(panic) => {
                let text =
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                *state = RunState::Ended(Err(Error::internal(text.unwrap_or("a panic"))));
            }
        }
        self.waits.set(self.waits.get() + background::open_waits() - waits_before);
    }
}
