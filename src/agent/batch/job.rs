//! One batch, from its creation to its answers.
//!
//! No provider can be asked to create a batch only once. So what it will be is stored before it is created, and
//! it is never created again: if its id is lost, it is searched for.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{BatchMode, Batches, awaiting};
use crate::agent::{CallStats, RunContext};
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::core::usage::Usage;
use crate::host::WorkId;
use crate::host::event::{BatchState, EngineEvent};
use crate::model::batch::{Answer, BatchApi, Ending, Intent, Line, Search, Status};
use crate::model::prices::Price;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A new batch may be missing from its provider's list for a moment.
const LISTED_WITHIN: Duration = Duration::from_secs(10);
/// How often in a row a failure, or a batch's absence, must be seen before it is believed.
const PROOF: u32 = 3;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    /// Ours for it, before the provider has given it an id.
    pub token: Key,
    pub model: String,
    /// That of the endpoint in whose format its answers are.
    pub path: String,
    /// Its model's batch rates, for the answers that no row asks for any more.
    #[serde(default)]
    pub price: Option<Price>,
    created_ms: Cell<u64>,
    id: RefCell<Option<String>>,
    #[serde(skip)]
    pub requests: Vec<Key>,
    /// Until it is sent.
    #[serde(skip)]
    bodies: RefCell<Vec<Bytes>>,
    /// One of its rows, under whose loop it is reported.
    #[serde(skip)]
    pub row: Cell<Option<WorkId>>,
    #[serde(skip)]
    pub is_followed: Cell<bool>,
    /// Why it gives no answers in this call.
    #[serde(skip)]
    pub verdict: RefCell<Option<Error>>,
}

type Results = (Ending, Vec<(String, Option<Answer>)>);

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

impl Job {
    pub fn new(model: &str, path: &str, requests: Vec<Key>, bodies: Vec<Bytes>, row: WorkId) -> Self {
        Self {
            // The system seeds this hasher, so a copy of the run elsewhere makes other tokens.
            token: Key::ROOT.with([now_ms(), RandomState::new().hash_one(0)].map(u64::to_le_bytes)),
            model: model.into(),
            path: path.into(),
            price: None,
            created_ms: Cell::new(0),
            id: RefCell::default(),
            requests,
            bodies: bodies.into(),
            row: Some(row).into(),
            is_followed: Cell::new(false),
            verdict: RefCell::default(),
        }
    }

    fn report(&self, ctx: &RunContext, state: BatchState, finished: Option<u64>) {
        let Some(row) = self.row.get() else { return };
        let (id, requests) = (self.id.borrow().clone(), self.requests.len());
        ctx.emit(Some(WorkId { item: None, ..row }), || EngineEvent::Batch { id, state, requests, finished });
    }
}

impl Batches {
    /// Gives each of the job's requests its answer, or the reason why it has none.
    pub(super) async fn see_through(&self, job: Rc<Job>, api: BatchApi) {
        let Ok(ctx) = self.run() else { return };
        let outcome = async {
            let results = match self.create(&ctx, &job, &api).await? {
                Some(results) => results,
                None => self.watch(&ctx, &job, &api).await?,
            };
            self.hand_out(&ctx, &job, &api, results).await
        };
        let Err(error) = outcome.await else { return };
        if self.store.is_open(&job) {
            // Its requests stay its own, so trying them again pays for nothing.
            job.verdict.replace(Some(Error { is_final: true, ..error.clone() }));
        } else {
            self.forget(&job);
        }
        let error = job.verdict.borrow().clone().unwrap_or(error);
        job.requests.iter().for_each(|&id| drop(self.deliver(id, Err(error.clone()))));
    }

    /// Collects a batch that no row has asked for, if it has ended. One that cannot be reached stays open.
    pub(super) async fn collect_if_ended(&self, ctx: &RunContext, job: &Job, api: &BatchApi) -> Result<()> {
        let mut seen = Seen::default();
        let mut results = self.look(ctx, job, api, &mut seen).await?;
        if results.is_none() && seen.was_short {
            results = self.look(ctx, job, api, &mut seen).await?;
        }
        let Some(results) = results else { return Ok(()) };
        self.hand_out(ctx, job, api, results).await
    }

    /// `None` if the batch exists, or may.
    async fn create(&self, ctx: &RunContext, job: &Rc<Job>, api: &BatchApi) -> Result<Option<Results>> {
        let bodies = job.bodies.take();
        if bodies.is_empty() {
            return Ok(None);
        }
        let lines =
            job.requests.iter().zip(bodies).map(|(&id, body)| Line { id: Line::id(job.token, id), body });
        let refusal = match api.upload(&*ctx.host, job.token, lines.collect()).await {
            Err(error) => error,
            Ok(body) => {
                job.created_ms.set(now_ms());
                self.store.add(ctx, job).await?;
                match api.create(&*ctx.host, body).await {
                    Ok(id) => return self.note_id(ctx, job, id).await.map(|()| None),
                    Err(error) if error.unsent || matches!(error.status, Some(300..=407 | 409..=498)) => {
                        self.store.remove(ctx, job).await?;
                        error
                    }
                    Err(_) => return Ok(None),
                }
            }
        };
        // Gemini words a full queue as a spent quota. The live request has just shown that there is credit.
        let is_full = refusal.status == Some(429) || refusal.status == Some(413) && job.requests.len() > 1;
        let is_broke = refusal.fields.as_ref().is_some_and(|said| said.code == "insufficient_quota");
        if is_full && !is_broke { Ok(Some((Ending::QueueFull, Vec::new()))) } else { Err(refusal) }
    }

    async fn note_id(&self, ctx: &RunContext, job: &Job, id: String) -> Result<()> {
        job.id.replace(Some(id));
        self.store.save(ctx).await?;
        job.report(ctx, BatchState::Sent, None);
        Ok(())
    }

    /// Looks at the batch until it has ended. One of an earlier call is looked at first at once.
    async fn watch(&self, ctx: &RunContext, job: &Job, api: &BatchApi) -> Result<Results> {
        let is_new = self.store.is_of_this_call(job);
        if is_new && self.mode == BatchMode::Leave && job.id.borrow().is_some() {
            return Err(awaiting());
        }
        let mut pause = if is_new { FIRST_PAUSE } else { Duration::ZERO };
        let (mut seen, mut failures) = (Seen::default(), 0);
        loop {
            background::sleep(pause).await?;
            pause = pause.mul_f64(1.5).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            let error = match self.look(ctx, job, api, &mut seen).await {
                Ok(Some(results)) => return Ok(results),
                Ok(None) => {
                    failures = 0;
                    continue;
                }
                Err(error) if matches!(error.code, Code::AwaitingBatch | Code::StoreFailed) => {
                    return Err(error);
                }
                Err(error) => error,
            };
            failures += 1;
            let may_pass = error.code.is_transport();
            match self.mode {
                _ if failures < PROOF => pause = pause.max(error.wait.unwrap_or_default().min(LONGEST_PAUSE)),
                // The provider no longer has it, so there is nothing to cancel or to collect.
                BatchMode::Cancel if error.status == Some(404) && job.id.borrow().is_some() => {
                    return Ok((Ending::Lost(job.requests.len() as u64), Vec::new()));
                }
                BatchMode::Wait | BatchMode::Off if may_pass => {
                    if failures == PROOF {
                        ctx.host.warn(format!("A batch cannot be reached, and is still waited for. {error}"));
                    }
                }
                BatchMode::Leave if may_pass => {
                    ctx.host.warn(format!("A batch cannot be reached. {error}"));
                    return Err(awaiting());
                }
                _ => {
                    let advice = "The run's batch cannot be reached (if it is gone for good, cancel the run's batches)";
                    return Err(error.within(advice));
                }
            }
        }
    }

    /// `None` if it is worth another look.
    async fn look(
        &self,
        ctx: &RunContext,
        job: &Job,
        api: &BatchApi,
        seen: &mut Seen,
    ) -> Result<Option<Results>> {
        let later = || if self.mode == BatchMode::Leave { Err(awaiting()) } else { Ok(None) };
        if job.id.borrow().is_none() {
            let (token, requests, created_ms) = (job.token, job.requests.len(), job.created_ms.get());
            let age = Duration::from_millis(now_ms().abs_diff(created_ms));
            match api
                .find(&*ctx.host, Intent { token, requests, created_ms, ruled_out: seen.ruled_out.clone() })
                .await?
            {
                Search::Found(id) => self.note_id(ctx, job, id).await?,
                Search::Undecided => return later(),
                Search::Absent => {
                    seen.absences += 1;
                    let was_never_made = seen.absences >= PROOF && age >= LISTED_WITHIN;
                    return Ok(was_never_made.then(|| (Ending::CutShort, Vec::new())));
                }
            }
        }
        let id = job.id.borrow().clone().unwrap_or_default();
        match api.look(&*ctx.host, id.clone()).await? {
            Status::Running(_) if self.mode == BatchMode::Cancel && !seen.is_cancelled => {
                api.cancel(&*ctx.host, id).await?;
                seen.is_cancelled = true;
                Ok(None)
            }
            Status::Running(finished) => {
                job.report(ctx, BatchState::Running, finished);
                later()
            }
            // A download may have ended early with no error.
            Status::Ended(Ending::Completed, answers)
                if answers.len() < job.requests.len() && !seen.was_short =>
            {
                seen.was_short = true;
                Ok(None)
            }
            Status::Ended(ending, answers) => Ok(Some((ending, answers))),
        }
    }

    async fn hand_out(
        &self,
        ctx: &RunContext,
        job: &Job,
        api: &BatchApi,
        (ending, answers): Results,
    ) -> Result<()> {
        let mut by_id: HashMap<_, _> = answers.into_iter().collect();
        let mut answers = Vec::with_capacity(job.requests.len());
        for (at, &id) in job.requests.iter().enumerate() {
            let answer = by_id.remove(&Line::id(job.token, id)).unwrap_or_else(|| match &ending {
                Ending::Completed => Some(Answer::Missing),
                Ending::Failed(answer) => Some(answer.clone()),
                Ending::CutShort | Ending::Lost(_) | Ending::QueueFull => None,
            });
            answers.push(answer.map(|answer| self.store.keep(ctx, job, id, answer)));
            if at % 256 == 255 {
                background::yield_now().await;
            }
        }
        if let Ending::Lost(count) = ending {
            ctx.host.warn(format!(
                "Up to {count} requests of a batch of {} were answered and may be billed, but the provider gives no answers back for them. They have to be sent again, and the run's cost is no longer known.",
                job.model
            ));
            ctx.spend(&mut CallStats::default(), Usage { usd: None.into(), ..Usage::default() });
        }
        self.store.remove(ctx, job).await?;
        self.forget(job);

        let (size, is_full) = (job.requests.len(), matches!(ending, Ending::QueueFull));
        self.queue(&job.model, api);
        for queue in self.queues_of(&job.model) {
            match is_full {
                true => queue.note_full(size, self.store.has_running(&job.model)),
                false => queue.note_room(size),
            }
            if queue.has_just_stalled() {
                ctx.host.warn(format!(
                    "The batch queue of {} is full, or its quota is spent. Waiting for room.",
                    job.model
                ));
            }
        }
        let state = if is_full { BatchState::QueueFull } else { BatchState::Ended };
        job.report(ctx, state, Some(answers.iter().flatten().count() as u64));
        for (&id, answer) in job.requests.iter().zip(answers) {
            let delivery = match answer {
                None if is_full => Ok(None),
                None if self.store.note_unanswered(id) > PROOF => Err(Error {
                    is_final: true,
                    ..Error::new(
                        Code::Timeout,
                        "One batch after another ended before its request was answered.",
                    )
                }),
                answer => Ok(answer),
            };
            if let Some(Ok(Some(mut answer))) = self.deliver(id, delivery) {
                answer.billed = Some(api.usage_of(&job.path, &answer.answer, job.price.as_ref()));
                self.store.hold(answer);
            }
        }
        Ok(())
    }

    fn forget(&self, job: &Job) {
        let mut sent = self.sent.borrow_mut();
        job.requests.iter().for_each(|id| drop(sent.remove(id)));
    }
}

/// What the looks at a batch have come to so far.
#[derive(Default)]
struct Seen {
    absences: u32,
    ruled_out: Arc<Mutex<HashSet<String>>>,
    is_cancelled: bool,
    was_short: bool,
}
