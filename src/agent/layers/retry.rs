//! The one rule for whether a failed request is sent again.
//!
//! Only the agent loop counts attempts and backs off (`core::retry`). What else repeats work has another purpose:
//!
//! - `model::negotiate` finds the form of a request that its model takes. A refused form is not billed.
//! - The rate limit layer queues a request that the server had no room for. That is no attempt.
//! - The window layer sends less of a history that was too long.
//! - `team::looping` starts an item over once an outage has ended, since an outage outlasts any attempts.

use crate::core::error::Error;
use crate::model::limits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    /// The same request would fail in the same way.
    Never,
    /// It waits for its turn. If the limit does not lift, it has used an attempt.
    WhenLimitLifts,
    /// The server or the network failed, which uses an attempt.
    AsItIs,
    /// The answer was rejected, which uses an attempt. The model is told why.
    WithCorrection,
}

impl Retry {
    pub fn of(error: &Error) -> Self {
        match error.code {
            _ if limits::may_lift(error) => Self::WhenLimitLifts,
            code if code.is_transport() => Self::AsItIs,
            code if code.is_rejected_answer() => Self::WithCorrection,
            _ => Self::Never,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::error::Code;

    #[test]
    fn only_a_failure_that_may_pass_is_retried() {
        let codes = [Code::RateLimited, Code::Timeout, Code::InvalidOutput, Code::Truncated, Code::NoCredit];
        assert_eq!(
            codes.map(|code| Retry::of(&Error::new(code, ""))),
            [Retry::WhenLimitLifts, Retry::AsItIs, Retry::WithCorrection, Retry::Never, Retry::Never]
        );
    }
}
