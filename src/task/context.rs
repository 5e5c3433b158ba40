//! The earlier results that a task is shown.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::rc::Rc;

use super::Task;
use crate::core::error::{Code, Error, Result};
use crate::core::ids::{TaskId, TaskRunId};
use crate::core::key::Key;
use crate::core::sample::Picks;
use crate::io::sink::Target;
use crate::store::journal::Journal;

#[derive(Clone)]
pub enum Output {
    Text(Rc<str>),
    /// A team's last result, and a JSON object of all its results by step.
    Team(Rc<str>, Rc<str>),
    Items(Rc<ItemOutputs>),
    File(Rc<FileOutput>),
}

/// What a loop gave that keeps its results only in its output file.
pub struct FileOutput {
    pub task: String,
    pub target: Target,
    /// Stands for the results in the key of a later handler, which may read the file.
    pub digest: String,
}

/// What a loop gave.
pub struct ItemOutputs {
    pub source: SourceId,
    /// How many items the source has, before any `limit` or `sample`.
    pub available: usize,
    /// Which of them `outputs` are of.
    pub picks: Picks,
    /// In input order, with `None` for an item that failed.
    pub outputs: Vec<Option<Rc<str>>>,
    /// If its work is a team: for each of `outputs`, the results by step.
    pub fields: Vec<Option<Rc<str>>>,
    /// Made only if some task is shown them all.
    pub joined: OnceCell<String>,
}

/// Equal for two loops over the same items.
#[derive(Clone, PartialEq)]
pub enum SourceId {
    List(TaskRunId),
    File(PathBuf),
    /// A workbook, and the place of a sheet in it.
    Sheet(PathBuf, usize),
    /// Digests of the globs, and of the paths that they matched.
    Files {
        globs: Key,
        paths: Key,
    },
}

const BETWEEN_ITEMS: &str = "\n\n";

impl Output {
    pub fn new(text: Rc<str>, fields: Option<Rc<str>>) -> Self {
        match fields {
            Some(fields) => Self::Team(text, fields),
            None => Self::Text(text),
        }
    }

    /// What a later handler sees as its `raw`.
    pub fn shared_text(&self) -> Rc<str> {
        match self {
            Self::Text(text) | Self::Team(text, _) => text.clone(),
            Self::File(filed) => filed.target.given.as_str().into(),
            Self::Items(_) => self.text().into(),
        }
    }

    /// The text in which its fields are, if that is JSON.
    pub fn fields(&self) -> &str {
        if let Self::Team(_, fields) = self { fields } else { self.text() }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) | Self::Team(text, _) => text,
            Self::File(filed) => &filed.digest,
            Self::Items(items) => {
                items.joined.get_or_init(|| items.texts().collect::<Vec<_>>().join(BETWEEN_ITEMS))
            }
        }
    }

    /// How long the text is, without making it.
    pub fn size(&self) -> usize {
        match self {
            Self::Items(items) if items.joined.get().is_none() => {
                let size: usize = items.texts().map(|text| text.len() + BETWEEN_ITEMS.len()).sum();
                size.saturating_sub(BETWEEN_ITEMS.len())
            }
            _ => self.text().len(),
        }
    }
}

impl ItemOutputs {
    /// `None` if it failed.
    pub fn item(&self, place: usize) -> Option<Output> {
        Some(Output::new(self.outputs[place].clone()?, self.fields.get(place).cloned().flatten()))
    }

    /// Where in `outputs` the source's item at `index` is, if the loop ran it.
    pub fn place_of(&self, index: usize) -> Option<usize> {
        self.picks.place_of(index).filter(|&place| place < self.outputs.len())
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.outputs.iter().flatten().map(|text| &**text)
    }
}

#[derive(Clone)]
pub struct Earlier {
    pub task_run: TaskRunId,
    pub task: TaskId,
    pub name: Rc<str>,
    pub output: Output,
    /// It is a loop over the same items, of which only this item's own output is shown.
    pub is_partner: bool,
    /// It may fill a slot, but gets no section of its own.
    pub only_if_quoted: bool,
    /// Of an `output` that is not the one which the journal knows for this task run.
    pub known_digest: Option<Key>,
}

impl Earlier {
    pub fn new(task_run: TaskRunId, task: &Task, output: Output) -> Self {
        Self {
            task_run,
            task: task.id,
            name: task.own_name.clone(),
            output,
            is_partner: false,
            only_if_quoted: false,
            known_digest: None,
        }
    }

    pub fn digest(&self, journal: &Journal) -> Key {
        let digest = || Key::ROOT.with([self.output.text()]);
        self.known_digest.unwrap_or_else(|| {
            if self.is_partner { digest() } else { journal.digest_of(Some(self.task_run), digest) }
        })
    }
}

#[derive(Clone, Default)]
pub struct Context {
    pub earlier: Vec<Earlier>,
    /// Which of them is the result of the task just before.
    pub previous: Option<TaskRunId>,
}

impl Context {
    /// For a step with none before it, which is shown what the `outer` task would be.
    pub fn follow(&mut self, outer: Option<&Self>) {
        if let Some(outer) = outer {
            self.earlier.splice(..0, outer.earlier.iter().cloned());
            self.previous = outer.previous;
        }
    }

    /// Fails if a prompt would lack results that it should show.
    pub fn check_kept(&self) -> Result<()> {
        for earlier in &self.earlier {
            let Output::File(filed) = &earlier.output else { continue };
            let message = format!(
                "It would be shown the results of \"{}\", which has keepResults: false. Read them from \"{}\", with inputFile or in a handler.",
                filed.task, filed.target.given
            );
            return Err(Error::new(Code::ResultsNotKept, message));
        }
        Ok(())
    }

    pub fn previous_is_partner(&self) -> bool {
        self.earlier.iter().any(|earlier| earlier.is_partner && Some(earlier.task_run) == self.previous)
    }

    pub fn previous_text(&self) -> &str {
        let previous = self.earlier.iter().rfind(|earlier| Some(earlier.task_run) == self.previous);
        previous.map_or("", |earlier| earlier.output.text())
    }
}
