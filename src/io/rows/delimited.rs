//! Splits lines into cells.
//!
//! The `csv` crate never reports bad quoting: it lets an unclosed quote swallow the rows after it,
//! and drops the quotes of `"Great" product`. Here the first is an error and the second is kept.

use super::Fault;
use super::lines::{LARGEST_ROW, Lines};
use super::records::{MOST_COLUMNS, Record, Records};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Each line is a value, as written.
    Verbatim,
    /// One column, whose values may be quoted.
    Single,
    /// `padded` files are typed as `a, b`, so the spaces around a cell are not part of it.
    Separated { separator: u8, padded: bool },
}

impl Dialect {
    fn separator(self) -> Option<u8> {
        match self {
            Self::Separated { separator, .. } => Some(separator),
            Self::Verbatim | Self::Single => None,
        }
    }
}

pub struct Delimited {
    pub lines: Lines,
    pub dialect: Dialect,
}

impl Records for Delimited {
    fn restart_after(&mut self, number: u64) -> Result<(), Fault> {
        self.lines.restart_after(number)
    }

    fn line(&self) -> u64 {
        self.lines.number()
    }

    fn read(&mut self, record: &mut Record) -> Result<bool, Fault> {
        let Some((number, line)) = self.lines.next()? else { return Ok(false) };
        record.cells.clear();
        (record.first_line, record.last_line, record.quoted, record.spaced) = (number, number, false, 0);
        let mut open = record.split(line, self.dialect)?;
        while open {
            let (number, line) = self.lines.next()?.ok_or_else(|| record.bad_quote("is never closed"))?;
            record.last_line = number;
            open = record.resume(line, self.dialect)?;
            if record.cells.bytes() > LARGEST_ROW {
                let limit = LARGEST_ROW >> 20;
                return Err(record.bad_quote(&format!("is not closed within the limit of {limit} MiB a row")));
            }
        }
        Ok(true)
    }

    fn separator(&self) -> Option<u8> {
        self.dialect.separator()
    }

    fn notice(&self) -> Option<String> {
        self.lines.notice()
    }
}

impl Record {
    /// Adds the cells of `rest`, and says whether the last one goes on in the next line.
    fn split(&mut self, mut rest: &str, dialect: Dialect) -> Result<bool, Fault> {
        loop {
            let opened =
                rest.trim_start_matches(' ').strip_prefix('"').filter(|_| dialect != Dialect::Verbatim);
            let after = match opened {
                None => self.push_bare(rest, dialect),
                Some(inner) => {
                    let (content, after) = up_to_closing_quote(inner);
                    match after.map(|after| cell_end(after, dialect)) {
                        None => {
                            self.push_quoted(content);
                            return Ok(true);
                        }
                        Some(Some(after)) => {
                            self.push_quoted(content);
                            after
                        }
                        Some(None) if is_quotation(content, dialect) => self.push_bare(rest, dialect),
                        Some(None) => return Err(self.bad_quote("closes in the middle of a cell")),
                    }
                }
            };
            match self.end_cell(after)? {
                Some(next) => rest = next,
                None => return Ok(false),
            }
        }
    }

    /// Like `split`, for a line that starts inside quotes.
    fn resume(&mut self, line: &str, dialect: Dialect) -> Result<bool, Fault> {
        let (content, after) = up_to_closing_quote(line);
        self.cells.append("\n");
        self.push_quoted(content);
        let Some(after) = after else { return Ok(true) };
        let after = cell_end(after, dialect).ok_or_else(|| {
            self.bad_quote(&format!("stays open until the middle of a cell on line {}", self.last_line))
        })?;
        self.end_cell(after)?.map_or(Ok(false), |next| self.split(next, dialect))
    }

    /// Adds the text up to the next separator, and returns the rest.
    fn push_bare<'a>(&mut self, rest: &'a str, dialect: Dialect) -> &'a str {
        let end = dialect.separator().and_then(|separator| memchr::memchr(separator, rest.as_bytes()));
        let (cell, after) = rest.split_at(end.unwrap_or(rest.len()));
        self.cells.append(match dialect {
            Dialect::Separated { padded: true, .. } => cell.trim_matches(' '),
            Dialect::Separated { padded: false, .. } => cell,
            Dialect::Verbatim | Dialect::Single => cell.trim_end_matches([' ', '\t']),
        });
        after
    }

    fn push_quoted(&mut self, mut content: &str) {
        self.quoted = true;
        while let Some(doubled) = memchr::memchr(b'"', content.as_bytes()) {
            self.cells.append(&content[..=doubled]);
            content = &content[doubled + 2..];
        }
        self.cells.append(content);
    }

    /// Steps over the separator that `after` starts with, unless the line has ended.
    fn end_cell<'a>(&mut self, after: &'a str) -> Result<Option<&'a str>, Fault> {
        if self.cells.len() == MOST_COLUMNS {
            let message = format!("The row has more than the limit of {MOST_COLUMNS} columns.");
            return Err(Fault::at(self.first_line, message));
        }
        self.cells.end_cell();
        let next = after.get(1..);
        self.spaced += usize::from(next.is_some_and(|next| next.starts_with([' ', '\u{a0}', '\u{3000}'])));
        Ok(next)
    }

    fn bad_quote(&self, problem: &str) -> Fault {
        let advice = "Put quotes around the whole value, and write each quote inside it twice (\"\").";
        Fault::at(self.first_line, format!("A quote in this row {problem}. {advice}"))
    }
}

/// The text before the first quote that is not doubled, and the text after that quote.
fn up_to_closing_quote(text: &str) -> (&str, Option<&str>) {
    let mut quotes = memchr::memchr_iter(b'"', text.as_bytes());
    while let Some(at) = quotes.next() {
        let after = &text[at + 1..];
        if !after.starts_with('"') {
            return (&text[..at], Some(after));
        }
        quotes.next();
    }
    (text, None)
}

/// The text from the next separator on, if only spaces come before it or before the end of the line.
fn cell_end(after: &str, dialect: Dialect) -> Option<&str> {
    let separator = dialect.separator();
    let after = after.trim_start_matches(|letter| letter == ' ' && separator != Some(b' '));
    after.bytes().next().is_none_or(|next| Some(next) == separator).then_some(after)
}

/// Whether quoted words that start a cell can only be part of its text, as in `"Great" product`.
fn is_quotation(content: &str, dialect: Dialect) -> bool {
    !content.ends_with('\\')
        && dialect.separator().is_none_or(|separator| !content.as_bytes().contains(&separator))
}
