//! An agent or a team that is called in a handler, hook, tool or guardrail joins the run that called that code.
//!
//! It is a run of its own, which also spends from, reports to and is stored in each outer run still under way.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::rc::{Rc, Weak};

use super::approval::Checkpoint;
use super::budget::{Demand, Reservation};
use super::caller::CallerSpec;
use super::{Agent, CallStats, RunContext, replay};
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::ids::SpanId;
use crate::core::key::Key;
use crate::core::usage::Usage;
use crate::host::event::EngineEvent;
use crate::host::request::{AgentCode, InnerFailure};
use crate::host::{CallSite, HostRequest, WorkId};
use crate::model::Turn;

/// Ties a run to the one that it was called in, and to those that are called in it.
#[derive(Default)]
pub struct Link {
    /// The run, for as long as calls can join it.
    run: RefCell<Weak<RunContext>>,
    outer: OnceCell<(Rc<Link>, CallSite)>,
    pub caller: OnceCell<CallerSpec>,
    nested: RefCell<BTreeMap<Option<WorkId>, NestedCalls>>,
    /// A budget has refused one of those calls.
    pub refused: Cell<bool>,
    last_span: Cell<SpanId>,
}

/// What the calls made in one work item have come to.
#[derive(Default)]
struct NestedCalls {
    usage: Usage,
    refusal: Option<Error>,
    chats: Vec<(Partner, Chat)>,
    /// The requests that have an answer or await one. Equal ones are numbered.
    asked: HashSet<(Key, u64)>,
    /// How many of them await one, or did when they were cancelled.
    unanswered: usize,
}

/// An agent, in one of its sessions or in its own conversation.
#[derive(Clone)]
pub struct Partner(pub Rc<Agent>, pub Option<String>);

impl PartialEq for Partner {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0) && self.1 == other.1
    }
}

/// What one work item has said to one agent with `chat()`.
#[derive(Clone, Default)]
pub struct Chat {
    pub turns: Vec<Turn>,
    /// A digest of each question, in the order of asking. That of the answers can differ on a resume.
    pub questions: Vec<Key>,
}

/// A run that is under way, and where in it the inner one was called.
pub struct OuterRun {
    pub ctx: Rc<RunContext>,
    pub site: CallSite,
}

/// Held while completion hooks run. If a cancel drops it amid a call of theirs, it stores that they are still due.
pub struct HooksUnderWay<'a>(pub &'a RunContext, pub Option<Checkpoint>);

impl Drop for HooksUnderWay<'_> {
    fn drop(&mut self) {
        let Self(ctx, Some(at)) = *self else { return };
        let is_amid_call =
            ctx.link.nested.borrow().get(&Some(at.work_id)).is_some_and(|calls| calls.unanswered > 0);
        if is_amid_call {
            // A boolean always has a JSON form.
            let _ = replay::store(ctx, Some(at), &true);
        }
    }
}

impl Link {
    /// What `item` has said to `agent` with `chat()`, which it then forgets if asked to.
    pub fn turns_of(&self, item: WorkId, agent: &Partner, forget: bool) -> Vec<Turn> {
        let mut nested = self.nested.borrow_mut();
        let chats = nested.get_mut(&Some(item)).into_iter().flat_map(|calls| &mut calls.chats);
        let own = chats.filter(|(known, _)| known == agent);
        own.flat_map(|(_, chat)| if forget { std::mem::take(&mut chat.turns) } else { chat.turns.clone() })
            .collect()
    }

    pub fn join(&self, outer: Rc<Self>, site: CallSite) {
        self.outer.get_or_init(|| (outer, site));
    }

    /// The calls that were made in the run go on without it.
    pub fn close(&self) {
        self.run.take();
    }

    fn outer_links(&self) -> impl Iterator<Item = &(Rc<Self>, CallSite)> {
        std::iter::successors(self.outer.get(), |(link, _)| link.outer.get())
    }
}

impl OuterRun {
    fn update<T>(&self, change: impl FnOnce(&mut NestedCalls) -> T) -> T {
        change(self.ctx.link.nested.borrow_mut().entry(self.site.work).or_default())
    }

    /// The work that made the call has no result in this call of the run, whatever its code makes of `error`.
    pub(super) fn refuse(&self, error: &Error) {
        self.update(|calls| calls.refusal = Some(error.clone()));
    }

    pub fn with_chat<T>(&self, agent: &Partner, change: impl FnOnce(&mut Chat) -> T) -> T {
        self.update(|NestedCalls { chats, .. }| {
            let at = chats.iter().position(|(known, _)| known == agent).unwrap_or_else(|| {
                chats.push((agent.clone(), Chat::default()));
                chats.len() - 1
            });
            change(&mut chats[at].1)
        })
    }
}

impl RunContext {
    /// From here on, calls can join the run.
    pub fn open(self) -> Rc<Self> {
        let ctx = Rc::new(self);
        ctx.link.run.replace(Rc::downgrade(&ctx));
        ctx
    }

    /// The nearest comes first.
    pub fn outer_runs(&self) -> impl Iterator<Item = OuterRun> {
        let open = |(link, site): &(Rc<Link>, CallSite)| {
            Some(OuterRun { ctx: link.run.borrow().upgrade()?, site: *site })
        };
        self.link.outer_links().filter_map(open)
    }

    /// The outermost run numbers them, since it is told of them all.
    pub(super) fn next_span(&self) -> SpanId {
        let last = &self.link.outer_links().last().map_or(&self.link, |(link, _)| link).last_span;
        last.replace(SpanId(last.get().0.wrapping_add(1)))
    }

    pub(super) fn count_in_outer_runs(&self, usage: Usage) {
        for outer in self.outer_runs() {
            outer.ctx.bill(usage);
            outer.update(|calls| calls.usage = calls.usage + usage);
        }
    }

    /// Tells of a model request or a tool call, here and under the calling task of each outer run.
    pub(super) fn emit_call(&self, work: Option<WorkId>, event: impl Fn() -> EngineEvent) {
        self.emit(work, &event);
        let mut tool_call = None;
        for OuterRun { ctx, site } in self.outer_runs() {
            tool_call = tool_call.or(site.span);
            if let Some(work_id) = site.work.filter(|_| ctx.listening.covers(site.work)) {
                let mut event = event();
                match &mut event {
                    EngineEvent::Request { parent, .. } | EngineEvent::ToolCall { parent, .. } => {
                        *parent = parent.or(tool_call);
                    }
                    // A cause is numbered within its own run.
                    EngineEvent::Response { error: Some(error), .. } => error.cause = None,
                    _ => {}
                }
                ctx.host.notify(HostRequest::NestedEvent { work_id, event });
            }
        }
    }

    /// Reserves a request's cost in this run's budget, and then in that of each of `outer`.
    pub(super) async fn reserve<'a>(
        &'a self,
        outer: &'a [OuterRun],
        demand: Demand<'a>,
    ) -> Result<Vec<Reservation<'a>>> {
        let mut reservations = Vec::new();
        for (depth, ctx) in [self].into_iter().chain(outer.iter().map(|outer| &*outer.ctx)).enumerate() {
            let Some(budget) = &ctx.budget else { continue };
            match background::wait(budget.reserve(demand)).await {
                Ok(reservation) => reservations.push(reservation),
                Err(_) if depth > 0 && ctx.link.run.borrow().strong_count() == 0 => {}
                Err(error) => {
                    for caller in outer[..depth].iter().filter(|_| error.code == Code::BudgetExceeded) {
                        caller.ctx.link.refused.set(true);
                        caller.refuse(&error);
                    }
                    return Err(error);
                }
            }
        }
        Ok(reservations)
    }

    /// For a run with no journal of its own: the nearest outer run that has one, and the item to store under.
    pub fn storing_run(&self) -> Option<OuterRun> {
        let outer = self
            .outer_runs()
            .take_while(|_| self.journal.is_none())
            .find(|outer| outer.ctx.journal.is_some());
        outer.filter(|outer| outer.site.key.is_some())
    }

    /// Does `answer` with its steps stored in `outer`, under the identity of its first request.
    pub(super) async fn store_in<T>(
        &self,
        outer: OuterRun,
        (agent, request): (&Agent, Key),
        answer: impl AsyncFnOnce(Option<Checkpoint>) -> Result<T>,
    ) -> Result<T> {
        let code = self.host.query(AgentCode { agent: agent.name.clone() }).await;
        let site = self.outer_runs().find_map(|outer| outer.site.key).unwrap_or(Key::ROOT);
        let key = site.with([request]).with([code.into_json(Code::Internal)?]);
        let number = outer.update(|calls| (0..u64::MAX).find(|&number| calls.asked.insert((key, number))));
        let (number, work_id) = (number.unwrap_or_default(), CallSite::current().work.or(outer.site.work));
        outer.update(|calls| calls.unanswered += 1);
        let outcome = answer(work_id.map(|work_id| Checkpoint { key: key.numbered(number), work_id })).await;
        outer.update(|calls| calls.unanswered = calls.unanswered.saturating_sub(1));
        if outcome.is_err() {
            // The next equal request goes on from this one's steps.
            outer.update(|calls| calls.asked.remove(&(key, number)));
        }
        outcome
    }

    /// Notes in a handler's failure what the agent or team failed with, whose error it threw.
    pub async fn with_inner(&self, error: Error) -> Error {
        let Some(thrown) = &error.cause else { return error };
        let inner = self.host.query(InnerFailure { call: thrown.call() }).await;
        Error { inner: inner.into_json(Code::Internal).ok().flatten(), ..error }
    }

    /// Fails if a budget refused a call made in the work at hand. Whatever the user's code made of that is no result.
    pub fn check_nested(&self) -> Result<()> {
        let nested = self.link.nested.borrow();
        nested.get(&CallSite::current().work).and_then(|calls| calls.refusal.clone()).map_or(Ok(()), Err)
    }

    /// As [`Self::check_nested`], and moves what those calls have spent into `stats`.
    pub fn settle_nested(&self, stats: &mut CallStats) -> Result<()> {
        let Some(calls) = self.link.nested.borrow_mut().remove(&stats.work_id) else {
            return Ok(());
        };
        stats.usage = stats.usage + calls.usage;
        calls.refusal.map_or(Ok(()), Err)
    }

    /// Lets no more calls join, and says whether a budget refused any.
    pub fn close(&self) -> bool {
        self.link.close();
        self.link.refused.get()
    }
}
