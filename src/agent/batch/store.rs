//! What a run's journal holds of its batches: those that are open, and the answers of those that have ended.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::agent::RunContext;
use crate::agent::budget::Ledger;
use crate::agent::replay::StoredTurn;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::core::usage::Usage;
use crate::model::batch::Answer;
use crate::store::journal::Journal;

/// Of all these records. It is in the index, which is read first.
const VERSION: u32 = 1;

#[derive(Default, Deserialize, Serialize)]
struct Index<Open> {
    version: u32,
    open: Open,
    /// Of the budget, by the calls that have ended while they waited for a batch.
    spent: Ledger,
}

#[derive(Deserialize, Serialize)]
pub struct Collected {
    id: Key,
    /// That of its batch.
    token: Key,
    pub path: String,
    pub answer: Answer,
    /// An earlier call has counted what it cost.
    #[serde(skip)]
    pub is_counted: bool,
    /// Set if this call has collected it with no row waiting.
    #[serde(skip)]
    pub billed: Option<Usage>,
}

/// How a live request ended, in a call that does not wait.
pub type LiveOutcome = Result<StoredTurn>;

/// Says that an answer has been used.
#[derive(Deserialize, Serialize)]
struct Use {
    token: Key,
    /// Its work came to an end. If that was a failure, a later call asks anew.
    is_spent: bool,
}

pub struct Store {
    open: RefCell<Vec<Rc<Job>>>,
    /// The tokens of those that were open when this call began.
    earlier: Vec<Key>,
    spent: Ledger,
    /// The answers of this call that no row has asked for yet. The journal finds only an earlier call's.
    held: RefCell<HashMap<Key, Collected>>,
    /// By turn: the batch of each answer that it has had in this call, or `None` for a live one.
    used: RefCell<HashMap<Key, Vec<Option<Key>>>>,
    unanswered: RefCell<HashMap<Key, u32>>,
}

fn key(kind: &str, of: Key) -> Key {
    of.with(["batch", kind])
}

fn find<T: DeserializeOwned>(ctx: &RunContext, key: Key) -> Result<Option<T>> {
    let found = ctx.journal.as_ref().map(|journal| journal.find(key)).transpose()?.flatten();
    found.map(|found| serde_json::from_str(&found.text).map_err(Error::internal)).transpose()
}

fn put(ctx: &RunContext, key: Key, record: &impl Serialize) {
    // These records are all text, numbers and JSON.
    if let Some((journal, text)) = ctx.journal.as_ref().zip(serde_json::to_string(record).ok()) {
        journal.put(key, text, None);
    }
}

pub fn has_had_batches(journal: &Journal) -> Result<bool> {
    Ok(journal.find(key("index", Key::ROOT))?.is_some())
}

impl Store {
    /// `None` if the run has never had a batch, and none `is_wanted`.
    pub fn open(ctx: &RunContext, is_wanted: bool) -> Result<Option<Self>> {
        let stored = find::<serde_json::Value>(ctx, key("index", Key::ROOT))?;
        let index: Index<Vec<Job>> = match stored {
            None if is_wanted => Index::default(),
            None => return Ok(None),
            Some(index) if index["version"] == VERSION => {
                serde_json::from_value(index).map_err(Error::internal)?
            }
            Some(_) => {
                let message =
                    "The run's batches were stored by a later version of praisonai. Upgrade praisonai.";
                return Err(Error::new(Code::StoreFailed, message));
            }
        };
        ctx.budget.iter().for_each(|budget| budget.add(index.spent));
        let mut open = Vec::new();
        for mut job in index.open {
            job.requests = find(ctx, key("requests", job.token))?.unwrap_or_default();
            open.push(Rc::new(job));
        }
        let (earlier, (held, used, unanswered)) =
            (open.iter().map(|job| job.token).collect(), Default::default());
        Ok(Some(Self { open: open.into(), earlier, spent: index.spent, held, used, unanswered }))
    }

    pub fn open_jobs(&self) -> Vec<Rc<Job>> {
        self.open.borrow().clone()
    }

    pub fn is_open(&self, job: &Job) -> bool {
        self.open.borrow().iter().any(|open| open.token == job.token)
    }

    /// Whether a batch of `model` is open that some row waits for.
    pub fn has_running(&self, model: &str) -> bool {
        self.open.borrow().iter().any(|job| job.model == model && job.is_followed.get())
    }

    pub fn is_of_this_call(&self, job: &Job) -> bool {
        !self.earlier.contains(&job.token)
    }

    /// Resolves once a later call would know of `job`.
    pub async fn add(&self, ctx: &RunContext, job: &Rc<Job>) -> Result<()> {
        put(ctx, key("requests", job.token), &job.requests);
        self.open.borrow_mut().push(job.clone());
        self.save(ctx).await
    }

    pub async fn remove(&self, ctx: &RunContext, job: &Job) -> Result<()> {
        self.open.borrow_mut().retain(|open| open.token != job.token);
        self.save(ctx).await
    }

    pub async fn save(&self, ctx: &RunContext) -> Result<()> {
        self.put_index(ctx, self.spent);
        let Some(journal) = &ctx.journal else { return Err(Error::internal("a batch has no journal")) };
        journal.flush().await
    }

    fn put_index(&self, ctx: &RunContext, spent: Ledger) {
        put(ctx, key("index", Key::ROOT), &Index { version: VERSION, open: &*self.open.borrow(), spent });
    }

    /// It is on the disk once its job has been removed.
    pub fn keep(&self, ctx: &RunContext, job: &Job, id: Key, answer: Answer) -> Collected {
        let collected = Collected {
            id,
            token: job.token,
            path: job.path.clone(),
            answer,
            is_counted: false,
            billed: None,
        };
        put(ctx, key("answer", id), &collected);
        collected
    }

    pub fn hold(&self, answer: Collected) {
        self.held.borrow_mut().insert(answer.id, answer);
    }

    pub fn find(&self, ctx: &RunContext, id: Key) -> Result<Option<Collected>> {
        if let Some(held) = self.held.borrow_mut().remove(&id) {
            return Ok(Some(held));
        }
        let Some(stored) = find::<Collected>(ctx, key("answer", id))? else { return Ok(None) };
        Ok(match find::<Use>(ctx, key("use", id))?.filter(|used| used.token == stored.token) {
            Some(Use { is_spent: true, .. }) => None,
            used => Some(Collected { is_counted: used.is_some(), ..stored }),
        })
    }

    pub fn next_id(&self, turn: Key) -> Key {
        turn.numbered(self.used.borrow().get(&turn).map_or(0, Vec::len) as u64)
    }

    pub fn note_used(&self, ctx: &RunContext, turn: Key, answer: &Collected) {
        self.used.borrow_mut().entry(turn).or_default().push(Some(answer.token));
        if !answer.is_counted {
            put(ctx, key("use", answer.id), &Use { token: answer.token, is_spent: false });
        }
    }

    pub fn find_live(&self, ctx: &RunContext, turn: Key) -> Result<Option<LiveOutcome>> {
        Ok(find::<Option<LiveOutcome>>(ctx, key("live", self.next_id(turn)))?.flatten())
    }

    pub fn keep_live(&self, ctx: &RunContext, turn: Key, outcome: &LiveOutcome) {
        put(ctx, key("live", self.next_id(turn)), outcome);
        self.note_live_used(turn);
    }

    pub fn note_live_used(&self, turn: Key) {
        self.used.borrow_mut().entry(turn).or_default().push(None);
    }

    /// What the answers cost that this call has collected and not used. A later call that uses one gets it free.
    pub fn count_unused(&self, ctx: &RunContext) -> Usage {
        let mut total = Usage::default();
        for answer in self.held.take().into_values() {
            let Some(billed) = answer.billed else { continue };
            put(ctx, key("use", answer.id), &Use { token: answer.token, is_spent: false });
            total = total + billed;
        }
        total
    }

    /// Says how many batches in this call have now ended without answering the request.
    pub fn note_unanswered(&self, id: Key) -> u32 {
        *self.unanswered.borrow_mut().entry(id).and_modify(|count| *count += 1).or_insert(1)
    }

    /// Says whether the next call begins with what this one has spent.
    pub fn carry_budget(&self, ctx: &RunContext, is_carried: bool) {
        let carried = ctx.budget.as_ref().filter(|_| is_carried);
        self.put_index(ctx, carried.map(|budget| budget.carried()).unwrap_or_default());
    }

    /// No later call is given the answers that this one has used.
    pub fn retire_used(&self, ctx: &RunContext) {
        for (turn, tokens) in self.used.take() {
            for (number, token) in tokens.into_iter().enumerate() {
                let id = turn.numbered(number as u64);
                match token {
                    Some(token) => put(ctx, key("use", id), &Use { token, is_spent: true }),
                    None => put(ctx, key("live", id), &None::<LiveOutcome>),
                }
            }
        }
    }
}
