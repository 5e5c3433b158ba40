//! An agent: instructions, a model and tools, asked until the answer is acceptable.

mod ask;
mod cache;
pub mod chat;
mod definition;
mod member;
pub mod recall;
mod request;
pub mod retry;
pub mod tools;

use std::cell::Cell;
use std::rc::Rc;

pub use self::ask::Ask;
pub use self::definition::{Agent, PREVIOUS_RESULT};
pub use self::member::Member;
pub use self::request::Echo;
use crate::host::{Host, Usage};

/// What all the calls of one run share.
pub struct Scope {
    pub host: Rc<dyn Host>,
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
}

impl Scope {
    pub fn new(host: Rc<dyn Host>) -> Self {
        Self { host, usage: Cell::default() }
    }

    pub fn usage(&self) -> Usage {
        self.usage.get()
    }

    fn spend(&self, tally: &mut Tally, usage: Usage) {
        tally.usage = tally.usage + usage;
        self.usage.set(self.usage.get() + usage);
    }
}
