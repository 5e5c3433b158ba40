//! A random sample that tests frozen guesses, and the correction that goes on until they pass.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::pool::Pool;
use super::{Answer, Verdict, statistics};

pub type Told = (usize, Option<Answer>);

pub struct Audit {
    /// By row: the frozen guess, for those that were open.
    guesses: Vec<Option<Answer>>,
    /// How many rows those were, and how many of them were drawn.
    rows: usize,
    drawn: usize,
    risk: f64,
    /// The most wrong rows in the sample with which the guesses pass.
    tolerated: Option<usize>,
    /// The sampled rows that correction has not reached, with the model's answers. They stay open in
    /// the pool and unknown to the learner, so that the order of correction cannot depend on the sample.
    held: BTreeMap<usize, Option<Answer>>,
    /// How many rows the next round of correction may take.
    stride: usize,
}

impl Audit {
    /// Freezes the pool's guesses, and draws the rows to ask.
    pub fn draw(pool: &Pool, size: usize, allowed: usize, risk: f64, random: &mut Rng) -> (Self, Vec<usize>) {
        let mut guesses = vec![None; pool.len()];
        pool.guesses().for_each(|(row, guess)| guesses[row] = Some(guess.answer.clone()));
        let sample = pool.sample(size, random);
        let (rows, drawn) = (pool.open().len(), sample.len());
        let tolerated = statistics::tolerated(rows, drawn, allowed, risk);
        let held = sample.iter().map(|&row| (row, None)).collect();
        (Self { guesses, rows, drawn, risk, tolerated, held, stride: drawn }, sample)
    }

    /// Keeps the answer if the row is one of the sample, and says whether it is.
    pub fn hold(&mut self, row: usize, answer: &Option<Answer>) -> bool {
        self.held.get_mut(&row).map(|held| held.clone_from(answer)).is_some()
    }

    /// Ends the audit, and gives up the answers that it held.
    pub fn release(self) -> impl Iterator<Item = Told> {
        self.held.into_iter()
    }

    fn is_wrong(&self, row: usize) -> bool {
        self.held.get(&row).is_some_and(|answer| *answer != self.guesses[row])
    }

    fn found(&self) -> usize {
        self.held.keys().filter(|&&row| self.is_wrong(row)).count()
    }

    pub fn passes(&self) -> bool {
        Some(self.found()) <= self.tolerated
    }

    /// The open rows whose frozen guess is most in doubt, up to where the audit would pass.
    pub fn doubtful(&self, pool: &Pool) -> Vec<usize> {
        let mut leads: Vec<_> = (pool.guesses())
            .map(|(row, guess)| {
                let stands = self.guesses[row].as_ref() == Some(&guess.answer);
                (if stands { guess.margin } else { -guess.margin }, row)
            })
            .collect();
        leads.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut found = self.found();
        let rows = leads.into_iter().map(|(_, row)| row).take_while(|&row| {
            let fails = Some(found) > self.tolerated;
            found -= usize::from(self.is_wrong(row));
            fails
        });
        rows.collect()
    }

    /// Takes the first of `doubtful`, and gives those to ask. Sampled rows have an answer, and go to `told`.
    pub fn correct(&mut self, mut doubtful: Vec<usize>, told: &mut Vec<Told>) -> Vec<usize> {
        doubtful.truncate(self.stride);
        self.stride += self.stride / 2;
        doubtful.retain(|row| self.held.remove_entry(row).map(|held| told.push(held)).is_none());
        doubtful
    }

    pub fn verdict(&self, pool: &Pool) -> Verdict {
        let mut answers = vec![None; pool.len()];
        let left: Vec<_> = pool.open().iter().filter(|row| !self.held.contains_key(row)).collect();
        left.iter().for_each(|&&row| answers[row].clone_from(&self.guesses[row]));
        let found = self.found();
        let most_wrong =
            statistics::most_wrong(self.rows, self.drawn, found, self.risk).min(left.len()) as f64;
        Verdict {
            answers,
            audit: self.held.keys().filter_map(|&row| Some((row, self.guesses[row].clone()?))).collect(),
            most_wrong,
            expected_wrong: (found as f64 / self.held.len().max(1) as f64 * left.len() as f64)
                .min(most_wrong),
        }
    }
}
