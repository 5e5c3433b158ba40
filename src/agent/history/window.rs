//! Chooses the newest turns that fit a model's window. `layers/window.rs` sends them.
//!
//! Sizes are estimates, at four bytes to a token. A conversation's `density` turns them into the server's tokens.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;

use crate::core::key::Key;
use crate::model::Turn;

pub const BYTES_PER_TOKEN: usize = 4;
/// What a chat template puts around a turn.
const TOKENS_PER_TURN: usize = 4;
/// A shorter request says more about the template than about the text.
const FEWEST_MEASURED: usize = 256;

/// An agent's options, and what its requests have shown of its model's window.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct HistoryWindow {
    max_tokens: Option<usize>,
    summarize: Option<bool>,
    /// The tokens that a request is kept within, once one has been too long.
    #[serde(skip)]
    #[cfg_attr(test, ts(skip))]
    limit: Cell<Option<f64>>,
    #[serde(skip)]
    #[cfg_attr(test, ts(skip))]
    longest_answered: Cell<f64>,
}

impl HistoryWindow {
    pub fn summarizes(&self) -> bool {
        self.summarize == Some(true)
    }

    /// The room for history beside the `rest` of a request, if it has a bound.
    pub fn room(&self, rest: usize, density: f64) -> Option<usize> {
        let learnt = self.limit.get().map(|limit| ((limit / density) as usize).saturating_sub(rest));
        learnt.into_iter().chain(self.max_tokens.map(|most| (most as f64 / density) as usize)).min()
    }

    pub fn has_answered(&self, tokens: f64) -> bool {
        tokens <= self.longest_answered.get()
    }

    pub fn note_answered(&self, tokens: f64) {
        self.longest_answered.update(|longest| longest.max(tokens));
        // The answer needs room too.
        self.limit.update(|limit| limit.map(|limit| limit.max(self.longest_answered.get() * 7.0 / 8.0)));
    }

    /// A request of `refused` tokens was too long, and one kept within `limit` was not. If a longer one has been
    /// answered, the estimate was wrong for that conversation, which is no reason to shorten the others.
    /// Says whether this is the first that is known of the window.
    pub fn learn(&self, refused: f64, limit: f64) -> bool {
        let is_first = !self.has_answered(refused) && self.limit.replace(Some(limit)).is_none();
        self.note_answered(0.0);
        is_first
    }
}

/// Where a conversation's requests begin. It stays put for several turns, so that providers can cache them.
#[derive(Clone, Default)]
pub struct Trimmed {
    /// How many exchanges are left out, and a digest of the last of them.
    cut: Option<(usize, Key)>,
    /// Stands for those exchanges.
    summary: Option<Rc<str>>,
    density: Option<f64>,
    /// The same for each agent that it has been handed to, by name, since each has a window of its own.
    targets: BTreeMap<String, Self>,
}

impl Trimmed {
    pub fn of_target(&self, name: &str) -> Self {
        self.targets.get(name).cloned().unwrap_or_default()
    }

    pub fn keep_for_target(&mut self, name: &str, trimmed: Self) {
        self.targets.insert(name.into(), trimmed);
    }

    pub fn density(&self) -> f64 {
        self.density.unwrap_or(1.0)
    }

    /// Takes the server's count of a request, if it is credible, and says whether it was.
    pub fn measure(&mut self, estimate: usize, counted: u64) -> bool {
        let density = counted as f64 / estimate as f64;
        let is_credible = estimate >= FEWEST_MEASURED && (0.5..=4.5).contains(&density);
        if is_credible {
            self.density = Some(density);
        }
        is_credible
    }

    /// How many of `exchanges` to leave out, and their summary. A history that is read from a database loses
    /// its oldest turns, so the cut may have moved up. One that has been replaced has no cut.
    pub fn find(&self, exchanges: &[&[Turn]]) -> (usize, Option<Rc<str>>) {
        let found = self.cut.and_then(|(count, last)| {
            exchanges[..count.min(exchanges.len())].iter().rposition(|exchange| digest(exchange) == last)
        });
        found.map_or((0, None), |at| (at + 1, self.summary.clone()))
    }

    pub fn keep(&mut self, left_out: &[&[Turn]], summary: Option<Rc<str>>) {
        self.cut = left_out.last().map(|last| (left_out.len(), digest(last)));
        self.summary = summary;
    }
}

/// Of the texts that a database would store.
fn digest(exchange: &[Turn]) -> Key {
    Key::ROOT.with(exchange.iter().filter_map(|turn| match turn {
        Turn::User { text, .. } => Some(&**text),
        Turn::Assistant { text, calls, .. } if calls.is_empty() => Some(&**text),
        _ => None,
    }))
}

/// The history with which a chat's requests begin.
pub struct History {
    turns: usize,
    /// The text of its first turn.
    opening: Rc<str>,
    pub trimmed: Rc<RefCell<Trimmed>>,
    /// It goes to another model than the agent's.
    pub is_lent: bool,
}

impl History {
    pub fn new(turns: &[Turn], trimmed: Rc<RefCell<Trimmed>>) -> Option<Rc<Self>> {
        Some(Rc::new(Self { turns: turns.len(), opening: opening(turns)?.clone(), trimmed, is_lent: false }))
    }

    /// For a critic or a planner with a window of its own, which must not move the conversation's cut.
    pub fn lend(&self) -> Rc<Self> {
        let trimmed = Rc::new(RefCell::clone(&self.trimmed));
        Rc::new(Self { turns: self.turns, opening: self.opening.clone(), trimmed, is_lent: true })
    }

    /// The history and the rest of `turns`, unless they are those of another request on the way to the answer.
    pub fn split<'a>(&self, turns: &'a [Turn]) -> Option<(&'a [Turn], &'a [Turn])> {
        let is_own = turns.len() > self.turns && Rc::ptr_eq(opening(turns)?, &self.opening);
        is_own.then(|| turns.split_at(self.turns))
    }
}

fn opening(turns: &[Turn]) -> Option<&Rc<str>> {
    match turns.first()? {
        Turn::User { text, .. } | Turn::Assistant { text, .. } => Some(text),
        Turn::Tool { .. } => None,
    }
}

/// Each is a question with its tool calls, their results and its answer. They are left out only whole.
pub fn exchanges(history: &[Turn]) -> Vec<&[Turn]> {
    let is_user = |turn: &Turn| matches!(turn, Turn::User { .. });
    history.chunk_by(|before, turn| is_user(before) || !is_user(turn)).collect()
}

pub fn tokens(turns: &[Turn]) -> usize {
    turns.iter().map(|turn| turn.size().div_ceil(BYTES_PER_TOKEN) + TOKENS_PER_TURN).sum()
}

/// How many of the exchanges with these `sizes` to leave out, so that the rest fill `room` but for a share that
/// later turns can grow into. The newest stays if it fits at all.
pub fn cut(sizes: &[usize], room: usize) -> usize {
    let mut used = 0;
    let kept = sizes.iter().rev().enumerate().take_while(|&(at, size)| {
        used += size;
        used <= if at == 0 { room } else { room - room / 4 }
    });
    sizes.len() - kept.count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::ToolCall;

    #[test]
    fn a_tool_call_stays_with_its_result_and_its_question() {
        let call =
            Turn::Assistant { text: "".into(), calls: vec![ToolCall::default()], raw: None, findings: None };
        let [user, answer] = [Turn::user("q"), Turn::assistant("a")];
        let result = Turn::Tool { results: Vec::new() };
        let turns = [user.clone(), call, result, answer.clone(), user.clone(), user, answer];
        assert_eq!(exchanges(&turns).iter().map(|one| one.len()).collect::<Vec<_>>(), [4, 3]);
    }

    #[test]
    fn the_cut_is_found_when_older_turns_have_gone_and_not_in_another_history() {
        let turns: Vec<_> =
            "abcd".chars().flat_map(|c| [Turn::user(c.to_string()), Turn::assistant("")]).collect();
        let (all, mut trimmed) = (exchanges(&turns), Trimmed::default());
        trimmed.keep(&all[..3], Some("abc".into()));
        assert_eq!([0, 2, 3].map(|gone| trimmed.find(&all[gone..]).0), [3, 1, 0]);
        assert_eq!(trimmed.find(&all[3..]).1, None);
    }

    #[test]
    fn a_refusal_below_what_has_been_answered_teaches_nothing() {
        let window = HistoryWindow::default();
        window.note_answered(4000.0);
        assert!(!window.learn(900.0, 600.0));
        assert_eq!(window.room(100, 1.0), None);
        assert!(window.learn(4200.0, 2800.0));
        assert_eq!([window.room(100, 1.0), window.room(100, 2.0)], [Some(3400), Some(1650)]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_kept_fits_and_one_more_would_leave_no_room_to_grow(
            sizes in prop::collection::vec(1..300usize, 0..30),
            room in 0..2000usize,
        ) {
            let at = cut(&sizes, room);
            prop_assert!(sizes[at..].iter().sum::<usize>() <= room);
            prop_assert!(at == 0 || sizes[at - 1..].iter().sum::<usize>() > room - room / 4);
        }
    }
}
