//! What a task's cascade did, over all its windows.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::cascade::Verdict;
use crate::host::{AnsweredBy, CascadeClass, CascadeCounts, CascadeReport};
use crate::task::{Classes, Stage, Ticket};

#[derive(Default)]
pub struct Tally {
    rows: usize,
    all: CascadeCounts,
    /// By field and value.
    classes: BTreeMap<(usize, u32), CascadeCounts>,
    undecided: usize,
    most_wrong: f64,
    expected_wrong: f64,
}

impl Tally {
    pub fn add(&mut self, tickets: &[Rc<Ticket>], verdict: Option<&Verdict>) {
        self.rows += tickets.len();
        for ticket in tickets {
            let stage = ticket.stage.borrow();
            let Stage::Answered(by, answer) = &*stage else {
                self.undecided += usize::from(!matches!(*stage, Stage::Failed));
                continue;
            };
            let count = |counts: &mut CascadeCounts| match by {
                AnsweredBy::Model => counts.asked += 1,
                AnsweredBy::Cascade => counts.saved += 1,
            };
            count(&mut self.all);
            for class in answer.iter().flatten().copied().enumerate() {
                count(self.classes.entry(class).or_default());
            }
        }
        let Some(verdict) = verdict else { return };
        self.most_wrong += verdict.most_wrong;
        self.expected_wrong += verdict.expected_wrong;
        // By the model's answer, so that a class which the learner never gives shows as audited and not agreed.
        for (at, learnt) in &verdict.audit {
            self.all.audited += 1;
            let Stage::Answered(_, Some(answer)) = &*tickets[*at].stage.borrow() else { continue };
            self.all.agreed += usize::from(answer == learnt);
            for (field, (&value, &guess)) in answer.iter().zip(learnt).enumerate() {
                let counts = self.classes.entry((field, value)).or_default();
                counts.audited += 1;
                counts.agreed += usize::from(value == guess);
            }
        }
    }

    pub fn report(&self, names: &Classes) -> CascadeReport {
        let is_known = self.undecided == 0 && self.all.asked > 0;
        let share_right = |wrong: f64| is_known.then(|| 1.0 - wrong / self.rows as f64);
        let class = |(&(field, value), &counts)| CascadeClass { answer: names.label(field, value), counts };
        CascadeReport {
            rows: self.rows,
            counts: self.all,
            agreement: share_right(self.expected_wrong),
            bound: share_right(self.most_wrong),
            classes: self.classes.iter().map(class).collect(),
        }
    }
}
