//! A linear support vector machine for each class of each field, against the rest of that field.
//!
//! It is trained by dual coordinate descent on the squared hinge loss, which needs no learning rate
//! and goes on from the last round's solution.

use fastrand::Rng;

use super::Answer;
use super::features::{Vector, Vocabulary};

/// Examples held at once, and examples carried into the next window.
const MOST_EXAMPLES: usize = 40_000;
const CARRIED_EXAMPLES: usize = 20_000;
const EPOCHS: usize = 3;
/// The usual 1 / 2C. More of it forgives more noise.
const REGULARIZATION: f32 = 0.5;

struct Example {
    vector: Vector,
    answer: Answer,
    /// By column: the multiple of the vector that is part of the weights.
    duals: Vec<f32>,
}

pub struct Guess {
    pub answer: Answer,
    /// The lead of the best class over the second, in the field where it is least.
    pub margin: f32,
}

#[derive(Default)]
pub struct Learner {
    vocabulary: Vocabulary,
    examples: Vec<Example>,
    /// The field and the class of each column, in the order that they were met.
    columns: Vec<(usize, u32)>,
    /// A line of columns for each feature.
    weights: Vec<f32>,
    /// By feature: whether an example has it.
    seen: Vec<bool>,
}

impl Learner {
    /// Moves to a new window's vocabulary, with a bounded part of the examples.
    pub fn carry_over(&mut self, vocabulary: Vocabulary, random: &mut Rng) {
        let seen = vec![false; vocabulary.len()];
        let mut old = std::mem::replace(self, Self { vocabulary, seen, ..Self::default() });
        shuffle(&mut old.examples, random);
        // Each answer's first example goes before any answer's second, so that rare classes stay.
        let mut counts = std::collections::BTreeMap::new();
        let mut turns = Vec::new();
        for example in &old.examples {
            turns
                .push((*counts.entry(&example.answer).and_modify(|count| *count += 1).or_insert(0), example));
        }
        turns.sort_by_key(|&(turn, _)| turn.min(100));
        for (_, example) in turns.into_iter().take(CARRIED_EXAMPLES) {
            self.add(&self.vocabulary.encode(&old.vocabulary.decode(&example.vector)), &example.answer);
        }
    }

    pub fn examples(&self) -> usize {
        self.examples.len()
    }

    pub fn classes(&self) -> usize {
        self.columns.len()
    }

    pub fn add(&mut self, vector: &Vector, answer: &Answer) {
        let classes = self.classes();
        for column in answer.iter().copied().enumerate() {
            if !self.columns.contains(&column) {
                self.columns.push(column);
            }
        }
        if self.examples.len() < MOST_EXAMPLES || self.classes() > classes {
            self.vocabulary.each(vector, |place, _| self.seen[place] = true);
            self.examples.push(Example { vector: vector.clone(), answer: answer.clone(), duals: Vec::new() });
        }
    }

    pub fn train(&mut self, random: &mut Rng) {
        let width = self.columns.len();
        self.widen();
        let (mut scores, mut steps) = (Vec::new(), Vec::new());
        for _ in 0..EPOCHS {
            shuffle(&mut self.examples, random);
            for at in 0..self.examples.len() {
                self.score(&self.examples[at].vector, &mut scores);
                let Example { vector, answer, duals } = &mut self.examples[at];
                duals.resize(width, 0.0);
                steps.clear();
                for (column, &(field, class)) in self.columns.iter().enumerate() {
                    let sign = if answer.get(field) == Some(&class) { 1.0 } else { -1.0 };
                    let dual = duals[column] * sign;
                    let slope = scores[column] * sign - 1.0 + REGULARIZATION * dual;
                    let step = ((dual - slope / (1.1 + REGULARIZATION)).max(0.0) - dual) * sign;
                    if step.abs() > 0.002 {
                        duals[column] += step;
                        steps.push((column, step));
                    }
                }
                if !steps.is_empty() {
                    self.vocabulary.each(vector, |place, value| {
                        for &(column, step) in &steps {
                            self.weights[place * width + column] += step * value;
                        }
                    });
                }
            }
        }
    }

    /// Makes room in the weights for the classes that are new.
    fn widen(&mut self) {
        let (lines, width) = (self.vocabulary.len(), self.columns.len());
        let before = self.weights.len() / lines;
        if before < width {
            self.weights.reserve_exact(lines * (width - before));
            self.weights.resize(lines * width, 0.0);
            for line in (0..lines).rev() {
                self.weights.copy_within(line * before..(line + 1) * before, line * width);
                self.weights[line * width + before..(line + 1) * width].fill(0.0);
            }
        }
    }

    fn score(&self, vector: &Vector, scores: &mut Vec<f32>) {
        let width = self.columns.len();
        scores.clear();
        scores.resize(width, 0.0);
        self.vocabulary.each(vector, |place, value| {
            for (score, weight) in scores.iter_mut().zip(&self.weights[place * width..]) {
                *score += weight * value;
            }
        });
    }

    pub fn guess(&self, vector: &Vector) -> Guess {
        let mut scores = Vec::new();
        self.score(vector, &mut scores);
        // By field: the best class, its score, and the second score.
        let mut leaders: Vec<(u32, f32, f32)> = Vec::new();
        for (&(field, class), score) in self.columns.iter().zip(scores) {
            match leaders.get_mut(field) {
                None => leaders.push((class, score, -1.0)),
                Some(leader) if score > leader.1 => *leader = (class, score, leader.1),
                Some(leader) => leader.2 = leader.2.max(score),
            }
        }
        let margin = leaders.iter().map(|leader| leader.1 - leader.2).reduce(f32::min).unwrap_or(0.0);
        Guess { answer: leaders.iter().map(|leader| leader.0).collect(), margin }
    }

    /// How much of a row no example has anything in common with. Features that many rows have count
    /// for more, so a group of like rows, which may be a class that was never met, comes before a typo.
    pub fn novelty(&self, vector: &Vector) -> f32 {
        let mut novelty = 0.0;
        self.vocabulary.each(vector, |place, value| {
            if !self.seen[place] {
                novelty += value * value / (place as f32 + 1.0).sqrt();
            }
        });
        novelty
    }

    /// Makes a row's features no longer novel, as it is about to be asked.
    pub fn expect(&mut self, vector: &Vector) {
        self.vocabulary.each(vector, |place, _| self.seen[place] = true);
    }
}

/// `Rng::shuffle` draws a `usize`, whose width depends on the platform.
pub fn shuffle<T>(items: &mut [T], random: &mut Rng) {
    for last in (1..items.len()).rev() {
        items.swap(last, random.u32(..=last as u32) as usize);
    }
}
