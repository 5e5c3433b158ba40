//! Guesses whether a later request will begin with this one, from what an agent's conversations have done.
//! Writing to a provider's cache costs a quarter more and reading saves nine tenths, so one read in four pays.

use std::cell::{Cell, RefCell};
use std::hash::{DefaultHasher, Hash, Hasher};

use lru::LruCache;

use crate::model::{Request, Turn};

const MOST_CONVERSATIONS: usize = 1024;

#[derive(Default)]
pub struct FollowUps {
    /// By the rounds of tools before a reply: how many replies there were, and how many called tools.
    rounds: [Cell<(u64, u64)>; 4],
    /// How many turns each conversation had when last seen, by a hash of how it opens. Made on first use.
    conversations: RefCell<Option<LruCache<u64, usize>>>,
}

impl FollowUps {
    fn after(&self, rounds: u32) -> &Cell<(u64, u64)> {
        &self.rounds[(rounds as usize).min(self.rounds.len() - 1)]
    }

    pub fn note_reply(&self, rounds: u32, calls_tools: bool) {
        self.after(rounds).update(|(replies, calls)| (replies + 1, calls + u64::from(calls_tools)));
    }

    pub fn expects_calls(&self, rounds: u32) -> bool {
        let (replies, calls) = self.after(rounds).get();
        calls * 4 >= replies
    }

    /// Notes a chat's request, and says whether it goes on from an earlier one. A history that is cut to its
    /// latest turns does not.
    pub fn goes_on(&self, system: &str, turns: &[Turn]) -> bool {
        let Some(Turn::User { text, .. }) = turns.first() else { return false };
        let mut hasher = DefaultHasher::new();
        (system, text).hash(&mut hasher);
        let mut all = self.conversations.borrow_mut();
        let all = all.get_or_insert_with(LruCache::unbounded);
        if all.len() > MOST_CONVERSATIONS {
            all.pop_lru();
        }
        all.put(hasher.finish(), turns.len()).is_some_and(|before| before < turns.len())
    }
}

/// The places of the turns with which the requests of a conversation ended, the latest first.
pub fn request_ends(turns: &[Turn]) -> impl Iterator<Item = usize> {
    (0..turns.len()).rev().filter(|&at| !matches!(turns[at], Turn::Assistant { .. }))
}

/// Whether `request` has enough of its own, up to and with the turn `at`, for a breakpoint there.
pub fn is_worth_keeping(request: &Request, at: usize, least: usize) -> bool {
    request.size(at + 1) - request.shared_size() >= least
}
