//! An agent's conversations, each kept whole, and how much of one a request carries.

pub mod summary;
pub mod window;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use self::window::Trimmed;
use super::chat;
use crate::model::Turn;

#[derive(Default)]
pub struct Conversation {
    pub turns: Vec<Turn>,
    pub trimmed: Rc<RefCell<Trimmed>>,
}

/// The agent's own conversation, under no id, and that of each session. The host says when to drop one.
#[derive(Default)]
pub struct Conversations(RefCell<HashMap<Option<String>, Rc<RefCell<Conversation>>>>);

impl Conversations {
    pub fn open(&self, session: Option<String>) -> Rc<RefCell<Conversation>> {
        self.0.borrow_mut().entry(session).or_default().clone()
    }

    pub fn read<T>(&self, session: &Option<String>, read: impl FnOnce(&[Turn]) -> T) -> T {
        match self.0.borrow().get(session) {
            Some(conversation) => read(&conversation.borrow().turns),
            None => read(&[]),
        }
    }

    pub fn adopt(&self, session: Option<String>, stored: Vec<Turn>) {
        let conversation = self.open(session);
        if stored.is_empty() {
            conversation.take();
        } else {
            chat::adopt(&mut conversation.borrow_mut().turns, stored);
        }
    }

    pub fn forget(&self, session: String) {
        self.0.borrow_mut().remove(&Some(session));
    }
}
