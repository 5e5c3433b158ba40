//! Reads the items of a loop from a file: CSV, TSV, JSON Lines, or text with an item a line.
//!
//! `blocks` of bytes become `lines`, and lines become `json` values or `delimited` records, split as `sniff`
//! judges. `records` from any source form a `table`, whose `header` is found in a `sample` of them.
//! `docs/reference/files.md` states the rules.

mod blocks;
mod columns;
mod delimited;
pub mod encoding;
pub mod formulas;
mod header;
mod json;
mod lines;
mod mac_roman;
mod oddities;
mod records;
mod row;
mod sample;
mod sniff;
mod table;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use self::blocks::Blocks;
pub use self::blocks::Snapshot;
pub use self::columns::same_name;
use self::json::JsonLines;
pub use self::json::text as json_text;
use self::lines::Lines;
pub use self::records::MOST_COLUMNS;
pub use self::row::Row;
use crate::core::error::{Code, Error, Result, excerpt};

/// What a task says about its file.
#[derive(Clone, Default)]
pub struct Layout {
    pub header: Option<bool>,
    pub separator: Option<u8>,
    /// A WHATWG label.
    pub encoding: Option<String>,
    /// The run wrote it, so cells that look like formulas have an apostrophe which is not theirs.
    pub is_guarded: bool,
    /// Slots that only a column can fill.
    pub required: Vec<String>,
    /// Slots that a run variable can fill too. A column of that name wins.
    pub optional: Vec<String>,
}

/// The rows of a file in one format.
trait Format: Send {
    fn next_row(&mut self) -> Result<Option<Row>, Fault>;

    /// The reading taken, where it rests on a guess, and any rows read so far that may not be data.
    fn notices(&self) -> Vec<String>;
}

/// The one place where a format is chosen.
fn open_format(path: &Path, file: Blocks, layout: &Layout) -> Result<Box<dyn Format>, Fault> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut lines = Lines::open(Box::new(file), layout.encoding.as_deref())?;
    Ok(if JsonLines::recognise(&mut lines, &extension, layout)? {
        Box::new(JsonLines { lines, required: layout.required.clone() })
    } else {
        Box::new(sniff::open_table(lines, &extension, layout)?)
    })
}

pub struct Reader {
    path: String,
    file: Blocks,
    format: Box<dyn Format>,
}

impl Reader {
    /// It gives only what `snapshot` holds, or fills that if it is new.
    pub fn open(path: &str, snapshot: Arc<Snapshot>, layout: &Layout) -> Result<Self> {
        Self::start(path, Blocks::open(path, snapshot).map_err(|fault| fault.in_file(path))?, layout)
    }

    /// Goes back to the first row of the same file, even if its path has been given to another.
    pub fn restart(self, layout: &Layout) -> Result<Self> {
        Self::start(&self.path, self.file, layout)
    }

    fn start(path: &str, file: Blocks, layout: &Layout) -> Result<Self> {
        let format = open_format(path.as_ref(), file.clone(), layout).map_err(|fault| fault.in_file(path))?;
        Ok(Self { path: path.to_owned(), file, format })
    }

    /// What the user should know of how the file has been read.
    pub fn notice(&self) -> Option<String> {
        let mut parts = self.format.notices();
        if self.file.has_grown() {
            parts.push("It has grown since this run first read it, and the new rows are left out.".into());
        }
        (!parts.is_empty()).then(|| format!("File \"{}\": {}", excerpt(&self.path), parts.join(" ")))
    }

    pub fn next_row(&mut self) -> Result<Option<Row>> {
        self.format.next_row().map_err(|fault| fault.in_file(&self.path))
    }
}

/// What is wrong with a file, before its name is added.
#[derive(Debug)]
pub struct Fault {
    line: Option<u64>,
    message: String,
}

impl Fault {
    fn new(message: impl Display) -> Self {
        Self { line: None, message: message.to_string() }
    }

    fn at(line: u64, message: impl Display) -> Self {
        Self { line: Some(line), message: message.to_string() }
    }

    fn in_file(self, path: &str) -> Error {
        let line = self.line.map(|line| format!(", line {line}")).unwrap_or_default();
        Error::new(Code::BadFile, self.message).within(format!("File \"{}\"{line}", excerpt(path)))
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::new(format!("It cannot be read: {error}."))
    }
}
