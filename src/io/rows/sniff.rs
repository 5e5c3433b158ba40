//! Judges from the top of a text file how it is split into cells.

use std::cmp::Reverse;

use super::columns::listed;
use super::delimited::{Delimited, Dialect};
use super::lines::Lines;
use super::records::Record;
use super::sample::{Sample, is_number};
use super::table::Table;
use super::{Fault, Layout, header};

/// On a tie the first wins, as the least likely to be part of a value.
const SEPARATORS: [u8; 4] = *b"\t;|,";

pub fn open_table(mut lines: Lines, extension: &str, layout: &Layout) -> Result<Table, Fault> {
    let hint = lines.next()?.and_then(|(_, line)| excel_hint(line));
    let top = u64::from(hint.is_some());
    let mut text = Delimited { lines, dialect: Dialect::Single };
    let (sample, header) = match layout.separator.or(hint) {
        Some(separator) if !separator.is_ascii() || b"\"\r\n".contains(&separator) => {
            return Err(Fault::new(
                "The `separator` must be an ASCII character, and not a quote or a line end.",
            ));
        }
        Some(separator) => header::find(split_at(&mut text, top, separator)?, layout)?,
        None => guess(&mut text, top, extension, layout)?,
    };
    if let Some(separator) = sample.separator {
        let first = sample.records.get(header.unwrap_or(0));
        let padded = first.is_some_and(|first| first.spaced > 0 && first.spaced + 1 >= first.cells.extent());
        text.dialect = Dialect::Separated { separator, padded };
    }
    Table::open(Box::new(text), &sample, header, layout)
}

/// The likeliest way to split the file, and the row of its header.
fn guess(
    text: &mut Delimited,
    top: u64,
    extension: &str,
    layout: &Layout,
) -> Result<(Sample, Option<usize>), Fault> {
    let samples = SEPARATORS.iter().map(|&separator| split_at(text, top, separator));
    let mut samples = samples.collect::<Result<Vec<_>, _>>()?;
    let is_text = !matches!(extension, "csv" | "tsv" | "tab" | "psv");
    match header::by_names(&samples, layout) {
        Some((index, row)) if samples[index].records[row].cells.len() > 1 => {
            Ok((samples.swap_remove(index), Some(row)))
        }
        Some((index, row)) => {
            let line = samples[index].records[row].first_line;
            let sample = one_column(text, top, is_text)?;
            match sample.records.iter().position(|record| record.first_line == line) {
                None => Err(header::missing_column(samples, layout)),
                row => Ok((sample, row)),
            }
        }
        None if !layout.required.is_empty() => Err(header::missing_column(samples, layout)),
        None => {
            let table = likeliest_table(samples, is_text, layout.header)?;
            header::without_names(table.map_or_else(|| one_column(text, top, is_text), Ok)?, layout.header)
        }
    }
}

fn split_at(text: &mut Delimited, top: u64, separator: u8) -> Result<Sample, Fault> {
    text.dialect = Dialect::Separated { separator, padded: false };
    Sample::take(text, top)
}

/// The quotes in a text file are its own, unless it is quoted throughout as a spreadsheet would.
/// `text` is left in the dialect chosen.
fn one_column(text: &mut Delimited, top: u64, is_text: bool) -> Result<Sample, Fault> {
    text.dialect = Dialect::Single;
    let sample = Sample::take(text, top)?;
    let needs_quotes = |record: &Record| !record.quoted && record.cells.get(0).contains([',', '"']);
    if is_text && (sample.fault.is_some() || sample.records.iter().any(needs_quotes)) {
        text.dialect = Dialect::Verbatim;
        return Sample::take(text, top);
    }
    Ok(sample)
}

/// The separator in a first line such as `sep=;`.
fn excel_hint(line: &str) -> Option<u8> {
    match line.trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, rest @ ..] => {
            rest.iter().all(|byte| byte == separator).then_some(*separator)
        }
        _ => None,
    }
}

/// `None` is a file of one column.
fn likeliest_table(
    samples: Vec<Sample>,
    is_text: bool,
    header: Option<bool>,
) -> Result<Option<Sample>, Fault> {
    let is_candidate = |sample: &Sample| !is_text || header == Some(true) || sample.separator == Some(b'\t');
    let (plain, doubtful): (Vec<_>, Vec<_>) =
        samples.into_iter().filter(is_candidate).partition(Sample::is_plain_table);
    if let Some(best) = plain.into_iter().min_by_key(|sample| Reverse(sample.fit())) {
        return Ok(Some(best));
    }
    // What is left may be a table typed as "name, city", or prose with as many commas in each line.
    let names_columns = |record: &Record| record.cells.len() > 1 && record.cells.iter().all(is_label);
    if header == Some(true) {
        let is_table =
            |sample: &Sample| sample.is_even() || sample.records.first().is_some_and(names_columns);
        return Ok(doubtful.into_iter().find(is_table));
    }
    let Some(even) = doubtful.into_iter().find(Sample::is_even) else { return Ok(None) };
    let first = &even.records[0];
    match header {
        Some(_) => Ok(None),
        None if !names_columns(first) => Ok(None),
        None if even.has_column_of_numbers() => Ok(Some(even)),
        None => Err(Fault::at(
            first.first_line,
            format!(
                "{} may be the names of columns, or one line of text. \
                 Set `header: true` for a table, or `header: false` for one item a line.",
                listed(first.cells.iter())
            ),
        )),
    }
}

fn is_label(cell: &str) -> bool {
    cell.split_whitespace().count() <= 3 && !cell.trim_end().ends_with(['.', '!', '?']) && !is_number(cell)
}
