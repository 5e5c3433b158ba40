//! Stops a loop in which one row's model call after another fails alike, before it pays for them all.
//!
//! No single failure is believed to hold for every row, since a firewall may refuse just one. Nor is
//! a streak proof, since rows can be bad in a stretch. So the rows of a streak are marked in the
//! journal, and a resumed loop that fails on them again goes further before it stops.

use std::collections::HashMap;

use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::host::WorkId;
use crate::output::Accepted;
use crate::store::journal::Journal;
use crate::task::WorkItem;

/// For an error that says itself that every call would meet it, such as a refused key.
const SHORT_STREAK: usize = 2;
const LONG_STREAK: usize = 32;
/// How much longer a streak may be on each resume.
const GROWTH: usize = 10;
const MARK: &str = "streak";

/// The failures that come after the last row to succeed, in input order.
#[derive(Default)]
pub struct Streaks {
    /// By index, where the rows of a sample stand in it.
    places: HashMap<usize, usize>,
    last_success: Option<usize>,
    by_kind: Vec<Streak>,
    concurrency: usize,
}

struct Streak {
    error: Error,
    /// Each row's index, and its key in the journal.
    rows: Vec<(usize, Option<Key>)>,
    limit: usize,
}

/// No request can mend it, so there is no need to see it twice.
pub fn stops_at_once(error: &Error) -> bool {
    matches!(error.code, Code::MissingApiKey | Code::BudgetExceeded | Code::StoreFailed) || error.waited_out
}

impl Streaks {
    pub fn new(concurrency: usize) -> Self {
        Self { concurrency, ..Self::default() }
    }

    /// Items that were under way together end in any order, so the greatest width so far counts.
    pub fn widen(&mut self, width: usize) {
        self.concurrency = self.concurrency.max(width);
    }

    /// The items that follow begin anew in input order.
    pub fn restart(&mut self) {
        self.last_success = self.last_success.map(|_| 0);
        self.by_kind.clear();
    }

    pub fn add(
        &mut self,
        work: &WorkItem,
        outcome: &Result<Accepted>,
        key: Option<Key>,
        made_request: bool,
    ) -> Result<()> {
        let index = work.index();
        self.places.extend((work.place() != index).then(|| (index, work.place())));
        // A slow row's outcome says nothing of those that were started after it.
        if Some(index) < self.last_success {
            return Ok(());
        }
        let counted = match outcome {
            Ok(_) => {
                self.succeed(index);
                None
            }
            Err(error) if work.task.is_handler() || error.code == Code::HandlerFailed => {
                inner_that_counts(error, made_request)
            }
            Err(error) => counts(error, made_request).then(|| error.clone()),
        };
        if let Some(error) = counted {
            let mark = match (&work.run.ctx.journal, key) {
                (Some(journal), Some(key)) => journal.find(key.with([MARK]))?,
                _ => None,
            };
            self.fail(index, key, &error, mark.and_then(|mark| mark.text.parse().ok()));
        }
        Ok(())
    }

    /// Whether no row after this one has succeeded.
    pub fn is_in_latest(&self, work: &WorkItem) -> bool {
        work.id().item > self.last_success
    }

    fn succeed(&mut self, index: usize) {
        let place = |index| self.places.get(&index).copied().unwrap_or(index);
        // Workers run rows far ahead. One that a single process would not have begun cannot end a streak.
        let is_past = |streak: &Streak| {
            let before = streak
                .rows
                .iter()
                .filter(|(row, _)| place(*row).saturating_add(self.concurrency) < place(index));
            before.count() >= self.limit_of(streak).max(LONG_STREAK)
        };
        if self.longest().is_some_and(is_past) {
            return;
        }
        self.last_success = Some(index);
        self.by_kind.retain_mut(|streak| {
            streak.rows.retain(|&(row, _)| row > index);
            !streak.rows.is_empty()
        });
    }

    /// `allowed` is the length that an earlier call, which stopped at this row, left for the next.
    fn fail(&mut self, index: usize, key: Option<Key>, error: &Error, allowed: Option<usize>) {
        let is_alike =
            |streak: &Streak| (streak.error.code, streak.error.status) == (error.code, error.status);
        let at = self.by_kind.iter().position(is_alike).unwrap_or_else(|| {
            let limit = if error.hits_every_call() { SHORT_STREAK } else { LONG_STREAK };
            self.by_kind.push(Streak { error: error.clone(), rows: Vec::new(), limit });
            self.by_kind.len() - 1
        });
        let streak = &mut self.by_kind[at];
        streak.rows.push((index, key));
        streak.limit = streak.limit.max(allowed.unwrap_or_default());
    }

    fn longest(&self) -> Option<&Streak> {
        self.by_kind.iter().find(|streak| streak.rows.len() >= self.limit_of(streak))
    }

    /// Once the key has worked, a 403 is likelier a firewall's word on a few rows, and it costs nothing.
    fn limit_of(&self, streak: &Streak) -> usize {
        let may_be_firewall = self.last_success.is_some()
            && (streak.error.code, streak.error.status) == (Code::Authentication, Some(403));
        if may_be_firewall { streak.limit.max(LONG_STREAK) } else { streak.limit }
    }

    /// No row should start until those in flight have ended, since one of them may yet succeed.
    pub fn is_too_long(&self) -> bool {
        self.longest().is_some()
    }

    /// Ends a streak that is too long, once nothing is in flight. Resolves to why the loop stops, if it does.
    pub async fn end(&mut self, journal: Option<&Journal>, whole: WorkId, remaining: usize) -> Option<Error> {
        let mark = |index, key, text: &str| {
            journal.into_iter().for_each(|journal| {
                journal.put(key, text.into(), Some(WorkId { item: Some(index), ..whole }))
            })
        };
        let error = std::mem::replace(self, Self::new(self.concurrency)).conclude(remaining, mark)?;
        match journal {
            Some(journal) => journal.flush().await.err().or(Some(error)),
            None => Some(error),
        }
    }

    fn conclude(&self, remaining: usize, store: impl Fn(usize, Key, &str)) -> Option<Error> {
        let streak @ Streak { error, rows, .. } = self.longest()?;
        let has_worked = self.last_success.is_some();
        // With nothing left to spare, the rows have simply failed.
        if remaining == 0 && (has_worked || !error.hits_every_call()) {
            return None;
        }
        // The task works and only the model's answers to these rows were at fault.
        let is_about_rows =
            has_worked && !error.hits_every_call() && !is_service_failure(error) && !error.suggests_outage();
        let allowed = if is_about_rows { usize::MAX } else { self.limit_of(streak).saturating_mul(GROWTH) };
        // To fail again on any one of them is enough.
        for &(index, key) in rows.iter().take(LONG_STREAK) {
            key.into_iter().for_each(|key| store(index, key.with([MARK]), &allowed.to_string()));
        }
        if error.hits_every_call() {
            return Some(error.clone());
        }
        let message = format!(
            "{} items in a row failed alike. Fix the cause, or if only these items are bad, run again with a runId, which goes further each time. The first failure: {error}",
            rows.len()
        );
        Some(Error { message, ..error.clone() })
    }
}

fn is_service_failure(error: &Error) -> bool {
    matches!(error.code, Code::GuardrailFailed | Code::KnowledgeFailed | Code::MemoryFailed)
}

/// A row that is turned away before any call costs nothing, and an outage has its own rules.
fn counts(error: &Error, made_request: bool) -> bool {
    let was_paid_for = made_request && !error.suggests_outage();
    (was_paid_for || error.hits_every_call() || is_service_failure(error))
        && !error.code.is_interruption()
        && error.code != Code::CallsSuggested
        && !stops_at_once(error)
}

/// A handler's failure, as that of the agent or team whose error it threw.
fn inner_that_counts(error: &Error, made_request: bool) -> Option<Error> {
    // A handler may make its options and prompts from its row, so a bad one says nothing of the next.
    let (code, status) = error.inner.filter(|&(code, _)| code != Code::InvalidOption)?;
    let inner = Error { code, status, ..error.clone() };
    // An outage is not waited out, since to run a handler again would repeat its side effects.
    (counts(&inner, made_request) || inner.suggests_outage() || code == Code::MissingApiKey).then_some(inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fail(streaks: &mut Streaks, rows: std::ops::Range<usize>, code: Code) {
        rows.for_each(|row| streaks.fail(row, None, &Error::new(code, ""), None));
    }

    #[test]
    fn a_success_ends_a_streak_only_up_to_its_own_row() {
        let mut streaks = Streaks::default();
        fail(&mut streaks, 10..10 + LONG_STREAK, Code::InvalidOutput);
        streaks.succeed(9);
        assert!(streaks.is_too_long());
        streaks.succeed(11);
        assert!(!streaks.is_too_long());
    }

    #[test]
    fn a_success_far_ahead_does_not_end_a_streak() {
        let mut streaks = Streaks::new(16);
        fail(&mut streaks, 0..LONG_STREAK, Code::InvalidOutput);
        streaks.succeed(LONG_STREAK + 16);
        assert!(streaks.is_too_long());
        streaks.succeed(LONG_STREAK + 15);
        assert!(!streaks.is_too_long());
    }

    #[test]
    fn failures_of_another_kind_do_not_hide_a_streak() {
        let mut streaks = Streaks::default();
        for row in 0..LONG_STREAK {
            assert!(!streaks.is_too_long());
            fail(&mut streaks, 2 * row..2 * row + 1, Code::Truncated);
            fail(&mut streaks, 2 * row + 1..2 * row + 2, Code::InvalidOutput);
        }
        assert!(streaks.is_too_long());
    }
}
