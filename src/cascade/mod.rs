//! Learns a loop's answers from the model's, and chooses which rows the model must still be asked.
//!
//! A window of rows goes through rounds of three kinds.
//!
//! 1. **Learning** asks mostly about the rows that the learner is least sure of, until few enough of
//!    its guesses seem wrong.
//! 2. **An audit** freezes the guesses for all open rows, and only then draws a uniform sample of them.
//!    They pass if it holds at most `c` wrong ones, by the exact hypergeometric test.
//! 3. **Correction** asks about the rows whose frozen guess is most in doubt, and takes them out of the
//!    sample too, until what is left of the sample passes. The other rows get their frozen guess.
//!
//! **Why the promise holds, however often the test is repeated.** The order of correction does not
//! depend on which rows were drawn: the learner sees a sampled row's answer only when correction reaches
//! that row, and the sample decides only where to stop. So the wrong guesses that are left form a
//! shrinking chain of sets that is independent of the sample. To stop too early, the sample must hold at
//! most `c` rows of the chain's smallest set that breaks the promise. That is one event, and `c` is
//! chosen to keep its chance within the audit's risk. To use newer guesses takes a new audit with a new
//! sample, and the risks of all audits sum to less than the window's. A sampled row that failed counts
//! as wrong. The learner's confidence decides only what is asked, and when.
//!
//! Only arithmetic that IEEE 754 defines exactly is used, so a seed gives the same rounds everywhere.

mod audit;
mod calibration;
mod features;
mod learner;
mod pool;
mod statistics;
#[cfg(test)]
mod tests;
mod tokens;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use audit::{Audit, Told};
use calibration::Calibration;
use learner::Learner;
use pool::Pool;
use statistics::Forecast;

/// With fewer open rows than this, learning and an audit would use up most of them.
const FEWEST_ROWS: usize = 200;
const SMALLEST_ROUND: usize = 30;
const FEWEST_ROUNDS: usize = 3;
/// If this many answers, and a fifth of the window's, have taught nothing, the rest is asked at once.
const PATIENCE: usize = 2000;
/// The audit is due when this many times the allowed rows seem wrong. Correcting the rest costs no more
/// than learning would, and knows when to stop.
const AUDIT_AT: f64 = 1.25;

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
    /// The rows of the audit that certified it, each with what the learner would have answered. Those
    /// that correction reached are left out, so they stand for the rows that the learner answers.
    pub audit: Vec<(usize, Answer)>,
    /// Rows of the window, at most, that differ from the model, at confidence `1 - risk`.
    pub most_wrong: f64,
    /// The point estimate of the same.
    pub expected_wrong: f64,
}

#[derive(Default)]
struct Window {
    pool: Pool,
    risk: f64,
    /// How many rows may differ from the model.
    allowed: usize,
    /// Answers since the last round.
    told: Vec<Told>,
    calibration: Calibration,
    rounds: usize,
    /// The sum of the sizes that rounds of learning were allowed.
    spent: usize,
    /// Whether the last answers held a new class, or many that the learner had wrong.
    surprised: bool,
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
        // The last audit's answers are examples too. Its rows are freed before the new ones are made.
        self.window.told.extend(self.window.audit.take().into_iter().flat_map(Audit::release));
        self.take_answers();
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
        self.check_guesses();
        loop {
            self.take_answers();
            let Window { pool, audit, .. } = &self.window;
            if let Some(audit) = audit.as_ref().filter(|audit| audit.passes()) {
                return Step::Done(audit.verdict(pool));
            }
            if pool.open().is_empty() {
                return Step::Done(Verdict { answers: vec![None; pool.len()], ..Verdict::default() });
            }
            let mut rows = self.choose();
            if !rows.is_empty() {
                rows.sort_unstable();
                self.window.rounds += 1;
                return Step::Ask(rows);
            }
        }
    }

    /// Notes how often the guesses for the last round were wrong.
    fn check_guesses(&mut self) {
        let Window { pool, told, calibration, surprised, .. } = &mut self.window;
        told.sort_unstable();
        calibration.age();
        let mut wrong = 0;
        for (row, answer) in told.iter() {
            if let (Some(guess), Some(answer)) = (pool.guess(*row), answer) {
                calibration.record(guess.margin, guess.answer != *answer);
                wrong += usize::from(guess.answer != *answer);
            }
        }
        *surprised = wrong * 10 > told.len();
    }

    /// Closes the rows that were told and makes them examples, but for those that the audit holds.
    fn take_answers(&mut self) {
        let Window { pool, told, audit, surprised, .. } = &mut self.window;
        let classes = self.learner.classes();
        // Whether a row was sampled must not change its turn.
        told.sort_unstable();
        for (row, answer) in told.drain(..) {
            let held = audit.as_mut().is_some_and(|audit| audit.hold(row, &answer));
            if !held
                && pool.close(row, answer.as_ref())
                && let Some(answer) = answer
            {
                self.learner.add(pool.vector(row), &answer);
            }
        }
        pool.drop_closed();
        *surprised |= self.learner.classes() > classes;
    }

    /// The rows to ask next. With none, there are answers to take first.
    fn choose(&mut self) -> Vec<usize> {
        let Self { window, learner, random, agreement } = self;
        let (rows, open) = (window.pool.len(), window.pool.open().len());
        if window.allowed == 0 || (window.rounds == 0 && open < FEWEST_ROWS) {
            return window.pool.open().to_vec();
        }
        if learner.examples() > 0 {
            learner.train(random);
            window.pool.rank(learner);
        }
        if window.rounds == 0 || learner.examples() == 0 {
            let size = window.learning_size();
            return window.pool.sample(size, random);
        }

        let chance = window.calibration.curve();
        let forecast = Forecast::new(window.pool.guesses().map(|(_, guess)| chance(guess.margin)));
        // Guesses that are no better than the commonest answer do not get to use up what is allowed.
        let error = forecast.wrong() / open as f64;
        let blind_error = 1.0 - window.pool.commonest_share();
        let has_learnt = error <= 1.0 - *agreement || error <= 0.6 * blind_error;
        let risk = window.risk * statistics::risk_share(window.audits);
        if let Some(mut audit) = window.audit.take() {
            let doubtful = audit.doubtful(&window.pool);
            if has_learnt && doubtful.len() <= 2 * forecast.best_audit(window.allowed, risk).1 {
                let rows = audit.correct(doubtful, &mut window.told);
                window.audit = Some(audit);
                return rows;
            }
            window.told.extend(audit.release());
            return Vec::new();
        }

        if !has_learnt && error > 0.9 * blind_error && window.spent >= PATIENCE.max(rows / 5) {
            return window.pool.open().to_vec();
        }
        // A rare class hardly counts for the promise, so it is sought while that is cheap and pays.
        let seeking = window.rounds < FEWEST_ROUNDS || (window.surprised && learner.examples() < rows / 16);
        let excess = forecast.wrong() - AUDIT_AT * window.allowed as f64;
        if seeking || !has_learnt || excess > 0.0 {
            let size = window.learning_size();
            return window.pool.informative(size, seeking, learner, random);
        }
        let (size, _) = forecast.best_audit(window.allowed, risk);
        let (audit, sample) = Audit::draw(&window.pool, size, window.allowed, risk, random);
        window.audits += 1;
        window.audit = Some(audit);
        sample
    }
}

impl Window {
    /// Rounds grow by a fifth, and faster once much has been asked, so their number is much the same
    /// at any size of window.
    fn learning_size(&mut self) -> usize {
        let rows = self.pool.len();
        let growth = (0.7 * self.spent as f64 / rows as f64).max(0.2);
        let size = SMALLEST_ROUND.max(rows / 80).max((self.spent as f64 * growth) as usize);
        self.spent += size;
        size
    }
}
