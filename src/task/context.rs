//! The earlier results that a task is shown.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::rc::Rc;

#[derive(Clone)]
pub enum Output {
    Text(Rc<str>),
    Items(Rc<ItemOutputs>),
}

/// What a loop gave.
pub struct ItemOutputs {
    pub source: SourceId,
    /// In input order, with `None` for an item that failed.
    pub outputs: Vec<Option<Rc<str>>>,
    /// Made only if some task is shown them all.
    pub joined: OnceCell<String>,
}

/// Equal for two loops over the same items.
#[derive(Clone, PartialEq)]
pub enum SourceId {
    List(u32),
    File(PathBuf),
}

const BETWEEN_ITEMS: &str = "\n\n";

impl Output {
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Items(items) => {
                items.joined.get_or_init(|| items.texts().collect::<Vec<_>>().join(BETWEEN_ITEMS))
            }
        }
    }

    /// About how long the text is, without making it.
    pub fn size(&self) -> usize {
        match self {
            Self::Items(items) if items.joined.get().is_none() => {
                items.texts().map(|text| text.len() + BETWEEN_ITEMS.len()).sum()
            }
            _ => self.text().len(),
        }
    }
}

impl ItemOutputs {
    fn texts(&self) -> impl Iterator<Item = &str> {
        self.outputs.iter().flatten().map(|text| &**text)
    }
}

#[derive(Clone)]
pub struct Earlier<'a> {
    pub visit: usize,
    pub name: &'a str,
    pub output: Output,
}

#[derive(Clone, Default)]
pub struct Context<'a> {
    pub earlier: Vec<Earlier<'a>>,
    /// Which of them is the result of the task just before.
    pub previous: Option<usize>,
    /// That task was a loop over the same items, and only this item's partner is shown.
    pub previous_is_partner: bool,
}

impl Context<'_> {
    pub fn previous_text(&self) -> &str {
        let previous = self.earlier.iter().rfind(|earlier| Some(earlier.visit) == self.previous);
        previous.map_or("", |earlier| earlier.output.text())
    }
}
