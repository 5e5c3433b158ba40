//! Reads a whole file as one text, decoded as a file of rows is.

use std::sync::Arc;

use super::Fault;
use super::blocks::Blocks;
use super::lines::{LARGEST_ROW, Lines};
use crate::core::error::{Result, excerpt};

/// The lines joined by `\n`, and a notice if the encoding is a guess.
pub fn read_text(path: &str, encoding: Option<&str>) -> Result<(String, Option<String>)> {
    let read = || {
        if std::fs::metadata(path)?.len() > LARGEST_ROW as u64 {
            return Err(Fault::new(format!("It is larger than the limit of {} MiB.", LARGEST_ROW >> 20)));
        }
        let mut lines = Lines::open(Box::new(Blocks::open(path, Arc::default())?), encoding)?;
        let mut text = String::new();
        while let Some((number, line)) = lines.next()? {
            text.extend([if number > 1 { "\n" } else { "" }, line]);
        }
        Ok((text, lines.notice().map(|notice| format!("File \"{}\": {notice}", excerpt(path)))))
    };
    read().map_err(|mut fault: Fault| {
        // The advice that follows is about rows.
        if let Some((what, _)) = fault.message.split_once(", not text.") {
            fault.message = format!("{what}, not text, so it cannot fill {{{{content}}}}.");
        }
        fault.in_file(path)
    })
}
