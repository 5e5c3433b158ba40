//! Learns a loop's answers from the model's, and chooses which rows the model must still be asked.
//!
//! A window of rows goes through rounds of three kinds.
//!
//! 1. **Learning** asks mostly about the rows that the learner is least sure of, until few enough of
//!    its guesses seem wrong.
//! 2. **An audit** freezes the guesses for all open rows, and only then draws a uniform sample of them.
//!    The exact hypergeometric test bounds how many frozen guesses are wrong.
//! 3. **Correction** asks about the rows whose frozen guess is most in doubt. Each that proves wrong
//!    now has the model's answer, so the bound falls by one. The window ends when it is low enough.
//!
//! **Why the promise holds.** An audit's guesses, size and risk are fixed before its sample is drawn,
//! so whatever went before, its bound is too low with at most that chance. Correction only subtracts
//! errors that it saw from a bound on the same frozen guesses, so it adds no risk, however it picks
//! rows and whenever it stops. To use newer guesses takes a new audit with a new sample, and the risks
//! of all audits sum to less than the window's. So all bounds hold at once, at any time of stopping.
//! A row that failed counts as wrong in a sample, and is never subtracted. The learner's confidence
//! decides only what is asked, and when.
//!
//! Only arithmetic that IEEE 754 defines exactly is used, so a seed gives the same rounds everywhere.

mod audit;
mod calibration;
mod features;
mod learner;
mod pool;
#[cfg(test)]
mod tests;
mod tokens;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use audit::Forecast;
use calibration::Calibration;
use learner::Learner;
use pool::Pool;

/// With fewer open rows than this, learning and an audit would use up most of them.
const FEWEST_ROWS: usize = 200;
const SMALLEST_ROUND: usize = 30;
const FEWEST_ROUNDS: usize = 3;

/// One class number for each field of the answer.
pub type Answer = Box<[u32]>;

#[derive(Debug, PartialEq)]
pub enum Step {
    /// Rows for the model, in ascending order. Never empty.
    Ask(Vec<usize>),
    Done(Verdict),
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Verdict {
    /// By row: the learner's answer, or `None` for a row that was told.
    pub answers: Vec<Option<Answer>>,
    /// The rows of the audit that certified it, each with what the learner would have answered. They
    /// were drawn before correction, so they agree less often than the learner's final rows do.
    pub audit: Vec<(usize, Answer)>,
    /// Rows of the window, at most, that differ from the model, at confidence `1 - risk`.
    pub most_wrong: f64,
    /// The point estimate of the same.
    pub expected_wrong: f64,
}

struct Audit {
    /// By row: the frozen guess, for those that were open.
    guesses: Vec<Option<Answer>>,
    sample: Vec<usize>,
    /// How many rows the sample was drawn from.
    rows: usize,
    risk: f64,
    wrong_in_sample: usize,
    corrected: usize,
    corrections: usize,
}

impl Audit {
    fn record(&mut self, row: usize, answer: Option<&Answer>) {
        let differs = answer != self.guesses[row].as_ref();
        if self.sample.binary_search(&row).is_ok() {
            self.wrong_in_sample += usize::from(differs);
        } else {
            self.corrected += usize::from(differs && answer.is_some());
        }
    }

    fn most_wrong(&self) -> usize {
        audit::most_wrong(self.rows, self.sample.len(), self.wrong_in_sample, self.risk)
            .saturating_sub(self.corrected)
    }

    fn expected_wrong(&self) -> f64 {
        let rate = self.wrong_in_sample as f64 / self.sample.len() as f64;
        (rate * (self.rows - self.sample.len()) as f64 - self.corrected as f64).max(0.0)
    }
}

#[derive(Default)]
struct Window {
    pool: Pool,
    risk: f64,
    /// How many rows may differ from the model.
    allowed: usize,
    /// Answers since the last round.
    told: Vec<(usize, Option<Answer>)>,
    calibration: Calibration,
    rounds: usize,
    /// The sum of the sizes that the rounds so far were allowed.
    spent: usize,
    audits: usize,
    audit: Option<Audit>,
}

pub struct Cascade {
    agreement: f64,
    random: Rng,
    learner: Learner,
    window: Window,
}

impl Cascade {
    pub fn new(agreement: f64, seed: u64) -> Self {
        Self {
            agreement,
            random: Rng::with_seed(seed),
            learner: Learner::default(),
            window: Window::default(),
        }
    }

    /// Begins a window of rows, with what earlier ones taught. `texts` are their whole prompts, and
    /// `risk` is the chance allowed that this window breaks the promise.
    pub fn open(&mut self, texts: &[&str], risk: f64) {
        // Frees the last window's rows before the new ones are made.
        self.window = Window::default();
        let (pool, vocabulary) = Pool::new(texts, &mut self.random);
        self.learner.carry_over(vocabulary, &mut self.random);
        let allowed = ((1.0 - self.agreement) * texts.len() as f64 + 1e-9) as usize;
        self.window = Window { pool, risk, allowed, ..Window::default() };
    }

    /// The model's answer for a row that was asked for, or one known right after `open`. `None` if the
    /// row failed.
    pub fn tell(&mut self, row: usize, answer: Option<Answer>) {
        self.window.told.push((row, answer));
    }

    /// Call when every row of the last `Ask` has been told, in any order.
    pub fn next(&mut self) -> Step {
        let surprised = self.take_answers();
        let Window { pool, audit, allowed, .. } = &self.window;
        if pool.open().is_empty() || audit.as_ref().is_some_and(|audit| audit.most_wrong() <= *allowed) {
            return Step::Done(self.verdict());
        }
        let mut rows = self.choose(surprised);
        rows.sort_unstable();
        self.window.rounds += 1;
        Step::Ask(rows)
    }

    /// Whether the answers held a new class, or many that the learner had wrong.
    fn take_answers(&mut self) -> bool {
        let Window { pool, told, calibration, audit, .. } = &mut self.window;
        told.sort_unstable();
        calibration.age();
        let (classes, count, mut wrong) = (self.learner.classes(), told.len(), 0);
        for (row, answer) in told.drain(..) {
            if !pool.close(row, answer.as_ref()) {
                continue;
            }
            if let Some(audit) = audit {
                audit.record(row, answer.as_ref());
            }
            let Some(answer) = answer else { continue };
            if let Some(guess) = pool.guess(row) {
                calibration.record(guess.margin, guess.answer != answer);
                wrong += usize::from(guess.answer != answer);
            }
            self.learner.add(pool.vector(row), &answer);
        }
        pool.drop_closed();
        self.learner.classes() > classes || wrong * 10 > count
    }

    fn choose(&mut self, surprised: bool) -> Vec<usize> {
        let Self { window, learner, random, agreement } = self;
        let (rows, open) = (window.pool.len(), window.pool.open().len());
        if window.allowed == 0 || (window.rounds == 0 && open < FEWEST_ROWS) {
            return window.pool.open().to_vec();
        }
        // Rounds grow by a third, so their number does not depend on the window's size.
        let size = SMALLEST_ROUND.max(rows / 100).max(window.spent / 3);
        window.spent += size;
        if learner.examples() > 0 {
            learner.train(random);
            window.pool.rank(learner);
        }
        if window.rounds == 0 || learner.examples() == 0 {
            return window.pool.sample(size, random);
        }

        let chance = window.calibration.curve();
        let forecast = Forecast::new(window.pool.guesses().map(|(_, guess)| chance(guess.margin)));
        let excess = forecast.wrong() - window.allowed as f64;
        let risk = window.risk * audit::risk_share(window.audits);
        if let Some(audit) = &mut window.audit {
            // Where the learner has changed its mind, the frozen guess is more likely wrong than not.
            let mut doubts: Vec<_> = (window.pool.guesses())
                .map(|(row, guess)| match audit.guesses[row].as_ref() == Some(&guess.answer) {
                    true => (row, chance(guess.margin)),
                    false => (row, 1.0 - chance(guess.margin) / 2.0),
                })
                .collect();
            doubts.sort_by(|a, b| b.1.total_cmp(&a.1));
            let missing = (audit.most_wrong() - window.allowed) as f64;
            let needed =
                Forecast::new(doubts.iter().map(|doubt| doubt.1)).rows_to_find(missing + missing.sqrt());
            if needed <= forecast.best_audit(window.allowed, risk).1 * 5 / 4 {
                // The least size doubles, so that a bound that falls slowly takes few rounds too.
                let least = (10 + rows / 1000) << audit.corrections.min(16);
                audit.corrections += 1;
                return doubts.iter().take(needed.max(least).min(size)).map(|doubt| doubt.0).collect();
            }
            window.audit = None;
        }

        // A rare class hardly counts for the promise, so it is sought while that is cheap and pays.
        let seeking = window.rounds < FEWEST_ROUNDS || (surprised && learner.examples() < rows / 16);
        // Guesses that are no better than the commonest answer do not get to use up what is allowed.
        let error = forecast.wrong() / open as f64;
        let has_learnt = error <= 1.0 - *agreement || error <= 0.6 * (1.0 - window.pool.commonest_share());
        if seeking || !has_learnt {
            return window.pool.informative(size, learner, random);
        }
        if excess > 0.0 {
            let size = forecast.rows_to_find(excess).clamp(size / 2, size);
            return window.pool.informative(size, learner, random);
        }
        let (size, _) = forecast.best_audit(window.allowed, risk);
        let mut guesses = vec![None; rows];
        window.pool.guesses().for_each(|(row, guess)| guesses[row] = Some(guess.answer.clone()));
        let mut sample = window.pool.sample(size, random);
        sample.sort_unstable();
        window.audits += 1;
        window.audit = Some(Audit {
            guesses,
            sample: sample.clone(),
            rows: open,
            risk,
            wrong_in_sample: 0,
            corrected: 0,
            corrections: 0,
        });
        sample
    }

    fn verdict(&self) -> Verdict {
        let pool = &self.window.pool;
        let mut answers = vec![None; pool.len()];
        let Some(audit) = self.window.audit.as_ref().filter(|_| !pool.open().is_empty()) else {
            return Verdict { answers, ..Verdict::default() };
        };
        pool.open().iter().for_each(|&row| answers[row].clone_from(&audit.guesses[row]));
        let most_wrong = audit.most_wrong().min(pool.open().len()) as f64;
        Verdict {
            answers,
            audit: audit.sample.iter().filter_map(|&row| Some((row, audit.guesses[row].clone()?))).collect(),
            most_wrong,
            expected_wrong: audit.expected_wrong().min(most_wrong),
        }
    }
}
