//! A file that is one JSON array, read an item at a time.

use serde::de::IgnoredAny;

use super::json::{check_keys, check_value, next_filled};
use super::lines::{LARGEST_ROW, Lines};
use super::{Fault, Format, Layout, Row};

pub struct JsonArray {
    lines: Lines,
    required: Vec<String>,
    scanner: Scanner,
}

impl JsonArray {
    /// For a file that is named as JSON. One whose lines are each an array is JSON Lines.
    pub fn recognise(lines: &mut Lines, extension: &str) -> Result<bool, Fault> {
        while let Some(length) = Some(lines.unread()?).filter(|text| text.trim().is_empty()).map(str::len)
            && length > 0
        {
            lines.consume(length);
        }
        let mut is_array = lines.unread()?.trim_start().starts_with('[');
        // A line that is too long for JSON Lines may still be an array.
        if is_array
            && let Ok(Some(first)) = next_filled(lines)
            && serde_json::from_str::<IgnoredAny>(&first).is_ok()
        {
            is_array = next_filled(lines)?.is_none();
            if is_array && extension != "json" {
                return Err(Fault::new(
                    "It is a single JSON array, which could be one item or a list of them. \
                     For a list, give the file the extension .json.",
                ));
            }
        }
        lines.restart_after(0)?;
        Ok(is_array)
    }

    pub fn new(lines: Lines, layout: &Layout) -> Self {
        Self { lines, required: layout.required.clone(), scanner: Scanner::default() }
    }
}

impl Format for JsonArray {
    fn next_row(&mut self) -> Result<Option<Row>, Fault> {
        let scanner = &mut self.scanner;
        loop {
            let text = self.lines.unread()?;
            if text.is_empty() && scanner.place == Place::After {
                return Ok(None);
            } else if text.is_empty() {
                return Err(
                    scanner.fault("The file ends before the array is closed. It may have been cut short.")
                );
            }
            let end = scanner.scan(text)?;
            let length = end.unwrap_or(text.len());
            self.lines.consume(length);
            if scanner.item.len() > LARGEST_ROW {
                return Err(
                    scanner.fault(&format!("It is larger than the limit of {} MiB.", LARGEST_ROW >> 20))
                );
            }
            if end.is_some() && scanner.item.is_empty() {
                return Err(scanner.fault("It is missing. Remove the extra comma."));
            } else if end.is_some() {
                let item = String::from_utf8_lossy(&scanner.item).into_owned();
                check_value(&item, |error| {
                    // The column would be that of the item without its spaces.
                    format!("It is not JSON ({}).", error.split(" at line ").next().unwrap_or_default())
                })
                .and_then(|()| check_keys(&item, &self.required))
                .map_err(|message| scanner.fault(&message))?;
                scanner.item.clear();
                scanner.items += 1;
                return Ok(Some(Row::of_json(item)));
            }
        }
    }

    fn restart(&mut self) -> Result<(), Fault> {
        self.scanner = Scanner::default();
        self.lines.restart_after(0)
    }

    fn notices(&self) -> Vec<String> {
        self.lines.notice().into_iter().collect()
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Before,
    Inside,
    InString,
    AfterBackslash,
    After,
}

/// Finds where each item ends, and leaves it to the parser to judge what is inside.
#[derive(Default)]
struct Scanner {
    place: Place,
    /// Within the item.
    depth: usize,
    /// Without its indentation, which would be paid for in a prompt.
    item: Vec<u8>,
    items: u64,
    line_ends: u64,
    line_ends_before_item: u64,
    previous: u8,
}

impl Scanner {
    /// How much of `text` it took to end an item, if it did.
    fn scan(&mut self, text: &str) -> Result<Option<usize>, Fault> {
        for (at, byte) in text.bytes().enumerate() {
            let previous = std::mem::replace(&mut self.previous, byte);
            match (self.place, byte) {
                (Place::InString, b'"') => self.place = Place::Inside,
                (Place::InString, b'\\') => self.place = Place::AfterBackslash,
                (Place::InString | Place::AfterBackslash, _) => self.place = Place::InString,
                (_, b' ' | b'\t' | b'\r' | b'\n') => {
                    self.line_ends += u64::from(byte == b'\r' || (byte == b'\n' && previous != b'\r'));
                    continue;
                }
                (Place::Before, b'[') => {
                    self.place = Place::Inside;
                    continue;
                }
                // Ctrl-Z, with which old Windows tools end a file.
                (Place::After, 0x1a) => continue,
                (Place::Before | Place::After, _) => {
                    let message = "There is text outside the JSON array. \
                        A file holds one array, or one whole value on each line.";
                    return Err(Fault::at(self.line_ends + 1, message));
                }
                (Place::Inside, b',') if self.depth == 0 => return Ok(Some(at + 1)),
                (Place::Inside, b']') if self.depth == 0 => {
                    self.place = Place::After;
                    if self.items == 0 && self.item.is_empty() {
                        continue;
                    }
                    return Ok(Some(at + 1));
                }
                (Place::Inside, _) => self.step(byte, previous),
            }
            self.item.push(byte);
        }
        Ok(None)
    }

    /// Takes note of a byte of an item that is outside its strings.
    fn step(&mut self, byte: u8, previous: u8) {
        let is_bare = |byte: &u8| !b"{}[],:\"".contains(byte);
        if self.item.is_empty() {
            self.line_ends_before_item = self.line_ends;
        } else if previous.is_ascii_whitespace() && is_bare(&byte) && self.item.last().is_some_and(is_bare) {
            // Or `1 2` would become `12`.
            self.item.push(b' ');
        }
        match byte {
            b'"' => self.place = Place::InString,
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }

    fn fault(&self, problem: &str) -> Fault {
        let line = 1 + if self.item.is_empty() { self.line_ends } else { self.line_ends_before_item };
        Fault::at(line, format!("Item {} of the array: {problem}", self.items + 1))
    }
}
