//! A linear multi-class support vector machine (Crammer and Singer's) for each field of the answer.
//!
//! It is trained by dual coordinate descent on the squared hinge loss, which needs no learning rate
//! and goes on from the last round's solution.

use fastrand::Rng;

use super::Answer;
use super::features::{BIAS, Vector, Vocabulary};

/// Examples held at once, and examples carried into the next window.
const MOST_EXAMPLES: usize = 40_000;
const CARRIED_EXAMPLES: usize = 20_000;
const EPOCHS: usize = 3;
/// The usual 1 / 2C. More of it forgives more noise.
const REGULARIZATION: f32 = 1.5;
/// The lead over every other class that training seeks for an example's own.
const MARGIN: f32 = 2.0;
/// The squared length of every vector, with its bias.
const LENGTH: f32 = 1.0 + BIAS * BIAS;

struct Example {
    vector: Vector,
    answer: Answer,
    /// By column: the multiple of the vector that is part of the weights.
    duals: Vec<f32>,
}

impl Example {
    /// Gives one field's duals their best values, all else being fixed, and adds the changes to `steps`.
    fn solve(&mut self, own: usize, columns: &[usize], scores: &[f32], steps: &mut Vec<(usize, f32)>) {
        // How far each rival is inside the margin, without this example's part in the scores.
        let without = |column: usize| scores[column] - LENGTH * self.duals[column];
        let rivals = columns.iter().filter(|&&column| column != own);
        let mut rivals: Vec<_> = rivals
            .map(|&column| (column, MARGIN - without(own) + without(column)))
            .filter(|&(column, violation)| violation > 0.0 || self.duals[column] != 0.0)
            .collect();
        rivals.sort_by(|a, b| b.1.total_cmp(&a.1));
        // The worst rivals are pushed down to one level.
        let (mut level, mut sum, mut count) = (0.0, 0.0, 0.0);
        for &(_, violation) in &rivals {
            if violation > level {
                (sum, count) = (sum + violation, count + 1.0);
                level = sum / (count + LENGTH / (LENGTH + REGULARIZATION));
            }
        }
        let duals =
            rivals.into_iter().map(|(column, violation)| (column, (level - violation).min(0.0) / LENGTH));
        for (column, dual) in duals.chain([(own, level / (LENGTH + REGULARIZATION))]) {
            if (dual - self.duals[column]).abs() > 0.002 {
                steps.push((column, dual - self.duals[column]));
                self.duals[column] = dual;
            }
        }
    }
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
    /// The class of each column, in the order that they were met, and the columns of each field.
    classes: Vec<u32>,
    fields: Vec<Vec<usize>>,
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
        self.classes.len()
    }

    pub fn add(&mut self, vector: &Vector, answer: &Answer) {
        let classes = self.classes();
        self.fields.resize(self.fields.len().max(answer.len()), Vec::new());
        for (columns, &class) in self.fields.iter_mut().zip(answer) {
            if columns.iter().all(|&column| self.classes[column] != class) {
                columns.push(self.classes.len());
                self.classes.push(class);
            }
        }
        if self.examples.len() < MOST_EXAMPLES || self.classes() > classes {
            self.vocabulary.each(vector, |place, _| self.seen[place] = true);
            self.examples.push(Example { vector: vector.clone(), answer: answer.clone(), duals: Vec::new() });
        }
    }

    pub fn train(&mut self, random: &mut Rng) {
        let width = self.classes.len();
        self.widen();
        let (mut scores, mut steps) = (Vec::new(), Vec::new());
        for _ in 0..EPOCHS {
            shuffle(&mut self.examples, random);
            for at in 0..self.examples.len() {
                self.score(&self.examples[at].vector, &mut scores);
                let example = &mut self.examples[at];
                example.duals.resize(width, 0.0);
                steps.clear();
                for (field, columns) in self.fields.iter().enumerate() {
                    let class = example.answer.get(field);
                    if let Some(&own) = columns.iter().find(|&&column| Some(&self.classes[column]) == class) {
                        example.solve(own, columns, &scores, &mut steps);
                    }
                }
                if !steps.is_empty() {
                    self.vocabulary.each(&example.vector, |place, value| {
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
        let (lines, width) = (self.vocabulary.len(), self.classes.len());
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
        let width = self.classes.len();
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
        let mut margin = f32::MAX;
        let answer = self.fields.iter().map(|columns| {
            let (mut best, mut second) = (columns[0], f32::MIN);
            for &column in &columns[1..] {
                second = second.max(scores[column].min(scores[best]));
                if scores[column] > scores[best] {
                    best = column;
                }
            }
            margin = margin.min(scores[best] - second);
            self.classes[best]
        });
        Guess { answer: answer.collect(), margin }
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
