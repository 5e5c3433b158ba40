//! An agent's accepted answers, by request. Identical requests in flight share one call.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use lru::LruCache;
use sha2::{Digest, Sha256};

use super::retry::Retry;
use crate::core::background;
use crate::core::error::{Error, Result};
use crate::core::page::Sources;
use crate::host::Host;
use crate::output::{Accepted, Expects, Origin};

const MOST_ANSWERS: usize = 10_000;
const MOST_BYTES: usize = 64 << 20;

pub type Key = [u8; 32];

pub fn key(endpoint: &str, body: &[u8]) -> Key {
    Sha256::new().chain_update(endpoint).chain_update([0]).chain_update(body).finalize().into()
}

pub struct Cache(RefCell<State>);

/// An answer, its sources, and when it was made.
type Kept = (Rc<str>, Sources, Instant);

#[derive(Default)]
struct State {
    /// Made on first use, since most agents never cache.
    answers: Option<LruCache<Key, Kept>>,
    lifetime: Option<Duration>,
    bytes: usize,
    in_flight: HashMap<Key, Vec<oneshot::Sender<Shared>>>,
}

/// What a provider made of a request. A caller's own verdict, such as a guardrail's or a budget's, is no part of it.
#[derive(Clone)]
pub enum Shared {
    Accepted(Rc<str>, Sources),
    /// The caller's checks refused it. Only those who were waiting are offered it.
    Rejected(Rc<str>, Sources),
    Failed {
        error: Error,
        attempts: u32,
    },
}

pub enum Cached<'a> {
    Answer(Accepted, Sources),
    /// With no claim, the cached answer failed this caller's checks, and stays for the others.
    Ask(Option<Claim<'a>>),
}

enum Lookup<'a> {
    Hit(Shared),
    Miss(Claim<'a>),
}

/// The duty to make a call that others may be waiting for. Dropping it passes the duty on.
pub struct Claim<'a> {
    cache: &'a Cache,
    key: Key,
}

impl Cache {
    pub fn new(lifetime: Option<Duration>) -> Self {
        Self(RefCell::new(State { lifetime, ..State::default() }))
    }

    /// Requests in flight go on, and their answers are kept.
    pub fn clear(&self) {
        let mut state = self.0.borrow_mut();
        (state.answers, state.bytes) = (None, 0);
    }

    /// Two tasks can send the same request, and still differ in their checks and in their `attempts`.
    pub async fn answer(
        &self,
        key: Key,
        host: &dyn Host,
        expects: Expects<'_>,
        attempts: u32,
    ) -> Result<Cached<'_>> {
        let (text, sources, origin) = loop {
            match self.look_up(key).await {
                Lookup::Miss(claim) => return Ok(Cached::Ask(Some(claim))),
                Lookup::Hit(Shared::Accepted(text, sources)) => {
                    break (text, sources, Origin::HandlerOrCache);
                }
                Lookup::Hit(Shared::Rejected(text, sources)) => break (text, sources, Origin::Model),
                Lookup::Hit(Shared::Failed { error, attempts: made }) => {
                    if Retry::of(&error) == Retry::Never || made >= attempts || error.waited_out {
                        return Err(error);
                    }
                }
            }
        };
        match expects.accept(host, &text, origin, origin != Origin::Model).await {
            Err(error) if error.code.is_rejected_answer() => Ok(Cached::Ask(None)),
            verdict => verdict.map(|answer| Cached::Answer(answer, sources)),
        }
    }

    async fn look_up(&self, key: Key) -> Lookup<'_> {
        loop {
            let (sender, receiver) = oneshot::channel();
            {
                let mut state = self.0.borrow_mut();
                let lifetime = state.lifetime.unwrap_or(Duration::MAX);
                if let Some((answer, sources, stored)) =
                    state.answers.as_mut().and_then(|answers| answers.get(&key))
                    && stored.elapsed() < lifetime
                {
                    return Lookup::Hit(Shared::Accepted(answer.clone(), sources.clone()));
                }
                match state.in_flight.get_mut(&key) {
                    Some(waiting) => waiting.push(sender),
                    None => {
                        state.in_flight.insert(key, Vec::new());
                        return Lookup::Miss(Claim { cache: self, key });
                    }
                }
            }
            if let Ok(shared) = background::wait(receiver).await {
                return Lookup::Hit(shared);
            }
        }
    }
}

impl Claim<'_> {
    pub fn settle(self, shared: Shared) {
        let mut state = self.cache.0.borrow_mut();
        for waiting in state.in_flight.remove(&self.key).into_iter().flatten() {
            let _ = waiting.send(shared.clone());
        }
        if let Shared::Accepted(answer, sources) = shared {
            state.store(self.key, answer, sources);
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.cache.0.borrow_mut().in_flight.remove(&self.key);
    }
}

impl State {
    fn store(&mut self, key: Key, answer: Rc<str>, sources: Sources) {
        let answers = self.answers.get_or_insert_with(LruCache::unbounded);
        self.bytes += size(&answer, &sources);
        self.bytes -= answers
            .put(key, (answer, sources, Instant::now()))
            .map_or(0, |(expired, sources, _)| size(&expired, &sources));
        while (answers.len() > MOST_ANSWERS || self.bytes > MOST_BYTES)
            && let Some((_, (oldest, sources, _))) = answers.pop_lru()
        {
            self.bytes -= size(&oldest, &sources);
        }
    }
}

fn size(answer: &str, sources: &Sources) -> usize {
    let pages = sources.iter().flat_map(|pages| pages.iter());
    answer.len() + pages.map(|page| page.url.len() + page.title.len()).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn the_least_recently_used_answer_goes_first() {
        let cache = Cache::new(None);
        let is_hit = |n: usize| match cache.look_up(key("", &n.to_le_bytes())).now_or_never().unwrap() {
            Lookup::Hit(_) => true,
            Lookup::Miss(claim) => {
                claim.settle(Shared::Accepted("answer".into(), None));
                false
            }
        };
        assert!(!(0..MOST_ANSWERS).any(is_hit));
        assert_eq!([0, MOST_ANSWERS, 0, 1].map(is_hit), [true, false, true, false]);
    }
}
