//! Reads the items of a loop from a file: CSV, TSV, JSON, a workbook, or text with an item a line.
//!
//! `blocks` of bytes become `lines`, and lines become `json` values or `delimited` records, split as `sniff`
//! judges. `records` from those or from a `workbook` form a `table`, whose `header` is found in a `sample`.
//! `docs/reference/files.md` states the rules.

mod blocks;
mod columns;
mod delimited;
pub mod encoding;
pub mod formulas;
mod gzip;
mod header;
mod json;
mod json_array;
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
mod text;
mod workbook;

use std::fmt::Display;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

pub use self::blocks::Snapshot;
use self::blocks::{Blocks, Bytes, Source};
pub use self::columns::same_name;
use self::gzip::Gzip;
use self::json::JsonLines;
pub use self::json::text as json_text;
use self::json_array::JsonArray;
use self::lines::Lines;
pub use self::records::MOST_COLUMNS;
pub use self::row::Row;
pub use self::text::read_text;
pub use self::workbook::SheetOption;
use crate::core::error::{Code, Error, Result, excerpt};

/// What a task says about its file.
#[derive(Clone, Default)]
pub struct Layout {
    pub header: Option<bool>,
    pub separator: Option<u8>,
    /// A WHATWG label.
    pub encoding: Option<String>,
    pub sheet: Option<SheetOption>,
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

    /// Goes back to the first row.
    fn restart(&mut self) -> Result<(), Fault>;

    /// The reading taken, where it rests on a guess, and any rows read so far that may not be data.
    fn notices(&self) -> Vec<String>;
}

/// The one place where a format is chosen. With a workbook comes the place of the sheet that is read.
fn open_format(
    path: &Path,
    file: &Blocks,
    layout: &Layout,
) -> Result<(Box<dyn Format>, Option<usize>), Fault> {
    let mut head = Vec::new();
    Bytes::new(file).take(8).read_to_end(&mut head)?;
    if let Some((table, sheet)) = workbook::open(file, &head, layout)? {
        return Ok((Box::new(table), Some(sheet)));
    }
    let extension_of = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut extension = extension_of(path);
    if matches!(extension.as_str(), "gz" | "gzip") {
        extension = extension_of(&path.with_extension(""));
    }
    let source: Box<dyn Source> = match head.starts_with(gzip::SIGNATURE) {
        true => Box::new(Gzip::new(file.clone())),
        false => Box::new(file.clone()),
    };
    let mut lines = Lines::open(source, layout.encoding.as_deref())?;
    if workbook::EXTENSIONS.contains(&extension.as_str()) {
        workbook::check_is_plain_text(&mut lines)?;
        extension = "csv".into();
    }
    if layout.sheet.is_some() {
        return Err(Fault::new("It is text and not a workbook, so it has no `sheet`. Remove the option."));
    }
    let format: Box<dyn Format> = match json::recognise(&mut lines, &extension, layout)? {
        Some(json::Kind::Array) => Box::new(JsonArray::new(lines, layout)),
        Some(json::Kind::Lines) => Box::new(JsonLines { lines, required: layout.required.clone() }),
        None => Box::new(sniff::open_table(lines, &extension, layout)?),
    };
    Ok((format, None))
}

pub struct Reader {
    path: String,
    file: Blocks,
    format: Box<dyn Format>,
    /// In a workbook, the place of the sheet that is read.
    pub sheet: Option<usize>,
}

impl Reader {
    /// It gives only what `snapshot` holds, or fills that if it is new.
    pub fn open(path: &str, snapshot: Arc<Snapshot>, layout: &Layout) -> Result<Self> {
        let file = Blocks::open(path, snapshot).map_err(|fault| fault.in_file(path))?;
        let (format, sheet) =
            open_format(path.as_ref(), &file, layout).map_err(|fault| fault.of(&file, path))?;
        Ok(Self { path: path.to_owned(), file, format, sheet })
    }

    /// Goes back to the first row of the same file, even if its path has been given to another.
    pub fn restart(mut self) -> Result<Self> {
        self.format.restart().map_err(|fault| fault.of(&self.file, &self.path))?;
        Ok(self)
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
        self.format.next_row().map_err(|fault| fault.of(&self.file, &self.path))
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

    /// A change to the file explains any other fault.
    fn of(self, file: &Blocks, path: &str) -> Error {
        file.check_unchanged().err().unwrap_or(self).in_file(path)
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
