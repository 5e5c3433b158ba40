//! The rows of one task that are decided together, and what is stored so that a resumed run decides them alike.
//!
//! The learner is seeded, so a resumed run takes the same rounds again, and finds their answers stored.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::cascade::{Answer, Cascade, Step, Verdict};
use crate::core::background;
use crate::core::error::{Error, Result};
use crate::core::key::Key;
use crate::store::journal::Journal;
use crate::task::{Stage, Ticket};

/// Part of a record's key, so that a record of another form is not found.
const FORMAT: &str = "cascade 1";

pub enum Progress {
    /// These rows may go on.
    Wave(Vec<usize>),
    /// An answer that the learner needs cannot be had in this call.
    PutOff,
    Closed,
}

pub struct Window {
    pub tickets: Vec<Rc<Ticket>>,
    key: Option<Key>,
    /// Under this is the key of the latest window like it that has a verdict.
    latest: Option<Key>,
    record: Record,
    /// Until the learner has been given the rows.
    risk: Option<f64>,
    /// The rows of the latest round.
    asked: Vec<usize>,
    waves: VecDeque<Vec<usize>>,
    is_decided: bool,
}

/// All that the rounds depend on besides the rows and the model's answers. Rows go by their place in the window.
#[derive(Default, Deserialize, Serialize)]
struct Record {
    /// Their answers were stored before the first round.
    known: Vec<usize>,
    /// The learner was told that they failed, whatever has become of them since.
    failed: BTreeSet<usize>,
    verdict: Option<Verdict>,
    /// With a verdict: the keys of the rows, shortened.
    rows: Vec<u64>,
}

fn find<T: DeserializeOwned>(journal: Option<&Journal>, key: Option<Key>) -> Result<Option<T>> {
    let found = journal.zip(key).map(|(journal, key)| journal.find(key)).transpose()?.flatten();
    found.map(|found| serde_json::from_str(&found.text).map_err(Error::internal)).transpose()
}

impl Window {
    pub fn open(
        mut tickets: Vec<Rc<Ticket>>,
        identity: Key,
        risk: f64,
        is_last: bool,
        journal: Option<&Journal>,
    ) -> Result<Self> {
        tickets.sort_by_key(|ticket| (ticket.order.0, ticket.row));
        let latest = journal
            .map(|journal| journal.root.with([FORMAT.as_bytes(), identity.as_ref(), &risk.to_le_bytes()]));
        let key = latest.map(|latest| latest.with(tickets.iter().filter_map(|ticket| ticket.record)));
        let (record, asked, waves) = Default::default();
        let mut window =
            Self { tickets, key, latest, record, risk: Some(risk), asked, waves, is_decided: false };
        match find(journal, key)? {
            Some(record) => window.record = record,
            None => {
                let earlier = find(journal, find(journal, latest.filter(|_| is_last))?)?;
                let known = (0..window.tickets.len()).filter(|&at| window.tickets[at].is_stored).collect();
                let verdict = earlier.and_then(|earlier| window.extend(earlier));
                window.record = Record { known, verdict, ..Record::default() };
                window.store(journal)?;
            }
        }
        // A later window needs what the learner has from this one. A row that comes round again finds no risk left.
        if is_last && window.record.verdict.is_some() || risk <= 0.0 {
            window.decide();
        } else {
            window.ask(window.record.known.clone());
        }
        Ok(window)
    }

    fn row_keys(&self) -> impl Iterator<Item = u64> {
        self.tickets.iter().filter_map(|ticket| Some(ticket.record?.short()))
    }

    /// The verdict on the same rows but for a few new ones, which cost less to ask about than a new audit does.
    fn extend(&self, Record { rows, verdict, .. }: Record) -> Option<Verdict> {
        let verdict = verdict.filter(|_| self.tickets.len() <= rows.len() + rows.len() / 25 + 100)?;
        let places: HashMap<u64, usize> = self.row_keys().zip(0..).collect();
        let places: Vec<usize> = rows.iter().map(|row| places.get(row).copied()).collect::<Option<_>>()?;
        let mut answers = vec![None; self.tickets.len()];
        verdict.answers.into_iter().zip(&places).for_each(|(answer, &at)| answers[at] = answer);
        let audit = verdict.audit.into_iter().map(|(at, answer)| (places[at], answer)).collect();
        Some(Verdict { answers, audit, ..verdict })
    }

    pub fn verdict(&self) -> Option<&Verdict> {
        self.record.verdict.as_ref().filter(|_| self.is_decided)
    }

    pub async fn advance(
        &mut self,
        learner: &mut Option<Cascade>,
        journal: Option<&Journal>,
    ) -> Result<Progress> {
        loop {
            if let Some(wave) = self.waves.pop_front() {
                return Ok(Progress::Wave(wave));
            }
            if self.is_decided {
                return Ok(Progress::Closed);
            }
            if self.asked.iter().any(|&at| matches!(*self.tickets[at].stage.borrow(), Stage::PutOff)) {
                return Ok(Progress::PutOff);
            }
            let answers = self.take_answers(journal)?;
            match self.learn(learner, answers).await? {
                Step::Ask(rows) => self.ask(rows),
                Step::Done(verdict) => {
                    if self.record.verdict.is_none() {
                        self.record.verdict = Some(verdict);
                        self.store(journal)?;
                    }
                    self.decide();
                }
            }
        }
    }

    /// Those of the latest round.
    fn take_answers(&mut self, journal: Option<&Journal>) -> Result<Vec<(usize, Option<Answer>)>> {
        let failed_before = self.record.failed.len();
        let answer = |at: usize| match &*self.tickets[at].stage.borrow() {
            Stage::Answered(_, Some(answer)) if !self.record.failed.contains(&at) => {
                (at, Some(answer.clone()))
            }
            _ => {
                self.record.failed.insert(at);
                (at, None)
            }
        };
        let answers = self.asked.drain(..).map(answer).collect();
        if self.record.failed.len() > failed_before {
            self.store(journal)?;
        }
        Ok(answers)
    }

    async fn learn(
        &mut self,
        slot: &mut Option<Cascade>,
        answers: Vec<(usize, Option<Answer>)>,
    ) -> Result<Step> {
        let mut learner = slot.take().ok_or_else(|| Error::internal("the learner is gone"))?;
        let prompts = || self.tickets.iter().map(|ticket| ticket.prompt.take()).collect::<Vec<_>>();
        let opening = self.risk.take().map(|risk| (prompts(), risk));
        let (step, learner) = background::blocking(move || {
            if let Some((prompts, risk)) = opening {
                learner.open(&prompts.iter().map(String::as_str).collect::<Vec<_>>(), risk);
            }
            answers.into_iter().for_each(|(at, answer)| learner.tell(at, answer));
            (learner.next(), learner)
        })
        .await?;
        *slot = Some(learner);
        Ok(step)
    }

    fn ask(&mut self, rows: Vec<usize>) {
        self.release(rows.iter().map(|&at| (at, Stage::AskModel)).collect());
        self.asked = rows;
    }

    /// Lets all the rows go that still wait. The model's own answer is better than a learnt one, if it is stored.
    fn decide(&mut self) {
        self.is_decided = true;
        let stage = |(at, ticket): (usize, &Rc<Ticket>)| {
            let learnt = self.record.verdict.as_ref().and_then(|verdict| verdict.answers.get(at)?.clone());
            let stage = learnt.filter(|_| !ticket.is_stored).map_or(Stage::AskModel, Stage::UseLearnt);
            matches!(*ticket.stage.borrow(), Stage::Waiting).then_some((at, stage))
        };
        self.release(self.tickets.iter().enumerate().filter_map(stage).collect());
    }

    /// The rows that cost nothing go first, so that a loop which stops on the others still has their results.
    fn release(&mut self, stages: Vec<(usize, Stage)>) {
        let mut waves = [Vec::new(), Vec::new()];
        for (at, stage) in stages {
            let ticket = &self.tickets[at];
            waves[usize::from(matches!(stage, Stage::AskModel) && !ticket.is_stored)].push(ticket.row);
            ticket.stage.replace(stage);
        }
        waves.iter_mut().for_each(|wave| wave.sort_unstable());
        self.waves.extend(waves);
    }

    fn store(&mut self, journal: Option<&Journal>) -> Result<()> {
        let (Some(journal), Some(key), Some(latest)) = (journal, self.key, self.latest) else {
            return Ok(());
        };
        if self.record.verdict.is_some() {
            self.record.rows = self.row_keys().collect();
            journal.put(latest, json!(key).to_string(), None);
        }
        journal.put(key, serde_json::to_string(&self.record).map_err(Error::internal)?, None);
        Ok(())
    }
}
