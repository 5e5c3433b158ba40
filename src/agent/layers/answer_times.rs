//! Decides when a loop's rows may ask for whole answers, which cost a small part of the CPU that a stream does.
//!
//! A stream keeps a long answer's connection alive through gateways that cut silent ones, after which it would
//! be paid for twice. So a task streams until its answers have proved to be quick.

use std::cell::Cell;
use std::time::Duration;

/// Gateways commonly cut a connection after 30 to 100 seconds of silence.
pub const QUICK: Duration = Duration::from_secs(10);
const PROOF: i32 = 4;
const PROOF_AFTER_SLOW: i32 = 200;

/// How many more quick answers a task must have.
pub struct AnswerTimes(Cell<i32>);

impl Default for AnswerTimes {
    fn default() -> Self {
        Self(PROOF.into())
    }
}

impl AnswerTimes {
    pub fn are_quick(&self) -> bool {
        self.0.get() == 0
    }

    /// `slowest` is that of one work item's requests, and `Duration::MAX` if the server will only stream.
    pub fn add(&self, slowest: Duration, has_answer: bool) {
        self.0.set(match slowest {
            Duration::MAX => i32::MAX,
            _ if slowest > QUICK => self.0.get().max(PROOF_AFTER_SLOW),
            _ => (self.0.get() - i32::from(has_answer)).max(0),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_answer_outweighs_many_quick_ones() {
        let times = AnswerTimes::default();
        let needed = || std::iter::from_fn(|| (!times.are_quick()).then(|| times.add(QUICK, true))).count();
        times.add(QUICK, false);
        assert_eq!(needed(), 4);
        times.add(2 * QUICK, false);
        assert_eq!(needed(), 200);
    }
}
