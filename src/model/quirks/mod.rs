//! What a model refuses in a request, known from its name or learnt from its server's refusal.
//!
//! To add one: a [`Quirk`], its rows in `table.rs`, and in `adapt.rs` when it applies and what it changes.

mod adapt;
mod schemas;
mod table;
mod token_limit;

use std::hash::{BuildHasher, Hash, RandomState};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use lru::LruCache;

pub use self::adapt::Original;
use self::schemas::RefusedSchemas;
pub use self::table::{claude_version, known, refused};
pub use self::token_limit::TokenLimit;
use super::Request;
use crate::core::lock;

/// How many models' lessons outlast their agents.
const MOST_REMEMBERED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(1023);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    NoTemperature,
    /// It takes a temperature of 1, and no other.
    FixedTemperature,
    /// The instructions go before the first user message.
    NoSystemMessage,
    /// Two messages in a row from one side are sent as one.
    RolesAlternate,
    NoStream,
    NoStreamOptions,
    /// The token limit is `max_completion_tokens`.
    CompletionTokens,
    /// Chat Completions does not serve it.
    NeedsResponses,
    ToolsNeedResponses,
    /// A tool's name starts with a letter or `_`.
    ToolNamesStartWithLetter,
    /// Reasoning is valid only after the very prompt that it followed, so finished exchanges go without it.
    BoundReasoning,
    /// No reasoning is sent back.
    NoReasoning,
    /// The same, for one request, whose reasoning the server cannot verify.
    StaleReasoning,
    /// The answer's schema goes in the instructions. This and the next are learnt for one schema at a time.
    SchemaRefused,
    /// Each tool's schema goes in its description.
    ToolSchemasRefused,
    /// It is told nothing about its prompt cache.
    NoBreakpoints,
    NoTopP,
    NoSeed,
    NoStop,
    /// It has only its default tier.
    NoServiceTiers,
    /// It has been seen to answer without a tool that it had to call. Nothing can be done but to say so.
    IgnoresToolChoice,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quirks(u32);

impl Quirks {
    pub fn has(self, quirk: Quirk) -> bool {
        self.0 & Self::from(quirk).0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl From<Quirk> for Quirks {
    fn from(quirk: Quirk) -> Self {
        Self(1 << quirk as u32)
    }
}

impl<T: Into<Self>> std::ops::BitOr<T> for Quirks {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

/// The quirks that one model is known to have.
#[derive(Default)]
pub struct Learnt {
    quirks: AtomicU32,
    refused: RefusedSchemas,
    /// The most tokens that it may be asked for, or 0 if that is not known.
    most_tokens: AtomicU64,
}

impl Learnt {
    /// That of all in the process who give the same `identity`, of which only a hash is kept.
    pub fn shared(identity: impl Hash) -> Arc<Self> {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        static ALL: LazyLock<Mutex<LruCache<u64, Arc<Learnt>>>> =
            LazyLock::new(|| Mutex::new(LruCache::new(MOST_REMEMBERED)));
        let mut all = lock(&ALL);
        all.get_or_insert(HASHER.hash_one(identity), Arc::default).clone()
    }

    /// Those that hold for `request`.
    pub fn get(&self, request: &Request) -> Quirks {
        let mut quirks = Quirks(self.quirks.load(Ordering::Relaxed));
        for quirk in schemas::QUIRKS {
            if quirks.has(quirk) && !self.refused.contains(quirk, request) {
                quirks.0 &= !Quirks::from(quirk).0;
            }
        }
        quirks
    }

    /// `request` was answered once it had been adapted to `quirks`.
    pub fn confirm(&self, quirks: Quirks, request: &Request) {
        for quirk in schemas::QUIRKS.into_iter().filter(|quirk| quirks.has(*quirk)) {
            self.refused.insert(quirk, request);
        }
        self.add(quirks);
    }

    pub fn add(&self, quirks: Quirks) {
        let lasting = quirks.0 & !Quirks::from(Quirk::StaleReasoning).0;
        if lasting != 0 {
            self.quirks.fetch_or(lasting, Ordering::Relaxed);
        }
    }
}
