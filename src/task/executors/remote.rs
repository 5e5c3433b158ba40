//! The executor of a run's leader: payloads go to a worker as a job, and their results come back.

use std::cell::RefCell;
use std::collections::HashSet;

use futures::future::join_all;

use super::{Attempt, LookedUp};
use crate::agent::RunContext;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::host::event::EngineEvent;
use crate::host::remote::{Delivery, Dispatch, MissingFile, Round};
use crate::host::{RemoteRequest, WorkId};
use crate::output::Accepted;
use crate::store::journal::{Journal, JournalStep};
use crate::task::prepare::Prepared;
use crate::task::{ExecutionState, JobPayload, JobResult, Run, Variables, WorkItem};

/// How often a chunk is done again with nothing gained, before its work items fail.
const MOST_VAIN_ROUNDS: u32 = 3;
const NEVER_HOLDS: &str = "Its handler read a variable that kept changing while a worker ran it, or changed its \
    item or a variable in a way that cannot travel. Return values instead of changing them in place.";

#[derive(Default)]
pub struct Remote {
    /// The models that have answered a worker in this run.
    answered: RefCell<HashSet<String>>,
}

/// A prepared work item on its way to a worker.
pub struct PendingItem<'a> {
    pub work: WorkItem<'a>,
    pub state: ExecutionState,
    /// `None` until it is done.
    pub outcome: Option<Result<Accepted>>,
    /// It has not been sent before.
    pub is_new: bool,
    /// As [`Attempt::is_last`].
    pub is_last: bool,
}

impl PendingItem<'_> {
    /// Bytes, roughly.
    pub fn size(&self) -> usize {
        let own = self.state.prepared.as_ref().map_or(0, |prepared| prepared.size());
        let whole =
            self.work.task.team.as_ref().map_or(0, |_| self.work.input_size() + self.work.item_size());
        own + whole + self.work.previous_for_worker().len()
    }
}

/// A chunk whose job is over.
pub struct ChunkResult<'a> {
    pub items: Vec<PendingItem<'a>>,
    /// One for each item without an outcome.
    results: Vec<Option<JobResult>>,
    /// The chunk's id, if its results have yet to be written to memory.
    to_remember: Option<Key>,
    pub halt: Option<Error>,
    pub cancelled: bool,
    /// Its task run will start nothing after it.
    pub is_last: bool,
    /// Some of it had to be done again.
    pub clashed: bool,
}

pub fn open(
    ctx: &RunContext,
    run_id: &str,
    steps: Vec<JournalStep>,
    version: Option<u32>,
) -> Result<Journal> {
    Journal::carried(ctx.host.clone(), run_id, steps).of_version(version)
}

pub fn stop(run: &Run) {
    run.host().notify(RemoteRequest::Stop.into());
}

/// A leader that lacks the file passes the run on, if another worker has it.
pub async fn locate_input(work: &WorkItem<'_>, path: &str) {
    if !std::path::Path::new(path).exists() {
        work.run.host().query(MissingFile { task: work.task.id }).await;
    }
}

/// Prepares the items side by side, but numbers them in order, since that is what tells equal ones apart.
pub async fn prepare_all<'a>(
    attempts: impl Iterator<Item = Attempt<'a>>,
    variables: &Variables,
) -> Vec<PendingItem<'a>> {
    let mut items = Vec::new();
    for Attempt { work, state, is_last } in attempts {
        let is_new = state.is_none();
        let state = match state {
            Some(state) => *state,
            None => work.begin().await,
        };
        items.push(PendingItem { work, state, outcome: None, is_new, is_last });
    }
    let mut unprepared: Vec<_> = items.iter_mut().filter(|item| item.state.prepared.is_none()).collect();
    let drafts = unprepared.iter_mut().map(|PendingItem { work, state, .. }| work.draft(variables, state));
    let drafts = join_all(drafts).await;
    for (PendingItem { work, state, outcome, .. }, draft) in unprepared.into_iter().zip(drafts) {
        match draft.and_then(|draft| work.number(state).map(|()| draft)) {
            Ok(prepared) => state.prepared = Some(prepared.into()),
            Err(error) => *outcome = Some(Err(error)),
        }
    }
    items
}

impl Remote {
    /// For a task that is no loop.
    pub(super) async fn execute(
        &self,
        work: &WorkItem<'_>,
        prepared: &Prepared,
        state: &mut ExecutionState,
    ) -> Result<Accepted> {
        let pending = PendingItem {
            work: WorkItem { item: None, context: work.context.clone(), fields: None, ..*work },
            state: ExecutionState { prepared: Some(prepared.clone().into()), ..state.clone() },
            outcome: None,
            is_new: true,
            is_last: true,
        };
        let ChunkResult { mut items, halt, .. } =
            self.settle(self.dispatch(vec![pending], 1, Round::First).await).await;
        match (items.pop(), halt) {
            (Some(PendingItem { state: done, outcome: Some(outcome), .. }), _) => {
                // Memory is written as a result is adopted, so that a later leader knows of it.
                *state = ExecutionState { skips_memory: true, ..done };
                outcome
            }
            (_, Some(error)) => Err(error),
            // It was cancelled, as this run is about to be.
            (_, None) => std::future::pending().await,
        }
    }

    pub(super) async fn look_up<'a>(
        &self,
        items: Vec<WorkItem<'a>>,
        variables: &Variables,
    ) -> Vec<LookedUp<'a>> {
        let attempt =
            |work: WorkItem<'a>| Attempt { state: Some(work.new_state().into()), work, is_last: true };
        let items = prepare_all(items.into_iter().map(attempt), variables).await;
        let mut result = self.dispatch(items, 0, Round::LookUp).await;
        result.adopt().await;
        let mut found = Vec::new();
        for PendingItem { mut work, mut state, outcome, .. } in result.items {
            let outcome = outcome.filter(Result::is_ok);
            if let Some(outcome) = &outcome {
                work.run.ctx.emit(Some(work.id()), || EngineEvent::TaskStart);
                work.finish(outcome, &mut state).await;
            }
            found.push((work, outcome));
        }
        found
    }

    pub(super) async fn has_answered(&self, work: &WorkItem<'_>) -> bool {
        let model = work.task.model_name(work.run.host()).await;
        model.ok().flatten().is_some_and(|model| self.answered.borrow().contains(&model))
    }

    /// Has one job do those of the items, all of one task run, that have no outcome.
    pub(super) async fn dispatch<'a>(
        &self,
        items: Vec<PendingItem<'a>>,
        concurrency: usize,
        round: Round,
    ) -> ChunkResult<'a> {
        let keys = items.iter().filter(|item| item.outcome.is_none()).filter_map(|item| item.state.key());
        let id = keys.fold(Key::ROOT.with([[round as u8]]), |id, key| id.with([key]));
        let (results, Delivery { halt, cancelled, remembered, .. }) = self
            .deliver(&items, id, concurrency, round)
            .await
            .unwrap_or_else(|error| (Vec::new(), Delivery { halt: Some(error), ..Delivery::default() }));
        let recalls = items.first().is_some_and(|item| item.work.task.recall.is_some());
        let to_remember = (recalls && !remembered).then_some(id);
        let is_last = halt.is_some() || cancelled || results.iter().flatten().any(JobResult::stops_the_run);
        ChunkResult { items, results, to_remember, halt, cancelled, is_last, clashed: round == Round::Redo }
    }

    async fn deliver(
        &self,
        items: &[PendingItem<'_>],
        id: Key,
        concurrency: usize,
        round: Round,
    ) -> Result<(Vec<Option<JobResult>>, Delivery)> {
        let open = items.iter().filter(|item| item.outcome.is_none());
        let Some(PendingItem { work, .. }) = open.clone().next() else { return Ok(Default::default()) };
        let payloads =
            open.map(|item| JobPayload::of(&item.work, &item.state)).collect::<Result<Vec<_>>>()?;
        let orders = serde_json::value::to_raw_value(&payloads).map_err(Error::internal)?;
        drop(payloads);
        let (work_id, model) =
            (WorkId { item: None, ..work.id() }, work.task.model_name(work.run.host()).await?);
        let request = Dispatch { id, work_id, concurrency, model: model.clone(), round, orders };
        let mut delivery: Delivery = work.run.host().query(request).await.into_json(Code::StoreFailed)?;
        let decode = |(json, is_earlier): (String, bool)| JobResult::decode(&json, is_earlier);
        let results = delivery.endings.drain(..).map(|result| result.map(decode).transpose());
        let results: Vec<_> = results.collect::<Result<_>>()?;
        if results.iter().flatten().any(JobResult::was_answered) {
            self.answered.borrow_mut().extend(model);
        }
        Ok((results, delivery))
    }

    /// Gives each item that was done its outcome. A handler that read what another has changed since runs
    /// again, with none beside it, so the variables end as they would if the handlers had taken turns.
    pub(super) async fn settle<'a>(&self, mut chunk: ChunkResult<'a>) -> ChunkResult<'a> {
        let mut vain_rounds = 0;
        loop {
            let (held, stale) = chunk.adopt().await;
            let Some(PendingItem { work: WorkItem { run, task, item, .. }, .. }) = chunk.items.first() else {
                return chunk;
            };
            if stale == 0 || chunk.halt.is_some() || chunk.cancelled || run.stopped.get() && item.is_some() {
                return chunk;
            }
            // A model's stored answer is stale when it does not fit today's schema.
            if task.member.is_none() {
                run.host().warn(format!(
                "Task \"{}\": its handler read a variable that changed while a worker ran it, so it runs again.",
                task.name
            ));
            }
            vain_rounds = if held > 0 { 0 } else { vain_rounds + 1 };
            if vain_rounds > MOST_VAIN_ROUNDS {
                for pending in &mut chunk.items {
                    pending.outcome.get_or_insert_with(|| Err(Error::new(Code::BadVariable, NEVER_HOLDS)));
                }
                return chunk;
            }
            chunk = self.dispatch(chunk.items, 1, Round::Redo).await;
        }
    }
}

impl ChunkResult<'_> {
    /// Whether its handlers read and set nothing, so that it need not wait for the chunks before it.
    pub fn is_independent(&self) -> bool {
        !self.results.iter().flatten().any(JobResult::has_effects)
    }

    /// Resolves to how many of its results hold here, and how many are stale.
    async fn adopt(&mut self) -> (usize, usize) {
        let (mut held, mut stale) = (0, 0);
        let open = self.items.iter_mut().filter(|pending| pending.outcome.is_none());
        for (PendingItem { work, state, outcome, .. }, result) in open.zip(std::mem::take(&mut self.results))
        {
            let Some(result) = result else { continue };
            *outcome = work.adopt(result, state).await;
            *if outcome.is_some() { &mut held } else { &mut stale } += 1;
            if let (Some(Ok(accepted)), Some(_)) = (&outcome, self.to_remember)
                && let Err(error) = work.remember(accepted, state).await
            {
                *outcome = Some(Err(error));
            }
        }
        if let (Some(id), Some(pending)) = (self.to_remember, self.items.first()) {
            pending.work.run.host().notify(RemoteRequest::Remembered { id }.into());
        }
        (held, stale)
    }
}
