//! A window's rows: which are still open, the guess for each, and the ways to pick some of them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::Answer;
use super::features::{Vector, Vocabulary, features};
use super::learner::{Guess, Learner, shuffle};
use super::tokens::Tokenizer;

/// The margin of a text for which the model has always given the same answer. No other is as sure.
const COPY_MARGIN: f32 = 4.0;

/// What the rows with one text share.
struct Text {
    vector: Vector,
    /// The model's answers to this text, and how often it gave each.
    votes: Vec<(Answer, usize)>,
    guess: Option<Guess>,
}

#[derive(Default)]
pub struct Pool {
    texts: Vec<Text>,
    /// By row: its place in `texts`, and whether it has been told.
    text_of: Vec<usize>,
    closed: Vec<bool>,
    /// The rows not yet told, the least sure first.
    open: Vec<usize>,
}

impl Pool {
    pub fn new(texts: &[&str], random: &mut Rng) -> (Self, Vocabulary) {
        let tokenizer = Tokenizer::new(texts);
        let (mut places, mut distinct) = (BTreeMap::new(), Vec::new());
        let text_of = texts.iter().map(|&text| {
            *places.entry(tokenizer.fingerprint(text)).or_insert_with(|| {
                distinct.push(text);
                distinct.len() - 1
            })
        });
        let text_of = text_of.collect();
        let vocabulary = Vocabulary::new(&tokenizer, &distinct);
        let vectors = distinct.iter().map(|text| vocabulary.encode(&features(&tokenizer.tokens(text))));
        let mut open: Vec<_> = (0..texts.len()).collect();
        shuffle(&mut open, random);
        let closed = vec![false; texts.len()];
        let texts = vectors.map(|vector| Text { vector, votes: Vec::new(), guess: None }).collect();
        (Self { texts, text_of, closed, open }, vocabulary)
    }

    pub fn len(&self) -> usize {
        self.closed.len()
    }

    pub fn open(&self) -> &[usize] {
        &self.open
    }

    pub fn vector(&self, row: usize) -> &Vector {
        &self.texts[self.text_of[row]].vector
    }

    pub fn guess(&self, row: usize) -> Option<&Guess> {
        self.texts[self.text_of[row]].guess.as_ref()
    }

    /// The open rows with their guesses, the least sure first.
    pub fn guesses(&self) -> impl Iterator<Item = (usize, &Guess)> {
        self.open.iter().filter_map(|&row| Some((row, self.guess(row)?)))
    }

    /// Whether the row was open. It stays in `open` until `drop_closed`.
    pub fn close(&mut self, row: usize, answer: Option<&Answer>) -> bool {
        if std::mem::replace(&mut self.closed[row], true) {
            return false;
        }
        let votes = &mut self.texts[self.text_of[row]].votes;
        match votes.iter_mut().find(|vote| Some(&vote.0) == answer) {
            Some(vote) => vote.1 += 1,
            None => votes.extend(answer.map(|answer| (answer.clone(), 1))),
        }
        true
    }

    pub fn drop_closed(&mut self) {
        self.open.retain(|&row| !self.closed[row]);
    }

    /// Guesses anew for each open row, and sorts them. A copy of a told text gets its usual answer.
    pub fn rank(&mut self, learner: &Learner) {
        self.texts.iter_mut().for_each(|text| text.guess = None);
        let mut margins = Vec::new();
        for &row in &self.open {
            let Text { vector, votes, guess } = &mut self.texts[self.text_of[row]];
            let guess = guess.get_or_insert_with(|| match votes.iter().max_by_key(|vote| vote.1) {
                Some((answer, count)) => {
                    let share = *count as f32 / votes.iter().map(|vote| vote.1).sum::<usize>() as f32;
                    Guess { answer: answer.clone(), margin: COPY_MARGIN * (2.0 * share - 1.0) }
                }
                None => learner.guess(vector),
            });
            margins.push((guess.margin, row));
        }
        margins.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.open = margins.into_iter().map(|(_, row)| row).collect();
    }

    /// The share of all rows, told or guessed, that have the commonest answer.
    pub fn commonest_share(&self) -> f64 {
        let told = self.texts.iter().flat_map(|text| &text.votes).map(|(answer, count)| (answer, *count));
        let mut counts = BTreeMap::new();
        for (answer, count) in told.chain(self.guesses().map(|(_, guess)| (&guess.answer, 1))) {
            *counts.entry(answer).or_insert(0) += count;
        }
        counts.values().copied().max().unwrap_or(0) as f64 / counts.values().sum::<usize>() as f64
    }

    /// A uniform sample of the open rows, without replacement.
    pub fn sample(&self, size: usize, random: &mut Rng) -> Vec<usize> {
        let mut rows = self.open.clone();
        shuffle(&mut rows, random);
        rows.truncate(size);
        rows
    }

    /// About `size` rows to learn from, with no two copies of a new text. `seeking` is for rare classes.
    pub fn informative(
        &self,
        size: usize,
        seeking: bool,
        learner: &mut Learner,
        random: &mut Rng,
    ) -> Vec<usize> {
        if self.open.len() <= size + size / 2 {
            return self.open.clone();
        }
        let (mut rows, mut texts) = (BTreeSet::new(), BTreeSet::new());
        let mut pick = |row: usize| {
            let text = self.text_of[row];
            (texts.insert(text) || !self.texts[text].votes.is_empty()) && rows.insert(row)
        };

        // Rows unlike any example, where a class that was never met would be.
        let mut novel: Vec<_> = self
            .open
            .iter()
            .filter(|_| seeking)
            .map(|&row| (learner.novelty(self.vector(row)), row))
            .collect();
        novel.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut count = 0;
        for (novelty, row) in novel.into_iter().take_while(|novel| novel.0 > 0.0) {
            if count == size / 10 {
                break;
            }
            if learner.novelty(self.vector(row)) > novelty * 0.7 && pick(row) {
                learner.expect(self.vector(row));
                count += 1;
            }
        }
        // Rows of every margin, though more of the low ones, which show how often each is wrong.
        for _ in 0..(size / 10).max(6) {
            let draw = f64::from(random.u32(..)) / (f64::from(u32::MAX) + 1.0);
            count += usize::from(pick(self.open[(draw * draw * self.open.len() as f64) as usize]));
        }
        for &row in &self.open {
            if count >= size {
                break;
            }
            count += usize::from(pick(row));
        }
        rows.into_iter().collect()
    }
}
