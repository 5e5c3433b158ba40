//! An agent: instructions, a model and tools, asked until the answer is acceptable.

pub mod approval;
mod ask;
pub mod budget;
mod cache;
pub mod chat;
mod definition;
mod member;
pub mod recall;
mod replay;
mod request;
pub mod retry;
pub mod tools;

use std::cell::Cell;
use std::rc::Rc;

use self::approval::{Checkpoint, Decisions};
pub use self::ask::Ask;
use self::budget::Budget;
pub use self::definition::{Agent, PREVIOUS_RESULT};
pub use self::member::Member;
pub use self::request::Echo;
use crate::host::{Host, Usage};
use crate::store::journal::Journal;

/// What all the calls of one run share.
pub struct Scope {
    pub host: Rc<dyn Host>,
    pub budget: Option<Box<Budget>>,
    pub journal: Option<Box<Journal>>,
    pub decisions: Decisions,
    usage: Cell<Usage>,
}

/// What an answer cost, whether or not one came.
#[derive(Default)]
pub struct Tally {
    pub attempts: u32,
    pub cached: bool,
    pub usage: Usage,
    /// The agent that took over, if one did.
    pub handed_to: Option<String>,
    /// Where the turns and tool results on the way to it are stored.
    pub checkpoint: Option<Checkpoint>,
}

impl Scope {
    pub fn new(host: Rc<dyn Host>) -> Self {
        Self { host, budget: None, journal: None, decisions: Decisions::default(), usage: Cell::default() }
    }

    pub fn usage(&self) -> Usage {
        self.usage.get()
    }

    fn spend(&self, tally: &mut Tally, usage: Usage) {
        tally.usage = tally.usage + usage;
        self.usage.set(self.usage.get() + usage);
    }
}
