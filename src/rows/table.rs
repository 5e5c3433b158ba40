//! The rows of a separated or one-column file, each checked against the table's shape.

use super::columns::{self, listed, positions};
use super::lines::Lines;
use super::records::{Dialect, Record};
use super::row::Shape;
use super::sniff::{self, Reading};
use super::{Fault, Layout, Row};
use crate::error::excerpt;

pub struct Table {
    dialect: Dialect,
    shape: Shape,
    /// How many cells may hold a value.
    width: usize,
    /// A row may leave off its last cells, but none that the task uses.
    fewest_cells: usize,
    /// Above `width` only where all the first rows end in empty cells. In a row on its own, an extra
    /// empty cell means that an unquoted separator has pushed the values to the right.
    most_cells: usize,
    record: Record,
    notice: Option<String>,
}

impl Table {
    pub fn open(lines: &mut Lines, extension: &str, layout: &Layout) -> Result<Self, Fault> {
        let reading = sniff::judge(lines, extension, layout)?;
        lines.restart_after(reading.top)?;
        let records = &reading.sample.records;
        let data = &records[reading.header.map_or(0, |row| row + 1)..];
        let shortest = data.iter().map(|record| record.cells.len()).min().unwrap_or(1);
        let (shape, width, last_named, fewest_cells) = match reading.header.map(|row| &records[row]) {
            Some(header) => {
                let (last_named, extent) = (last_named(header, layout)?, header.cells.extent());
                let fewest = last_named.map_or(extent, |last| (last + 1).max(2).min(extent));
                (
                    Shape::Named(columns::from_header(&header.cells).into()),
                    header.cells.len(),
                    last_named,
                    fewest,
                )
            }
            None => {
                let width = data.iter().map(|record| record.cells.extent()).max().unwrap_or(1);
                (Shape::Unnamed { width }, width, None, width)
            }
        };
        Ok(Self {
            dialect: reading.sample.dialect,
            shape,
            width,
            fewest_cells,
            most_cells: width.max(shortest),
            record: Record::default(),
            notice: describe(&reading, layout, width, last_named.is_some()),
        })
    }

    pub fn notice(&self) -> Option<&str> {
        self.notice.as_deref()
    }

    pub fn next_row(&mut self, lines: &mut Lines) -> Result<Option<Row>, Fault> {
        if !self.record.read(lines, self.dialect)? {
            return Ok(None);
        }
        let cells = &self.record.cells;
        let count = cells.len();
        if count < self.fewest_cells
            || count > self.most_cells
            || (count > self.width && cells.extent() > self.width)
        {
            return Err(self.misfit());
        }
        Ok(Some(Row::of_cells(cells.clone(), self.shape.clone())))
    }

    fn misfit(&self) -> Fault {
        let (count, width, separator) = (self.record.cells.len(), self.width, separator_name(self.dialect));
        let advice = if count < width {
            "Add the missing cells, put quotes around a value that holds a line break, or remove the row."
        } else {
            "Put quotes around a value that holds the separator, or set `separator` if the file has another."
        };
        let cells = if count == 1 { "cell" } else { "cells" };
        let message =
            format!("Split at {separator}, the row has {count} {cells} but the table has {width}. {advice}");
        Fault::at(self.record.first_line, message)
    }
}

/// The rightmost column that the task names.
fn last_named(header: &Record, layout: &Layout) -> Result<Option<usize>, Fault> {
    let mut last = None;
    for name in layout.required.iter().chain(&layout.optional) {
        let mut found = positions(&header.cells, name);
        let first = found.next();
        if let (Some(first), Some(second)) = (first, found.next()) {
            let (first, second) = (first + 1, second + 1);
            let message =
                format!("Columns {first} and {second} are both called \"{name}\". Rename one of them.");
            return Err(Fault::at(header.first_line, message));
        }
        last = last.max(first);
    }
    Ok(last)
}

/// Says how the file is read, unless the task settles it.
fn describe(reading: &Reading, layout: &Layout, width: usize, is_named: bool) -> Option<String> {
    let (records, separator) = (&reading.sample.records, separator_name(reading.sample.dialect));
    let Some(row) = reading.header else {
        let first = records.first()?;
        return match (width, layout.header) {
            (1, None) => Some(format!(
                "Each line is one item, starting with \"{}\". Set `header: true` if that is a header, or `header: false` if not.",
                excerpt(first.cells.get(0))
            )),
            (2.., _) if layout.separator.is_none() => Some(format!(
                "Each row is split at {separator} into {width} cells. Set `separator` to choose."
            )),
            _ => None,
        };
    };
    let (header, above) = (&records[row], &records[..row]);
    let may_be_data = |record: &Record| !is_named || record.cells.filled() >= header.cells.filled().min(2);
    let is_guess = !is_named && layout.header.is_none();
    if !is_guess && !above.iter().any(may_be_data) {
        return None;
    }
    let mut notice =
        format!("Line {} is read as the header: {}.", header.first_line, listed(header.cells.iter()));
    if !above.is_empty() {
        notice.push_str(" The lines above it are passed over.");
    }
    if is_guess {
        notice.push_str(" Set `header: true` if that is right, or `header: false` if it is data.");
    }
    Some(notice)
}

fn separator_name(dialect: Dialect) -> String {
    match dialect.separator() {
        Some(b'\t') => "tabs".to_owned(),
        Some(separator) => format!("\"{}\"", char::from(separator)),
        None => "line ends".to_owned(),
    }
}
