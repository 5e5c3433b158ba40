//! A row's part in a cascade: it waits with the other rows until it is known who is to answer it.
//!
//! The row is set aside as it is in an outage, and its loop decides (`src/team/looping/cascade/`).

mod classes;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use serde::Deserialize;

pub use self::classes::Classes;
use super::prepare::Prepared;
use super::{ExecutionState, Executor, Task, WorkItem};
use crate::cascade::Answer;
use crate::core::error::{Code, Error, Result};
use crate::core::ids::TaskId;
use crate::core::key::Key;
use crate::host::AnsweredBy;
use crate::output::Accepted;
use crate::store::journal::Journal;

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct CascadeSpec {
    agreement: Option<f64>,
    seed: Option<u64>,
}

pub struct CascadeOption {
    pub agreement: f64,
    pub seed: u64,
    pub classes: Classes,
    texts: OnceCell<Vec<String>>,
}

/// The rows that have come to one task with a cascade, in one run of their loop.
pub struct Arrivals {
    pub task: TaskId,
    /// Those that are in no window yet.
    pub waiting: RefCell<Vec<Rc<Ticket>>>,
    /// By row, until the row has ended.
    pub answered_by: RefCell<HashMap<usize, AnsweredBy>>,
}

/// One visit of a row to such a task.
pub struct Ticket {
    /// The row's index in its loop.
    pub row: usize,
    /// Sorts the rows by their content, so that the input's order does not matter.
    pub order: Key,
    /// That of the model's answer, in a run that is stored.
    pub record: Option<Key>,
    /// An earlier call stored the model's answer, so asking costs nothing.
    pub is_stored: bool,
    /// Until the learner takes it.
    pub prompt: Cell<String>,
    /// Bytes that the row holds while it waits.
    pub size: usize,
    pub stage: RefCell<Stage>,
}

#[derive(Clone)]
pub enum Stage {
    Waiting,
    AskModel,
    UseLearnt(Answer),
    /// With the answer, unless it is outside the set.
    Answered(AnsweredBy, Option<Answer>),
    Failed,
    /// It cannot be answered in this call of the run.
    PutOff,
}

impl CascadeOption {
    pub(super) fn new(spec: CascadeSpec, task: &Task) -> Result<Self> {
        let refuse = |why: &str| Err(Error::option(format!("cascade {why}.")));
        if task.member.is_none() || task.reduce().is_some() {
            return refuse("is for a loop, or a step of a row's team, that a model answers");
        }
        if task.approval.is_some() {
            return refuse("cannot go beside needsApproval. Put that on a task after it");
        }
        let classes = Classes::of(task.expects())?;
        Ok(Self {
            agreement: spec.agreement.unwrap_or(0.95),
            seed: spec.seed.unwrap_or_default(),
            classes,
            texts: OnceCell::new(),
        })
    }

    /// The key of a learnt answer that is stored in place of the model's `record`.
    pub(super) fn find_learnt(&self, journal: &Journal, record: Key) -> Result<Option<Key>> {
        if journal.find(record)?.is_none() {
            for text in self.texts.get_or_init(|| self.classes.texts()) {
                let key = learnt_key(record, text);
                if journal.find(key)?.is_some() {
                    return Ok(Some(key));
                }
            }
        }
        Ok(None)
    }
}

impl Task {
    /// A digest of all that its cascade's decisions depend on besides the rows' requests.
    pub fn cascade_identity(&self, option: &CascadeOption) -> Key {
        let settings = [option.agreement.to_bits(), option.seed].map(u64::to_le_bytes);
        option.classes.identity().with(settings).with(self.fingerprint.borrow().guardrails.digest())
    }
}

fn learnt_key(record: Key, text: &str) -> Key {
    record.with(["cascade", text])
}

/// A team is compiled before it is known whether it will be a row's, so this waits for its run.
pub fn check_cascades(tasks: &[Task], loops_around: usize, is_on_workers: bool) -> Result<()> {
    for task in tasks {
        let loops = loops_around + usize::from(task.looping.is_some());
        let why = match loops {
            _ if task.cascade.is_none() => None,
            0 => Some("needs a loop: on this task, or on a task that runs its team for each row"),
            1 => is_on_workers
                .then_some("learns from all the rows in one process, so it cannot run on workers"),
            _ => Some("cannot be in a loop within a loop, where each row would learn alone"),
        };
        if let Some(why) = why {
            return Err(Error::option(format!("Task \"{}\": cascade {why}.", task.name)));
        }
        task.team.iter().try_for_each(|team| check_cascades(team.steps(), loops, is_on_workers))?;
    }
    Ok(())
}

/// What a row that is set aside fails with. It is reported only if its loop stops first.
pub fn undecided() -> Error {
    Error::new(Code::AwaitingCascade, "The loop stopped before the cascade had come to this item.")
}

impl WorkItem<'_> {
    /// With the index of its row.
    fn arrivals(&self) -> Option<(&Arrivals, usize)> {
        let item = self.items().next()?;
        let arrivals = item.cascades.as_ref()?.iter().find(|arrivals| arrivals.task == self.task.id)?;
        Some((arrivals, item.index))
    }

    pub(super) async fn execute_in_cascade(
        &self,
        option: &CascadeOption,
        prepared: &mut Prepared,
        state: &mut ExecutionState,
    ) -> Result<Accepted> {
        let executor = &self.run.executor;
        let ticket = match (&state.ticket, self.arrivals()) {
            (Some(ticket), _) => ticket.clone(),
            (None, Some((arrivals, row))) if !executor.only_looks_up() => {
                let ticket = Rc::new(self.ticket(row, prepared, state)?);
                arrivals.waiting.borrow_mut().push(ticket.clone());
                state.ticket.insert(ticket).clone()
            }
            (None, _) => return executor.execute(self, prepared, state).await,
        };
        let stage = ticket.stage.borrow().clone();
        if let Stage::Waiting = stage {
            return Err(undecided());
        }
        if let Stage::UseLearnt(answer) = stage
            && let Some(text) = option.classes.text(&answer)
        {
            match self.use_learnt(text, executor, prepared, state).await {
                // The schema or a guardrail will not have it, so the model must try.
                Err(error) if error.code.is_rejected_answer() => ticket.stage.replace(Stage::AskModel),
                outcome => {
                    ticket.settle(&outcome, |_| Stage::Answered(AnsweredBy::Cascade, Some(answer)));
                    return outcome;
                }
            };
        }
        let outcome = executor.execute(self, prepared, state).await;
        ticket
            .settle(&outcome, |accepted| Stage::Answered(AnsweredBy::Model, option.classes.number(accepted)));
        outcome
    }

    fn ticket(&self, row: usize, prepared: &Prepared, state: &ExecutionState) -> Result<Ticket> {
        let (prompt, record) = (prepared.prompt()?.to_owned(), state.key());
        let stored = record.map(|key| self.run.journal()?.find(key)).transpose()?.flatten();
        // What is recalled from memory differs from call to call, and is no part of a record's key.
        let order =
            record.filter(|_| self.task.recall.is_some()).unwrap_or_else(|| Key::ROOT.with([&prompt]));
        Ok(Ticket {
            row,
            order,
            record,
            is_stored: stored.is_some(),
            size: prepared.size() + prompt.len(),
            prompt: prompt.into(),
            stage: Stage::Waiting.into(),
        })
    }

    /// The answer is stored apart from the model's, so that a run without the cascade never takes it for one.
    async fn use_learnt(
        &self,
        text: String,
        executor: &Executor,
        prepared: &mut Prepared,
        state: &mut ExecutionState,
    ) -> Result<Accepted> {
        let of_model = state.keys.clone();
        if let Some(keys) = &mut state.keys {
            (keys.record, keys.former) = (learnt_key(keys.record, &text), None);
        }
        state.learnt = Some(text.into());
        let outcome = executor.execute(self, prepared, state).await;
        if outcome.is_err() {
            (state.keys, state.learnt) = (of_model, None);
        }
        outcome
    }

    /// For a task with a cascade, of a work item that has a result.
    pub(super) fn answered_by(&self, state: &ExecutionState) -> Option<AnsweredBy> {
        self.task.cascade.as_ref()?;
        Some(if state.learnt.is_some() { AnsweredBy::Cascade } else { AnsweredBy::Model })
    }

    /// For its row of the output file.
    pub(super) fn note_answered_by(&self, state: &ExecutionState) {
        if let Some((by, (arrivals, row))) =
            self.answered_by(state).and_then(|by| Some((by, self.arrivals()?)))
        {
            arrivals.answered_by.borrow_mut().insert(row, by);
        }
    }
}

impl Ticket {
    /// A row that met an outage may come again, and then settles anew.
    fn settle(&self, outcome: &Result<Accepted>, answered: impl FnOnce(&Accepted) -> Stage) {
        self.stage.replace(match outcome {
            Ok(accepted) => answered(accepted),
            Err(error) if error.code.is_interruption() => Stage::PutOff,
            Err(_) => Stage::Failed,
        });
    }
}
